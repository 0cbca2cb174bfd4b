/* Adding rows: add, upsert and merge. */
#include "base/alloc.h"
#include "base/arith.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "base/sort.h"
#include "index/arguments.h"
#include "index/file/mapping.h"
#include "index/filter/filter.h"
#include "index/lists/row_refs.h"
#include "index/write/build.h"
#include "index/write/maintenance.h"
#include "index/write/placement.h"
#include <string.h>

/* With no fixed number of lists, the first training makes this many. */
#define FIRST_LISTS 32

typedef struct addition {
    gs_index *index;
    gs_row_reader *reader; /* with its ids */
    const gs_label *labels;
    bool replaces;
    gs_commit_hook hook;
    int64_t largest_id;
    gs_integers remove;        /* ids of other rows that leave */
    gs_row_position *replaced; /* all rows that leave */
    int64_t replaced_count;
} addition;

static gs_status check_distinct(const int64_t *ids, int64_t count, gs_error *err) {
    gs_pair *pairs = gs_alloc(count, sizeof *pairs);
    if (!pairs) return gs_fail_nomem(err, "checking ids");
    for (int64_t i = 0; i < count; i++)
        pairs[i] = (gs_pair){(uint64_t)ids[i], i};
    gs_status status = gs_pairs_sort(pairs, count, err);
    for (int64_t i = 1; status == GS_OK && i < count; i++)
        if (pairs[i].key == pairs[i - 1].key)
            status = gs_fail(err, GS_ERR_EXISTS,
                             "ids: id %" PRId64 " is given twice, in rows %" PRId64 " and %" PRId64,
                             ids[pairs[i].value], pairs[i - 1].value, pairs[i].value);
    gs_free(pairs);
    return status;
}

static gs_status find_present(addition *a, gs_error *err) {
    const gs_id_map *map;
    const int64_t *ids = a->reader->ids;
    gs_status status = gs_index_id_map(a->index, &map, err);
    if (status != GS_OK) return status;
    a->replaced =
        gs_alloc((a->replaces ? a->reader->count : 1) + a->remove.count, sizeof *a->replaced);
    if (!a->replaced) return gs_fail_nomem(err, "checking ids");
    for (int64_t i = 0; i < a->reader->count; i++) {
        if (!gs_id_map_find(map, a->index->inverted, ids[i], &a->replaced[a->replaced_count]))
            continue;
        if (!a->replaces)
            return gs_fail(err, GS_ERR_EXISTS, "ids: id %" PRId64 " is already in the index",
                           ids[i]);
        a->replaced_count++;
    }
    for (int64_t i = 0; i < a->remove.count; i++)
        a->replaced_count += gs_id_map_find(map, a->index->inverted, a->remove.values[i],
                                            &a->replaced[a->replaced_count]);
    return GS_OK;
}

/* An edit cannot take a row out twice. */
static gs_status check_remove(const addition *a, gs_error *err) {
    int64_t count = a->reader->count, *both = gs_alloc(count + a->remove.count, sizeof *both);
    if (!both) return gs_fail_nomem(err, "checking ids");
    memcpy(both, a->reader->ids, (size_t)count * sizeof *both);
    memcpy(both + count, a->remove.values, (size_t)a->remove.count * sizeof *both);
    gs_status status = check_distinct(both, count + a->remove.count, err);
    gs_free(both);
    if (status != GS_ERR_EXISTS) return status;
    return gs_fail(err, GS_ERR_INVALID, "remove: an id is repeated, or is also among those added");
}

/* Ids above any that the index has held need no id map. */
static gs_status check_ids(addition *a, gs_error *err) {
    const int64_t *ids = a->reader->ids;
    int64_t least = INT64_MAX;
    bool rising = true;
    a->largest_id = a->index->history.largest_id;
    for (int64_t i = 0; i < a->reader->count; i++) {
        if (ids[i] < 0)
            return gs_fail_at(err, GS_ERR_INVALID, "ids", i, -1,
                              " has the id %" PRId64 ", expected 0 or more", ids[i]);
        rising = rising && (i == 0 || ids[i - 1] < ids[i]);
        least = gs_min(least, ids[i]);
        a->largest_id = gs_max(a->largest_id, ids[i]);
    }
    gs_status status = rising ? GS_OK : check_distinct(ids, a->reader->count, err);
    if (status == GS_OK && a->remove.count) status = check_remove(a, err);
    bool looks_up = least <= a->index->history.largest_id || a->remove.count;
    return status == GS_OK && looks_up ? find_present(a, err) : status;
}

