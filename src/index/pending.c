/* A change that is prepared, and the commit that makes it visible. */
#include "index/pending.h"

#include "base/alloc.h"
#include "index/build.h"
#include "index/calibrate.h"
#include "index/filter.h"
#include "index/stored.h"
#include <stdatomic.h>

gs_pending gs_pending_begin(gs_index *index, const gs_work *work) {
    return (gs_pending){
        .index = index, .work = work, .history = index->history, .fixed_lists = index->fixed_lists};
}

void gs_pending_release(gs_pending *pending) {
    gs_edit_release(&pending->edit);
    gs_layout_free(pending->layout);
    gs_release(pending->calibration);
    gs_transform_free(pending->transform);
    gs_release(pending->queries);
    gs_label_batch_release(&pending->labels);
    *pending = (gs_pending){0};
}

gs_status gs_pending_calibrate(gs_pending *pending, gs_error *err) {
    const gs_index *index = pending->index;
    const gs_layout *layout = pending->layout ? pending->layout : index->layout;
    gs_view queries =
        pending->replaces_queries
            ? gs_view_matrix(pending->queries, GS_F32, pending->query_count, index->format.dim)
            : gs_view_matrix(index->calibration_queries, GS_F32, index->calibration_query_count,
                             index->format.dim);
    pending->history.until_calibration = gs_max(layout->rows / 4, 16);
    if (!layout->centroids) return GS_OK;
    pending->calibration = gs_alloc(1, sizeof *pending->calibration);
    if (!pending->calibration) return gs_fail_nomem(err, "calibration");
    return gs_calibrate(layout, pending->work, index->seed, queries, pending->calibration, err);
}

gs_status gs_pending_rebuild(gs_pending *pending, gs_feed *feeds, int feed_count,
                             gs_centroids *centroids, gs_error *err) {
    const gs_index *index = pending->index;
    const gs_call *call = &pending->work->call;
    bool moves = centroids != NULL;
    gs_status status =
        moves ? GS_OK : gs_copy_centroids(index->layout, call, call, &centroids, err);
    for (int f = 0; moves && f < feed_count; f++)
        feeds[f].lists = NULL;
    if (status == GS_OK)
        status = gs_layout_build(index, feeds, feed_count, centroids, NULL, &pending->layout, err);
    if (status != GS_OK) return status;

    /* Each is due again when as many rows have come as there are now, so their cost per row stays
     * level, and neither outlives the rows that it was made for. */
    gs_history *history = &pending->history;
    history->until_fit = pending->layout->rows;
    if (moves) history->until_training = history->trained_rows = pending->layout->rows;
    if (moves || history->until_calibration == 0) return gs_pending_calibrate(pending, err);
    pending->layout->calibration = index->layout->calibration;
    return GS_OK;
}

gs_status gs_pending_move_all(gs_pending *pending, gs_centroids *centroids, gs_error *err) {
    const gs_index *index = pending->index;
    gs_stored stored;
    gs_status status = gs_layout_list_rows(index->layout, &stored, err);
    gs_feed feed = gs_stored_feed(&stored, pending->work, index->format);
    if (status == GS_OK)
        status = gs_pending_rebuild(pending, &feed, 1, centroids, err);
    else
        gs_centroids_free(index->call.context, centroids);
    gs_feed_release(&feed);
    gs_stored_release(&stored);
    return status;
}

gs_status gs_pending_train(gs_pending *pending, gs_feed *vectors, int64_t lists, gs_error *err) {
    const gs_index *index = pending->index;
    gs_stored stored = {0};
    gs_status status = vectors ? GS_OK : gs_layout_list_rows(index->layout, &stored, err);
    gs_feed feed = gs_stored_feed(&stored, pending->work, index->format);
    gs_centroids *centroids = NULL;
    if (status == GS_OK)
        status = gs_train_centroids(index, vectors ? vectors : &feed, 1, lists, &centroids, err);
    gs_feed_release(&feed);
    gs_stored_release(&stored);
    return status == GS_OK ? gs_pending_move_all(pending, centroids, err) : status;
}

void gs_pending_commit(gs_pending *pending) {
    gs_index *index = pending->index;
    gs_id_map *stale_map = NULL;
    gs_filter *stale_filters = NULL;

    gs_lock_exclusive(&index->lock);
    bool keeps_map = !pending->layout;
    if (pending->layout || pending->edit.layout)
        stale_filters = atomic_exchange(&index->filters, NULL);
    if (pending->edit.layout) keeps_map = gs_edit_apply(&pending->edit, index->id_map);
    if (!keeps_map) stale_map = atomic_exchange(&index->id_map, NULL);
    if (pending->layout) {
        gs_layout *old = index->layout;
        index->layout = pending->layout;
        pending->layout = old;
    }
    if (pending->calibration) index->layout->calibration = *pending->calibration;
    if (pending->transform) index->transform = pending->transform;
    pending->transform = NULL;
    if (pending->replaces_queries) {
        float *old = index->calibration_queries;
        index->calibration_queries = pending->queries;
        index->calibration_query_count = pending->query_count;
        pending->queries = old;
    }
    gs_labels_commit(&index->labels, pending->ids, pending->id_count, &pending->labels);
    index->history = pending->history;
    index->fixed_lists = pending->fixed_lists;
    gs_unlock_exclusive(&index->lock);

    gs_filters_free(stale_filters);
    gs_id_map_free(stale_map);
}

gs_status gs_pending_publish(gs_pending *pending, gs_commit_hook hook, gs_error *err) {
    gs_change change = {++pending->history.changes, pending->ids, pending->id_count};
    gs_error reason = {0};
    gs_status status = hook.commit ? hook.commit(hook.user, &change, &reason) : GS_OK;
    if (status == GS_OK) {
        gs_pending_commit(pending);
    } else if (!reason.message[0]) {
        gs_error_set(err, status, "hook: the change was refused");
    } else if (err) {
        *err = reason;
        err->status = status;
    }
    return status;
}
