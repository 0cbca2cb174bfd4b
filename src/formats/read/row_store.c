/* Rows gathered a few at a time, with all that goes beside them. */
#include "formats/read/row_store.h"

#include "base/disk.h"
#include "base/error.h"
#include "io/values.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEXT_LISTS 3
#define SPILL_BYTES ((size_t)8 << 20)

static gs_status spill(gs_row_store *store, gs_error *err) {
    for (size_t done = 0; done < store->values.bytes;) {
        ssize_t count =
            write(store->spill_fd, store->values.data + done, store->values.bytes - done);
        if (count < 0 && errno != EINTR)
            return gs_fail_errno(err, errno, "cannot keep the rows in %s (TMPDIR picks the folder)",
                                 gs_temporary_folder());
        if (count > 0) done += (size_t)count;
    }
    store->spilled += store->values.bytes;
    store->values.bytes = 0;
    return GS_OK;
}

static gs_status spill_if_large(gs_row_store *store, gs_error *err) {
    if (store->values.bytes < SPILL_BYTES || store->cannot_spill) return GS_OK;
    if (!store->spill_open) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/gsearch-XXXXXX", gs_temporary_folder());
        store->spill_fd = mkostemp(path, O_CLOEXEC);
        store->cannot_spill = store->spill_fd < 0;
        if (store->cannot_spill) return GS_OK;
        store->spill_open = true;
        unlink(path);
    }
    return spill(store, err);
}

void gs_row_store_clear(gs_row_store *store) {
    store->count = 0;
    store->values.bytes = store->ids.bytes = store->distances.bytes = 0;
    gs_text_list *lists[TEXT_LISTS] = {&store->labels, &store->string_ids, &store->metadata};
    for (int i = 0; i < TEXT_LISTS; i++)
        lists[i]->spans.bytes = lists[i]->text.bytes = 0;
}

gs_status gs_text_list_add(gs_text_list *list, gs_label text, gs_error *err) {
    gs_status status = gs_buffer_append(&list->text, text.data, text.length, err);
    /* The text may yet move, so for now data only tells a text from none. */
    return status == GS_OK ? gs_buffer_append(&list->spans, &text, sizeof text, err) : status;
}

const gs_label *gs_text_list_show(gs_text_list *list) {
    if (!list->spans.bytes) return NULL;
    gs_label *spans = (gs_label *)list->spans.data;
    const char *text = list->text.data;
    for (size_t r = 0; r < list->spans.bytes / sizeof *spans; text += spans[r++].length)
        if (spans[r].data) spans[r].data = text;
    return spans;
}

static gs_status append_texts(gs_text_list *to, const gs_label *texts, int64_t count,
                              gs_error *err) {
    gs_status status = GS_OK;
    for (int64_t r = 0; status == GS_OK && texts && r < count; r++)
        status = gs_text_list_add(to, texts[r], err);
    return status;
}

static gs_status append_view(gs_buffer *to, gs_view view, gs_buffer *scratch, gs_error *err) {
    if (!gs_view_is_given(view)) return GS_OK;
    if (view.rank == 1) view = gs_view_const_matrix(view.data, view.dtype, 1, view.shape[0]);
    gs_status status = gs_values_convert(view, view.dtype, 0, "rows", 0, scratch, err);
    return status == GS_OK ? gs_buffer_append(to, scratch->data, scratch->bytes, err) : status;
}

gs_status gs_row_store_add(gs_row_store *store, const gs_input_rows *rows, gs_buffer *scratch,
                           gs_error *err) {
    gs_status status = append_view(&store->values, rows->values, scratch, err);
    if (status == GS_OK) status = append_view(&store->ids, rows->ids, scratch, err);
    if (status == GS_OK) status = append_view(&store->distances, rows->distances, scratch, err);
    int64_t count = rows->values.shape[0];
    if (status == GS_OK) status = append_texts(&store->labels, rows->labels, count, err);
    if (status == GS_OK) status = append_texts(&store->string_ids, rows->string_ids, count, err);
    if (status == GS_OK) status = append_texts(&store->metadata, rows->metadata, count, err);
    store->count += count;
    return status == GS_OK ? spill_if_large(store, err) : status;
}

gs_status gs_row_store_show(gs_row_store *store, const gs_input_info *info, gs_input_rows *rows,
                            gs_error *err) {
    const char *values = store->values.data;
    if (store->spill_open) {
        gs_status status = spill(store, err);
        if (status == GS_OK)
            status = gs_mapping_create(store->spill_fd, store->spilled, "the temporary file",
                                       &store->mapping, err);
        if (status != GS_OK) return status;
        gs_buffer_release(&store->values);
        values = store->mapping.data;
    }
    rows->values = gs_view_const_matrix(values, info->dtype, store->count, info->dim);
    if (info->has_ids) rows->ids = gs_view_const_vector(store->ids.data, GS_I64, store->count);
    if (store->distances.bytes)
        rows->distances =
            gs_view_const_matrix(store->distances.data, GS_F32, store->count, info->dim);
    rows->labels = gs_text_list_show(&store->labels);
    rows->string_ids = gs_text_list_show(&store->string_ids);
    rows->metadata = gs_text_list_show(&store->metadata);
    return GS_OK;
}

void gs_row_store_discard_values(gs_row_store *store, size_t bytes) {
    if (!store->spill_open || bytes - store->discarded < SPILL_BYTES) return;
    /* A file system that cannot make holes keeps the bytes until the file is closed. */
    (void)!fallocate(store->spill_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     (off_t)store->discarded, (off_t)(bytes - store->discarded));
    store->discarded = bytes;
}

void gs_row_store_release(gs_row_store *store) {
    gs_buffer_release(&store->values);
    gs_buffer_release(&store->ids);
    gs_buffer_release(&store->distances);
    gs_text_list *lists[TEXT_LISTS] = {&store->labels, &store->string_ids, &store->metadata};
    for (int i = 0; i < TEXT_LISTS; i++) {
        gs_buffer_release(&lists[i]->spans);
        gs_buffer_release(&lists[i]->text);
    }
    gs_mapping_release(&store->mapping);
    if (store->spill_open) close(store->spill_fd);
    *store = (gs_row_store){0};
}
