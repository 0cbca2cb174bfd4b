/* Reading option structs that were compiled against any release. */
#include "base/options.h"

#include "base/error.h"
#include <string.h>

#define LARGEST_STRUCT 4096

static gs_status read_size(const void *options, size_t *size, gs_error *err) {
    memcpy(size, options, sizeof *size);
    if (*size <= sizeof *size || *size > LARGEST_STRUCT || *size % sizeof *size != 0)
        return gs_fail(err, GS_ERR_INVALID,
                       "struct_size: got %zu; start the struct from its _INIT macro", *size);
    return GS_OK;
}

gs_status gs_options_read(const void *given, void *out, size_t size, gs_error *err) {
    memset(out, 0, size);
    if (given) {
        size_t given_size;
        gs_status status = read_size(given, &given_size, err);
        if (status != GS_OK) return status;
        for (size_t i = size; i < given_size; i++)
            if (((const char *)given)[i] != 0)
                return gs_fail(err, GS_ERR_UNSUPPORTED,
                               "options: the field at byte %zu is newer than gsearch %s", i,
                               gs_version());
        memcpy(out, given, given_size < size ? given_size : size);
    }
    memcpy(out, &size, sizeof size);
    return GS_OK;
}

gs_status gs_options_write(const void *value, size_t size, void *out, gs_error *err) {
    size_t room;
    gs_status status = read_size(out, &room, err);
    if (status != GS_OK) return status;
    memset(out, 0, room);
    memcpy(out, value, room < size ? room : size);
    memcpy(out, &room, sizeof room);
    return GS_OK;
}
