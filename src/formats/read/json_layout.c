/* Working out where a JSON file keeps its rows, and sampling their fields. */
#include "base/alloc.h"
#include "formats/read/json.h"
#include <string.h>

/* Sampling looks each field up in each record, so its time grows as the square of the keys. */
#define MAX_KEYS 4096
/* An object with more keys than this, all holding vectors, is a vocabulary whatever its words. */
#define FEW_KEYS 32

/* What a member of the file's one object could be. */
typedef enum holding { NO_ROWS, ONE_VECTOR, VECTORS, RECORDS, HOLDINGS } holding;

static const gs_json_item *members_of(const gs_json *json, int64_t *count) {
    *count = (int64_t)(json->members.bytes / sizeof(gs_json_item));
    return (const gs_json_item *)json->members.data;
}

/* An array counts as a vector by its first item. Reading it says what is wrong with the rest. */
static gs_cell_kind classify(const gs_input *input, gs_json_value value) {
    gs_span text = gs_json_text(input, value);
    char opener = gs_json_opener(input, value);
    if (opener == '{') return GS_CELL_TEXT;
    if (opener != '[') return gs_cell_classify(gs_span_trim(text));
    char first = *gs_span_trim((gs_span){text.data + 1, text.length - 1}).data;
    return first == ']' ? GS_CELL_EMPTY : strchr("\"[{tf", first) ? GS_CELL_TEXT : GS_CELL_VECTOR;
}

static bool wraps_vector(gs_input *input, gs_json_value object) {
    gs_json_list members = gs_json_enter_value(input, object);
    gs_json_item item;
    while (gs_json_next(input, &members, &item, NULL) == GS_OK && !members.ended)
        if (gs_name_ends_like_vector(gs_json_text(input, item.key)) &&
            classify(input, item.value) == GS_CELL_VECTOR)
            return true;
    return false;
}

static void count_value(gs_input *input, gs_field *field, gs_json_value value) {
    bool typed_number = gs_json_unwrap(input, &value);
    char opener = gs_json_opener(input, value);
    field->wraps_vector |= opener == '{' && wraps_vector(input, value);
    field->quoted |= opener == '"' && !typed_number;
    field->objects |= opener == '{';
    field->nested |= opener == '[' || opener == '{';
    gs_field_count(field, gs_span_trim(gs_json_text(input, value)), classify(input, value));
}

/* Makes a field of each member, with room for one more. */
static gs_status name_fields(gs_input *input, gs_json *json, gs_error *err) {
    int64_t count;
    const gs_json_item *members = members_of(json, &count);
    if (count > MAX_KEYS)
        return gs_fail(err, GS_ERR_LIMIT, "%s: line %" PRId64 ": a record has more than %d keys",
                       input->info.name, members->key.line, MAX_KEYS);
    size_t bytes = sizeof "labels";
    for (int64_t f = 0; f < count; f++)
        bytes += members[f].key.last - members[f].key.first;
    gs_status status = gs_fields_create(&json->fields, count + 1, err);
    if (status == GS_OK) status = gs_buffer_reserve(&json->fields.names, bytes, err);
    for (int64_t f = 0; status == GS_OK && f < count; f++)
        gs_fields_set_name(&json->fields, f, gs_json_key(input, json, members + f));
    json->fields.count = count;
    return status;
}

/* The fields are the first record's, and "label", which rows that have none may leave out. */
static gs_status count_record(gs_input *input, gs_json *json, gs_error *err) {
    gs_fields *fields = &json->fields;
    gs_status status = fields->all ? GS_OK : name_fields(input, json, err);
    bool has_label = false;
    for (int64_t f = 0; status == GS_OK && f < fields->count; f++) {
        gs_json_value value;
        status = gs_json_find_member(input, json, fields->all[f].name, &value, err);
        if (value.last) count_value(input, &fields->all[f], value);
        has_label |= fields->all[f].kind == GS_NAME_LABEL;
    }
    GS_JSON_EACH_MEMBER(json, member) {
        gs_span name = gs_json_key(input, json, member);
        if (status != GS_OK || has_label || gs_name_classify(name, false) != GS_NAME_LABEL)
            continue;
        has_label = true;
        gs_fields_set_name(fields, fields->count, name);
        count_value(input, &fields->all[fields->count++], member->value);
    }
    fields->sampled += status == GS_OK;
    return status;
}

