/* The rounds of a search by recall with bit codes, whose choices are in backend/probing_rule.h.
 * A batch takes each round for many queries at once. */
#include "index/ivf/probing.h"

#include "base/prefetch.h"

#define ITEMS(type, buffer) ((type *)(void *)(buffer).data)
#define COUNT(type, buffer) ((int64_t)((buffer).bytes / sizeof(type)))

/* Appends count items, or returns NULL and notes the failure. */
static void *extend(gs_prober *p, gs_buffer *buffer, int64_t count, size_t size) {
    size_t bytes = (size_t)count * size;
    if ((!buffer->data || bytes > buffer->capacity - buffer->bytes) &&
        gs_buffer_reserve(buffer, bytes + 64 * size, NULL) != GS_OK) {
        p->out_of_memory = true;
        return NULL;
    }
    buffer->bytes += bytes;
    return buffer->data + buffer->bytes - bytes;
}

static const float *row_of(const gs_prober *p, const gs_probing_query *q) {
    return (const float *)p->rows.data + (q - p->queries) * p->rows.shape[1];
}

static void start(gs_prober *p, gs_probing_query *q) {
    gs_anchors_locate(p->anchors, row_of(p, q), &q->anchored, q->keys, p->picked);
    float *restrict keys = q->keys;
    const float *restrict sizes = p->sizes;
    const gs_list_terms *restrict terms = p->rule->inverted->terms;
    const gs_anchors anchors = *p->anchors;
    const gs_anchored_query query = q->anchored;
    /* A key under ip does not depend on the nearest distance, which takes a pass over the lists. */
    float nearest = anchors.is_product ? 0 : p->kernels->limit_of_least(keys, p->lists, 1);
    for (int64_t list = 0; list < anchors.count; list++)
        keys[list] = gs_list_key(&anchors, &query, terms[list], keys[list], nearest);
    for (int64_t list = 0, lists = p->lists; list < lists; list++)
        keys[list] += sizes[list] == 0 ? INFINITY : 0;
    if (p->spreads) memcpy(q->order, keys, (size_t)p->lists * sizeof *keys);
    q->probed.bytes = q->waiting.bytes = q->candidates.bytes = q->range_hits.bytes = 0;
    q->best.count = q->next_row = 0;
    q->state = gs_probing_start(&p->plan, p->anchors->count);
}

static int64_t pick_lists(gs_prober *p, const gs_probing_query *q) {
    int32_t *picked = p->picked;
    int64_t count = p->kernels->pick(
        q->order, p->lists, p->kernels->limit_of_least(q->order, p->lists, q->state.next_lists),
        picked);
    gs_sort_round(q->order, picked, count);
    return count;
}

static void plan_visits(gs_prober *p, gs_probing_query *q) {
    int64_t count = pick_lists(p, q);
    q->first_visit = COUNT(gs_bit_visit, p->visits);
    p->keys.bytes = 0;
    gs_bit_visit *visits = extend(p, &p->visits, count, sizeof *visits);
    gs_probed_list *evidence = extend(p, &q->probed, count, sizeof *evidence);
    float *distances = extend(p, &p->keys, count, sizeof *distances);
    if (p->out_of_memory) return;
    for (int64_t i = 0; i < count; i++)
        gs_prefetch(p->job->lists[p->picked[i]].views);
    gs_anchors_measure(p->anchors, &q->anchored, p->picked, count, distances);
    for (int64_t i = 0; i < count; i++) {
        int32_t list = p->picked[i];
        visits[i] =
            (gs_bit_visit){gs_anchors_weigh(p->anchors, &q->anchored, distances[i], p->plan.errors),
                           (int32_t)(q - p->queries),
                           list,
                           q->next_row,
                           gs_bound_limit(&q->state),
                           INFINITY};
        evidence[i] =
            (gs_probed_list){list, q->next_row,
                             gs_list_key(p->anchors, &q->anchored, p->rule->inverted->terms[list],
                                         distances[i], -INFINITY),
                             INFINITY};
        gs_prefetch(p->job->lists[list].views->segment);
        q->keys[list] = q->order[list] = INFINITY;
        q->next_row += (int32_t)gs_list_views_rows(&p->job->lists[list], 1);
        p->stats.rows_screened += p->rule->sizes[list];
    }
    p->stats.lists_probed += count;
    q->state.next_lists = count;
}

