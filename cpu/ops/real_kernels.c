/* Elementwise loops and reductions for one float type. The build sets GS_REAL_BITS, and GS_KERNELS
 * to the name of the table. */
#include "cpu/ops/kernels.h"
#include "expr/program.h"
#include "expr/scalar.h"
#include <float.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if GS_REAL_BITS == 32
#define GS_REAL(single, wide) single
#else
#define GS_REAL(single, wide) wide
#endif

typedef GS_REAL(float, double) real;
typedef GS_REAL(int32_t, int64_t) lane_bits;

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
/* The output is either apart from an input or the same as it, so no step depends on another. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define MAP_LOOP(id, name, inputs, value)                                                          \
    static void map_##id(const void *first, const void *second, const void *third, void *out,      \
                         int64_t count) {                                                          \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                          \
            const real a = ((const real *)first)[i];                                               \
            const real b = (inputs) > 1 ? ((const real *)second)[i] : 0;                           \
            const real d = (inputs) > 2 ? ((const real *)third)[i] : 0;                            \
            (void)b, (void)d;                                                                      \
            ((real *)out)[i] = (value);                                                            \
        }                                                                                          \
    }
GS_OP_TABLE(MAP_LOOP)

#if GS_REAL_BITS == 32
/* Whether the bits under the mask are from lowest to highest in every value. */
INLINE bool all_within(const float *values, int64_t count, uint32_t mask, float lowest,
                       float highest) {
    uint32_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t above = (gs_float_bits(values[i]) & mask) - gs_float_bits(lowest);
        most = above > most ? above : most;
    }
    return most <= gs_float_bits(highest) - gs_float_bits(lowest);
}

/* Special values cost the table's loops a third of their work, and a huge angle keeps them scalar.
 * So arrays with none take a shorter loop, which gives the same bits. */
#define SHORT_LOOP(id, mask, lowest, highest, value)                                               \
    static void map_usual_##id(const void *first, const void *second, const void *third,           \
                               void *out, int64_t count) {                                         \
        if (!all_within(first, count, mask, lowest, highest)) {                                    \
            map_##id(first, second, third, out, count);                                            \
            return;                                                                                \
        }                                                                                          \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                          \
            const float a = ((const float *)first)[i];                                             \
            ((float *)out)[i] = (value);                                                           \
        }                                                                                          \
    }
SHORT_LOOP(EXP, INT32_MAX, 0, GS_EXP_RANGE, gs_exp_in_range(a))
SHORT_LOOP(LOG, UINT32_MAX, FLT_MIN, FLT_MAX, gs_log_in_range(a, 0))
SHORT_LOOP(SIN, INT32_MAX, 0, GS_SINE_RANGE, gs_sine_in_range(a, 0))
SHORT_LOOP(COS, INT32_MAX, 0, GS_SINE_RANGE, gs_sine_in_range(a, 1))
#define map_EXP map_usual_EXP
#define map_LOG map_usual_LOG
#define map_SIN map_usual_SIN
#define map_COS map_usual_COS
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_bits mask __attribute__((vector_size(VECTOR_BYTES)));
enum { LANES = VECTOR_BYTES / sizeof(real), VECTORS = GS_PARTIALS / LANES };

INLINE vec load(const real *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE vec choose(mask take, vec a, vec b) {
    return (vec)((take & (mask)a) | (~take & (mask)b));
}

INLINE mask first_lanes(int64_t count) {
    mask numbers = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers < (lane_bits)count;
}

INLINE vec load_first(const real *from, int64_t count) {
#if defined(__AVX512F__)
    return GS_REAL(_mm512_maskz_loadu_ps,
                   _mm512_maskz_loadu_pd)((GS_REAL(__mmask16, __mmask8))((1u << count) - 1), from);
#elif defined(__AVX2__)
    return GS_REAL(_mm256_maskload_ps, _mm256_maskload_pd)(from, (__m256i)first_lanes(count));
#else
    vec value = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) value[lane] = lane < count ? from[lane] : 0;
    return value;
#endif
}

INLINE vec multiply_add(vec a, vec b, vec sum) {
#if defined(__AVX512F__)
    return GS_REAL(_mm512_fmadd_ps, _mm512_fmadd_pd)(a, b, sum);
#elif defined(__AVX2__)
    return GS_REAL(_mm256_fmadd_ps, _mm256_fmadd_pd)(a, b, sum);
#else
    UNROLL for (int lane = 0; lane < LANES; lane++) sum[lane] =
        fused_multiply_add(a[lane], b[lane], sum[lane]);
    return sum;
#endif
}

INLINE vec magnitude(vec a) {
    return (vec)((mask)a & GS_REAL(INT32_MAX, INT64_MAX));
}

INLINE vec combine(gs_reduction reduction, vec a, vec b) {
    if (reduction == GS_REDUCE_SUM) return a + b;
    return choose((reduction == GS_REDUCE_MAX ? a > b : a < b) | (a != a), a, b);
}

INLINE gs_reduction reduction_of(gs_fold_form form) {
    if (form == GS_FOLD_MAX || form == GS_FOLD_MAX_ABS_DIFFERENCE) return GS_REDUCE_MAX;
    return form == GS_FOLD_MIN ? GS_REDUCE_MIN : GS_REDUCE_SUM;
}

