/* The life of an index: creating, copying, describing and freeing it. */
#include "index/state.h"

#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "index/arguments.h"
#include "index/build.h"
#include "index/file/mapping.h"
#include "index/filter.h"
#include "index/pending.h"
#include <stdatomic.h>
#include <string.h>

/* Locks and caches change under a const handle, since a reader cannot tell. */
static gs_lock *lock_of(const gs_index *index) {
    return &((gs_index *)index)->lock;
}

void gs_index_hold(const gs_index *index) {
    pthread_mutex_lock(&lock_of(index)->writer);
}

void gs_index_let_go(const gs_index *index) {
    pthread_mutex_unlock(&lock_of(index)->writer);
}

void gs_index_enter(const gs_index *index) {
    gs_lock_shared(lock_of(index));
}

void gs_index_leave(const gs_index *index) {
    gs_unlock_shared(lock_of(index));
}

gs_status gs_index_id_map(const gs_index *index, const gs_id_map **out, gs_error *err) {
    gs_id_map *map = index->id_map;
    gs_status status = GS_OK;
    if (!map) {
        pthread_mutex_lock(&lock_of(index)->cache);
        map = index->id_map;
        if (!map) status = gs_id_map_create(index->layout, &map, err);
        ((gs_index *)index)->id_map = map;
        pthread_mutex_unlock(&lock_of(index)->cache);
    }
    *out = map;
    return status;
}

gs_status gs_index_check_writable(const gs_index *index, gs_error *err) {
    gs_status status = gs_check_pointer(index, "index", err);
    if (status != GS_OK || !index->mapping.release) return status;
    return gs_fail(err, GS_ERR_READ_ONLY,
                   "index: it is mapped, so read-only; load it without mmap");
}

gs_status gs_index_transform_feed(const gs_index *index, gs_feed *feed, gs_transform **fitted,
                                  gs_error *err) {
    feed->transform = index->transform;
    if (!gs_index_awaits_fit(index) || feed->count == 0) return GS_OK;
    gs_feed input = gs_feed_of_input(feed->work, feed->name, feed->view);
    gs_status status = gs_feed_check(&input, err);
    gs_feed_release(&input);
    if (status == GS_OK)
        status = gs_transform_fit(index->recipe, &feed->work->call, feed->view,
                                  &feed->work->progress, fitted, err);
    feed->transform = *fitted;
    return status;
}

static gs_status check_options(const gs_index_options *options, gs_error *err) {
    if (options->kind != GS_KIND_FLAT && options->kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID, "kind: got %d, expected flat or ivf",
                       (int)options->kind);
    gs_dtype storage;
    gs_status status = gs_storage_parse(gs_dtype_name(options->storage), &storage, err);
    if (status != GS_OK) return status;
    if (options->lists && options->kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID, "lists: applies to an ivf index, and this one is flat");
    if (options->lists < 0 || options->lists > GS_MAX_LISTS)
        return gs_fail(err, GS_ERR_INVALID,
                       "lists: got %" PRId64 ", expected 1 to %d, or 0 to choose", options->lists,
                       GS_MAX_LISTS);
    return GS_OK;
}

/* Makes an index with no layout yet. It takes the recipe and the transform, even when it fails. */
static gs_status allocate(const gs_index_options *options, gs_recipe *recipe,
                          gs_transform *transform, gs_index **out, gs_error *err) {
    gs_call call;
    gs_status status = check_options(options, err);
    if (status == GS_OK)
        status =
            gs_call_open(options->device, options->threads, options->scratch_bytes, &call, err);
    gs_index *index = *out = status == GS_OK ? gs_alloc_zeroed(1, sizeof *index) : NULL;
    if (!index) {
        gs_transform_free(transform);
        gs_recipe_free(recipe);
        return status == GS_OK ? gs_fail_nomem(err, "an index") : status;
    }
    index->recipe = recipe;
    index->transform = transform;
    index->format = (gs_row_format){
        .dim = recipe->stored_dim, .metric = recipe->stored_metric, .storage = options->storage};
    index->kind = options->kind;
    index->seed = options->seed;
    index->call = call;
    index->fixed_lists = options->lists;
    index->history.largest_id = -1;
    gs_lock_init(&index->lock);
    return GS_OK;
}

static gs_status finish(gs_index *index, gs_status status, gs_index **out) {
    if (status == GS_OK)
        *out = index;
    else
        gs_index_free(index);
    return status;
}

