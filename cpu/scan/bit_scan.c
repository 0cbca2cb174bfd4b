/* The two steps of a search by recall on the CPU. */
#include "cpu/scan/bit_scan.h"

#include "backend/paged.h"
#include "base/alloc.h"
#include "base/error.h"
#include "base/prefetch.h"
#include "cpu/kernels/bits.h"
#include "cpu/store/segment.h"

#define VISITS_AHEAD 8
/* How far ahead of the kernel its codes are asked for. To measure the least again, time single
 * queries with `gsearch bench --kind ivf --batch 1` on an index far larger than the cache. In a
 * batch the lead grows while a list has many visits, and is spent on those that have few. So memory
 * is read at an even pace. The most must fit in the L2 cache. */
#define LEAST_LEAD_LINES 160
#define MOST_LEAD_LINES (LEAST_LEAD_LINES + 2048)

/* A job's visits in the order that they are made, and how far their codes have been asked for. */
typedef struct tour {
    const gs_estimate_job *job;
    const int32_t *order; /* NULL: as given */
    gs_bit_shape shape;
    int64_t ahead_visit, ahead_segment; /* the next segment to ask for */
    gs_span ahead;                      /* what is left of the one before it */
    int64_t lead;                       /* the lines asked for and not yet read */
} tour;

static gs_bit_visit *visit_at(const tour *t, int64_t at) {
    at = gs_min(at, t->job->visit_count - 1);
    return &t->job->visits[t->order ? t->order[at] : at];
}

/* The visits in a row to the same list, from this one on. */
static int64_t count_repeats(const tour *t, int64_t at) {
    int64_t end = at + 1;
    while (t->order && end < t->job->visit_count && visit_at(t, end)->list == visit_at(t, at)->list)
        end++;
    return end - at;
}

static int64_t lines_of(const tour *t, int64_t rows) {
    return (rows + GS_PANEL_ROWS - 1) / GS_PANEL_ROWS * t->shape.bytes / GS_LINE_BYTES;
}

/* Gives a run the next lines that nobody has asked for. */
static void plan_ahead(tour *t, int64_t lines, gs_bit_run *run) {
    run->ahead_lines = 0;
    for (int spans = 0; spans < GS_MOST_SPANS && run->ahead_lines < lines;) {
        if (t->ahead.lines == 0) {
            if (t->ahead_visit == t->job->visit_count) return;
            gs_list_view list = t->job->lists[visit_at(t, t->ahead_visit)->list];
            const gs_segment_view *view = &list.views[t->ahead_segment++];
            t->ahead = (gs_span){view->segment->bits, lines_of(t, view->rows)};
            if (t->ahead_segment < list.count) continue;
            t->ahead_visit += count_repeats(t, t->ahead_visit);
            t->ahead_segment = 0;
            continue;
        }
        int64_t taken = gs_min(t->ahead.lines, lines - run->ahead_lines);
        run->ahead[spans++] = (gs_span){t->ahead.start, taken};
        run->ahead_lines += taken;
        t->lead += taken;
        t->ahead = (gs_span){t->ahead.start + taken * GS_LINE_BYTES, t->ahead.lines - taken};
    }
}

/* Visits to one list go together, so that only the first waits for its codes. NULL when memory runs
 * out. */
static int32_t *order_by_list(const gs_estimate_job *job) {
    int32_t *order = gs_alloc_zeroed(job->visit_count + job->list_count + 1, sizeof *order);
    if (!order) return NULL;
    int32_t *starts = order + job->visit_count;
    for (int64_t v = 0; v < job->visit_count; v++)
        starts[job->visits[v].list + 1]++;
    for (int64_t list = 0; list < job->list_count; list++)
        starts[list + 1] += starts[list];
    for (int64_t v = 0; v < job->visit_count; v++)
        order[starts[job->visits[v].list]++] = (int32_t)v;
    return order;
}

static gs_bit_visit *begin_visit(const tour *t, int64_t at, const gs_bit_kernels *kernels,
                                 gs_bit_tables *tables) {
    const float *points = t->job->queries.data;
    const int64_t width = t->shape.width;
    gs_bit_visit *visit = visit_at(t, at);
    kernels->prepare(t->shape, points + visit->query * width, t->job->anchors + visit->list * width,
                     &visit->weights, tables);
    if (t->order) {
        gs_prefetch(visit_at(t, at + VISITS_AHEAD));
        gs_prefetch_bytes(points + visit_at(t, at + GS_VISITS_AT_ONCE)->query * width,
                          (size_t)width * sizeof *points);
    }
    visit->least = INFINITY;
    return visit;
}

