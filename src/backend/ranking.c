/* Keeping the best k, in a heap. */
#include "backend/ranking.h"
#include "base/arith.h"

static bool ranks_before(gs_ranked a, gs_ranked b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.label < b.label));
}

static void sink(gs_ranked *heap, int64_t size, int64_t at, gs_ranked entry) {
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size) child += ranks_before(heap[child], heap[child + 1]);
        if (!ranks_before(entry, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static void make_heap(gs_ranking *ranking) {
    for (int64_t at = ranking->count / 2; at-- > 0;)
        sink(ranking->entries, ranking->count, at, ranking->entries[at]);
}

void gs_ranking_offer(gs_ranking *ranking, gs_ranked entry) {
    if (ranking->count < ranking->capacity) {
        ranking->entries[ranking->count++] = entry;
        if (ranking->count == ranking->capacity) make_heap(ranking);
    } else if (ranks_before(entry, ranking->entries[0])) {
        sink(ranking->entries, ranking->count, 0, entry);
    }
}

/* No value above this can enter. NaN, which nothing is above, while any can. */
static float threshold(const gs_ranking *ranking) {
    if (ranking->count < ranking->capacity) return NAN;
    return (float)gs_key_to_real(ranking->entries[0].key);
}

void gs_ranking_offer_floats(gs_ranking *ranking, const float *values, float sign,
                             const int64_t *labels, int64_t first, int64_t count) {
    enum { GROUP = 32 };
    float worst = threshold(ranking);
    for (int64_t start = 0; start < count; start += GROUP) {
        /* Most groups hold no candidate, and this loop finds that out in a few vector steps. */
        int64_t end = gs_min(start + GROUP, count);
        int losers = 0;
        for (int64_t i = start; i < end; i++)
            losers += sign * values[i] > worst;
        for (int64_t i = start; losers < end - start && i < end; i++) {
            int64_t label = labels ? labels[i] : first + i;
            if (sign * values[i] > worst || label < 0) continue;
            gs_ranking_offer(ranking, (gs_ranked){gs_key_from_real(sign * values[i]), label});
            worst = threshold(ranking);
        }
    }
}

void gs_ranking_sort(gs_ranking *ranking) {
    make_heap(ranking);
    for (int64_t last = ranking->count - 1; last > 0; last--) {
        gs_ranked entry = ranking->entries[last];
        ranking->entries[last] = ranking->entries[0];
        sink(ranking->entries, last, 0, entry);
    }
}
