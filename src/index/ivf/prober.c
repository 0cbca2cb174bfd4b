/* Search by recall with bit codes. A card takes the queries through their rounds by itself. On the
 * CPU they are shared among threads, each of which gets its memory here and runs probing.c. Queries
 * that give up then go to fallback.c. */
#include "index/ivf/prober.h"

#include "backend/driver.h"
#include "base/alloc.h"
#include "index/ivf/fallback.h"
#include "index/ivf/probing.h"
#include "view/view.h"

/* A thread of the CPU takes one query for this many lists at a time: enough to share the reading of
 * lists, with their state still in the cache. */
#define LISTS_A_QUERY 2

static void prober_free(gs_prober *p, gs_search_stats *stats) {
    if (!p) return;
    if (stats) {
        stats->lists_probed += p->stats.lists_probed;
        stats->rows_screened += p->stats.rows_screened;
        stats->rows_scored += p->stats.rows_scored;
    }
    for (int64_t i = 0; i < p->capacity; i++) {
        gs_buffer_release(&p->queries[i].probed);
        gs_buffer_release(&p->queries[i].waiting);
        gs_buffer_release(&p->queries[i].candidates);
        gs_buffer_release(&p->queries[i].range_hits);
    }
    gs_buffer *buffers[] = {&p->first_rows, &p->visits,      &p->found, &p->refs,
                            &p->askers,     &p->scored_rows, &p->keys};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        gs_buffer_release(buffers[i]);
    gs_free(p);
}

static size_t query_bytes(const gs_prober *p) {
    return (size_t)(p->anchors->shape.width + 2 * p->lists) * sizeof(float) +
           (size_t)p->plan.k * sizeof(gs_hit) + sizeof(gs_probing_query);
}

/* A worker's copy of the model, with its memory. NULL when that runs out. */
static gs_prober *prober_create(const gs_prober *model, int worker) {
    int64_t lists = model->lists, width = model->anchors->shape.width, capacity = model->capacity;
    size_t head = (size_t)gs_round_up(sizeof(gs_prober), 64);
    gs_prober *p = gs_alloc(1, head + 64 + (size_t)lists * 3 * sizeof(float) +
                                   (size_t)capacity * query_bytes(model));
    if (!p) return NULL;
    *p = *model;
    p->worker = worker;
    p->sizes = (float *)(void *)((char *)p + head + (64 - (uintptr_t)p % 64));
    bool has_spreads = gs_metric_type_of(p->anchors->format.metric)->is_product;
    if (has_spreads) p->spreads = p->sizes + lists;
    p->picked = (int32_t *)(p->sizes + 2 * lists);
    float *points = p->sizes + 3 * lists, *keys = points + capacity * width;
    gs_hit *hits = (gs_hit *)(void *)(keys + capacity * 2 * lists);
    p->points = gs_view_matrix(points, GS_F32, capacity, width);
    p->queries = (gs_probing_query *)(hits + capacity * p->plan.k);
    for (int64_t i = 0; i < capacity; i++, keys += 2 * lists)
        p->queries[i] = (gs_probing_query){.anchored.point = points + i * width,
                                           .keys = keys,
                                           .order = has_spreads ? keys + lists : keys,
                                           .best = {hits + i * p->plan.k, 0, p->plan.k}};
    float *restrict sizes = p->sizes;
    const int64_t *restrict given = p->rule->sizes;
    int64_t count = p->anchors->count;
    for (int64_t list = 0; list < count; list++)
        sizes[list] = (float)(int32_t)given[list];
    memset(sizes + count, 0, (size_t)(lists - count) * sizeof *sizes);
    for (int64_t list = 0; has_spreads && list < lists; list++)
        p->spreads[list] = sizes[list] > 0 ? p->rule->inverted->terms[list].spread : 1;
    return p;
}

typedef struct team {
    gs_prober model;
    gs_prober **members;
} team;

