/* Progress reports from long calls, which may cancel them. */
#ifndef GSEARCH_PROGRESS_H
#define GSEARCH_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* report runs on the calling thread between steps of the work. stage is a word such as "train",
 * "add" or "search", and done counts up to total within it. Returning false stops the call with
 * GS_ERR_CANCELLED, and nothing is changed. It must not call into the same index. It may be NULL.
 * When rows are added to an empty index, those that "add" has counted are not read again. */
typedef struct gs_progress {
    bool (*report)(void *user, const char *stage, int64_t done, int64_t total);
    void *user;
} gs_progress;

#endif
