/* The row store. store.h says what it promises.
 *
 * A row's number is its page's index in the table, shifted up, plus its position among the rows
 * that the page was ever given. A search reads only the entries of rows that it can see, so the
 * writer fills and clears the other entries in place. To lengthen the table or to replace a page
 * that is in use, it publishes a copy of the table.
 *
 * The process may fork between any two steps here, and the child may go on to change the index. So
 * nothing is freed while the store still points to it. */
#include "index/rows/store.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/paging.h"
#include "index/rows/pages.h"

/* A page has up to this many bytes, which bounds the work of compacting one, unless that would be
 * under 2^LEAST_SHIFT rows. */
#define PAGE_BYTES (INT64_C(64) << 20)
#define LEAST_SHIFT 4
#define MOST_SHIFT 18
#define ONE_PAGE_SHIFT 62 /* for borrowed rows, which are all in the first page */
/* A new page has room for this share of the rows held, so that small adds make few pages. */
#define GROWTH_DIVISOR 16
/* On disk it has at least this many bytes, since each is a file and a mapping. */
#define LEAST_FILE_BYTES (INT64_C(256) << 10)
/* A page is compacted once this share of it holds removed rows. */
#define WASTE_DIVISOR 6

typedef gs_page page;
typedef gs_page_table table;

static gs_row_table empty_view(int64_t row_bytes) {
    gs_row_table view = {NULL, row_bytes, MOST_SHIFT};
    while (view.shift > LEAST_SHIFT && view.row_bytes << view.shift > PAGE_BYTES)
        view.shift--;
    return view;
}

gs_status gs_row_store_create(gs_context *context, gs_row_format format, gs_row_store **out,
                              gs_error *err) {
    gs_row_store *store = gs_alloc(1, sizeof *store);
    table *empty = gs_alloc_zeroed(1, sizeof *empty);
    if (!store || !empty) {
        gs_free(store);
        gs_free(empty);
        return gs_fail_nomem(err, "a row store");
    }
    *store = (gs_row_store){empty_view(context->backend->row_bytes(format)), context,
                            .current = empty, .tail = -1};
    *out = store;
    return GS_OK;
}

void gs_row_store_put_on_disk(gs_row_store *store, gs_disk *disk, gs_row_format format) {
    const gs_context *context = store->context;
    int64_t packed = gs_row_bytes(format);
    store->format = format;
    store->on_host = context->device.type != GS_DEVICE_CPU;
    /* Linux does not let a driver pin the pages of a file that is being written. */
    store->pins_rows =
        store->on_host && (!context->reads_host_memory || store->view.row_bytes != packed);
    if (store->pins_rows && !gs_disk_keeps_files(disk)) return;
    store->disk = disk;
    if (!gs_disk_keeps_files(disk)) return;
    /* Codes are made anew at each load, so rows that are their own codes need a kept copy. */
    if (!store->view.row_bytes) store->view.row_bytes = packed;
    /* A checkpoint has rows' numbers, so every device's pages must span as many. */
    store->view.shift = empty_view(packed).shift;
}

gs_disk *gs_row_store_disk(const gs_row_store *store) {
    return store->on_host ? NULL : store->disk;
}

static bool is_in_files(const gs_row_store *store) {
    return store->disk && !store->pins_rows;
}

gs_status gs_page_allocate(const gs_row_store *store, size_t bytes, page *p, gs_error *err) {
    const gs_backend *backend = store->context->backend;
    void *values = p->file.data;
    gs_status status = GS_OK;
    p->on_host = store->on_host;
    if (!is_in_files(store)) {
        values = NULL;
        status = (p->on_host ? backend->alloc_on_host
                             : backend->alloc_lasting)(store->context, bytes, &values, err);
    }
    p->memory.values = values;
    return status;
}

/* The same for a new page, which also gets its file if the store has a disk. */
static gs_status allocate_values(const gs_row_store *store, size_t bytes, page *p, gs_error *err) {
    gs_disk *disk = store->disk;
    size_t file_bytes =
        disk && store->pins_rows ? (size_t)(p->capacity * gs_row_bytes(store->format)) : bytes;
    gs_status status = !disk ? GS_OK
                       : gs_disk_keeps_files(disk)
                           ? gs_disk_map_kept(disk, file_bytes, &p->file, err)
                           : gs_disk_map(disk, file_bytes, &p->file, err);
    return status == GS_OK ? gs_page_allocate(store, bytes, p, err) : status;
}

