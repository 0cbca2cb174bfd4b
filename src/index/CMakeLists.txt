gs_add_part(gs_index
  add.c arguments.c build.c calibrate.c calibration.c centroids.c change.c copy.c edit.c feed.c
  filter.c filter_cache.c get.c id_check.c id_map.c id_set.c index.c kmeans.c labels.c layout.c
  lloyd.c lock.c names.c pending.c probe.c range.c sample.c search.c searcher.c sort.c split.c
  state.c stored.c upkeep.c)

add_subdirectory(file)
add_subdirectory(recipe)
