/* Kernels that rank the rows which the screen lets through. */
#include "base/arith.h"
#include "cpu/kernels/floats.h"
#include "cpu/kernels/vec.h"
#include <float.h>

#define MOST_GROUPS 512
#define MOST_HALVINGS 14

GS_READS_SPARE_LANES GS_INLINE gs_vec score_of(gs_weights weights, gs_vec t, const float *floats) {
    gs_vec base = gs_vec_load(floats + (size_t)GS_LINE_BASE * GS_PANEL_ROWS);
    gs_vec slack = gs_vec_load(floats + (size_t)GS_LINE_SLACK * GS_PANEL_ROWS);
    gs_vec sum =
        gs_vec_fma(slack, gs_vec_all(weights.slack), gs_vec_mul(base, gs_vec_all(weights.base)));
    return gs_vec_fma(t, gs_vec_all(weights.dot), sum);
}

static uint64_t find(gs_weights weights, const gs_screened *block, int64_t panel_count) {
    uint64_t found = 0;
    for (int64_t p = 0; p < panel_count; p++) {
        const float *t = block->products + p * GS_PANEL_ROWS,
                    *floats = block->floats + p * block->stride;
        gs_vec best = gs_vec_max(score_of(weights, gs_vec_load(t), floats),
                                 score_of(weights, gs_vec_load(t + 8), floats + 8));
        found |= (uint64_t)(gs_vec_at_least(best, gs_vec_all(-weights.constant)) != 0) << p;
    }
    return found;
}

GS_READS_SPARE_LANES static void score(gs_weights weights, const gs_screened *block,
                                       gs_scored *out) {
    const gs_screened in = *block;
    int64_t count = 0;
    for (uint64_t found = in.found; found; found &= found - 1, count++) {
        int64_t p = __builtin_ctzll(found);
        const float *t = in.products + p * GS_PANEL_ROWS, *floats = in.floats + p * in.stride;
        GS_UNROLL
        for (int64_t i = 0; i < GS_PANEL_ROWS; i += 8) {
            gs_vec_store(out->scores + count * GS_PANEL_ROWS + i,
                         score_of(weights, gs_vec_load(t + i), floats + i));
            gs_vec_store(out->slacks + count * GS_PANEL_ROWS + i,
                         gs_vec_load(floats + (size_t)GS_LINE_SLACK * GS_PANEL_ROWS + i));
        }
        out->panels[count] = (int32_t)p;
    }
    out->count = count;
}

static int64_t pick(const float *scores, const float *slacks, int64_t count, float weight,
                    float floor, int32_t *out) {
    int64_t picked = 0;
    for (int64_t first = 0; first < count; first += 64) {
        int64_t size = gs_min(64, count - first);
        uint64_t bits = 0;
        for (int64_t i = 0; i < size; i += 8) {
            gs_vec value = gs_vec_fma(gs_vec_load(slacks + first + i), gs_vec_all(weight),
                                      gs_vec_load(scores + first + i));
            bits |= (uint64_t)gs_vec_at_least(value, gs_vec_all(floor)) << i;
        }
        for (bits &= UINT64_MAX >> (64 - size); bits; bits &= bits - 1)
            out[picked++] = (int32_t)first + __builtin_ctzll(bits);
    }
    return picked;
}

static int64_t count_at_least(const float *values, int64_t count, float floor) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; i += 8)
        total += __builtin_popcount(gs_vec_at_least(gs_vec_load(values + i), gs_vec_all(floor)));
    return total;
}

/* Halves the range of values, a multiple of 8 of them, until about k reach its lower end. */
static float bisect(const float *values, int64_t count, int64_t k) {
    gs_vec highest = gs_vec_all(-FLT_MAX), deepest = highest;
    for (int64_t i = 0; i < count; i += 8) {
        gs_vec x = gs_vec_load(values + i);
        highest = gs_vec_max(highest, x);
        deepest = gs_vec_max(deepest, gs_vec_sub(gs_vec_all(0), x));
    }
    float high = gs_vec_highest(highest), low = -gs_vec_highest(deepest);
    if (k == 1) return high;
    if (!(low >= -FLT_MAX)) {
        if (count_at_least(values, count, -FLT_MAX) <= k) return -FLT_MAX;
        low = high;
        for (int64_t i = 0; i < count; i++)
            low = values[i] < low && values[i] >= -FLT_MAX ? values[i] : low;
    }
    for (int step = 0; step < MOST_HALVINGS; step++) {
        float middle = low / 2 + high / 2;
        int64_t reached = count_at_least(values, count, middle);
        if (reached >= k && reached <= k + k / 8) return middle;
        low = reached >= k ? middle : low;
        high = reached >= k ? high : middle;
    }
    return low;
}

static float floor_of_best(const float *scores, int64_t count, int64_t k) {
    /* The k best of many groups' maxima are nearly the k best of all, and far fewer to search. */
    int64_t whole = count / 8 * 8, groups = gs_round_up(4 * k, 8);
    if (whole < k + 8) return -FLT_MAX;
    if (groups > MOST_GROUPS || 2 * groups > whole) return bisect(scores, whole, k);
    float maxima[MOST_GROUPS];
    for (int64_t g = 0; g < groups; g += 8) {
        gs_vec best = gs_vec_load(scores + g);
        for (int64_t i = g + groups; i < whole; i += groups)
            best = gs_vec_max(best, gs_vec_load(scores + i));
        gs_vec_store(maxima + g, best);
    }
    return bisect(maxima, groups, k);
}

const gs_rank_kernels GS_FOR_THIS_SET(gs_rank_kernels) = {find, score, pick, floor_of_best};
