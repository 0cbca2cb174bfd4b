/* The conversions of CUDA's half type. */
#ifndef SIMT_CUDA_FP16_H
#define SIMT_CUDA_FP16_H

#include "base/half.h"

struct __half {
    uint16_t bits;
};

/* clang-format off */
inline __half __ushort_as_half(uint16_t bits) { return {bits}; }
inline uint16_t __half_as_ushort(__half value) { return value.bits; }
inline float __half2float(__half value) { return gs_f16_to_float(value.bits); }
inline __half __float2half_rn(float value) { return {gs_f16_from_float(value)}; }
/* clang-format on */

#endif
