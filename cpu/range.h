/* Collecting the hits of a range search from many threads. */
#ifndef GS_CPU_RANGE_H
#define GS_CPU_RANGE_H

#include "backend/backend.h"
#include <stdatomic.h>

typedef struct gs_range_hit {
    int64_t query, id;
    float key;
} gs_range_hit;

/* One worker's hits, in any order. */
typedef struct gs_range_bag {
    _Alignas(64) gs_range_hit *hits;
    int64_t count, capacity;
} gs_range_bag;

/* The atomics publish nothing but themselves. */
typedef struct gs_range {
    float worst; /* the radius, as a key */
    int64_t max_results;
    gs_range_bag *bags;
    int workers;
    atomic_int_fast64_t found;
    atomic_bool out_of_memory;
} gs_range;

GS_NODISCARD gs_status gs_range_init(gs_range *range, float worst, int64_t max_results, int workers,
                                     gs_error *err);
void gs_range_release(gs_range *range);

void gs_range_add(gs_range *range, int worker, const gs_range_hit *hits, int64_t count);

/* True once more work is pointless. gs_range_finish says why. */
static inline bool gs_range_failed(const gs_range *range) {
    return range->found > range->max_results || range->out_of_memory;
}

/* Sorts the hits into out. negate turns keys back into ip or cosine values. */
GS_NODISCARD gs_status gs_range_finish(const gs_range *range, int64_t queries, bool negate,
                                       gs_range_result *out, gs_error *err);

#endif
