gs_add_part(gs_cpu_ops ../copy.c runs.c)
