/* Lines on standard error. */
#include "server/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

void gs_log(const char *format, ...) {
    char message[1000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    gmtime_r(&now.tv_sec, &utc);
    char line[4 * sizeof message + 64];
    size_t length = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%S", &utc);
    length += (size_t)snprintf(line + length, 32, ".%03ldZ ", now.tv_nsec / 1000000);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (*at >= 0x20 && *at < 0x7f)
            line[length++] = (char)*at;
        else
            length += (size_t)snprintf(line + length, 5, "\\x%02x", *at);
    }
    line[length++] = '\n';
    /* One write keeps lines whole between threads. A log that fails must not stop the service. */
    ssize_t written = write(STDERR_FILENO, line, length);
    (void)written;
}
