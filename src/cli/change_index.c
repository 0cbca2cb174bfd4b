/* Changing an index file in place. */
#include "cli/change_index.h"

#include "cli/disk.h"
#include "cli/index_options.h"
#include "cli/lock.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include "formats/output.h"
#include <stdio.h>
#include <string.h>

gs_status gs_cli_change_index(gs_args *args, gs_index_change change, const char *verb,
                              gs_error *err) {
    const char *path = args->operands[0];
    if (strcmp(path, "-") == 0)
        return gs_fail(err, GS_ERR_USAGE, "the index must be a file, not '-'");
    gs_index *index = NULL;
    gs_index_info old = GS_INDEX_INFO_INIT, now = GS_INDEX_INFO_INIT;
    gs_open_options options;
    int lock = -1;
    gs_cli_choose_disk(args, args->operand_count, path);
    gs_status status = gs_cli_open_options(args, &options, err);
    options.mmap = options.on_disk; /* the rows that the file has stay where they are */
    if (status == GS_OK) status = gs_cli_lock(path, true, &lock, err);
    if (status == GS_OK) status = gs_cli_load(path, &options, &index, err);
    if (status == GS_OK) status = gs_index_get_info(index, &old, err);
    if (status == GS_OK) status = change(args, &index, err);
    if (status == GS_OK) status = gs_index_get_info(index, &now, err);
    if (status == GS_OK && now.changes != old.changes)
        status = gs_output_write_index(&index, path, NULL, gs_terminal_progress(), err);
    gs_cli_unlock(lock);
    gs_index_free(index);
    gs_terminal_clear();
    if (status == GS_OK && verb)
        printf("%s %" PRId64 "; the index has %" PRId64 " rows\n", verb,
               imaxabs(now.rows - old.rows), now.rows);
    return status;
}
