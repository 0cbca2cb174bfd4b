/* The life of an index: creating, describing and freeing it. */
#include "index/state.h"

#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "index/arguments.h"
#include "index/file/mapping.h"
#include "index/filter/filter.h"
#include "index/write/build.h"

static gs_status check_options(const gs_index_options *options, const gs_space *space,
                               gs_error *err) {
    if (options->kind != GS_KIND_FLAT && options->kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID, "kind: got %d, expected flat or ivf",
                       (int)options->kind);
    gs_dtype storage;
    gs_status status = gs_storage_parse(gs_dtype_name(options->storage), &storage, err);
    if (status != GS_OK) return status;
    if ((storage == GS_BIT) != gs_metric_type_of(space->metric)->counts_bits)
        return gs_fail(
            err, GS_ERR_INVALID,
            "storage: got %s with the metric %.64s; bit and hamming go only with each other",
            gs_dtype_name(storage), space->metric_text);
    if (options->lists && options->kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID, "lists: applies to an ivf index, and this one is flat");
    if (options->lists < 0 || options->lists > GS_MAX_LISTS)
        return gs_fail(err, GS_ERR_INVALID,
                       "lists: got %" PRId64 ", expected 1 to %d, or 0 to choose", options->lists,
                       GS_MAX_LISTS);
    if (!options->on_disk && (options->folder || options->keeps_rows))
        return gs_fail(err, GS_ERR_INVALID, "%s: applies only with on_disk",
                       options->folder ? "folder" : "keeps_rows");
    if (options->keeps_rows && !options->folder)
        return gs_fail(err, GS_ERR_INVALID, "keeps_rows: needs a folder of its own");
    return GS_OK;
}

gs_status gs_index_allocate(const gs_index_options *options, gs_space *space,
                            gs_transform *transform, gs_index **out, gs_error *err) {
    gs_call call;
    /* Most cards need the rows in pinned memory, which is what on_disk is meant to spare. So it
     * takes a card only by name. */
    bool is_auto = !options->device || strcmp(options->device, "auto") == 0;
    gs_status status = check_options(options, space, err);
    if (status == GS_OK)
        status = gs_call_open(options->on_disk && is_auto ? "cpu" : options->device,
                              options->threads, options->scratch_bytes, &call, err);
    gs_index *index = *out = status == GS_OK ? gs_alloc_zeroed(1, sizeof *index) : NULL;
    if (!index) {
        gs_transform_free(transform);
        gs_space_free(space);
        return status == GS_OK ? gs_fail_nomem(err, "an index") : status;
    }
    index->space = space;
    index->transform = transform;
    index->format = (gs_row_format){
        .dim = space->stored_dim, .metric = space->stored_metric, .storage = options->storage};
    index->kind = options->kind;
    index->seed = options->seed;
    index->call = call;
    index->fixed_lists = options->lists;
    index->history.largest_id = -1;
    index->checkpoint_changes = -1;
    gs_lock_init(&index->lock);
    status = gs_row_store_create(call.context, index->format, &index->store, err);
    if (status == GS_OK && options->on_disk)
        status = gs_disk_open(options->folder, options->keeps_rows, &index->disk, err);
    if (index->disk) gs_row_store_put_on_disk(index->store, index->disk, index->format);
    if (status == GS_OK) return GS_OK;
    gs_index_free(index);
    *out = NULL;
    return status;
}

gs_status gs_index_create_from_space(const gs_index_options *options, gs_space *space,
                                     gs_transform *transform, gs_index **out, gs_error *err) {
    gs_index *index;
    gs_status status = gs_index_allocate(options, space, transform, &index, err);
    if (status != GS_OK) return status;
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    gs_row_reader none = gs_row_reader_of_refs(&work, index->format, &work.call, NULL, NULL, 0);
    gs_float_mode mode = gs_float_mode_enter();
    if (gs_index_awaits_fit(index) && !space->needs_fit)
        status = gs_transform_fit(space, &work.call, gs_view_matrix(NULL, GS_F32, 0, space->dim),
                                  work.progress, &index->transform, err);
    if (status == GS_OK)
        status = gs_inverted_lists_build(index, &none, 1, NULL, NULL, &index->inverted, err);
    gs_float_mode_leave(mode);
    if (status == GS_OK)
        *out = index;
    else
        gs_index_free(index);
    return status;
}

gs_status gs_index_create(const gs_index_options *given, gs_index **out, gs_error *err) {
    gs_index_options options;
    gs_space *space;
    gs_status status = gs_check_pointer(out, "out", err);
    if (status != GS_OK) return status;
    *out = NULL;
    status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK) status = gs_check_dim(options.dim, err);
    if (status == GS_OK) status = gs_space_create(&options, &space, err);
    return status == GS_OK ? gs_index_create_from_space(&options, space, NULL, out, err) : status;
}

void gs_index_free(gs_index *index) {
    if (!index) return;
    gs_lock_release(&index->lock);
    gs_filters_free(index->filters);
    gs_id_map_free(index->id_map);
    gs_inverted_lists_free(index->inverted);
    gs_row_store_free(index->store);
    gs_disk_close(index->disk);
    gs_labels_release(&index->labels);
    gs_free(index->calibration_queries);
    gs_transform_free(index->transform);
    gs_space_free(index->space);
    gs_file_mapping_free(index->mapping);
    gs_context_trim(index->call.context);
    gs_free(index);
}

gs_status gs_index_get_info(const gs_index *index, gs_index_info *out, gs_error *err) {
    gs_status status = gs_check_pointer(index, "index", err);
    if (status == GS_OK) status = gs_check_pointer(out, "info", err);
    if (status != GS_OK) return status;
    gs_index_lock_shared(index);
    const gs_inverted_lists *inverted = index->inverted;
    size_t queries = (size_t)(index->calibration_query_count * index->format.dim) * sizeof(float);
    size_t label_bytes;
    int64_t labels = gs_index_count_labels(index, &label_bytes);
    gs_index_info info = {.dim = gs_space_public_dim(index->space),
                          .columns = index->space->dim,
                          .rows = inverted->rows,
                          .kind = index->kind,
                          .metric = index->space->metric,
                          .storage = index->format.storage,
                          .device = index->call.context->device,
                          .threads = index->call.threads,
                          .lists = inverted->list_count,
                          .lists_wanted = index->fixed_lists,
                          .lists_fixed = index->fixed_lists > 0,
                          .trained = inverted->centroids != NULL,
                          .mapped = index->mapping && !index->disk,
                          .rows_on_host = gs_row_store_is_on_host(index->store),
                          .bit_codes_only = index->bit_codes_only,
                          .on_disk = index->disk != NULL,
                          .disk_bytes = index->disk ? gs_disk_bytes(index->disk) : 0,
                          .seed = index->seed,
                          .largest_id = index->history.largest_id,
                          .labels = labels,
                          .changes = index->history.changes,
                          .stored_dim = index->format.dim,
                          .transform_fitted = index->transform != NULL,
                          .metric_text = index->space->metric_text,
                          .transform = index->space->transform_text,
                          .constants = index->space->constants,
                          .constant_count = index->space->constant_count,
                          .bytes = sizeof *index + gs_space_bytes(index->space, index->transform) +
                                   gs_inverted_lists_bytes(inverted) + queries + label_bytes +
                                   gs_id_map_bytes(index->id_map) + gs_filters_bytes(index)};
    gs_index_unlock_shared(index);
    return gs_options_write(&info, sizeof info, out, err);
}
