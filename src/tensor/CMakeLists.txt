gs_add_part(gs_tensor devices.c graph_run.c ops.c program_run.c tensor.c top_k.c)
