gs_add_part(gs_index_file
  format.c load.c load_layout.c mapping.c open.c save.c sink.c source.c staging.c)
target_link_libraries(gs_index_file PRIVATE gs_xxhash)