gs_status gs_index_create_from_recipe(const gs_index_options *options, gs_recipe *recipe,
                                      gs_transform *transform, gs_index **out, gs_error *err) {
    gs_index *index;
    gs_status status = allocate(options, recipe, transform, &index, err);
    if (status != GS_OK) return status;
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    gs_feed none = gs_feed_of_slots(&work, index->format, &work.call, NULL, NULL, 0);
    gs_float_mode mode = gs_float_mode_enter();
    if (gs_index_awaits_fit(index) && !recipe->needs_fit)
        status = gs_transform_fit(recipe, &work.call, gs_view_matrix(NULL, GS_F32, 0, recipe->dim),
                                  &work.progress, &index->transform, err);
    if (status == GS_OK) status = gs_layout_build(index, &none, 1, NULL, NULL, &index->layout, err);
    gs_float_mode_leave(mode);
    return finish(index, status, out);
}

gs_status gs_index_create(const gs_index_options *given, gs_index **out, gs_error *err) {
    gs_index_options options;
    gs_recipe *recipe;
    gs_status status = gs_check_pointer(out, "out", err);
    if (status != GS_OK) return status;
    *out = NULL;
    status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK) status = gs_check_dim(options.dim, err);
    if (status == GS_OK) status = gs_recipe_create(&options, &recipe, err);
    return status == GS_OK ? gs_index_create_from_recipe(&options, recipe, NULL, out, err) : status;
}

void gs_index_free(gs_index *index) {
    if (!index) return;
    gs_lock_release(&index->lock);
    gs_filters_free(index->filters);
    gs_id_map_free(index->id_map);
    gs_layout_free(index->layout);
    gs_labels_release(&index->labels);
    gs_release(index->calibration_queries);
    gs_transform_free(index->transform);
    gs_recipe_free(index->recipe);
    if (index->mapping.release) index->mapping.release(index->mapping.user);
    gs_release(index);
}

/* Ids that are dense, as most are, need no more than a bitmap to show that none repeats. */
static gs_status check_ids(const gs_index *index, gs_error *err) {
    const gs_layout *layout = index->layout;
    int64_t largest = index->history.largest_id, distinct = 0;
    bool dense = largest / 64 < layout->rows;
    uint64_t *seen = gs_alloc_zeroed(dense ? largest / 64 + 1 : 0, sizeof *seen);
    if (!seen) return gs_fail_nomem(err, "checking ids");
    gs_status status = GS_OK;
    for (int64_t l = 0; l < layout->list_count; l++) {
        for (int64_t b = 0; b < layout->lists[l].count; b++) {
            const gs_segment *segment = &layout->lists[l].segments[b];
            for (int64_t row = 0; status == GS_OK && row < segment->rows; row++) {
                int64_t id = segment->extent->ids[row];
                if (id < 0 || id > largest) {
                    status = gs_fail(err, GS_ERR_FORMAT,
                                     "ids: got %" PRId64 ", expected 0 to %" PRId64, id, largest);
                } else if (dense) {
                    distinct += !(seen[id / 64] >> id % 64 & 1);
                    seen[id / 64] |= UINT64_C(1) << id % 64;
                }
            }
        }
    }
    gs_release(seen);
    gs_id_map *map = NULL;
    if (status == GS_OK && !dense) status = gs_id_map_create(layout, &map, err);
    if (map) distinct = gs_id_map_count(map);
    gs_id_map_free(map);
    if (status != GS_OK || distinct == layout->rows) return status;
    return gs_fail(err, GS_ERR_FORMAT, "ids: %" PRId64 " of them repeat", layout->rows - distinct);
}

gs_status gs_index_adopt(gs_index *index, gs_layout *layout, bool recalibrate, gs_error *err) {
    gs_layout_free(index->layout);
    index->layout = layout;
    gs_status status = index->mapping.release ? GS_OK : check_ids(index, err);
    if (status != GS_OK || !recalibrate) return status;
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    gs_pending pending = gs_pending_begin(index, &work);
    gs_float_mode mode = gs_float_mode_enter();
    status = gs_pending_calibrate(&pending, err);
    gs_float_mode_leave(mode);
    if (status == GS_OK) gs_pending_commit(&pending);
    gs_pending_release(&pending);
    return status;
}

