/* A table's other columns, as the metadata of a collection's rows.
 *
 * A cell has no type, so each column gets one: numbers or booleans if every cell in it is one, and
 * otherwise text. That takes a look at the whole file. From a sample, the postcodes 90210 and 01234
 * could come out as a number and a string, and a filter would miss one of them. For the same
 * reason, a field that the collection holds already keeps its type from one file to the next. */
#include "base/alloc.h"
#include "formats/formula.h"
#include "formats/read/metadata.h"
#include "formats/read/table.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* After so many words, a column is text whatever follows. */
#define MANY_WORDS 16

/* ODD is a number as JSON does not write one, such as 1,234.5, (3) or inf. */
typedef enum cell_type { NOTHING, NUMBER, BOOLEAN, TEXT, ODD, CELL_TYPES } cell_type;

struct gs_table_column {
    int64_t at;
    cell_type type;
    size_t key, key_length; /* its name as a JSON string, in the table's keys */
    int64_t cells[CELL_TYPES], fractions, commas, grouped;
    bool is_asked; /* held is known, or is not to count */
    gs_input_held held;
    int64_t line; /* of the first cell that is odd or text */
};

/* Whether JSON writes a number so, but for the mark. 007, +4930 and 64-bit hashes are text. */
static bool is_json_number(gs_span cell, char mark) {
    float value;
    int64_t whole;
    const char *digits = cell.data + (cell.data[0] == '-'), *end = cell.data + cell.length;
    if (!gs_number_parse_float(cell, mark, &value) || !isfinite(value)) return false;
    if (!gs_is_digit(*digits) || (*digits == '0' && digits + 1 < end && gs_is_digit(digits[1])))
        return false;
    const char *point = memchr(cell.data, mark, cell.length);
    if (point) return point + 1 < end && gs_is_digit(point[1]);
    return !gs_number_is_plain(cell) || gs_number_parse_integer(cell, mark, &whole);
}

/* Whether it is a fraction with its thousands marked, such as 1,234.5 or 1 234,5. */
static bool is_grouped(gs_span cell) {
    size_t end = cell.length;
    while (end > 0 && gs_is_digit(cell.data[end - 1]))
        end--;
    if (end < strlen("1,234.") || end == cell.length) return false;
    const char *mark = cell.data + end - 1;
    return (*mark == '.' || *mark == ',') && gs_is_digit(mark[-1]) && gs_is_digit(mark[-2]) &&
           gs_is_digit(mark[-3]) && !gs_is_digit(mark[-4]) && mark[-4] != *mark;
}

static bool is_infinity(gs_span cell) {
    if (cell.length && (*cell.data == '-' || *cell.data == '+')) cell.data++, cell.length--;
    return gs_span_is(cell, "inf") || gs_span_is(cell, "infinity");
}

static cell_type type_of(gs_span cell, char mark) {
    cell = gs_span_trim(cell);
    if (is_infinity(cell)) return ODD;
    if (!cell.length || gs_number_is_missing(cell)) return NOTHING;
    if (gs_span_is(cell, "true") || gs_span_is(cell, "false")) return BOOLEAN;
    if (is_json_number(cell, mark)) return NUMBER;
    gs_cell_kind kind = gs_cell_classify(cell);
    bool digits = gs_number_is_plain(cell) && (gs_is_digit(*cell.data) || *cell.data == '+');
    return kind == GS_CELL_GARBLED || (kind == GS_CELL_NUMBER && !digits) ? ODD : TEXT;
}

static void count_cell(gs_table_column *c, gs_span cell, char mark, int64_t line) {
    cell_type type = type_of(cell, mark);
    c->cells[type]++;
    c->fractions += type == NUMBER && memchr(cell.data, mark, cell.length);
    c->commas += type == ODD && is_json_number(gs_span_trim(cell), mark == '.' ? ',' : '.');
    c->grouped += type == ODD && is_grouped(gs_span_trim(cell));
    if (type >= TEXT && !c->line) c->line = line;
    if (c->cells[TEXT] >= MANY_WORDS && c->cells[TEXT] > c->fractions) c->type = TEXT;
}

