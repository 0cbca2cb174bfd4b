/* Keeping the best k of values of any type, NaN among them, by (value, label).
 *
 * A value becomes an unsigned key that sorts as it ranks: -0 as 0, and NaN after every number. */
#ifndef GS_BACKEND_RANKING_H
#define GS_BACKEND_RANKING_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct gs_ranked {
    uint64_t key;
    int64_t label;
} gs_ranked;

/* Unordered until count reaches capacity, and from then a heap with the worst on top. */
typedef struct gs_ranking {
    gs_ranked *entries;
    int64_t count, capacity;
} gs_ranking;

#define GS_KEY_SIGN (UINT64_C(1) << 63)

static inline uint64_t gs_key_from_real(double value) {
    if (isnan(value)) return UINT64_MAX;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & GS_KEY_SIGN ? 0 - bits : bits | GS_KEY_SIGN;
}

static inline double gs_key_to_real(uint64_t key) {
    uint64_t bits = key & GS_KEY_SIGN ? key ^ GS_KEY_SIGN : 0 - key;
    double value;
    memcpy(&value, &bits, sizeof value);
    return key == UINT64_MAX ? NAN : value;
}

void gs_ranking_offer(gs_ranking *ranking, gs_ranked entry);
/* Offers sign * values[i], where sign is 1 or -1. Its label is labels[i], which hides it if
 * negative, or with no labels first + i. */
void gs_ranking_offer_floats(gs_ranking *ranking, const float *values, float sign,
                             const int64_t *labels, int64_t first, int64_t count);
/* Puts the entries best first. Nothing may be offered after. */
void gs_ranking_sort(gs_ranking *ranking);

#endif
