/* A change to the lists, in two steps. */
#include "index/lists/edit.h"

#include "base/alloc.h"
#include "base/arith.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A new segment has room for at least this share of its list, so that small adds make few segments
 * and at most this share of the memory stands empty. */
#define GROWTH_DIVISOR 16

static const gs_list no_list;

/* The list as searches see it. */
static const gs_list *old_list(const gs_edit *edit, int64_t number) {
    return number < edit->inverted->list_count ? &edit->inverted->lists[number] : &no_list;
}

static const gs_centroids *centroids_of(const gs_edit *edit) {
    return edit->request.centroids ? edit->request.centroids : edit->inverted->centroids;
}

/* For a list that has been touched. */
static gs_list_edit *entry_for(const gs_edit *edit, int64_t number) {
    return &edit->touched[edit->entry_of[number] - 1];
}

static gs_list_edit *touch(gs_edit *edit, int64_t number) {
    if (!edit->entry_of[number]) {
        edit->touched[edit->touched_count++] = (gs_list_edit){.number = number};
        edit->entry_of[number] = (int32_t)edit->touched_count;
    }
    return entry_for(edit, number);
}

static int64_t list_of(const gs_row_reader *reader, int64_t row) {
    return reader->lists ? reader->lists[row] : 0;
}

static int compare_numbers(const void *a, const void *b) {
    int64_t first = ((const gs_list_edit *)a)->number, second = ((const gs_list_edit *)b)->number;
    return (first > second) - (first < second);
}

/* New codes and rows are laid out in the order of the entries. In the order of the lists, a save
 * reads a disk straight through, and can free it as it goes. */
static void sort_touched(gs_edit *edit) {
    qsort(edit->touched, (size_t)edit->touched_count, sizeof *edit->touched, compare_numbers);
    for (int64_t t = 0; t < edit->touched_count; t++)
        edit->entry_of[edit->touched[t].number] = (int32_t)(t + 1);
}

static bool find_touched(gs_edit *edit) {
    const gs_edit_request *request = &edit->request;
    int64_t lists = request->centroids ? request->centroids->count : edit->inverted->list_count;
    for (int f = 0; f < request->reader_count; f++)
        edit->appended += request->readers[f].count;
    int64_t most = edit->appended + request->removed_count + request->dropped_count;
    edit->entry_of = gs_alloc_zeroed(lists, sizeof *edit->entry_of);
    edit->touched = gs_alloc(gs_min(lists, most), sizeof *edit->touched);
    if (!edit->entry_of || !edit->touched) return false;

    for (int f = 0; f < request->reader_count; f++)
        for (int64_t row = 0; row < request->readers[f].count; row++)
            touch(edit, list_of(&request->readers[f], row))->appended++;
    for (int64_t i = 0; i < request->removed_count; i++)
        touch(edit, request->removed[i].list);
    for (int64_t i = 0; i < request->dropped_count; i++)
        touch(edit, request->dropped[i].list);
    if (gs_row_store_disk(edit->inverted->store)) sort_touched(edit);

    if (lists == edit->inverted->list_count) return true;
    edit->wider = gs_alloc_zeroed(1, sizeof *edit->wider);
    return edit->wider && gs_inverted_lists_allocate(edit->wider, lists);
}

static bool copy_lists(gs_edit *edit) {
    for (int64_t t = 0; t < edit->touched_count; t++) {
        gs_list_edit *entry = &edit->touched[t];
        const gs_list *old = old_list(edit, entry->number);
        if (!gs_list_allocate(&entry->list,
                              old->count + gs_ceil_div(entry->appended, GS_SEGMENT_ROWS)))
            return false;
        for (int64_t b = 0; b < old->count; b++) {
            entry->list.views[b] = old->views[b];
            entry->list.tallies[b] = old->tallies[b];
        }
        entry->list.count = entry->old_segments = old->count;
        entry->list.next_serial = old->next_serial;
        if (old != &no_list) entry->terms = edit->inverted->terms[entry->number];
    }
    return true;
}

static bool reserve_masks(gs_edit *edit) {
    for (int64_t i = 0; i < edit->request.removed_count; i++) {
        gs_row_position position = edit->request.removed[i];
        gs_list *list = &entry_for(edit, position.list)->list;
        gs_segment_view *view = &list->views[position.segment];
        list->tallies[position.segment].removed++;
        if (!view->skip) view->skip = gs_alloc_zeroed(gs_mask_words(view->segment->capacity), 8);
        if (!view->skip) return false;
    }
    edit->erased += edit->request.removed_count;
    return true;
}

