/* Screening blocks for one query, where the wait for memory is the whole cost.
 *
 * A core reads far faster from several places at once than from one. So blocks are queued, and
 * their panels are then dealt out as equal streams that the kernel reads side by side. */
#ifndef GS_CPU_LONE_H
#define GS_CPU_LONE_H

#include "cpu/hunt.h"

#define GS_LONE_PANELS (GS_STREAMS * GS_SCREEN_PANELS)
#define GS_LONE_BLOCKS 64

typedef struct gs_lone {
    int64_t block_count, panel_count;
    gs_stretch blocks[GS_LONE_BLOCKS];
    const uint8_t *panels[GS_LONE_PANELS];
    _Alignas(64) float products[GS_LONE_PANELS][GS_PANEL_ROWS];
} gs_lone;

static inline bool gs_lone_has_room(const gs_lone *lone, gs_stretch block) {
    return lone->block_count < GS_LONE_BLOCKS &&
           lone->panel_count + gs_stretch_panel_count(block) <= GS_LONE_PANELS;
}

void gs_lone_queue(gs_lone *lone, const gs_panel_shape *shape, gs_stretch block);
/* Screens the queued blocks, and gives them to the hunt in their order. */
void gs_lone_flush(gs_lone *lone, gs_hunter *hunter, gs_hunt *hunt);

#endif
