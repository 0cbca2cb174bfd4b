/* Reading a request's fields. */
#include "server/routes/fields.h"

#include "base/alloc.h"
#include "server/routes/routes.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

static bool is_in_list(const char *name, const char *list) {
    size_t length = strlen(name);
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        size_t word = strcspn(at, ",");
        if (word == length && memcmp(at, name, length) == 0) return true;
        at += word;
    }
    return false;
}

static gs_status check_known(gs_request *request, const char *name) {
    const char *known = request->route->fields;
    if (is_in_list(name, known)) return GS_OK;
    return gs_fail(&request->error, GS_ERR_INVALID, "unknown field \"%.100s\"; this route takes %s",
                   name, known[0] ? known : "none");
}

/* A query's value is JSON. Ids need no brackets, a string needs no quotes, and True is how Python's
 * clients spell true. */
static json_t *parse_parameter(const char *name, const char *value) {
    if (strcasecmp(value, "true") == 0) return json_true();
    if (strcasecmp(value, "false") == 0) return json_false();
    gs_printer text = {0};
    bool bare_list = is_in_list(name, "ids, allow, deny") && value[0] != '[';
    gs_printer_printf(&text, "%s%s%s", bare_list ? "[" : "", value, bare_list ? "]" : "");
    json_t *parsed =
        json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    gs_printer_release(&text);
    return parsed && !json_is_null(parsed) ? parsed : json_string_nocheck(value);
}

typedef struct query_walk {
    gs_request *request;
    gs_status status;
} query_walk;

static enum MHD_Result add_parameter(void *user, enum MHD_ValueKind kind, const char *name,
                                     size_t name_bytes, const char *value, size_t value_bytes) {
    (void)kind;
    query_walk *walk = user;
    gs_request *request = walk->request;
    gs_error *err = &request->error;
    if (name_bytes == 0 && !value) return MHD_YES; /* a stray '&' */
    walk->status = check_known(request, name);
    if (walk->status != GS_OK) return MHD_NO;
    if (!value || strlen(value) != value_bytes || strlen(name) != name_bytes)
        walk->status = gs_fail(err, GS_ERR_INVALID, "%s: expected =VALUE, with no %%00", name);
    else if (json_object_get(request->fields, name))
        walk->status = gs_fail(err, GS_ERR_INVALID, "%s: given twice", name);
    else if (json_object_set_new(request->fields, name, parse_parameter(name, value)) != 0)
        walk->status = gs_fail_nomem(err, "the query string");
    return walk->status == GS_OK ? MHD_YES : MHD_NO;
}

gs_status gs_fields_read(gs_request *request) {
    if (request->body.bytes && !request->is_npy) {
        gs_status status = gs_request_parse_json(request, &request->fields);
        if (status != GS_OK) return status;
        if (!json_is_object(request->fields))
            return gs_field_mismatch(request, "the body", request->fields, "an object");
    } else {
        request->fields = json_object();
        if (!request->fields) return gs_fail_nomem(&request->error, "the request");
    }
    const char *name;
    json_t *value;
    json_object_foreach(request->fields, name, value) {
        gs_status status = check_known(request, name);
        if (status != GS_OK) return status;
    }
    query_walk walk = {request, GS_OK};
    MHD_get_connection_values_n(request->http, MHD_GET_ARGUMENT_KIND, add_parameter, &walk);
    return walk.status;
}

json_t *gs_field(const gs_request *request, const char *name) {
    json_t *value = json_object_get(request->fields, name);
    return json_is_null(value) ? NULL : value;
}

gs_status gs_field_require(gs_request *request, const char *name) {
    if (gs_field(request, name)) return GS_OK;
    return gs_fail(&request->error, GS_ERR_INVALID, "%s: this field is required", name);
}

gs_status gs_field_mismatch(gs_request *request, const char *name, json_t *value,
                            const char *expected) {
    gs_printer got = {0};
    if (json_is_object(value) || json_is_array(value))
        gs_printer_put(&got, json_is_array(value) ? "an array" : "an object");
    else
        gs_printer_json(&got, value);
    gs_error_set(&request->error, GS_ERR_INVALID, "%s: got %.*s, expected %s", name,
                 got.length < 60 ? (int)got.length : 60, got.data ? got.data : "", expected);
    gs_printer_release(&got);
    return GS_ERR_INVALID;
}

/* 5.0 is an integer in JSON. From 2^53 on, a number with a point may have lost digits. */
static bool to_integer(json_t *value, int64_t *out) {
    double real = json_real_value(value);
    bool whole = json_is_real(value) && fabs(real) < 0x1p53 && real == floor(real);
    *out = whole ? (int64_t)real : json_integer_value(value);
    return whole || json_is_integer(value);
}

gs_status gs_field_integer(gs_request *request, const char *name, int64_t lowest, int64_t highest,
                           int64_t *out) {
    json_t *value = gs_field(request, name);
    if (!value || (to_integer(value, out) && *out >= lowest && *out <= highest)) return GS_OK;
    char expected[80];
    snprintf(expected, sizeof expected, "an integer from %" PRId64 " to %" PRId64, lowest, highest);
    return gs_field_mismatch(request, name, value, expected);
}

