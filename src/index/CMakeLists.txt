gs_add_part(gs_index
  add.c arguments.c build.c calibrate.c calibration.c centroids.c change.c edit.c feed.c filter.c
  filter_cache.c get.c id_map.c id_set.c index.c kmeans.c labels.c layout.c lloyd.c lock.c names.c
  pending.c probe.c range.c sample.c search.c searcher.c sort.c split.c upkeep.c)

foreach(folder file recipe)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
