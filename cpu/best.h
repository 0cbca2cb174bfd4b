/* The best k hits of one query, kept in the caller's output row.
 *
 * For the usual k they are always sorted. Otherwise they are unordered until there are k, and then
 * a heap with the worst on top. */
#ifndef GS_CPU_BEST_H
#define GS_CPU_BEST_H

#include "cpu/kernels/floats.h"
#include <math.h>

static inline bool gs_best_is_heap(const gs_best *best) {
    return best->k == 1 || best->k > GS_MOST_MERGED;
}

static inline bool gs_hit_before(float key, int64_t id, float other_key, int64_t other_id) {
    return (key < other_key) | ((key == other_key) & (id < other_id));
}

static inline void gs_heap_sink(const gs_best *best, int64_t size, int64_t at, float key,
                                int64_t id) {
    float *keys = best->keys;
    int64_t *ids = best->ids;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size)
            child += gs_hit_before(keys[child], ids[child], keys[child + 1], ids[child + 1]);
        if (!gs_hit_before(key, id, keys[child], ids[child])) break;
        keys[at] = keys[child];
        ids[at] = ids[child];
    }
    keys[at] = key;
    ids[at] = id;
}

static inline void gs_heap_build(const gs_best *best) {
    for (int64_t at = best->held / 2; at-- > 0;)
        gs_heap_sink(best, best->held, at, best->keys[at], best->ids[at]);
}

/* Once k are held, no hit with a larger key can enter. */
static inline float gs_best_worst(const gs_best *best) {
    return best->keys[gs_best_is_heap(best) ? 0 : best->k - 1];
}

static inline void gs_heap_offer(gs_best *best, float key, int64_t id) {
    if (best->held < best->k) {
        best->keys[best->held] = key;
        best->ids[best->held] = id;
        if (++best->held == best->k) gs_heap_build(best);
    } else if (gs_hit_before(key, id, best->keys[0], best->ids[0])) {
        gs_heap_sink(best, best->k, 0, key, id);
    }
}

/* Offers up to GS_MERGE_BATCH hits. */
static inline void gs_best_offer(gs_best *best, const gs_rank_kernels *rank, const float *keys,
                                 const int64_t *ids, int64_t count) {
    if (count > 0 && !gs_best_is_heap(best)) rank->merge(best, keys, ids, count);
    for (int64_t i = 0; gs_best_is_heap(best) && i < count; i++)
        gs_heap_offer(best, keys[i], ids[i]);
}

/* Sorts hits that are in any order. */
static inline void gs_heap_sort(const gs_best *best) {
    gs_heap_build(best);
    for (int64_t last = best->held - 1; last > 0; last--) {
        float key = best->keys[last];
        int64_t id = best->ids[last];
        best->keys[last] = best->keys[0];
        best->ids[last] = best->ids[0];
        gs_heap_sink(best, last, 0, key, id);
    }
}

/* Leaves the hits best first, and pads the rest with id -1 at infinity. */
static inline void gs_best_finish(const gs_best *best) {
    if (gs_best_is_heap(best)) gs_heap_sort(best);
    for (int64_t at = best->held; at < best->k; at++) {
        best->keys[at] = INFINITY;
        best->ids[at] = -1;
    }
}

#endif
