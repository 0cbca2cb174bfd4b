/* The inside of the row store, which store.c and kept.c share. */
#ifndef GS_INDEX_ROWS_PAGES_H
#define GS_INDEX_ROWS_PAGES_H

#include "backend/backend.h"
#include "base/disk.h"
#include <stdatomic.h>

typedef struct gs_page {
    gs_row_page memory;
    int64_t capacity; /* rows that it has room for */
    bool on_host;     /* though the store is a card's */
    /* Only the writer reads the rest. */
    bool is_borrowed;       /* its rows are the caller's, so closing it up would free nothing */
    uint64_t *removed;      /* a bit for each number; NULL for a free entry, or a read-only store */
    uint64_t *dropped;      /* those bits at the last compaction, in the same allocation; or NULL */
    int64_t used, reserved; /* numbers that are given out, and those still to be committed */
    int64_t live;
    gs_disk_file file; /* zeroed unless it is a file of its own */
    int64_t synced;    /* the first rows of a kept file, which are durable, and */
    uint64_t checksum; /* theirs */
} gs_page;

typedef struct gs_page_table {
    struct gs_page_table *older; /* replaced, but perhaps still being read */
    gs_page retired;             /* what the next table no longer has */
    void *on_device;             /* gs_row_page [count] */
    int64_t count;
    gs_page pages[];
} gs_page_table;

struct gs_row_store {
    gs_row_table view; /* first, so that gs_segment.store leads back to the whole */
    gs_context *context;
    gs_disk *disk;        /* or NULL */
    gs_row_format format; /* of the rows in its files, which are packed */
    /* The card's rows are in pinned memory. Each page's file has those that have been synced. */
    bool pins_rows;
    gs_page_table *_Atomic current; /* storing it publishes its pages */
    int64_t rows, tail;             /* tail is the page that takes new rows, or -1 */
    size_t bytes;
    atomic_bool on_host; /* where a card's new pages go; it publishes nothing */
    bool has_erased;     /* since the last look for a page to compact */
};

/* The rows that lie in a page, the removed ones included. */
static inline int64_t gs_page_rows_held(const gs_page *p) {
    return p->dropped ? p->capacity : p->used;
}

/* Gives a page host memory or a card's, whichever the store now takes. */
GS_NODISCARD gs_status gs_page_allocate(const struct gs_row_store *store, size_t bytes, gs_page *p,
                                        gs_error *err);
void gs_page_free(const struct gs_row_store *store, gs_page *p);
/* Has a page's entry in the current table be p. The entry is free. */
GS_NODISCARD gs_status gs_row_store_enter(struct gs_row_store *store, const gs_call *call,
                                          int64_t at, const gs_page *p, gs_error *err);
/* Makes sure that the table has this many free entries. */
GS_NODISCARD gs_status gs_row_store_lengthen(struct gs_row_store *store, const gs_call *call,
                                             int64_t wanted, gs_error *err);

#endif
