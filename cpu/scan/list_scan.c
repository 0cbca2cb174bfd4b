/* One worker's pass over the rows, list by list, so that a tile is loaded once for every query
 * that probes it. */
#include "cpu/scan/list_scan.h"

#include "base/alloc.h"
#include "base/prefetch.h"
#include "cpu/scan/blas_screen.h"
#include "cpu/scan/int8_screen.h"
#include "cpu/scan/single_query.h"
#include "cpu/scan/threshold_estimate.h"

/* Rows that many queries score in turn stay in the L3 cache. */
#define ROUND_BYTES (2 << 20)

/* A tile, and the queries that meet it. */
typedef struct visit {
    gs_row_range tile;
    const int32_t *members;
    int64_t count;
} visit;

struct gs_list_scanner {
    gs_int8_screen int8;
    gs_reranker reranker;
    gs_blas_screen blas;
    gs_single_query single;
    bool one_by_one; /* each query goes through its tiles by itself */
    gs_list_scan_plan plan;
    gs_share share;
    int64_t tiles; /* met so far in this share, by any part */
    visit due;     /* waits for the next, to prefetch its codes; count is 0 if there is none */
    gs_search_stats stats;

    gs_candidates *queries;
    gs_candidates **on_int8, **on_blas;
    int32_t *everyone; /* the queries that still need a scan */
    int32_t *members;  /* the queries of each list in turn */
    int64_t *ends;     /* where each list's members end; NULL if grouping would not pay */
};

static size_t code_bytes(const gs_codec *codec) {
    return (size_t)gs_round_up(codec->width + gs_query_start_count(codec) * 4, 64);
}

static size_t heap_bytes(const gs_list_scan_plan *plan) {
    return plan->k > GS_MOST_MERGED ? (size_t)gs_round_up(plan->k, 4) * sizeof(gs_hit) : 0;
}

static size_t buffer_bytes(const gs_list_scan_plan *plan) {
    size_t survivors = (size_t)plan->capacity * (2 * sizeof(float) + sizeof(gs_row_ref));
    /* An odd number of cache lines, or the queries' buffers would crowd into a few cache sets. */
    return (code_bytes(plan->job->codec) + survivors + heap_bytes(plan)) | 64;
}

size_t gs_list_scan_fixed_bytes(const gs_list_scan_plan *plan) {
    const gs_scan_job *job = plan->job;
    return sizeof(gs_list_scanner) + GS_TILE_BYTES +
           gs_encoder_bytes(job->codec, job->queries.shape[0]);
}

size_t gs_list_scan_query_bytes(const gs_list_scan_plan *plan) {
    return sizeof(gs_candidates) + buffer_bytes(plan) + 2 * sizeof(gs_candidates *) +
           sizeof(int32_t) + 1;
}

static size_t reserve(size_t *used, int64_t count, size_t size) {
    size_t at = *used;
    *used += ((size_t)count * size + 63) / 64 * 64;
    return at;
}

