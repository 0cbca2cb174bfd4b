/* Refusing a file that has a second ordinary reading, besides the one that field_rule.c chose. */
#include "formats/read/fields.h"
#include <stdio.h>
#include <string.h>

#define MOST_NAMES_SHOWN 4
/* In fewer rows than this, a coordinate is often whole and never repeats by chance. */
#define TELLING_ROWS 8
/* Likewise for a column that is not the first. Ages and ratings have repeated by then. */
#define MANY_ROWS 32
/* Fewer numbered columns, such as q1 to q4, are as often some features among others. */
#define LONG_SERIES 8

static bool is_in_number(char c) {
    return gs_is_digit(c) || c == '.' || c == '-';
}

/* Whether two names differ only in their numbers, as e0 and e1 do, or 2019 and 2020. */
static bool are_alike(gs_span a, gs_span b) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a.length && is_in_number(a.data[i]))
            i++;
        while (j < b.length && is_in_number(b.data[j]))
            j++;
        if (i == a.length || j == b.length) return i == a.length && j == b.length;
        if (a.data[i] != b.data[j]) return false;
    }
}

static bool continues_series(const gs_fields *fields, int64_t f) {
    const gs_field *field = &fields->all[f];
    return f > 0 && f < fields->count && field->coordinate && field[-1].coordinate &&
           field->name.length && are_alike(field[-1].name, field->name);
}

/* Columns sorted as text, e1, e10, e2, may not be in the order of another file's. */
gs_status gs_fields_check_order(const gs_input *input, const gs_fields *fields, gs_error *err) {
    for (int64_t f = 1; f < fields->count; f++) {
        char before[64], name[64];
        if (!continues_series(fields, f) || is_in_number(*fields->all[f].name.data)) continue;
        snprintf(before, sizeof before, "%.*s", GS_SHOWN(fields->all[f - 1].name));
        snprintf(name, sizeof name, "%.*s", GS_SHOWN(fields->all[f].name));
        if (strverscmp(before, name) > 0)
            return gs_fail(
                err, GS_ERR_FORMAT,
                "%s: the column '%s' comes before '%s': put the columns in order, or list "
                "them in --columns if the file's order is meant",
                input->info.name, before, name);
    }
    return GS_OK;
}

void gs_fields_keep_series(gs_input *input, gs_fields *fields, int64_t dim) {
    int64_t first = 0, length = 0;
    for (int64_t f = 1; f < fields->count; f++) {
        if (!continues_series(fields, f)) continue;
        if (length && f != first + length) return;
        if (!length++) first = f - 1, length++;
    }
    if (dim ? length != dim : length < LONG_SERIES) return;
    for (int64_t f = 0; f < fields->count; f++)
        fields->all[f].coordinate = f >= first && f < first + length;
    input->info.dim = length;
}

/* Beside numbered columns, other numbers may be coordinates or may be facts about the row. */
gs_status gs_fields_check_series(const gs_input *input, const gs_fields *fields, gs_error *err) {
    int64_t first = 0, others = 0;
    while (first < fields->count && !continues_series(fields, first + 1))
        first++;
    if (first == fields->count) return GS_OK;
    int64_t last = first;
    while (continues_series(fields, last + 1))
        last++;
    gs_error names = {0};
    for (int64_t f = 0; f < fields->count; f++) {
        const gs_field *field = &fields->all[f];
        if (field->coordinate && field->cells[GS_CELL_NUMBER] &&
            !are_alike(field->name, fields->all[first].name) && ++others <= MOST_NAMES_SHOWN)
            gs_error_append(&names, "%s'%.*s'", others > 1 ? ", " : "", GS_SHOWN(field->name));
    }
    if (!others) return GS_OK;
    return gs_fail(err, GS_ERR_FORMAT,
                   "%s: the columns '%.*s' to '%.*s' are numbered like coordinates, but there are "
                   "numbers under %s too: give --columns %" PRId64 ":%" PRId64
                   " for the first alone, or list all the coordinates there",
                   input->info.name, GS_SHOWN(fields->all[first].name),
                   GS_SHOWN(fields->all[last].name), names.message, first + 1, last + 1);
}

/* What the coordinates are like, taken together. */
typedef struct coordinates {
    bool fractions;
    int64_t codes; /* columns that have nothing else */
} coordinates;