static void note_best_estimates(gs_probing_query *q, const gs_bit_visit *visits) {
    int64_t first = COUNT(gs_probed_list, q->probed) - q->state.next_lists;
    for (int64_t i = 0; i < q->state.next_lists; i++)
        ITEMS(gs_probed_list, q->probed)[first + i].least = visits[i].least;
}

/* Makes the visits that these queries have planned, which are the last ones, from the first-th on.
 */
static gs_status estimate(gs_prober *p, gs_probing_query *begin, gs_probing_query *end,
                          int64_t first_visit, gs_error *err) {
    int64_t count = COUNT(gs_bit_visit, p->visits) - first_visit;
    p->visits.bytes = (size_t)first_visit * sizeof(gs_bit_visit);
    p->found.bytes = 0;
    if (p->out_of_memory || count == 0) return GS_OK;
    const gs_inverted_lists *inverted = p->rule->inverted;
    gs_estimate_job job = {
        inverted->codec, p->points,          inverted->centroids->points_on_device,
        p->job->lists,   p->job->list_count, ITEMS(gs_bit_visit, p->visits) + first_visit,
        count,           &p->found};
    gs_status status = p->call.context->backend->estimate(&p->call, &job, err);
    if (status != GS_OK) return status;
    for (gs_probing_query *q = begin; q < end; q++)
        note_best_estimates(q, ITEMS(gs_bit_visit, p->visits) + q->first_visit);
    const gs_estimate *found = ITEMS(gs_estimate, p->found);
    for (int64_t first = 0, next, total = COUNT(gs_estimate, p->found); first < total;
         first = next) {
        for (next = end - begin == 1 ? total : first + 1;
             next < total && found[next].query == found[first].query;)
            next++;
        gs_estimate *room =
            extend(p, &p->queries[found[first].query].waiting, next - first, sizeof *room);
        if (room) memcpy(room, found + first, (size_t)(next - first) * sizeof *room);
    }
    return GS_OK;
}

static gs_row_ref ref_of(const gs_prober *p, const gs_probing_query *q, int32_t row) {
    const gs_probed_list *evidence = ITEMS(gs_probed_list, q->probed);
    for (int64_t count = COUNT(gs_probed_list, q->probed); count > 1; count -= count / 2)
        evidence += evidence[count / 2].first_row <= row ? count / 2 : 0;
    const gs_segment_view *view = p->job->lists[evidence->list].views;
    int64_t at = row - evidence->first_row;
    for (; at >= view->rows; view++)
        at -= view->rows;
    return (gs_row_ref){view->segment, at};
}

/* The estimate up to which a query's waiting rows are scored now. */
static float scoring_limit(gs_prober *p, const gs_probing_query *q) {
    int64_t count = COUNT(gs_estimate, q->waiting), padded = gs_round_up(count, 16), within = 0;
    float limit = gs_scoring_limit(&p->plan, &q->state);
    if (gs_scores_all(&p->plan, &q->state, count)) return limit;
    p->keys.bytes = 0;
    float *keys = extend(p, &p->keys, padded, sizeof *keys);
    if (!keys) return limit;
    for (int64_t i = 0; i < count; i++)
        within += (keys[i] = ITEMS(gs_estimate, q->waiting)[i].key) <= limit;
    for (int64_t i = count; i < padded; i++)
        keys[i] = INFINITY;
    return gs_scores_all(&p->plan, &q->state, within)
               ? limit
               : p->kernels->limit_of_least(keys, padded, q->state.batch);
}