gs_list_scanner *gs_list_scanner_create(const gs_list_scan_plan *plan, int worker) {
    const gs_scan_job *job = plan->job;
    const gs_codec *codec = job->codec;
    int64_t n = plan->queries;
    bool grouped = job->probes && n > 1 && plan->pairs >= job->list_count / 8;
    size_t used = sizeof(gs_list_scanner);
    size_t encoder = reserve(&used, 1, gs_encoder_bytes(codec, n));
    size_t picked = reserve(&used, gs_max(plan->capacity, GS_SCREEN_ROWS) + 16, sizeof(int32_t));
    size_t queries = reserve(&used, n, sizeof(gs_candidates)), screens = reserve(&used, n, 1);
    size_t sorted = reserve(&used, 2 * n, sizeof(gs_candidates *));
    size_t everyone = reserve(&used, n, sizeof(int32_t));
    size_t members = reserve(&used, grouped ? plan->pairs : 0, sizeof(int32_t));
    size_t ends = reserve(&used, grouped ? job->list_count : 0, sizeof(int64_t));
    size_t packed = reserve(&used, n >= GS_FEWEST_QUERIES_TO_PACK, GS_TILE_BYTES);
    size_t buffers = reserve(&used, n, buffer_bytes(plan));
    char *memory = gs_alloc_aligned(1, used);
    if (!memory) return NULL;

    gs_list_scanner *scanner = (gs_list_scanner *)memory;
    gs_encoder_init(&scanner->reranker.encoder, gs_kernels_get(), codec, n, memory + encoder);
    scanner->reranker.tier = gs_tier_of(gs_tier_chosen());
    scanner->reranker.capacity = plan->capacity;
    scanner->reranker.tighten_size = plan->tighten_size;
    scanner->reranker.picked = (int32_t *)(memory + picked);
    scanner->reranker.range = plan->job->range;
    scanner->reranker.worker = worker;
    scanner->blas = (gs_blas_screen){.max_bytes = plan->blas_bytes};
    scanner->int8.packer.panels = (uint8_t *)(memory + packed);
    scanner->single.tile_count = scanner->single.panel_count = 0;
    scanner->plan = *plan;
    scanner->stats = (gs_search_stats){0};
    scanner->int8.queries = scanner->queries = (gs_candidates *)(memory + queries);
    scanner->int8.code_bytes = code_bytes(codec);
    scanner->int8.buffer_bytes = buffer_bytes(plan);
    scanner->int8.screens = (uint8_t *)(memory + screens);
    scanner->int8.buffers = memory + buffers;
    scanner->on_int8 = (gs_candidates **)(memory + sorted);
    scanner->on_blas = scanner->on_int8 + n;
    scanner->everyone = (int32_t *)(memory + everyone);
    scanner->members = (int32_t *)(memory + members);
    scanner->ends = grouped ? (int64_t *)(memory + ends) : NULL;
    return scanner;
}

void gs_list_scanner_free(gs_list_scanner *scanner, gs_search_stats *stats) {
    if (!scanner) return;
    if (stats) {
        stats->rows_screened += scanner->stats.rows_screened;
        stats->rows_scored += scanner->stats.rows_scored;
        stats->fallbacks += scanner->stats.fallbacks;
    }
    gs_blas_screen_release(&scanner->blas);
    gs_free(scanner);
}

static gs_candidates *start_query(gs_list_scanner *scanner, int64_t i) {
    const gs_list_scan_plan *plan = &scanner->plan;
    const gs_codec *codec = scanner->reranker.encoder.codec;
    char *buffer = scanner->int8.buffers + (size_t)i * buffer_bytes(plan);
    float *scores = (float *)(buffer + code_bytes(codec));
    int64_t number = gs_query_at(plan, scanner->share.first + i);
    gs_candidates *candidates = &scanner->queries[i];
    *candidates = (gs_candidates){
        .screen = {.codes = (int8_t *)buffer, .starts = (int32_t *)(buffer + codec->width)},
        .scores = scores,
        .slacks = scores + plan->capacity,
        .refs = (gs_row_ref *)(scores + 2 * plan->capacity),
        .number = number,
        .query = (const float *)plan->job->queries.data + number * codec->format.dim};
    if (plan->k)
        candidates->best = (gs_best){
            scanner->share.keys + number * plan->k, scanner->share.ids + number * plan->k, plan->k,
            0, heap_bytes(plan) ? (gs_hit *)(candidates->refs + plan->capacity) : NULL};
    gs_candidates_start(&scanner->reranker, candidates);
    scanner->everyone[i] = (int32_t)i;
    return candidates;
}

