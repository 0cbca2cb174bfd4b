/* A change to the lists, in two steps.
 *
 * Preparing does all that can fail while searches go on: it works on copies of the lists that it
 * touches, and writes rows only to positions that no search is given. Applying swaps the copies in.
 */
#ifndef GS_INDEX_LISTS_EDIT_H
#define GS_INDEX_LISTS_EDIT_H

#include "index/lists/id_map.h"

/* Everything here is borrowed until the edit is released, but for the centroids. */
typedef struct gs_edit_request {
    gs_row_reader *readers; /* rows to append, each with its ids and lists */
    int reader_count;
    /* Distinct rows to mark as removed, or else distinct segments to free. Never both. */
    const gs_row_position *removed, *dropped;
    int64_t removed_count, dropped_count;
    /* Replaces the centroids, and may have more lists. The edit takes it, even when it fails. */
    gs_centroids *centroids;
} gs_edit_request;

typedef struct gs_list_edit {
    int64_t number;
    gs_list list;
    gs_list_terms terms;
    int64_t appended;
    int64_t
        next_fresh; /* counts its rows that are new to the store, and then walks their numbers */
    int64_t old_segments;             /* segments that are kept; the new ones follow */
    int64_t segment;                  /* the one being written */
    int64_t first_segment, first_row; /* the first that was written */
} gs_list_edit;

/* Until it is applied an edit owns what is new. Afterwards it owns what was replaced. */
typedef struct gs_edit {
    gs_inverted_lists *inverted;
    gs_context
        *context; /* kept here, since maintenance may free the lists before the edit is released */
    gs_edit_request request;
    int32_t *entry_of; /* for each list, 1 + its position in touched, or 0 */
    gs_list_edit *touched;
    int64_t touched_count;
    gs_inverted_lists *wider; /* arrays for more lists */
    gs_segment_view *retired; /* [dropped_count] */
    int64_t appended, erased;
    int64_t *fresh_numbers; /* of one run of the rows that are new to the store, list by list */
    gs_resident_lists *outdated;
    bool applied;
} gs_edit;

/* Release the edit whatever the outcome. */
GS_NODISCARD gs_status gs_edit_prepare(gs_edit *edit, const gs_work *work,
                                       gs_inverted_lists *inverted, const gs_edit_request *request,
                                       gs_error *err);
/* Keeps map, which may be NULL, in step. Returns false if it could not, and it must be dropped. */
bool gs_edit_apply(gs_edit *edit, gs_id_map *map);
/* A zeroed edit is safe. */
void gs_edit_release(gs_edit *edit);

#endif
