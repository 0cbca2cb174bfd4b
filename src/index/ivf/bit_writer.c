/* Giving rows their bit codes. A card makes the same codes itself, as it writes the rows. */
#include "index/ivf/bit_writer.h"

#include "backend/build.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "codec/encode.h"

typedef struct bit_job {
    const gs_centroids *centroids;
    gs_listed_rows listed;
} bit_job;

static void fill_rows(void *user, int64_t task, int worker) {
    (void)worker;
    const bit_job *job = user;
    const gs_listed_rows *listed = &job->listed;
    const gs_anchors *anchors = &job->centroids->anchors;
    int64_t dim = anchors->format.dim, step = gs_task_rows(dim);
    _Alignas(64) float work[GS_MAX_BIT_DIM];
    for (int64_t i = task * step; i < gs_min((task + 1) * step, listed->rows.shape[0]); i++) {
        int64_t list = listed->lists[i * listed->list_stride];
        gs_row_ref ref = listed->refs[i];
        /* A panel is cold, and takes a byte in every line. */
        for (int at = 0; at < anchors->shape.bytes; at += GS_LINE_BYTES)
            gs_prefetch(ref.segment->bits + ref.row / GS_PANEL_ROWS * anchors->shape.bytes + at);
        gs_bit_row code;
        const void *centroid = gs_row_address(*job->centroids->segment->store, list);
        float spread = gs_anchors_encode(anchors, list, centroid,
                                         (const float *)listed->rows.data + i * dim, work, &code);
        gs_bit_row_put(anchors->shape, &code, ref.segment->bits, ref.row);
        listed->terms[i] = gs_row_terms(code.term, spread);
    }
}

void gs_bits_fill(int threads, const gs_centroids *centroids, const gs_listed_rows *listed) {
    bit_job job = {centroids, *listed};
    gs_pool_run(threads, gs_ceil_div(listed->rows.shape[0], gs_task_rows(listed->rows.shape[1])),
                fill_rows, &job);
}

gs_status gs_write_with_bits(const gs_call *call, const gs_centroids *centroids,
                             const gs_listed_rows *listed, const int64_t *ids, bool are_new,
                             gs_error *err) {
    const gs_backend *backend = call->context->backend;
    if (!backend->build) {
        gs_bits_fill(call->threads, centroids, listed);
        return backend->write(call, listed->rows, ids, listed->refs, are_new, err);
    }
    gs_bits_job job = {.anchors =
                           gs_anchors_moved_to(&centroids->anchors, centroids->points_on_device),
                       .centroids = gs_row_table_load(centroids->segment->store),
                       .lists = listed->lists,
                       .list_stride = listed->list_stride,
                       .terms = listed->terms};
    return backend->build->write_with_bits(call, listed->rows, ids, listed->refs, are_new, &job,
                                           err);
}
