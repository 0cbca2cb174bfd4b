/* Tensors that own their memory, and the calls that move and rank elements.
 *
 * Options start from their _INIT macro; NULL means the defaults. Work is complete on return. */
#ifndef GSEARCH_TENSOR_H
#define GSEARCH_TENSOR_H

#include <gsearch/options.h>
#include <gsearch/view.h>

GS_BEGIN_DECLS

typedef struct gs_tensor gs_tensor;

/* Allocates a dense row-major tensor, aligned to 64 bytes or more. It is not initialised. */
GS_API GS_NODISCARD gs_status gs_tensor_create(gs_dtype dtype, int rank, const int64_t *shape,
                                               gs_device device, gs_tensor **out, gs_error *err);
GS_API void gs_tensor_free(gs_tensor *tensor);
/* Valid until the tensor is freed. */
GS_API gs_view gs_tensor_view(gs_tensor *tensor);
GS_API gs_view gs_tensor_const_view(const gs_tensor *tensor);

typedef struct gs_copy_options {
    size_t struct_size;
    int threads;  /* the most to use, the caller included; 0: every core */
    void *stream; /* a cudaStream_t that orders the device work */
} gs_copy_options;
#define GS_COPY_OPTIONS_INIT GS_OPTIONS_INIT(gs_copy_options)

/* Copies between views of equal sizes, with any strides, on any two devices.
 *
 * A float result is the nearest value, ties to even; too large a one is infinity. An integer result
 * is cut toward zero and held to its type's range, and NaN gives 0. Wide types do not convert.
 * Errors: GS_ERR_INVALID if the views overlap without being the same. */
GS_API GS_NODISCARD gs_status gs_view_copy(gs_view src, const gs_copy_options *options, gs_view dst,
                                           gs_error *err);

typedef struct gs_top_k_options {
    size_t struct_size;
    int threads;
    void *stream;
    bool largest; /* keep the largest values, not the smallest */
} gs_top_k_options;
#define GS_TOP_K_OPTIONS_INIT GS_OPTIONS_INIT(gs_top_k_options)

/* Finds the best k of each row of values [..., m], best first, on the device that holds values.
 *
 * best and indices are [..., k] on any device; indices is i64 or i32, and either may be a zeroed
 * view. Ties go to the smaller index, -0 ties with 0, and NaN ranks last. Slots past m get index -1
 * and the worst value: an infinity, or the end of an integer type's range. */
GS_API GS_NODISCARD gs_status gs_view_top_k(gs_view values, const gs_top_k_options *options,
                                            gs_view best, gs_view indices, gs_error *err);

GS_END_DECLS
#endif
