/* Making the commands that replace one file take turns. */
#include "cli/lock.h"

#include "cli/index_options.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include "io/output.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_MS 10
#define NOTE_AFTER_TRIES 100

static gs_status wait_for_lock(int fd, const char *path, gs_error *err) {
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            return gs_fail_errno(err, errno, "cannot lock %s", path);
        if (gs_terminal_stop_signal()) return gs_fail(err, GS_ERR_CANCELLED, "cancelled");
        if (tries == NOTE_AFTER_TRIES)
            gs_terminal_note("waiting for another command to finish with %s", path);
        poll(NULL, 0, RETRY_MS);
    }
    return GS_OK;
}

gs_status gs_cli_lock(const char *path, int *lock, gs_error *err) {
    struct stat named, held;
    *lock = -1;
    while (strcmp(path, "-") != 0 && stat(path, &named) == 0 && S_ISREG(named.st_mode)) {
        /* The holder before us may have replaced the file, and then the lock is on the old one. */
        if (*lock >= 0 && fstat(*lock, &held) == 0 && held.st_dev == named.st_dev &&
            held.st_ino == named.st_ino)
            return GS_OK;
        gs_cli_unlock(*lock);
        /* NFS locks only a file that is open for writing. */
        *lock = open(path, O_RDWR | O_CLOEXEC);
        if (*lock < 0) *lock = open(path, O_RDONLY | O_CLOEXEC);
        if (*lock < 0) return gs_fail_errno(err, errno, "cannot open %s", path);
        gs_status status = wait_for_lock(*lock, path, err);
        if (status != GS_OK) return status;
    }
    return GS_OK;
}

void gs_cli_unlock(int lock) {
    if (lock >= 0) close(lock);
}

gs_status gs_cli_change_index(gs_args *args, const char *path, gs_index_change change,
                              int64_t *before, int64_t *after, gs_error *err) {
    if (strcmp(path, "-") == 0)
        return gs_fail(err, GS_ERR_USAGE, "the index must be a file, not '-'");
    gs_index *index = NULL;
    gs_index_info old = GS_INDEX_INFO_INIT, now = GS_INDEX_INFO_INIT;
    gs_open_options options;
    int lock = -1;
    gs_status status = gs_cli_open_options(args, &options, err);
    if (status == GS_OK) status = gs_cli_lock(path, &lock, err);
    if (status == GS_OK) status = gs_cli_load(path, &options, &index, err);
    if (status == GS_OK) status = gs_index_get_info(index, &old, err);
    if (status == GS_OK) status = change(args, index, err);
    if (status == GS_OK) status = gs_index_get_info(index, &now, err);
    if (status == GS_OK && now.changes != old.changes)
        status = gs_output_write_index(index, path, NULL, gs_terminal_progress(), err);
    gs_cli_unlock(lock);
    gs_index_free(index);
    gs_terminal_clear();
    *before = old.rows;
    *after = now.rows;
    return status;
}
