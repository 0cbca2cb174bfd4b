/* Writing an input's rows, or an index, in any format. The format's writer takes blocks of rows
 * from gs_output_next, and gives its bytes to a sink, which replaces the file atomically. */
#include "formats/output.h"

#include "formats/write/writer.h"

static gs_status write_binary(gs_output *output, gs_error *err) {
    const gs_input_info *info = &output->input->info;
    gs_vector_format format = output->format->binary;
    gs_writer writer = {gs_sink_write, &output->sink};
    gs_status status =
        gs_binary_write_header(writer, format, info->dtype, output->rows, info->dim, err);
    gs_input_rows rows;
    while (status == GS_OK && (status = gs_output_next(output, &rows, err)) == GS_OK &&
           rows.values.shape[0])
        status = gs_binary_write_rows(writer, format, rows.values, info->name, rows.first,
                                      &output->scratch, err);
    return status;
}

static bool states_count(const gs_file_format *format) {
    if (format->family == GS_FAMILY_BINARY) return !gs_binary_format_has_prefix(format->binary);
    return format->family == GS_FAMILY_HDF5 || gs_family_is_word2vec(format->family);
}

static void note_losses(const gs_output *output) {
    gs_input *input = output->input;
    const char *name = output->format->name;
    gs_family family = output->format->family;
    bool bare = family == GS_FAMILY_BINARY || family == GS_FAMILY_HDF5;
    if (input->info.has_ids && (bare || family == GS_FAMILY_GLOVE || gs_family_is_word2vec(family)))
        gs_input_note(input, "its ids are left out, since %s has no place for them", name);
    if (input->info.has_labels && bare)
        gs_input_note(input, "its labels are left out, since %s has no place for them", name);
    if (output->ids_as_words)
        gs_input_note(input, "%" PRId64 " rows have no label, so each has its id as its word",
                      output->ids_as_words);
    gs_index_info index = GS_INDEX_INFO_INIT;
    if (!input->index || gs_index_get_info(input->index, &index, NULL) != GS_OK)
        index.metric_text = input->info.has_metric ? gs_metric_name(input->info.metric) : "l2";
    if (strcmp(index.metric_text, "l2") != 0 &&
        !(family == GS_FAMILY_HDF5 && input->info.has_metric))
        gs_input_note(input, "its metric, %s, is left out, since %s has no place for it",
                      index.metric_text, name);
    if (index.transform)
        gs_input_note(input,
                      "these are the rows after the transform '%s', which %s has no place for; "
                      "queries that have not been through it do not match them",
                      index.transform, name);
}

gs_status gs_output_write_rows(gs_input *input, const char *path, const gs_file_format *format,
                               gs_error *err) {
    gs_output output = {.input = input, .format = format, .rows = input->info.rows};
    gs_status status = gs_sink_open(path, &output.sink, err);
    if (status == GS_OK && output.rows < 0 && states_count(format)) {
        status = gs_input_read_all(input, &output.all, err);
        output.rows = input->info.rows;
    }
    if (status == GS_OK)
        status = format->family == GS_FAMILY_BINARY ? write_binary(&output, err)
                 : format->family == GS_FAMILY_HDF5 ? gs_write_hdf5(&output, err)
                                                    : gs_write_text(&output, err);
    if (status == GS_OK) status = gs_sink_commit(&output.sink, err);
    if (status == GS_OK) note_losses(&output);
    gs_sink_release(&output.sink);
    gs_buffer_release(&output.scratch);
    gs_buffer_release(&output.text);
    return status;
}

gs_status gs_output_write_index(gs_index **index, const char *path,
                                const gs_faiss_export_options *faiss, gs_progress progress,
                                gs_error *err) {
    gs_sink sink;
    gs_writer writer = {gs_sink_write, &sink};
    gs_save_options save = {.struct_size = sizeof save, .progress = progress};
    gs_status status = gs_sink_open(path, &sink, err);
    if (status == GS_OK && faiss) {
        status = gs_faiss_write(*index, writer, faiss, err);
    } else if (status == GS_OK) {
        status = gs_index_write_and_free(*index, writer, &save, err);
        *index = NULL;
    }
    if (status == GS_OK) status = gs_sink_commit(&sink, err);
    gs_sink_release(&sink);
    return status;
}
