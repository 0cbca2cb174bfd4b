gs_add_part(gs_view check.c derive.c dtype.c loop.c make.c overlap.c shape.c)