void gs_page_free(const gs_row_store *store, page *p) {
    const gs_backend *backend = store->context->backend;
    if (store->disk) gs_disk_unmap(store->disk, &p->file);
    if (!is_in_files(store) && p->removed && p->memory.values)
        (p->on_host ? backend->release_on_host : backend->release)(store->context,
                                                                   p->memory.values);
    gs_free(p->removed);
}

static void free_tables(const gs_row_store *store, table *t) {
    for (table *older; t; t = older) {
        older = t->older;
        gs_page_free(store, &t->retired);
        if (t->on_device) store->context->backend->release(store->context, t->on_device);
        gs_free(t);
    }
}

void gs_row_store_free(gs_row_store *store) {
    if (!store) return;
    table *t = store->current;
    for (int64_t i = 0; i < t->count; i++)
        gs_page_free(store, &t->pages[i]);
    free_tables(store, t);
    gs_free(store);
}

void gs_row_store_reclaim(gs_row_store *store) {
    table *t = store->current, *older = t->older;
    t->older = NULL;
    free_tables(store, older);
}

const gs_row_table *gs_row_store_table(const gs_row_store *store) {
    return store->view.row_bytes ? &store->view : NULL;
}

size_t gs_row_store_bytes(const gs_row_store *store) {
    return sizeof *store + store->bytes;
}

int64_t gs_row_store_page_rows(const gs_row_store *store) {
    return INT64_C(1) << store->view.shift;
}

/* A copy of the current table, with room for more entries. */
static table *draft(const gs_row_store *store, int64_t more) {
    const table *old = store->current;
    table *t = gs_alloc_zeroed(1, sizeof *t + (size_t)(old->count + more) * sizeof(page));
    if (t) memcpy(t->pages, old->pages, (size_t)(t->count = old->count) * sizeof(page));
    return t;
}

static gs_status upload(const gs_call *call, const void *from, size_t bytes, void *to,
                        gs_error *err) {
    gs_view there = gs_view_vector(to, GS_U8, (int64_t)bytes);
    there.device = call->context->device;
    return call->context->backend->copy(call, gs_view_const_vector(from, GS_U8, (int64_t)bytes),
                                        there, err);
}

static gs_status publish(gs_row_store *store, const gs_call *call, table *t, gs_error *err) {
    gs_row_page *entries = gs_alloc(t->count, sizeof *entries);
    if (!entries) return gs_fail_nomem(err, "rows");
    for (int64_t i = 0; i < t->count; i++)
        entries[i] = t->pages[i].memory;
    size_t bytes = (size_t)t->count * sizeof *entries;
    gs_status status =
        store->context->backend->alloc_lasting(store->context, bytes, &t->on_device, err);
    if (status == GS_OK) status = upload(call, entries, bytes, t->on_device, err);
    gs_free(entries);
    if (status != GS_OK) return status;
    t->older = store->current;
    __atomic_store_n(&store->view.pages, t->on_device, __ATOMIC_RELEASE);
    store->current = t;
    return GS_OK;
}

/* Cuts the rows into pages of the usual size, so that others can follow them. */
static gs_status borrow_pages(gs_row_store *store, const gs_call *call, const char *values,
                              int64_t rows, gs_error *err) {
    if (!gs_row_store_table(store)) return GS_OK;
    int64_t most = gs_row_store_page_rows(store);
    gs_status status = gs_row_store_lengthen(store, call, gs_ceil_div(rows, most), err);
    table *t = store->current;
    for (int64_t at = 0; status == GS_OK && at * most < rows; at++) {
        int64_t count = gs_min(most, rows - at * most);
        uint64_t *removed = gs_alloc_zeroed(gs_ceil_div(count, 64), sizeof *removed);
        if (!removed) return gs_fail_nomem(err, "rows");
        t->pages[at] = (page){.memory.values = (char *)values + at * most * store->view.row_bytes,
                              .capacity = count,
                              .is_borrowed = true,
                              .removed = removed,
                              .reserved = count};
        ((gs_row_page *)t->on_device)[at] = t->pages[at].memory;
    }
    gs_row_store_commit(store);
    return status;
}

gs_status gs_row_store_borrow(gs_row_store *store, const gs_call *call, const void *values,
                              int64_t rows, gs_error *err) {
    if (store->disk) return borrow_pages(store, call, values, rows, err);
    table *t = draft(store, 1);
    if (!t) return gs_fail_nomem(err, "rows");
    store->view.shift = ONE_PAGE_SHIFT;
    store->on_host = store->context->device.type != GS_DEVICE_CPU;
    t->pages[t->count++] =
        (page){.memory.values = (char *)values, .capacity = rows, .on_host = store->on_host};
    gs_status status = publish(store, call, t, err);
    if (status != GS_OK) free_tables(store, t);
    return status;
}

