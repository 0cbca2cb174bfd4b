/* Reading an index, section by section. A checksum proves only that the bytes are as written, so
 * every value is checked too. */
#include "base/alloc.h"
#include "base/float_mode.h"
#include "index/file/loader.h"
#include "index/file/settings.h"
#include "index/lists/id_check.h"
#include "index/write/transaction.h"

static gs_status check_settings(const gs_file_settings *s, gs_error *err) {
    bool known = (s->kind == GS_KIND_FLAT || s->kind == GS_KIND_IVF) &&
                 gs_metric_is_built_in(s->metric) && s->storage == (int8_t)s->storage &&
                 gs_row_type_of((gs_row_format){.storage = (gs_dtype)s->storage})->name;
    if (!known)
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "the index file needs a newer gsearch than %s: it has kind %" PRId64
                       ", metric %" PRId64 " and storage %" PRId64,
                       gs_version(), s->kind, s->metric, s->storage);
    if ((s->storage == GS_BIT) != (s->metric == GS_METRIC_HAMMING))
        return gs_fail_damaged(err, "its storage does not go with its metric");
    int64_t most_lists = s->kind == GS_KIND_IVF ? GS_MAX_LISTS : 0;
    const struct {
        const char *name;
        int64_t value, lowest, highest;
    } fields[] = {
        {"dim", s->dim, 1, s->storage == GS_BIT ? GS_MAX_DIM / 8 : GS_MAX_DIM},
        {"rows", s->rows, 0, GS_FILE_MAX_BYTES / gs_clamp(s->dim, 8, GS_MAX_DIM)},
        {"fixed lists", s->fixed_lists, 0, most_lists},
        {"centroids", s->centroids, 0, most_lists},
        {"changes", s->history.changes, 0, GS_HISTORY_LIMIT},
        {"largest id", s->history.largest_id, -1, INT64_MAX},
        {"pinned", s->history.pinned, 0, s->centroids > 0},
        {"trained rows", s->history.trained_rows, 0, GS_HISTORY_LIMIT},
        {"rows until training", s->history.until_training, 0, GS_HISTORY_LIMIT},
        {"rows until fitting", s->history.until_fit, 0, GS_HISTORY_LIMIT},
        {"rows until splitting", s->history.until_split, 0, GS_HISTORY_LIMIT},
        {"rows until calibration", s->history.until_calibration, 0, GS_HISTORY_LIMIT},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (fields[i].value < fields[i].lowest || fields[i].value > fields[i].highest)
            return gs_fail_damaged(err, "%s: got %" PRId64 ", expected %" PRId64 " to %" PRId64,
                                   fields[i].name, fields[i].value, fields[i].lowest,
                                   fields[i].highest);
    }
    return GS_OK;
}

static gs_status read_settings(gs_file_source *source, gs_file_settings *settings, gs_error *err) {
    gs_status status = gs_file_source_expect(source, GS_SECTION_SETTINGS, 1, sizeof *settings, err);
    if (status == GS_OK) status = gs_file_source_read(source, settings, sizeof *settings, err);
    if (status == GS_OK) status = gs_file_source_next(source, err);
    if (status == GS_OK) status = check_settings(settings, err);
    if (status == GS_OK && !source->reader.read && source->section != GS_SECTION_PAGES &&
        settings->rows * settings->dim > source->size)
        return gs_fail(err, GS_ERR_FORMAT,
                       "the index file is cut short: %" PRId64 " bytes cannot hold %" PRId64
                       " rows of dim %" PRId64,
                       source->size, settings->rows, settings->dim);
    return status;
}

