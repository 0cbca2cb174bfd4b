/* Listing the lists' rows, to read them somewhere else. */
#include "index/lists/row_refs.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/error.h"

#define BYTES_A_ROW (sizeof(gs_row_ref) + 2 * sizeof(int64_t))
/* A shorter list is not worth a file. */
#define LEAST_ROWS_ON_DISK 8192

static void lay_out(gs_row_refs *stored, void *memory, int64_t rows) {
    stored->refs = memory;
    stored->ids = (int64_t *)(stored->refs + rows);
    stored->lists = stored->ids + rows;
}

gs_status gs_row_refs_reserve(gs_row_refs *stored, int64_t rows, gs_error *err) {
    *stored = (gs_row_refs){0};
    void *memory = gs_alloc(rows, BYTES_A_ROW);
    if (!memory) return gs_fail_nomem(err, "a list of rows");
    lay_out(stored, memory, rows);
    return GS_OK;
}

void gs_row_refs_append(gs_row_refs *stored, const gs_segment_view *view, int64_t list) {
    for (int64_t first = 0; first < view->rows; first += 64) {
        uint64_t shown = view->skip ? ~view->skip[first / 64] : UINT64_MAX;
        shown &= UINT64_MAX >> gs_max(first + 64 - view->rows, 0);
        for (; shown; shown &= shown - 1) {
            int64_t row = first + __builtin_ctzll(shown);
            stored->refs[stored->count] = (gs_row_ref){view->segment, row};
            stored->ids[stored->count] = view->segment->ids[row];
            stored->lists[stored->count++] = list;
        }
    }
}

static void append_all(gs_row_refs *stored, const gs_inverted_lists *inverted) {
    stored->unchecked = inverted->unchecked;
    for (int64_t l = 0; l < inverted->list_count; l++)
        for (int64_t b = 0; b < inverted->lists[l].count; b++)
            gs_row_refs_append(stored, &inverted->lists[l].views[b], l);
}

gs_status gs_inverted_lists_refs(const gs_inverted_lists *inverted, gs_row_refs *out,
                                 gs_error *err) {
    gs_status status = gs_row_refs_reserve(out, inverted->rows, err);
    if (status == GS_OK) append_all(out, inverted);
    return status;
}

gs_status gs_inverted_lists_training_refs(const gs_inverted_lists *inverted, gs_row_refs *out,
                                          gs_error *err) {
    gs_disk *disk = gs_row_store_disk(inverted->store);
    if (!disk || inverted->rows < LEAST_ROWS_ON_DISK)
        return gs_inverted_lists_refs(inverted, out, err);
    *out = (gs_row_refs){.disk = disk};
    gs_status status = gs_disk_map(disk, (size_t)inverted->rows * BYTES_A_ROW, &out->file, err);
    if (status != GS_OK) return status;
    gs_disk_file_read_ahead(&out->file);
    lay_out(out, out->file.data, inverted->rows);
    append_all(out, inverted);
    return GS_OK;
}

gs_row_reader gs_row_refs_reader(const gs_row_refs *stored, const gs_work *work,
                                 gs_row_format format) {
    gs_row_reader reader =
        gs_row_reader_of_refs(work, format, &work->call, stored->refs, stored->ids, stored->count);
    reader.lists = stored->lists;
    if (stored->unchecked) reader.validated = 0;
    return reader;
}

void gs_row_refs_release(gs_row_refs *stored) {
    if (stored->disk)
        gs_disk_unmap(stored->disk, &stored->file);
    else
        gs_free(stored->refs);
    *stored = (gs_row_refs){0};
}
