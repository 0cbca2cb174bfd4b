/* Moving rows into segments and out again, a run of them to each thread. */
#include "backend/paged.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/paging.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "cpu/store/segment.h"

/* Rows are often scattered, so a read asks for the start of one that is this many ahead. */
#define ROWS_AHEAD 4
#define BYTES_AHEAD 512

typedef struct row_job {
    void (*step)(const struct row_job *job, gs_encoder *encoder, int64_t first, int64_t end);
    gs_view rows;
    const gs_row_ref *refs;
    const int64_t *ids;
    bool fills_store;
    char *scratch; /* an encoder's memory for each worker */
} row_job;

static void run_task(void *user, int64_t task, int worker) {
    const row_job *job = user;
    const gs_codec *codec = job->refs->segment->codec;
    int64_t count = job->rows.shape[0], step = gs_task_rows(codec->format.dim);
    gs_encoder encoder;
    gs_encoder_init(&encoder, gs_kernels_get(), codec, count,
                    job->scratch + (size_t)worker * gs_encoder_bytes(codec, count));
    job->step(job, &encoder, task * step, gs_min((task + 1) * step, count));
}

static gs_status run(const gs_call *call, row_job job, gs_error *err) {
    int64_t count = job.rows.shape[0], tasks = gs_ceil_div(count, gs_task_rows(job.rows.shape[1]));
    if (count == 0) return GS_OK;
    int threads = (int)gs_min(call->threads, tasks);
    job.scratch = gs_alloc_aligned(threads, gs_encoder_bytes(job.refs->segment->codec, count));
    if (!job.scratch) return gs_fail_nomem(err, "encoding rows");
    gs_pool_run(threads, tasks, run_task, &job);
    gs_free(job.scratch);
    return GS_OK;
}

static void write_rows(const row_job *job, gs_encoder *encoder, int64_t first, int64_t end) {
    gs_row_format format = encoder->codec->format;
    for (; first < end; first += encoder->batch) {
        const float *rows = (const float *)job->rows.data + first * format.dim;
        int64_t count = gs_min(encoder->batch, end - first);
        uint8_t *lanes[GS_MAX_ENCODE_BATCH];
        for (int64_t i = 0; i < count; i++) {
            gs_row_ref ref = job->refs[first + i];
            ref.segment->ids[ref.row] = job->ids[first + i];
            lanes[i] = gs_row_ref_lane(ref);
            if (job->fills_store && ref.segment->store)
                encoder->kernels.rows->pack(format.storage, rows + i * format.dim, format.dim,
                                            gs_row_ref_values(ref));
        }
        gs_encode_rows(encoder, rows, count, lanes);
    }
}

const float *gs_row_ref_read(const gs_encoder *encoder, gs_row_ref ref, float *buffer) {
    gs_row_format format = encoder->codec->format;
    if (ref.segment->borrowed && !gs_paged_ready_rows(&ref, 1, false))
        return memset(buffer, 0, (size_t)format.dim * sizeof *buffer);
    if (!gs_row_type_of(format)->rounds) return gs_row_ref_values(ref);
    if (ref.segment->store)
        encoder->kernels.rows->unpack(format.storage, gs_row_ref_values(ref), format.dim, buffer);
    else
        gs_decode_row(encoder, gs_row_ref_lane(ref), buffer);
    return buffer;
}

static void compute_keys(const gs_encoder *encoder, const float *query, float query_norm,
                         const gs_row_ref *refs, int64_t count, float *keys) {
    gs_row_format format = encoder->codec->format;
    const void *rows[GS_MOST_KEYS];
    for (int64_t i = 0; i < count; i++)
        gs_prefetch(refs[i].segment->ids + refs[i].row);
    if (gs_row_type_of(format)->is_code) {
        format.storage = GS_F32;
        for (int64_t i = 0; i < count; i++) {
            rows[0] = gs_row_ref_read(encoder, refs[i], encoder->centred);
            encoder->kernels.distance->keys(format, query, query_norm, rows, 1, keys + i);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++)
        rows[i] = gs_row_ref_values(refs[i]);
    encoder->kernels.distance->keys(format, query, query_norm, rows, count, keys);
}

void gs_row_refs_keys(const gs_encoder *encoder, const float *query, float query_norm,
                      const gs_row_ref *refs, int64_t count, float *keys) {
    gs_paging *paging = count > 0 ? refs->segment->paging : NULL;
    if (!paging) {
        compute_keys(encoder, query, query_norm, refs, count, keys);
        return;
    }
    double start = gs_seconds();
    if (gs_paged_ready_rows(refs, count, gs_paging_is_cold(paging)))
        compute_keys(encoder, query, query_norm, refs, count, keys);
    else
        memset(keys, 0, (size_t)count * sizeof *keys);
    gs_paging_note_read(paging, count, gs_row_bytes(encoder->codec->format), gs_seconds() - start);
}

static void read_rows(const row_job *job, gs_encoder *encoder, int64_t first, int64_t end) {
    const gs_row_table *store = job->refs->segment->store;
    int64_t dim = job->rows.shape[1];
    for (int64_t row = first; row < end; row++) {
        if (store && row + ROWS_AHEAD < end)
            gs_prefetch_bytes(gs_row_ref_values(job->refs[row + ROWS_AHEAD]),
                              (size_t)gs_min(store->row_bytes, BYTES_AHEAD));
        float *out = (float *)job->rows.data + row * dim;
        const float *values = gs_row_ref_read(encoder, job->refs[row], out);
        if (values != out) memcpy(out, values, (size_t)dim * sizeof *out);
    }
}

gs_status gs_cpu_write(const gs_call *call, gs_view rows, const int64_t *ids,
                       const gs_row_ref *refs, bool are_new, gs_error *err) {
    return run(call, (row_job){write_rows, rows, refs, ids, are_new, NULL}, err);
}

gs_status gs_cpu_read(const gs_call *call, const gs_row_ref *refs, gs_view rows, gs_error *err) {
    gs_paging *paging = rows.shape[0] > 0 ? refs->segment->paging : NULL;
    if (paging && !gs_paged_ready_rows(refs, rows.shape[0], true))
        return gs_paging_status(paging, err);
    return run(call, (row_job){read_rows, rows, refs, NULL, false, NULL}, err);
}
