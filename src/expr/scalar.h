/* The functions that the table of operations is written in.
 *
 * The CPU loops include this file, and its text opens every generated CUDA kernel. The f32
 * functions use only arithmetic that IEEE 754 fixes, so they give the same bits everywhere, and
 * they have no branches, so that loops over them vectorise. Those that call the C library's exp,
 * log, pow, tanh, sin or cos may differ between devices. */
#ifndef GS_EXPR_SCALAR_H
#define GS_EXPR_SCALAR_H

#include "base/half.h"
#include <gsearch/ops.h>
#include <math.h>

#define GS_SCALAR GS_HOST_DEVICE static inline

/* Before the table is expanded, GS_REAL(single, wide) is defined to pick one of the two. */
#define absolute GS_REAL(fabsf, fabs)
#define square_root GS_REAL(sqrtf, sqrt)
#define round_down GS_REAL(floorf, floor)
#define fused_multiply_add GS_REAL(fmaf, fma)
#define power GS_REAL(powf, pow)
#define exponential GS_REAL(gs_exp_f32, exp)
#define logarithm GS_REAL(gs_log_f32, log)
#define hyperbolic_tangent GS_REAL(gs_tanh_f32, tanh)
#define sine GS_REAL(gs_sin_f32, sin)
#define cosine GS_REAL(gs_cos_f32, cos)
#define log_of_sum_of_exponentials GS_REAL(gs_log_sum_f32, gs_log_sum_f64)
#define smaller GS_REAL(gs_smaller_f32, gs_smaller_f64)
#define larger GS_REAL(gs_larger_f32, gs_larger_f64)
#define floored_remainder GS_REAL(gs_remainder_f32, gs_remainder_f64)
#define times_power_of_two(a, b) GS_REAL((float), (double)) gs_scale_f64(a, b)

/* As in NumPy, NaN on either side wins. */
GS_SCALAR float gs_smaller_f32(float a, float b) {
    return ((a < b) | (a != a)) ? a : b;
}

GS_SCALAR float gs_larger_f32(float a, float b) {
    return ((a > b) | (a != a)) ? a : b;
}

GS_SCALAR double gs_smaller_f64(double a, double b) {
    return ((a < b) | (a != a)) ? a : b;
}

GS_SCALAR double gs_larger_f64(double a, double b) {
    return ((a > b) | (a != a)) ? a : b;
}

/* ln 2 in two parts. Any exponent times the first is exact. */
#define GS_LN2_HIGH 0.693145751953125f
#define GS_LN2_LOW 1.42860682e-6f

/* Splits e^x into 2^k (1 + result), by the Taylor series of what is left of x. */
GS_SCALAR float gs_exp_split(float x, int32_t *k) {
    const float rounder = 12582912.0f; /* 1.5 * 2^23: beside it, fp32 holds only integers */
    float shifted = fmaf(x, 1.44269504f, rounder), whole = shifted - rounder;
    *k = (int32_t)(gs_float_bits(shifted) - gs_float_bits(rounder));
    float r = fmaf(whole, -GS_LN2_LOW, fmaf(whole, -GS_LN2_HIGH, x));
    float series = fmaf(r, 1.0f / 5040, 1.0f / 720);
    series = fmaf(r, series, 1.0f / 120);
    series = fmaf(r, series, 1.0f / 24);
    series = fmaf(r, series, 1.0f / 6);
    series = fmaf(r, series, 0.5f);
    return fmaf(r * r, series, r);
}

GS_SCALAR float gs_two_to_the(uint32_t k) {
    return gs_float_from_bits((k + 127) << 23);
}

GS_SCALAR float gs_exp_f32(float x) {
    int32_t k;
    x = x > 89 ? 89 : x;
    x = x < -104 ? -104 : x;
    float fraction = 1 + gs_exp_split(x, &k);
    /* Two factors, since one cannot reach the subnormals or overflow. */
    uint32_t half = (uint32_t)(k >> 1);
    return fraction * gs_two_to_the(half) * gs_two_to_the((uint32_t)k - half);
}