static gs_status sample_records(gs_input *input, gs_json *json, gs_error *err) {
    gs_json_list rows = json->rows;
    gs_fields *fields = &json->fields;
    gs_status status = GS_OK;
    json->shape = GS_JSON_RECORDS;
    while (status == GS_OK &&
           !gs_cursor_has_sampled(&rows.cursor, &json->rows.cursor, fields->sampled)) {
        status = gs_json_advance(input, &rows, err);
        if (status != GS_OK || rows.ended) break;
        status = gs_json_take_object(input, &rows.cursor, false, &json->members, err);
        if (fields->all && json->members.bytes > MAX_KEYS * sizeof(gs_json_item)) break;
        if (status == GS_OK) status = count_record(input, json, err);
    }
    /* A fault in a later record comes again when it is read, unless --max-rows stops before it. */
    if (status == GS_ERR_FORMAT && fields->sampled) status = GS_OK;
    if (status == GS_OK) status = gs_fields_choose(input, fields, err);
    /* Any record may have keys that the first one lacks. */
    input->info.has_metadata = input->options.metadata;
    json->watch_for_id = !gs_input_setting(input, GS_SETTING_ID_COLUMN) &&
                         !gs_input_wants_ids(input) && gs_input_uses_ids(input);
    for (int64_t f = 0; fields->all && f < fields->count; f++)
        json->watch_for_id &= fields->all[f].kind < GS_NAME_SOME_ID;
    return status;
}

/* Counts the first items of a list as values of one field, and their keys as those of another. */
static gs_status sample_list(gs_input *input, gs_json_list list, gs_field *keys, gs_field *values,
                             gs_error *err) {
    gs_cursor start = list.cursor;
    for (int64_t n = 0; !gs_cursor_has_sampled(&list.cursor, &start, n); n++) {
        gs_json_item item;
        gs_status status = gs_json_next(input, &list, &item, err);
        if (status != GS_OK || list.ended) return status;
        if (keys) count_value(input, keys, item.key);
        count_value(input, values, item.value);
    }
    return GS_OK;
}

/* Under pandas' orient="split", each row holds every column of the frame, its ids too. */
static gs_status check_column_names(gs_input *input, gs_json *json, gs_error *err) {
    gs_json_value names;
    gs_status status = gs_json_find_member(input, json, GS_SPAN("columns"), &names, err);
    if (status != GS_OK || !names.last || gs_json_opener(input, names) != '[') return status;
    gs_json_list list = gs_json_enter_value(input, names);
    gs_json_item item;
    while (gs_json_next(input, &list, &item, NULL) == GS_OK && !list.ended) {
        gs_span name = gs_json_text(input, item.value);
        if (gs_name_classify(name, false) != GS_NAME_OTHER || gs_name_suggests_id(name))
            return gs_text_fail(input, names.line, err,
                                "'%.*s' is among the columns of each row: export the table as CSV, "
                                "or give --vector-column if all of them are coordinates",
                                GS_SHOWN(name));
    }
    return GS_OK;
}

static int64_t count_items(gs_input *input, gs_json_list list) {
    int64_t count = 0;
    for (gs_json_item item; gs_json_next(input, &list, &item, NULL) == GS_OK && !list.ended;)
        count++;
    return count;
}

/* An array of another length than the vectors', such as "shape", says nothing about one row. */
static void find_facts_of_file(gs_input *input, gs_json *json) {
    gs_fields *fields = &json->fields;
    int64_t rows = count_items(input, json->rows);
    for (int64_t f = 0; f < fields->count; f++) {
        gs_field *field = &fields->all[f];
        if (!field->metadata || gs_json_names_metadata(field->name) ||
            count_items(input, json->columns[f].items) == rows)
            continue;
        field->metadata = false;
        gs_input_note(input, "key '%.*s' is skipped after all, as it has no item for each row",
                      GS_SHOWN(field->name));
    }
}

