/* Copying stored rows that lie on a disk into an index file. */
#include "index/file/row_copier.h"

#include "base/alloc.h"
#include "base/paging.h"
#include <errno.h>

/* A batch is enough to keep a fast disk busy, whether its rows are together or scattered. */
#define BATCH_BYTES (INT64_C(16) << 20)
#define BATCH_RUNS 4096

/* Rows that lie side by side in one page of the store. */
typedef struct row_run {
    const char *values;
    int64_t number, count;
} row_run;

struct gs_row_batch {
    int64_t rows, run_count;
    row_run runs[BATCH_RUNS];
};

gs_row_copier gs_row_copier_start(gs_file_sink *sink, gs_row_store *store, bool discards) {
    gs_row_copier copier = {sink, store, discards, gs_alloc_zeroed(1, sizeof(gs_row_batch)),
                            gs_alloc_zeroed(1, sizeof(gs_row_batch))};
    if (sink->status == GS_OK && (!copier.filling || !copier.asked))
        sink->status = gs_fail_nomem(sink->err, "the index file's rows");
    return copier;
}

/* Asks the disk for the batch that has been filled, and writes the one before it. */
static void advance(gs_row_copier *copier) {
    gs_file_sink *sink = copier->sink;
    gs_row_batch *next = copier->filling, *due = copier->asked;
    int64_t row_bytes = gs_row_store_table(copier->store)->row_bytes;
    for (int64_t i = 0; i < next->run_count; i++)
        gs_pages_ask(next->runs[i].values, next->runs[i].count * row_bytes);
    for (int64_t i = 0; i < due->run_count && sink->status == GS_OK; i++) {
        row_run run = due->runs[i];
        if (!gs_pages_read(run.values, run.count * row_bytes))
            sink->status = gs_fail_errno(sink->err, EIO, "cannot read the rows from the disk");
        gs_file_sink_write(sink, run.values, run.count * row_bytes);
        if (copier->discards) gs_row_store_discard(copier->store, run.number, run.count);
    }
    due->rows = due->run_count = 0;
    copier->filling = due;
    copier->asked = next;
}

void gs_row_copier_add(gs_row_copier *copier, gs_row_ref first, int64_t count) {
    gs_row_table table = gs_row_table_load(first.segment->store);
    int64_t batch_rows = gs_ceil_div(BATCH_BYTES, table.row_bytes);
    for (int64_t end = first.row + count; first.row < end && copier->sink->status == GS_OK;) {
        gs_row_batch *batch = copier->filling;
        int64_t number = gs_row_number(first);
        int64_t most = gs_min(end - first.row, batch_rows - batch->rows);
        void *values = gs_row_address(table, number);
        int64_t rows = gs_max(gs_row_store_run(first, most, &values), 1);
        batch->runs[batch->run_count++] = (row_run){values, number, rows};
        batch->rows += rows;
        first.row += rows;
        if (batch->rows == batch_rows || batch->run_count == BATCH_RUNS) advance(copier);
    }
}

void gs_row_copier_finish(gs_row_copier *copier) {
    for (int batch = 0; batch < 2 && copier->sink->status == GS_OK; batch++)
        advance(copier);
    gs_free(copier->filling);
    gs_free(copier->asked);
}
