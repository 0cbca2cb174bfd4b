/* Changing an index file in place. */
#ifndef GS_CLI_CHANGE_INDEX_H
#define GS_CLI_CHANGE_INDEX_H

#include "cli/command.h"
#include <gsearch/index.h>

/* It may replace the index with a copy. */
typedef gs_status (*gs_index_change)(gs_args *args, gs_index **index, gs_error *err);

/* Locks and loads the index file that the first operand names, changes it, and saves it if anything
 * did change. It then prints the verb, unless that is NULL, with the number of rows that came or
 * went. */
GS_NODISCARD gs_status gs_cli_change_index(gs_args *args, gs_index_change change, const char *verb,
                                           gs_error *err);

#endif
