/* A scan of bit storage. The panels are the rows, so there is no screen and nothing to score again.
 *
 * backend/driver.c gives each thread a share of the queries, or a part of their rows. A share goes
 * list by list and tile by tile, so that a tile is read from memory once for all its queries. */
#include "cpu/scan/hamming_scan.h"

#include "backend/driver.h"
#include "base/alloc.h"
#include "base/error.h"
#include "base/sort.h"
#include "cpu/kernels/hamming.h"
#include "topk/heap.h"

#include <stdatomic.h>

/* To measure these again, compare `gsearch bench --batch N --threads T` over N and T. */
#define TILE_BYTES (16 << 10)          /* stays in the L1 cache */
#define BYTES_FOR_A_THREAD (512 << 10) /* less work than this does not repay a wake-up */
#define QUERIES_TO_OUTRUN_MEMORY 16    /* with fewer, reading the rows is what costs */
#define FLAT_SHARE_BYTES (256 << 10)   /* of queries and heaps, which stay in the L2 cache */
#define DEFAULT_THREAD_BYTES ((size_t)16 << 20)
/* Sorting by counting beats a heap once k is this share of the rows. Its counts lie on the stack.
 */
#define ROWS_A_HIT_TO_COUNT 64
#define MOST_BITS_TO_COUNT 4096

typedef struct scan {
    const gs_scan_job *job;
    gs_hamming_fn *find;
    int64_t k, lines, tile_rows;
    atomic_int_fast64_t rows_met; /* publishes nothing else */
} scan;

typedef struct query {
    gs_heap best;
    int32_t limit; /* no larger distance is wanted */
} query;

/* One task. A visit's key is a list, and its value one of the share's queries. */
typedef struct scanner {
    const scan *scan;
    gs_share share;
    int worker;
    int64_t tiles; /* met so far, by any part */
    int64_t rows_met;
    query *queries;
    uint32_t *words; /* [queries, lines] */
    gs_pair *visits;
} scanner;

/* Marks the key of a visit to any list but the query's nearest. */
#define LATER_VISIT (UINT64_C(1) << 32)

static void keep_best(query *q, const gs_hamming_block *block, const int64_t *ids) {
    for (uint64_t found = block->found; found; found &= found - 1) {
        int row = __builtin_ctzll(found);
        if (block->distances[row] > q->limit) continue;
        gs_heap_offer(&q->best, (gs_hit){(uint64_t)block->distances[row], ids[row]});
        if (q->best.count == q->best.capacity) q->limit = (int32_t)q->best.entries[0].key;
    }
}

static void keep_all(const scanner *s, int64_t member, const gs_hamming_block *block,
                     const int64_t *ids) {
    gs_range_hit hits[GS_HAMMING_BLOCK_ROWS];
    int64_t count = 0;
    for (uint64_t found = block->found; found; found &= found - 1) {
        int row = __builtin_ctzll(found);
        hits[count++] =
            (gs_range_hit){s->share.first + member, ids[row], (float)block->distances[row]};
    }
    gs_range_add(s->scan->job->range, s->worker, hits, count);
}

static void scan_tile(scanner *s, const gs_segment_view *view, int64_t first, const gs_pair *visits,
                      int64_t count) {
    const scan *all = s->scan;
    gs_range *range = all->job->range;
    gs_hamming_rows rows = {view->segment->panels, view->skip,
                            gs_min(first + all->tile_rows, view->rows), all->lines, true};
    gs_hamming_block block;
    for (int64_t i = 0; i < count && !(range && gs_range_room(range) < 0); i++) {
        int64_t member = visits[i].value;
        query *q = &s->queries[member];
        const uint32_t *words = s->words + member * all->lines;
        for (int64_t row = first; (row = all->find(&rows, row, words, q->limit, &block)) < rows.end;
             row += GS_HAMMING_BLOCK_ROWS) {
            if (range)
                keep_all(s, member, &block, view->segment->ids + row);
            else
                keep_best(q, &block, view->segment->ids + row);
        }
        rows.is_cold = false;
    }
    s->rows_met += count * (rows.end - first);
}

static void scan_list(scanner *s, int64_t list, const gs_pair *visits, int64_t count) {
    gs_list_view views = s->scan->job->lists[list];
    for (int64_t v = 0; v < views.count; v++)
        for (int64_t first = 0; first < views.views[v].rows; first += s->scan->tile_rows)
            if (s->tiles++ % s->share.parts == s->share.part)
                scan_tile(s, &views.views[v], first, visits, count);
}

