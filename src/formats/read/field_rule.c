/* Giving each field its use, by the rule at the top of fields.h. */
#include "formats/read/fields.h"
#include <string.h>

#define MOST_SKIPPED_SHOWN 4

static bool is_free(const gs_fields *fields, int64_t f) {
    return f != fields->id && f != fields->label && f != fields->vector &&
           !fields->all[f].coordinate;
}

/* Text in the middle of a row with no header is more likely a damaged number. */
static bool is_text(const gs_fields *fields, int64_t f) {
    const gs_field *field = &fields->all[f];
    return gs_field_is_text(field) &&
           (field->name.data || fields->vector != GS_NO_FIELD || f == 0 || f == fields->count - 1);
}

static gs_status fail_several(const gs_input *input, const gs_fields *fields, int64_t a, int64_t b,
                              const char *use, const char *options, gs_error *err) {
    gs_error_set(err, GS_ERR_FORMAT, "%s: both ", input->info.name);
    gs_fields_describe(fields, a, err);
    gs_error_append(err, " and ");
    gs_fields_describe(fields, b, err);
    gs_error_append(err, " could hold the %s: choose with %s", use, options);
    gs_fields_list(fields, err);
    return GS_ERR_FORMAT;
}

static gs_status choose_vector(gs_input *input, gs_fields *fields, gs_error *err) {
    int64_t rival = GS_NO_FIELD, nested = GS_NO_FIELD, nested_count = 0, unreadable = GS_NO_FIELD;
    for (int64_t f = 0; f < fields->count; f++) {
        const gs_field *field = &fields->all[f];
        if (!is_free(fields, f)) continue;
        /* An array under a name such as "ids" is the row's values only where ids are wanted, as
         * in ground truth. Elsewhere it suggests that the object is a table by columns. */
        bool may_be = field->kind == GS_NAME_OTHER || gs_input_wants_ids(input);
        bool is_vector = gs_field_is_vector(field);
        if (is_vector && may_be && fields->vector == GS_NO_FIELD)
            fields->vector = f;
        else if ((is_vector && (may_be || (field->kind == GS_NAME_ID && field->nested))) ||
                 gs_name_suggests_vector(field->name))
            rival = f;
        if (field->nested && may_be) nested = f, nested_count++;
        if (!is_vector && !field->cells[GS_CELL_NUMBER] &&
            (field->wraps_vector || gs_name_ends_like_vector(field->name)))
            unreadable = f;
    }
    /* Other numbers must not stand in for an embedding that is encoded, or lies deeper. */
    bool is_table = fields->vector == GS_NO_FIELD && !fields->are_keys;
    if (is_table && unreadable != GS_NO_FIELD && !gs_input_wants_ids(input))
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s: the column '%.*s' holds no arrays such as [0.5, 1]: write them so, or "
                       "give --columns if other columns are the coordinates",
                       input->info.name, GS_SHOWN(fields->all[unreadable].name));
    if (fields->vector != GS_NO_FIELD && rival == GS_NO_FIELD &&
        !gs_name_ends_like_vector(fields->all[fields->vector].name))
        rival = unreadable;
    if (fields->vector != GS_NO_FIELD && rival != GS_NO_FIELD)
        return fail_several(input, fields, fields->vector, rival, "vectors", "--vector-column",
                            err);
    if (fields->vector != GS_NO_FIELD || !fields->are_keys) return GS_OK;
    /* A record must have a vector, so this is one that is damaged. Reading it will say how. */
    if (nested_count == 1) fields->vector = nested;
    if (fields->vector != GS_NO_FIELD) return GS_OK;
    gs_error_set(err, GS_ERR_FORMAT, "%s: no key holds an array of numbers", input->info.name);
    gs_fields_list(fields, err);
    return GS_ERR_FORMAT;
}