/* The number of lists to train for now, or 0. */
static int64_t lists_due(const addition *a, const gs_history *history) {
    const gs_index *index = a->index;
    int64_t rows = index->inverted->rows + a->reader->count - a->replaced_count;
    int64_t least = index->fixed_lists ? index->fixed_lists : FIRST_LISTS;
    if (index->kind != GS_KIND_IVF || history->pinned || history->until_training > 0 ||
        a->reader->lists || rows < least * GS_TRAINING_ROWS_A_LIST)
        return 0;
    return index->fixed_lists ? index->fixed_lists : gs_lists_for(rows);
}

static gs_status list_kept_rows(const addition *a, gs_row_refs *out, gs_error *err) {
    if (a->replaced_count == 0)
        return gs_inverted_lists_training_refs(a->index->inverted, out, err);
    gs_id_set replaced = {.ids = a->reader->ids, .count = a->reader->count};
    gs_id_set removed = {.ids = a->remove.values, .count = a->remove.count};
    gs_filter *filter = NULL;
    gs_status status =
        gs_filter_create(a->index, &(gs_filter_rule){.deny = {&replaced, &removed}}, &filter, err);
    if (status == GS_OK) status = gs_filter_list_rows(filter, out, err);
    gs_filters_free(filter);
    return status;
}

/* Trains and fits before anything is encoded, so that a bulk add encodes each row once. */
static gs_status prepare_rebuild(const addition *a, gs_transaction *transaction, int64_t lists,
                                 gs_error *err) {
    gs_row_refs kept = {0};
    gs_centroids *centroids = NULL;
    gs_status status = list_kept_rows(a, &kept, err);
    gs_row_reader readers[2] = {gs_row_refs_reader(&kept, transaction->work, a->index->format),
                                *a->reader};
    if (status == GS_OK && lists > 0)
        status = gs_train_centroids(a->index, readers, 2, lists, &centroids, err);
    if (status == GS_OK) status = gs_transaction_rebuild(transaction, readers, 2, centroids, err);
    gs_row_reader_release(&readers[0]);
    gs_row_reader_release(&readers[1]);
    gs_row_refs_release(&kept);
    return status;
}

static gs_status prepare_append(const addition *a, gs_transaction *transaction, gs_error *err) {
    int64_t *lists;
    gs_inverted_lists *inverted = a->index->inverted;
    gs_edit_request request = {.readers = a->reader,
                               .reader_count = 1,
                               .removed = a->replaced,
                               .removed_count = a->replaced_count};
    gs_status status = gs_assign_lists(inverted->centroids, a->reader, &lists, err);
    if (status == GS_OK)
        status = gs_edit_prepare(&transaction->edit, transaction->work, inverted, &request, err);
    gs_free(lists);
    return status;
}

static gs_transaction begin(const addition *a) {
    gs_transaction transaction = gs_transaction_begin(a->index, a->reader->work);
    gs_history *history = &transaction.history;
    transaction.ids = a->reader->ids;
    transaction.id_count = a->reader->count;
    transaction.keeps_labels = !a->labels;
    transaction.erased = a->replaced;
    transaction.erased_count = a->replaced_count;
    transaction.also_removed = a->remove.values;
    transaction.also_removed_count = a->remove.count;
    history->largest_id = a->largest_id;
    gs_count_down(&history->until_training, a->reader->count);
    gs_count_down(&history->until_fit, a->reader->count);
    gs_count_down(&history->until_split, a->reader->count);
    gs_count_down(&history->until_calibration, a->reader->count + 2 * a->remove.count);
    return transaction;
}

static gs_status make_room_on_card(addition *a, gs_error *err) {
    gs_history history = begin(a).history;
    int64_t rows = a->index->inverted->rows, count = a->reader->count;
    /* A refit changes no answer. One that can be put off is no reason to move the rows off a card,
     * so its codes are not counted. */
    bool must_recode = lists_due(a, &history) > 0 || (history.until_fit == 0 && count >= rows);
    bool had_codes = !a->index->bit_codes_only;
    gs_status status =
        gs_place_rows(a->index, a->reader->work, count, count + (must_recode ? rows : 0), err);
    bool has_new_lists = had_codes && a->index->bit_codes_only;
    if (status != GS_OK || !has_new_lists || a->replaced_count == 0) return status;
    /* The rows that leave have other positions in the new lists. */
    gs_free(a->replaced);
    a->replaced = NULL;
    a->replaced_count = 0;
    return find_present(a, err);
}

