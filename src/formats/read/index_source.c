/* Reading an index file, ours or FAISS's, as rows in rising order of id. */
#include "base/alloc.h"
#include "base/arith.h"
#include "formats/read/source.h"
#include "io/faiss/import.h"
#include <string.h>

typedef struct index_state {
    gs_view ids; /* all of them, once a row is read */
    const char *transform;
    bool names_rows;      /* its ids were chosen or kept, and are not mere positions */
    gs_label_list labels; /* of the last batch */
} index_state;

static gs_status read_index(gs_input *input, int64_t count, gs_input_rows *rows, gs_error *err) {
    index_state *state = input->state;
    gs_role role = input->options.role;
    if (state->transform && (role == GS_ROLE_VECTORS || role == GS_ROLE_QUERIES))
        return gs_fail(
            err, GS_ERR_INVALID,
            "%s: its rows have been through the transform '%s', so they cannot stand for "
            "the vectors that it was built from; use those",
            input->info.name, state->transform);
    gs_buffer *values = &input->batch.values;
    count = gs_min(count, input->info.rows - input->next);
    gs_label_list_release(&state->labels);
    size_t row_bytes = (size_t)input->info.dim * gs_dtype_size(input->info.dtype);
    gs_status status = GS_OK;
    if (!state->ids.data)
        status = (state->ids.data = gs_alloc(state->ids.shape[0], sizeof(int64_t)))
                     ? gs_index_get_ids(input->index, state->ids, (gs_view){0}, err)
                     : gs_fail_nomem(err, "ids");
    if (status == GS_OK) status = gs_buffer_reset(values, (size_t)count * row_bytes, err);
    if (status != GS_OK) return status;
    rows->ids = gs_view_vector((int64_t *)state->ids.data + input->next, GS_I64, count);
    rows->values = gs_view_matrix(values->data, input->info.dtype, count, input->info.dim);
    if (input->info.has_labels)
        status = gs_index_get_labels(input->index, rows->ids, &state->labels, err);
    rows->labels = state->labels.labels;
    return status == GS_OK ? gs_index_get(input->index, rows->ids, rows->values, err) : status;
}

static void release_index(void *user) {
    index_state *state = user;
    gs_free(state->ids.data);
    gs_label_list_release(&state->labels);
}

static const gs_source index_source = {
    .state_bytes = sizeof(index_state), .read = read_index, .release = release_index};

static gs_status pull(void *user, void *data, size_t bytes, size_t *got, gs_error *err) {
    gs_stream *stream = user;
    gs_status status = gs_stream_fill(stream, 1, err);
    *got = bytes < stream->bytes ? bytes : stream->bytes;
    memcpy(data, stream->data, *got);
    gs_stream_skip(stream, *got);
    return status;
}

static gs_status load_ours(gs_input *input, const gs_input_index_options *options, gs_error *err) {
    if (gs_faiss_file_matches(input->stream->data, input->stream->bytes))
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s: this is a FAISS index; 'gsearch convert' makes a gsearch index of it",
                       input->info.name);
    gs_file_head head = gs_stream_head(input->stream);
    if (!gs_index_file_matches(head.data, (size_t)head.bytes) &&
        gs_foreign_refuse(&head, err) != GS_OK)
        return GS_ERR_UNSUPPORTED;
    if (input->path) return gs_index_load(input->path, &options->open, &input->index, err);
    gs_open_options open = options->open;
    /* A stream cannot be mapped. With on_disk its rows go to working files instead. */
    if (open.on_disk) open.mmap = false;
    if (open.mmap)
        return gs_fail(err, GS_ERR_INVALID, "%s: --mmap needs a plain file, not a pipe or gzip",
                       input->info.name);
    /* This consumes the stream, so no other reading can follow. */
    input->options.fallback = NULL;
    gs_status status = gs_index_read((gs_reader){pull, input->stream}, &open, &input->index, err);
    if (status == GS_ERR_FORMAT) gs_error_locate(err, input->info.name, 0);
    if (status == GS_OK) status = gs_stream_fill(input->stream, 1, err);
    if (status != GS_OK || input->stream->bytes == 0) return status;
    return gs_fail(err, GS_ERR_FORMAT, "%s: byte %" PRId64 ": expected the end of the index",
                   input->info.name, input->stream->position);
}

static gs_status load_faiss(gs_input *input, const gs_input_index_options *given, gs_error *err) {
    gs_status status = gs_stream_fill(input->stream, SIZE_MAX, err);
    if (status != GS_OK) return status;
    gs_faiss_info info = GS_FAISS_INFO_INIT;
    gs_faiss_import_options options = {.struct_size = sizeof options,
                                       .device = given->open.device,
                                       .threads = given->open.threads,
                                       .scratch_bytes = given->open.scratch_bytes,
                                       .seed = given->seed,
                                       .metric = given->metric,
                                       .storage = given->storage,
                                       .renumber = input->options.renumber,
                                       .info = &info,
                                       .progress = input->options.progress,
                                       .on_disk = given->imports_on_disk,
                                       .folder =
                                           given->imports_on_disk ? given->open.folder : NULL};
    gs_file_head head = gs_stream_head(input->stream);
    status = gs_faiss_import_head(&head, &input->stream->mapping, &options, &input->index, err);
    gs_index_info made = GS_INDEX_INFO_INIT;
    if (info.retrained && (status = gs_index_get_info(input->index, &made, err)) == GS_OK)
        gs_input_note(input,
                      "its quantizer has another metric than the index, so %" PRId64
                      " new lists were trained, as many as keep its recall at each nprobe",
                      made.lists);
    input->info.nprobe = info.nprobe;
    ((index_state *)input->state)->names_rows = info.id_map != GS_FAISS_ID_MAP_NONE;
    return status;
}

gs_status gs_open_index(gs_input *input, gs_family family, gs_error *err) {
    index_state *state = gs_input_attach(input, &index_source, err);
    if (!state) return GS_ERR_NOMEM;
    gs_input_index_options options = {
        .open = {.struct_size = sizeof options.open, .device = "cpu", .mmap = input->path}};
    if (input->options.index) options = *input->options.index;
    state->names_rows = true;
    gs_status status = family == GS_FAMILY_FAISS ? load_faiss(input, &options, err)
                                                 : load_ours(input, &options, err);
    gs_index_info info = GS_INDEX_INFO_INIT;
    if (status == GS_OK) status = gs_index_get_info(input->index, &info, err);
    if (status != GS_OK) return status;
    input->info.format = family == GS_FAMILY_FAISS ? "faiss" : "index";
    input->info.rows = info.rows;
    state->ids = gs_view_vector(NULL, GS_I64, info.rows);
    input->info.dim =
        input->options.role == GS_ROLE_VECTORS || input->options.role == GS_ROLE_QUERIES
            ? info.columns
            : info.stored_dim;
    input->info.dtype = info.storage == GS_BIT ? GS_U8 : GS_F32;
    state->transform = info.transform;
    /* Ids are distinct and not negative, so if the largest is rows - 1 they are the row numbers,
     * which a file of vectors need not state. Another index must still be given them. */
    input->info.has_ids = info.largest_id != info.rows - 1 ||
                          (input->options.role == GS_ROLE_VECTORS && state->names_rows);
    input->info.has_labels = info.labels > 0;
    /* The metric is passed on to files of vectors, and none has a name for these two metrics. */
    input->info.has_metric =
        info.metric != GS_METRIC_EXPRESSION && info.metric != GS_METRIC_HAMMING;
    input->info.metric = info.metric;
    return GS_OK;
}