/* Finds the field whose name has the best claim to the ids. */
static gs_status find_key(gs_input *input, const gs_fields *fields, int64_t *key, gs_error *err) {
    gs_name_kind best = GS_NAME_LABEL;
    int64_t rival = GS_NO_FIELD;
    for (int64_t f = 0; f < fields->count; f++) {
        const gs_field *field = &fields->all[f];
        /* Arrays such as "token_ids" are a row's content. */
        if (!is_free(fields, f) || field->of_file ||
            (field->nested && !field->objects && input->options.role != GS_ROLE_IDS))
            continue;
        if (field->kind > best)
            best = field->kind, *key = f, rival = GS_NO_FIELD;
        else if (field->kind == best && best > GS_NAME_PANDAS_INDEX)
            rival = f;
    }
    if (rival != GS_NO_FIELD && gs_input_uses_ids(input))
        return fail_several(input, fields, *key, rival, "ids", "--id-column", err);
    if (*key != GS_NO_FIELD && fields->all[*key].objects) {
        if (gs_input_uses_ids(input))
            return gs_fail(err, GS_ERR_FORMAT,
                           "%s: key '%.*s' holds objects, expected ids: export them as numbers or "
                           "strings, or give --id-column none",
                           input->info.name, GS_SHOWN(fields->all[*key].name));
        *key = GS_NO_FIELD;
    }
    /* A database dumps a row as its key and then its vector, with no header. */
    const gs_field *first = fields->all;
    if (fields->count > 1 && !first->name.data && is_free(fields, 0) && gs_field_holds_ids(first))
        for (int64_t f = 1; f < fields->count; f++)
            if (gs_field_is_vector(&fields->all[f])) *key = 0;
    return GS_OK;
}

static void take_key(gs_fields *fields, int64_t f) {
    if (gs_field_holds_ids(&fields->all[f]))
        fields->id = f;
    else if (fields->label == GS_NO_FIELD)
        fields->label = f;
}

static gs_status choose_label(gs_input *input, gs_fields *fields, bool has_key, gs_error *err) {
    int64_t text = GS_NO_FIELD, rival = GS_NO_FIELD, named = GS_NO_FIELD;
    for (int64_t f = 0; f < fields->count; f++) {
        if (!is_free(fields, f) || fields->all[f].nested || fields->all[f].of_file) continue;
        if (fields->all[f].kind == GS_NAME_LABEL) {
            fields->label = f;
            return GS_OK;
        }
        if (!is_text(fields, f)) continue;
        *(text == GS_NO_FIELD ? &text : &rival) = f;
        if (gs_span_is(fields->all[f].name, "name")) named = f;
    }
    if (has_key && named != GS_NO_FIELD) text = named, rival = GS_NO_FIELD;
    /* In JSON, or beside an id and a vector in one cell, text is a document and not a label. */
    if (fields->are_keys || (has_key && fields->vector != GS_NO_FIELD)) return GS_OK;
    if (rival == GS_NO_FIELD) fields->label = text;
    if (rival == GS_NO_FIELD || has_key || input->options.role == GS_ROLE_QUERIES) return GS_OK;
    return fail_several(input, fields, text, rival, "labels", "--label-column or --id-column", err);
}

static void mark_coordinates(gs_input *input, gs_fields *fields, bool picked, bool named_too) {
    for (int64_t f = 0; f < fields->count && fields->vector == GS_NO_FIELD; f++) {
        gs_field *field = &fields->all[f];
        if (!picked && is_free(fields, f) && !field->stays_text &&
            (named_too || field->kind == GS_NAME_OTHER))
            field->coordinate = gs_input_wants_ids(input) || !is_text(fields, f);
        input->info.dim += field->coordinate;
    }
}

static gs_status choose_id_and_label(gs_input *input, gs_fields *fields, int64_t key, bool given,
                                     gs_error *err) {
    gs_status status = GS_OK;
    if (key != GS_NO_FIELD) take_key(fields, key);
    if (!(given && key == GS_NO_FIELD) && fields->label == GS_NO_FIELD &&
        !gs_input_setting(input, GS_SETTING_LABEL_COLUMN))
        status =
            choose_label(input, fields,
                         key != GS_NO_FIELD && fields->all[key].kind != GS_NAME_PANDAS_INDEX, err);
    if (!given && fields->id == GS_NO_FIELD && is_free(fields, 0) &&
        fields->all->kind == GS_NAME_PANDAS_INDEX)
        take_key(fields, 0);
    return status;
}