static bool drop_segments(gs_edit *edit) {
    if (edit->request.dropped_count == 0) return true;
    edit->retired = gs_alloc(edit->request.dropped_count, sizeof *edit->retired);
    if (!edit->retired) return false;
    for (int64_t i = 0; i < edit->request.dropped_count; i++) {
        gs_row_position position = edit->request.dropped[i];
        gs_list *list = &entry_for(edit, position.list)->list;
        edit->retired[i] = list->views[position.segment];
        edit->erased += edit->retired[i].rows - list->tallies[position.segment].removed;
        list->views[position.segment].segment = NULL;
    }
    for (int64_t t = 0; t < edit->touched_count; t++) {
        gs_list *list = &edit->touched[t].list;
        int64_t kept = 0;
        for (int64_t b = 0; b < list->count; b++) {
            if (!list->views[b].segment) continue;
            list->views[kept] = list->views[b];
            list->tallies[kept++] = list->tallies[b];
        }
        list->count = edit->touched[t].old_segments = kept;
    }
    return true;
}

static int64_t live_rows(const gs_list *list) {
    int64_t rows = 0;
    for (int64_t b = 0; b < list->count; b++)
        rows += list->views[b].rows - list->tallies[b].removed;
    return rows;
}

/* Points the entry at its first free position, and lists the capacities of the segments that it
 * lacks. */
static int64_t plan_segments(gs_list_edit *entry, int64_t *capacities) {
    const gs_list *list = &entry->list;
    int64_t rest = entry->appended, count = 0;
    if (list->count > 0) {
        const gs_segment_view *tail = &list->views[list->count - 1];
        entry->segment = entry->first_segment = list->count - 1;
        entry->first_row = tail->rows;
        rest -= tail->segment->capacity - tail->rows;
    }
    int64_t least = rest > 0 ? live_rows(list) / GROWTH_DIVISOR : 0;
    for (; rest > 0; rest -= GS_SEGMENT_ROWS)
        capacities[count++] =
            gs_min(gs_round_up(gs_max(rest, least), GS_PANEL_ROWS), GS_SEGMENT_ROWS);
    return count;
}

static gs_status reserve_segments(gs_edit *edit, const gs_call *call, gs_error *err) {
    int64_t most = edit->touched_count + edit->appended / GS_SEGMENT_ROWS, count = 0;
    int64_t *capacities = gs_alloc(most + edit->touched_count, sizeof *capacities);
    gs_segment **segments = gs_alloc(most, sizeof *segments);
    gs_status status = GS_OK;
    if (!capacities || !segments) {
        status = gs_fail_nomem(err, "lists");
        goto done;
    }
    int64_t *ends = capacities + most;
    for (int64_t t = 0; t < edit->touched_count; t++)
        ends[t] = count += plan_segments(&edit->touched[t], capacities + count);
    if (count == 0) goto done;
    status = gs_list_segments_create(call, edit->inverted->codec, edit->inverted->store, capacities,
                                     count, gs_centroids_are_anchored(centroids_of(edit)), segments,
                                     err);
    for (int64_t t = 0, e = 0; status == GS_OK && t < edit->touched_count; t++) {
        gs_list *list = &edit->touched[t].list;
        for (; e < ends[t]; e++) {
            list->views[list->count] = (gs_segment_view){.segment = segments[e]};
            list->tallies[list->count++] = (gs_segment_tally){.first = list->next_serial};
            list->next_serial += capacities[e];
        }
    }
done:
    gs_free(capacities);
    gs_free(segments);
    return status;
}

/* How many new rows get their numbers at a time: a multiple of step.
 *
 * On a disk, a large add is cut into sorted runs, as in an external sort. Only one run's pages are
 * dirty at once, and their space is taken just as the source can give its own back. A save then has
 * a page of each run partly read, so runs and the pages of a run are best about equal in number. */
static int64_t run_rows(const gs_row_store *store, int64_t count, int64_t step) {
    if (!gs_row_store_disk(store)) return gs_round_up(count, step);
    return gs_round_up((int64_t)sqrt((double)count * (double)gs_row_store_page_rows(store)), step);
}

/* Numbers the reader's rows from first up to end list by list, so that those of one list lie
 * together. */
static gs_status reserve_numbers(gs_edit *edit, const gs_row_reader *reader, int64_t first,
                                 int64_t end, gs_error *err) {
    gs_list_edit *entries = edit->touched;
    for (int64_t t = 0; t < edit->touched_count; t++)
        entries[t].next_fresh = 0;
    for (int64_t row = first; row < end; row++)
        entry_for(edit, list_of(reader, row))->next_fresh++;
    for (int64_t t = 0, fresh = 0; t < edit->touched_count; t++) {
        fresh += entries[t].next_fresh;
        entries[t].next_fresh = fresh - entries[t].next_fresh;
    }
    bool is_first = !edit->fresh_numbers;
    gs_free(edit->fresh_numbers);
    edit->fresh_numbers = gs_alloc(end - first, sizeof *edit->fresh_numbers);
    if (!edit->fresh_numbers) return gs_fail_nomem(err, "rows");
    return (is_first ? gs_row_store_reserve : gs_row_store_reserve_more)(
        edit->inverted->store, &reader->work->call, end - first, end == reader->count,
        edit->fresh_numbers, err);
}