static gs_status sample_columns(gs_input *input, gs_json *json, gs_error *err) {
    gs_fields *fields = &json->fields;
    int64_t count;
    const gs_json_item *members = members_of(json, &count);
    json->shape = GS_JSON_COLUMNS;
    gs_status status = name_fields(input, json, err);
    if (status == GS_OK && !(json->columns = gs_alloc_zeroed(count, sizeof *json->columns)))
        return gs_fail_nomem(err, "columns");
    for (int64_t f = 0; status == GS_OK && f < count; f++) {
        if ((fields->all[f].of_file = gs_json_opener(input, members[f].value) != '[')) continue;
        json->columns[f].items = gs_json_enter_value(input, members[f].value);
        status = sample_list(input, json->columns[f].items, NULL, fields->all + f, err);
    }
    if (status == GS_OK && !gs_input_setting(input, GS_SETTING_VECTOR_COLUMN))
        status = check_column_names(input, json, err);
    if (status == GS_OK) status = gs_fields_choose(input, fields, err);
    for (int64_t f = 0; status == GS_OK && f < count; f++) {
        if (f != fields->vector && f != fields->id && f != fields->label) continue;
        gs_json_value column;
        status = gs_json_find_member(input, json, fields->all[f].name, &column, err);
        if (status == GS_OK && fields->all[f].of_file)
            status = gs_text_fail(input, column.line, err,
                                  "key '%.*s': expected an array, with an item for each row",
                                  GS_SHOWN(fields->all[f].name));
    }
    if (status != GS_OK) return status;
    json->rows = json->columns[fields->vector].items;
    if (input->info.has_metadata) find_facts_of_file(input, json);
    return GS_OK;
}

/* A map's keys are taken as a field "id" would be. */
static gs_status sample_map(gs_input *input, gs_json *json, gs_error *err) {
    gs_fields *fields = &json->fields;
    json->shape = GS_JSON_MAP;
    json->rows = gs_json_enter(json->rows.cursor);
    gs_status status = gs_fields_create(fields, 2, err);
    if (status != GS_OK) return status;
    fields->all[0] = (gs_field){.name = GS_SPAN("id"), .kind = GS_NAME_ID};
    fields->all[1].name = GS_SPAN("vector");
    gs_input_note(
        input, "each member is read as a record, with its key as 'id' and its value as 'vector'");
    status = sample_list(input, json->rows, fields->all, fields->all + 1, err);
    return status == GS_OK ? gs_fields_choose(input, fields, err) : status;
}

static holding holding_of(gs_input *input, gs_json_value value) {
    if (classify(input, value) == GS_CELL_VECTOR) return ONE_VECTOR;
    gs_json_list list = gs_json_enter_value(input, value);
    gs_json_item item;
    if (gs_json_opener(input, value) != '[' || gs_json_next(input, &list, &item, NULL) != GS_OK ||
        list.ended)
        return NO_ROWS;
    if (classify(input, item.value) == GS_CELL_VECTOR) return VECTORS;
    if (gs_json_opener(input, item.value) != '{') return NO_ROWS;
    list = gs_json_enter_value(input, item.value);
    while (gs_json_next(input, &list, &item, NULL) == GS_OK && !list.ended)
        if (classify(input, item.value) == GS_CELL_VECTOR) return RECORDS;
    return NO_ROWS;
}

/* Whether each key names a row: all hold vectors, the first two of one length, and none has the
 * name of a field. */
