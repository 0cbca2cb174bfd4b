/* One worker's pass over the rows, list by list, so that a block is loaded once for every query
 * that probes it. */
#include "cpu/sweep.h"

#include "base/alloc.h"
#include "cpu/blas_screen.h"
#include "cpu/pack.h"

/* Codes that many tiles of queries pass over stay in the L2 cache. */
#define BLOCK_BYTES (160 << 10)

/* Rows that many queries score in turn stay in the L3 cache. */
#define ROUND_BYTES (2 << 20)

enum { ON_INT8, LEAVING_INT8, ON_BLAS };

/* A block, and the queries that meet it. */
typedef struct visit {
    gs_stretch block;
    const int32_t *members;
    int64_t count;
} visit;

struct gs_sweeper {
    gs_screen_hits hits[GS_TILE_QUERIES];
    gs_hunter hunter;
    gs_blas_screen blas;
    gs_packer packer;
    gs_sweep_plan plan;
    gs_share share;
    int64_t blocks; /* met so far in this share, by any part */
    visit due;      /* held back until the next is known; count is 0 if there is none */
    gs_search_stats stats;

    gs_hunt *hunts;
    uint8_t *screens; /* each hunt's; apart from the hunts, so that sorting them touches little */
    char *buffers;    /* each hunt's codes and survivors */
    gs_hunt **on_int8, **on_blas;
    int32_t *order;   /* the queries, by their first list once that has been probed */
    int32_t *members; /* the queries of each list in turn */
    int64_t *ends;    /* where each list's members end; NULL if grouping would not pay */
};

static size_t code_bytes(const gs_cpu_codec *codec) {
    return (size_t)gs_round_up(codec->width + gs_query_start_count(codec) * 4, 64);
}

static size_t buffer_bytes(const gs_sweep_plan *plan) {
    size_t survivors = (size_t)plan->capacity * (2 * sizeof(float) + sizeof(gs_slot));
    /* An odd number of cache lines, or the hunts' buffers would crowd into a few cache sets. */
    return (code_bytes(gs_cpu_codec_of(plan->job->codec)) + survivors) | 64;
}

size_t gs_sweep_query_bytes(const gs_sweep_plan *plan) {
    return sizeof(gs_hunt) + buffer_bytes(plan) + 2 * sizeof(gs_hunt *) + sizeof(int32_t) + 1;
}

static size_t reserve(size_t *used, int64_t count, size_t size) {
    size_t at = *used;
    *used += ((size_t)count * size + 63) / 64 * 64;
    return at;
}

gs_sweeper *gs_sweeper_create(const gs_sweep_plan *plan, int worker) {
    const gs_scan_job *job = plan->job;
    const gs_cpu_codec *codec = gs_cpu_codec_of(job->codec);
    int64_t n = plan->queries;
    bool grouped = job->probes && n > 1 && plan->pairs >= job->list_count / 8;
    size_t used = sizeof(gs_sweeper);
    size_t encoder = reserve(&used, 1, gs_encoder_bytes(codec, n));
    size_t picked = reserve(&used, gs_max(plan->capacity, GS_SCREEN_ROWS), sizeof(int32_t));
    size_t hunts = reserve(&used, n, sizeof(gs_hunt)), screens = reserve(&used, n, 1);
    size_t sorted = reserve(&used, 2 * n, sizeof(gs_hunt *));
    size_t order = reserve(&used, n, sizeof(int32_t));
    size_t members = reserve(&used, grouped ? plan->pairs : 0, sizeof(int32_t));
    size_t ends = reserve(&used, grouped ? job->list_count : 0, sizeof(int64_t));
    size_t packed = reserve(&used, n >= GS_FEWEST_QUERIES_TO_PACK, BLOCK_BYTES);
    size_t buffers = reserve(&used, n, buffer_bytes(plan));
    char *memory = gs_alloc_aligned(1, used);
    if (!memory) return NULL;

    gs_sweeper *sweeper = (gs_sweeper *)memory;
    gs_encoder_init(&sweeper->hunter.encoder, gs_tier_get(), codec, n, memory + encoder);
    sweeper->hunter.capacity = plan->capacity;
    sweeper->hunter.review_size = plan->review_size;
    sweeper->hunter.picked = (int32_t *)(memory + picked);
    sweeper->hunter.range = plan->range;
    sweeper->hunter.worker = worker;
    sweeper->blas = (gs_blas_screen){.max_bytes = plan->blas_bytes};
    sweeper->packer.panels = (uint8_t *)(memory + packed);
    sweeper->plan = *plan;
    sweeper->stats = (gs_search_stats){0};
    sweeper->hunts = (gs_hunt *)(memory + hunts);
    sweeper->screens = (uint8_t *)(memory + screens);
    sweeper->buffers = memory + buffers;
    sweeper->on_int8 = (gs_hunt **)(memory + sorted);
    sweeper->on_blas = sweeper->on_int8 + n;
    sweeper->order = (int32_t *)(memory + order);
    sweeper->members = (int32_t *)(memory + members);
    sweeper->ends = grouped ? (int64_t *)(memory + ends) : NULL;
    return sweeper;
}

