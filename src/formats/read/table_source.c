/* Reading the rows of delimited text. */
#include "formats/read/table.h"

#include "formats/formula.h"

static gs_status read_vector_cell(gs_input *input, const gs_table *table, void *values,
                                  gs_error *err) {
    const gs_splitter *s = &table->splitter;
    gs_span cell = s->cells[table->columns.vector];
    gs_cell_kind kind = gs_cell_classify(cell);
    if (kind == GS_CELL_VECTOR) return gs_text_read_vector(input, s->line, cell, values, err);
    const char *what = kind == GS_CELL_SPARSE
                           ? "a sparse vector; cast it to vector before the export"
                       : kind == GS_CELL_EMPTY || kind == GS_CELL_MISSING
                           ? "NULL; leave such rows out of the export"
                           : "not a vector in brackets";
    return gs_fail(err, GS_ERR_FORMAT, "%s: line %" PRId64 ", column %" PRId64 ": '%.*s' is %s",
                   input->info.name, s->line, table->columns.vector + 1, GS_SHOWN(cell), what);
}

static gs_status read_coordinates(gs_input *input, gs_table *table, void *values, gs_error *err) {
    const gs_splitter *s = &table->splitter;
    for (int64_t c = 0, at = 0; c < table->width; c++) {
        if (!table->columns.all[c].coordinate ||
            gs_text_store(input, s->cells[c], table->mark, values, at++))
            continue;
        gs_status status =
            gs_text_fail_value(input, s->line, "column", c + 1, s->cells[c], table->mark, err);
        bool at_edge = c == 0 || c == table->width - 1;
        if (at_edge && !gs_input_wants_ids(input) && !input->options.metadata &&
            gs_cell_classify(s->cells[c]) >= GS_CELL_GARBLED)
            gs_error_append(err, "; if the column holds labels, give --id-column %s",
                            c ? "last" : "first");
        else if (input->options.metadata)
            gs_error_append(err, "; if the column is metadata, list the coordinates in --columns");
        return status;
    }
    if (!gs_input_wants_ids(input)) gs_table_watch_totals(input, table, values);
    return GS_OK;
}

static gs_span read_label(const gs_table *table) {
    const gs_splitter *s = &table->splitter;
    gs_span label = s->cells[table->columns.label];
    if (!label.length) return s->verbatim_is_quoted ? label : (gs_span){0};
    /* In a file that we wrote, a leading apostrophe may be formula.h's guard, which comes off. */
    return s->verbatim_column ? gs_label_unguard(label) : label;
}

static gs_status read_table_row(gs_input *input, gs_text_row *row, gs_error *err) {
    gs_table *table = input->state;
    gs_splitter *s = &table->splitter;
    gs_status status = GS_OK;
    if ((row->end = !table->columns.sampled)) return GS_OK;
    do {
        gs_cursor_commit(&table->cursor);
        status = gs_splitter_next(s, &table->cursor, err);
    } while (status == GS_OK && !s->end && !s->count);
    if (status != GS_OK) return status;
    if ((row->end = s->end)) return gs_table_check_totals(input, table, err);
    bool trailing = s->count == table->width + 1 && !s->cells[table->width].length;
    if (s->count - trailing != table->width)
        return gs_text_fail(input, s->line, err,
                            "got %" PRId64 " cell%s from '%.*s' on, expected %" PRId64
                            " as on line %" PRId64,
                            s->count, s->count > 1 ? "s" : "", GS_SHOWN(s->cells[0]), table->width,
                            table->width_line);
    status = table->columns.vector == GS_NO_FIELD
                 ? read_coordinates(input, table, row->values, err)
                 : read_vector_cell(input, table, row->values, err);
    if (input->info.has_labels) row->label = read_label(table);
    if (status == GS_OK && input->info.has_metadata)
        status = gs_table_read_metadata(input, table, &row->metadata, err);
    if (status != GS_OK || !(input->info.has_ids || input->info.has_string_ids)) return status;
    return gs_fields_read_id(input, &table->columns, s->line, s->cells[table->columns.id],
                             table->mark, row, err);
}

static void release_table(void *user) {
    gs_table *table = user;
    gs_splitter_release(&table->splitter);
    gs_fields_release(&table->columns);
    gs_table_metadata_release(&table->metadata);
}

static const gs_source table_source = {
    .state_bytes = sizeof(gs_table), .read_row = read_table_row, .release = release_table};

static gs_status choose_mark(gs_input *input, gs_table *table, gs_error *err) {
    if ((table->mark = gs_input_setting_char(input, GS_SETTING_DECIMAL))) return GS_OK;
    int64_t points = GS_NO_FIELD, commas = GS_NO_FIELD;
    bool ungrouped = false;
    for (int64_t c = table->width - 1; c >= 0; c--) {
        const gs_field *column = &table->columns.all[c];
        /* Semicolons are the delimiter where commas are the decimal mark. */
        bool counts = table->splitter.delimiter == ';' && column->metadata && !column->words &&
                      !column->stays_text;
        if (!column->coordinate && !counts) continue;
        if (column->points) points = c;
        if (column->commas) commas = c;
        ungrouped |= column->ungrouped;
    }
    table->mark = commas == GS_NO_FIELD ? '.' : ',';
    if (commas == GS_NO_FIELD || (points == GS_NO_FIELD && ungrouped)) return GS_OK;
    if (points != GS_NO_FIELD)
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s: the file mixes decimal commas (column %" PRId64 ") with decimal points "
                       "(column %" PRId64
                       "); with --decimal point or --decimal comma, the first such line is named",
                       input->info.name, commas + 1, points + 1);
    return gs_fail(err, GS_ERR_FORMAT,
                   "%s: the commas in column %" PRId64 " may be decimal marks or lie between "
                   "thousands: give --decimal comma, or export the numbers without grouping",
                   input->info.name, commas + 1);
}

gs_status gs_open_table(gs_input *input, char delimiter, gs_error *err) {
    if (gs_input_wants_string_ids(input)) return gs_open_string_ids(input, delimiter, err);
    gs_table *table = gs_input_attach(input, &table_source, err);
    if (!table) return GS_ERR_NOMEM;
    gs_splitter *s = &table->splitter;
    input->info.dtype = gs_text_dtype(input);
    s->delimiter = gs_input_setting_char(input, GS_SETTING_DELIMITER);
    if (!s->delimiter) s->delimiter = delimiter;

    gs_status status = gs_cursor_start(input, &table->cursor, err);
    if (status == GS_OK && !s->delimiter) status = gs_table_choose_delimiter(input, table, err);
    input->info.format = s->delimiter == '\t' ? "tsv" : s->delimiter == ' ' ? "text" : "csv";
    if (status == GS_OK) status = gs_table_find_data(input, table, err);
    if (status != GS_OK || !table->columns.sampled) return status;
    status = gs_fields_choose(input, &table->columns, err);
    if (status == GS_OK) status = choose_mark(input, table, err);
    if (input->info.has_labels && table->columns.all[table->columns.label].kind == GS_NAME_LABEL)
        s->verbatim_column = table->columns.label + 1;
    if (status == GS_OK && input->options.metadata)
        status = gs_table_prepare_metadata(input, table, err);
    if (status != GS_OK || table->columns.vector == GS_NO_FIELD) return status;
    gs_cursor cursor = table->cursor;
    status = gs_splitter_next(s, &cursor, err);
    return status == GS_OK ? read_vector_cell(input, table, NULL, err) : status;
}