/* To call numbers text for the sake of one bad cell would hide them all from a filter by range. */
static gs_status settle_type(const gs_input *input, const gs_table *table, gs_table_column *c,
                             gs_error *err) {
    const int64_t *n = c->cells;
    if (c->type == TEXT) return GS_OK;
    c->type = n[TEXT] || n[ODD] || (n[NUMBER] && n[BOOLEAN]) ? TEXT
              : n[NUMBER]                                    ? NUMBER
              : n[BOOLEAN]                                   ? BOOLEAN
                                                             : NOTHING;
    bool has_numbers = n[NUMBER] || c->commas + c->grouped == n[ODD];
    if (n[TEXT] ? c->fractions <= n[TEXT] : !n[ODD] || !has_numbers) return GS_OK;
    gs_text_error(input, c->line, err, "%s", "");
    gs_fields_describe(&table->columns, c->at, err);
    gs_error_append(err,
                    " has numbers, but this cell is not a plain one: mend it, %sor give "
                    "--text-columns %" PRId64 " if the column is text",
                    c->commas ? "give --decimal, " : "", c->at + 1);
    return GS_ERR_FORMAT;
}

static gs_status add_column(gs_input *input, gs_table *table, int64_t c, gs_error *err) {
    gs_table_metadata *m = &table->metadata;
    const gs_field *field = &table->columns.all[c];
    char position[32];
    snprintf(position, sizeof position, "column%" PRId64, c + 1);
    gs_span name = field->name.length          ? field->name
                   : c == table->columns.label ? GS_SPAN("label")
                                               : GS_SPAN(position);
    size_t key = m->keys.bytes;
    gs_status status = gs_metadata_quote(&m->keys, name, err);
    if (status == GS_ERR_FORMAT)
        return gs_fail(err, status,
                       "%s: the name of column %" PRId64 " is not UTF-8: save the file as UTF-8",
                       input->info.name, c + 1);
    m->columns[m->count++] =
        (gs_table_column){.at = c,
                          .type = field->stays_text ? TEXT : NOTHING,
                          .is_asked = field->stays_text || !input->options.find_held,
                          .key = key,
                          .key_length = m->keys.bytes - key};
    m->is_text[c] = !gs_field_is_vector(field);
    return status;
}

static int compare_keys(const void *a, const void *b, void *keys) {
    const gs_table_column *left = a, *right = b;
    if (left->key_length != right->key_length) return left->key_length < right->key_length ? -1 : 1;
    return memcmp((char *)keys + left->key, (char *)keys + right->key, left->key_length);
}

static int compare_places(const void *a, const void *b) {
    return (int)(((const gs_table_column *)a)->at - ((const gs_table_column *)b)->at);
}

static gs_status check_names(const gs_input *input, gs_table_metadata *m, gs_error *err) {
    qsort_r(m->columns, (size_t)m->count, sizeof *m->columns, compare_keys, m->keys.data);
    for (const gs_table_column *c = m->columns + 1; c < m->columns + m->count; c++)
        if (compare_keys(c - 1, c, m->keys.data) == 0)
            return gs_fail(err, GS_ERR_FORMAT, "%s: two columns have the name %.*s: rename one",
                           input->info.name,
                           GS_SHOWN(((gs_span){m->keys.data + c->key, c->key_length})));
    qsort(m->columns, (size_t)m->count, sizeof *m->columns, compare_places);
    return GS_OK;
}

/* Reads on until no column's type, nor that of the ids, can change. */
static gs_status find_types(gs_input *input, gs_table *table, gs_error *err) {
    gs_splitter *s = &table->splitter;
    gs_input_info *info = &input->info;
    gs_table_metadata *m = &table->metadata;
    gs_cursor cursor = table->cursor;
    bool either = input->options.id_type == GS_INPUT_IDS_EITHER, open = true;
    for (int64_t rows = 0; open && (!input->max_rows || rows < input->max_rows);) {
        gs_status status = gs_stream_step(input->stream, err);
        if (status == GS_OK) status = gs_splitter_next(s, &cursor, err);
        if (status != GS_OK || s->end) return status;
        /* A short row is an error when it is read. */
        if (s->count < table->width) continue;
        rows++;
        if (either && info->has_ids && gs_cell_is_word(s->cells[table->columns.id]))
            info->has_ids = false, info->has_string_ids = true;
        open = either && info->has_ids;
        for (gs_table_column *c = m->columns; c < m->columns + m->count; c++) {
            if (c->type != TEXT) count_cell(c, s->cells[c->at], table->mark, s->line);
            open |= c->type != TEXT;
        }
    }
    return GS_OK;
}

