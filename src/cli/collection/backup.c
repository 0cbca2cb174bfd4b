/* Writing a collection to a backup file. */
#include "base/atomic_file.h"
#include "cli/collection/collection.h"
#include "cli/collection/session.h"
#include "cli/terminal.h"

#include <string.h>
#include <unistd.h>

gs_status gs_cli_collection_backup(gs_args *args, gs_error *err) {
    const char *path = args->operands[1];
    gs_atomic_file file = {0};
    gs_session session;
    bool is_stdout = strcmp(path, "-") == 0;
    gs_status status = gs_session_open(args, false, &session, err);
    if (status == GS_OK) status = gs_session_find(&session, err);
    if (status == GS_OK) status = gs_as_usage(gs_db_check_backup_path(session.db, path, err));
    if (status == GS_OK && !is_stdout) status = gs_atomic_file_open(path, &file, err);
    /* A backup's first line is written last. */
    if (status == GS_OK && (is_stdout || lseek(file.fd, 0, SEEK_CUR) < 0))
        status = gs_fail(err, GS_ERR_USAGE, "a backup must go to a file, and %s is a stream", path);
    if (status == GS_OK)
        status = gs_collection_export(session.db, session.name, GS_BACKUP, file.fd,
                                      gs_terminal_progress(), err);
    if (status == GS_OK) status = gs_atomic_file_commit(&file, err);
    gs_atomic_file_release(&file);
    gs_session_close(&session);
    return status;
}
