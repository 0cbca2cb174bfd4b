/* Arithmetic on lists of sizes. */
#include "base/arith.h"
#include "base/error.h"
#include "view/view.h"
#include <gsearch/shape.h>
#include <stdio.h>

gs_shape_text gs_shape_format(int rank, const int64_t *sizes) {
    gs_shape_text out = {"["};
    size_t used = 1;
    for (int dim = 0; dim < rank && dim < GS_MAX_RANK; dim++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 dim ? ", " : "", sizes[dim]);
    snprintf(out.text + used, sizeof out.text - used, rank > GS_MAX_RANK ? "...]" : "]");
    return out;
}

static gs_status check_sizes(const char *op, int rank, const int64_t *shape, const int64_t *out,
                             gs_error *err) {
    if (rank < 0) return gs_fail(err, GS_ERR_INVALID, "%s: rank %d is negative", op, rank);
    if (!out || (rank > 0 && !shape))
        return gs_fail(err, GS_ERR_INVALID, "%s: shape or out is NULL", op);
    for (int dim = 0; dim < rank; dim++)
        if (shape[dim] < 0)
            return gs_fail(err, GS_ERR_INVALID, "%s: dimension %d of %s is negative", op, dim,
                           gs_shape_format(rank, shape).text);
    return GS_OK;
}

static gs_status count_range(const char *op, int rank, const int64_t *shape, int first, int end,
                             int64_t *out, gs_error *err) {
    gs_status status = check_sizes(op, rank, shape, out, err);
    if (status != GS_OK) return status;
    if (first < 0 || end < 0 || end > rank)
        return gs_fail(err, GS_ERR_INVALID, "%s: dimension %d is out of range for %s", op,
                       first < 0 ? first : end, gs_shape_format(rank, shape).text);

    int64_t count = 1;
    /* A zero anywhere settles it, though the sizes before it may overflow. */
    for (int dim = first; dim < end; dim++)
        if (shape[dim] == 0) count = 0;
    for (int dim = first; dim < end; dim++)
        if (!gs_checked_mul(count, shape[dim], &count))
            return gs_fail(err, GS_ERR_INVALID, "%s: %s overflows 64 bits at dimension %d", op,
                           gs_shape_format(rank, shape).text, dim);
    *out = count;
    return GS_OK;
}

gs_status gs_shape_sum(int rank, const int64_t *shape, int64_t *out, gs_error *err) {
    gs_status status = check_sizes("sum", rank, shape, out, err);
    if (status != GS_OK) return status;
    int64_t sum = 0;
    for (int dim = 0; dim < rank; dim++)
        if (!gs_checked_add(sum, shape[dim], &sum))
            return gs_fail(err, GS_ERR_INVALID, "sum: %s overflows 64 bits at dimension %d",
                           gs_shape_format(rank, shape).text, dim);
    *out = sum;
    return GS_OK;
}

gs_status gs_shape_product(int rank, const int64_t *shape, int64_t *out, gs_error *err) {
    return count_range("product", rank, shape, 0, rank, out, err);
}

gs_status gs_shape_count_from(int rank, const int64_t *shape, int k, int64_t *out, gs_error *err) {
    return count_range("count_from", rank, shape, k, rank, out, err);
}

gs_status gs_shape_count_before(int rank, const int64_t *shape, int k, int64_t *out,
                                gs_error *err) {
    return count_range("count_before", rank, shape, 0, k, out, err);
}

gs_status gs_shape_count_between(int rank, const int64_t *shape, int k, int l, int64_t *out,
                                 gs_error *err) {
    return count_range("count_between", rank, shape, k < l ? k : l, k < l ? l : k, out, err);
}