gs_status gs_index_get_info(const gs_index *index, gs_index_info *out, gs_error *err) {
    gs_status status = gs_check_pointer(index, "index", err);
    if (status == GS_OK) status = gs_check_pointer(out, "info", err);
    if (status != GS_OK) return status;
    gs_index_enter(index);
    const gs_layout *layout = index->layout;
    size_t queries = (size_t)(index->calibration_query_count * index->format.dim) * sizeof(float);
    gs_index_info info = {.dim = index->recipe->dim,
                          .rows = layout->rows,
                          .kind = index->kind,
                          .metric = index->recipe->metric,
                          .storage = index->format.storage,
                          .device = index->call.context->device,
                          .threads = index->call.threads,
                          .lists = layout->list_count,
                          .lists_wanted = index->fixed_lists,
                          .lists_fixed = index->fixed_lists > 0,
                          .trained = layout->centroids != NULL,
                          .mapped = index->mapping.release != NULL,
                          .seed = index->seed,
                          .largest_id = index->history.largest_id,
                          .labels = index->labels.count,
                          .changes = index->history.changes,
                          .stored_dim = index->format.dim,
                          .transform_fitted = index->transform != NULL,
                          .metric_text = index->recipe->metric_text,
                          .transform = index->recipe->transform_text,
                          .constants = index->recipe->constants,
                          .constant_count = index->recipe->constant_count,
                          .bytes = sizeof *index + gs_layout_bytes(layout) + queries +
                                   gs_labels_bytes(&index->labels) +
                                   gs_id_map_bytes(index->id_map) + gs_filters_bytes(index)};
    gs_index_leave(index);
    return gs_options_write(&info, sizeof info, out, err);
}

static gs_status copy_extras(const gs_index *from, const gs_stored *stored, gs_index *to,
                             gs_error *err) {
    to->history = from->history;
    to->layout->calibration = from->layout->calibration;
    int64_t values = from->calibration_query_count * from->format.dim;
    if (values > 0) {
        to->calibration_queries = gs_alloc(values, sizeof(float));
        if (!to->calibration_queries) return gs_fail_nomem(err, "calibration");
        memcpy(to->calibration_queries, from->calibration_queries, (size_t)values * sizeof(float));
        to->calibration_query_count = from->calibration_query_count;
    }
    gs_status status = GS_OK;
    for (int64_t i = 0; status == GS_OK && from->labels.count > 0 && i < stored->count; i++) {
        gs_label label = gs_labels_find(&from->labels, stored->ids[i]);
        if (label.data) status = gs_labels_put(&to->labels, stored->ids[i], label, err);
    }
    return status;
}

static gs_status copy_state(const gs_index *from, const gs_work *work, gs_index *to,
                            gs_error *err) {
    gs_stored stored;
    gs_centroids *centroids = NULL;
    gs_status status = gs_layout_list_rows(from->layout, &stored, err);
    gs_feed feed = gs_stored_feed(&stored, work, to->format);
    feed.home = from->call;
    if (from->mapping.release) feed.admitted = 0; /* a mapped file's rows have not been checked */
    if (status == GS_OK)
        status = gs_copy_centroids(from->layout, &from->call, &work->call, &centroids, err);
    if (status == GS_OK)
        status = gs_layout_build(to, &feed, 1, centroids, from->layout, &to->layout, err);
    if (status == GS_OK) status = copy_extras(from, &stored, to, err);
    if (status == GS_OK && from->mapping.release) status = check_ids(to, err);
    gs_feed_release(&feed);
    gs_stored_release(&stored);
    return status;
}

/* Under the writer lock. */
static gs_status allocate_like(const gs_index *index, const gs_open_options *open, gs_index **out,
                               gs_error *err) {
    void *data = NULL;
    size_t bytes;
    gs_recipe *recipe;
    gs_transform *transform;
    gs_status status = gs_recipe_to_bytes(index->recipe, index->transform, &data, &bytes, err);
    if (status == GS_OK) status = gs_recipe_from_bytes(data, bytes, &recipe, &transform, err);
    gs_release(data);
    gs_index_options options = {.kind = index->kind,
                                .storage = index->format.storage,
                                .threads = open->threads,
                                .lists = index->fixed_lists,
                                .seed = index->seed,
                                .device = open->device,
                                .scratch_bytes = open->scratch_bytes};
    return status == GS_OK ? allocate(&options, recipe, transform, out, err) : status;
}

gs_status gs_index_copy(const gs_index *index, const gs_open_options *given, gs_index **out,
                        gs_error *err) {
    gs_open_options options;
    gs_status status = gs_check_pointer(out, "out", err);
    if (status != GS_OK) return status;
    *out = NULL;
    status = gs_check_pointer(index, "index", err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status != GS_OK) return status;
    if (options.mmap) return gs_fail(err, GS_ERR_INVALID, "mmap: applies only to loading a file");

    status = gs_index_check_mapping(index, err);
    if (status != GS_OK) return status;

    gs_index *copy = NULL;
    gs_float_mode mode = gs_float_mode_enter();
    gs_index_hold(index);
    status = allocate_like(index, &options, &copy, err);
    if (status == GS_OK) {
        gs_work work = gs_index_work(copy, NULL, options.progress);
        status = copy_state(index, &work, copy, err);
    }
    gs_index_let_go(index);
    gs_float_mode_leave(mode);
    return finish(copy, status, out);
}
