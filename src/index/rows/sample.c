/* Drawing rows at random. */
#include "index/rows/sample.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/sort.h"
#include "index/rows/segments.h"
#include "view/view.h"

/* An index on disk keeps a sample for k-means there too, if it has more bytes than this. */
#define MOST_HEAP_BYTES (INT64_C(32) << 20)

typedef struct draw {
    gs_row_reader *readers;
    int reader_count;
    uint64_t seed, flip;
} draw;

static int64_t id_at(const gs_row_reader *reader, int64_t row) {
    return reader->ids ? reader->ids[row] : row;
}

/* Counts the rows whose key is at most highest, and lists them if there is a place for that. A
 * row's number counts on through the readers. */
static int64_t collect(const draw *from, uint64_t highest, gs_pair *out) {
    int64_t found = 0, number = 0;
    for (int f = 0; f < from->reader_count; f++) {
        for (int64_t row = 0; row < from->readers[f].count; row++, number++) {
            uint64_t key = gs_sample_key(from->seed, id_at(&from->readers[f], row)) ^ from->flip;
            if (key > highest) continue;
            if (out) out[found] = (gs_pair){key, number};
            found++;
        }
    }
    return found;
}

/* Gives pairs of (row number, place in the sample), by rising row number. */
static gs_status choose(const draw *from, int64_t count, gs_pair **out, gs_error *err) {
    int64_t total = 0, found;
    for (int f = 0; f < from->reader_count; f++)
        total += from->readers[f].count;
    uint64_t highest;
    for (int64_t aim = count + count / 8 + 64;; aim *= 2) {
        highest =
            aim >= total ? UINT64_MAX : UINT64_MAX / (uint64_t)gs_max(total, 1) * (uint64_t)aim;
        found = collect(from, highest, NULL);
        if (found >= count) break;
    }
    gs_pair *pairs = *out = gs_alloc(found, sizeof *pairs);
    if (!pairs) return gs_fail_nomem(err, "a sample");
    collect(from, highest, pairs);
    gs_status status = gs_pairs_sort(pairs, found, err);
    if (status != GS_OK) return status;
    for (int64_t i = 0; i < count; i++)
        pairs[i] = (gs_pair){(uint64_t)pairs[i].value, i};
    return gs_pairs_sort(pairs, count, err);
}

/* Fills a sample that has no ids yet, and rows only if they are on a card or a disk. */
static gs_status fill(gs_row_reader *readers, int reader_count, uint64_t seed, gs_sample_end end,
                      int64_t count, gs_sample *out, gs_error *err) {
    int64_t dim = readers[0].format.dim;
    draw from = {readers, reader_count, seed, end == GS_SAMPLE_HELD_OUT ? UINT64_MAX : 0};
    gs_pair *pairs = NULL;
    int64_t *positions = gs_alloc(count, sizeof *positions), *to = gs_alloc(count, sizeof *to);
    if (!out->card && !out->disk)
        out->rows = gs_view_matrix(gs_alloc_aligned(count, (size_t)dim * sizeof(float)), GS_F32,
                                   count, dim);
    out->ids = gs_alloc(count, sizeof *out->ids);
    gs_status status = positions && to && out->rows.data && out->ids
                           ? choose(&from, count, &pairs, err)
                           : gs_fail_nomem(err, "a sample");

    int64_t next = 0, first = 0;
    for (int f = 0; status == GS_OK && f < reader_count; first += readers[f++].count) {
        int64_t picks = 0;
        for (; next < count && (int64_t)pairs[next].key < first + readers[f].count;
             next++, picks++) {
            positions[picks] = (int64_t)pairs[next].key - first;
            to[picks] = pairs[next].value;
            out->ids[to[picks]] = id_at(&readers[f], positions[picks]);
        }
        if (picks > 0)
            status = gs_row_reader_pick(&readers[f], positions, to, picks, out->rows, err);
    }
    gs_free(pairs);
    gs_free(positions);
    gs_free(to);
    return status;
}

gs_status gs_sample_draw(gs_row_reader *readers, int reader_count, uint64_t seed, gs_sample_end end,
                         int64_t count, gs_sample *out, gs_error *err) {
    *out = (gs_sample){0};
    return fill(readers, reader_count, seed, end, count, out, err);
}

gs_status gs_sample_draw_resident(gs_row_reader *readers, int reader_count, uint64_t seed,
                                  int64_t count, gs_sample *out, gs_error *err) {
    const gs_call *call = &readers->work->call;
    gs_context *context = call->context;
    int64_t dim = readers->format.dim, bytes;
    *out = (gs_sample){0};
    /* Under a cap, the core has a quarter of it. */
    if (context->backend->build && gs_checked_mul(count, dim * (int64_t)sizeof(float), &bytes) &&
        (!call->scratch_bytes || (size_t)bytes <= call->scratch_bytes / 4)) {
        void *memory;
        gs_error reason;
        gs_status status = context->backend->alloc(context, (size_t)bytes, &memory, &reason);
        if (status == GS_OK) {
            out->rows = gs_view_on(gs_view_matrix(memory, GS_F32, count, dim), context->device);
            out->card = context;
        } else if (status != GS_ERR_NOMEM) {
            if (err) *err = reason;
            return status;
        }
    }
    gs_status status = GS_OK;
    if (!out->card && readers->work->disk &&
        count * dim * (int64_t)sizeof(float) > MOST_HEAP_BYTES) {
        out->disk = readers->work->disk;
        status = gs_disk_map(out->disk, (size_t)(count * dim) * sizeof(float), &out->file, err);
        out->rows = gs_view_matrix(out->file.data, GS_F32, count, dim);
    }
    if (status == GS_OK)
        status = fill(readers, reader_count, seed, GS_SAMPLE_TRAINING, count, out, err);
    gs_disk_file_read_ahead(&out->file);
    return status;
}

void gs_sample_release(gs_sample *sample) {
    if (sample->card)
        sample->card->backend->release(sample->card, sample->rows.data);
    else if (sample->disk)
        gs_disk_unmap(sample->disk, &sample->file);
    else
        gs_free(sample->rows.data);
    gs_free(sample->ids);
    *sample = (gs_sample){0};
}

gs_status gs_sample_fit_codec(gs_row_reader *reader, int64_t count, gs_codec **out, gs_error *err) {
    const gs_call *call = &reader->work->call;
    gs_sample sample;
    gs_status status = gs_sample_draw(reader, 1, 0, GS_SAMPLE_TRAINING, count, &sample, err);
    gs_codec_plan plan = {.format = reader->format,
                          .sample = sample.rows,
                          .rows = reader->count,
                          .scanned = reader->count};
    if (status == GS_OK) status = gs_call_fit_codec(call, &plan, out, err);
    gs_sample_release(&sample);
    return status;
}
