/* Making the commands that replace one file take turns, so that neither change is lost. */
#ifndef GS_CLI_LOCK_H
#define GS_CLI_LOCK_H

#include "cli/command.h"
#include <gsearch/index.h>

/* Waits for an advisory lock on the file that path names now. Take it before reading the file, and
 * hold it until the file is replaced. lock is -1 if there is no regular file to lock. */
GS_NODISCARD gs_status gs_cli_lock(const char *path, int *lock, gs_error *err);
void gs_cli_unlock(int lock);

typedef gs_status (*gs_index_change)(gs_args *args, gs_index *index, gs_error *err);

/* Locks and loads the index file at path, changes it, and saves it if anything did change. before
 * and after receive the number of rows. */
GS_NODISCARD gs_status gs_cli_change_index(gs_args *args, const char *path, gs_index_change change,
                                           int64_t *before, int64_t *after, gs_error *err);

#endif
