/* A row store whose pages are kept files, which a checkpoint refers to in place of holding the
 * rows.
 *
 * A file only ever gains rows at its end, so those that a checkpoint counts stay as they are,
 * whatever a crash leaves after them. Compaction makes a new file, and the old one stays until a
 * later checkpoint is durable.
 *
 * The files are the same on every device. Where a card has its rows in pinned memory, they are
 * copied to the file when they are synced, and back when it is reopened. */
#include "base/alloc.h"
#include "base/error.h"
#include "base/paging.h"
#include "index/rows/pages.h"
#include "index/rows/store.h"
#include <errno.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Far past any folder's files, and far below where counting on would overflow. */
#define MOST_FILE_NUMBER (INT64_C(1) << 60)

/* Extends checksum, which is that of the rows before first, to those before end. */
static gs_status hash_rows(const gs_row_store *store, const gs_page *p, int64_t first, int64_t end,
                           uint64_t *checksum, gs_error *err) {
    int64_t row_bytes = gs_row_bytes(store->format), bytes = (end - first) * row_bytes;
    const char *rows = p->file.data + first * row_bytes;
    gs_pages_ask(rows, bytes);
    if (!gs_pages_read(rows, bytes))
        return gs_fail_errno(err, EIO, "cannot read rows.%" PRId64, p->file.number);
    for (int64_t at = 0; at < bytes; at += row_bytes) {
        uint64_t pair[] = {*checksum, XXH3_64bits(rows + at, (size_t)row_bytes)};
        *checksum = XXH3_64bits(pair, sizeof pair);
    }
    return GS_OK;
}

gs_status gs_row_store_verify(const gs_row_store *store, int64_t page, gs_error *err) {
    const gs_page *p = &store->current->pages[page];
    uint64_t checksum = 0;
    gs_status status = p->synced ? hash_rows(store, p, 0, p->synced, &checksum, err) : GS_OK;
    if (status != GS_OK || checksum == p->checksum) return status;
    return gs_fail(err, GS_ERR_FORMAT, "rows.%" PRId64 " is damaged: wrong checksum",
                   p->file.number);
}

gs_status gs_row_store_load_page(gs_row_store *store, int64_t page, gs_error *err) {
    const gs_page *p = &store->current->pages[page];
    int64_t packed = gs_row_bytes(store->format), padded = store->view.row_bytes;
    gs_status status = gs_row_store_verify(store, page, err);
    for (int64_t row = 0; status == GS_OK && store->pins_rows && row < p->synced; row++) {
        char *to =
            memcpy(p->memory.values + row * padded, p->file.data + row * packed, (size_t)packed);
        gs_i8_form form = {0};
        if (store->format.storage == GS_I8) memcpy(&form, to, sizeof form);
        /* Zero has the lowest code in a row of unsigned bytes. */
        memset(to + packed, form.offset != 0 ? INT8_MIN : 0, (size_t)(padded - packed));
    }
    return status;
}

static gs_status sync_page(const gs_row_store *store, gs_page *p, gs_error *err) {
    int64_t held = gs_page_rows_held(p);
    if (p->synced == held) return GS_OK;
    int64_t packed = gs_row_bytes(store->format);
    for (int64_t row = p->synced; store->pins_rows && row < held; row++)
        memcpy(p->file.data + row * packed, p->memory.values + row * store->view.row_bytes,
               (size_t)packed);
    uint64_t checksum = p->checksum;
    gs_status status = hash_rows(store, p, p->synced, held, &checksum, err);
    if (status == GS_OK) status = gs_disk_sync(store->disk, &p->file, err);
    if (status != GS_OK) return status;
    p->synced = held;
    p->checksum = checksum;
    return GS_OK;
}

gs_status gs_row_store_sync(gs_row_store *store, gs_kept_page **out, int64_t *count,
                            gs_error *err) {
    gs_page_table *t = store->current;
    *out = gs_alloc(*count = t->count, sizeof **out);
    if (!*out) return gs_fail_nomem(err, "a checkpoint");
    for (int64_t i = 0; i < t->count; i++) {
        gs_page *p = &t->pages[i];
        gs_status status = sync_page(store, p, err);
        if (status != GS_OK) return status;
        (*out)[i] = (gs_kept_page){p->file.number, p->capacity, p->synced, p->checksum};
    }
    return gs_disk_sync_names(store->disk, err);
}

int64_t gs_row_store_kept_number(const gs_row_store *store, int64_t number) {
    int64_t first = number >> store->view.shift << store->view.shift;
    /* The store's own table of pages may be on a card, so the address is looked up in a table of
     * one entry, which is the host's copy of the row's page. */
    gs_row_table alone = store->view;
    alone.pages = &store->current->pages[number >> store->view.shift].memory;
    return first + (gs_row_address(alone, number - first) - alone.pages->values) / alone.row_bytes;
}

/* Every row starts out as removed, until a list claims it. */
static gs_status reopen_page(gs_row_store *store, const gs_call *call, int64_t at,
                             gs_kept_page kept, gs_error *err) {
    if (kept.file < 0 || kept.file > MOST_FILE_NUMBER || kept.rows < 1 ||
        kept.rows > kept.capacity || kept.capacity > gs_row_store_page_rows(store))
        return gs_fail(err, GS_ERR_FORMAT, "the index file is damaged: bad page %" PRId64, at);
    gs_page p = {.capacity = kept.capacity,
                 .removed = gs_alloc_zeroed(gs_ceil_div(kept.capacity, 64), sizeof *p.removed),
                 .used = kept.rows,
                 .synced = kept.rows,
                 .checksum = kept.checksum};
    if (!p.removed) return gs_fail_nomem(err, "rows");
    for (int64_t row = 0; row < p.used; row++)
        p.removed[row / 64] |= UINT64_C(1) << row % 64;
    gs_status status = gs_disk_reopen(
        store->disk, kept.file, (size_t)(p.capacity * gs_row_bytes(store->format)), &p.file, err);
    if (status == GS_OK)
        status = gs_page_allocate(store, (size_t)(p.capacity * store->view.row_bytes), &p, err);
    if (status == GS_OK) status = gs_row_store_enter(store, call, at, &p, err);
    if (status != GS_OK) {
        gs_page_free(store, &p);
        return status;
    }
    if (p.used < p.capacity) store->tail = at;
    return GS_OK;
}

gs_status gs_row_store_reopen(gs_row_store *store, const gs_call *call, const gs_kept_page *pages,
                              int64_t count, gs_error *err) {
    gs_status status = gs_row_store_lengthen(store, call, count, err);
    for (int64_t at = 0; status == GS_OK && at < count; at++)
        if (pages[at].file) status = reopen_page(store, call, at, pages[at], err);
    store->has_erased = true;
    gs_row_store_commit(store);
    return status;
}

bool gs_row_store_claim(gs_row_store *store, int64_t number) {
    gs_page_table *t = store->current;
    if (number < 0 || number >> store->view.shift >= t->count) return false;
    gs_page *p = &t->pages[number >> store->view.shift];
    int64_t at = number & (gs_row_store_page_rows(store) - 1);
    uint64_t bit = UINT64_C(1) << at % 64;
    if (at >= p->used || !(p->removed[at / 64] & bit)) return false;
    p->removed[at / 64] &= ~bit;
    p->live++;
    store->rows++;
    return true;
}

static bool has_file(const void *table, int64_t number) {
    const gs_page_table *t = table;
    for (int64_t i = 0; i < t->count; i++)
        if (t->pages[i].file.number == number) return true;
    return false;
}

void gs_row_store_prune(gs_row_store *store) {
    gs_disk_prune(store->disk, has_file, store->current);
}
