/* The names of kinds, metrics and storage types. */
#include "base/error.h"
#include "index/arguments.h"
#include <string.h>

static const char *const kinds[] = {[GS_KIND_FLAT] = "flat", [GS_KIND_IVF] = "ivf"};
static const char *const metrics[] = {[GS_METRIC_L2] = "l2",
                                      [GS_METRIC_IP] = "ip",
                                      [GS_METRIC_COSINE] = "cosine",
                                      [GS_METRIC_EXPRESSION] = "expression"};
static const char *const storages[] = {
    [GS_F32] = "f32", [GS_F16] = "f16", [GS_BF16] = "bf16", [GS_I8] = "i8"};

#define COUNT(names) (sizeof(names) / sizeof *(names))

/* The position of name, or -1 with err filled. */
static int find(const char *const *names, size_t count, const char *what, const char *expected,
                const char *name, const void *out, gs_error *err) {
    if (gs_check_pointer(name, what, err) != GS_OK || gs_check_pointer(out, "out", err) != GS_OK)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0) return (int)i;
    gs_error_set(err, GS_ERR_INVALID, "%s: got \"%.64s\", expected %s", what, name, expected);
    return -1;
}

const char *gs_kind_name(gs_kind kind) {
    return (size_t)kind < COUNT(kinds) ? kinds[kind] : "unknown";
}

const char *gs_metric_name(gs_metric metric) {
    return (size_t)metric < COUNT(metrics) ? metrics[metric] : "unknown";
}

gs_status gs_kind_parse(const char *name, gs_kind *out, gs_error *err) {
    int found = find(kinds, COUNT(kinds), "kind", "flat or ivf", name, out, err);
    if (found < 0) return GS_ERR_INVALID;
    *out = (gs_kind)found;
    return GS_OK;
}

gs_status gs_metric_parse(const char *name, gs_metric *out, gs_error *err) {
    int found = find(metrics, GS_METRIC_EXPRESSION, "metric", "l2, ip or cosine", name, out, err);
    if (found < 0) return GS_ERR_INVALID;
    *out = (gs_metric)found;
    return GS_OK;
}

gs_status gs_storage_parse(const char *name, gs_dtype *out, gs_error *err) {
    int found = find(storages, COUNT(storages), "storage", "f32, f16, bf16 or i8", name, out, err);
    if (found < 0) return GS_ERR_INVALID;
    *out = (gs_dtype)found;
    return GS_OK;
}
