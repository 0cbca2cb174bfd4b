/* Reading back rows, ids, labels and centroids. */
#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/sort.h"
#include "device/devices.h"
#include "index/arguments.h"
#include "index/file/mapping.h"
#include "index/lists/find_rows.h"
#include "index/lists/id_map.h"
#include "index/lists/row_refs.h"
#include "index/state.h"
#include <gsearch/lists.h>
#include <string.h>

/* A call that holds the shared lock, and the ids that it was given. */
typedef struct reading {
    const gs_index *index;
    gs_integers ids;
    gs_float_mode mode;
} reading;

/* ids may be NULL. Call end only if this succeeds. */
static gs_status begin(reading *r, const gs_index *index, const gs_view *ids, gs_error *err) {
    *r = (reading){.index = index};
    gs_status status = gs_check_pointer(index, "index", err);
    if (status == GS_OK && ids) status = gs_index_ready_lists(index, true, err);
    if (status == GS_OK && ids)
        status = gs_integers_read(&index->call, *ids, "ids", GS_ANY_SIZE, &r->ids, err);
    if (status != GS_OK) return status;
    r->mode = gs_float_mode_enter();
    gs_index_lock_shared(index);
    return GS_OK;
}

static gs_status end(const reading *r, gs_status status) {
    gs_index_unlock_shared(r->index);
    gs_float_mode_leave(r->mode);
    gs_free(r->ids.owned);
    return status;
}

static gs_status locate(const gs_index *index, int64_t id, gs_row_ref *ref, gs_error *err) {
    gs_row_position position;
    int64_t found;
    gs_status status = gs_index_find_rows(index, &id, 1, &position, &found, err);
    if (status != GS_OK) return status;
    if (!found) return gs_fail(err, GS_ERR_NOT_FOUND, "ids: no row has the id %" PRId64, id);
    *ref = gs_inverted_lists_ref(index->inverted, position);
    return GS_OK;
}

gs_status gs_index_get(const gs_index *index, gs_view ids, gs_view vectors, gs_error *err) {
    reading r;
    gs_status status = begin(&r, index, &ids, err);
    if (status != GS_OK) return status;
    gs_row_ref *refs = gs_alloc(r.ids.count, sizeof *refs);
    status = refs ? gs_check_vectors_output(vectors, "vectors", r.ids.count, index->format.dim, err)
                  : gs_fail_nomem(err, "ids");
    for (int64_t i = 0; status == GS_OK && i < r.ids.count; i++)
        status = locate(index, r.ids.values[i], &refs[i], err);
    if (status == GS_OK) {
        gs_work work = {.call = index->call};
        gs_row_reader reader = gs_row_reader_of_refs(&work, index->format, &index->call, refs,
                                                     r.ids.values, r.ids.count);
        status = gs_row_reader_copy(&reader, vectors, err);
        gs_row_reader_release(&reader);
    }
    gs_free(refs);
    return end(&r, status);
}

gs_status gs_index_contains(const gs_index *index, gs_view ids, gs_view present, gs_error *err) {
    reading r;
    const gs_id_map *map = NULL;
    gs_status status = begin(&r, index, &ids, err);
    if (status != GS_OK) return status;
    uint8_t *flags = gs_alloc(r.ids.count, sizeof *flags);
    status = flags ? gs_check_output(present, "present", GS_U8, 1, r.ids.count, err)
                   : gs_fail_nomem(err, "ids");
    if (status == GS_OK) status = gs_index_id_map(index, &map, err);
    gs_row_position position;
    for (int64_t i = 0; status == GS_OK && i < r.ids.count; i++)
        flags[i] = gs_id_map_find(map, index->inverted, r.ids.values[i], &position);
    if (status == GS_OK)
        status =
            gs_call_copy(&index->call, gs_view_vector(flags, GS_U8, r.ids.count), present, err);
    gs_free(flags);
    return end(&r, status);
}

gs_status gs_index_get_label(const gs_index *index, int64_t id, char *buffer, size_t capacity,
                             int64_t *length, gs_error *err) {
    gs_status status = gs_check_pointer(index, "index", err);
    if (status == GS_OK) status = gs_check_pointer(length, "length", err);
    if (status == GS_OK && capacity > 0) status = gs_check_pointer(buffer, "buffer", err);
    if (status == GS_OK) status = gs_index_ready_labels(index, err);
    if (status == GS_OK) status = gs_index_ready_lists(index, true, err);
    if (status != GS_OK) return status;
    gs_index_lock_shared(index);
    gs_row_ref ref;
    gs_label label = gs_labels_find(&index->labels, id);
    if (!label.data) status = locate(index, id, &ref, err);
    if (label.data && capacity > 0)
        memcpy(buffer, label.data, label.length < capacity ? label.length : capacity);
    gs_index_unlock_shared(index);
    if (status == GS_OK) *length = label.data ? (int64_t)label.length : -1;
    return status;
}

