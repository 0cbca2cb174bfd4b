/* Elementwise loops for one float type. */
#include "cpu/ops/kernels.h"
#include "cpu/ops/real.h"
#include <float.h>

/* The output is either apart from an input or the same as it, so no step depends on another. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* A loop vectorises only with its functions inlined. */
#define LOOP __attribute__((flatten, noinline)) static

#define EACH_ELEMENT(inputs, value, start, count, out)                                             \
    for (int64_t i = 0; i < (count); i++) {                                                        \
        const real a = ((const real *)first)[(start) + i];                                         \
        const real b = (inputs) > 1 ? ((const real *)second)[(start) + i] : 0;                     \
        const real d = (inputs) > 2 ? ((const real *)third)[(start) + i] : 0;                      \
        (void)b, (void)d;                                                                          \
        ((real *)(out))[i] = (value);                                                              \
    }

#define MAP_LOOP(id, name, inputs, value)                                                          \
    LOOP void map_##id(const void *first, const void *second, const void *third, void *out,        \
                       int64_t count) {                                                            \
        INDEPENDENT EACH_ELEMENT(inputs, value, 0, count, out)                                     \
    }
GS_OP_TABLE(MAP_LOOP)

#ifdef __AVX2__
static void stream_line_by(gs_map_fn *map, const real *first, const real *second, real *out) {
    real line[LINE];
    map(first, second, NULL, line, LINE);
    gs_line_stream(line, out);
}

/* A line that is not usual goes to the table's loop. That call is kept out of the inner loop, whose
 * constants it would evict. The loop over a line is vectorised only if it is not unrolled first. */
#define STREAM_LOOP(function, id, inputs, is_usual, value)                                         \
    LOOP __attribute__((unused)) void function(const void *first, const void *second,              \
                                               const void *third, void *out, int64_t count) {      \
        const real *sources[] = {first, second, third};                                            \
        for (int64_t at = 0; at < count; at += LINE) {                                             \
            for (; at < count && (is_usual); at += LINE) {                                         \
                for (int input = 0; input < (inputs); input++)                                     \
                    gs_line_fetch(sources[input] + at, GS_FETCH_BYTES);                            \
                real line[LINE];                                                                   \
                _Pragma("GCC unroll 1") EACH_ELEMENT(inputs, value, at, LINE, line)                \
                    gs_line_stream(line, (real *)out + at);                                        \
            }                                                                                      \
            if (at < count)                                                                        \
                stream_line_by(map_##id, sources[0] + at, sources[(inputs) > 1] + at,              \
                               (real *)out + at);                                                  \
        }                                                                                          \
    }
#define STREAM_ENTRY(id, name, inputs, value) stream_##id,
#else
/* With no stores that pass the cache by, the plain loops serve. */
#define STREAM_LOOP(function, id, inputs, is_usual, value)
#define STREAM_ENTRY MAP_ENTRY
#endif

#define TABLE_STREAM_LOOP(id, name, inputs, value) STREAM_LOOP(stream_##id, id, inputs, true, value)
GS_OP_TABLE(TABLE_STREAM_LOOP)

INLINE bool all_within(const real *values, int64_t count, real lowest, real highest) {
    lane_bits all = -1;
    for (int64_t i = 0; i < count; i++)
        all &= -(lane_bits)((values[i] >= lowest) & (values[i] <= highest));
    return all != 0;
}

#ifdef __AVX2__
/* The same for one line, with no reduction across a vector. */
INLINE bool line_within(const real *values, real lowest, real highest) {
    const vec first = load(values);
#ifdef __AVX512F__
    const vec low = (vec){0} + lowest, high = (vec){0} + highest;
    return GS_REAL(_mm512_mask_cmp_ps_mask, _mm512_mask_cmp_pd_mask)(
               GS_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(first, low, _CMP_GE_OQ), first, high,
               _CMP_LE_OQ) == (1 << LANES) - 1;
#else
    const vec second = load(values + LANES);
    return _mm256_movemask_epi8((__m256i)((first >= lowest) & (first <= highest) &
                                          (second >= lowest) & (second <= highest))) == -1;
#endif
}
#endif

/* Special values cost the table's loops a third of their work, and a huge angle keeps them scalar.
 * So arrays with none take a shorter loop, which gives the same bits. */
#define SHORT_LOOPS(id, lowest, highest, value)                                                    \
    LOOP void map_usual_##id(const void *first, const void *second, const void *third, void *out,  \
                             int64_t count) {                                                      \
        if (!all_within(first, count, lowest, highest)) {                                          \
            map_##id(first, second, third, out, count);                                            \
            return;                                                                                \
        }                                                                                          \
        INDEPENDENT EACH_ELEMENT(1, value, 0, count, out)                                          \
    }                                                                                              \
    STREAM_LOOP(stream_usual_##id, id, 1, line_within(sources[0] + at, lowest, highest), value)

#define sine_in_range GS_REAL(gs_sine_in_range, gs_sine_in_range_f64)
SHORT_LOOPS(SIN, -GS_SINE_RANGE, GS_SINE_RANGE, sine_in_range(a, 0))
SHORT_LOOPS(COS, -GS_SINE_RANGE, GS_SINE_RANGE, sine_in_range(a, 1))
SHORT_LOOPS(LOG, GS_REAL(FLT_MIN, DBL_MIN), GS_REAL(FLT_MAX, DBL_MAX),
            GS_REAL(gs_log_in_range, gs_log_in_range_f64)(a, 0))
#define map_SIN map_usual_SIN
#define map_COS map_usual_COS
#define map_LOG map_usual_LOG
#define stream_SIN stream_usual_SIN
#define stream_COS stream_usual_COS
#define stream_LOG stream_usual_LOG

#if GS_REAL_BITS == 32
SHORT_LOOPS(EXP, -GS_EXP_RANGE, GS_EXP_RANGE, gs_exp_in_range(a))
#define map_EXP map_usual_EXP
#define stream_EXP stream_usual_EXP

LOOP void map_usual_POWER(const void *first, const void *second, const void *third, void *out,
                          int64_t count) {
    if (!all_within(first, count, FLT_MIN, FLT_MAX) ||
        !all_within(second, count, -FLT_MAX, FLT_MAX)) {
        map_POWER(first, second, third, out, count);
        return;
    }
    INDEPENDENT EACH_ELEMENT(2, gs_pow_in_range(a, b), 0, count, out)
}
STREAM_LOOP(stream_usual_POWER, POWER, 2,
            line_within(sources[0] + at, FLT_MIN, FLT_MAX) &&
                line_within(sources[1] + at, -FLT_MAX, FLT_MAX),
            gs_pow_in_range(a, b))
#define map_POWER map_usual_POWER
#define stream_POWER stream_usual_POWER
#endif

#define MAP_ENTRY(id, name, inputs, value) map_##id,
gs_map_fn *const TABLE(maps)[GS_OP_COUNT] = {GS_OP_TABLE(MAP_ENTRY)};
gs_map_fn *const TABLE(stream_maps)[GS_OP_COUNT] = {GS_OP_TABLE(STREAM_ENTRY)};