gs_status gs_field_threads(gs_request *request, int64_t *out) {
    int64_t cap = request->server->options.threads;
    return gs_field_integer(request, "threads", 1, cap ? cap : GS_MAX_THREADS, out);
}

gs_status gs_field_real(gs_request *request, const char *name, double lowest, double highest,
                        double *out) {
    json_t *value = gs_field(request, name);
    if (!value) return GS_OK;
    *out = json_number_value(value);
    if (json_is_number(value) && *out >= lowest && *out <= highest) return GS_OK;
    char expected[80];
    snprintf(expected, sizeof expected, "a number from %g to %g", lowest, highest);
    return gs_field_mismatch(request, name, value, expected);
}

gs_status gs_field_boolean(gs_request *request, const char *name, bool *out) {
    json_t *value = gs_field(request, name);
    if (!value) return GS_OK;
    *out = json_is_true(value);
    return json_is_boolean(value) ? GS_OK
                                  : gs_field_mismatch(request, name, value, "true or false");
}

gs_status gs_field_string(gs_request *request, const char *name, const char **out) {
    json_t *value = gs_field(request, name);
    if (!value) return GS_OK;
    if (!json_is_string(value)) return gs_field_mismatch(request, name, value, "a string");
    *out = json_string_value(value);
    return GS_OK;
}

void gs_array_release(gs_array *array) {
    gs_release(array->memory);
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

gs_status gs_field_ids(gs_request *request, const char *name, gs_array *out) {
    json_t *list = gs_field(request, name);
    if (!list) return GS_OK;
    if (!json_is_array(list)) return gs_field_mismatch(request, name, list, "an array of ids");
    size_t count = json_array_size(list);
    gs_status status = gs_request_alloc(request, (int64_t)count, sizeof(int64_t), &out->memory);
    if (status != GS_OK) return status;
    int64_t *ids = out->memory;
    for (size_t i = 0; i < count; i++)
        if (!to_integer(json_array_get(list, i), &ids[i]) || ids[i] < 0)
            return item_mismatch(request, name, i, -1, json_array_get(list, i),
                                 "an integer from 0 to 9223372036854775807");
    out->view = gs_view_vector(ids, GS_I64, (int64_t)count);
    return GS_OK;
}

/* Opens the array that starts this many bytes before the end of the body. */
static gs_status open_npy(gs_request *request, const char *name, size_t bytes, size_t *trailing,
                          gs_array *out) {
    gs_vector_file_options options = GS_VECTOR_FILE_OPTIONS_INIT;
    options.format = GS_FORMAT_NPY;
    options.trailing_bytes = trailing;
    gs_error cause;
    const char *data = bytes ? request->body.data + request->body.bytes - bytes : "";
    gs_status status = gs_vector_file_open_memory(data, bytes, &options, &out->file, &cause);
    if (status != GS_OK) return gs_fail(&request->error, status, "%s: %s", name, cause.message);
    out->view = gs_vector_file_get_rows(out->file);
    return GS_OK;
}

static gs_status read_npy(gs_request *request, const char *name, gs_array *out, gs_array *ids) {
    gs_error *err = &request->error;
    if (gs_field(request, name)) return gs_fail(err, GS_ERR_INVALID, "%s: given twice", name);
    size_t trailing = 0;
    gs_status status = open_npy(request, name, request->body.bytes, ids ? &trailing : NULL, out);
    if (status != GS_OK) return status;
    /* Checked at once: rows of no width take no bytes, so the body's size would not bound them. */
    if (out->view.shape[1] != request->store->dim)
        return gs_fail(err, GS_ERR_INVALID,
                       "%s: got %" PRId64 " columns, expected the index's dim, %" PRId64, name,
                       out->view.shape[1], request->store->dim);
    if (!ids || trailing == 0) return GS_OK;
    if (gs_field(request, "ids")) return gs_fail(err, GS_ERR_INVALID, "ids: given twice");
    status = open_npy(request, "ids, after the vectors", trailing, NULL, ids);
    if (status != GS_OK) return status;
    gs_view rows = ids->view;
    if (rows.shape[0] != 1 && rows.shape[1] != 1)
        return gs_fail(err, GS_ERR_INVALID, "ids: expected an array with one axis");
    ids->view = gs_view_const_vector(rows.data, rows.dtype, rows.shape[0] * rows.shape[1]);
    return GS_OK;
}

static bool to_float(json_t *value, float *out) {
    /* The largest float's shortest digits lie a little above it. */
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
                           "%s: row %zu has %zu values, expected the index's dim, %" PRId64, name,
                           i, json_array_size(row), dim);
    }
    return GS_OK;
}

gs_status gs_field_rows(gs_request *request, const char *name, gs_array *out, gs_array *ids) {
    if (request->is_npy) return read_npy(request, name, out, ids);
    json_t *rows = gs_field(request, name);
    if (!rows) return GS_OK;

    int64_t dim = request->store->dim, count = (int64_t)json_array_size(rows);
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
