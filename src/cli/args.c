/* Reading the values of parsed options. */
#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *gs_args_nth(const gs_args *args, const char *name, int n) {
    for (int i = 0; i < args->given_count; i++)
        if (strcmp(args->given[i].option->name, name) == 0 && n-- == 0) return args->given[i].value;
    return NULL;
}

const char *gs_args_text(const gs_args *args, const char *name) {
    return gs_args_nth(args, name, 0);
}

bool gs_args_has(const gs_args *args, const char *name) {
    return gs_args_text(args, name) != NULL;
}

gs_status gs_option_integer(const char *name, const char *text, int64_t lowest, int64_t highest,
                            int64_t *value, gs_error *err) {
    char *end, limit[32] = "up";
    errno = 0;
    int64_t parsed = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && parsed >= lowest && parsed <= highest) {
        *value = parsed;
        return GS_OK;
    }
    if (highest < INT64_MAX || errno) snprintf(limit, sizeof limit, "to %" PRId64, highest);
    return gs_fail(err, GS_ERR_USAGE, "%s%s: got '%s', expected a whole number from %" PRId64 " %s",
                   gs_option_dashes(name), name, text, lowest, limit);
}

gs_status gs_option_real(const char *name, const char *text, double lowest, double highest,
                         double *value, gs_error *err) {
    char *end;
    double parsed = strtod(text, &end);
    if (end == text || *end || !(parsed >= lowest && parsed <= highest))
        return gs_fail(err, GS_ERR_USAGE, "%s%s: got '%s', expected a number from %g to %g",
                       gs_option_dashes(name), name, text, lowest, highest);
    *value = parsed;
    return GS_OK;
}

gs_status gs_args_integer(const gs_args *args, const char *name, int64_t lowest, int64_t highest,
                          int64_t *value, gs_error *err) {
    const char *text = gs_args_text(args, name);
    return text ? gs_option_integer(name, text, lowest, highest, value, err) : GS_OK;
}

gs_status gs_args_real(const gs_args *args, const char *name, double lowest, double highest,
                       double *value, gs_error *err) {
    const char *text = gs_args_text(args, name);
    return text ? gs_option_real(name, text, lowest, highest, value, err) : GS_OK;
}

gs_status gs_args_size(const gs_args *args, const char *name, int64_t *value, gs_error *err) {
    const char *text = gs_args_text(args, name), *units = "KMG";
    if (!text) return GS_OK;
    char *end;
    long long number = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (number < 1 || number > (((int64_t)1 << 50) >> shift) || end[unit != NULL])
        return gs_fail(err, GS_ERR_USAGE, "--%s: got '%s', expected a size such as 4096 or 64M",
                       name, text);
    *value = number << shift;
    return GS_OK;
}
