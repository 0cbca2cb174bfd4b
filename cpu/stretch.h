/* The rows that a screen takes at once. */
#ifndef GS_CPU_STRETCH_H
#define GS_CPU_STRETCH_H

#include "backend/segment.h"
#include "cpu/extent.h"

/* Rows of a segment, from the start of a panel. They are consecutive unless they were packed. */
typedef struct gs_stretch {
    const gs_segment *segment;
    int64_t first, rows;
    const uint16_t *places; /* NULL, or the i-th row is first + places[i] and none is hidden */
} gs_stretch;

/* Up to this many rows from start on, of a block that is not packed. */
static inline gs_stretch gs_stretch_part(gs_stretch block, int64_t start, int64_t rows) {
    return (gs_stretch){block.segment, block.first + start, gs_min(rows, block.rows - start), NULL};
}

static inline gs_stretch gs_stretch_of(const gs_segment *segment, int64_t first, int64_t rows) {
    return gs_stretch_part((gs_stretch){segment, 0, segment->rows, NULL}, first, rows);
}

static inline gs_slot gs_stretch_slot(gs_stretch block, int64_t i) {
    return (gs_slot){block.segment->extent, block.first + (block.places ? block.places[i] : i)};
}

static inline int64_t gs_stretch_panel_count(gs_stretch block) {
    return gs_ceil_div(block.rows, GS_PANEL_ROWS);
}

/* The codes in the extent. */
static inline const uint8_t *gs_stretch_panels(gs_stretch block) {
    return gs_slot_lane((gs_slot){block.segment->extent, block.first});
}

static inline const uint64_t *gs_stretch_mask(gs_stretch block) {
    return block.places ? NULL : block.segment->skip;
}

/* A bit for each lane that is masked or lies past the block, in the panel that begins at start. */
static inline uint32_t gs_hidden_lanes(gs_stretch block, int64_t start) {
    const uint64_t *skip = gs_stretch_mask(block);
    int64_t row = block.first + start;
    uint32_t hidden = skip ? (uint32_t)(skip[row / 64] >> row % 64) : 0;
    if (block.rows - start < GS_PANEL_ROWS) hidden |= ~0u << (block.rows - start);
    return hidden & 0xffff;
}

#endif