gs_status gs_table_prepare_metadata(gs_input *input, gs_table *table, gs_error *err) {
    gs_table_metadata *m = &table->metadata;
    m->columns = gs_alloc(table->width, sizeof *m->columns);
    m->is_text = gs_alloc_zeroed(table->width, sizeof *m->is_text);
    gs_status status = m->columns && m->is_text ? GS_OK : gs_fail_nomem(err, "columns");
    for (int64_t c = 0; status == GS_OK && c < table->width; c++)
        if (table->columns.all[c].metadata) status = add_column(input, table, c, err);
    if (status == GS_OK) status = check_names(input, m, err);
    if (status != GS_OK) return status;
    input->info.has_metadata = m->count > 0;
    table->splitter.is_text = m->is_text;
    table->splitter.width = table->width;
    status = find_types(input, table, err);
    for (int64_t c = 0; status == GS_OK && c < m->count; c++)
        status = settle_type(input, table, &m->columns[c], err);
    if (input->info.has_string_ids) m->is_text[table->columns.id] = true;
    return status;
}

/* The collection reads all of its rows to answer, so it is not asked about a column of words. */
static gs_status ask_collection(const gs_input *input, const gs_table *table, gs_table_column *c,
                                gs_span cell, gs_error *err) {
    if (c->is_asked || !cell.length || type_of(cell, table->mark) >= TEXT) return GS_OK;
    c->is_asked = true;
    gs_label name = {table->metadata.keys.data + c->key, c->key_length};
    return input->options.find_held(input->options.held_user, name, &c->held, err);
}

static cell_type type_to_write(const gs_table_column *c, gs_span cell, char mark) {
    if (c->held == GS_INPUT_HOLDS_VALUES) return type_of(cell, mark);
    /* In a column with no numbers, "NA" is text, such as the code of Namibia, and not a gap. */
    return c->held == GS_INPUT_HOLDS_TEXT || c->type == NOTHING ? TEXT : c->type;
}

/* Sets value to a cell as JSON, or to nothing if the row has no such field. */
static gs_status write_value(gs_table *table, const gs_table_column *column, gs_span cell,
                             gs_error *err) {
    gs_buffer *value = &table->metadata.value;
    value->bytes = 0;
    cell_type type = type_to_write(column, cell, table->mark);
    if (type >= TEXT) {
        if (table->columns.all[column->at].kind == GS_NAME_LABEL) cell = gs_label_unguard(cell);
        return cell.length ? gs_metadata_quote(value, cell, err) : GS_OK;
    }
    cell = gs_span_trim(cell);
    if (!cell.length || gs_number_is_missing(cell)) return GS_OK;
    if (type == BOOLEAN) cell = GS_SPAN(gs_span_is(cell, "true") ? "true" : "false");
    gs_status status = gs_buffer_append(value, cell.data, cell.length, err);
    char *comma = status == GS_OK ? memchr(value->data, ',', value->bytes) : NULL;
    if (comma) *comma = '.';
    return status;
}

gs_status gs_table_read_metadata(gs_input *input, gs_table *table, gs_span *text, gs_error *err) {
    gs_table_metadata *m = &table->metadata;
    gs_status status = GS_OK;
    m->object.bytes = 0;
    for (gs_table_column *c = m->columns; status == GS_OK && c < m->columns + m->count; c++) {
        gs_span cell = table->splitter.cells[c->at];
        status = ask_collection(input, table, c, cell, err);
        if (status != GS_OK) return status;
        status = write_value(table, c, cell, err);
        if (status == GS_ERR_FORMAT)
            return gs_text_fail(input, table->splitter.line, err,
                                "column %" PRId64 " is not UTF-8: save the file as UTF-8",
                                c->at + 1);
        if (status == GS_OK && m->value.bytes)
            status = gs_metadata_add(&m->object, (gs_span){m->keys.data + c->key, c->key_length},
                                     (gs_span){m->value.data, m->value.bytes}, err);
    }
    return status == GS_OK ? gs_metadata_close(&m->object, text, err) : status;
}

void gs_table_metadata_release(gs_table_metadata *metadata) {
    gs_free(metadata->columns);
    gs_free(metadata->is_text);
    gs_buffer_release(&metadata->keys);
    gs_buffer_release(&metadata->value);
    gs_buffer_release(&metadata->object);
}
