/* Errors, as the readers and writers of files report them. */
#include "io/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void gs_error_append(gs_error *err, const char *format, ...) {
    if (!err) return;
    size_t used = strlen(err->message);
    va_list args;
    va_start(args, format);
    vsnprintf(err->message + used, sizeof err->message - used, format, args);
    va_end(args);
}

void gs_error_locate(gs_error *err, const char *name, int64_t first) {
    if (!err) return;
    gs_error old = *err;
    err->message[0] = 0;
    gs_error_append(err, "%s: ", name);
    char *rest = old.message;
    for (char *word = rest; (word = strstr(word, "row ")); word++) {
        char *number = word + strlen("row ");
        if (*number < '0' || *number > '9') continue;
        gs_error_append(err, "%.*s", (int)(number - rest), rest);
        gs_error_append(err, "%lld", strtoll(number, &rest, 10) + first);
    }
    gs_error_append(err, "%s", rest);
}