/* Up to here the result is a normal number, so k may be added to its exponent. */
#define GS_EXP_RANGE 87.0f

GS_SCALAR float gs_exp_in_range(float x) {
    int32_t k;
    float fraction = 1 + gs_exp_split(x, &k);
    return gs_float_from_bits(gs_float_bits(fraction) + ((uint32_t)k << 23));
}

GS_SCALAR float gs_tanh_f32(float x) {
    int32_t k;
    float size = fabsf(x) > 10 ? 10 : fabsf(x);
    float rest = gs_exp_split(2 * size, &k), scale = gs_two_to_the((uint32_t)k);
    float grown = fmaf(scale, rest, scale - 1); /* e^2x - 1, with no cancellation near 0 */
    return copysignf(grown / (grown + 2), x);
}

/* log(x / 2^shift), for a positive normal x. With x = 2^k (1 + f) and s = f / (2 + f), log(1 + f)
 * is 2 atanh(s). */
GS_SCALAR float gs_log_in_range(float x, float shift) {
    const uint32_t root_of_half = 0x3f3504f3u;
    uint32_t bits = gs_float_bits(x) - root_of_half;
    float k = (float)((int32_t)bits >> 23) - shift;
    float f = gs_float_from_bits((bits & 0x7fffffu) + root_of_half) - 1;
    float s = f / (2 + f), z = s * s;
    float series = z * fmaf(z, fmaf(z, fmaf(z, 2.0f / 9, 2.0f / 7), 2.0f / 5), 2.0f / 3);
    return fmaf(k, GS_LN2_HIGH, fmaf(k, GS_LN2_LOW, fmaf(s, series - f, f)));
}

GS_SCALAR float gs_log_f32(float x) {
    bool subnormal = x < 1.17549435e-38f;
    float result = gs_log_in_range(x * (subnormal ? 8388608.0f : 1.0f), subnormal ? 23.0f : 0.0f);
    result = x <= 3.40282347e38f ? result : x;
    result = x == 0 ? gs_float_from_bits(0xff800000u) : result;
    return x < 0 ? gs_float_from_bits(0x7fc00000u) : result;
}

GS_SCALAR float gs_log_sum_f32(float a, float b) {
    float gap = a == b ? 0 : fabsf(a - b); /* equal infinities have no difference */
    float small = gs_exp_f32(-gap), sum = 1 + small;
    return gs_larger_f32(a, b) + (gs_log_f32(sum) + (small - (sum - 1)) / sum);
}

GS_SCALAR double gs_log_sum_f64(double a, double b) {
    return gs_larger_f64(a, b) + log1p(exp(a == b ? 0 : -fabs(a - b)));
}

/* Up to here two doubles of pi / 2 leave the remainder accurate. */
#define GS_SINE_RANGE 268435456.0f

/* sin(x + quarters * pi / 2), for x within GS_SINE_RANGE. */
GS_SCALAR float gs_sine_in_range(float x, uint32_t quarters) {
    const double rounder = 6755399441055744.0; /* 1.5 * 2^52 */
    const double shifted = fma((double)x, 0.6366197723675814, rounder), turns = shifted - rounder;
    uint64_t bits; /* whose lowest are those of turns */
    memcpy(&bits, &shifted, sizeof bits);
    float r = (float)fma(turns, -6.123233995736766e-17, fma(turns, -1.5707963267948966, (double)x));
    quarters += (uint32_t)bits;
    float z = r * r;
    float odd = fmaf(z, fmaf(z, fmaf(z, 1.0f / 362880, -1.0f / 5040), 1.0f / 120), -1.0f / 6);
    float even = fmaf(z, fmaf(z, fmaf(z, -1.0f / 3628800, 1.0f / 40320), -1.0f / 720), 1.0f / 24);
    odd = fmaf(r * z, odd, r);
    even = fmaf(z, fmaf(z, even, -0.5f), 1.0f);
    return gs_float_from_bits(gs_float_bits(quarters & 1 ? even : odd) ^ (quarters & 2) << 30);
}