static gs_status create_from_space(gs_loader *loader, const gs_file_settings *settings,
                                   const gs_index_options *options, gs_error *err) {
    size_t bytes = (size_t)loader->source->frame.bytes;
    void *content = NULL;
    gs_space *space = NULL;
    gs_transform *transform = NULL;
    gs_status status = gs_file_source_take(loader->source, &content, err);
    if (status == GS_OK) status = gs_space_from_bytes(content, bytes, &space, &transform, err);
    gs_free(content);
    if (status == GS_OK && (settings->storage == GS_BIT || space->metric == GS_METRIC_HAMMING)) {
        gs_transform_free(transform);
        gs_space_free(space);
        return gs_fail_damaged(err, "bit vectors cannot have a metric or a transform of their own");
    }
    if (status == GS_OK)
        status = gs_index_create_from_space(options, space, transform, &loader->index, err);
    if (status != GS_OK) return status;

    gs_row_format format = loader->index->format;
    if (format.dim != settings->dim || format.metric != options->metric)
        return gs_fail_damaged(err, "its metric and transform do not match its rows");
    if (gs_index_awaits_fit(loader->index) && settings->rows > 0)
        return gs_fail_damaged(err, "it has rows, but its transform is not fitted");
    return GS_OK;
}

static gs_status create_index(gs_loader *loader, const gs_file_settings *settings,
                              const gs_open_options *open, gs_error *err) {
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    options.dim = settings->storage == GS_BIT ? 8 * settings->dim : settings->dim;
    options.kind = (gs_kind)settings->kind;
    options.metric = (gs_metric)settings->metric;
    options.storage = (gs_dtype)settings->storage;
    options.lists = settings->fixed_lists;
    options.seed = settings->seed;
    options.device = loader->mapping ? "cpu" : open->device;
    options.threads = open->threads;
    options.scratch_bytes = open->scratch_bytes;
    options.on_disk = open->on_disk;
    options.folder = open->folder;
    options.keeps_rows = open->keeps_rows;
    gs_status status = loader->source->section == GS_SECTION_SPACE
                           ? create_from_space(loader, settings, &options, err)
                           : gs_index_create(&options, &loader->index, err);
    if (status != GS_OK) return status;
    loader->index->history = settings->history;
    loader->rows = settings->rows;
    loader->list_count = gs_max(1, settings->centroids);
    return GS_OK;
}

gs_status gs_loader_take(gs_loader *loader, gs_section section, int64_t count, int64_t size,
                         void **out, gs_error *err) {
    gs_status status = gs_file_source_expect(loader->source, section, count, size, err);
    return status == GS_OK ? gs_file_source_take(loader->source, out, err) : status;
}

static gs_status read_pages(gs_loader *loader, const gs_open_options *options, gs_error *err) {
    if (!options->keeps_rows)
        return gs_fail(err, GS_ERR_INVALID,
                       "the file is a checkpoint, whose rows lie in the files beside it; open its "
                       "data folder, or in C load it with keeps_rows");
    void *pages = NULL;
    loader->page_count = loader->source->frame.bytes / (int64_t)sizeof(gs_kept_page);
    gs_status status = gs_loader_take(loader, GS_SECTION_PAGES, loader->page_count,
                                      sizeof(gs_kept_page), &pages, err);
    loader->pages = pages;
    return status;
}

static gs_status read_lists(gs_loader *loader, gs_error *err) {
    void *sizes = NULL;
    gs_status status =
        gs_loader_take(loader, GS_SECTION_LISTS, loader->list_count, sizeof(int64_t), &sizes, err);
    if (status != GS_OK) return status;
    loader->sizes = sizes;
    int64_t left = loader->rows, list = 0;
    while (list < loader->list_count && loader->sizes[list] >= 0 && loader->sizes[list] <= left)
        left -= loader->sizes[list++];
    if (list == loader->list_count && left == 0) return GS_OK;
    return gs_fail_damaged(err, "the lists' sizes do not add up to %" PRId64 " rows", loader->rows);
}

/* Reads a section of count f32 vectors. The caller releases them whatever the outcome. */
static gs_status take_vectors(gs_loader *loader, gs_section section, int64_t count, gs_view *out,
                              gs_error *err) {
    gs_row_format format = gs_format_unrounded(loader->index->format);
    *out = gs_view_matrix(NULL, GS_F32, count, format.dim);
    gs_status status =
        gs_loader_take(loader, section, count, gs_row_bytes(format), &out->data, err);
    return status == GS_OK
               ? gs_file_rows_validate(&loader->index->call, format, *out, 0, section, err)
               : status;
}

