/* Listing a layout's rows, to feed them somewhere else. */
#ifndef GS_INDEX_STORED_H
#define GS_INDEX_STORED_H

#include "index/feed.h"
#include "index/layout.h"

/* Rows of a layout, with their ids, until the next change. */
typedef struct gs_stored {
    gs_slot *slots;
    int64_t *ids, *lists;
    int64_t count;
    bool unchecked; /* as in gs_layout */
} gs_stored;

/* Makes room for this many rows, and holds none. Release it whatever the outcome. */
GS_NODISCARD gs_status gs_stored_reserve(gs_stored *stored, int64_t rows, gs_error *err);
/* Appends the rows of a segment that are not hidden. */
void gs_stored_append(gs_stored *stored, const gs_segment *segment, int64_t list);
/* Every row that is not removed, list by list. */
GS_NODISCARD gs_status gs_layout_list_rows(const gs_layout *layout, gs_stored *out, gs_error *err);
gs_feed gs_stored_feed(const gs_stored *stored, const gs_work *work, gs_row_format format);
void gs_stored_release(gs_stored *stored);

#endif
