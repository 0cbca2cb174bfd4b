/* Finding an index's rows by their ids.
 *
 * The rows of a Flat index lie in the order of adding, and their ids mostly count up. An id then
 * tells where its row is, and a range of ids is a run of rows. So that place is tried first, and
 * the id map is built or asked only when the row is not there. */
#include "index/lists/find_rows.h"

#include "index/lists/id_map.h"

/* Ids are sought one by one for as long as their runs are this long on average. The id map is
 * quicker for shorter runs, since it overlaps the waits of many ids. */
#define SHORTEST_RUN 4

static bool holds(const gs_segment_view *view, int64_t row, int64_t id) {
    return row >= 0 && row < view->rows && view->segment->ids[row] == id &&
           !gs_segment_view_hides(view, row);
}

static bool find_by_counting(const gs_list *list, int64_t id, gs_row_position *at) {
    if (list->count == 0 || id < 0) return false;
    int64_t low = 0, high = list->count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(list->views[middle].segment->ids[0] <= id ? &low : &high) = middle;
    }
    *at = (gs_row_position){0, (int32_t)low, id - list->views[low].segment->ids[0]};
    return holds(&list->views[low], at->row, id);
}

/* ids[0] is at positions[0]. Goes on for as long as the next row has the next id. */
static int64_t follow_run(const gs_list *list, const int64_t *ids, int64_t count,
                          gs_row_position *positions) {
    gs_row_position at = positions[0];
    gs_segment_view view = list->views[at.segment];
    int64_t length = 1;
    while (length < count && holds(&view, ++at.row, ids[length]))
        positions[length++] = at;
    return length;
}

gs_status gs_index_find_rows(const gs_index *index, const int64_t *ids, int64_t count,
                             gs_row_position *positions, int64_t *found, gs_error *err) {
    const gs_inverted_lists *inverted = index->inverted;
    const gs_id_map *map = index->id_map;
    int64_t done = 0;
    *found = 0;
    for (int64_t runs = 0; inverted->list_count == 1 && done < count; runs++) {
        if (map && (runs - 1) * SHORTEST_RUN > done) break;
        gs_row_position *at = positions + *found;
        bool is_present = map ? gs_id_map_find(map, inverted, ids[done], at)
                              : find_by_counting(inverted->lists, ids[done], at);
        if (!is_present && !map) break;
        int64_t length = is_present ? follow_run(inverted->lists, ids + done, count - done, at) : 0;
        *found += length;
        done += is_present ? length : 1;
    }
    if (done == count) return GS_OK;
    gs_status status = gs_index_id_map(index, &map, err);
    if (status == GS_OK)
        *found += gs_id_map_find_all(map, inverted, ids + done, count - done, positions + *found);
    return status;
}