static void start_queries(gs_list_scanner *scanner) {
    gs_encoder *encoder = &scanner->reranker.encoder;
    bool int8 = gs_starts_on_int8(encoder->codec);
    memset(scanner->int8.screens, int8 ? GS_ON_INT8 : GS_ON_BLAS, (size_t)scanner->share.count);
    for (int64_t first = 0; first < scanner->share.count; first += encoder->batch) {
        const float *vectors[GS_MAX_ENCODE_BATCH];
        int64_t size = gs_min(encoder->batch, scanner->share.count - first);
        for (int64_t i = 0; i < size; i++)
            vectors[i] = start_query(scanner, first + i)->query;
        if (int8) gs_sketch_queries(encoder, vectors, size);
        for (int64_t i = 0; i < size; i++) {
            gs_candidates *candidates = &scanner->queries[first + i];
            if (int8)
                gs_candidates_set_bound(&scanner->reranker, candidates,
                                        gs_encode_query(encoder, candidates->query, i,
                                                        (int8_t *)candidates->screen.codes,
                                                        (int32_t *)candidates->screen.starts));
            else
                gs_blas_screen_adopt(&scanner->reranker, candidates);
        }
    }
}

/* Makes the visit that is due. next may be empty. */
static void make_visit(gs_list_scanner *scanner, gs_row_range next) {
    gs_row_range tile = scanner->due.tile;
    const int32_t *members = scanner->due.members;
    int64_t count = scanner->due.count;
    scanner->due.count = 0;
    int64_t on_int8 = 0, on_blas = 0;
    for (int64_t i = 0; i < count; i++) {
        gs_candidates *candidates = &scanner->queries[members[i]];
        uint8_t *screen = &scanner->int8.screens[members[i]];
        if (*screen == GS_LEAVING_INT8) {
            gs_blas_screen_adopt(&scanner->reranker, candidates);
            *screen = GS_ON_BLAS;
        }
        if (*screen == GS_ON_INT8)
            scanner->on_int8[on_int8++] = candidates;
        else
            scanner->on_blas[on_blas++] = candidates;
    }
    if (on_int8)
        gs_int8_screen_run(&scanner->int8, &scanner->reranker, tile, next, scanner->on_int8,
                           on_int8);
    if (on_blas)
        gs_blas_screen_run(&scanner->blas, &scanner->reranker, tile, scanner->on_blas, on_blas);
}

static void make_last_visit(gs_list_scanner *scanner) {
    if (scanner->due.count) make_visit(scanner, gs_row_range_part(scanner->due.tile, 0, 0));
}

static void flush_single(gs_list_scanner *scanner, int64_t query) {
    if (scanner->single.tile_count == 0) return;
    gs_single_query_flush(&scanner->single, &scanner->reranker, &scanner->queries[query]);
    gs_int8_screen_judge(&scanner->int8, &scanner->queries[query]);
}

static bool is_hidden(gs_row_range tile, int64_t start) {
    return gs_hidden_lanes(tile, start) == 0xffff;
}

/* Queues each run of panels that have a visible row. For one query reading is the whole cost, so
 * the other panels are skipped. */
static void queue_single(gs_list_scanner *scanner, gs_row_range tile, int64_t query) {
    for (int64_t start = 0, end; start < tile.rows; start = end + GS_PANEL_ROWS) {
        end = tile.view->skip ? start : tile.rows;
        while (end < tile.rows && !is_hidden(tile, end))
            end += GS_PANEL_ROWS;
        if (end == start) continue;
        gs_row_range run = gs_row_range_part(tile, start, end - start);
        if (!gs_single_query_has_room(&scanner->single, run)) flush_single(scanner, query);
        gs_single_query_queue(&scanner->single, &scanner->reranker.encoder.codec->shape, run);
    }
}

static void plan_visit(gs_list_scanner *scanner, visit next) {
    int32_t query = next.members[0];
    if (scanner->one_by_one && scanner->int8.screens[query] == GS_ON_INT8) {
        queue_single(scanner, next.tile, query);
        return;
    }
    /* Tiles that were queued before the query left the int8 screen need its int8 bound. */
    if (scanner->one_by_one) flush_single(scanner, query);
    if (scanner->due.count) make_visit(scanner, next.tile);
    scanner->due = next;
}

