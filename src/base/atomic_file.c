/* Replacing a file so that a crash or an error leaves either the old content or the new.
 *
 * Where the file system allows, the new file has no name until it is complete, so a killed process
 * leaves nothing behind. */
#include "base/atomic_file.h"

#include "base/alloc.h"
#include "base/error.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40
#define MAX_NAME_TRIES 1000
/* The disk starts on each piece of this size at once, so that the final sync has little left. */
#define FLUSH_BYTES ((size_t)8 << 20)

/* Functions that return int give 0 or an errno. */

int gs_path_follow_links(char *path) {
    for (int hops = 0; hops < MAX_LINKS; hops++) {
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length < 0) return errno == EINVAL || errno == ENOENT ? 0 : errno;
        const char *slash = strrchr(path, '/');
        size_t kept = link[0] == '/' || !slash ? 0 : (size_t)(slash - path) + 1;
        if (kept + (size_t)length >= PATH_MAX) return ENAMETOOLONG;
        memcpy(path + kept, link, (size_t)length);
        path[kept + (size_t)length] = '\0';
    }
    return ELOOP;
}

static int open_folder(gs_atomic_file *file) {
    int code = gs_path_follow_links(file->name);
    if (code) return code;
    char *slash = strrchr(file->name, '/');
    if (slash) *slash = '\0';
    const char *folder = !slash ? "." : slash == file->name ? "/" : file->name;
    file->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A folder may be writable yet unreadable. It then cannot be synced. */
    if (file->folder < 0 && errno == EACCES) file->folder = open(folder, O_PATH | O_CLOEXEC);
    if (file->folder < 0) return errno;
    if (slash) memmove(file->name, slash + 1, strlen(slash + 1) + 1);
    return file->name[0] ? 0 : ENOENT;
}

/* Puts the nameless file in the folder, or creates one there if there is none. */
static int take_temporary_name(gs_atomic_file *file, mode_t mode) {
    static atomic_uint serial; /* a plain counter: it publishes nothing */
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    for (int tries = 0; tries < MAX_NAME_TRIES; tries++) {
        snprintf(file->temporary, sizeof file->temporary, ".gsearch-%ld-%u.tmp", (long)getpid(),
                 serial++);
        if (file->fd >= 0) {
            file->named = !linkat(AT_FDCWD, self, file->folder, file->temporary, AT_SYMLINK_FOLLOW);
        } else {
            int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
            file->fd = openat(file->folder, file->temporary, flags, mode);
            file->named = file->fd >= 0;
        }
        if (file->named) return 0;
        if (errno != EEXIST) break;
    }
    return errno;
}

static int create(gs_atomic_file *file, const struct stat *old) {
    int code = open_folder(file);
    if (code) return code;
    /* A rename asks only the folder's leave, but a read-only file is meant to stay as it is. */
    if (old && faccessat(file->folder, file->name, W_OK, AT_EACCESS) != 0 && errno == EACCES)
        return EACCES;
    mode_t mode = old ? 0600 : 0666;
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->fd < 0) code = take_temporary_name(file, mode);
    if (code || !old) return code;

    /* If the group cannot be kept, its rights must not pass to another group. */
    mode = old->st_mode & 0777;
    if (fchown(file->fd, old->st_uid, old->st_gid) != 0 &&
        fchown(file->fd, (uid_t)-1, old->st_gid) != 0)
        mode = (mode & 0707) | (mode & 07) << 3;
    /* Some file systems have no modes. */
    return fchmod(file->fd, mode) == 0 || errno == EPERM || errno == ENOTSUP ? 0 : errno;
}

static gs_status outcome(const gs_atomic_file *file, int code, gs_error *err) {
    return code ? gs_fail_errno(err, code, "cannot write %s", file->path) : GS_OK;
}

gs_status gs_atomic_file_open(const char *path, gs_atomic_file *out, gs_error *err) {
    *out = (gs_atomic_file){.fd = -1, .folder = -1, .path = path};
    size_t length = strlen(path);
    if (length >= PATH_MAX) return gs_fail_errno(err, ENAMETOOLONG, "cannot write %.200s...", path);
    out->name = gs_alloc(PATH_MAX, 1);
    if (!out->name) return gs_fail_nomem(err, "a file name");
    memcpy(out->name, path, length + 1);

    int code = 0;
    struct stat old;
    if (stat(path, &old) != 0) {
        code = errno == ENOENT ? create(out, NULL) : errno;
    } else if (S_ISREG(old.st_mode)) {
        code = create(out, &old);
    } else {
        out->fd = open(path, O_WRONLY | O_CLOEXEC);
        if (out->fd < 0) code = errno;
    }
    if (code) gs_atomic_file_release(out);
    return outcome(out, code, err);
}

gs_status gs_atomic_file_write(gs_atomic_file *file, const void *data, size_t bytes,
                               gs_error *err) {
    for (size_t done = 0; done < bytes;) {
        ssize_t step = write(file->fd, (const char *)data + done, bytes - done);
        if (step < 0 && errno == EINTR) continue;
        if (step <= 0) return outcome(file, step < 0 ? errno : ENOSPC, err);
        done += (size_t)step;
    }
    file->written += bytes;
    if (file->folder >= 0 && file->written - file->flushed >= FLUSH_BYTES) {
        /* Only a hint: the sync in commit reports any failure. */
        sync_file_range(file->fd, (off_t)file->flushed, (off_t)(file->written - file->flushed),
                        SYNC_FILE_RANGE_WRITE);
        file->flushed = file->written;
    }
    return GS_OK;
}

gs_status gs_atomic_file_commit(gs_atomic_file *file, gs_error *err) {
    if (file->folder < 0) return GS_OK;
    int code = fsync(file->fd) == 0 ? 0 : errno;
    if (!code && !file->named) code = take_temporary_name(file, 0);
    if (!code && renameat(file->folder, file->temporary, file->folder, file->name) != 0)
        code = errno;
    if (code) return outcome(file, code, err);
    file->named = false;
    if (fsync(file->folder) != 0 && errno != EINVAL && errno != EBADF)
        return gs_fail_errno(err, errno, "wrote %s, but cannot sync its folder", file->path);
    return GS_OK;
}

void gs_atomic_file_release(gs_atomic_file *file) {
    if (!file->name) return;
    if (file->named) unlinkat(file->folder, file->temporary, 0);
    if (file->fd >= 0) close(file->fd);
    if (file->folder >= 0) close(file->folder);
    gs_free(file->name);
    *file = (gs_atomic_file){.fd = -1, .folder = -1, .path = file->path};
}
