/* Listing a layout's rows, to feed them somewhere else. */
#include "index/stored.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/error.h"

gs_status gs_stored_reserve(gs_stored *stored, int64_t rows, gs_error *err) {
    *stored = (gs_stored){.slots = gs_alloc(rows, sizeof(gs_slot) + 2 * sizeof(int64_t))};
    if (!stored->slots) return gs_fail_nomem(err, "a list of rows");
    stored->ids = (int64_t *)(stored->slots + rows);
    stored->lists = stored->ids + rows;
    return GS_OK;
}

void gs_stored_append(gs_stored *stored, const gs_segment *segment, int64_t list) {
    for (int64_t first = 0; first < segment->rows; first += 64) {
        uint64_t shown = segment->skip ? ~segment->skip[first / 64] : UINT64_MAX;
        shown &= UINT64_MAX >> gs_max(first + 64 - segment->rows, 0);
        for (; shown; shown &= shown - 1) {
            int64_t row = first + __builtin_ctzll(shown);
            stored->slots[stored->count] = (gs_slot){segment->extent, row};
            stored->ids[stored->count] = segment->extent->ids[row];
            stored->lists[stored->count++] = list;
        }
    }
}

gs_status gs_layout_list_rows(const gs_layout *layout, gs_stored *out, gs_error *err) {
    gs_status status = gs_stored_reserve(out, layout->rows, err);
    out->unchecked = layout->unchecked;
    for (int64_t l = 0; status == GS_OK && l < layout->list_count; l++)
        for (int64_t b = 0; b < layout->lists[l].count; b++)
            gs_stored_append(out, &layout->lists[l].segments[b], l);
    return status;
}

gs_feed gs_stored_feed(const gs_stored *stored, const gs_work *work, gs_row_format format) {
    gs_feed feed =
        gs_feed_of_slots(work, format, &work->call, stored->slots, stored->ids, stored->count);
    feed.lists = stored->lists;
    if (stored->unchecked) feed.admitted = 0;
    return feed;
}

void gs_stored_release(gs_stored *stored) {
    gs_release(stored->slots);
    *stored = (gs_stored){0};
}
