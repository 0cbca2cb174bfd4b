if(TARGET gs_formats)
  add_library(gs_bench OBJECT
    command/bench.c command/measure.c command/plot.c command/recall.c command/report.c
    command/truth.c)
  gs_configure(gs_bench)
  target_link_libraries(gs_bench PRIVATE gs_jansson)
endif()

# compare.py compiles this for the machine that it runs on. The target is for the linters.
add_library(gs_bench_limits OBJECT EXCLUDE_FROM_ALL harness/limits.c)
gs_configure(gs_bench_limits)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(gs_bench_limits PRIVATE -mavx2)
else()
  target_compile_options(gs_bench_limits PRIVATE -march=armv8.2-a+dotprod)
endif()
