/* Closing up the rows of a masked or sampled block, so that a screen spends nothing on the rest. */
#ifndef GS_CPU_PACK_H
#define GS_CPU_PACK_H

#include "cpu/stretch.h"

#define GS_FEWEST_QUERIES_TO_PACK 12

typedef struct gs_packer {
    uint8_t *panels; /* room for all but one of a block's, since packing always saves one */
    uint16_t places[GS_SCREEN_ROWS];
} gs_packer;

/* The block's visible rows, listed in places. Their codes stay where they are. */
gs_stretch gs_visible_rows(gs_stretch block, uint16_t places[GS_SCREEN_ROWS]);

/* Returns the block's visible rows, with their codes in packer->panels, if that pays for this many
 * queries. Otherwise returns the block as it is. */
gs_stretch gs_pack(gs_packer *packer, const gs_panel_shape *shape, gs_stretch block,
                   int64_t queries);

/* Packs every stride-th row of a stretch of under 2^16, but for the hidden ones. They must fit. */
gs_stretch gs_pack_every(gs_packer *packer, const gs_panel_shape *shape, gs_stretch rows,
                         int64_t stride);

#endif