static bool is_map(gs_input *input, gs_json *json) {
    int64_t count, dims[2] = {0};
    const gs_json_item *members = members_of(json, &count);
    for (int64_t m = 0; m < count && m <= FEW_KEYS; m++) {
        gs_span name = gs_json_key(input, json, members + m);
        bool is_field = gs_name_classify(name, false) != GS_NAME_OTHER ||
                        gs_name_suggests_vector(name) || gs_span_is(name, "values");
        if (classify(input, members[m].value) != GS_CELL_VECTOR || (is_field && count <= FEW_KEYS))
            return false;
        gs_span text = gs_json_text(input, members[m].value);
        for (size_t i = 0; m < 2 && i < text.length; i++)
            dims[m] += text.data[i] == ',';
    }
    return count > 1 && dims[0] == dims[1] &&
           !gs_span_equals(gs_json_text(input, members[0].key),
                           gs_json_text(input, members[1].key));
}

/* The file is one object, whose members have been found. */
static gs_status open_document(gs_input *input, gs_json *json, gs_error *err) {
    const char *given = gs_input_setting(input, GS_SETTING_VECTOR_COLUMN);
    json->wrapped = true;
    if (!given && is_map(input, json)) return sample_map(input, json, err);

    const gs_json_item *holder[HOLDINGS] = {0}, *named = NULL;
    int64_t count[HOLDINGS] = {0}, objects = 0, members = 0;
    GS_JSON_EACH_MEMBER(json, member) {
        gs_span name = gs_json_key(input, json, member);
        bool is_key = gs_name_classify(name, false) != GS_NAME_OTHER && !gs_input_wants_ids(input);
        holding held = is_key ? NO_ROWS : holding_of(input, member->value);
        holder[held] = member;
        count[held]++;
        objects += gs_json_opener(input, member->value) == '{';
        members++;
        if (given ? gs_span_equals(name, GS_SPAN(given))
                  : !named && held && gs_name_suggests_vector(name))
            named = member;
    }
    if (members && objects == members)
        return gs_text_fail(
            input, json->rows.cursor.line + 1, err,
            "each key holds an object, as in a table by columns, which pandas writes by "
            "default; export it with orient=\"records\", with each vector as one list");
    /* Beside a list of vectors, a list of records is their metadata. */
    holding many = count[VECTORS] && !given ? VECTORS : count[RECORDS] ? RECORDS : NO_ROWS;
    holding held = named ? holding_of(input, named->value) : many;
    if (!named && held &&
        ((count[ONE_VECTOR] && !given) || (held == RECORDS && count[RECORDS] > 1))) {
        gs_error_set(err, GS_ERR_FORMAT,
                     "%s: several keys could hold the vectors: choose with --vector-column",
                     input->info.name);
        if (name_fields(input, json, NULL) == GS_OK) gs_fields_list(&json->fields, err);
        return GS_ERR_FORMAT;
    }
    if (held == VECTORS) return sample_columns(input, json, err);
    if (held == RECORDS)
        json->rows = gs_json_enter_value(input, (named ? named : holder[RECORDS])->value);
    if (held == RECORDS && named) input->options.settings.value[GS_SETTING_VECTOR_COLUMN] = NULL;
    return sample_records(input, json, err);
}

gs_status gs_json_find_rows(gs_input *input, gs_json *json, gs_error *err) {
    int first, next = 0;
    json->fields.are_keys = true;
    json->rows.closer = GS_JSON_END;
    gs_status status = gs_json_peek(&json->rows.cursor, &first, err);
    if (status != GS_OK) return status;
    gs_cursor cursor = json->rows.cursor;
    if (first == '{') {
        status = gs_json_take_object(input, &cursor, true, &json->members, err);
        if (status == GS_OK) status = gs_json_peek(&cursor, &next, err);
        if (status != GS_OK) return status;
        bool alone = next == GS_JSON_END && input->options.role != GS_ROLE_IDS;
        return alone ? open_document(input, json, err) : sample_records(input, json, err);
    }
    if (first != '[') return gs_json_fail_expected(input, cursor, "'[' or '{'", err);
    gs_json_list inside = gs_json_enter(cursor);
    status = gs_json_peek(&inside.cursor, &next, err);
    if (next == '[' || next == '{') json->rows = inside;
    return status == GS_OK && next == '{' ? sample_records(input, json, err) : status;
}
