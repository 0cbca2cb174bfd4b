/* Checking ids that came from a file. */
#ifndef GS_INDEX_ID_CHECK_H
#define GS_INDEX_ID_CHECK_H

#include "index/layout.h"

/* For a layout with no removed rows.
 * Errors: GS_ERR_FORMAT for an id that is negative, repeated or above largest. */
GS_NODISCARD gs_status gs_layout_check_ids(const gs_layout *layout, int64_t largest, gs_error *err);

#endif
