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

#define EACH_ELEMENT(inputs, value, start, count, out)                                             \
    for (int64_t i = 0; i < (count); i++) {                                                        \
        const real a = ((const real *)first)[(start) + i];                                         \
        const real b = (inputs) > 1 ? ((const real *)second)[(start) + i] : 0;                     \
        const real d = (inputs) > 2 ? ((const real *)third)[(start) + i] : 0;                      \
        (void)b, (void)d;                                                                          \
        ((real *)(out))[i] = (value);                                                              \
    }

#define MAP_LOOP(id, name, inputs, value)                                                          \
    static void map_##id(const void *first, const void *second, const void *third, void *out,      \
                         int64_t count) {                                                          \
        INDEPENDENT EACH_ELEMENT(inputs, value, 0, count, out)                                     \
    }
GS_OP_TABLE(MAP_LOOP)

#ifdef __AVX2__
static void stream_line_by(gs_map_fn *unary, const real *from, real *out) {
    real line[LINE];
    unary(from, NULL, NULL, line, LINE);
    gs_line_stream(line, out);
}

/* A line that is not usual goes to the table's loop. That call is kept out of the inner loop, whose
 * constants it would evict. The loop over a line is vectorised only if it is not unrolled first. */
#define STREAM_LOOP(function, id, inputs, is_usual, value)                                         \
    __attribute__((flatten, unused)) static void function(                                         \
        const void *first, const void *second, const void *third, void *out, int64_t count) {      \
        const real *sources[] = {first, second, third};                                            \
        for (int64_t at = 0; at < count; at += LINE) {                                             \
            for (; at < count && (is_usual); at += LINE) {                                         \
                for (int input = 0; input < (inputs); input++)                                     \
                    gs_line_fetch(sources[input] + at, GS_FETCH_BYTES);                            \
                real line[LINE];                                                                   \
                _Pragma("GCC unroll 1") EACH_ELEMENT(inputs, value, at, LINE, line)                \
                    gs_line_stream(line, (real *)out + at);                                        \
            }                                                                                      \
            if (at < count) stream_line_by(map_##id, sources[0] + at, (real *)out + at);           \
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

#if GS_REAL_BITS == 32
/* Whether the bits under the mask are from lowest to highest in every value. */
INLINE bool all_within(const float *values, int64_t count, uint32_t bits, float lowest,
                       float highest) {
    uint32_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t above = (gs_float_bits(values[i]) & bits) - gs_float_bits(lowest);
        most = above > most ? above : most;
    }
    return most <= gs_float_bits(highest) - gs_float_bits(lowest);
}

#ifdef __AVX2__
/* The same for one line, where finding the most across a vector would cost too much. */
INLINE bool line_within(const float *values, uint32_t bits, float lowest, float highest) {
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    const words range = (words){0} + (gs_float_bits(highest) - gs_float_bits(lowest));
    const words above = ((words)load(values) & bits) - gs_float_bits(lowest);
#ifdef __AVX512F__
    return !_mm512_cmpgt_epu32_mask((__m512i)above, (__m512i)range);
#else
    const words next = ((words)load(values + LANES) & bits) - gs_float_bits(lowest);
    const words most = (words)_mm256_max_epu32((__m256i)above, (__m256i)next);
    return !_mm256_movemask_ps((__m256)(most > range));
#endif
}
#endif

/* Special values cost the table's loops a third of their work, and a huge angle keeps them scalar.
 * So arrays with none take a shorter loop, which gives the same bits. */
#define SHORT_LOOPS(id, bits, lowest, highest, value)                                              \
    static void map_usual_##id(const void *first, const void *second, const void *third,           \
                               void *out, int64_t count) {                                         \
        if (!all_within(first, count, bits, lowest, highest)) {                                    \
            map_##id(first, second, third, out, count);                                            \
            return;                                                                                \
        }                                                                                          \
        INDEPENDENT EACH_ELEMENT(1, value, 0, count, out)                                          \
    }                                                                                              \
    STREAM_LOOP(stream_usual_##id, id, 1, line_within(sources[0] + at, bits, lowest, highest),     \
                value)
SHORT_LOOPS(EXP, INT32_MAX, 0, GS_EXP_RANGE, gs_exp_in_range(a))
SHORT_LOOPS(LOG, UINT32_MAX, FLT_MIN, FLT_MAX, gs_log_in_range(a, 0))
SHORT_LOOPS(SIN, INT32_MAX, 0, GS_SINE_RANGE, gs_sine_in_range(a, 0))
SHORT_LOOPS(COS, INT32_MAX, 0, GS_SINE_RANGE, gs_sine_in_range(a, 1))
#define map_EXP map_usual_EXP
#define map_LOG map_usual_LOG
#define map_SIN map_usual_SIN
#define map_COS map_usual_COS
#define stream_EXP stream_usual_EXP
#define stream_LOG stream_usual_LOG
#define stream_SIN stream_usual_SIN
#define stream_COS stream_usual_COS
#endif

#define MAP_ENTRY(id, name, inputs, value) map_##id,
gs_map_fn *const TABLE(maps)[GS_OP_COUNT] = {GS_OP_TABLE(MAP_ENTRY)};
gs_map_fn *const TABLE(stream_maps)[GS_OP_COUNT] = {GS_OP_TABLE(STREAM_ENTRY)};
