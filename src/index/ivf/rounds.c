/* Search by recall in rounds of exact scans, which needs to know nothing of the metric.
 *
 * Each round doubles the lists probed. What the lists beyond still hold is about what the last
 * doubling brought, so a query stops once that is no more than the share of its hits that it may
 * miss. It keeps more hits than were asked for, since a few are too little evidence. If those are
 * mostly copies, it waits for two or more such rounds. */
#include "index/ivf/rounds.h"

#include "base/alloc.h"
#include "topk/merge.h"

#define FIRST_LISTS 4
/* The evidence is deep enough for this many misses to be allowed. */
#define ALLOWED_MISSES 1.6

typedef struct progress {
    int64_t rows, marked_rows; /* probed so far, and when the doubling in hand began */
    int64_t new_hits, marked_range_hits;
    int quiet_rounds; /* the doublings in a row that have brought few hits */
} progress;

typedef struct rounds {
    const gs_probe_rule *rule;
    const gs_scan_job *job;
    int64_t queries, depth;
    /* [2, queries, depth] and a row more: the best so far, the last round's, and room to merge. */
    float *keys;
    int64_t *ids;
    float *worst; /* each query's last of the best, as a distance */
    progress *progress;
    bool *finished;
    float sign; /* turns a value into a key */
} rounds;

static int64_t depth_for(const gs_probe_rule *rule, int64_t k) {
    return gs_max(k, gs_clamp((int64_t)(ALLOWED_MISSES / (1 - rule->recall) + 0.5), 16,
                              gs_max(rule->matches, 16)));
}

int64_t gs_rounds_bytes(const gs_probe_rule *rule, int64_t k) {
    return 24 * depth_for(rule, k) + (int64_t)(sizeof(progress) + sizeof(float)) +
           gs_probe_bytes(8 * (int64_t)FIRST_LISTS);
}

/* Merges the round's hits into a query's best, and returns how many of them entered. */
static int64_t merge_round(const rounds *r, int64_t query) {
    int64_t depth = r->depth, stride = r->queries * depth, entered = 0;
    float *best = r->keys + query * depth, *fresh = best + stride, *merged = r->keys + 2 * stride;
    int64_t *best_ids = r->ids + query * depth, *merged_ids = r->ids + 2 * stride;
    if (best_ids[stride] < 0) return 0;
    for (int64_t i = 0; i < depth; i++)
        fresh[i] *= r->sign;
    gs_merge_sorted(best, best_ids, 2, stride, depth, merged, merged_ids);
    /* A row that only ties with the last of the best is no gain. */
    float last = best[depth - 1];
    for (int64_t i = 0; i < depth && best_ids[stride + i] >= 0; i++)
        entered +=
            best_ids[depth - 1] < 0 || (!(fresh[i] >= last) && !(fresh[i] > merged[depth - 1]));
    memcpy(best, merged, (size_t)depth * sizeof *best);
    memcpy(best_ids, merged_ids, (size_t)depth * sizeof *best_ids);
    return entered;
}

/* The quiet doublings in a row that end a search. Copies of a row come and go together, so they are
 * less evidence than their number says. */
static int quiet_rounds_needed(const rounds *r, int64_t query) {
    const float *best = r->keys + query * r->depth;
    int64_t ties = 0;
    for (int64_t i = 1; i < r->depth; i++)
        ties += best[i] == best[i - 1];
    if (!gs_metric_type_of(r->job->codec->format.metric)->counts_bits)
        return ties > r->depth / 2 ? 2 : 1;
    /* Counts of bits tie without being copies: distinct rows have a few times the root of their
     * number of different distances. Each halving below that costs a round. */
    int needed = 1;
    for (int64_t distinct = r->depth - ties; distinct * distinct <= 2 * r->depth; distinct *= 2)
        needed++;
    return needed;
}

