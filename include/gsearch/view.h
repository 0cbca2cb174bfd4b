/* Strided tensor views. A view owns nothing, and no function here touches its elements. */
#ifndef GSEARCH_VIEW_H
#define GSEARCH_VIEW_H

#include <gsearch/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

GS_BEGIN_DECLS

#define GS_MAX_RANK 8

/* The values are fixed. The types from GS_F32X2 on are what gs_view_cast_resize produces. */
typedef enum gs_dtype {
    GS_F32 = 0,
    GS_F16 = 1,
    GS_BF16 = 2,
    GS_F64 = 3,
    GS_I8 = 4,
    GS_U8 = 5,
    GS_I32 = 6,
    GS_I64 = 7,
    GS_F32X2 = 8,
    GS_F32X4 = 9,
    GS_F16X2 = 10,
    GS_F16X4 = 11,
    GS_F16X8 = 12,
    GS_BF16X2 = 13,
    GS_BF16X4 = 14,
    GS_BF16X8 = 15,
    GS_F64X2 = 16,
    GS_I8X16 = 17
} gs_dtype;

typedef enum gs_device_type { GS_DEVICE_CPU = 0, GS_DEVICE_CUDA = 1 } gs_device_type;

/* Where memory lives. All zeros is the host. */
typedef struct gs_device {
    gs_device_type type;
    int32_t ordinal;
} gs_device;

/* Strides count elements, and may be zero or negative. A zeroed view means "not given". */
typedef struct gs_view {
    void *data;
    gs_dtype dtype;
    gs_device device;
    int16_t rank;
    bool read_only; /* inherited by derived views; such a view is refused as an output */
    int64_t shape[GS_MAX_RANK];
    int64_t strides[GS_MAX_RANK];
} gs_view;

/* Bytes in one element, or 0 for an unknown dtype. */
GS_API size_t gs_dtype_size(gs_dtype dtype);
/* "f32", "i64" and so on, or "unknown". */
GS_API const char *gs_dtype_name(gs_dtype dtype);

/* Dense row-major host views. Bad sizes are reported by the call that receives the view. */
GS_API gs_view gs_view_vector(void *data, gs_dtype dtype, int64_t length);
GS_API gs_view gs_view_matrix(void *data, gs_dtype dtype, int64_t rows, int64_t columns);
GS_API gs_view gs_view_const_vector(const void *data, gs_dtype dtype, int64_t length);
GS_API gs_view gs_view_const_matrix(const void *data, gs_dtype dtype, int64_t rows,
                                    int64_t columns);

/* False for a zeroed view, which is how an option says "none". An empty view is given. */
static inline bool gs_view_is_given(gs_view view) {
    return view.rank != 0 || view.data != NULL;
}

/* Checks the rank, dtype, sizes, data pointer and that offsets fit. name starts the message. */
GS_API GS_NODISCARD gs_status gs_view_check(gs_view view, const char *name, gs_error *err);
/* The same, and refuses a view that is read-only or overlaps itself. */
GS_API GS_NODISCARD gs_status gs_view_check_output(gs_view view, const char *name, gs_error *err);

/* Dense and row-major. Dimensions of size 1 do not matter. */
GS_API bool gs_view_is_contiguous(gs_view view);

GS_API GS_NODISCARD gs_status gs_view_narrow(gs_view view, int dim, int64_t start, int64_t length,
                                             gs_view *out, gs_error *err);
GS_API GS_NODISCARD gs_status gs_view_transpose(gs_view view, int dim_a, int dim_b, gs_view *out,
                                                gs_error *err);
GS_API GS_NODISCARD gs_status gs_view_cast_resize(gs_view view, gs_dtype wide, gs_view *out,
                                                  gs_error *err);

GS_END_DECLS
#endif
