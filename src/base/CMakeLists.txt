gs_add_part(gs_base alloc.c atomic_file.c error.c options.c pool.c)
target_compile_definitions(gs_base PRIVATE GS_VERSION="${PROJECT_VERSION}")