GS_SCALAR float gs_sin_f32(float x) {
    return fabsf(x) <= GS_SINE_RANGE ? gs_sine_in_range(x, 0) : (float)sin((double)x);
}

GS_SCALAR float gs_cos_f32(float x) {
    return fabsf(x) <= GS_SINE_RANGE ? gs_sine_in_range(x, 1) : (float)cos((double)x);
}

/* The remainder takes the divisor's sign, as in Python. */
GS_SCALAR double gs_remainder_f64(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

GS_SCALAR float gs_remainder_f32(float a, float b) {
    return (float)gs_remainder_f64(a, b);
}

/* a * 2^b, with b cut to an integer. */
GS_SCALAR double gs_scale_f64(double a, double b) {
    return b != b ? b : ldexp(a, b > 4096 ? 4096 : b < -4096 ? -4096 : (int)b);
}

/* Quotients round down, so that a remainder takes the divisor's sign. */
GS_SCALAR int64_t gs_integer_divide(int64_t a, int64_t b, bool want_remainder) {
    if (b == -1) return want_remainder ? 0 : (int64_t)(0 - (uint64_t)a);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    return want_remainder ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
}

/* Whether an integer operation with this second input has no result. */
GS_SCALAR bool gs_integer_faults(gs_op op, int64_t b) {
    if (op == GS_OP_QUOTIENT || op == GS_OP_REMAINDER) return b == 0;
    return (op == GS_OP_SHIFT_LEFT || op == GS_OP_SHIFT_RIGHT) && (b < 0 || b > 63);
}

/* The operations that gs_op_keeps_integers names. Overflow wraps, and a fault gives 0. */
GS_SCALAR int64_t gs_integer_op(gs_op op, int64_t a, int64_t b, int64_t d) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    if (gs_integer_faults(op, b)) return 0;
    /* clang-format off */
    switch (op) {
    case GS_OP_NEGATE:             return (int64_t)(0 - x);
    case GS_OP_ABS:                return (int64_t)(a < 0 ? 0 - x : x);
    case GS_OP_SQUARE:             return (int64_t)(x * x);
    case GS_OP_RECTIFY:            return a < 0 ? 0 : a;
    case GS_OP_NOT:                return a == 0;
    case GS_OP_SUM:                return (int64_t)(x + y);
    case GS_OP_DIFFERENCE:         return (int64_t)(x - y);
    case GS_OP_PRODUCT:            return (int64_t)(x * y);
    case GS_OP_QUOTIENT:           return gs_integer_divide(a, b, false);
    case GS_OP_REMAINDER:          return gs_integer_divide(a, b, true);
    case GS_OP_MIN:                return a < b ? a : b;
    case GS_OP_MAX:                return a > b ? a : b;
    case GS_OP_SQUARED_DIFFERENCE: return (int64_t)((x - y) * (x - y));
    case GS_OP_EQUAL:              return a == b;
    case GS_OP_NOT_EQUAL:          return a != b;
    case GS_OP_LESS:               return a < b;
    case GS_OP_LESS_EQUAL:         return a <= b;
    case GS_OP_GREATER:            return a > b;
    case GS_OP_GREATER_EQUAL:      return a >= b;
    case GS_OP_AND:                return a != 0 && b != 0;
    case GS_OP_OR:                 return a != 0 || b != 0;
    case GS_OP_XOR:                return (a != 0) != (b != 0);
    case GS_OP_SELECT:             return a != 0 ? b : d;
    case GS_OP_CLIP:               return (a > b ? a : b) < d ? (a > b ? a : b) : d;
    case GS_OP_MULTIPLY_ADD:       return (int64_t)(x * y + (uint64_t)d);
    case GS_OP_SHIFT_LEFT:         return (int64_t)(x << b);
    case GS_OP_SHIFT_RIGHT:        return a >> b;
    default:                       return a; /* copy and floor */
    }
    /* clang-format on */
}

#endif