gs_status gs_row_store_lengthen(gs_row_store *store, const gs_call *call, int64_t wanted,
                                gs_error *err) {
    const table *old = store->current;
    for (int64_t i = 0; i < old->count; i++)
        wanted -= !old->pages[i].removed;
    if (wanted <= 0) return GS_OK;
    table *t = draft(store, wanted);
    if (!t) return gs_fail_nomem(err, "rows");
    t->count += wanted;
    gs_status status = publish(store, call, t, err);
    if (status != GS_OK) free_tables(store, t);
    return status;
}

gs_status gs_row_store_enter(gs_row_store *store, const gs_call *call, int64_t at, const page *p,
                             gs_error *err) {
    table *t = store->current;
    gs_status status =
        upload(call, &p->memory, sizeof p->memory, (gs_row_page *)t->on_device + at, err);
    if (status == GS_OK) t->pages[at] = *p;
    return status;
}

/* Puts an empty page in a free entry. */
static gs_status open_page(gs_row_store *store, const gs_call *call, int64_t at, int64_t capacity,
                           gs_error *err) {
    page p = {.capacity = capacity,
              .removed = gs_alloc_zeroed(gs_ceil_div(capacity, 64), sizeof *p.removed)};
    if (!p.removed) return gs_fail_nomem(err, "rows");
    gs_status status = allocate_values(store, (size_t)(capacity * store->view.row_bytes), &p, err);
    if (status == GS_OK) status = gs_row_store_enter(store, call, at, &p, err);
    if (status != GS_OK) gs_page_free(store, &p);
    return status;
}

/* Reserves as many of count rows as a page has room for, and returns how many. */
static int64_t take_numbers(gs_row_store *store, int64_t at, int64_t count, int64_t **numbers) {
    page *p = &store->current->pages[at];
    p->reserved = gs_min(count, p->capacity - p->used);
    for (int64_t i = 0; *numbers && i < p->reserved; i++)
        *(*numbers)++ = (at << store->view.shift) + p->used + i;
    return p->reserved;
}

static int64_t least_capacity(const gs_row_store *store) {
    return store->disk ? LEAST_FILE_BYTES / store->view.row_bytes : 0;
}

gs_status gs_row_store_reserve(gs_row_store *store, const gs_call *call, int64_t count, bool grows,
                               int64_t *numbers, gs_error *err) {
    if (store->tail >= 0) count -= take_numbers(store, store->tail, count, &numbers);
    return count ? gs_row_store_reserve_more(store, call, count, grows, numbers, err) : GS_OK;
}

gs_status gs_row_store_reserve_more(gs_row_store *store, const gs_call *call, int64_t count,
                                    bool grows, int64_t *numbers, gs_error *err) {
    int64_t most = gs_row_store_page_rows(store), least = grows ? store->rows / GROWTH_DIVISOR : 0;
    if (grows) least = gs_max(least, least_capacity(store));
    gs_status status = gs_row_store_lengthen(store, call, gs_ceil_div(count, most), err);
    for (int64_t at = 0; status == GS_OK && count > 0; at++) {
        if (store->current->pages[at].removed) continue;
        int64_t capacity = gs_min(gs_round_up(gs_max(count, least), GS_PANEL_ROWS), most);
        status = open_page(store, call, at, capacity, err);
        if (status == GS_OK) count -= take_numbers(store, at, count, &numbers);
    }
    return status;
}

void gs_row_store_roll_back(gs_row_store *store) {
    table *t = store->current;
    for (page *p = t->pages; p < t->pages + t->count; p++) {
        p->reserved = 0;
        if (!p->removed || p->used) continue;
        page unused = *p;
        *p = (page){0};
        gs_page_free(store, &unused);
    }
}

/* Beside its rows a page has a bit for each number, or once compacted two bits and the ranks. */
static size_t bytes_of(const gs_row_store *store, const page *p) {
    size_t word_bytes = p->dropped ? 2 * sizeof(uint64_t) + sizeof(gs_rank_word) : sizeof(uint64_t);
    size_t words = (size_t)gs_ceil_div(p->dropped ? p->used : p->capacity, 64);
    size_t row_bytes = is_in_files(store) ? 0 : (size_t)(p->capacity * store->view.row_bytes);
    return p->removed ? row_bytes + words * word_bytes : 0;
}

