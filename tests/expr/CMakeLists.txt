gs_add_test(expr_unit SOURCES test_docs.c test_graph.c test_plan.c test_scalar.c)
if(TARGET expr_unit)
  target_compile_definitions(expr_unit PRIVATE TENSORS_PAGE="${PROJECT_SOURCE_DIR}/docs/tensors.md")
endif()

gs_add_fuzzer(fuzz_expression SOURCES fuzz_expression.c CORPUS corpus ARGS -max_len=400)
