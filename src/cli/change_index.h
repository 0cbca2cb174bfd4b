/* Changing an index file in place. */
#ifndef GS_CLI_CHANGE_INDEX_H
#define GS_CLI_CHANGE_INDEX_H

#include "cli/command.h"
#include <gsearch/index.h>

typedef gs_status (*gs_index_change)(gs_args *args, gs_index *index, gs_error *err);

/* Locks and loads the index file at path, changes it, and saves it if anything did change. before
 * and after receive the number of rows. */
GS_NODISCARD gs_status gs_cli_change_index(gs_args *args, const char *path, gs_index_change change,
                                           int64_t *before, int64_t *after, gs_error *err);

#endif
