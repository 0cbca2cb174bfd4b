/* Replacing a file so that a crash or an error leaves either the old content or the new. */
#ifndef GS_BASE_ATOMIC_FILE_H
#define GS_BASE_ATOMIC_FILE_H

#include <gsearch/status.h>
#include <stdbool.h>
#include <stddef.h>

GS_BEGIN_DECLS

typedef struct gs_atomic_file {
    int fd;           /* for a library that must write, or seek, by itself */
    const char *path; /* as given, for messages; borrowed */
    char *name;       /* the target's name within folder; NULL once finished */
    int folder;       /* -1 when the target is written in place */
    bool named;       /* the new file is in the folder, as temporary */
    char temporary[48];
    size_t written, flushed;
} gs_atomic_file;

/* Starts a new file beside the target. Symbolic links are followed, and an old file's mode and
 * owner are kept. A pipe or a device cannot be replaced, so it is written in place. */
GS_NODISCARD gs_status gs_atomic_file_open(const char *path, gs_atomic_file *out, gs_error *err);
/* Appends every byte, unbuffered. */
GS_NODISCARD gs_status gs_atomic_file_write(gs_atomic_file *file, const void *data, size_t bytes,
                                            gs_error *err);
/* Syncs the file, renames it over the target and syncs the folder. */
GS_NODISCARD gs_status gs_atomic_file_commit(gs_atomic_file *file, gs_error *err);
/* Drops the new file unless it was committed. Call it on every path; a zeroed struct is safe. */
void gs_atomic_file_release(gs_atomic_file *file);

/* Turns path, in a buffer of PATH_MAX bytes, into that of the file which a write would replace. It
 * follows links in the last component, even to a target that does not exist yet. Gives 0 or an
 * errno. */
int gs_path_follow_links(char *path);

GS_END_DECLS
#endif
