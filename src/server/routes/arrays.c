/* Reading a request's fields that are arrays. */
#include "server/routes/arrays.h"

#include "base/alloc.h"

#include <math.h>
#include <stdio.h>

void gs_array_release(gs_array *array) {
    gs_free(array->memory);
    gs_printer_release(&array->printed);
    gs_vector_file_free(array->file);
    *array = (gs_array){0};
}

/* column is -1 for a whole item. */
static gs_status item_mismatch(gs_request *request, const char *name, size_t item, int64_t column,
                               json_t *value, const char *expected) {
    char place[80];
    if (column < 0)
        snprintf(place, sizeof place, "%s[%zu]", name, item);
    else
        snprintf(place, sizeof place, "%s: row %zu, column %" PRId64, name, item, column);
    return gs_field_mismatch(request, place, value, expected);
}

static gs_status alloc_texts(gs_request *request, json_t *list, gs_array *out) {
    out->count = (int64_t)json_array_size(list);
    gs_status status = gs_request_alloc(request, out->count, sizeof(gs_text), &out->memory);
    out->texts = out->memory;
    return status;
}

static gs_text text_of(json_t *string) {
    return (gs_text){json_string_value(string), json_string_length(string)};
}

static gs_status read_string_ids(gs_request *request, const char *name, json_t *list,
                                 gs_array *out) {
    gs_status status = alloc_texts(request, list, out);
    gs_text *ids = out->memory;
    for (size_t i = 0; status == GS_OK && i < json_array_size(list); i++) {
        ids[i] = text_of(json_array_get(list, i));
        if (!ids[i].data)
            return item_mismatch(request, name, i, -1, json_array_get(list, i),
                                 "a string, as the first id is");
    }
    return status;
}

gs_status gs_field_labels(gs_request *request, gs_array *out) {
    json_t *list = gs_field(request, "labels");
    gs_status status = list ? alloc_texts(request, list, out) : GS_OK;
    gs_text *labels = out->memory;
    for (int64_t i = 0; status == GS_OK && i < out->count; i++) {
        json_t *label = json_array_get(list, (size_t)i);
        labels[i] = text_of(label);
        if (!labels[i].data && !json_is_null(label))
            return gs_fail_at(&request->error, GS_ERR_INVALID, "labels", i, -1,
                              "expected null or a string of at most %d bytes",
                              GS_MAX_ROW_LABEL_BYTES);
    }
    return status;
}

gs_status gs_field_json_items(gs_request *request, const char *name, gs_array *out) {
    json_t *list = gs_field(request, name);
    if (!list) return GS_OK;
    gs_status status = alloc_texts(request, list, out);
    if (status != GS_OK) return status;
    gs_text *items = out->memory;
    gs_printer *text = &out->printed;
    for (int64_t i = 0; i < out->count; i++) {
        json_t *item = json_array_get(list, (size_t)i);
        size_t start = text->buffer.bytes;
        if (!json_is_null(item)) gs_printer_json(text, item);
        items[i] = (gs_text){NULL, text->buffer.bytes - start};
        gs_printer_add(text, "", 1);
    }
    if (text->failed) return gs_fail_nomem(&request->error, "the request");
    /* The buffer moved as it grew, so only now can the items point into it. */
    const char *next = text->buffer.data;
    for (int64_t i = 0; i < out->count; next += items[i++].length + 1)
        if (items[i].length) items[i].data = next;
    return gs_request_charge(request, (int64_t)text->buffer.bytes);
}

gs_status gs_field_ids(gs_request *request, const char *name, gs_array *out) {
    json_t *list = gs_field(request, name);
    if (!list) return GS_OK;
    if (!json_is_array(list)) return gs_field_mismatch(request, name, list, "an array of ids");
    if (json_is_string(json_array_get(list, 0))) return read_string_ids(request, name, list, out);
    size_t count = json_array_size(list);
    gs_status status = gs_request_alloc(request, (int64_t)count, sizeof(int64_t), &out->memory);
    if (status != GS_OK) return status;
    int64_t *ids = out->memory;
    for (size_t i = 0; i < count; i++)
        if (!gs_json_to_integer(json_array_get(list, i), &ids[i]) || ids[i] < 0)
            return item_mismatch(request, name, i, -1, json_array_get(list, i),
                                 "an integer from 0 to 9223372036854775807");
    out->view = gs_view_vector(ids, GS_I64, (int64_t)count);
    return GS_OK;
}

/* Opens the array that starts left bytes before the end of the body, and takes it from left. */
static gs_status open_npy(gs_request *request, const char *name, size_t *left, gs_array *out) {
    gs_vector_file_options options = GS_VECTOR_FILE_OPTIONS_INIT;
    size_t bytes = *left;
    options.format = GS_FORMAT_NPY;
    options.trailing_bytes = left;
    const char *data = bytes ? request->body.data + request->body.bytes - bytes : "";
    gs_status status =
        gs_vector_file_open_memory(data, bytes, &options, &out->file, &request->error);
    if (status == GS_OK) out->view = gs_vector_file_get_rows(out->file);
    return gs_error_blame(status, name, &request->error);
}

