/* Centroids, held as one extent. */
#include "index/centroids.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "index/sample.h"

gs_status gs_centroids_create(const gs_call *call, gs_metric metric, gs_view values,
                              gs_centroids **out, gs_error *err) {
    int64_t count = values.shape[0];
    if (count < 1 || count > GS_MAX_LISTS)
        return gs_fail(err, GS_ERR_INVALID, "centroids: got %" PRId64 " rows, expected 1 to %d",
                       count, GS_MAX_LISTS);
    gs_centroids *centroids = gs_alloc_zeroed(1, sizeof *centroids);
    if (!centroids) return gs_fail_nomem(err, "centroids");
    centroids->count = count;

    gs_work work = {.call = *call};
    gs_row_format format = {.dim = values.shape[1], .metric = metric, .storage = GS_F32};
    gs_feed feed = gs_feed_of_view(&work, format, "centroids", values);
    gs_status status =
        gs_sample_fit_codec(&feed, gs_codec_sample_rows(count), &centroids->codec, err);
    if (status == GS_OK)
        status = gs_feed_to_extent(&feed, centroids->codec, &centroids->extent, err);
    gs_feed_release(&feed);
    if (status == GS_OK)
        *out = centroids;
    else
        gs_centroids_free(call->context, centroids);
    return status;
}

void gs_centroids_free(gs_context *context, gs_centroids *centroids) {
    if (!centroids) return;
    if (centroids->extent) context->backend->extent_free(context, centroids->extent);
    if (centroids->codec) context->backend->codec_free(context, centroids->codec);
    gs_release(centroids);
}

gs_status gs_centroids_write(const gs_call *call, gs_centroids *centroids, gs_view values,
                             gs_error *err) {
    gs_work work = {.call = *call};
    gs_feed feed = gs_feed_of_view(&work, centroids->codec->format, "centroids", values);
    gs_status status = gs_feed_fill(&feed, centroids->extent, err);
    gs_feed_release(&feed);
    return status;
}

gs_status gs_centroids_read(const gs_call *call, const gs_centroids *centroids, gs_view values,
                            gs_error *err) {
    gs_slot *slots = gs_alloc(centroids->count, sizeof *slots);
    if (!slots) return gs_fail_nomem(err, "centroids");
    for (int64_t i = 0; i < centroids->count; i++)
        slots[i] = (gs_slot){centroids->extent, i};
    gs_work work = {.call = *call};
    gs_feed feed = gs_feed_of_slots(&work, centroids->codec->format, call, slots,
                                    centroids->extent->ids, centroids->count);
    gs_status status = gs_feed_copy(&feed, values, err);
    gs_feed_release(&feed);
    gs_release(slots);
    return status;
}

gs_status gs_centroids_rank(const gs_call *call, const gs_centroids *centroids, gs_view queries,
                            int64_t depth, float *distances, int64_t *numbers, gs_error *err) {
    gs_segment segment = {.extent = centroids->extent, .rows = centroids->count};
    gs_segment_list list = {&segment, 1};
    gs_scan_job job = {
        .codec = centroids->codec, .queries = queries, .lists = &list, .list_count = 1};
    return call->context->backend->scan(
        call, &job, gs_view_matrix(distances, GS_F32, queries.shape[0], depth),
        gs_view_matrix(numbers, GS_I64, queries.shape[0], depth), err);
}

gs_status gs_centroids_assign(const gs_centroids *centroids, gs_feed *feed, int64_t *numbers,
                              gs_error *err) {
    double cost = (double)centroids->count * (double)feed->format.dim;
    int64_t most = gs_feed_step(feed, 0, cost);
    float *distances = gs_alloc(most, sizeof *distances);
    gs_status status = distances ? GS_OK : gs_fail_nomem(err, "choosing lists");
    for (int64_t at = 0; status == GS_OK && at < feed->count; at += most) {
        gs_view rows;
        status = gs_work_report(feed->work, "assign", at, feed->count, err);
        if (status == GS_OK)
            status = gs_feed_read(feed, at, gs_min(most, feed->count - at), &rows, err);
        if (status == GS_OK)
            status = gs_centroids_rank(&feed->work->call, centroids, rows, 1, distances,
                                       numbers + at, err);
    }
    gs_release(distances);
    return status;
}