static bool holds_codes(const gs_field *field) {
    return field->codes && field->codes == field->cells[GS_CELL_NUMBER];
}

/* Why a field that the rule does not take for ids may hold ids or codes all the same, or NULL. */
static const char *doubt(const gs_input *input, const gs_fields *fields, coordinates all,
                         int64_t f) {
    const gs_field *field = &fields->all[f];
    if (f == fields->id || f == fields->label || f == fields->vector || field->stays_text ||
        field->fractions ||
        !(field->coordinate ? field->ids || field->codes : gs_field_holds_ids(field)))
        return NULL;
    if (gs_name_suggests_id(field->name) && (field->coordinate || fields->id == GS_NO_FIELD))
        return "has whole numbers under such a name";
    if (!field->coordinate || fields->sampled < 2 || continues_series(fields, f) ||
        continues_series(fields, f + 1))
        return NULL;
    bool first = f == 0, named = field->name.length > 1;
    bool at_edge =
        first || (f == fields->count - 1 && !field->name.data && fields->label == GS_NO_FIELD);
    /* Counting up needs two of three further signs: more than two rows, since two count up by
     * chance; no header, since a named column may be the x of a series; fractions elsewhere. */
    if (at_edge && !field->irregular &&
        (fields->sampled > 2) + !field->name.data + all.fractions > 1)
        return "counts up by one";
    if (!named && fields->sampled < TELLING_ROWS) return NULL;
    if (all.fractions && !field->repeats && !field->decimals &&
        (first || fields->sampled >= MANY_ROWS))
        return "has whole numbers that never repeat, beside fractions";
    return holds_codes(field) && (all.fractions || (named && all.codes < input->info.dim))
               ? "has long or padded whole numbers, unlike other columns"
               : NULL;
}

/* Only a known dim can tell whether such a field is a coordinate. */
gs_status gs_fields_check_ids(gs_input *input, gs_fields *fields, int64_t dim, gs_error *err) {
    coordinates all = {0};
    for (const gs_field *field = fields->all; field < fields->all + fields->count; field++) {
        all.fractions |= field->coordinate && field->fractions;
        all.codes += field->coordinate && holds_codes(field);
    }
    bool wants_ids = fields->id == GS_NO_FIELD && !gs_input_setting(input, GS_SETTING_ID_COLUMN);
    int64_t found = GS_NO_FIELD, count = 0;
    for (int64_t f = fields->count - 1; f >= 0; f--) {
        bool matters = fields->all[f].coordinate
                           ? input->info.dim > 1 && (!dim || dim == input->info.dim - 1)
                           : wants_ids && gs_input_uses_ids(input);
        if (matters && doubt(input, fields, all, f)) found = f, count++;
    }
    if (!count) return GS_OK;
    gs_field *field = &fields->all[found];
    bool may_be_ids = wants_ids && !field->repeats;
    /* In a collection the column could as well be metadata, and as ids it would replace rows. */
    if (field->coordinate && dim && count == 1 && !(may_be_ids && input->options.metadata)) {
        if (may_be_ids) *(field->words ? &fields->label : &fields->id) = found;
        field->coordinate = false;
        input->info.dim--;
        return GS_OK;
    }
    /* Beside numbered columns, that check has the better advice. */
    if (found && gs_fields_check_series(input, fields, err) != GS_OK) return GS_ERR_FORMAT;
    gs_error_set(err, GS_ERR_FORMAT, "%s: ", input->info.name);
    gs_fields_describe(fields, found, err);
    gs_error_append(err, " %s, so it may ", doubt(input, fields, all, found));
    char position[24];
    snprintf(position, sizeof position, "%" PRId64, found + 1);
    gs_span name = field->name.data ? field->name
                                    : GS_SPAN(!found                       ? "first"
                                              : found == fields->count - 1 ? "last"
                                                                           : position);
    if (wants_ids)
        gs_error_append(err, "hold ids: give --id-column %.*s or --id-column none%s",
                        GS_SHOWN(name),
                        field->coordinate ? ", or list the coordinates in --columns" : "");
    else
        gs_error_append(err, "be no coordinate: list the coordinates in --columns");
    return GS_ERR_FORMAT;
}
