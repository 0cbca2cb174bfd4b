gs_add_part(gs_tensor cuda_module.c devices.c graph_run.c ops.c program_run.c tensor.c top_k.c)
