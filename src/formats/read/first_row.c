/* Whether a first row of numbers may be a header. */
#include "formats/read/first_row.h"

#include <math.h>

#define FIRST_YEAR 1900
#define LAST_YEAR 2100
/* Only one row in 20,000 has this many numbers in rising or falling order by chance. */
#define LONG_RUN 8
#define FAR 10

/* False if the cell is no number. An exponent counts as one decimal place. */
static bool count(gs_number_run *run, gs_span cell, size_t *places) {
    float value;
    char mark = memchr(cell.data, ',', cell.length) ? ',' : '.';
    if (!gs_number_parse_float(cell, mark, &value)) return false;
    run->rises += run->count && value > run->last;
    run->falls += run->count && value < run->last;
    run->least = run->count++ ? fminf(run->least, fabsf(value)) : fabsf(value);
    run->most = fmaxf(run->most, fabsf(value));
    run->last = value;
    const char *c = memchr(cell.data, mark, cell.length);
    for (*places = 0; c && ++c < cell.data + cell.length && gs_is_digit(*c);)
        ++*places;
    if (!*places) *places = !gs_number_is_plain(cell);
    return true;
}

void gs_first_row_add(gs_first_row *row, gs_span cell) {
    size_t places;
    float before = row->top.last;
    if (!count(&row->top, cell, &places)) return;
    float value = row->top.last, step = value - before;
    row->uneven |= row->top.count > 2 && fabsf(step - row->step) > fabsf(step) / 1000;
    row->step = step;
    row->years += value >= FIRST_YEAR && value <= LAST_YEAR;
    row->positive += value > 0;
    if (places > row->places) row->places = places;
}

void gs_first_row_add_below(gs_first_row *row, gs_span cell) {
    size_t places;
    if (!count(&row->below, cell, &places)) return;
    row->finer += places > row->places;
    row->much_finer += places > row->places + 1;
}

const char *gs_first_row_doubt(const gs_first_row *row) {
    const gs_number_run *top = &row->top, *below = &row->below;
    if (!top->count || !below->count) return NULL;
    int64_t steps = top->count - 1, rows = below->count / top->count;
    bool ordered = top->rises == steps || top->falls == steps;
    bool finer = 2 * row->finer > below->count;
    /* Whole numbers, such as codes of products, name columns in any order. */
    if (!row->places && top->rises + top->falls == steps &&
        (ordered || row->positive == top->count)) {
        if (row->years == top->count) return "its numbers may be years";
        if (steps && finer) return "it has whole numbers above fractions";
    }
    if (!steps || !ordered) return NULL;
    bool even = steps > 1 && !row->uneven && row->places;
    if (2 * row->much_finer > below->count || (even && finer))
        return "its numbers are in order, and rounder than those below";
    if (steps > 1 && rows > 1 &&
        (top->least > FAR * below->most || (even && FAR * top->most < below->least)))
        return "its numbers are in order, and far from those below";
    /* Rows that are each in order change direction only from one row to the next. More rises and
     * more falls than there are rows show that these are not in order. */
    if (top->count >= LONG_RUN && below->rises > rows && below->falls > rows)
        return "its numbers are in order, unlike those below";
    return NULL;
}