static gs_status prepare(const addition *a, gs_transaction *transaction, gs_error *err) {
    int64_t lists = lists_due(a, &transaction->history), rows = a->index->inverted->rows;
    int64_t count = a->reader->count;
    if (lists == 0 && transaction->history.until_fit > 0)
        return prepare_append(a, transaction, err);

    gs_error reason;
    gs_status status = prepare_rebuild(a, transaction, lists, &reason);
    if ((status != GS_ERR_NOMEM && status != GS_ERR_NO_SPACE) || count >= rows) {
        if (status != GS_OK && err) *err = reason;
        return status;
    }
    /* A second copy of the codes does not fit, but the new rows may. */
    gs_transaction_release(transaction);
    *transaction = begin(a);
    transaction->history.until_fit = rows / 16;
    if (lists > 0) transaction->history.until_training = rows / 16;
    return prepare_append(a, transaction, err);
}

/* Under the writer lock. */
static gs_status add_rows(addition *a, gs_error *err) {
    if (a->reader->count == 0) return GS_OK;
    gs_status status = check_ids(a, err);
    gs_transform *fitted = NULL;
    if (status == GS_OK && !a->reader->refs)
        status = gs_index_attach_transform(a->index, a->reader, &fitted, err);
    if (status == GS_OK) status = make_room_on_card(a, err);
    gs_transaction transaction = begin(a);
    if (status == GS_OK) status = prepare(a, &transaction, err);
    transaction.transform = fitted;
    if (status == GS_OK)
        status = gs_labels_prepare(&a->index->labels, transaction.ids, a->labels,
                                   transaction.id_count, &transaction.labels, err);
    if (status == GS_OK) status = gs_transaction_publish(&transaction, a->hook, err);
    gs_row_reader_release(a->reader);
    if (status == GS_OK) gs_maintain(&transaction);
    gs_transaction_release(&transaction);
    gs_free(a->replaced);
    return status;
}

static gs_status make_ids(const gs_index *index, const gs_call *call, gs_view given, int64_t count,
                          gs_integers *out, gs_error *err) {
    if (gs_view_is_given(given)) return gs_integers_read(call, given, "ids", count, out, err);
    int64_t largest = index->history.largest_id, last;
    if (!gs_checked_add(largest, count, &last))
        return gs_fail(err, GS_ERR_LIMIT,
                       "ids: automatic ids count on from %" PRId64 " and would pass 2^63 - 1",
                       largest);
    out->values = out->owned = gs_alloc(count, sizeof *out->owned);
    if (!out->owned) return gs_fail_nomem(err, "ids");
    for (int64_t i = 0; i < count; i++)
        out->owned[i] = largest + 1 + i;
    return GS_OK;
}

static gs_status read_lists(const gs_index *index, const gs_call *call, gs_view given,
                            int64_t count, gs_integers *out, gs_error *err) {
    if (!gs_view_is_given(given)) return GS_OK;
    if (!index->inverted->centroids)
        return gs_fail(err, GS_ERR_INVALID, "lists: applies only to a trained ivf index");
    gs_status status = gs_integers_read(call, given, "lists", count, out, err);
    for (int64_t i = 0; status == GS_OK && i < count; i++)
        if (out->values[i] < 0 || out->values[i] >= index->inverted->list_count)
            return gs_fail_at(err, GS_ERR_INVALID, "lists", i, -1,
                              " has %" PRId64 ", expected 0 to %" PRId64, out->values[i],
                              index->inverted->list_count - 1);
    return status;
}

static gs_status add_view(gs_index *index, gs_view vectors, const gs_add_options *given,
                          bool replaces, gs_error *err) {
    gs_add_options options;
    gs_status status = gs_index_check_writable(index, err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK)
        status = gs_index_check_input(index, vectors, "vectors", index->space->dim, err);
    if (status == GS_OK && gs_view_is_given(options.ids_out))
        status = gs_check_output(options.ids_out, "ids_out", GS_I64, 1, vectors.shape[0], err);
    if (status != GS_OK) return status;
    if (vectors.shape[0] == 0 && gs_view_is_given(options.remove)) {
        gs_change_options only = {sizeof only, options.stream, options.progress, options.hook};
        return gs_index_remove(index, options.remove, &only, NULL, err);
    }

    gs_work work = gs_index_work(index, options.stream, options.progress);
    gs_row_reader reader = gs_row_reader_of_view(&work, index->format, "vectors", vectors);
    gs_integers ids = {0}, lists = {0};
    gs_float_mode mode = gs_float_mode_enter();
    gs_index_lock_writer(index);
    status = make_ids(index, &work.call, options.ids, reader.count, &ids, err);
    if (status == GS_OK)
        status = read_lists(index, &work.call, options.lists, reader.count, &lists, err);
    if (status == GS_OK && gs_view_is_given(options.ids_out) && options.ids_out.data != ids.values)
        status = gs_integers_write(&work.call, ids.values, options.ids_out, err);
    reader.ids = ids.values;
    reader.lists = lists.values;
    addition a = {.index = index,
                  .reader = &reader,
                  .labels = options.labels,
                  .replaces = replaces,
                  .hook = options.hook};
    if (status == GS_OK && gs_view_is_given(options.remove))
        status =
            gs_integers_read(&work.call, options.remove, "remove", GS_ANY_SIZE, &a.remove, err);
    if (status == GS_OK) status = add_rows(&a, err);
    gs_index_unlock_writer(index);
    gs_float_mode_leave(mode);
    gs_free(ids.owned);
    gs_free(lists.owned);
    gs_free(a.remove.owned);
    return status;
}