static gs_status choose_for_vectors(gs_input *input, gs_fields *fields, bool picked,
                                    gs_error *err) {
    int64_t key = fields->id;
    bool given = gs_input_setting(input, GS_SETTING_ID_COLUMN), none = given && key == GS_NO_FIELD;
    gs_status status = given ? GS_OK : find_key(input, fields, &key, err);
    if (status != GS_OK) return status;
    fields->id = GS_NO_FIELD;
    if (!input->options.metadata)
        status = choose_id_and_label(input, fields, key, given, err);
    else if (gs_input_uses_ids(input))
        fields->id = key;
    /* Mark the key as ids, so that it is no coordinate even if it got no other use above. */
    if (key != GS_NO_FIELD && fields->all[key].kind == GS_NAME_OTHER)
        fields->all[key].kind = GS_NAME_SOME_ID;
    mark_coordinates(input, fields, picked, none);

    int64_t dim = gs_input_setting_count(input, GS_SETTING_DIM);
    if (!dim) dim = input->options.expected_dim;
    if (input->options.metadata && !picked && !none) gs_fields_keep_series(input, fields, dim);
    if (status == GS_OK && !picked && !none) status = gs_fields_check_ids(input, fields, dim, err);
    if (status != GS_OK || picked || none) return status;
    if (dim != input->info.dim) status = gs_fields_check_series(input, fields, err);
    return status == GS_OK ? gs_fields_check_order(input, fields, err) : status;
}

/* A list of ids is the field that would hold the ids of vectors, or else the only one. With no
 * header it is every column, which gs_input_read_ids takes only as one row or one column. */
static gs_status choose_for_id_list(gs_input *input, gs_fields *fields, gs_error *err) {
    int64_t key = fields->id;
    bool given = key != GS_NO_FIELD;
    fields->id = GS_NO_FIELD;
    gs_status status = given ? GS_OK : find_key(input, fields, &key, err);
    if (status != GS_OK) return status;
    const gs_field *all = fields->all;
    if (fields->count == 1) {
        key = 0;
    } else if (!given && all->name.data &&
               (key == GS_NO_FIELD || all[key].kind < GS_NAME_SOME_ID)) {
        /* pandas writes a Series as its index and its values. The index may be the ids, unless it
         * is the row numbers or the Series has no name. */
        if (fields->count > 2 || key != 0 || gs_field_is_vector(all + 1) ||
            !(gs_span_is(all[1].name, "0") ||
              (!all->irregular && all->last == fields->sampled - 1)))
            return fail_several(input, fields, 0, 1, "ids", "--id-column", err);
        key = 1;
    }
    if (key != GS_NO_FIELD && (all[key].nested || gs_field_is_vector(all + key)))
        fields->vector = key;
    else if (key != GS_NO_FIELD)
        fields->all[key].coordinate = true;
    mark_coordinates(input, fields, key != GS_NO_FIELD, true);
    return GS_OK;
}

static void mark_for_collection(gs_input *input, gs_fields *fields) {
    for (int64_t f = 0; f < fields->count; f++) {
        gs_field *field = &fields->all[f];
        bool row_numbers = field->kind == GS_NAME_PANDAS_INDEX && !field->irregular;
        field->metadata =
            (is_free(fields, f) || f == fields->label) && !field->of_file && !row_numbers;
        input->info.has_metadata |= field->metadata;
    }
    input->info.has_labels = false;
    if (fields->id == GS_NO_FIELD) return;
    const gs_field *ids = &fields->all[fields->id];
    input->info.has_string_ids = input->options.id_type == GS_INPUT_IDS_EITHER
                                     ? !gs_field_holds_ids(ids) || ids->quoted || ids->stays_text
                                     : input->options.id_type == GS_INPUT_IDS_STRINGS;
    input->info.has_ids = !input->info.has_string_ids;
}