static void choose_pairs(gs_prober *p, gs_probing_query *q) {
    float limit = scoring_limit(p, q);
    gs_estimate *waiting = ITEMS(gs_estimate, q->waiting);
    int64_t count = COUNT(gs_estimate, q->waiting), kept = 0, pairs = 0;
    q->first_pair = COUNT(int32_t, p->scored_rows);
    int32_t *rows = extend(p, &p->scored_rows, count + 1, sizeof *rows);
    if (!rows) return;
    for (int64_t i = 0; i < count; i++) {
        const gs_estimate row = waiting[i];
        bool waits = row.key > limit;
        rows[pairs] = row.row;
        waiting[kept] = row;
        kept += waits;
        pairs += !waits;
    }
    q->state.scored += q->pairs = pairs;
    q->waiting.bytes = (size_t)kept * sizeof *waiting;
    p->scored_rows.bytes = (size_t)(q->first_pair + pairs) * sizeof *rows;
    gs_row_ref *refs = extend(p, &p->refs, pairs, sizeof *refs);
    int32_t *askers = extend(p, &p->askers, pairs, sizeof *askers);
    for (int64_t i = 0; refs && askers && i < pairs; i++) {
        refs[i] = ref_of(p, q, rows[i]);
        askers[i] = (int32_t)(q - p->queries);
    }
}

static gs_status score(gs_prober *p, gs_probing_query *begin, gs_probing_query *end,
                       gs_error *err) {
    p->refs.bytes = p->askers.bytes = p->scored_rows.bytes = 0;
    for (gs_probing_query *q = begin; q < end && !p->out_of_memory; q++)
        choose_pairs(p, q);
    p->keys.bytes = 0;
    gs_score_job job = {p->rows, ITEMS(int32_t, p->askers), ITEMS(gs_row_ref, p->refs),
                        COUNT(gs_row_ref, p->refs), NULL};
    job.keys = extend(p, &p->keys, job.count, sizeof *job.keys);
    if (p->out_of_memory) return gs_fail_nomem(err, "a search's working memory");
    p->stats.rows_scored += job.count;
    return job.count ? p->call.context->backend->score(&p->call, &job, err) : GS_OK;
}

/* Keeps the good ones of the rows just scored, and drops the waiting rows that they rule out. */
static void take_scores(gs_prober *p, gs_probing_query *q) {
    const float *keys = ITEMS(float, p->keys) + q->first_pair;
    const gs_row_ref *refs = ITEMS(gs_row_ref, p->refs) + q->first_pair;
    for (int64_t i = 0; i < q->pairs; i++) {
        if (!(keys[i] <= q->state.threshold)) continue;
        int64_t id = refs[i].segment->ids[refs[i].row];
        gs_candidate *candidate = extend(p, &q->candidates, 1, sizeof *candidate);
        if (candidate)
            *candidate = (gs_candidate){keys[i], ITEMS(int32_t, p->scored_rows)[q->first_pair + i]};
        if (p->plan.k == 0) {
            gs_range_hit *hit = extend(p, &q->range_hits, 1, sizeof *hit);
            if (hit) *hit = (gs_range_hit){p->first_query + (q - p->queries), id, keys[i]};
            continue;
        }
        gs_heap_offer(&q->best, (gs_hit){gs_key_from_real(keys[i]), id});
        if (q->best.count == p->plan.k) q->state.threshold = gs_heap_threshold(&q->best);
    }
    gs_estimate *waiting = ITEMS(gs_estimate, q->waiting);
    int64_t kept = 0;
    float limit = gs_bound_limit(&q->state);
    for (int64_t i = 0, count = COUNT(gs_estimate, q->waiting); i < count; i++) {
        /* Read after the store, the bound would wait for the store's address. */
        bool stays = waiting[i].bound <= limit;
        waiting[kept] = waiting[i];
        kept += stays;
    }
    q->waiting.bytes = (size_t)kept * sizeof *waiting;
}

static int64_t lists_to_add(const gs_prober *p, gs_probing_query *q) {
    if (!gs_has_threshold(&q->state)) return COUNT(gs_probed_list, q->probed);
    gs_stopping rule = {
        .lists = {.keys = q->keys, .sizes = p->sizes, .spreads = p->spreads, .count = p->lists},
        .probed = ITEMS(gs_probed_list, q->probed),
        .candidates = ITEMS(gs_candidate, q->candidates),
        .probed_count = COUNT(gs_probed_list, q->probed),
        .candidate_count = COUNT(gs_candidate, q->candidates)};
    gs_stopping_complete(&rule, &p->plan, &q->state, p->anchors, &q->anchored);
    gs_evidence evidence;
    gs_tail tail;
    float expected_rows =
        gs_fit_tail(&rule, &evidence, &tail) ? p->kernels->expected_rows(&tail, q->order) : 0;
    return gs_lists_to_add(&rule, &evidence, expected_rows);
}

