/* Splitting delimited text into records of cells. libcsv reads any record that has a quote. The
 * rest, which is nearly every row of numbers, needs no copy. */
#include "formats/read/cells.h"

#include <csv.h>
#include <string.h>

/* What libcsv's callbacks work on. */
typedef struct quoted_record {
    gs_splitter *splitter;
    bool complete;
    gs_status status;
    gs_error *err;
    const gs_cursor *cursor;
} quoted_record;

static inline gs_status add_cell(gs_splitter *s, const gs_cursor *cursor, gs_span cell,
                                 gs_error *err) {
    if (s->spans.capacity - s->spans.bytes < sizeof cell) {
        gs_status status = gs_buffer_reserve(&s->spans, 16 * sizeof cell, err);
        if (status != GS_OK) return status;
        s->cells = (gs_span *)s->spans.data;
    }
    if (s->count == GS_MAX_CELLS)
        return gs_fail(err, GS_ERR_LIMIT,
                       "%s: line %" PRId64 " has more than %d cells; dim is at most %d",
                       cursor->stream->name, s->line, GS_MAX_CELLS, GS_MAX_DIM);
    s->cells[s->count++] = cell;
    s->spans.bytes += sizeof cell;
    return GS_OK;
}

static gs_status split_plain(gs_splitter *s, const gs_cursor *cursor, gs_span line, gs_error *err) {
    const char *c = line.data, *end = c + line.length;
    char one = s->delimiter, other = one == ' ' ? '\t' : one;
    for (;; c++) {
        const char *start = c;
        while (c < end && *c != one && *c != other)
            c++;
        if (c > start || one != ' ') {
            gs_status status = add_cell(s, cursor, (gs_span){start, (size_t)(c - start)}, err);
            if (status != GS_OK) return status;
        }
        if (c == end) return GS_OK;
    }
}

static void take_cell(void *data, size_t length, void *user) {
    quoted_record *record = user;
    gs_splitter *s = record->splitter;
    if (record->status != GS_OK || (!data && s->delimiter == ' ')) return;
    /* Between spaces, "" is the only way to leave a cell out. */
    if (s->count + 1 == s->verbatim_column) s->verbatim_is_quoted = data && s->delimiter != ' ';
    /* The cells lie as in a plain line, with a delimiter after each, so that they can be joined. */
    record->status = gs_buffer_append(&s->unquoted, data, length, record->err);
    if (record->status == GS_OK)
        record->status = gs_buffer_append(&s->unquoted, &s->delimiter, 1, record->err);
    if (record->status == GS_OK)
        record->status = add_cell(s, record->cursor, (gs_span){NULL, length}, record->err);
}

static void take_end(int terminator, void *user) {
    (void)terminator;
    ((quoted_record *)user)->complete = true;
}

/* line is the one just before the cursor. Inside quotes, its ending is part of the cell. */
static void parse_line(struct csv_parser *parser, gs_span line, quoted_record *record) {
    const gs_cursor *cursor = record->cursor;
    size_t length = (size_t)(cursor->stream->data + cursor->at - line.data),
           more = length == line.length;
    if ((csv_parse(parser, line.data, length, take_cell, take_end, record) != length ||
         csv_parse(parser, "\n", more, take_cell, take_end, record) != more) &&
        record->status == GS_OK)
        record->status = gs_fail_nomem(record->err, "a quoted cell");
}

bool gs_tsv_line_is_whole(gs_span line) {
    const char *tab = memrchr(line.data, '\t', line.length);
    if (!tab) return false;
    gs_span last = {tab + 1, line.length - (size_t)(tab + 1 - line.data)};
    gs_cell_kind kind = gs_cell_classify(last);
    return kind == GS_CELL_NUMBER || kind == GS_CELL_VECTOR;
}

/* Parses lines until the quote that the first one opened is closed. */
static void parse_more_lines(struct csv_parser *parser, gs_cursor *cursor, size_t start,
                             quoted_record *record) {
    while (record->status == GS_OK && !record->complete) {
        gs_span line;
        record->status = gs_cursor_line(cursor, &line, record->err);
        if (record->status != GS_OK) return;
        if (line.data && cursor->at - start <= GS_MAX_LINE_BYTES)
            parse_line(parser, line, record);
        else
            record->status = gs_fail(record->err, GS_ERR_FORMAT,
                                     "%s: line %" PRId64 ": a quote is opened and not closed",
                                     cursor->stream->name, record->splitter->line);
    }
}

static gs_status split_quoted(gs_splitter *s, gs_cursor *cursor, size_t start, gs_span line,
                              gs_error *err) {
    quoted_record record = {.splitter = s, .err = err, .cursor = cursor};
    struct csv_parser parser;
    csv_init(&parser, CSV_EMPTY_IS_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)s->delimiter);
    /* libcsv grows its buffer by this much at a time, so a long line needs a large step. */
    csv_set_blk_size(&parser, line.length + 65536);
    s->unquoted.bytes = 0;
    parse_line(&parser, line, &record);
    bool stray = !record.complete && s->delimiter == '\t' && gs_tsv_line_is_whole(line);
    if (!stray) parse_more_lines(&parser, cursor, start, &record);
    csv_free(&parser);
    if (record.status != GS_OK) return record.status;
    if (stray) {
        s->spans.bytes = (size_t)(s->count = 0);
        return split_plain(s, cursor, line, err);
    }
    const char *text = s->unquoted.data;
    for (int64_t i = 0; i < s->count; text += s->cells[i++].length + 1)
        s->cells[i].data = text;
    return GS_OK;
}

