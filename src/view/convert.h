/* Converting one element between dtypes, for host and device code.
 *
 * A float result is the nearest value, ties to even, rounded once; too large a one is infinity.
 * An integer result is cut toward zero and held to the type's range; NaN gives 0. */
#ifndef GS_VIEW_CONVERT_H
#define GS_VIEW_CONVERT_H

#include "base/half.h"
#include <gsearch/view.h>

/* Rounds toward zero, and sets the last bit if anything was lost. Rounding that again to f16 or
 * bf16 gives what one rounding would have. */
GS_HOST_DEVICE static inline float gs_f32_odd_from_f64(double value) {
    float nearest = (float)value;
    if ((double)nearest == value || value != value) return nearest;
    bool grew = value < 0 ? (double)nearest < value : (double)nearest > value;
    return gs_float_from_bits((gs_float_bits(nearest) - (grew ? 1 : 0)) | 1);
}

/* Likewise for an integer that f64 may not hold. */
GS_HOST_DEVICE static inline double gs_f64_odd_from_i64(int64_t value) {
    if (value > -(INT64_C(1) << 53) && value < INT64_C(1) << 53) return (double)value;
    return (double)(value & 0x7ff ? (value & ~INT64_C(0x7ff)) | 0x800 : value);
}

GS_HOST_DEVICE static inline int64_t gs_i64_from_f64(double value) {
    if (value >= 0x1p63) return INT64_MAX;
    return value >= -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

/* Exact, but for the largest i64 values. */
GS_HOST_DEVICE static inline double gs_load_f64(const void *data, gs_dtype dtype, int64_t at) {
    switch (dtype) {
    case GS_F32:
        return ((const float *)data)[at];
    case GS_F16:
        return gs_f16_to_float(((const uint16_t *)data)[at]);
    case GS_BF16:
        return gs_bf16_to_float(((const uint16_t *)data)[at]);
    case GS_F64:
        return ((const double *)data)[at];
    case GS_I8:
        return ((const int8_t *)data)[at];
    case GS_U8:
        return ((const uint8_t *)data)[at];
    case GS_I32:
        return ((const int32_t *)data)[at];
    default:
        return (double)((const int64_t *)data)[at];
    }
}

GS_HOST_DEVICE static inline void gs_store_f64(void *data, gs_dtype dtype, int64_t at,
                                               double value) {
    int64_t whole = gs_i64_from_f64(value);
    switch (dtype) {
    case GS_F32:
        ((float *)data)[at] = (float)value;
        break;
    case GS_F16:
        ((uint16_t *)data)[at] = gs_f16_from_float(gs_f32_odd_from_f64(value));
        break;
    case GS_BF16:
        ((uint16_t *)data)[at] = gs_bf16_from_float(gs_f32_odd_from_f64(value));
        break;
    case GS_F64:
        ((double *)data)[at] = value;
        break;
    case GS_I8:
        ((int8_t *)data)[at] = (int8_t)(whole < -128 ? -128 : whole > 127 ? 127 : whole);
        break;
    case GS_U8:
        ((uint8_t *)data)[at] = (uint8_t)(whole < 0 ? 0 : whole > 255 ? 255 : whole);
        break;
    case GS_I32:
        ((int32_t *)data)[at] = (int32_t)(whole < INT32_MIN   ? INT32_MIN
                                          : whole > INT32_MAX ? INT32_MAX
                                                              : whole);
        break;
    default:
        ((int64_t *)data)[at] = whole;
    }
}

/* The definition of every conversion between the scalar dtypes. from and to count elements. */
GS_HOST_DEVICE static inline void gs_convert_element(const void *src, gs_dtype src_dtype,
                                                     int64_t from, void *dst, gs_dtype dst_dtype,
                                                     int64_t to) {
    if (src_dtype == GS_I64 && dst_dtype == GS_I64)
        ((int64_t *)dst)[to] = ((const int64_t *)src)[from];
    else if (src_dtype == GS_I64 && dst_dtype != GS_F64)
        gs_store_f64(dst, dst_dtype, to, gs_f64_odd_from_i64(((const int64_t *)src)[from]));
    else
        gs_store_f64(dst, dst_dtype, to, gs_load_f64(src, src_dtype, from));
}

#endif
