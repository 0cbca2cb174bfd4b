/* Making views from pointers. */
#include "base/arith.h"
#include "base/error.h"
#include "view/view.h"

/* A stride that overflows becomes 0: such a view is empty, or its count is refused. */
static void set_dense_strides(gs_view *view, gs_order order) {
    int64_t stride = 1;
    for (int step = 0; step < view->rank; step++) {
        int dim = order == GS_COLUMN_MAJOR ? step : view->rank - 1 - step;
        view->strides[dim] = stride;
        if (!gs_checked_mul(stride, gs_max(view->shape[dim], 1), &stride)) stride = 0;
    }
}

gs_view gs_view_dense_like(gs_view view, void *data, gs_dtype dtype) {
    view.data = data;
    view.dtype = dtype;
    view.read_only = false;
    set_dense_strides(&view, GS_ROW_MAJOR);
    return view;
}

gs_view gs_view_vector(void *data, gs_dtype dtype, int64_t length) {
    return gs_view_dense_like((gs_view){.rank = 1, .shape = {length}}, data, dtype);
}

gs_view gs_view_matrix(void *data, gs_dtype dtype, int64_t rows, int64_t columns) {
    return gs_view_dense_like((gs_view){.rank = 2, .shape = {rows, columns}}, data, dtype);
}

gs_view gs_view_cube(void *data, gs_dtype dtype, int64_t planes, int64_t rows, int64_t columns) {
    return gs_view_dense_like((gs_view){.rank = 3, .shape = {planes, rows, columns}}, data, dtype);
}

gs_view gs_view_const_vector(const void *data, gs_dtype dtype, int64_t length) {
    return gs_view_read_only(gs_view_vector((void *)data, dtype, length));
}

gs_view gs_view_const_matrix(const void *data, gs_dtype dtype, int64_t rows, int64_t columns) {
    return gs_view_read_only(gs_view_matrix((void *)data, dtype, rows, columns));
}

gs_view gs_view_const_cube(const void *data, gs_dtype dtype, int64_t planes, int64_t rows,
                           int64_t columns) {
    return gs_view_read_only(gs_view_cube((void *)data, dtype, planes, rows, columns));
}

/* With no strides, the view is dense in the given order. */
static gs_status make(gs_view view, int rank, const int64_t *shape, const int64_t *strides,
                      gs_order order, gs_view *out, gs_error *err) {
    if (rank < 0 || rank > GS_MAX_RANK)
        return gs_fail(err, GS_ERR_INVALID, "view: got rank %d, expected 0 to %d", rank,
                       GS_MAX_RANK);
    if (!out || (rank > 0 && !shape))
        return gs_fail(err, GS_ERR_INVALID, "view: shape or out is NULL");
    if (order != GS_ROW_MAJOR && order != GS_COLUMN_MAJOR)
        return gs_fail(err, GS_ERR_INVALID, "view: unknown order %d", (int)order);

    view.rank = (int16_t)rank;
    for (int dim = 0; dim < rank; dim++) {
        view.shape[dim] = shape[dim];
        if (strides) view.strides[dim] = strides[dim];
    }
    if (!strides) set_dense_strides(&view, order);
    gs_status status = gs_view_check(view, "view", err);
    if (status == GS_OK) *out = view;
    return status;
}

gs_status gs_view_dense(void *data, gs_dtype dtype, int rank, const int64_t *shape, gs_order order,
                        gs_view *out, gs_error *err) {
    return make((gs_view){.data = data, .dtype = dtype}, rank, shape, NULL, order, out, err);
}

gs_status gs_view_strided(void *data, gs_dtype dtype, int rank, const int64_t *shape,
                          const int64_t *strides, gs_view *out, gs_error *err) {
    if (rank > 0 && !strides) return gs_fail(err, GS_ERR_INVALID, "view: strides is NULL");
    return make((gs_view){.data = data, .dtype = dtype}, rank, shape, strides, GS_ROW_MAJOR, out,
                err);
}

gs_status gs_view_const_dense(const void *data, gs_dtype dtype, int rank, const int64_t *shape,
                              gs_order order, gs_view *out, gs_error *err) {
    gs_status status = gs_view_dense((void *)data, dtype, rank, shape, order, out, err);
    if (status == GS_OK) out->read_only = true;
    return status;
}

gs_status gs_view_const_strided(const void *data, gs_dtype dtype, int rank, const int64_t *shape,
                                const int64_t *strides, gs_view *out, gs_error *err) {
    gs_status status = gs_view_strided((void *)data, dtype, rank, shape, strides, out, err);
    if (status == GS_OK) out->read_only = true;
    return status;
}