gs_status gs_index_add(gs_index *index, gs_view vectors, const gs_add_options *options,
                       gs_error *err) {
    return add_view(index, vectors, options, false, err);
}

gs_status gs_index_upsert(gs_index *index, gs_view vectors, const gs_add_options *options,
                          gs_error *err) {
    return add_view(index, vectors, options, true, err);
}

static gs_status check_alike(const gs_index *index, const gs_index *other, gs_error *err) {
    const gs_space *ours = index->space, *theirs = other->space;
    if (gs_space_public_dim(theirs) != gs_space_public_dim(ours))
        return gs_fail(err, GS_ERR_INVALID, "other: has dim %" PRId64 ", expected %" PRId64,
                       gs_space_public_dim(theirs), gs_space_public_dim(ours));
    if (strcmp(theirs->metric_text, ours->metric_text) != 0)
        return gs_fail(err, GS_ERR_INVALID, "other: has the metric %.128s, expected %.128s",
                       theirs->metric_text, ours->metric_text);
    if (gs_index_awaits_fit(other) && ours->transform_text &&
        strcmp(theirs->transform_text, ours->transform_text) == 0)
        return GS_OK; /* it has no rows */

    void *data[2] = {0};
    size_t bytes[2];
    gs_status status = gs_space_to_bytes(ours, index->transform, &data[0], &bytes[0], err);
    if (status == GS_OK)
        status = gs_space_to_bytes(theirs, other->transform, &data[1], &bytes[1], err);
    if (status == GS_OK && (bytes[0] != bytes[1] || memcmp(data[0], data[1], bytes[0]) != 0))
        status = gs_fail(err, GS_ERR_INVALID,
                         "other: its transform, the fit of that, or its constants differ; "
                         "start both as copies of one trained index");
    gs_free(data[0]);
    gs_free(data[1]);
    return status;
}

/* Under both writer locks. */
static gs_status merge_rows(gs_index *index, const gs_index *other,
                            const gs_change_options *options, gs_error *err) {
    gs_work work = gs_index_work(index, options->stream, options->progress);
    gs_row_refs stored;
    gs_label *labels = NULL;
    gs_status status = gs_inverted_lists_refs(other->inverted, &stored, err);
    if (status == GS_OK && other->labels.count > 0) {
        labels = gs_alloc(stored.count, sizeof *labels);
        if (!labels) status = gs_fail_nomem(err, "labels");
        for (int64_t i = 0; labels && i < stored.count; i++)
            labels[i] = gs_labels_find(&other->labels, stored.ids[i]);
    }
    gs_row_reader reader = gs_row_reader_of_refs(&work, index->format, &other->call, stored.refs,
                                                 stored.ids, stored.count);
    reader.name = "other";
    addition a = {.index = index, .reader = &reader, .labels = labels, .hook = options->hook};
    if (status == GS_OK) status = add_rows(&a, err);
    gs_free(labels);
    gs_row_refs_release(&stored);
    return status;
}

gs_status gs_index_merge(gs_index *index, const gs_index *other, const gs_change_options *given,
                         gs_error *err) {
    gs_change_options options;
    gs_status status = gs_index_check_writable(index, err);
    if (status == GS_OK) status = gs_check_pointer(other, "other", err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status != GS_OK) return status;
    if (other == index) return gs_fail(err, GS_ERR_INVALID, "other: is the index itself");

    status = gs_index_check_mapping(other, err);
    if (status != GS_OK) return status;

    bool index_first = (uintptr_t)index < (uintptr_t)other;
    gs_float_mode mode = gs_float_mode_enter();
    gs_index_lock_writer(index_first ? index : other);
    gs_index_lock_writer(index_first ? other : index);
    status = check_alike(index, other, err);
    if (status == GS_OK) status = merge_rows(index, other, &options, err);
    gs_index_unlock_writer(index);
    gs_index_unlock_writer(other);
    gs_float_mode_leave(mode);
    return status;
}
