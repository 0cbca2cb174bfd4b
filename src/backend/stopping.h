/* When a query has probed enough. The CPU and a card both compile this.
 *
 * After each round, evidence.h turns what the query has seen into clues. A small network turns the
 * clues into the share of its hits that it would miss by stopping now. It goes on while that is
 * more than the recall allows. bench/fit_stopping.py fits it, and docs/ivf.md says to what. */
#ifndef GS_BACKEND_STOPPING_H
#define GS_BACKEND_STOPPING_H

#include "backend/evidence.h"
#include "backend/stopping_weights.h"

/* A query probes at least this many lists, since fewer say too little about the rest. */
#define GS_FIRST_LISTS 4
/* A round adds this share of the lists probed for each halving that the misses need. Larger rounds
 * go too far, and smaller ones wait more often for rows to be scored. */
#define GS_GROWTH 0.3f
#define GS_LEAST_GROWTH 0.25f
/* The lists beyond may hold this share of the hits that the later half of the probed ones do. */
#define GS_BEYOND_LATER_HALF 0.9f
/* A query with this many hits may miss half its share. Those with few have the least evidence, and
 * are the first to fall short on data that the network has not seen. */
#define GS_FEW_HITS 0.6f
/* Most hits lie well within the threshold, so they need less than the normal tail's bound. */
#define GS_ERROR_SHARE 0.8f
/* The network is fitted up to this share of misses. Past it, the misses allowed grow more slowly
 * than those asked for. */
#define GS_MOST_TRUSTED_MISSES 0.1
/* The most lists of any index that the network is fitted to. With more, a lone good row has more
 * places to lie unseen, and on hard data the misses grow about as the lists do. To measure that
 * again, see the recall that `bench/compare.py disk --disk-rows` reports at several sizes. */
#define GS_MOST_LISTS_SEEN 2048.0

/* The share of its hits that a query may expect to miss, in an index of this many lists. */
static inline double gs_misses_for(double recall, int64_t lists) {
    return fmin(1 - recall, sqrt(GS_MOST_TRUSTED_MISSES * (1 - recall))) *
           fmin(1, GS_MOST_LISTS_SEEN / (double)lists);
}

/* The standard errors by which an estimate must miss the threshold for its row to be dropped. */
static inline float gs_errors_for(double recall) {
    return GS_ERROR_SHARE * sqrtf(fmaxf(-2 * (float)M_LN2 * gs_rough_log2((float)(1 - recall)), 0));
}

/* The first half of a judgement. If it returns true, the caller sums the tail's expected rows,
 * which also puts lists that have spreads in order. */
GS_HOST_DEVICE static inline bool gs_fit_tail(const gs_stopping *rule, gs_evidence *evidence,
                                              gs_tail *tail) {
    *tail = rule->lists;
    tail->threshold = gs_threshold_key(rule);
    if (rule->probed_count < GS_FIRST_LISTS) {
        /* It is too soon to judge, so only the order is of use. */
        tail->decay = 1;
        return tail->spreads != NULL;
    }
    gs_gather_evidence(rule, evidence, tail);
    return true;
}

/* The base 2 logarithm of the share of the hits that lie in the lists not yet probed. The first
 * unit is linear, and the others are rectified. */
GS_HOST_DEVICE static inline float gs_predict_misses(gs_evidence *evidence) {
    const gs_stopping_network *network = gs_stopping_weights();
    for (int unit = 0; unit < GS_UNIT_COUNT; unit++)
        evidence->units[unit] = network->biases[unit];
    for (int clue = 0; clue < GS_CLUE_COUNT; clue++)
        for (int unit = 0; unit < GS_UNIT_COUNT; unit++)
            evidence->units[unit] += network->inputs[clue][unit] * evidence->clues[clue];
    float misses = evidence->units[0];
    for (int unit = 1; unit < GS_UNIT_COUNT; unit++)
        misses += network->outputs[unit] * gs_within(evidence->units[unit], 0, INFINITY);
    return misses;
}

/* The same by plain counting, which holds on data unlike any that the network has seen. One hit in
 * the later lists may be luck, and no list is proof enough to more than halve the misses. */
GS_HOST_DEVICE static inline float gs_count_misses(const gs_stopping *rule,
                                                   const gs_evidence *evidence) {
    float later = GS_BEYOND_LATER_HALF * (evidence->later_hits - 1) / rule->hits;
    return gs_within(gs_log_within(later, 1e-9f, 1), -(float)rule->probed_count, 0);
}

/* The second half: how many more lists to probe, or 0 to stop. */
GS_HOST_DEVICE static inline int64_t gs_lists_to_add(const gs_stopping *rule, gs_evidence *evidence,
                                                     float expected_rows) {
    if (rule->probed_count < GS_FIRST_LISTS) return GS_FIRST_LISTS - rule->probed_count;
    gs_note_rows_beyond(evidence, expected_rows);
    const float allowed = rule->allowed * rule->hits / (rule->hits + GS_FEW_HITS);
    float halvings = gs_within(gs_predict_misses(evidence), gs_count_misses(rule, evidence), 64) -
                     gs_rough_log2(allowed);
    if (halvings <= 0) return 0;
    float growth = gs_within(GS_GROWTH * halvings, GS_LEAST_GROWTH, 1);
    return (int64_t)floorf(growth * (float)rule->probed_count + 0.5f);
}

#endif
