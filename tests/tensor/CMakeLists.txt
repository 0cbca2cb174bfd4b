# These run under the conformance suite's runner, so that one program checks every back end.
gs_add_test_executable(tensor_checks LIBRARIES gs_test_support
  SOURCES ../conformance/check.c ../conformance/runner.c arrays.c copies.c elementwise.c graphs.c
          random_graphs.c)

set(scale 1)
if(GSEARCH_SANITIZE)
  set(scale 0.3)
endif()
gs_add_command_test(tensor_checks COMMAND tensor_checks --scale ${scale})