static gs_status read_centroids(gs_loader *loader, gs_error *err) {
    gs_view values;
    gs_status status = take_vectors(loader, GS_SECTION_CENTROIDS, loader->list_count, &values, err);
    if (status == GS_OK)
        status = gs_centroids_create(&loader->index->call, loader->index->format.metric, values,
                                     &loader->centroids, err);
    gs_work work = gs_index_work(loader->index, NULL, (gs_progress){0});
    if (status == GS_OK) status = gs_centroids_anchor(&work, loader->centroids, err);
    gs_free(values.data);
    return status;
}

static gs_status read_queries(gs_loader *loader, gs_error *err) {
    gs_index *index = loader->index;
    int64_t count = loader->source->frame.bytes / (index->format.dim * (int64_t)sizeof(float));
    if (count == 0 || count > GS_CALIBRATION_QUERIES || index->kind != GS_KIND_IVF)
        return gs_fail_damaged(err, "it cannot have %" PRId64 " calibration queries", count);
    gs_view queries;
    gs_status status = take_vectors(loader, GS_SECTION_QUERIES, count, &queries, err);
    index->calibration_queries = queries.data;
    index->calibration_query_count = count;
    return status;
}

static gs_status read_ids(gs_loader *loader, gs_error *err) {
    gs_file_source *source = loader->source;
    gs_status status =
        gs_file_source_expect(source, GS_SECTION_IDS, loader->rows, sizeof(int64_t), err);
    if (status != GS_OK) return status;
    if (loader->mapping) {
        loader->mapping->ids = loader->ids = gs_file_source_borrow(source);
        loader->mapping->rows = loader->rows;
        return gs_file_source_next(source, err);
    }
    status = gs_file_source_take(source, &loader->owned_ids, err);
    loader->ids = loader->owned_ids;
    return status;
}

static gs_status read_labels(gs_loader *loader, gs_error *err) {
    int64_t bytes = loader->source->frame.bytes, count = 0;
    if (loader->mapping && !loader->source->verify) {
        loader->mapping->labels = gs_file_source_borrow(loader->source);
        loader->mapping->label_bytes = bytes;
        return gs_file_source_next(loader->source, err);
    }
    void *content = NULL;
    gs_status status = gs_file_source_take(loader->source, &content, err);
    if (status == GS_OK) status = gs_file_labels_count(content, bytes, loader->rows, &count, err);
    const char *next = content;
    for (int64_t i = 0; status == GS_OK && i < count; i++) {
        gs_file_label head;
        memcpy(&head, next, sizeof head);
        gs_label label = {next + sizeof head, (size_t)head.length};
        status = gs_labels_put(&loader->index->labels, loader->ids[head.row], label, err);
        next = label.data + label.length;
    }
    gs_free(content);
    return status;
}

static gs_status recalibrate(gs_index *index, gs_progress progress, gs_error *err) {
    gs_work work = gs_index_work(index, NULL, progress);
    gs_transaction transaction = gs_transaction_begin(index, &work);
    gs_status status = gs_transaction_calibrate(&transaction, err);
    transaction.history = index->history;
    if (status == GS_OK) gs_transaction_commit(&transaction);
    gs_transaction_release(&transaction);
    return status;
}

/* Gives the index its rows. calibration is NULL if the file has none that this release can use. */
static gs_status adopt_lists(gs_loader *loader, const gs_calibration *calibration, gs_error *err) {
    gs_index *index = loader->index;
    bool verify = loader->source->verify;
    if (index->disk) gs_disk_read_ahead(index->disk);
    gs_inverted_lists_free(index->inverted);
    index->inverted = loader->inverted;
    loader->inverted = NULL;
    index->inverted->unchecked = loader->mapping && !verify;
    if (calibration) index->inverted->calibration = *calibration;
    /* A mapped index opens at once, so its ids go unchecked. */
    gs_status status =
        loader->mapping && !verify
            ? GS_OK
            : gs_inverted_lists_check_ids(index->inverted, index->history.largest_id, err);
    if (status != GS_OK || calibration || !index->inverted->centroids ||
        gs_loader_only_verifies(loader))
        return status;
    return recalibrate(index, loader->source->progress, err);
}

