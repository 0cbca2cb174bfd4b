/* What an index on a card keeps there. */
#ifndef GS_INDEX_WRITE_PLACEMENT_H
#define GS_INDEX_WRITE_PLACEMENT_H

#include "index/state.h"

/* Call it before a change that stores new_rows and makes codes for coded_rows, and before that has
 * reserved any. If the card lacks room for both, all the rows move to the host, and stay there. If
 * that is not enough, an IVF index gets new lists that have only bit codes, so rows change their
 * positions. It needs the writer lock, or an index that no other thread can see. No answer changes.
 */
GS_NODISCARD gs_status gs_place_rows(gs_index *index, const gs_work *work, int64_t new_rows,
                                     int64_t coded_rows, gs_error *err);

/* Moves the rows of an index on a card to the host, whatever room the card has. */
GS_NODISCARD gs_status gs_place_rows_on_host(gs_index *index, const gs_work *work, gs_error *err);

#endif
