if(NOT TARGET gs_formats)
  return()
endif()

add_executable(gsearch_cli
  main.c args.c change_index.c command.c index_options.c lock.c make_index.c open.c terminal.c
  add.c build.c convert.c info.c remove.c search.c verify.c)
gs_configure(gsearch_cli)
set_target_properties(gsearch_cli PROPERTIES OUTPUT_NAME gsearch)
target_link_libraries(gsearch_cli PRIVATE gs_formats gs_jansson gsearch_static m)
target_link_libraries(gsearch_cli PRIVATE gs_bench)
gs_install_program(gsearch_cli)

if(TARGET gs_server)
  target_sources(gsearch_cli PRIVATE serve.c)
  target_link_libraries(gsearch_cli PRIVATE gs_server)
else()
  target_sources(gsearch_cli PRIVATE serve_missing.c)
endif()
