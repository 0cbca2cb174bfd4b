/* Reading the segments of a scan job. */
#ifndef GS_BACKEND_SEGMENT_H
#define GS_BACKEND_SEGMENT_H

#include "backend/backend.h"

static inline bool gs_segment_hides(const gs_segment *segment, int64_t row) {
    return segment->skip && (segment->skip[row / 64] >> row % 64 & 1);
}

/* The rows of count lists, the hidden ones included. */
static inline int64_t gs_segment_lists_rows(const gs_segment_list *lists, int64_t count) {
    int64_t rows = 0;
    for (int64_t l = 0; l < count; l++)
        for (int64_t s = 0; s < lists[l].count; s++)
            rows += lists[l].segments[s].rows;
    return rows;
}

#endif