static bool has_finished(const rounds *r, const gs_probes *probes, int64_t query) {
    progress *p = &r->progress[query];
    for (int64_t at = probes->offsets[query]; at < probes->offsets[query + 1]; at++)
        p->rows += r->rule->sizes[probes->lists[at]];
    p->new_hits += merge_round(r, query);
    if (p->rows == r->rule->matches) return true;
    /* Under a filter, a round may meet too few rows to judge by. */
    if (p->rows <= p->marked_rows + p->marked_rows / 2) return false;
    const gs_range *range = r->job->range;
    int64_t hits = range ? range->counts[range->first_query + query] : 0;
    double allowed = 1 - r->rule->recall;
    bool quiet = r->ids[(query + 1) * r->depth - 1] >= 0 &&
                 (double)p->new_hits <= allowed * (double)r->depth &&
                 (double)(hits - p->marked_range_hits) <= allowed * (double)hits;
    *p = (progress){p->rows, p->rows, 0, hits, quiet ? p->quiet_rounds + 1 : 0};
    return quiet && p->quiet_rounds >= quiet_rounds_needed(r, query);
}

static gs_status scan_round(const rounds *r, const gs_work *work, const gs_probes *probes,
                            gs_error *err) {
    gs_scan_job job = *r->job;
    job.probe_offsets = probes->offsets;
    job.probes = probes->lists;
    if (job.stats) job.stats->lists_probed += probes->offsets[r->queries];
    gs_status status = job.range ? gs_work_scan(work, &job, err) : GS_OK;
    if (status == GS_OK && job.range) status = gs_range_check(job.range, err);
    job.range = NULL;
    job.worst = r->worst;
    for (int64_t query = 0; query < r->queries; query++)
        r->worst[query] = r->sign * r->keys[(query + 1) * r->depth - 1];
    job.distances = gs_view_matrix(r->keys + r->queries * r->depth, GS_F32, r->queries, r->depth);
    job.ids = gs_view_matrix(r->ids + r->queries * r->depth, GS_I64, r->queries, r->depth);
    return status == GS_OK ? gs_work_scan(work, &job, err) : status;
}

static gs_status run(const rounds *r, const gs_work *work, bool *too_many, gs_error *err) {
    gs_probe_rule nearest = *r->rule;
    nearest.strict = true;
    gs_status status = GS_OK;
    for (int64_t first = 0, going = r->queries;
         status == GS_OK && going > 0 && !*too_many && first < r->job->list_count;
         first = nearest.nprobe) {
        gs_probes probes;
        nearest.nprobe = gs_clamp(2 * first, FIRST_LISTS, r->job->list_count);
        status =
            gs_probes_plan(&nearest, work, r->job->queries, 0, first, r->finished, &probes, err);
        *too_many = probes.too_many;
        if (status == GS_OK && !*too_many) status = scan_round(r, work, &probes, err);
        for (int64_t query = 0; status == GS_OK && !*too_many && query < r->queries; query++)
            if (!r->finished[query]) going -= r->finished[query] = has_finished(r, &probes, query);
        gs_probes_release(&probes);
    }
    return status;
}

gs_status gs_rounds_search(const gs_probe_rule *rule, const gs_work *work, const gs_scan_job *job,
                           bool *too_many, gs_error *err) {
    int64_t k = gs_scan_k(job), queries = job->queries.shape[0], depth = depth_for(rule, k),
            cells = (2 * queries + 1) * depth;
    rounds r = {rule,
                job,
                queries,
                depth,
                gs_alloc(cells, sizeof(float)),
                gs_alloc(cells, sizeof(int64_t)),
                gs_alloc(queries, sizeof(float)),
                gs_alloc_zeroed(queries, sizeof(progress)),
                gs_alloc_zeroed(queries, sizeof(bool)),
                gs_metric_type_of(job->codec->format.metric)->largest_is_best ? -1.0f : 1.0f};
    gs_status status = r.keys && r.ids && r.worst && r.progress && r.finished
                           ? GS_OK
                           : gs_fail_nomem(err, "a search's working memory");
    for (int64_t i = 0; status == GS_OK && i < queries * depth; i++) {
        r.keys[i] = INFINITY;
        r.ids[i] = -1;
    }
    if (status == GS_OK) status = run(&r, work, too_many, err);
    for (int64_t i = 0; status == GS_OK && i < queries * k; i++) {
        ((float *)job->distances.data)[i] = r.sign * r.keys[i / k * depth + i % k];
        ((int64_t *)job->ids.data)[i] = r.ids[i / k * depth + i % k];
    }
    gs_free(r.keys);
    gs_free(r.ids);
    gs_free(r.worst);
    gs_free(r.progress);
    gs_free(r.finished);
    return status;
}
