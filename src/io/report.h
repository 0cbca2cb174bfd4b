/* Errors and progress, as the readers and writers of files report them. */
#ifndef GS_IO_REPORT_H
#define GS_IO_REPORT_H

#include "base/error.h"
#include <gsearch/progress.h>

/* Adds to the end of a message. */
void gs_error_append(gs_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes an error about a batch one about its file: puts name in front, and adds first, the
 * number of the batch's first row, to the row that the message names. */
void gs_error_locate(gs_error *err, const char *name, int64_t first);

/* Errors: GS_ERR_CANCELLED. */
static inline gs_status gs_io_step(gs_progress progress, const char *stage, int64_t done,
                                   int64_t total, gs_error *err) {
    if (!progress.report || progress.report(progress.user, stage, done, total)) return GS_OK;
    return gs_fail(err, GS_ERR_CANCELLED, "cancelled");
}

#endif