static void report(gs_input *input, const gs_fields *fields) {
    gs_error text = {0};
    int64_t skipped = 0;
    for (int64_t f = 0; f < fields->count; f++) {
        bool unused = is_free(fields, f);
        if (fields->all[f].coordinate || (unused && ++skipped > MOST_SKIPPED_SHOWN)) continue;
        gs_fields_describe(fields, f, &text);
        gs_error_append(&text, " %s; ",
                        fields->all[f].metadata ? "is metadata"
                        : unused                ? "is skipped"
                        : f == fields->id       ? "holds the ids"
                        : f == fields->label    ? "holds the labels"
                                                : "holds the vectors");
    }
    if (skipped > MOST_SKIPPED_SHOWN)
        gs_error_append(&text, "%" PRId64 " more are %s; ", skipped - MOST_SKIPPED_SHOWN,
                        input->options.metadata ? "metadata" : "skipped");
    bool commas = false;
    for (int64_t f = 0; f < fields->count; f++)
        commas |= fields->all[f].coordinate && fields->all[f].commas;
    if (fields->vector != GS_NO_FIELD)
        text.message[strlen(text.message) - 2] = 0;
    else
        gs_error_append(&text, "%s %" PRId64 " columns are coordinates%s",
                        text.message[0] ? "the other" : "all", input->info.dim,
                        commas ? ", with decimal commas" : "");
    gs_input_note(input, "%s", text.message);
}

/* Applies the settings that name fields. Each field can have one use. */
static gs_status apply_settings(gs_input *input, gs_fields *fields, const char *columns,
                                gs_error *err) {
    static const gs_setting settings[] = {GS_SETTING_VECTOR_COLUMN, GS_SETTING_LABEL_COLUMN,
                                          GS_SETTING_ID_COLUMN};
    int64_t *uses[] = {&fields->vector, &fields->label, &fields->id};
    gs_status status = columns ? gs_fields_pick(input, fields, columns, err) : GS_OK;
    if (status == GS_OK && input->options.text_columns)
        status = gs_fields_keep_text(input, fields, input->options.text_columns, err);
    input->has_fields = true;
    for (size_t i = 0; status == GS_OK && i < sizeof uses / sizeof *uses; i++) {
        int64_t f = GS_NO_FIELD;
        status = gs_fields_find(input, fields, settings[i], &f, err);
        if (f != GS_NO_FIELD && (!is_free(fields, f) || (columns && i == 0)))
            return gs_fail(err, GS_ERR_INVALID,
                           "%s: --%s: another option has given that use or that column",
                           input->info.name, gs_setting_name(settings[i]));
        *uses[i] = f;
    }
    return status;
}

gs_status gs_fields_choose(gs_input *input, gs_fields *fields, gs_error *err) {
    gs_role role = input->options.role;
    const char *columns = fields->are_keys ? NULL : gs_input_setting(input, GS_SETTING_COLUMNS);
    gs_status status = apply_settings(input, fields, columns, err);
    if (status != GS_OK) return status;
    if (role == GS_ROLE_IDS) return choose_for_id_list(input, fields, err);
    if (!columns && fields->vector == GS_NO_FIELD) status = choose_vector(input, fields, err);
    if (status == GS_OK && role == GS_ROLE_TRUTH)
        mark_coordinates(input, fields, columns, fields->count == 1);
    else if (status == GS_OK)
        status = choose_for_vectors(input, fields, columns, err);
    if (status != GS_OK) return status;
    if (!input->info.dim && fields->vector == GS_NO_FIELD)
        return gs_fail(err, GS_ERR_FORMAT, "%s: no column is left to hold the coordinates",
                       input->info.name);
    if (role == GS_ROLE_TRUTH) return GS_OK;
    input->info.has_ids = fields->id != GS_NO_FIELD;
    input->info.has_labels = fields->label != GS_NO_FIELD;
    if (input->options.metadata) mark_for_collection(input, fields);
    report(input, fields);
    return GS_OK;
}
