/* Copying an index, to any device. */
#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "index/arguments.h"
#include "index/build.h"
#include "index/file/mapping.h"
#include "index/id_check.h"
#include "index/stored.h"
#include <string.h>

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
    if (status == GS_OK)
        status = gs_copy_centroids(from->layout, &from->call, &work->call, &centroids, err);
    if (status == GS_OK)
        status = gs_layout_build(to, &feed, 1, centroids, from->layout, &to->layout, err);
    if (status == GS_OK) status = copy_extras(from, &stored, to, err);
    if (status == GS_OK && from->mapping)
        status = gs_layout_check_ids(to->layout, to->history.largest_id, err);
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
    return status == GS_OK ? gs_index_allocate(&options, recipe, transform, out, err) : status;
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
    if (status == GS_OK)
        *out = copy;
    else
        gs_index_free(copy);
    return status;
}
