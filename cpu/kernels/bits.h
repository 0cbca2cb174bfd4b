/* Estimating distances from bit panels, compiled for each instruction set. */
#ifndef GS_CPU_KERNELS_BITS_H
#define GS_CPU_KERNELS_BITS_H

#include "backend/backend.h"
#include "codec/kernels/kernels.h"

/* A query's residual as look-up tables: for each word, a line for the low nibbles and one for the
 * high. */
typedef struct gs_bit_tables {
    _Alignas(64) uint8_t lines[GS_MAX_BIT_DIM / 16][GS_LINE_BYTES];
    float offset; /* a product is twice the sum of a row's entries, less this */
} gs_bit_tables;

#define GS_BIT_RUN_ROWS 1024
#define GS_MOST_SPANS 4
/* Visits to one list that share a pass over its codes. The sums of more would not fit in registers.
 */
#define GS_VISITS_AT_ONCE 2

typedef struct gs_span {
    const uint8_t *start;
    int64_t lines;
} gs_span;

/* Up to GS_BIT_RUN_ROWS rows of one segment, and the codes that will be wanted later. A kernel asks
 * for those evenly as it goes, so that the wait for memory hides behind the arithmetic. */
typedef struct gs_bit_run {
    const uint8_t *panels;
    const uint64_t *skip;
    int32_t first, rows; /* first is its first row's place in the list */
    gs_span ahead[GS_MOST_SPANS];
    int64_t ahead_lines; /* in all of them */
} gs_bit_run;

typedef struct gs_bit_kernels {
    void (*prepare)(gs_bit_shape shape, const float *query, const float *anchor,
                    const gs_bit_weights *weights, gs_bit_tables *tables);
    /* For each of count visits, which have their tables in turn, it lowers the least and writes the
     * wanted rows to out. It returns how many those are. */
    int64_t (*estimate)(gs_bit_shape shape, const gs_bit_tables *tables, const gs_bit_run *run,
                        gs_bit_visit *const *visits, int count, gs_estimate *out);
} gs_bit_kernels;

extern const gs_bit_kernels GS_FOR_EACH_SET(gs_bit_kernels);

#endif
