gs_add_part(gs_backend ranking.c)