/* Cuts wholly hidden runs of 64 rows from both ends of a tile that starts on a multiple of 64. */
static gs_row_range trim(gs_row_range tile) {
    const uint64_t *skip = tile.view->skip;
    int64_t end = tile.first + tile.rows;
    while (skip && tile.first < end && skip[tile.first / 64] == UINT64_MAX)
        tile.first += 64;
    while (skip && tile.first < end && skip[(end - 1) / 64] == UINT64_MAX)
        end = (end - 1) / 64 * 64;
    tile.rows = end - tile.first;
    return tile;
}

static void scan_list(gs_list_scanner *scanner, int64_t list, const int32_t *members,
                      int64_t count) {
    gs_list_view views = scanner->plan.job->lists[list];
    for (int64_t s = 0; s < views.count; s++) {
        const gs_segment_view *view = &views.views[s];
        for (int64_t first = 0; first < view->rows; first += GS_SCREEN_ROWS) {
            if (scanner->tiles++ % scanner->share.parts != scanner->share.part) continue;
            if (scanner->plan.job->range && gs_range_room(scanner->plan.job->range) < 0) return;
            gs_row_range tile = trim(gs_row_range_of(view, first, GS_SCREEN_ROWS));
            if (tile.rows > 0) plan_visit(scanner, (visit){tile, members, count});
        }
    }
}

typedef struct probe_span {
    const int64_t *first, *end;
} probe_span;

static probe_span probes_of(const gs_list_scanner *scanner, int64_t q, int64_t from, int64_t to) {
    const gs_scan_job *job = scanner->plan.job;
    const int64_t *offsets =
        job->probe_offsets + gs_query_at(&scanner->plan, scanner->share.first + q);
    const int64_t *probes = job->probes + offsets[0];
    int64_t count = offsets[1] - offsets[0];
    return (probe_span){probes + gs_min(from, count), probes + gs_min(to, count)};
}

/* Scans each query's probes from the from-th to before the to-th, list by list. */
static void scan_grouped(gs_list_scanner *scanner, int64_t from, int64_t to) {
    int64_t *ends = scanner->ends, lists = scanner->plan.job->list_count;
    memset(ends, 0, (size_t)lists * sizeof *ends);
    for (int64_t q = 0; q < scanner->share.count; q++)
        for (probe_span span = probes_of(scanner, q, from, to); span.first < span.end; span.first++)
            ends[*span.first]++;
    for (int64_t list = 0, pairs = 0; list < lists; list++) {
        int64_t count = ends[list];
        ends[list] = pairs;
        pairs += count;
    }
    for (int64_t q = 0; q < scanner->share.count; q++)
        for (probe_span span = probes_of(scanner, q, from, to); span.first < span.end; span.first++)
            scanner->members[ends[*span.first]++] = (int32_t)q;
    for (int64_t list = 0, start = 0; list < lists; start = ends[list++])
        if (ends[list] > start)
            scan_list(scanner, list, scanner->members + start, ends[list] - start);
    make_last_visit(scanner);
}

static void run_round(gs_list_scanner *scanner, int64_t wanted, int64_t step) {
    const gs_scan_job *job = scanner->plan.job;
    gs_candidates *queries = scanner->queries, *end = queries + scanner->share.count;
    for (gs_candidates *candidates = queries; candidates < end; candidates++)
        gs_candidates_begin_round(&scanner->reranker, candidates, wanted);
    for (const gs_list_view *list = job->lists; list < job->lists + job->list_count; list++)
        for (int64_t s = 0; s < list->count; s++)
            for (int64_t first = 0; first < list->views[s].rows; first += step)
                for (gs_candidates *candidates = queries; candidates < end; candidates++)
                    gs_candidates_advance_round(&scanner->reranker, candidates,
                                                gs_row_range_of(&list->views[s], first, step));
    for (gs_candidates *candidates = queries; candidates < end; candidates++)
        gs_candidates_end_round(&scanner->reranker, candidates);
}