static bool starts_vector(gs_span cell) {
    if (!cell.length || (cell.data[0] != '[' && cell.data[0] != '{')) return false;
    gs_span rest = gs_span_trim((gs_span){cell.data + 1, cell.length - 1});
    if (!rest.length || gs_is_digit(rest.data[0]) || strchr("+-.", rest.data[0])) return true;
    gs_span word = {rest.data, rest.length < 3 ? rest.length : 3};
    return gs_span_is(word, "np.") || gs_span_is(word, "nan") || gs_span_is(word, "inf");
}

static bool is_verbatim(const gs_splitter *s, int64_t column) {
    return column + 1 == s->verbatim_column || (column < s->width && s->is_text[column]);
}

/* Puts together the pieces of a bracketed vector that had no quotes around it. */
static void join_brackets(gs_splitter *s) {
    int64_t kept = 0;
    bool may_close = true;
    for (int64_t i = 0; i < s->count; i++) {
        gs_span cell = s->cells[i], trimmed = gs_span_trim(cell);
        if (may_close && !is_verbatim(s, kept) && starts_vector(trimmed)) {
            char closer = trimmed.data[0] == '[' ? ']' : '}';
            int64_t last = i;
            while (last < s->count && !memchr(s->cells[last].data, closer, s->cells[last].length))
                last++;
            if ((may_close = last < s->count)) {
                cell.length = (size_t)(s->cells[last].data - cell.data) + s->cells[last].length;
                i = last;
            }
        }
        s->cells[kept++] = cell;
    }
    s->count = kept;
}

gs_status gs_splitter_next(gs_splitter *s, gs_cursor *cursor, gs_error *err) {
    gs_span line;
    size_t start = cursor->at;
    s->spans.bytes = (size_t)(s->count = 0);
    s->verbatim_is_quoted = false;
    gs_status status = gs_cursor_line(cursor, &line, err);
    if (status != GS_OK || (s->end = !line.data)) return status;
    s->line = cursor->line;
    bool quoted = s->quoted = memchr(line.data, '"', line.length);
    bool bracketed = memchr(line.data, '[', line.length) || memchr(line.data, '{', line.length);
    status = quoted ? split_quoted(s, cursor, start, line, err) : split_plain(s, cursor, line, err);
    if (status != GS_OK) return status;
    if (bracketed) join_brackets(s);
    bool blank = true;
    for (gs_span *cell = s->cells; cell && cell < s->cells + s->count; cell++) {
        if (cell->length && (cell->data[0] <= ' ' || cell->data[cell->length - 1] <= ' ') &&
            !(quoted && is_verbatim(s, cell - s->cells)))
            *cell = gs_span_trim(*cell);
        blank &= !cell->length;
    }
    if (blank) s->count = 0;
    return GS_OK;
}

void gs_splitter_release(gs_splitter *s) {
    gs_buffer_release(&s->spans);
    gs_buffer_release(&s->unquoted);
}

static bool is_garbled(gs_span cell) {
    /* The bytes of no-break spaces and of the minus sign are among them. */
    static const char marks[] = ".,;()%$' \t+-eE\xc2\xa0\xe2\x80\xaf\x88\x92";
    /* A full-width digit, as an East Asian keyboard types it. */
    if (cell.length >= 3 && memcmp(cell.data, "\xef\xbc", 2) == 0 &&
        (unsigned char)cell.data[2] >> 4 == 9)
        return true;
    bool digit = false;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.data[i];
        if (!gs_is_digit(c) && !memchr(marks, c, sizeof marks - 1)) return false;
        /* A date, or a code such as e5, is text. */
        bool after_digit = i > 0 && gs_is_digit(cell.data[i - 1]);
        if (c == '-' && after_digit && i + 1 < cell.length) return false;
        if ((c == 'e' || c == 'E') && !after_digit) return false;
        digit |= gs_is_digit(c);
    }
    return digit || gs_span_is(cell, ",") || gs_span_is(cell, ";");
}

/* Text that a tab or a semicolon joins to a number was split at the wrong delimiter. */
static bool hides_number(gs_span cell) {
    size_t first = 0, last = cell.length;
    while (first < cell.length && cell.data[first] != '\t' && cell.data[first] != ';')
        first++;
    while (last > first && cell.data[last - 1] != '\t' && cell.data[last - 1] != ';')
        last--;
    float value;
    return first < cell.length &&
           (gs_number_parse_float((gs_span){cell.data, first}, '.', &value) ||
            gs_number_parse_float((gs_span){cell.data + last, cell.length - last}, '.', &value));
}

gs_cell_kind gs_cell_classify(gs_span cell) {
    float value;
    if (!cell.length) return GS_CELL_EMPTY;
    if (gs_number_parse_float(cell, '.', &value) || gs_number_parse_float(cell, ',', &value))
        return GS_CELL_NUMBER;
    if (gs_number_is_missing(cell)) return GS_CELL_MISSING;
    if (cell.data[0] == '{' && memmem(cell.data, cell.length, "}/", 2)) return GS_CELL_SPARSE;
    if (starts_vector(cell) && cell.length > 2 &&
        cell.data[cell.length - 1] == (cell.data[0] == '[' ? ']' : '}'))
        return GS_CELL_VECTOR;
    return is_garbled(cell) || hides_number(cell) ? GS_CELL_GARBLED : GS_CELL_TEXT;
}

bool gs_cell_is_word(gs_span cell) {
    int64_t whole;
    gs_cell_kind kind = gs_cell_classify(cell);
    if (kind != GS_CELL_NUMBER) return kind != GS_CELL_EMPTY && kind != GS_CELL_MISSING;
    return gs_number_is_plain(cell) &&
           ((cell.length > 1 && cell.data[0] == '0') || !gs_number_parse_integer(cell, 0, &whole));
}