/* Makes count visits in one pass over their list. Only a list's first pass reads it from memory. */
static bool make_pass(tour *t, int64_t at, int count, bool is_first,
                      const gs_bit_kernels *kernels) {
    const gs_estimate_job *job = t->job;
    gs_list_view list = job->lists[visit_at(t, at)->list];
    gs_bit_tables tables[GS_VISITS_AT_ONCE];
    gs_bit_visit *visits[GS_VISITS_AT_ONCE];
    for (int v = 0; v < count; v++)
        visits[v] = begin_visit(t, at + v, kernels, &tables[v]);
    for (int64_t s = 0, first = 0; s < list.count; first += list.views[s++].rows) {
        const gs_segment_view *view = &list.views[s];
        for (int64_t row = 0; row < view->rows; row += GS_BIT_RUN_ROWS) {
            gs_bit_run run;
            run.panels = view->segment->bits + row / GS_PANEL_ROWS * t->shape.bytes;
            run.skip = view->skip ? view->skip + row / 64 : NULL;
            run.first = (int32_t)(first + row);
            run.rows = (int32_t)gs_min(GS_BIT_RUN_ROWS, view->rows - row);
            int64_t lines = lines_of(t, run.rows), room = MOST_LEAD_LINES - t->lead;
            plan_ahead(t, lines * room / (MOST_LEAD_LINES - LEAST_LEAD_LINES), &run);
            t->lead -= is_first ? lines : 0;
            gs_buffer *found = job->found;
            if (gs_buffer_reserve(found, (size_t)count * GS_BIT_RUN_ROWS * sizeof(gs_estimate),
                                  NULL) != GS_OK)
                return false;
            found->bytes +=
                sizeof(gs_estimate) *
                (size_t)kernels->estimate(t->shape, tables, &run, visits, count,
                                          (gs_estimate *)(void *)(found->data + found->bytes));
        }
    }
    return true;
}

gs_status gs_cpu_estimate(const gs_call *call, const gs_estimate_job *job, gs_error *err) {
    (void)call;
    gs_status status = gs_paged_ready_visits(job, err);
    if (status != GS_OK) return status;
    const gs_bit_kernels *kernels = GS_PICK_SET(gs_tier_chosen(), gs_bit_kernels);
    bool reorder = job->visits->query != job->visits[job->visit_count - 1].query &&
                   job->visit_count > job->list_count / 4 && job->visit_count <= INT32_MAX;
    int32_t *order = reorder ? order_by_list(job) : NULL;
    bool sound = order || !reorder;
    tour t = {.job = job, .order = order, .shape = gs_bit_shape_of(job->codec->format.dim)};
    gs_bit_run start;
    plan_ahead(&t, LEAST_LEAD_LINES, &start);
    for (const gs_span *span = start.ahead; start.ahead_lines > 0;
         start.ahead_lines -= span++->lines)
        gs_prefetch_bytes(span->start, (size_t)span->lines * GS_LINE_BYTES);
    for (int64_t first = 0, end; sound && first < job->visit_count; first = end) {
        end = first + count_repeats(&t, first);
        if (order)
            gs_prefetch_bytes(job->anchors + (int64_t)visit_at(&t, end)->list * t.shape.width,
                              (size_t)t.shape.width * sizeof *job->anchors);
        for (int64_t at = first; sound && at < end; at += GS_VISITS_AT_ONCE)
            sound =
                make_pass(&t, at, (int)gs_min(GS_VISITS_AT_ONCE, end - at), at == first, kernels);
    }
    gs_free(order);
    return sound ? GS_OK : gs_fail_nomem(err, "a search's working memory");
}

gs_status gs_cpu_score(const gs_call *call, const gs_score_job *job, gs_error *err) {
    (void)call;
    const gs_segment *segment = job->refs->segment;
    gs_encoder encoder = {.kernels = gs_kernels_get(), .codec = segment->codec};
    /* Only rows that are held as codes need memory, to be decoded in. */
    bool decodes = gs_row_type_of(segment->codec->format)->is_code;
    void *memory = decodes ? gs_alloc_aligned(1, gs_encoder_bytes(segment->codec, 1)) : NULL;
    if (decodes && !memory) return gs_fail_nomem(err, "a search's working memory");
    if (memory) gs_encoder_init(&encoder, encoder.kernels, segment->codec, 1, memory);
    for (int64_t first = 0, end; first < job->count; first = end) {
        for (end = first + 1; end < gs_min(job->count, first + GS_MOST_KEYS) &&
                              job->askers[end] == job->askers[first];)
            end++;
        const float *query =
            (const float *)job->queries.data + job->askers[first] * job->queries.shape[1];
        gs_row_refs_keys(&encoder, query, gs_query_norm(&encoder, query), job->refs + first,
                         end - first, job->keys + first);
    }
    gs_free(memory);
    return GS_OK;
}
