/* A change that is prepared, and the commit that makes it visible. */
#include "index/write/transaction.h"

#include "base/alloc.h"
#include "index/filter/filter.h"
#include "index/ivf/calibrate.h"
#include "index/lists/row_refs.h"
#include "index/write/build.h"
#include <stdatomic.h>

gs_transaction gs_transaction_begin(gs_index *index, const gs_work *work) {
    return (gs_transaction){
        .index = index, .work = work, .history = index->history, .fixed_lists = index->fixed_lists};
}

void gs_transaction_release(gs_transaction *transaction) {
    bool frees_segments = transaction->inverted || transaction->edit.request.dropped_count > 0;
    if (transaction->index) gs_row_store_roll_back(transaction->index->store);
    gs_edit_release(&transaction->edit);
    gs_inverted_lists_free(transaction->inverted);
    gs_free(transaction->calibration);
    gs_transform_free(transaction->transform);
    gs_free(transaction->queries);
    gs_label_batch_release(&transaction->labels);
    if (frees_segments) gs_context_trim(transaction->index->call.context);
    *transaction = (gs_transaction){0};
}

gs_status gs_transaction_calibrate(gs_transaction *transaction, gs_error *err) {
    const gs_index *index = transaction->index;
    const gs_inverted_lists *inverted =
        transaction->inverted ? transaction->inverted : index->inverted;
    gs_view queries = transaction->replaces_queries
                          ? gs_view_matrix(transaction->queries, GS_F32, transaction->query_count,
                                           index->format.dim)
                          : gs_view_matrix(index->calibration_queries, GS_F32,
                                           index->calibration_query_count, index->format.dim);
    transaction->history.until_calibration = gs_max(inverted->rows / 4, 16);
    if (!inverted->centroids) return GS_OK;
    transaction->calibration = gs_alloc(1, sizeof *transaction->calibration);
    if (!transaction->calibration) return gs_fail_nomem(err, "calibration");
    return gs_calibrate(inverted, transaction->work, queries, transaction->calibration, err);
}

gs_status gs_transaction_rebuild(gs_transaction *transaction, gs_row_reader *readers,
                                 int reader_count, gs_centroids *centroids, gs_error *err) {
    const gs_index *index = transaction->index;
    const gs_call *call = &transaction->work->call;
    bool moves = centroids != NULL;
    gs_status status =
        moves ? GS_OK : gs_copy_centroids(index->inverted, call, call, &centroids, err);
    for (int f = 0; moves && f < reader_count; f++)
        readers[f].lists = NULL;
    if (status == GS_OK)
        status = gs_inverted_lists_build(index, readers, reader_count, centroids, NULL,
                                         &transaction->inverted, err);
    if (status != GS_OK) return status;

    /* Each is due again when as many rows have come as there are now, so their cost per row stays
     * level, and neither outlives the rows that it was made for. */
    gs_history *history = &transaction->history;
    history->until_fit = transaction->inverted->rows;
    if (moves) history->until_training = history->trained_rows = transaction->inverted->rows;
    if (moves || history->until_calibration == 0) return gs_transaction_calibrate(transaction, err);
    transaction->inverted->calibration = index->inverted->calibration;
    return GS_OK;
}

gs_status gs_transaction_move_all(gs_transaction *transaction, gs_centroids *centroids,
                                  gs_error *err) {
    const gs_index *index = transaction->index;
    gs_row_refs stored;
    gs_status status = gs_inverted_lists_training_refs(index->inverted, &stored, err);
    gs_row_reader reader = gs_row_refs_reader(&stored, transaction->work, index->format);
    if (status == GS_OK)
        status = gs_transaction_rebuild(transaction, &reader, 1, centroids, err);
    else
        gs_centroids_free(index->call.context, centroids);
    gs_row_reader_release(&reader);
    gs_row_refs_release(&stored);
    return status;
}

gs_status gs_transaction_train(gs_transaction *transaction, gs_row_reader *vectors, int64_t lists,
                               gs_error *err) {
    const gs_index *index = transaction->index;
    gs_row_refs stored = {0};
    gs_status status =
        vectors ? GS_OK : gs_inverted_lists_training_refs(index->inverted, &stored, err);
    gs_row_reader reader = gs_row_refs_reader(&stored, transaction->work, index->format);
    gs_centroids *centroids = NULL;
    if (status == GS_OK)
        status = gs_train_centroids(index, vectors ? vectors : &reader, 1, lists, &centroids, err);
    gs_row_reader_release(&reader);
    gs_row_refs_release(&stored);
    return status == GS_OK ? gs_transaction_move_all(transaction, centroids, err) : status;
}

void gs_transaction_commit(gs_transaction *transaction) {
    gs_index *index = transaction->index;
    gs_id_map *stale_map = NULL;
    gs_filter *stale_filters = NULL;

    gs_lock_exclusive(&index->lock);
    gs_row_store_commit(index->store);
    for (int64_t i = 0; i < transaction->erased_count; i++)
        gs_row_store_erase(index->store,
                           gs_inverted_lists_ref(index->inverted, transaction->erased[i]));
    bool keeps_map = !transaction->inverted;
    if (transaction->inverted) stale_filters = atomic_exchange(&index->filters, NULL);
    if (transaction->edit.inverted) gs_filters_outdate(index->filters);
    if (transaction->edit.inverted) keeps_map = gs_edit_apply(&transaction->edit, index->id_map);
    if (!keeps_map) stale_map = atomic_exchange(&index->id_map, NULL);
    if (transaction->inverted) {
        gs_inverted_lists *old = index->inverted;
        index->inverted = transaction->inverted;
        transaction->inverted = old;
    }
    if (transaction->calibration) index->inverted->calibration = *transaction->calibration;
    if (transaction->transform) index->transform = transaction->transform;
    transaction->transform = NULL;
    if (transaction->replaces_queries) {
        float *old = index->calibration_queries;
        index->calibration_queries = transaction->queries;
        index->calibration_query_count = transaction->query_count;
        transaction->queries = old;
    }
    if (!transaction->keeps_labels)
        gs_labels_commit(&index->labels, transaction->ids, transaction->id_count,
                         &transaction->labels);
    /* This comes second: the batch above may bring a larger table, which has these labels too. */
    gs_labels_commit(&index->labels, transaction->also_removed, transaction->also_removed_count,
                     &(gs_label_batch){0});
    index->history = transaction->history;
    index->fixed_lists = transaction->fixed_lists;
    gs_unlock_exclusive(&index->lock);

    gs_filters_free(stale_filters);
    gs_id_map_free(stale_map);
    gs_row_store_reclaim(index->store);
}

gs_status gs_transaction_publish(gs_transaction *transaction, gs_commit_hook hook, gs_error *err) {
    gs_change change = {++transaction->history.changes, transaction->ids, transaction->id_count};
    gs_error reason = {.row = -1, .column = -1};
    gs_status status = hook.commit ? hook.commit(hook.user, &change, &reason) : GS_OK;
    if (status == GS_OK) {
        gs_transaction_commit(transaction);
    } else if (!reason.message[0]) {
        gs_error_set(err, status, "hook: the change was refused");
    } else if (err) {
        *err = reason;
        err->status = status;
    }
    return status;
}
