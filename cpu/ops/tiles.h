/* Computing the tiles of a stage on one thread. */
#ifndef GS_CPU_OPS_TILES_H
#define GS_CPU_OPS_TILES_H

#include "cpu/ops/schedule.h"

/* One thread's state. */
typedef struct gs_tile_worker {
    const gs_program *program;
    void **addresses; /* of each buffer */
    char *memory;     /* gs_tile_memory bytes, aligned to 64 */
    /* The range of axis 0 to run. A local buffer starts at first_row. */
    int64_t first_row, rows;
    int fault; /* a step of the program that failed, or -1 */
} gs_tile_worker;

size_t gs_tile_memory(const gs_schedule *schedule);
void gs_tiles_run(const gs_schedule *schedule, gs_tile_worker *worker, int64_t first, int64_t end);

#endif
