gs_add_part(gs_index_recipe bytes.c fit.c formula.c measure.c recipe.c scan.c scorer.c transform.c)
target_link_libraries(gs_index_recipe PRIVATE gs_blas)