INLINE vec accumulate(gs_fold_form form, vec partial, vec a, vec b) {
    switch (form) {
    case GS_FOLD_DOT:
        return multiply_add(a, b, partial);
    case GS_FOLD_SUM_ABS:
        return partial + magnitude(a);
    case GS_FOLD_SUM_PRODUCT:
        return partial + a * b;
    case GS_FOLD_SUM_MIN:
        return partial + combine(GS_REDUCE_MIN, a, b);
    case GS_FOLD_SUM_MAX:
        return partial + combine(GS_REDUCE_MAX, a, b);
    case GS_FOLD_SUM_SQUARED_DIFFERENCE:
        return partial + (a - b) * (a - b);
    case GS_FOLD_SUM_ABS_DIFFERENCE:
    case GS_FOLD_MAX_ABS_DIFFERENCE:
        return combine(reduction_of(form), partial, magnitude(a - b));
    default:
        return combine(reduction_of(form), partial, a);
    }
}

/* Lane j gets lane j ^ distance. */
INLINE vec exchange(vec value, int distance) {
#if defined(__clang__)
    vec swapped = value;
    UNROLL for (int lane = 0; lane < LANES; lane++) swapped[lane] = value[lane ^ distance];
    return swapped;
#else
    mask order = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) order[lane] = lane ^ distance;
    return __builtin_shuffle(value, order);
#endif
}

INLINE real fold_halves(gs_reduction reduction, vec partials[VECTORS]) {
    UNROLL for (int level = 1; level < 5; level++) {
        const int half = VECTORS >> level;
        UNROLL for (int v = 0; v < half; v++) {
            partials[v] = combine(reduction, partials[v], partials[v + half]);
        }
    }
    vec last = partials[0];
    UNROLL for (int level = 1; level < 5; level++) {
        if (LANES >> level) last = combine(reduction, last, exchange(last, LANES >> level));
    }
    return last[0] + 0;
}

/* A job of whole rows, none with a ragged end, has a loop of its own with nothing to test. */
INLINE void fold_rows(gs_fold_form form, const gs_fold_job *job, bool is_plain) {
    const gs_reduction reduction = reduction_of(form);
    const real identity = reduction == GS_REDUCE_SUM   ? 0
                          : reduction == GS_REDUCE_MAX ? -INFINITY
                                                       : INFINITY;
    const gs_fold_job j = *job;
    const int64_t whole = j.columns - j.columns % GS_PARTIALS;
    for (int64_t row = 0; row < j.rows; row++) {
        const real *a = (const real *)j.a + row * j.a_stride;
        const real *b = (const real *)j.b + row * j.b_stride;
        vec partials[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; v++) {
            partials[v] =
                !is_plain && j.resumes ? load((real *)j.partials + v * LANES) : (vec){0} + identity;
        }
        for (int64_t i = 0; i < whole; i += GS_PARTIALS) {
            UNROLL for (int v = 0; v < VECTORS; v++) {
                partials[v] =
                    accumulate(form, partials[v], load(a + i + v * LANES), load(b + i + v * LANES));
            }
        }
        UNROLL for (int v = 0; v < VECTORS; v++) {
            int64_t at = whole + v * LANES, rest = is_plain ? 0 : j.columns - at;
            if (rest >= LANES)
                partials[v] = accumulate(form, partials[v], load(a + at), load(b + at));
            else if (rest > 0)
                partials[v] = choose(first_lanes(rest),
                                     accumulate(form, partials[v], load_first(a + at, rest),
                                                load_first(b + at, rest)),
                                     partials[v]);
        }
        if (is_plain || j.finishes) {
            ((real *)j.out)[row] = fold_halves(reduction, partials);
            continue;
        }
        UNROLL for (int v = 0; v < VECTORS; v++) {
            const vec partial = partials[v];
            memcpy((real *)j.partials + v * LANES, &partial, sizeof partial);
        }
    }
}

/* clang-format off */
#define FOLD_FORMS(X) \
    X(SUM) X(MAX) X(MIN) X(DOT) X(SUM_ABS) X(SUM_PRODUCT) X(SUM_MIN) X(SUM_MAX) \
    X(SUM_ABS_DIFFERENCE) X(SUM_SQUARED_DIFFERENCE) X(MAX_ABS_DIFFERENCE)

#define FOLD_LOOP(form) \
    static void fold_##form(const gs_fold_job *job) { \
        if (!job->resumes && job->finishes && job->columns % GS_PARTIALS == 0) \
            fold_rows(GS_FOLD_##form, job, true); \
        else \
            fold_rows(GS_FOLD_##form, job, false); \
    }
FOLD_FORMS(FOLD_LOOP)

#define MAP_ENTRY(id, name, inputs, value) map_##id,
#define FOLD_ENTRY(form) [GS_FOLD_##form] = fold_##form,
const gs_real_kernels GS_KERNELS = {{GS_OP_TABLE(MAP_ENTRY)}, {FOLD_FORMS(FOLD_ENTRY)}};
/* clang-format on */
