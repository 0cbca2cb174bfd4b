/* The int8 screen of a tile. In a large batch a query's state has left the cache since its last
 * list, so each step prefetches what the next one needs. */
#include "cpu/scan/int8_screen.h"

#include "base/prefetch.h"

/* Scoring a row that is not in the cache costs about this many times its share of an SGEMM. */
#define SCORING_COST 8
/* Until the limit is tight most rows survive, so this many, and this many a hit, do not count. */
#define EARLY_SURVIVORS 512
#define EARLY_SURVIVORS_A_HIT 16
/* The hardware fetches the rest of a query's codes by itself. */
#define PREFETCHED_CODE_BYTES 320

/* The queries of one call of the kernel. */
typedef struct group {
    gs_candidates *const *queries;
    int64_t size;
    gs_screen_hits *hits;
} group;

void gs_int8_screen_judge(gs_int8_screen *screen, const gs_candidates *candidates) {
    int64_t early = EARLY_SURVIVORS + EARLY_SURVIVORS_A_HIT * candidates->best.k;
    if (candidates->scored > candidates->screened / SCORING_COST + early)
        screen->screens[candidates - screen->queries] = GS_LEAVING_INT8;
}

static const char *buffer_of(const gs_int8_screen *screen, const gs_candidates *candidates) {
    return screen->buffers + (size_t)(candidates - screen->queries) * screen->buffer_bytes;
}

static void prefetch_queries(const gs_int8_screen *screen, gs_candidates *const *queries,
                             int64_t count) {
    for (int64_t q = 0; q < count; q++) {
        gs_prefetch(queries[q]);
        gs_prefetch_bytes(buffer_of(screen, queries[q]),
                          (size_t)gs_min((int64_t)screen->code_bytes, PREFETCHED_CODE_BYTES));
    }
}

static void prefetch_survivors(const gs_int8_screen *screen, int64_t capacity, group t) {
    for (int64_t q = 0; q < t.size; q++) {
        const gs_candidates *candidates = t.queries[q];
        if (!t.hits[q].found) continue;
        const float *scores = (const float *)(buffer_of(screen, candidates) + screen->code_bytes);
        gs_prefetch(&candidates->best);
        gs_prefetch(&candidates->bound.score);
        gs_prefetch(scores + candidates->waiting);
        gs_prefetch(scores + capacity + candidates->waiting);
        gs_prefetch((const gs_row_ref *)(scores + 2 * capacity) + candidates->waiting);
    }
}

static void take(gs_int8_screen *screen, gs_reranker *reranker, gs_row_range tile,
                 const uint8_t *panels, group t) {
    const gs_panel_shape *shape = &reranker->encoder.codec->shape;
    for (int64_t q = 0; q < t.size; q++) {
        gs_screened screened = {(const float *)t.hits[q].products,
                                gs_panel_floats(shape, panels, 0), shape->bytes / 4,
                                t.hits[q].found};
        gs_candidates_take(reranker, t.queries[q], tile, &screened);
        if (screened.found) gs_int8_screen_judge(screen, t.queries[q]);
    }
}

void gs_int8_screen_piece(gs_int8_screen *screen, gs_reranker *reranker, gs_row_range tile,
                          gs_row_range next, gs_candidates *const *queries, int64_t count) {
    const gs_panel_shape *shape = &reranker->encoder.codec->shape;
    if (tile.rows == 0) return;
    gs_panel_run run = {tile.positions ? screen->packer.panels : gs_row_range_panels(tile),
                        gs_row_range_panel_count(tile), (uintptr_t)gs_row_range_panels(next), 0};
    int64_t steps = run.count * shape->groups / 2, groups = gs_ceil_div(count, GS_TILE_QUERIES);
    int64_t next_bytes = gs_min(gs_row_range_panel_count(next) * shape->bytes, GS_TILE_BYTES);
    run.ahead_step = (uintptr_t)gs_min(next_bytes / (steps * groups), 64);

    /* Groups are of even size, since a small one is slow. A group's survivors are taken after the
     * next is screened, which gives their buffers time to arrive. */
    int64_t least = count / groups, larger = count % groups;
    prefetch_queries(screen, queries, least + (larger > 0));
    group last = {queries, 0, NULL};
    for (int64_t t = 0; t < groups; t++) {
        group now = {last.queries + last.size, least + (t < larger), screen->hits[t % 2]};
        const gs_screen_query *codes[GS_TILE_QUERIES];
        for (int64_t q = 0; q < now.size; q++)
            codes[q] = &now.queries[q]->screen;
        if (t + 1 < groups)
            prefetch_queries(screen, now.queries + now.size, least + (t + 1 < larger));
        reranker->tier.screen(shape, &run, codes, (int)now.size, now.hits);
        run.ahead += run.ahead_step * (uintptr_t)steps;
        prefetch_survivors(screen, reranker->capacity, now);
        take(screen, reranker, tile, run.panels, last);
        last = now;
    }
    take(screen, reranker, tile, run.panels, last);
}

void gs_int8_screen_run(gs_int8_screen *screen, gs_reranker *reranker, gs_row_range tile,
                        gs_row_range next, gs_candidates *const *queries, int64_t count) {
    int64_t panels = gs_row_range_panel_count(tile);
    const gs_panel_shape *shape = &reranker->encoder.codec->shape;
    int64_t pieces = gs_ceil_div(panels * shape->bytes, GS_TILE_BYTES);
    int64_t step = gs_ceil_div(panels, pieces) * GS_PANEL_ROWS;
    for (int64_t done = 0; done < tile.rows; done += step) {
        gs_row_range piece = gs_row_range_part(tile, done, step);
        gs_row_range after =
            done + step < tile.rows ? gs_row_range_part(tile, done + step, step) : next;
        gs_int8_screen_piece(screen, reranker, gs_pack(&screen->packer, shape, piece, count), after,
                             queries, count);
    }
}
