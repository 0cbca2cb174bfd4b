/* Rows gathered a few at a time, with all that goes beside them. A zeroed store is empty. */
#ifndef GS_FORMATS_READ_ROW_STORE_H
#define GS_FORMATS_READ_ROW_STORE_H

#include "base/buffer.h"
#include "base/mapping.h"
#include "formats/input.h"

/* A text for each row. */
typedef struct gs_text_list {
    gs_buffer spans, text;
} gs_text_list;

GS_NODISCARD gs_status gs_text_list_add(gs_text_list *list, gs_label text, gs_error *err);
/* NULL if it is empty. Nothing may be added afterwards. */
const gs_label *gs_text_list_show(gs_text_list *list);

typedef struct gs_row_store {
    int64_t count;
    gs_buffer values, ids, distances;
    gs_text_list labels, string_ids, metadata;
    /* Values that have moved to an unnamed temporary file. */
    size_t spilled, discarded;
    int spill_fd;
    bool spill_open;
    bool cannot_spill; /* as in a read-only container, where the values stay in memory */
    gs_mapping mapping;
} gs_row_store;

/* Empties a store that has not spilled, and keeps its memory. */
void gs_row_store_clear(gs_row_store *store);
/* Copies rows in. Past a few megabytes, the values go to a temporary file. */
GS_NODISCARD gs_status gs_row_store_add(gs_row_store *store, const gs_input_rows *rows,
                                        gs_buffer *scratch, gs_error *err);
/* Shows what the store holds. Nothing may be added afterwards, until it is cleared. */
GS_NODISCARD gs_status gs_row_store_show(gs_row_store *store, const gs_input_info *info,
                                         gs_input_rows *rows, gs_error *err);
/* Frees the disk space of the first bytes of values that have been shown. They become zeros. */
void gs_row_store_discard_values(gs_row_store *store, size_t bytes);
void gs_row_store_release(gs_row_store *store);

#endif
