/* What an index on a card keeps there.
 *
 * Every search reads the codes, and only its few survivors' rows. So when the card cannot hold
 * both, it is the rows that leave, those that were there first included. An IVF search by recall
 * reads no codes but the bit codes, so the others, which are far larger, are the next to go. */
#include "index/write/placement.h"

#include "device/devices.h"
#include "index/lists/row_refs.h"
#include "index/write/build.h"
#include "index/write/transaction.h"
#include <string.h>

/* Pages and segments are made with room for this share more of the rows held. */
#define GROWTH_DIVISOR 16

/* Searches go on meanwhile. Each commit waits for those that may be reading the old page. */
gs_status gs_place_rows_on_host(gs_index *index, const gs_work *work, gs_error *err) {
    /* Bit vectors have no codes, and every search reads them all. */
    if (index->format.storage == GS_BIT) return GS_OK;
    bool moved;
    gs_status status;
    while ((status = gs_row_store_move_page(index->store, &work->call, &moved, err)) == GS_OK &&
           moved) {
        gs_transaction transaction = gs_transaction_begin(index, work);
        gs_transaction_commit(&transaction);
        gs_transaction_release(&transaction);
    }
    gs_context_trim(work->call.context);
    return status;
}

/* Replaces the lists with a copy that has only bit codes. As in gs_index_copy, it keeps all that a
 * search's choices follow. Searches go on meanwhile. */
static gs_status copy_without_codes(gs_index *index, const gs_work *change, gs_error *err) {
    const gs_inverted_lists *old = index->inverted;
    gs_work work = *change;
    work.progress = (gs_progress){0};
    gs_transaction transaction = gs_transaction_begin(index, &work);
    gs_row_refs stored = {0};
    gs_centroids *centroids = NULL;
    gs_status status = gs_inverted_lists_refs(old, &stored, err);
    gs_row_reader reader = gs_row_refs_reader(&stored, &work, index->format);
    if (status == GS_OK) status = gs_copy_centroids(old, &work.call, &work.call, &centroids, err);
    if (status == GS_OK)
        status =
            gs_inverted_lists_build(index, &reader, 1, centroids, old, &transaction.inverted, err);
    if (status == GS_OK) {
        transaction.inverted->calibration = old->calibration;
        memcpy(transaction.inverted->terms, old->terms,
               (size_t)old->list_count * sizeof *old->terms);
        gs_transaction_commit(&transaction);
    }
    gs_transaction_release(&transaction);
    gs_row_reader_release(&reader);
    gs_row_refs_release(&stored);
    return status;
}

static gs_status drop_codes(gs_index *index, const gs_work *work, gs_error *err) {
    gs_error reason;
    index->bit_codes_only = true;
    gs_status status = index->inverted ? copy_without_codes(index, work, &reason) : GS_OK;
    index->bit_codes_only = status == GS_OK;
    /* Another program may have taken the room for the copy, and yet left enough for the change. */
    if (status == GS_OK || status == GS_ERR_NOMEM) return GS_OK;
    if (err) *err = reason;
    return status;
}

gs_status gs_place_rows(gs_index *index, const gs_work *work, int64_t new_rows, int64_t coded_rows,
                        gs_error *err) {
    gs_context *context = work->call.context;
    if (!context->backend->has_room || index->bit_codes_only) return GS_OK;
    /* Asking the card takes time, so a small add does it only when it needs a new page. */
    if (coded_rows <= gs_row_store_spare_rows(index->store) && coded_rows == new_rows) return GS_OK;
    int64_t held = index->inverted ? index->inverted->rows : 0, growth = held / GROWTH_DIVISOR;
    gs_card_rows rows = {.stored = new_rows ? new_rows + growth : 0, .coded = coded_rows + growth};
    bool fits = false;
    gs_status status = gs_row_store_is_on_host(index->store)
                           ? GS_OK
                           : context->backend->has_room(context, index->format, rows, &fits, err);
    if (status == GS_OK && !fits) status = gs_place_rows_on_host(index, work, err);
    /* The self-check is of the screens, which need their codes. */
    bool may_drop_codes =
        index->kind == GS_KIND_IVF && index->format.storage != GS_BIT && !context->is_under_check;
    if (status != GS_OK || fits || !may_drop_codes) return status;
    /* The codes go while there is still room for the lists that replace them. */
    rows = (gs_card_rows){.coded = rows.coded, .listed = held + new_rows + growth};
    status = context->backend->has_room(context, index->format, rows, &fits, err);
    return status != GS_OK || fits ? status : drop_codes(index, work, err);
}