/* Only a mapped index uses the checksums of the blocks. If opening it has to derive something from
 * the rows, they come too late, and it verifies the whole file instead. */
static gs_status read_blocks(gs_loader *loader, bool recalibrates, gs_error *err) {
    gs_file_source *source = loader->source;
    gs_file_mapping *file = loader->mapping;
    int64_t bytes = source->offset - (int64_t)sizeof(gs_frame);
    gs_status status = gs_file_source_expect(
        source, GS_SECTION_BLOCKS, gs_ceil_div(bytes, GS_BLOCK_BYTES), sizeof(uint32_t), err);
    if (status == GS_OK && file && !source->verify && !file->rebuilt_bits && !file->rebuilt_codes &&
        !recalibrates)
        status =
            gs_paging_expect(&file->paging, file->data, bytes, gs_file_source_borrow(source), err);
    return status == GS_OK ? gs_file_source_next(source, err) : status;
}

/* Everything after the settings. */
static gs_status read_content(gs_loader *loader, bool trained, gs_error *err) {
    gs_file_source *source = loader->source;
    void *calibration = NULL;
    gs_status status = read_lists(loader, err);
    if (status == GS_OK && trained) status = read_centroids(loader, err);
    if (status == GS_OK && source->section == GS_SECTION_QUERIES)
        status = read_queries(loader, err);
    if (status == GS_OK && trained && source->section == GS_SECTION_CALIBRATION)
        status = gs_loader_take(loader, GS_SECTION_CALIBRATION, 1, sizeof(gs_calibration),
                                &calibration, err);
    if (status == GS_OK) status = read_ids(loader, err);
    if (status == GS_OK && source->section == GS_SECTION_LABELS) status = read_labels(loader, err);
    if (status == GS_OK)
        status = (loader->pages ? gs_loader_read_checkpoint : gs_loader_read_lists)(loader, err);
    if (status == GS_OK && source->section == GS_SECTION_BLOCKS)
        status = read_blocks(
            loader, trained && !calibration && loader->index->calibration_query_count > 0, err);
    if (status == GS_OK) status = gs_file_source_expect(source, GS_SECTION_END, 0, 0, err);
    if (status == GS_OK) status = gs_file_source_next(source, err);
    if (status == GS_OK) status = adopt_lists(loader, calibration, err);
    gs_free(calibration);
    return status;
}

gs_status gs_file_load(gs_file_source *source, gs_file_mapping *mapping,
                       const gs_open_options *options, gs_index **out, gs_error *err) {
    gs_float_mode mode = gs_float_mode_enter();
    gs_loader loader = {.source = source,
                        .mapping = source->map ? mapping : NULL,
                        .row_file = source->map ? NULL : mapping};
    gs_file_settings settings;
    gs_status status = gs_file_source_start(source, err);
    if (status == GS_OK) status = read_settings(source, &settings, err);
    if (status == GS_OK && source->section == GS_SECTION_PAGES)
        status = read_pages(&loader, options, err);
    if (status == GS_OK) status = create_index(&loader, &settings, options, err);
    if (status == GS_OK) status = read_content(&loader, settings.centroids > 0, err);

    gs_inverted_lists_free(loader.inverted);
    if (loader.centroids) gs_centroids_free(loader.index->call.context, loader.centroids);
    gs_free(loader.sizes);
    gs_free(loader.pages);
    gs_free(loader.owned_ids);
    gs_file_source_release(source);
    if (status == GS_OK)
        *out = loader.index;
    else
        gs_index_free(loader.index);
    gs_float_mode_leave(mode);
    return status;
}