void gs_sweeper_free(gs_sweeper *sweeper, gs_search_stats *stats) {
    if (!sweeper) return;
    if (stats) {
        stats->rows_screened += sweeper->stats.rows_screened;
        stats->rows_scored += sweeper->stats.rows_scored;
        stats->fallbacks += sweeper->stats.fallbacks;
    }
    gs_blas_screen_release(&sweeper->blas);
    gs_release(sweeper);
}

static gs_hunt *start_hunt(gs_sweeper *sweeper, int64_t i) {
    const gs_sweep_plan *plan = &sweeper->plan;
    const gs_cpu_codec *codec = sweeper->hunter.encoder.codec;
    char *buffer = sweeper->buffers + (size_t)i * buffer_bytes(plan);
    float *scores = (float *)(buffer + code_bytes(codec));
    gs_hunt *hunt = &sweeper->hunts[i];
    *hunt = (gs_hunt){
        .screen = {.codes = (int8_t *)buffer, .starts = (int32_t *)(buffer + codec->width)},
        .scores = scores,
        .slacks = scores + plan->capacity,
        .slots = (gs_slot *)(scores + 2 * plan->capacity),
        .number = sweeper->share.first + i,
        .query = (const float *)plan->job->queries.data +
                 (sweeper->share.first + i) * codec->base.format.dim};
    if (plan->k)
        hunt->best = (gs_best){sweeper->share.keys + i * plan->k, sweeper->share.ids + i * plan->k,
                               plan->k, 0};
    gs_hunt_start(&sweeper->hunter, hunt);
    sweeper->order[i] = (int32_t)i;
    return hunt;
}

static void start_hunts(gs_sweeper *sweeper) {
    gs_encoder *encoder = &sweeper->hunter.encoder;
    bool int8 = gs_starts_on_int8(encoder->tier, encoder->codec);
    memset(sweeper->screens, int8 ? ON_INT8 : ON_BLAS, (size_t)sweeper->share.count);
    const float *batch = NULL;
    for (int64_t i = 0, place = 0; i < sweeper->share.count; i++, place++) {
        gs_hunt *hunt = start_hunt(sweeper, i);
        if (!int8) {
            gs_blas_screen_adopt(&sweeper->hunter, hunt);
            continue;
        }
        if (!batch || place == encoder->batch) {
            batch = hunt->query;
            place = 0;
            gs_sketch_queries(encoder, batch, gs_min(encoder->batch, sweeper->share.count - i));
        }
        gs_hunt_set_bound(&sweeper->hunter, hunt,
                          gs_encode_query(encoder, batch, place, (int8_t *)hunt->screen.codes,
                                          (int32_t *)hunt->screen.starts));
    }
}

/* Scoring a cold row costs about 8 times its share of an SGEMM. The first rows always look bad. */
static bool int8_is_losing(const gs_hunt *hunt) {
    return hunt->scored > hunt->screened / 8 + 16 * hunt->best.k + 512;
}

/* In a large batch each query's state has left the cache since its last list. */
static void prefetch_tile(const gs_sweeper *sweeper, int64_t first, int64_t count) {
    size_t bytes = code_bytes(sweeper->hunter.encoder.codec), stride = buffer_bytes(&sweeper->plan);
    for (int64_t q = first; q < gs_min(first + GS_TILE_QUERIES, count); q++) {
        const char *hunt = (const char *)sweeper->on_int8[q];
        for (size_t at = 0; at < sizeof(gs_hunt); at += 64)
            __builtin_prefetch(hunt + at);
        const char *codes =
            sweeper->buffers + (size_t)(sweeper->on_int8[q] - sweeper->hunts) * stride;
        for (size_t at = 0; at < bytes && at < 256; at += 64)
            __builtin_prefetch(codes + at);
    }
}