void gs_row_store_commit(gs_row_store *store) {
    table *t = store->current;
    store->bytes = (size_t)t->count * (sizeof(page) + sizeof(gs_row_page));
    for (page *p = t->pages; p < t->pages + t->count; p++) {
        if (p->reserved && p->used + p->reserved < p->capacity) store->tail = p - t->pages;
        store->rows += p->reserved;
        p->used += p->reserved;
        p->live += p->reserved;
        p->reserved = 0;
        store->bytes += bytes_of(store, p);
    }
    if (store->disk) gs_disk_read_ahead(store->disk);
}

void gs_row_store_erase(gs_row_store *store, gs_row_ref ref) {
    if (!ref.segment->store) return;
    int64_t number = gs_row_number(ref), at = number & (gs_row_store_page_rows(store) - 1);
    page *p = &store->current->pages[number >> store->view.shift];
    p->removed[at / 64] |= UINT64_C(1) << at % 64;
    p->live--;
    store->rows--;
    store->has_erased = true;
}

/* Copies a page's rows that are not removed, and their ranks after them, to new memory. */
static gs_status close_up(const gs_row_store *store, const gs_call *call, const page *old,
                          page *p) {
    const gs_backend *backend = store->context->backend;
    int64_t words = gs_ceil_div(old->used, 64), count = 0;
    size_t row_bytes = (size_t)gs_round_up(old->live * store->view.row_bytes, 64),
           rank_bytes = (size_t)words * sizeof(gs_rank_word);
    int64_t *positions = gs_alloc(old->live, sizeof *positions);
    gs_rank_word *ranks = gs_alloc_zeroed(words, sizeof *ranks);
    gs_status status =
        positions && ranks ? allocate_values(store, row_bytes + rank_bytes, p, NULL) : GS_ERR_NOMEM;
    void *values = p->memory.values;
    if (is_in_files(store) && status == GS_OK) {
        gs_pages_ask(old->file.data, gs_page_rows_held(old) * store->view.row_bytes);
        /* The new page's checksum must not vouch for damage to the old one. */
        status = gs_row_store_verify(store, old - store->current->pages, NULL);
    }
    for (int64_t at = 0, position = 0; status == GS_OK && at < old->used; at++) {
        uint64_t bit = UINT64_C(1) << at % 64;
        if (at % 64 == 0) ranks[at / 64].before = count;
        if (!(old->removed[at / 64] & bit)) {
            ranks[at / 64].held |= bit;
            positions[count++] = position;
        }
        position += !old->dropped || !(old->dropped[at / 64] & bit);
    }
    p->memory =
        (gs_row_page){values, values ? (gs_rank_word *)(void *)((char *)values + row_bytes) : NULL};
    if (status == GS_OK)
        status = backend->pick(call, old->memory.values, store->view.row_bytes, positions, count,
                               values, NULL);
    if (status == GS_OK && values && p->on_host)
        memcpy((char *)values + row_bytes, ranks, rank_bytes);
    if (status == GS_OK && !p->on_host)
        status = upload(call, ranks, rank_bytes, (void *)p->memory.ranks, NULL);
    gs_free(positions);
    gs_free(ranks);
    return status;
}

/* The page that takes new rows is also due if it has room for more than the store now holds. */
static bool is_due(const gs_row_store *store, int64_t at) {
    const page *p = &store->current->pages[at];
    int64_t held = gs_page_rows_held(p), room = p->capacity - held;
    int64_t spare = least_capacity(store) + GS_PANEL_ROWS;
    if (p->is_borrowed) return false;
    return p->removed && ((held - p->live) * WASTE_DIVISOR > p->capacity ||
                          room > (store->rows ? store->rows + spare : 0));
}

/* The first page that is due, or the table's length. On a disk it is the emptiest, since a full
 * disk may have room to close up only that. */
static int64_t find_due(const gs_row_store *store) {
    const table *t = store->current;
    int64_t found = t->count;
    for (int64_t at = 0; at < t->count && (store->disk || found == t->count); at++)
        if (is_due(store, at) && (found == t->count || t->pages[at].live < t->pages[found].live))
            found = at;
    return found;
}

