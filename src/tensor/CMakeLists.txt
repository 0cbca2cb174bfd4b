gs_add_part(gs_tensor devices.c)
