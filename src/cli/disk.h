/* Deciding whether a command that writes an index keeps its rows on disk meanwhile. */
#ifndef GS_CLI_DISK_H
#define GS_CLI_DISK_H

#include "cli/command.h"
#include <gsearch/index.h>

/* Sets args->disk_folder, to the folder of output, if its first inputs operands are large and that
 * folder can have working files. */
void gs_cli_choose_disk(gs_args *args, int inputs, const char *output);
/* Whether the first operand should go to args->disk_folder if it is a FAISS file. Such a file is
 * imported as it is opened, before the next two functions can see what it holds. */
bool gs_cli_imports_on_disk(const gs_args *args);
/* Clears args->disk_folder if the disk may be too small for such an index with more rows, and
 * memory is not. */
void gs_cli_review_disk(gs_args *args, const gs_index_info *info, int64_t more);
/* The same for an index that exists, which is then replaced by a copy in memory. */
GS_NODISCARD gs_status gs_cli_make_room(gs_args *args, gs_index **index, int64_t more,
                                        gs_error *err);
/* Fails if this many rows of such an index are to be on a disk that surely cannot hold them. */
GS_NODISCARD gs_status gs_cli_check_room(const gs_args *args, const gs_index_info *info,
                                         int64_t rows, gs_error *err);

#endif