static void screen_int8(gs_sweeper *sweeper, gs_stretch block, gs_stretch next, int64_t count) {
    gs_hunter *hunter = &sweeper->hunter;
    const gs_panel_shape *shape = &hunter->encoder.codec->shape;
    block = gs_pack(&sweeper->packer, shape, block, count);
    if (block.rows == 0) return;
    gs_panel_run run = {block.places ? sweeper->packer.panels : gs_stretch_panels(block),
                        gs_ceil_div(block.rows, GS_PANEL_ROWS), (uintptr_t)gs_stretch_panels(next),
                        0};
    int64_t steps = run.count * shape->groups / 2, tiles = gs_ceil_div(count, GS_TILE_QUERIES);
    int64_t next_bytes = gs_min(gs_ceil_div(next.rows, GS_PANEL_ROWS) * shape->bytes, BLOCK_BYTES);
    run.ahead_step = (uintptr_t)gs_min(next_bytes / (steps * tiles), 64);
    const float *floats = gs_panel_floats(shape, run.panels, 0);
    for (int64_t first = 0; first < count; first += GS_TILE_QUERIES) {
        gs_hunt **tile = sweeper->on_int8 + first;
        int size = (int)gs_min(GS_TILE_QUERIES, count - first);
        const gs_screen_query *queries[GS_TILE_QUERIES];
        for (int q = 0; q < size; q++)
            queries[q] = &tile[q]->screen;
        prefetch_tile(sweeper, first + GS_TILE_QUERIES, count);
        hunter->encoder.tier->screen(shape, &run, queries, size, sweeper->hits);
        run.ahead += run.ahead_step * (uintptr_t)steps;
        for (int q = 0; q < size; q++) {
            gs_screened screened = {(const float *)sweeper->hits[q].products, floats,
                                    shape->bytes / 4, sweeper->hits[q].found};
            gs_hunt_take(hunter, tile[q], block, &screened);
            if (screened.found && int8_is_losing(tile[q]))
                sweeper->screens[tile[q] - sweeper->hunts] = LEAVING_INT8;
        }
    }
}

/* Makes the visit that is due. next may be empty. */
static void make_visit(gs_sweeper *sweeper, gs_stretch next) {
    gs_stretch block = sweeper->due.block;
    const int32_t *members = sweeper->due.members;
    int64_t count = sweeper->due.count;
    sweeper->due.count = 0;
    int64_t on_int8 = 0, on_blas = 0;
    for (int64_t i = 0; i < count; i++) {
        gs_hunt *hunt = &sweeper->hunts[members[i]];
        uint8_t *screen = &sweeper->screens[members[i]];
        if (*screen == LEAVING_INT8) {
            gs_blas_screen_adopt(&sweeper->hunter, hunt);
            *screen = ON_BLAS;
        }
        if (*screen == ON_INT8)
            sweeper->on_int8[on_int8++] = hunt;
        else
            sweeper->on_blas[on_blas++] = hunt;
    }
    int64_t panels = gs_ceil_div(block.rows, GS_PANEL_ROWS);
    int64_t pieces = gs_ceil_div(panels * sweeper->hunter.encoder.codec->shape.bytes, BLOCK_BYTES);
    int64_t step = gs_ceil_div(panels, pieces) * GS_PANEL_ROWS;
    for (int64_t done = 0; on_int8 && done < block.rows; done += step)
        screen_int8(sweeper, gs_stretch_part(block, done, step),
                    done + step < block.rows ? gs_stretch_part(block, done + step, step) : next,
                    on_int8);
    if (on_blas)
        gs_blas_screen_run(&sweeper->blas, &sweeper->hunter, block, sweeper->on_blas, on_blas);
}

static void make_last_visit(gs_sweeper *sweeper) {
    if (sweeper->due.count) make_visit(sweeper, gs_stretch_part(sweeper->due.block, 0, 0));
}

/* Cuts wholly hidden runs of 64 rows from both ends of a block that starts on a multiple of 64. */
static gs_stretch trim(gs_stretch block) {
    const uint64_t *skip = block.segment->skip;
    int64_t end = block.first + block.rows;
    while (skip && block.first < end && skip[block.first / 64] == UINT64_MAX)
        block.first += 64;
    while (skip && block.first < end && skip[(end - 1) / 64] == UINT64_MAX)
        end = (end - 1) / 64 * 64;
    block.rows = end - block.first;
    return block;
}

static void sweep_list(gs_sweeper *sweeper, int64_t list, const int32_t *members, int64_t count) {
    gs_segment_list segments = sweeper->plan.job->lists[list];
    for (int64_t s = 0; s < segments.count; s++) {
        const gs_segment *segment = &segments.segments[s];
        for (int64_t first = 0; first < segment->rows; first += GS_SCREEN_ROWS) {
            if (sweeper->blocks++ % sweeper->share.parts != sweeper->share.part) continue;
            if (sweeper->plan.range && gs_range_failed(sweeper->plan.range)) return;
            gs_stretch block = trim(gs_stretch_of(segment, first, GS_SCREEN_ROWS));
            if (block.rows <= 0) continue;
            if (sweeper->due.count) make_visit(sweeper, block);
            sweeper->due = (visit){block, members, count};
        }
    }
}

/* Sweeps each query's probes from the from-th to before the to-th, list by list. Returns the pairs.
 */
