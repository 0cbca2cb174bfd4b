gs_add_part(gs_index
  arguments.c get.c index.c lock.c names.c state.c
  file/format.c file/load.c file/load_checkpoint.c file/load_lists.c file/mapping.c file/open.c
  file/row_copier.c file/save.c file/sink.c file/source.c file/staging.c
  filter/cache.c filter/filter.c filter/gathered.c filter/id_set.c
  ivf/assignment.c ivf/bit_writer.c ivf/calibrate.c ivf/centroids.c ivf/kmeans.c ivf/lloyd.c
  ivf/majority.c ivf/minibatch.c ivf/probe.c ivf/fallback.c ivf/prober.c ivf/probing.c ivf/rounds.c
  lists/edit.c lists/find_rows.c lists/id_check.c lists/id_map.c lists/inverted_lists.c
  lists/resident.c
  lists/row_refs.c
  rows/kept.c rows/labels.c rows/row_reader.c rows/sample.c rows/segments.c rows/store.c
  search/neighbours.c search/recall.c search/search.c
  space/bytes.c space/create.c space/custom_metric.c space/fit.c space/formula.c space/scan.c
  space/transform.c
  write/add.c write/build.c write/change.c write/copy.c write/maintenance.c write/split.c
  write/placement.c write/rebuild.c write/transaction.c)
target_link_libraries(gs_index PRIVATE gs_blas gs_xxhash)

option(GSEARCH_TRACE_STOPPING "Build for bench/fit_stopping.py, and for nothing else" OFF)
mark_as_advanced(GSEARCH_TRACE_STOPPING)
if(GSEARCH_TRACE_STOPPING)
  set_source_files_properties(ivf/probing.c PROPERTIES
    COMPILE_OPTIONS "-include;${PROJECT_SOURCE_DIR}/bench/stopping/observer.h")
endif()
