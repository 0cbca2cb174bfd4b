/* The whole state of an index. */
#ifndef GS_INDEX_STATE_H
#define GS_INDEX_STATE_H

#include "index/lists/id_map.h"
#include "index/lists/inverted_lists.h"
#include "index/lock.h"
#include "index/rows/labels.h"

/* What the calls so far have left behind, besides the rows. With the seed it decides every later
 * step of maintenance, so a file must keep all of it. Every field is an int64_t from 0 to
 * GS_HISTORY_LIMIT, but for largest_id, which is -1 or any id. */
typedef struct gs_history {
    int64_t changes;
    int64_t largest_id;
    int64_t pinned;       /* 1: the caller chose the centroids, so maintenance leaves them alone */
    int64_t trained_rows; /* rows held at the last training */
    /* Rows still to be added before the next training, fit of the codec, and look for lists to
     * split. */
    int64_t until_training, until_fit, until_split;
    int64_t until_calibration; /* rows still to be added, removed or moved to a new list */
} gs_history;
#define GS_HISTORY_LIMIT (INT64_C(1) << 60)

typedef struct gs_filter gs_filter;

struct gs_index {
    /* These never change. */
    gs_space *space;
    gs_row_format format; /* of rows as stored, after the transform */
    gs_kind kind;
    uint64_t seed;
    gs_call call;                    /* the device, threads and scratch cap; no stream */
    struct gs_file_mapping *mapping; /* or NULL. It is read-only, unless it has a disk too */
    gs_disk *disk;                   /* or NULL, unless it is on_disk */

    /* history.changes at the last checkpoint, or -1. It is under the writer lock. */
    int64_t checkpoint_changes;

    /* It is on a card that has no room for its other codes. The writer sets it; it publishes
     * nothing. */
    _Atomic bool bit_codes_only;

    /* These change only under the writer lock and the exclusive lock together. */
    gs_lock lock;
    gs_row_store *store;
    gs_inverted_lists *inverted;
    gs_transform *transform; /* NULL if the space has none, or until its one fit */
    int64_t fixed_lists;     /* the caller's number of lists, or 0 */
    gs_history history;
    gs_labels labels;
    float *calibration_queries; /* from gs_alloc: validated, [calibration_query_count, dim] */
    int64_t calibration_query_count;

    /* Built on demand under the cache lock. Storing the pointer publishes what it points to. */
    gs_id_map *_Atomic id_map;
    gs_filter *_Atomic filters;
};

/* Like gs_index_create, but with a space in place of the options' dim, metric, transform and
 * constants. It takes the space and its transform, which may be NULL, even when it fails. */
GS_NODISCARD gs_status gs_index_create_from_space(const gs_index_options *options, gs_space *space,
                                                  gs_transform *transform, gs_index **out,
                                                  gs_error *err);
/* The same, but with no lists yet. gs_index_free is safe on it. */
GS_NODISCARD gs_status gs_index_allocate(const gs_index_options *options, gs_space *space,
                                         gs_transform *transform, gs_index **out, gs_error *err);

static inline bool gs_index_awaits_fit(const gs_index *index) {
    return index->space->transform_text && !index->transform;
}

/* Gives a reader of the caller's vectors the index's transform. If that awaits its fit, it is
 * fitted to these vectors, and fitted, which the caller then owns, receives it. */
GS_NODISCARD gs_status gs_index_attach_transform(const gs_index *index, gs_row_reader *reader,
                                                 gs_transform **fitted, gs_error *err);

/* Keeps changes, but not searches, out until gs_index_unlock_writer. */
void gs_index_lock_writer(const gs_index *index);
void gs_index_unlock_writer(const gs_index *index);
/* Keeps commits out until gs_index_unlock_shared. Every reader needs this, or else the writer lock.
 */
void gs_index_lock_shared(const gs_index *index);
void gs_index_unlock_shared(const gs_index *index);

/* The id map, built if there is none. It lasts until the next change. */
GS_NODISCARD gs_status gs_index_id_map(const gs_index *index, const gs_id_map **out, gs_error *err);

/* As gs_check_vectors, for an input whose width is one of this index's. */
GS_NODISCARD gs_status gs_index_check_input(const gs_index *index, gs_view view, const char *name,
                                            int64_t columns, gs_error *err);
GS_NODISCARD gs_status gs_index_check_writable(const gs_index *index, gs_error *err);

static inline gs_work gs_index_work(const gs_index *index, void *stream, gs_progress progress) {
    gs_work work = {index->call, progress, index->space->custom_metric, index->disk,
                    index->mapping != NULL};
    work.call.stream = stream;
    return work;
}

#endif