static gs_status read_npy_ids(gs_request *request, size_t *left, gs_array *ids) {
    gs_status status = open_npy(request, "ids, after the vectors", left, ids);
    if (status != GS_OK) return status;
    gs_view rows = ids->view;
    if (rows.shape[0] != 1 && rows.shape[1] != 1)
        return gs_fail(&request->error, GS_ERR_INVALID, "ids: expected an array with one axis");
    ids->view = gs_view_const_vector(rows.data, rows.dtype, rows.shape[0] * rows.shape[1]);
    return GS_OK;
}

/* What a message calls the width of a row. */
static const char *width_name(const gs_request *request) {
    return request->info.index->storage == GS_BIT ? "bits packed 8 to a byte" : "dim";
}

static gs_status read_npy(gs_request *request, const char *name, gs_array *out, gs_array *ids) {
    gs_error *err = &request->error;
    size_t left = request->body.bytes;
    gs_status status = open_npy(request, name, &left, out);
    if (status != GS_OK) return status;
    /* Checked at once: rows of no width take no bytes, so the body's size would not bound them. */
    if (out->view.shape[1] != request->info.index->columns)
        return gs_fail(err, GS_ERR_INVALID,
                       "%s: got %" PRId64 " columns, expected the index's %s, %" PRId64, name,
                       out->view.shape[1], width_name(request), request->info.index->columns);
    bool has_ids = ids && left && !gs_fields_follow(request, left);
    if (has_ids && (status = read_npy_ids(request, &left, ids)) != GS_OK) return status;
    if (left && !gs_fields_follow(request, left))
        return gs_fail(err, GS_ERR_FORMAT, "%s: %zu bytes follow the array, and are no JSON object",
                       has_ids ? "ids" : name, left);
    if (left && (status = gs_fields_read_tail(request, left)) != GS_OK) return status;
    if (gs_field(request, name)) return gs_fail(err, GS_ERR_INVALID, "%s: given twice", name);
    if (has_ids && gs_field(request, "ids"))
        return gs_fail(err, GS_ERR_INVALID, "ids: given twice");
    return GS_OK;
}

static bool to_float(json_t *value, float *out) {
    /* Refuse only what rounds to infinity: the usual digits of FLT_MAX lie a little above it. */
    if (!json_is_number(value) || fabs(json_number_value(value)) >= 0x1.ffffffp127) return false;
    *out = (float)json_number_value(value);
    return true;
}

/* With next NULL, it only checks that value has the view's shape from this axis on. */
static bool fill_tensor(json_t *value, const gs_view *view, int axis, float **next) {
    float unused;
    if (axis == view->rank) return to_float(value, next ? (*next)++ : &unused);
    if ((int64_t)json_array_size(value) != view->shape[axis]) return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!fill_tensor(json_array_get(value, i), view, axis + 1, next)) return false;
    return true;
}

gs_status gs_field_tensor(gs_request *request, const char *name, json_t *value, gs_array *out) {
    gs_view view = {.dtype = GS_F32};
    for (json_t *at = value; json_array_size(at) && view.rank < GS_MAX_RANK; view.rank++) {
        view.shape[view.rank] = (int64_t)json_array_size(at);
        at = json_array_get(at, 0);
    }
    if (!fill_tensor(value, &view, 0, NULL))
        return gs_field_mismatch(request, name, value,
                                 "a number, or arrays of numbers that are not empty or ragged");
    int64_t count = 1;
    for (int axis = view.rank - 1; axis >= 0; axis--) {
        view.strides[axis] = count;
        count *= view.shape[axis];
    }
    gs_status status = gs_request_alloc(request, count, sizeof(float), &out->memory);
    if (status != GS_OK) return status;
    float *next = view.data = out->memory;
    fill_tensor(value, &view, 0, &next);
    out->view = view;
    return GS_OK;
}

static gs_status check_shape(gs_request *request, const char *name, json_t *rows, int64_t dim) {
    if (!json_is_array(rows))
        return gs_field_mismatch(request, name, rows, "an array of rows, such as [[1, 2], [3, 4]]");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (!json_is_array(row))
            return item_mismatch(request, name, i, -1, row,
                                 "an array of numbers; a single row is written [[1, 2]]");
        if ((int64_t)json_array_size(row) != dim)
            return gs_fail(&request->error, GS_ERR_INVALID,
                           "%s: row %zu has %zu values, expected the index's %s, %" PRId64, name, i,
                           json_array_size(row), width_name(request), dim);
    }
    return GS_OK;
}

gs_status gs_field_rows(gs_request *request, const char *name, gs_array *out, gs_array *ids) {
    if (request->is_npy) return read_npy(request, name, out, ids);
    json_t *rows = gs_field(request, name);
    if (!rows) return GS_OK;

    int64_t dim = request->info.index->columns, count = (int64_t)json_array_size(rows);
    gs_status status = check_shape(request, name, rows, dim);
    if (status == GS_OK)
        status = gs_request_alloc(request, count * dim, sizeof(float), &out->memory);
    if (status != GS_OK) return status;
    float *next = out->memory;
    for (size_t i = 0; i < (size_t)count; i++) {
        json_t *row = json_array_get(rows, i);
        for (int64_t column = 0; column < dim; column++) {
            json_t *value = json_array_get(row, (size_t)column);
            if (!to_float(value, next++))
                return item_mismatch(request, name, i, column, value, "a number that fits a float");
        }
    }
    out->view = gs_view_matrix(out->memory, GS_F32, count, dim);
    return GS_OK;
}
