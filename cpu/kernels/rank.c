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

GS_READS_SPARE_LANES static void score(gs_weights weights, const float *floats, int64_t stride,
                                       gs_screen_hits *hits, float *slacks) {
    for (int64_t h = 0, count = hits->count; h < count; h++) {
        const float *panel = floats + hits->panels[h] * stride;
        GS_UNROLL
        for (int i = 0; i < GS_PANEL_ROWS; i += 8) {
            float *t = &hits->products[h][i];
            gs_vec_store(t, score_of(weights, gs_vec_load(t), panel + i));
            gs_vec_store(slacks + h * GS_PANEL_ROWS + i,
                         gs_vec_load(panel + (size_t)GS_LINE_SLACK * GS_PANEL_ROWS + i));
        }
    }
}

static void screen(gs_weights weights, const float *floats, int64_t stride, const float *products,
                   int64_t panel_count, gs_screen_hits *hits) {
    int64_t at = 0;
    for (int64_t p = 0; p < panel_count; p++, products += GS_PANEL_ROWS, floats += stride) {
        gs_vec low = gs_vec_load(products), high = gs_vec_load(products + 8);
        gs_vec best =
            gs_vec_max(score_of(weights, low, floats), score_of(weights, high, floats + 8));
        gs_vec_store(hits->products[at], low);
        gs_vec_store(hits->products[at] + 8, high);
        hits->panels[at] = (int32_t)p;
        at += gs_vec_at_least(best, gs_vec_all(-weights.constant)) != 0;
    }
    hits->count = at;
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

const gs_rank_kernels GS_FOR_THIS_SET(gs_rank_kernels) = {score, screen, pick, floor_of_best};