static gs_row_ref next_ref(gs_list_edit *entry) {
    gs_segment_view *view = &entry->list.views[entry->segment];
    if (view->rows == view->segment->capacity) {
        entry->segment++;
        view++;
    }
    return (gs_row_ref){view->segment, view->rows++};
}

/* Writes rows, which are those of the reader from first on. */
static gs_status write_step(gs_edit *edit, const gs_row_reader *reader, int64_t first, gs_view rows,
                            const gs_row_ref *refs, bool are_new, gs_error *err) {
    const gs_call *call = &reader->work->call;
    const int64_t *ids = reader->ids + first;
    if (!gs_centroids_are_anchored(centroids_of(edit)))
        return call->context->backend->write(call, rows, ids, refs, are_new, err);
    gs_listed_rows listed = {rows, refs, reader->lists + first, 1,
                             gs_alloc(rows.shape[0], sizeof(gs_list_terms))};
    if (!listed.terms) return gs_fail_nomem(err, "encoding rows");
    gs_status status = gs_write_with_bits(call, centroids_of(edit), &listed, ids, are_new, err);
    for (int64_t i = 0; status == GS_OK && i < rows.shape[0]; i++)
        gs_list_terms_join(&entry_for(edit, listed.lists[i])->terms, listed.terms[i]);
    gs_free(listed.terms);
    return status;
}

static gs_status write_rows(gs_edit *edit, gs_row_reader *reader, int64_t *done, gs_error *err) {
    bool are_new = !gs_row_reader_is_in(reader, edit->inverted->store);
    bool takes_numbers = are_new && gs_row_store_table(edit->inverted->store);
    int64_t most = gs_row_reader_step(reader, 0, 0);
    int64_t run = run_rows(edit->inverted->store, reader->count, most);
    gs_row_ref *refs = gs_alloc(most, sizeof *refs);
    gs_status status = refs ? GS_OK : gs_fail_nomem(err, reader->name);
    for (int64_t at = 0; status == GS_OK && at < reader->count; at += most) {
        int64_t step = gs_min(most, reader->count - at);
        if (takes_numbers && at % run == 0)
            status = reserve_numbers(edit, reader, at, gs_min(at + run, reader->count), err);
        for (int64_t i = 0; status == GS_OK && i < step; i++) {
            gs_list_edit *entry = entry_for(edit, list_of(reader, at + i));
            refs[i] = next_ref(entry);
            if (!refs[i].segment->store) continue;
            int64_t number = are_new ? edit->fresh_numbers[entry->next_fresh++]
                                     : gs_row_number(reader->refs[at + i]);
            if (!gs_segment_set_number(refs[i], number, entry->segment >= entry->old_segments))
                status = gs_fail_nomem(err, reader->name);
        }
        gs_view rows;
        if (status == GS_OK) status = gs_row_reader_read(reader, at, step, &rows, err);
        if (status == GS_OK) status = write_step(edit, reader, at, rows, refs, are_new, err);
        *done += step;
        if (status == GS_OK)
            status = gs_progress_step(reader->work->progress, "add", *done, edit->appended, err);
    }
    gs_free(refs);
    return status;
}

gs_status gs_edit_prepare(gs_edit *edit, const gs_work *work, gs_inverted_lists *inverted,
                          const gs_edit_request *request, gs_error *err) {
    *edit = (gs_edit){.inverted = inverted, .context = inverted->context, .request = *request};
    if (!find_touched(edit) || !copy_lists(edit) || !reserve_masks(edit) || !drop_segments(edit))
        return gs_fail_nomem(err, "lists");
    gs_status status = gs_centroids_anchor(work, request->centroids, err);
    if (status != GS_OK || edit->appended == 0) return status;
    status = reserve_segments(edit, &work->call, err);
    int64_t done = 0;
    for (int f = 0; status == GS_OK && f < request->reader_count; f++)
        if (request->readers[f].count > 0)
            status = write_rows(edit, &request->readers[f], &done, err);
    return status;
}

