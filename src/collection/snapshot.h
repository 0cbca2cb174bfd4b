/* An index's snapshot file. The database lists the checksum of each one that may be in place, so a
 * file that is damaged, stale or rewritten by another program is never taken for ours.
 *
 * An on_disk index keeps its rows in the same folder. Its snapshot is a checkpoint, which says only
 * where they lie, and whose name is what marks the collection as on disk. */
#ifndef GS_COLLECTION_SNAPSHOT_H
#define GS_COLLECTION_SNAPSHOT_H

#include "collection/database.h"

#include <gsearch/index.h>
#include <pthread.h>

typedef struct gs_snapshot {
    int64_t changes, bytes;
} gs_snapshot;

/* Replaces the file in db's folder. It holds lock, which guards db, only to list the checksum. */
gs_status gs_snapshot_save(gs_index *index, gs_database *db, pthread_mutex_t *lock,
                           gs_progress progress, gs_snapshot *out, gs_error *err);
gs_status gs_snapshot_load(gs_database *db, const gs_open_options *options, gs_index **out,
                           int64_t *bytes, gs_error *err);

/* Makes options those of an on_disk collection. */
static inline void gs_keep_rows_in(const char *folder, gs_open_options *options) {
    options->on_disk = options->keeps_rows = true;
    options->folder = folder;
}

#endif
