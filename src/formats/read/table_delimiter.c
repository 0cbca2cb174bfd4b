/* Choosing the delimiter: the one under which the first lines look most like rows of numbers. */
#include "formats/read/table.h"
#include <string.h>

#define TRIED_LINES 64

typedef struct trial {
    char delimiter;
    int64_t vectors;
    int64_t good, bad; /* records with several cells, a number and nothing garbled; the rest */
    int64_t texts;     /* in the good ones */
    int64_t numbers;
    int64_t named_width; /* of the first record, if it starts with the name id or label */
    bool fits_header;    /* and the second record has that width too */
    bool padded_pairs;   /* a record of two cells has a second like 05, as decimals would */
} trial;

static void score_record(const gs_splitter *s, trial *t) {
    int64_t kinds[GS_CELL_KINDS] = {0};
    for (const gs_span *cell = s->cells; cell < s->cells + s->count; cell++) {
        gs_cell_kind kind = gs_cell_classify(*cell);
        kinds[kind]++;
        /* Where no reading is good, this picks the one whose error points at the number. */
        t->numbers += kind == GS_CELL_GARBLED && !memchr(cell->data, ';', cell->length) &&
                      !memchr(cell->data, '\t', cell->length);
    }
    int64_t vectors = kinds[GS_CELL_VECTOR] + kinds[GS_CELL_SPARSE];
    int64_t numbers = kinds[GS_CELL_NUMBER] + vectors;
    bool good = s->count > 1 && numbers > 0 && !kinds[GS_CELL_GARBLED];
    gs_name_kind name = gs_name_classify(s->cells[0], false);
    if (t->good + t->bad == 0 && (name == GS_NAME_ID || name == GS_NAME_LABEL))
        t->named_width = s->count;
    if (t->good + t->bad == 1) t->fits_header = s->count > 1 && s->count == t->named_width;
    t->vectors += vectors;
    t->numbers += numbers;
    t->good += good;
    t->bad += !good;
    t->texts += good ? kinds[GS_CELL_TEXT] : 0;
    t->padded_pairs |= s->count == 2 && kinds[GS_CELL_NUMBER] == 2 && s->cells[1].length > 1 &&
                       s->cells[1].data[0] == '0' && gs_is_digit(s->cells[1].data[1]);
}

static gs_status try_delimiter(gs_table *table, trial *t, gs_error *err) {
    gs_splitter *s = &table->splitter;
    gs_cursor cursor = table->cursor;
    s->delimiter = t->delimiter;
    for (int64_t lines = 0; lines < TRIED_LINES || !t->numbers;
         lines = cursor.line - table->cursor.line) {
        if (gs_cursor_has_sampled(&cursor, &table->cursor, lines)) break;
        gs_status status = gs_splitter_next(s, &cursor, err);
        /* The wrong delimiter can cause these errors. A real one comes again when rows are read. */
        if (status == GS_ERR_FORMAT || status == GS_ERR_LIMIT) {
            t->bad += TRIED_LINES;
            /* Where no reading is good, a row of too many cells is the error to show. */
            if (s->count == GS_MAX_CELLS) t->numbers += s->count;
            break;
        }
        if (status != GS_OK) return status;
        if (s->end) break;
        if (s->count) score_record(s, t);
    }
    return GS_OK;
}

/* Above zero if a is the better. */
static int64_t compare(const trial *a, const trial *b) {
    /* Labels can look like anything, so a header that tells the delimiter comes first. */
    if (a->fits_header != b->fits_header) return a->fits_header - b->fits_header;
    if (!a->vectors != !b->vectors) return a->vectors - b->vectors;
    if (!a->good != !b->good) return a->good - b->good;
    if (!a->good) return a->numbers - b->numbers;
    return a->bad != b->bad ? b->bad - a->bad : b->texts - a->texts;
}

gs_status gs_table_choose_delimiter(gs_input *input, gs_table *table, gs_error *err) {
    /* A tie goes to the earlier trial. Spaces include tabs, so the tab is tried before them. */
    trial trials[] = {{.delimiter = ','},
                      {.delimiter = '\t'},
                      {.delimiter = ';'},
                      {.delimiter = '|'},
                      {.delimiter = ' '}};
    trial *comma = &trials[0], *best = comma, *rival = NULL;
    bool decimal_commas = gs_input_setting_char(input, GS_SETTING_DECIMAL) == ',';
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++) {
        gs_status status = try_delimiter(table, &trials[i], err);
        if (status != GS_OK) return status;
        if (decimal_commas && i == 0 && !memchr(input->stream->data, '"', input->stream->bytes))
            *comma = (trial){.delimiter = ','};
        int64_t order = i ? compare(&trials[i], best) : -1;
        if (order > 0) best = &trials[i];
        if (order == 0 && best == comma && best->good && !best->vectors) rival = &trials[i];
    }
    table->splitter.delimiter = best->delimiter;
    if (best != comma || gs_input_setting(input, GS_SETTING_DECIMAL)) return GS_OK;
    if (comma->fits_header || (!rival && !comma->padded_pairs)) return GS_OK;
    return gs_fail(
        err, GS_ERR_FORMAT,
        "%s: the commas may be delimiters or decimal marks, and both give rows of numbers: "
        "give --delimiter comma or --decimal comma",
        input->info.name);
}