/* When the queries together will score most rows more than once, they do it in row order. */
static void score_together(gs_list_scanner *scanner) {
    int64_t k = scanner->plan.k, rows = scanner->queries->screened, waiting = 0;
    int64_t step = gs_ceil_div(ROUND_BYTES / 4, scanner->plan.job->codec->format.dim);
    if (k == 0 || rows < 4 * step) return;
    for (int64_t i = 0; i < scanner->share.count; i++)
        waiting += scanner->queries[i].waiting;
    if (waiting < 2 * rows) return;
    run_round(scanner, k + k / 2, step);
    run_round(scanner, scanner->plan.capacity, step);
}

/* Reaching a list's codes follows three pointers that are seldom in the cache. Asking for those
 * of all the lists at once lets the waits overlap. */
static void prefetch_lists(const gs_scan_job *job, const int64_t *lists, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        gs_prefetch(job->lists[lists[i]].views);
    for (int64_t i = 0; i < count; i++)
        for (int64_t s = 0; s < job->lists[lists[i]].count; s++) {
            gs_prefetch(&job->lists[lists[i]].views[s].segment->panels);
            gs_prefetch(&job->lists[lists[i]].views[s].segment->codec);
        }
}

static void scan_every_list(gs_list_scanner *scanner, int64_t count) {
    scanner->tiles = 0;
    for (int64_t list = 0; list < scanner->plan.job->list_count; list++)
        scan_list(scanner, list, scanner->everyone, count);
    flush_single(scanner, 0);
    make_last_visit(scanner);
}

/* A query whose estimate of its k-th best proves too hopeful is scanned again without one. */
static void scan_flat(gs_list_scanner *scanner) {
    int64_t count = scanner->share.count, k = scanner->plan.k, short_of_k = 0;
    bool estimates =
        scanner->share.parts == 1 && gs_threshold_estimate_pays(scanner->plan.job, count, k);
    if (estimates)
        gs_threshold_estimate_run(&scanner->int8, &scanner->reranker, scanner->plan.job,
                                  scanner->on_int8, count);
    scan_every_list(scanner, count);
    score_together(scanner);
    for (int32_t q = 0; estimates && q < count; q++) {
        gs_candidates *candidates = &scanner->queries[q];
        gs_candidates_rerank_all(&scanner->reranker, candidates);
        if (candidates->best.held == k || candidates->worst == INFINITY) continue;
        gs_candidates_restart(candidates, k, INFINITY);
        scanner->everyone[short_of_k++] = q;
    }
    if (short_of_k) scan_every_list(scanner, short_of_k);
}

static void scan_lists(gs_list_scanner *scanner) {
    const gs_scan_job *job = scanner->plan.job;
    int64_t count = scanner->share.count;
    scanner->one_by_one = job->probes ? !scanner->ends : count == 1;
    if (!job->probes) {
        scan_flat(scanner);
    } else if (scanner->ends) {
        /* The nearest list goes first, so that the limit is tight for the rest. */
        scan_grouped(scanner, 0, 1);
        scan_grouped(scanner, 1, INT64_MAX);
    } else {
        for (int64_t q = 0; q < count; q++) {
            const int64_t *offsets = job->probe_offsets + scanner->queries[q].number;
            prefetch_lists(job, job->probes + offsets[0], offsets[1] - offsets[0]);
            for (int64_t p = offsets[0]; p < offsets[1]; p++)
                scan_list(scanner, job->probes[p], scanner->everyone + q, 1);
            flush_single(scanner, q);
        }
        make_last_visit(scanner);
    }
}

void gs_list_scan(gs_list_scanner *scanner, gs_share share) {
    scanner->share = share;
    scanner->tiles = scanner->due.count = 0;
    start_queries(scanner);
    scan_lists(scanner);
    bool has_int8 = scanner->reranker.tier.screen != NULL;
    for (int64_t i = 0; i < share.count; i++) {
        gs_candidates *candidates = &scanner->queries[i];
        gs_candidates_finish(&scanner->reranker, candidates);
        scanner->stats.rows_screened += candidates->screened;
        scanner->stats.rows_scored += candidates->scored;
        scanner->stats.fallbacks +=
            has_int8 && share.part == 0 && scanner->int8.screens[i] == GS_ON_BLAS;
    }
}
