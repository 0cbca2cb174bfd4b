/* The calls that the screen makes to OpenBLAS. */
#ifndef GS_CPU_BLAS_H
#define GS_CPU_BLAS_H

#include <stddef.h>
#include <stdint.h>

/* out[i][j] = a[i] . b[j], for dense a [a_rows, dim] and b [b_rows, dim]. The sizes fit int. */
void gs_blas_products(const float *a, int64_t a_rows, const float *b, int64_t b_rows, int64_t dim,
                      float *out);

/* The library's version, and the kernels that it chose. */
void gs_blas_describe(char *out, size_t size);

#endif
