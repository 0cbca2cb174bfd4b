/* The row store: every full row, under a number that stays for as long as the row does.
 *
 * Lists hold only codes and row numbers, so training moves no row. Rows are appended to pages. Once
 * a sixth of a page is removed, the rest is closed up, and a bitmap with ranks takes each number to
 * its new position. Readers hold the index's lock and nothing else: a page or a table of pages that
 * is replaced is kept until the next commit has waited for them.
 *
 * Only the writer calls these, but for gs_row_store_run, gs_row_store_bytes and
 * gs_row_store_is_on_host. */
#ifndef GS_INDEX_ROWS_STORE_H
#define GS_INDEX_ROWS_STORE_H

#include "backend/backend.h"
#include "base/disk.h"

GS_BEGIN_DECLS

typedef struct gs_row_store gs_row_store;

GS_NODISCARD gs_status gs_row_store_create(gs_context *context, gs_row_format format,
                                           gs_row_store **out, gs_error *err);
void gs_row_store_free(gs_row_store *store);
/* Has an empty store make its pages as files. The disk outlives it. A card that cannot use rows in
 * a file has them in pinned host memory, and then only files that are kept get a copy. */
void gs_row_store_put_on_disk(gs_row_store *store, gs_disk *disk, gs_row_format format);
gs_disk *gs_row_store_disk(const gs_row_store *store); /* for the codes; NULL on a card */
/* Gives an empty store rows that the caller keeps, in host memory that its device can read,
 * numbered from 0. Only a store on a disk can change afterwards. */
GS_NODISCARD gs_status gs_row_store_borrow(gs_row_store *store, const gs_call *call,
                                           const void *values, int64_t rows, gs_error *err);
/* For gs_segment.store. NULL if the back end's codes are the rows, and the store stays empty. */
const gs_row_table *gs_row_store_table(const gs_row_store *store);
size_t gs_row_store_bytes(const gs_row_store *store);
/* The most rows in a page. A new store that is filled by whole pages numbers its rows from 0. */
int64_t gs_row_store_page_rows(const gs_row_store *store);

/* Makes room for count rows, and writes their numbers, if numbers is not NULL. More will follow if
 * grows is set. Commit or roll back before the next call. */
GS_NODISCARD gs_status gs_row_store_reserve(gs_row_store *store, const gs_call *call, int64_t count,
                                            bool grows, int64_t *numbers, gs_error *err);
/* The same for further rows of that change, which all go to new pages. */
GS_NODISCARD gs_status gs_row_store_reserve_more(gs_row_store *store, const gs_call *call,
                                                 int64_t count, bool grows, int64_t *numbers,
                                                 gs_error *err);
/* These two need the exclusive lock, if any other thread can see the store. */
void gs_row_store_commit(gs_row_store *store);
void gs_row_store_erase(gs_row_store *store, gs_row_ref ref);
void gs_row_store_roll_back(gs_row_store *store);
/* Closes up one page that is due, if there is one and memory allows. Commit, and then call again.
 */
bool gs_row_store_compact(gs_row_store *store, const gs_call *call);
/* The rows that can be reserved with no new page. */
int64_t gs_row_store_spare_rows(const gs_row_store *store);
/* Has a card's store make its pages on the host from now on, and moves one there if any is left.
 * Nothing may be reserved. Commit, and then call again. */
GS_NODISCARD gs_status gs_row_store_move_page(gs_row_store *store, const gs_call *call, bool *moved,
                                              gs_error *err);
/* False for a store on the CPU. */
bool gs_row_store_is_on_host(const gs_row_store *store);
/* After a commit, frees what readers could see before it. */
void gs_row_store_reclaim(gs_row_store *store);

/* For a store that will only be freed: says that count rows from number on, all in one page, will
 * not be read again. A working file goes with its last row. */
void gs_row_store_discard(gs_row_store *store, int64_t number, int64_t count);

/* How many of a segment's rows from first on, at most most, lie side by side, and where on the
 * device. first is not removed, since the number of a removed row may by now be another's. */
int64_t gs_row_store_run(gs_row_ref first, int64_t most, void **values);

/* The rest, in kept.c, are for a store on a disk that keeps its files. */

/* A page as a checkpoint has it. All zeros stand for a free entry. */
typedef struct gs_kept_page {
    int64_t file, capacity, rows;
    uint64_t checksum;
} gs_kept_page;

/* Makes every row durable, and describes the pages. The caller frees out whatever the outcome. */
GS_NODISCARD gs_status gs_row_store_sync(gs_row_store *store, gs_kept_page **out, int64_t *count,
                                         gs_error *err);
/* The number that a row will have once those pages are reopened. */
int64_t gs_row_store_kept_number(const gs_row_store *store, int64_t number);
/* Gives an empty store those pages. Then claim each row, which fails if it is absent or taken. */
GS_NODISCARD gs_status gs_row_store_reopen(gs_row_store *store, const gs_call *call,
                                           const gs_kept_page *pages, int64_t count, gs_error *err);
GS_NODISCARD bool gs_row_store_claim(gs_row_store *store, int64_t number);
/* Compares the rows of a page that have been synced with their checksum. */
GS_NODISCARD gs_status gs_row_store_verify(const gs_row_store *store, int64_t page, gs_error *err);
/* Verifies a reopened page, and readies its rows for the device to read. */
GS_NODISCARD gs_status gs_row_store_load_page(gs_row_store *store, int64_t page, gs_error *err);
/* Deletes the files that no page has. */
void gs_row_store_prune(gs_row_store *store);

GS_END_DECLS

#endif
