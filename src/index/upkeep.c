/* What an index does for itself after a change. */
#include "index/upkeep.h"

#include "base/alloc.h"
#include "index/build.h"
#include "index/split.h"
#include "index/stored.h"

/* A block is rewritten once this share of it is removed rows. */
#define WASTE_DIVISOR 6
/* A list with more blocks than this, the large ones apart, has its last few joined. */
#define MOST_SMALL_BLOCKS 4

static int64_t live_rows(const gs_list *list, int64_t block) {
    return list->segments[block].rows - list->blocks[block].removed;
}

static bool is_small(const gs_list *list, int64_t block) {
    return list->segments[block].extent->capacity < GS_BLOCK_ROWS / 2;
}

/* Joins small blocks from the end for as long as each is no larger than those after it together,
 * so that a row is rewritten only when its block at least doubles. Returns the first to join. */
static int64_t first_to_join(const gs_list *list) {
    int64_t small = 0, first = list->count, joined = 0, rows = 0;
    for (int64_t b = 0; b < list->count; b++)
        small += is_small(list, b);
    for (int64_t b = list->count - 1; small > MOST_SMALL_BLOCKS && b >= 0; b--) {
        if (!is_small(list, b)) continue;
        if (joined >= 3 && live_rows(list, b) > rows) break;
        rows += live_rows(list, b);
        joined++;
        first = b;
    }
    return first;
}

/* Counts the blocks of the touched lists that are due, and their rows; lists them if asked. */
static int64_t find_untidy(const gs_layout *layout, const gs_edit *edit, gs_place *out,
                           int64_t *rows) {
    int64_t count = 0;
    *rows = 0;
    for (int64_t t = 0; t < edit->touched_count; t++) {
        int64_t number = edit->touched[t].number;
        const gs_list *list = &layout->lists[number];
        for (int64_t b = 0, first = first_to_join(list); b < list->count; b++) {
            bool wasteful = list->blocks[b].removed * WASTE_DIVISOR > list->segments[b].rows;
            if (!wasteful && !(b >= first && is_small(list, b))) continue;
            if (out) out[count] = (gs_place){.list = (int32_t)number, .block = (int32_t)b};
            count++;
            *rows += live_rows(list, b);
        }
    }
    return count;
}

static void compact(gs_index *index, const gs_work *work, const gs_edit *after) {
    gs_layout *layout = index->layout;
    int64_t rows, count = find_untidy(layout, after, NULL, &rows);
    if (count == 0) return;
    gs_place *blocks = gs_alloc(count, sizeof *blocks);
    gs_stored stored = {0};
    if (blocks && gs_stored_reserve(&stored, rows, NULL) == GS_OK) {
        count = find_untidy(layout, after, blocks, &rows);
        for (int64_t i = 0; i < count; i++)
            gs_stored_append(&stored, &layout->lists[blocks[i].list].segments[blocks[i].block],
                             blocks[i].list);
        gs_feed feed = gs_stored_feed(&stored, work, index->format);
        gs_edit_request request = {
            .feeds = &feed, .feed_count = 1, .dropped = blocks, .dropped_count = count};
        gs_pending pending = gs_pending_begin(index, work);
        if (gs_edit_prepare(&pending.edit, work, layout, &request, NULL) == GS_OK)
            gs_pending_commit(&pending);
        gs_pending_release(&pending);
        gs_feed_release(&feed);
    }
    gs_stored_release(&stored);
    gs_release(blocks);
}

static bool chooses_lists(const gs_index *index) {
    return index->layout->centroids && !index->fixed_lists && !index->history.pinned;
}

/* Returns whether it replaced the layout. */
static bool shrink(gs_index *index, const gs_work *work) {
    int64_t rows = index->layout->rows;
    if (!chooses_lists(index) || rows == 0 || rows >= index->history.trained_rows / 4) return false;
    gs_pending pending = gs_pending_begin(index, work);
    bool trained = gs_pending_train(&pending, NULL, gs_lists_for(rows), NULL) == GS_OK;
    if (trained) gs_pending_commit(&pending);
    gs_pending_release(&pending);
    return trained;
}

static void split(gs_index *index, const gs_work *work) {
    if (!chooses_lists(index) || index->history.until_split > 0) return;
    gs_pending pending = gs_pending_begin(index, work);
    gs_split prepared = {0};
    if (gs_split_prepare(&prepared, &pending) == GS_OK) {
        pending.history.until_split = index->layout->rows / 32 + 1;
        gs_count_down(&pending.history.until_calibration, prepared.moved.count);
        gs_pending_commit(&pending);
        compact(index, work, &pending.edit);
    }
    gs_pending_release(&pending);
    gs_split_release(&prepared);
}

static void calibrate(gs_index *index, const gs_work *work) {
    if (!index->layout->centroids || index->history.until_calibration > 0) return;
    gs_pending pending = gs_pending_begin(index, work);
    if (gs_pending_calibrate(&pending, NULL) == GS_OK) gs_pending_commit(&pending);
    gs_pending_release(&pending);
}

void gs_upkeep(const gs_pending *change) {
    /* The change stands, so there is nothing left to cancel. */
    gs_work work = *change->work;
    work.progress = (gs_progress){0};
    if (shrink(change->index, &work)) return;
    compact(change->index, &work, &change->edit);
    split(change->index, &work);
    calibrate(change->index, &work);
}