static void update_map(const gs_edit *edit, gs_id_map *map) {
    const gs_edit_request *request = &edit->request;
    for (int64_t i = 0; i < request->removed_count; i++) {
        gs_row_position position = request->removed[i];
        const gs_list *list = old_list(edit, position.list);
        gs_id_map_erase(map, list->views[position.segment].segment->ids[position.row],
                        position.list, list->tallies[position.segment].first + position.row);
    }
    for (int64_t i = 0; i < request->dropped_count; i++) {
        gs_row_position position = request->dropped[i];
        const gs_segment_view *view = &edit->retired[i];
        int64_t first = old_list(edit, position.list)->tallies[position.segment].first;
        for (int64_t row = 0; row < view->rows; row++)
            if (!gs_segment_view_hides(view, row))
                gs_id_map_erase(map, view->segment->ids[row], position.list, first + row);
    }
    for (int64_t t = 0; t < edit->touched_count; t++) {
        const gs_list_edit *entry = &edit->touched[t];
        const gs_list *list = &entry->list;
        int64_t row = entry->first_row;
        for (int64_t b = entry->first_segment; entry->appended && b < list->count; b++, row = 0)
            for (; row < list->views[b].rows; row++)
                gs_id_map_insert(map, list->views[b].segment->ids[row], entry->number,
                                 list->tallies[b].first + row);
    }
}

static void widen(gs_inverted_lists *inverted, gs_inverted_lists *wider) {
    gs_list *old = inverted->lists;
    size_t count = (size_t)inverted->list_count;
    inverted->lists = memcpy(wider->lists, inverted->lists, count * sizeof *inverted->lists);
    inverted->scan_lists =
        memcpy(wider->scan_lists, inverted->scan_lists, count * sizeof *inverted->scan_lists);
    inverted->sizes = memcpy(wider->sizes, inverted->sizes, count * sizeof *inverted->sizes);
    inverted->terms = memcpy(wider->terms, inverted->terms, count * sizeof *inverted->terms);
    inverted->list_count = wider->list_count;
    wider->lists = old;
}

bool gs_edit_apply(gs_edit *edit, gs_id_map *map) {
    gs_inverted_lists *inverted = edit->inverted;
    bool keeps_map = !map || gs_id_map_can_take(map, edit->appended, edit->erased);
    if (map && keeps_map) update_map(edit, map);

    for (int64_t i = 0; i < edit->request.removed_count; i++) {
        gs_row_position position = edit->request.removed[i];
        uint64_t *skip =
            (uint64_t *)entry_for(edit, position.list)->list.views[position.segment].skip;
        skip[position.row / 64] |= UINT64_C(1) << position.row % 64;
    }
    if (edit->wider) widen(inverted, edit->wider);
    if (edit->request.centroids) {
        gs_centroids *old = inverted->centroids;
        inverted->centroids = edit->request.centroids;
        edit->request.centroids = old;
    }
    for (int64_t t = 0; t < edit->touched_count; t++) {
        gs_list_edit *entry = &edit->touched[t];
        gs_list *list = &inverted->lists[entry->number], old = *list;
        *list = entry->list;
        entry->list = old;
        inverted->scan_lists[entry->number] = (gs_list_view){list->views, list->count};
        inverted->terms[entry->number] = entry->terms;
        inverted->sizes[entry->number] = live_rows(list);
        inverted->list_bytes += gs_list_bytes(list) - gs_list_bytes(&old);
    }
    inverted->rows += edit->appended - edit->erased;
    edit->outdated = inverted->resident;
    inverted->resident = NULL;
    edit->applied = true;
    return keeps_map;
}

static void release_unapplied(gs_edit *edit, gs_list_edit *entry) {
    const gs_list *old = old_list(edit, entry->number);
    for (int64_t b = 0; edit->request.removed_count > 0 && b < entry->old_segments; b++)
        if (!old->views[b].skip) gs_free((void *)entry->list.views[b].skip);
    for (int64_t b = entry->old_segments; b < entry->list.count; b++)
        gs_segment_view_release(edit->context, &entry->list.views[b]);
}

void gs_edit_release(gs_edit *edit) {
    if (!edit->inverted) return;
    for (int64_t t = 0; t < edit->touched_count; t++) {
        if (!edit->applied) release_unapplied(edit, &edit->touched[t]);
        gs_free(edit->touched[t].list.views);
    }
    for (int64_t i = 0; edit->applied && i < edit->request.dropped_count; i++)
        gs_segment_view_release(edit->context, &edit->retired[i]);
    gs_resident_free(edit->outdated);
    gs_centroids_free(edit->context, edit->request.centroids);
    if (edit->wider) gs_free(edit->wider->lists);
    gs_free(edit->wider);
    gs_free(edit->fresh_numbers);
    gs_free(edit->retired);
    gs_free(edit->touched);
    gs_free(edit->entry_of);
    *edit = (gs_edit){0};
}
