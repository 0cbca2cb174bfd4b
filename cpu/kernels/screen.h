/* The int8 screen: the two kernels that each SIMD tier provides for the panels of codec/codec.h. */
#ifndef GS_CPU_KERNELS_SCREEN_H
#define GS_CPU_KERNELS_SCREEN_H

#include "codec/bound.h"

/* The most panels and queries in one call of a kernel. */
#define GS_SCREEN_PANELS 64
#define GS_SCREEN_ROWS 1024
#define GS_TILE_QUERIES 6

/* Lanes of a last panel that lie past its segment are loaded while a writer may be filling them.
 * They are computed apart from the others and then dropped, which ThreadSanitizer cannot see. */
#define GS_READS_SPARE_LANES __attribute__((no_sanitize("thread")))

typedef struct gs_screen_query {
    gs_weights weights;
    const int8_t *codes; /* [groups * 4] */
    /* What the rows' + 128 adds to a sum, negated: with narrow sums two int16 for each chunk, one
     * for each 16-bit lane; otherwise one int32. */
    const int32_t *starts;
} gs_screen_query;

/* A kernel stores every panel's products. That spares it a branch that could not be predicted, and
 * stores whose addresses wait on the arithmetic. */
typedef struct gs_screen_hits {
    _Alignas(64) float products[GS_SCREEN_PANELS][GS_PANEL_ROWS]; /* t of each row */
    uint64_t found; /* bit p: panel p may hold a survivor */
} gs_screen_hits;

/* Panels to screen, and the bytes that will be wanted next. The kernel asks for those evenly as it
 * goes, so that the wait for memory hides behind the arithmetic. They are never read. */
typedef struct gs_panel_run {
    const uint8_t *panels;
    int64_t count;
    uintptr_t ahead;
    uintptr_t ahead_step; /* how far ahead moves for each two lines of codes */
} gs_panel_run;

/* Screens a run for query_count queries, and fills hits[query_count]. */
typedef void gs_screen_fn(const gs_panel_shape *shape, const gs_panel_run *run,
                          const gs_screen_query *const *queries, int query_count,
                          gs_screen_hits *hits);

/* Asks for a line in the L2 cache. The address is a number since it may pass the end of a block. */
__attribute__((always_inline)) static inline void gs_look_ahead(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr): above */
}

/* The places that a lone query's panels are read from at once. To measure it again, time single
 * queries with `gsearch bench --batch 1` on rows far larger than the cache. */
#define GS_STREAMS 6

/* For one query, fills products[i] with t of each row of panels[i]. Stream s is the length panels
 * from s * length on. */
typedef void gs_stream_fn(const gs_panel_shape *shape, const uint8_t *const *panels, int64_t length,
                          const gs_screen_query *query, float (*products)[GS_PANEL_ROWS]);

/* Bytes ahead of the current line that are asked for, since a block outgrows the L1 cache. */
#define GS_AHEAD_BYTES 1024

/* Gives the i-th panel of each stream. The next may lie anywhere, so its start is asked for. */
static inline void gs_stream_panels(const uint8_t *const *panels, int64_t length, int64_t i,
                                    const uint8_t *out[GS_STREAMS]) {
    for (int s = 0; s < GS_STREAMS; s++) {
        out[s] = panels[s * length + i];
        for (int line = 0; i + 1 < length && line < 3; line++)
            __builtin_prefetch(panels[s * length + i + 1] + (size_t)line * GS_LINE_BYTES);
    }
}

gs_screen_fn gs_screen_i8_avx2, gs_screen_i8_avx512, gs_screen_i8_avx512bw, gs_screen_i8_neon;
gs_stream_fn gs_stream_i8_avx2, gs_stream_i8_avx512, gs_stream_i8_avx512bw, gs_stream_i8_neon;

/* Calls an inline tile function with count as a constant, so that its sums stay in registers. */
/* clang-format off */
#define GS_FOR_TILE_SIZE(tile, count, ...)                                                         \
    ((count) == 6   ? tile(6, __VA_ARGS__) : (count) == 5 ? tile(5, __VA_ARGS__)                   \
     : (count) == 4 ? tile(4, __VA_ARGS__) : (count) == 3 ? tile(3, __VA_ARGS__)                   \
     : (count) == 2 ? tile(2, __VA_ARGS__) : tile(1, __VA_ARGS__))
/* clang-format on */

#endif
