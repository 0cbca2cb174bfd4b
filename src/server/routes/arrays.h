/* Reading a request's fields that are arrays of numbers, from JSON or from a .npy body. */
#ifndef GS_SERVER_ARRAYS_H
#define GS_SERVER_ARRAYS_H

#include "server/routes/fields.h"

#include <gsearch/io.h>

/* A view and whatever holds its elements. It starts zeroed, and an absent field leaves it so. */
typedef struct gs_array {
    gs_view view;
    void *memory;
    gs_vector_file *file;
} gs_array;

void gs_array_release(gs_array *array);
gs_status gs_field_ids(gs_request *request, const char *name, gs_array *out);
/* Rows of the index's dim: from that field, or from the body if that is .npy. If ids is not NULL,
 * such a body may go on with a second .npy array, of ids. */
gs_status gs_field_rows(gs_request *request, const char *name, gs_array *out, gs_array *ids);
/* A number, or nested arrays of numbers, as f32. */
gs_status gs_field_tensor(gs_request *request, const char *name, json_t *value, gs_array *out);

#endif