static void scan_every_list(scanner *s) {
    for (int64_t i = 0; i < s->share.count; i++)
        s->visits[i].value = i;
    for (int64_t list = 0; list < s->scan->job->list_count; list++)
        scan_list(s, list, s->visits, s->share.count);
}

/* Each query's nearest list goes first, so that its limit is tight for the rest. */
static gs_status scan_probed_lists(scanner *s, gs_error *err) {
    const gs_scan_job *job = s->scan->job;
    const int64_t *offsets = job->probe_offsets + s->share.first;
    int64_t count = 0;
    for (int64_t i = 0; i < s->share.count; i++)
        for (int64_t p = offsets[i]; p < offsets[i + 1]; p++)
            s->visits[count++] =
                (gs_pair){(uint64_t)job->probes[p] | (p > offsets[i] ? LATER_VISIT : 0), i};
    gs_status status = s->share.count > 1 ? gs_pairs_sort(s->visits, count, err) : GS_OK;
    for (int64_t first = 0, end = 0; status == GS_OK && first < count; first = end) {
        while (end < count && s->visits[end].key == s->visits[first].key)
            end++;
        scan_list(s, (int64_t)(s->visits[first].key % LATER_VISIT), s->visits + first, end - first);
    }
    return status;
}

static void start_queries(scanner *s, gs_hit *entries) {
    const gs_scan_job *job = s->scan->job;
    int64_t k = s->scan->k, lines = s->scan->lines, dim = job->codec->format.dim;
    const gs_row_kernels *kernels = gs_kernels_get().rows;
    memset(s->words, 0, (size_t)(s->share.count * lines) * sizeof *s->words);
    for (int64_t i = 0; i < s->share.count; i++) {
        float worst = job->range   ? job->range->worst
                      : job->worst ? job->worst[s->share.first + i]
                                   : INFINITY;
        s->queries[i] =
            (query){{entries + i * k, 0, k}, (int32_t)floorf(fminf(fmaxf(worst, -1), GS_MAX_DIM))};
        kernels->pack(GS_BIT, (const float *)job->queries.data + (s->share.first + i) * dim, dim,
                      s->words + i * lines);
    }
}

static void write_results(const scanner *s) {
    for (int64_t i = 0, k = s->scan->k; k > 0 && i < s->share.count; i++) {
        gs_heap *best = &s->queries[i].best;
        gs_heap_sort(best);
        for (int64_t rank = 0, at = (s->share.first + i) * k; rank < k; rank++, at++) {
            s->share.keys[at] = rank < best->count ? (float)best->entries[rank].key : INFINITY;
            s->share.ids[at] = rank < best->count ? best->entries[rank].id : -1;
        }
    }
}

/* The one segment of a scan that wants a large share of its rows, as a deep ranking of centroids
 * does; or NULL. Its ids rise, so that rows at one distance are already in order. */
static const gs_segment_view *segment_to_count(const scanner *s) {
    const gs_scan_job *job = s->scan->job;
    if (job->probes || job->list_count != 1 || job->lists->count != 1 || s->share.parts > 1 ||
        32 * s->scan->lines > MOST_BITS_TO_COUNT)
        return NULL;
    const gs_segment_view *view = job->lists->views;
    if (view->skip || view->rows < s->scan->k ||
        view->rows > gs_min(ROWS_A_HIT_TO_COUNT * s->scan->k, INT32_MAX))
        return NULL;
    for (int64_t row = 1; row < view->rows; row++)
        if (view->segment->ids[row] < view->segment->ids[row - 1]) return NULL;
    return view;
}

/* Counts the rows at each distance, and then goes over them again to put each in its place. */
static void sort_by_counting(const scanner *s, const gs_segment_view *view, int64_t member) {
    const scan *all = s->scan;
    const uint32_t *words = s->words + member * all->lines;
    gs_hamming_rows rows = {view->segment->panels, NULL, view->rows, all->lines, false};
    gs_hamming_block block;
    int32_t places[MOST_BITS_TO_COUNT + 1], limit = (int32_t)(32 * all->lines);
    memset(places, 0, (size_t)(limit + 1) * sizeof *places);
    for (int64_t row = 0; (row = all->find(&rows, row, words, limit, &block)) < rows.end;
         row += GS_HAMMING_BLOCK_ROWS)
        for (int64_t i = 0, count = gs_min(rows.end - row, GS_HAMMING_BLOCK_ROWS); i < count; i++)
            places[block.distances[i]]++;
    limit = -1;
    for (int32_t nearer = 0, count; nearer < all->k; nearer += count) {
        count = places[++limit];
        places[limit] = nearer;
    }
    int64_t first = (s->share.first + member) * all->k;
    for (int64_t row = 0; (row = all->find(&rows, row, words, limit, &block)) < rows.end;
         row += GS_HAMMING_BLOCK_ROWS) {
        for (uint64_t found = block.found; found; found &= found - 1) {
            int at = __builtin_ctzll(found);
            int64_t rank = places[block.distances[at]]++;
            if (rank >= all->k) continue;
            s->share.keys[first + rank] = (float)block.distances[at];
            s->share.ids[first + rank] = view->segment->ids[row + at];
        }
    }
}