static gs_status run_share(void *user, gs_share share, int worker, gs_error *err) {
    team *t = user;
    if (!t->members[worker]) t->members[worker] = prober_create(&t->model, worker);
    gs_prober *p = t->members[worker];
    if (!p) return gs_fail_nomem(err, "a search's working memory");
    if (p->plan.k == 0 && gs_range_room(p->job->range) < 0) return GS_OK;
    p->first_query = share.first;
    p->points.shape[0] = share.count;
    p->rows = gs_view_rows(p->job->queries, share.first, share.count);
    gs_status status = gs_prober_answer(p, share.count, err);
    for (int64_t i = 0, at = share.first * p->plan.k;
         status == GS_OK && p->plan.k > 0 && i < share.count; i++, at += p->plan.k)
        gs_heap_write(&p->queries[i].best, p->plan.k, share.keys + at, share.ids + at);
    return status;
}

static gs_probing_plan plan_of(const gs_probe_rule *rule, const gs_scan_job *job) {
    double misses = gs_misses_for(rule->recall, rule->inverted->centroids->anchors.count);
    return (gs_probing_plan){.k = gs_scan_k(job),
                             .radius = job->range ? job->range->worst : INFINITY,
                             .matches = rule->matches,
                             .errors = gs_errors_for(rule->recall),
                             .allowed = (float)(misses * sqrt(1 << rule->ease))};
}

static gs_status probe_on_card(const gs_probe_rule *rule, const gs_work *work, gs_scan_job job,
                               bool *gave_up, gs_error *err) {
    const gs_centroids *centroids = rule->inverted->centroids;
    gs_anchors anchors = gs_anchors_moved_to(&centroids->anchors, centroids->points_on_device);
    gs_probing_plan plan = plan_of(rule, &job);
    gs_status status = gs_probe_make_resident(rule, &work->call, &job, err);
    if (status != GS_OK) return status;
    return work->call.context->backend->probe(&work->call,
                                              &(gs_probe_job){&job, &plan, &anchors, gave_up}, err);
}

static gs_status probe_on_host(const gs_probe_rule *rule, const gs_work *work, gs_scan_job job,
                               bool *gave_up, gs_error *err) {
    const gs_anchors *anchors = &rule->inverted->centroids->anchors;
    gs_prober *members[GS_MAX_THREADS];
    team t = {{.rule = rule,
               .job = &job,
               .anchors = anchors,
               .kernels = gs_probe_kernels_of(gs_tier_chosen()),
               .call = work->call,
               .plan = plan_of(rule, &job),
               .lists = anchors->coarse.count,
               .gave_up = gave_up},
              members};
    t.model.call.threads = 1;
    int64_t queries = job.queries.shape[0];
    int threads = (int)gs_clamp(queries / 2, 1, work->call.threads);
    /* All the rows of a query's first lists come back as estimates, and are then copied to it. */
    int64_t rows = rule->matches / anchors->count + GS_FIRST_ROWS_A_HIT * t.model.plan.k;
    int64_t most = gs_work_room(work) / threads /
                   ((int64_t)query_bytes(&t.model) + 3 * rows * (int64_t)sizeof(gs_estimate));
    int64_t shares = gs_min(
        gs_round_up(
            gs_ceil_div(queries, gs_clamp(most, 1, gs_ceil_div(anchors->count, LISTS_A_QUERY))),
            threads),
        queries);
    t.model.capacity = gs_ceil_div(queries, shares);
    memset(members, 0, (size_t)threads * sizeof *members);

    gs_status status = gs_scan_run(&job, (gs_scan_split){threads, 1, shares}, run_share, &t, err);
    for (int i = 0; i < threads; i++)
        prober_free(members[i], job.stats);
    return status;
}

gs_status gs_prober_search(const gs_probe_rule *rule, const gs_work *work, const gs_scan_job *job,
                           gs_error *err) {
    bool *gave_up = gs_alloc_zeroed(job->queries.shape[0], sizeof(bool));
    if (!gave_up) return gs_fail_nomem(err, "a search's working memory");
    gs_status status = (work->call.context->backend->probe ? probe_on_card : probe_on_host)(
        rule, work, *job, gave_up, err);
    if (status == GS_OK) status = gs_fallback_scan(work, job, gave_up, err);
    gs_free(gave_up);
    return status;
}
