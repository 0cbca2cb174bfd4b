/* Memory that lies in files, so that the system can take it back and read it again when needed.
 *
 * Each file's space is allocated before it is mapped, so a full disk is an error here and not a
 * signal later. A scratch file has no name, and goes with its last mapping, even after a kill. A
 * kept file is rows.N in the folder, and stays once a checkpoint may refer to it.
 *
 * A forked child shares the mappings. It can go on reading what it saw at the fork, since those
 * bytes are never changed or given back, but it must not write.
 *
 * One thread at a time calls these, but for gs_disk_map, gs_disk_unmap and the five that ask. */
#ifndef GS_BASE_DISK_H
#define GS_BASE_DISK_H

#include <gsearch/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

GS_BEGIN_DECLS

typedef struct gs_disk gs_disk;

/* $TMPDIR, or else /var/tmp. */
const char *gs_temporary_folder(void);
/* For a message, after a folder's name: how to choose another, if it is that one; or else "". */
const char *gs_folder_hint(const char *folder);

/* folder may be NULL, for the temporary one. */
GS_NODISCARD gs_status gs_disk_open(const char *folder, bool keeps_files, gs_disk **out,
                                    gs_error *err);
/* All its memory has been given back. It accepts NULL. */
void gs_disk_close(gs_disk *disk);

bool gs_disk_keeps_files(const gs_disk *disk);
bool gs_disk_is_inherited(const gs_disk *disk); /* by a forked child */
size_t gs_disk_bytes(const gs_disk *disk);
struct gs_paging *gs_disk_paging(gs_disk *disk);
/* Fails for ever once a sync has. The system reports a lost write only once, and the memory may
 * then no longer hold what was put in it. */
GS_NODISCARD gs_status gs_disk_status(const gs_disk *disk, gs_error *err);

/* A whole file. It starts as zeros, and the system does not read ahead in it. */
typedef struct gs_disk_file {
    char *data;
    size_t bytes;
    int64_t number; /* of a kept file; otherwise 0 */
} gs_disk_file;

GS_NODISCARD gs_status gs_disk_map(gs_disk *disk, size_t bytes, gs_disk_file *out, gs_error *err);
GS_NODISCARD gs_status gs_disk_map_kept(gs_disk *disk, size_t bytes, gs_disk_file *out,
                                        gs_error *err);
/* Maps the first bytes of a kept file that a checkpoint refers to. */
GS_NODISCARD gs_status gs_disk_reopen(gs_disk *disk, int64_t number, size_t bytes,
                                      gs_disk_file *out, gs_error *err);
/* A zeroed file is safe. */
void gs_disk_unmap(gs_disk *disk, gs_disk_file *file);
/* For a file that has been written, and will now be read in order. */
void gs_disk_file_read_ahead(const gs_disk_file *file);

/* Makes a kept file's bytes durable. */
GS_NODISCARD gs_status gs_disk_sync(gs_disk *disk, const gs_disk_file *file, gs_error *err);
/* Makes the names of the kept files durable. From now on gs_disk_unmap leaves those in place. */
GS_NODISCARD gs_status gs_disk_sync_names(gs_disk *disk, gs_error *err);
/* Deletes the kept files that is_used does not claim, as far as it can. */
void gs_disk_prune(gs_disk *disk, bool (*is_used)(const void *user, int64_t number),
                   const void *user);

/* A scratch file that many pieces share, since a process may have only some 65,000 mappings. */
typedef struct gs_disk_chunk gs_disk_chunk;

/* Zeroed memory of a multiple of 64 bytes, which the caller cuts into this many pieces. */
GS_NODISCARD gs_status gs_disk_take(gs_disk *disk, size_t bytes, int64_t pieces,
                                    gs_disk_chunk **chunk, char **out, gs_error *err);
/* Frees the disk space of a piece that will not be read again. It must still be given back. */
void gs_disk_discard(const gs_disk_chunk *chunk, void *piece, size_t bytes);
void gs_disk_give_back(gs_disk_chunk *chunk, void *piece, size_t bytes);
/* gs_disk_file_read_ahead for the chunks that are new since the last call. */
void gs_disk_read_ahead(gs_disk *disk);

GS_END_DECLS

#endif
