/* The kernels that this processor runs. */
#ifndef GS_CPU_TIER_H
#define GS_CPU_TIER_H

#include "cpu/kernels/floats.h"

typedef struct gs_tier {
    const char *name;
    gs_screen_fn *screen; /* NULL: screen with OpenBLAS */
    gs_stream_fn *stream; /* NULL with screen */
    bool narrow_sums;     /* the screen sums in 16 bits, which limits the queries' codes */
    const gs_distance_kernels *distance;
    const gs_row_kernels *rows;
    const gs_product_kernels *product;
    const gs_rank_kernels *rank;
} gs_tier;

/* The named tier, or the fastest for NULL or "". Fails if this processor cannot run it. */
GS_NODISCARD gs_status gs_tier_find(const char *name, gs_tier *out, gs_error *err);

/* The tier that GSEARCH_CPU named when this was first called. */
GS_NODISCARD gs_status gs_tier_check(gs_error *err);
/* That tier, or the fastest if gs_tier_check fails. */
const gs_tier *gs_tier_get(void);

#endif