static int64_t visits_of(const gs_scan_job *job, int64_t first, int64_t count) {
    return job->probes ? job->probe_offsets[first + count] - job->probe_offsets[first] : count;
}

static int64_t query_bytes(const scan *all) {
    return (int64_t)sizeof(query) + all->k * (int64_t)sizeof(gs_hit) + 4 * all->lines;
}

static gs_status run_share(void *user, gs_share share, int worker, gs_error *err) {
    scan *all = user;
    int64_t visits = visits_of(all->job, share.first, share.count);
    scanner s = {.scan = all, .share = share, .worker = worker};
    s.visits = gs_alloc(share.count * query_bytes(all) + visits * (int64_t)sizeof(gs_pair), 1);
    if (!s.visits) return gs_fail_nomem(err, "a search's working memory");
    s.queries = (query *)(s.visits + visits);
    gs_hit *entries = (gs_hit *)(s.queries + share.count);
    s.words = (uint32_t *)(entries + share.count * all->k);
    start_queries(&s, entries);
    gs_status status = GS_OK;
    const gs_segment_view *counted = all->k > 0 ? segment_to_count(&s) : NULL;
    if (counted) {
        for (int64_t i = 0; i < share.count; i++)
            sort_by_counting(&s, counted, i);
        s.rows_met = share.count * counted->rows;
    } else {
        if (all->job->probes)
            status = scan_probed_lists(&s, err);
        else
            scan_every_list(&s);
        write_results(&s);
    }
    atomic_fetch_add(&all->rows_met, s.rows_met);
    gs_free(s.visits);
    return status;
}

static gs_scan_split divide(const gs_call *call, const scan *all) {
    const gs_scan_job *job = all->job;
    int64_t n = job->queries.shape[0], rows = gs_scan_rows_per_query(job);
    double bytes = (double)n * (double)(rows + 64) * 4 * (double)all->lines;
    int threads = (int)fmin(call->threads, bytes / BYTES_FOR_A_THREAD + 1);
    int64_t budget = (int64_t)(call->scratch_bytes ? call->scratch_bytes / (size_t)threads / 2
                                                   : DEFAULT_THREAD_BYTES);
    bool are_few = n < (job->probes ? threads : (int64_t)threads * QUERIES_TO_OUTRUN_MEMORY);
    int parts =
        are_few && rows >= threads * all->tile_rows && n * all->k * 12 <= budget / 2 ? threads : 1;

    /* Sorting the visits takes a second copy of them. */
    int64_t each = query_bytes(all) + visits_of(job, 0, n) / n * 2 * (int64_t)sizeof(gs_pair);
    int64_t most = gs_max(budget / each, 1);
    if (!job->probes)
        most = gs_min(most, gs_max(FLAT_SHARE_BYTES / each, INT64_C(4) * QUERIES_TO_OUTRUN_MEMORY));
    int64_t shares = gs_min(n, gs_round_up(gs_ceil_div(n, most), threads / parts));
    return (gs_scan_split){(int)gs_min(threads, shares * parts), parts, shares};
}

gs_status gs_hamming_scan(const gs_call *call, const gs_scan_job *job, gs_error *err) {
    int64_t lines = job->codec->shape.groups;
    scan all = {job,
                gs_hamming_kernel_of(gs_tier_chosen()),
                gs_scan_k(job),
                lines,
                gs_round_up(gs_ceil_div(TILE_BYTES, 4 * lines), GS_HAMMING_BLOCK_ROWS),
                0};
    gs_status status = gs_scan_run(job, divide(call, &all), run_share, &all, err);
    if (job->stats) job->stats->rows_scored += all.rows_met;
    return status;
}