/* The list and the bytes that it points to are one allocation. */
static gs_status copy_labels(const gs_index *index, const gs_integers *ids, gs_label_list *out,
                             gs_error *err) {
    gs_status status = gs_index_ready_labels(index, err);
    if (status != GS_OK) return status;
    size_t bytes = (size_t)ids->count * sizeof(gs_label);
    for (int64_t i = 0; i < ids->count; i++) {
        gs_row_ref ref;
        if (ids->values[i] == -1) continue;
        gs_label label = gs_labels_find(&index->labels, ids->values[i]);
        status = label.data ? GS_OK : locate(index, ids->values[i], &ref, err);
        if (status != GS_OK) return status;
        bytes += label.length;
    }
    gs_label *labels = gs_alloc_zeroed(1, bytes);
    if (!labels) return gs_fail_nomem(err, "labels");
    char *text = (char *)(labels + ids->count);
    for (int64_t i = 0; i < ids->count; i++) {
        if (ids->values[i] == -1) continue;
        gs_label label = gs_labels_find(&index->labels, ids->values[i]);
        if (label.data)
            labels[i] = (gs_label){memcpy(text, label.data, label.length), label.length};
        text += label.length;
    }
    *out = (gs_label_list){ids->count, labels};
    return GS_OK;
}

gs_status gs_index_get_labels(const gs_index *index, gs_view ids, gs_label_list *out,
                              gs_error *err) {
    reading r;
    gs_status status = gs_check_pointer(out, "out", err);
    if (status == GS_OK) status = begin(&r, index, &ids, err);
    return status == GS_OK ? end(&r, copy_labels(index, &r.ids, out, err)) : status;
}

void gs_label_list_release(gs_label_list *list) {
    if (!list) return;
    gs_free(list->labels);
    *list = (gs_label_list){0};
}

gs_status gs_index_get_ids(const gs_index *index, gs_view ids, gs_view lists, gs_error *err) {
    reading r;
    gs_status status = begin(&r, index, NULL, err);
    if (status != GS_OK) return status;
    int64_t rows = index->inverted->rows;
    status = gs_check_output(ids, "ids", GS_I64, 1, rows, err);
    if (status == GS_OK && gs_view_is_given(lists))
        status = gs_check_output(lists, "lists", GS_I64, 1, rows, err);
    if (status == GS_OK) status = gs_index_ready_lists(index, true, err);
    if (status != GS_OK) return end(&r, status);
    gs_row_refs refs = {0};
    gs_pair *pairs = gs_alloc(rows, sizeof *pairs);
    status =
        pairs ? gs_inverted_lists_refs(index->inverted, &refs, err) : gs_fail_nomem(err, "ids");
    for (int64_t i = 0; status == GS_OK && i < rows; i++)
        pairs[i] = (gs_pair){(uint64_t)refs.ids[i], refs.lists[i]};
    if (status == GS_OK) status = gs_pairs_sort(pairs, rows, err);
    for (int64_t i = 0; status == GS_OK && i < rows; i++) {
        refs.ids[i] = (int64_t)pairs[i].key;
        refs.lists[i] = pairs[i].value;
    }
    if (status == GS_OK) status = gs_integers_write(&index->call, refs.ids, ids, err);
    if (status == GS_OK && gs_view_is_given(lists))
        status = gs_integers_write(&index->call, refs.lists, lists, err);
    gs_row_refs_release(&refs);
    gs_free(pairs);
    return end(&r, status);
}

static void copy_list_ids(const gs_list *list, int64_t *ids, int64_t capacity) {
    int64_t count = 0;
    for (const gs_segment_view *view = list->views; count < capacity; view++) {
        /* A local copy, which the compiler knows that writing ids cannot change. */
        gs_segment_view shown = *view;
        const int64_t *held = shown.segment->ids;
        for (int64_t row = 0; row < shown.rows && count < capacity; row++)
            if (!gs_segment_view_hides(&shown, row)) ids[count++] = held[row];
    }
}

gs_status gs_index_get_list(const gs_index *index, int64_t list, int64_t *ids, int64_t capacity,
                            int64_t *size, gs_error *err) {
    reading r;
    gs_status status = gs_check_pointer(size, "size", err);
    if (status == GS_OK && capacity > 0) status = gs_check_pointer(ids, "ids", err);
    if (status == GS_OK) status = begin(&r, index, NULL, err);
    if (status != GS_OK) return status;
    const gs_inverted_lists *inverted = index->inverted;
    if (list < 0 || list >= inverted->list_count)
        return end(&r, gs_fail(err, GS_ERR_INVALID, "list: got %" PRId64 ", expected 0 to %" PRId64,
                               list, inverted->list_count - 1));
    status = gs_index_ready_lists(index, true, err);
    if (status != GS_OK) return end(&r, status);
    *size = inverted->sizes[list];
    copy_list_ids(&inverted->lists[list], ids, capacity < *size ? capacity : *size);
    return end(&r, GS_OK);
}

gs_status gs_index_get_centroids(const gs_index *index, gs_view centroids, gs_error *err) {
    reading r;
    gs_status status = begin(&r, index, NULL, err);
    if (status != GS_OK) return status;
    const gs_centroids *held = index->inverted->centroids;
    if (!held)
        return end(&r,
                   gs_fail(err, GS_ERR_INVALID, "centroids: only a trained ivf index has them"));
    status = gs_check_vectors_output(centroids, "centroids", held->count, index->format.dim, err);
    if (status == GS_OK) status = gs_centroids_read(&index->call, held, centroids, err);
    return end(&r, status);
}
