/* Finding an index's rows by their ids, without the id map where that can be done. */
#ifndef GS_INDEX_LISTS_FIND_ROWS_H
#define GS_INDEX_LISTS_FIND_ROWS_H

#include "index/state.h"

/* Writes the positions of the ids that are present, in their order, and sets found to their number.
 * It needs the shared lock or the writer lock. */
GS_NODISCARD gs_status gs_index_find_rows(const gs_index *index, const int64_t *ids, int64_t count,
                                          gs_row_position *positions, int64_t *found,
                                          gs_error *err);

#endif
