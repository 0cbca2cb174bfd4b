/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef GS_BASE_RANDOM_H
#define GS_BASE_RANDOM_H

#include <stdint.h>

/* A bijection that spreads every input bit over the output. */
static inline uint64_t gs_mix64(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

static inline uint64_t gs_random_next(uint64_t *state) {
    return gs_mix64(*state += 0x9e3779b97f4a7c15u);
}

/* In [0, bound), for bound > 0. */
static inline int64_t gs_random_below(uint64_t *state, int64_t bound) {
    return (int64_t)(gs_random_next(state) % (uint64_t)bound);
}

/* In [0, 1). */
static inline double gs_random_unit(uint64_t *state) {
    return (double)(gs_random_next(state) >> 11) * 0x1p-53;
}

#endif
