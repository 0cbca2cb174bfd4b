gs_add_part(gs_io binary.c binary_detect.c binary_view.c binary_write.c buffer.c foreign.c
                  mapping.c npy.c report.c values.c vector_file.c)
