/* Listing the lists' rows, to read them somewhere else. */
#ifndef GS_INDEX_LISTS_ROW_REFS_H
#define GS_INDEX_LISTS_ROW_REFS_H

#include "index/lists/inverted_lists.h"
#include "index/rows/row_reader.h"

/* Rows of the lists, with their ids, until the next change. */
typedef struct gs_row_refs {
    gs_row_ref *refs;
    int64_t *ids, *lists;
    int64_t count;
    bool unchecked; /* as in gs_inverted_lists */
    gs_disk *disk;  /* NULL unless the three arrays are in */
    gs_disk_file file;
} gs_row_refs;

/* Makes room for this many rows, and holds none. Release it whatever the outcome. */
GS_NODISCARD gs_status gs_row_refs_reserve(gs_row_refs *stored, int64_t rows, gs_error *err);
/* Appends the rows of a segment that are not hidden. */
void gs_row_refs_append(gs_row_refs *stored, const gs_segment_view *view, int64_t list);
/* Every row that is not removed, list by list. */
GS_NODISCARD gs_status gs_inverted_lists_refs(const gs_inverted_lists *inverted, gs_row_refs *out,
                                              gs_error *err);
/* The same for training, which holds two sets of codes meanwhile. So if the rows are on a disk, a
 * long list of them goes there too. */
GS_NODISCARD gs_status gs_inverted_lists_training_refs(const gs_inverted_lists *inverted,
                                                       gs_row_refs *out, gs_error *err);
gs_row_reader gs_row_refs_reader(const gs_row_refs *stored, const gs_work *work,
                                 gs_row_format format);
void gs_row_refs_release(gs_row_refs *stored);

#endif
