/* Writing an error for the caller. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void set_message(gs_error *err, gs_status status, const char *format, va_list args) {
    err->status = status;
    err->system_errno = 0;
    vsnprintf(err->message, sizeof err->message, format, args);
}

void gs_error_set(gs_error *err, gs_status status, const char *format, ...) {
    if (!err) return;
    va_list args;
    va_start(args, format);
    set_message(err, status, format, args);
    va_end(args);
}

gs_status gs_fail_errno(gs_error *err, int code, const char *format, ...) {
    gs_status status = GS_ERR_IO;
    if (code == ENOSPC || code == EDQUOT || code == EFBIG) status = GS_ERR_NO_SPACE;
    if (code == ENOMEM) status = GS_ERR_NOMEM;
    if (!err) return status;

    va_list args;
    va_start(args, format);
    set_message(err, status, format, args);
    va_end(args);
    char reason[128];
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s",
             strerror_r(code, reason, sizeof reason));
    err->system_errno = code;
    return status;
}

gs_status gs_error_blame(gs_status status, const char *name, gs_error *err) {
    if (status == GS_OK || !err) return status;
    gs_error plain = *err;
    return gs_fail(err, status, "%s: %s", name, plain.message);
}

const char *gs_status_name(gs_status status) {
    static const char *const names[] = {
        [GS_OK] = "ok",
        [GS_ERR_INVALID] = "invalid",
        [GS_ERR_NOMEM] = "out_of_memory",
        [GS_ERR_DEVICE] = "device",
        [GS_ERR_IO] = "io",
        [GS_ERR_NO_SPACE] = "no_space",
        [GS_ERR_FORMAT] = "format",
        [GS_ERR_UNSUPPORTED] = "unsupported",
        [GS_ERR_NOT_FOUND] = "not_found",
        [GS_ERR_EXISTS] = "exists",
        [GS_ERR_LIMIT] = "limit",
        [GS_ERR_READ_ONLY] = "read_only",
        [GS_ERR_CANCELLED] = "cancelled",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}

const char *gs_version(void) {
    return GS_VERSION;
}
