/* Copying stored rows that lie on a disk into an index file.
 *
 * Touching such rows one by one would wait for the disk at every page. So they are queued in
 * batches, and the disk reads one batch while the one before it is written. */
#ifndef GS_INDEX_FILE_ROW_COPIER_H
#define GS_INDEX_FILE_ROW_COPIER_H

#include "index/file/sink.h"
#include "index/rows/store.h"

typedef struct gs_row_batch gs_row_batch;

typedef struct gs_row_copier {
    gs_file_sink *sink; /* which also takes any failure */
    gs_row_store *store;
    bool discards; /* the store gives up each row once it is written */
    gs_row_batch *filling, *asked;
} gs_row_copier;

/* The store is on the CPU. Call gs_row_copier_finish whatever the outcome. */
gs_row_copier gs_row_copier_start(gs_file_sink *sink, gs_row_store *store, bool discards);
/* Queues count rows of a segment from first on, none of them removed. */
void gs_row_copier_add(gs_row_copier *copier, gs_row_ref first, int64_t count);
void gs_row_copier_finish(gs_row_copier *copier);

#endif
