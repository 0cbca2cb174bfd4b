/* Saving and loading an index. One file opens on every device and CPU tier. */
#ifndef GSEARCH_INDEX_FILE_H
#define GSEARCH_INDEX_FILE_H

#include <gsearch/index.h>

GS_BEGIN_DECLS

typedef struct gs_save_options {
    size_t struct_size;
    gs_progress progress;
    int64_t *changes; /* receives gs_index_info.changes of the state that was saved */
    /* For an index that keeps_rows. It syncs the rows that are new since the last checkpoint, and
     * writes only where each row lies. Load that file with keeps_rows and the same folder. */
    bool checkpoint;
} gs_save_options;
#define GS_SAVE_OPTIONS_INIT GS_OPTIONS_INIT(gs_save_options)

/* Replaces path atomically and durably: after a crash or an error the old file is intact.
 * Searches go on meanwhile. */
GS_API GS_NODISCARD gs_status gs_index_save(const gs_index *index, const char *path,
                                            const gs_save_options *options, gs_error *err);
/* Deletes the files of rows that only earlier checkpoints need. Call it once the checkpoint that
 * was last written or loaded has replaced those. It does nothing if the index has changed since. */
GS_API void gs_index_prune_folder(gs_index *index);
/* Errors: GS_ERR_FORMAT for a damaged file, GS_ERR_UNSUPPORTED for one from a newer format. */
GS_API GS_NODISCARD gs_status gs_index_load(const char *path, const gs_open_options *options,
                                            gs_index **out, gs_error *err);
/* Checks every byte of a file, where a mapped index checks only those that it reads. */
GS_API GS_NODISCARD gs_status gs_index_verify(const char *path, const gs_progress *progress,
                                              gs_error *err);
/* True if these first bytes of a file, 8 or more, are those of an index file. */
GS_API bool gs_index_file_matches(const void *head, size_t bytes);

/* write takes all the bytes or fails. */
typedef struct gs_writer {
    gs_status (*write)(void *user, const void *data, size_t bytes, gs_error *err);
    void *user;
} gs_writer;

/* read sets got to the bytes that it delivered, which is 0 only at the end. */
typedef struct gs_reader {
    gs_status (*read)(void *user, void *data, size_t bytes, size_t *got, gs_error *err);
    void *user;
} gs_reader;

/* The same bytes as the file, in order, with no seeking. */
GS_API GS_NODISCARD gs_status gs_index_write(const gs_index *index, gs_writer writer,
                                             const gs_save_options *options, gs_error *err);
/* The same, and then gs_index_free, whatever the outcome. No other call may be using the index. One
 * that is on_disk gives up its working files as it goes, so the disk need not hold it twice. */
GS_API GS_NODISCARD gs_status gs_index_write_and_free(gs_index *index, gs_writer writer,
                                                      const gs_save_options *options,
                                                      gs_error *err);
GS_API GS_NODISCARD gs_status gs_index_read(gs_reader reader, const gs_open_options *options,
                                            gs_index **out, gs_error *err);

GS_END_DECLS
#endif
