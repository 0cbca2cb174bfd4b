/* The calls that the screen makes to OpenBLAS. */
#include "cpu/blas.h"

#include <cblas.h>
#include <stdio.h>
#include <string.h>

void gs_blas_products(const float *a, int64_t a_rows, const float *b, int64_t b_rows, int64_t dim,
                      float *out) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)a_rows, (int)b_rows, (int)dim, 1, a,
                (int)dim, b, (int)dim, 0, out, (int)b_rows);
}

void gs_blas_describe(char *out, size_t size) {
    const char *version = OPENBLAS_VERSION;
    version += strspn(version, " ");
    snprintf(out, size, "%s%s", version, openblas_get_corename());
}