bool gs_row_store_compact(gs_row_store *store, const gs_call *call) {
    table *old = store->current;
    int64_t at = store->has_erased ? find_due(store) : 0;
    store->has_erased &= at < old->count;
    table *t = store->has_erased ? draft(store, 0) : NULL;
    if (!t) return false;
    if (store->tail == at) store->tail = -1;
    const page *from = &old->pages[at];
    page *p = &t->pages[at];
    *p = (page){0};
    gs_status status = GS_OK;
    if (from->live > 0) {
        size_t words = (size_t)gs_ceil_div(from->used, 64);
        *p = (page){.capacity = from->live,
                    .removed = gs_alloc(2, words * sizeof(uint64_t)),
                    .used = from->used,
                    .live = from->live};
        status = p->removed ? close_up(store, call, from, p) : GS_ERR_NOMEM;
        if (status == GS_OK) {
            memcpy(p->removed, from->removed, words * sizeof(uint64_t));
            p->dropped = memcpy(p->removed + words, from->removed, words * sizeof(uint64_t));
        }
    }
    if (status == GS_OK) status = publish(store, call, t, NULL);
    if (status != GS_OK) {
        gs_page_free(store, p);
        free_tables(store, t);
        return false;
    }
    old->retired = *from;
    return true;
}

int64_t gs_row_store_spare_rows(const gs_row_store *store) {
    if (store->tail < 0) return 0;
    const page *p = &store->current->pages[store->tail];
    return p->capacity - p->used;
}

bool gs_row_store_is_on_host(const gs_row_store *store) {
    return store->on_host;
}

/* Gives p, which starts as a copy of the entry from, memory of its own with the same contents. */
static gs_status copy_to_host(const gs_row_store *store, const gs_call *call, const page *from,
                              page *p, gs_error *err) {
    int64_t words = gs_ceil_div(from->dropped ? from->used : from->capacity, 64);
    int64_t row_bytes = from->dropped ? (const char *)from->memory.ranks - from->memory.values
                                      : from->capacity * store->view.row_bytes;
    int64_t bytes = row_bytes + (from->dropped ? words * (int64_t)sizeof(gs_rank_word) : 0);
    size_t flag_bytes = (size_t)(from->dropped ? 2 * words : words) * sizeof *p->removed;
    p->memory = (gs_row_page){0};
    p->removed = gs_alloc(1, flag_bytes);
    if (!p->removed) return gs_fail_nomem(err, "rows");
    memcpy(p->removed, from->removed, flag_bytes);
    gs_status status = allocate_values(store, (size_t)bytes, p, err);
    if (status != GS_OK) return status;
    if (from->dropped) {
        p->dropped = p->removed + words;
        p->memory.ranks = (gs_rank_word *)(void *)(p->memory.values + row_bytes);
    }
    gs_view there = gs_view_vector(from->memory.values, GS_U8, bytes);
    there.device = call->context->device;
    return call->context->backend->copy(call, there, gs_view_vector(p->memory.values, GS_U8, bytes),
                                        err);
}

gs_status gs_row_store_move_page(gs_row_store *store, const gs_call *call, bool *moved,
                                 gs_error *err) {
    table *old = store->current;
    int64_t at = 0;
    while (at < old->count && (!old->pages[at].removed || old->pages[at].on_host))
        at++;
    store->on_host = true;
    *moved = at < old->count;
    if (!*moved) return GS_OK;
    table *t = draft(store, 0);
    if (!t) return gs_fail_nomem(err, "rows");
    gs_status status = copy_to_host(store, call, &old->pages[at], &t->pages[at], err);
    if (status == GS_OK) status = publish(store, call, t, err);
    if (status == GS_OK) {
        old->retired = old->pages[at];
    } else {
        gs_page_free(store, &t->pages[at]);
        free_tables(store, t);
    }
    return status;
}

void gs_row_store_discard(gs_row_store *store, int64_t number, int64_t count) {
    page *p = &store->current->pages[number >> store->view.shift];
    p->live -= count;
    if (p->live == 0) gs_disk_unmap(store->disk, &p->file);
}

int64_t gs_row_store_run(gs_row_ref first, int64_t most, void **values) {
    const gs_row_store *store = (const gs_row_store *)first.segment->store;
    if (!store) return 0;
    int64_t number = gs_row_number(first), at = number & (gs_row_store_page_rows(store) - 1);
    const page *p = &store->current->pages[number >> store->view.shift];
    if (p->memory.ranks || p->on_host || at >= p->capacity) return 0;
    most = gs_min(most, p->capacity - at);
    int64_t count = gs_clamp(first.segment->run - first.row, 1, most);
    while (count < most &&
           gs_row_number((gs_row_ref){first.segment, first.row + count}) == number + count)
        count++;
    *values = p->memory.values + at * store->view.row_bytes;
    return count;
}