/* Ends a round for some of the queries, and plans their next. It sets going if any needs one. */
static gs_status advance(gs_prober *p, gs_probing_query *begin, gs_probing_query *end, bool *going,
                         gs_error *err) {
    gs_status status = score(p, begin, end, err);
    for (gs_probing_query *q = begin; status == GS_OK && q < end; q++) {
        take_scores(p, q);
        if (q->state.next_lists) q->state.next_lists = lists_to_add(p, q);
        if (!gs_end_round(&p->plan, &q->state, COUNT(gs_probed_list, q->probed),
                          COUNT(gs_estimate, q->waiting), COUNT(gs_candidate, q->candidates))) {
            p->gave_up[p->first_query + (q - p->queries)] = true;
            q->waiting.bytes = q->range_hits.bytes = 0;
            q->state.next_lists = 0;
        }
        *going |= q->state.next_lists || q->waiting.bytes;
    }
    /* Planning reuses the room that the scores were in. */
    for (gs_probing_query *q = begin; status == GS_OK && q < end; q++)
        if (q->state.next_lists) plan_visits(p, q);
    return status;
}

/* With no threshold yet, every row of a first round comes back. So in a batch the CPU takes that
 * round for one query at a time, in a buffer that stays in the cache, and keeps only what is left
 * of it. */
static gs_status run_first_round(gs_prober *p, gs_probing_query *q, gs_error *err) {
    bool going = false;
    gs_buffer own = q->waiting;
    q->waiting = p->first_rows;
    q->waiting.bytes = 0;
    gs_status status = estimate(p, q, q + 1, q->first_visit, err);
    if (status == GS_OK) status = advance(p, q, q + 1, &going, err);
    p->first_rows = q->waiting;
    q->waiting = own;
    void *room = extend(p, &q->waiting, COUNT(gs_estimate, p->first_rows), sizeof(gs_estimate));
    if (room && p->first_rows.bytes) memcpy(room, p->first_rows.data, p->first_rows.bytes);
    return status;
}

static void prefetch_query(const gs_prober *p, const gs_probing_query *q) {
    gs_prefetch_bytes(q->waiting.data, q->waiting.bytes);
    if (!q->state.next_lists && !q->waiting.bytes) return;
    gs_prefetch_bytes(q->probed.data, q->probed.bytes);
    gs_prefetch_bytes(q->candidates.data, q->candidates.bytes + GS_LINE_BYTES);
    gs_prefetch_bytes(q->best.entries, (size_t)q->best.count * sizeof(gs_hit));
    gs_prefetch_bytes(row_of(p, q), (size_t)p->rows.shape[1] * sizeof(float));
    if (q->state.next_lists) gs_prefetch_bytes(q->keys, (size_t)p->lists * sizeof *q->keys);
}

gs_status gs_prober_answer(gs_prober *p, int64_t count, gs_error *err) {
    gs_probing_query *end = p->queries + count;
    bool one_by_one = count > 1;
    gs_status status = GS_OK;
    for (gs_probing_query *q = p->queries; status == GS_OK && q < end; q++) {
        start(p, q);
        plan_visits(p, q);
        if (one_by_one) status = run_first_round(p, q, err);
    }
    for (bool going = true; status == GS_OK && going;) {
        going = false;
        status = estimate(p, p->queries, end, 0, err);
        if (status == GS_OK && !one_by_one) status = advance(p, p->queries, end, &going, err);
        /* Only the estimates gain from a batch there. The rest is done while a query is in the
         * cache. */
        for (gs_probing_query *q = p->queries; status == GS_OK && one_by_one && q < end; q++) {
            if (q + 1 < end) prefetch_query(p, q + 1);
            if (q->state.next_lists || q->waiting.bytes) status = advance(p, q, q + 1, &going, err);
        }
    }
    if (status == GS_OK && p->out_of_memory) return gs_fail_nomem(err, "a search's working memory");
    for (gs_probing_query *q = p->queries;
         status == GS_OK && p->plan.k == 0 && q < p->queries + count; q++)
        gs_range_add(p->job->range, p->worker, ITEMS(gs_range_hit, q->range_hits),
                     COUNT(gs_range_hit, q->range_hits));
    return status;
}
