/* Arithmetic on lists of sizes, in 64 bits.
 *
 * Errors: GS_ERR_INVALID for a negative argument or size, or for a result that overflows. */
#ifndef GSEARCH_SHAPE_H
#define GSEARCH_SHAPE_H

#include <gsearch/status.h>
#include <stdint.h>

GS_BEGIN_DECLS

GS_API GS_NODISCARD gs_status gs_shape_sum(int rank, const int64_t *shape, int64_t *out,
                                           gs_error *err);
GS_API GS_NODISCARD gs_status gs_shape_product(int rank, const int64_t *shape, int64_t *out,
                                               gs_error *err);
/* The element count from dimension k on, which is 1 when k is at or past the rank. */
GS_API GS_NODISCARD gs_status gs_shape_count_from(int rank, const int64_t *shape, int k,
                                                  int64_t *out, gs_error *err);
/* The element count before dimension k, which is at most the rank. */
GS_API GS_NODISCARD gs_status gs_shape_count_before(int rank, const int64_t *shape, int k,
                                                    int64_t *out, gs_error *err);
/* The element count from the lower of k and l up to, but without, the higher, which is at most the
 * rank. */
GS_API GS_NODISCARD gs_status gs_shape_count_between(int rank, const int64_t *shape, int k, int l,
                                                     int64_t *out, gs_error *err);

GS_END_DECLS
#endif