static int64_t sweep_grouped(gs_sweeper *sweeper, int64_t from, int64_t to) {
    const gs_scan_job *job = sweeper->plan.job;
    const int64_t *offsets = job->probe_offsets + sweeper->share.first;
    int64_t *ends = sweeper->ends, pairs = 0;
    memset(ends, 0, (size_t)job->list_count * sizeof *ends);
    for (int64_t q = 0; q < sweeper->share.count; q++)
        for (int64_t p = from, end = gs_min(to, offsets[q + 1] - offsets[q]); p < end; p++)
            ends[job->probes[offsets[q] + p]]++;
    for (int64_t list = 0; list < job->list_count; list++) {
        int64_t count = ends[list];
        ends[list] = pairs;
        pairs += count;
    }
    for (int64_t q = 0; q < sweeper->share.count; q++)
        for (int64_t p = from, end = gs_min(to, offsets[q + 1] - offsets[q]); p < end; p++)
            sweeper->members[ends[job->probes[offsets[q] + p]]++] = (int32_t)q;
    for (int64_t list = 0, start = 0; list < job->list_count; start = ends[list++])
        if (ends[list] > start)
            sweep_list(sweeper, list, sweeper->members + start, ends[list] - start);
    make_last_visit(sweeper);
    return pairs;
}

static void run_round(gs_sweeper *sweeper, int64_t wanted, int64_t step) {
    const gs_scan_job *job = sweeper->plan.job;
    gs_hunt *hunts = sweeper->hunts, *end = hunts + sweeper->share.count;
    for (gs_hunt *hunt = hunts; hunt < end; hunt++)
        gs_hunt_begin_round(&sweeper->hunter, hunt, wanted);
    for (const gs_segment_list *list = job->lists; list < job->lists + job->list_count; list++)
        for (int64_t s = 0; s < list->count; s++)
            for (int64_t first = 0; first < list->segments[s].rows; first += step)
                for (gs_hunt *hunt = hunts; hunt < end; hunt++)
                    gs_hunt_advance_round(&sweeper->hunter, hunt,
                                          gs_stretch_of(&list->segments[s], first, step));
    for (gs_hunt *hunt = hunts; hunt < end; hunt++)
        gs_hunt_end_round(&sweeper->hunter, hunt);
}

/* When the queries together will score most rows more than once, they do it in row order. */
static void score_together(gs_sweeper *sweeper) {
    int64_t k = sweeper->plan.k, rows = sweeper->hunts->screened, waiting = 0;
    int64_t step = gs_ceil_div(ROUND_BYTES / 4, sweeper->plan.job->codec->format.dim);
    if (k == 0 || rows < 4 * step) return;
    for (int64_t i = 0; i < sweeper->share.count; i++)
        waiting += sweeper->hunts[i].waiting;
    if (waiting < 2 * rows) return;
    run_round(sweeper, k + k / 2, step);
    run_round(sweeper, sweeper->plan.capacity, step);
}

static void sweep_lists(gs_sweeper *sweeper) {
    const gs_scan_job *job = sweeper->plan.job;
    int64_t count = sweeper->share.count;
    if (!job->probes) {
        for (int64_t list = 0; list < job->list_count; list++)
            sweep_list(sweeper, list, sweeper->order, count);
        make_last_visit(sweeper);
        score_together(sweeper);
    } else if (sweeper->ends) {
        /* The nearest list goes first, so that the limit is tight for the rest. Queries that share
         * it share survivors too, so they finish together while those rows are in the cache. */
        if (sweep_grouped(sweeper, 0, 1) == count)
            memcpy(sweeper->order, sweeper->members, (size_t)count * sizeof *sweeper->order);
        sweep_grouped(sweeper, 1, INT64_MAX);
    } else {
        const int64_t *offsets = job->probe_offsets + sweeper->share.first;
        for (int64_t q = 0; q < count; q++)
            for (int64_t p = offsets[q]; p < offsets[q + 1]; p++)
                sweep_list(sweeper, job->probes[p], sweeper->order + q, 1);
        make_last_visit(sweeper);
    }
}

void gs_sweep(gs_sweeper *sweeper, gs_share share) {
    sweeper->share = share;
    sweeper->blocks = sweeper->due.count = 0;
    start_hunts(sweeper);
    sweep_lists(sweeper);
    bool has_int8 = sweeper->hunter.encoder.tier->screen != NULL;
    for (int64_t i = 0; i < share.count; i++) {
        gs_hunt *hunt = &sweeper->hunts[sweeper->order[i]];
        gs_hunt_settle(&sweeper->hunter, hunt);
        gs_best_sort(&hunt->best);
        sweeper->stats.rows_screened += hunt->screened;
        sweeper->stats.rows_scored += hunt->scored;
        sweeper->stats.fallbacks += has_int8 && share.part == 0 && sweeper->screens[i] == ON_BLAS;
    }
}
