/* Making the lists of a checkpoint, which has only each row's id and its place in the row store's
 * files. Those are read once, in order: to verify them, and to encode their rows again. */
#include "base/alloc.h"
#include "base/sort.h"
#include "index/file/loader.h"
#include "index/lists/row_refs.h"
#include "index/write/build.h"
#include "index/write/placement.h"

/* Rows are encoded about this many bytes at a time, which gives every thread some. */
#define STEP_BYTES (INT64_C(8) << 20)

static gs_status create_lists(gs_loader *loader, gs_error *err) {
    gs_index *index = loader->index;
    int64_t bytes = loader->source->frame.bytes;
    void *content = NULL;
    gs_codec *codec = NULL;
    gs_status status = gs_loader_take(loader, GS_SECTION_CODEC, bytes, 1, &content, err);
    if (status == GS_OK)
        status =
            gs_call_load_codec(&index->call, index->format, content, (size_t)bytes, &codec, err);
    gs_free(content);
    if (status != GS_OK) return status;
    gs_centroids *centroids = loader->centroids;
    loader->centroids = NULL;
    gs_place_codes(index, codec);
    return gs_inverted_lists_create(index->call.context, index->store, codec, centroids,
                                    &loader->inverted, err);
}

/* Gives a list one more segment, of the count rows from position first in the file. */
static gs_status add_segment(gs_loader *loader, int64_t list, const int64_t *numbers, int64_t first,
                             int64_t count, gs_error *err) {
    gs_inverted_lists *inverted = loader->inverted;
    int64_t capacity = gs_round_up(count, GS_PANEL_ROWS);
    gs_segment *segment;
    gs_status status =
        gs_list_segments_create(&loader->index->call, inverted->codec, inverted->store, &capacity,
                                1, gs_centroids_are_anchored(inverted->centroids), &segment, err);
    if (status != GS_OK) return status;
    memcpy(segment->ids, loader->ids + first, (size_t)count * sizeof(int64_t));
    for (int64_t row = 0; status == GS_OK && row < count; row++) {
        if (!gs_row_store_claim(inverted->store, numbers[first + row]))
            status = gs_fail_damaged(err, "row %" PRId64 " has no place of its own", first + row);
        else if (!gs_segment_set_number((gs_row_ref){segment, row}, numbers[first + row], true))
            status = gs_fail_nomem(err, "lists");
    }
    if (status == GS_OK) return gs_inverted_lists_attach(inverted, list, segment, count, err);
    gs_segment_free(inverted->context, segment);
    return status;
}

static gs_status place_rows(gs_loader *loader, gs_error *err) {
    void *numbers = NULL;
    gs_status status =
        gs_loader_take(loader, GS_SECTION_NUMBERS, loader->rows, sizeof(int64_t), &numbers, err);
    for (int64_t list = 0, first = 0; status == GS_OK && list < loader->list_count; list++) {
        for (int64_t end = first + loader->sizes[list], count; status == GS_OK && first < end;
             first += count) {
            count = gs_min(end - first, GS_SEGMENT_ROWS);
            status = add_segment(loader, list, numbers, first, count, err);
        }
    }
    gs_free(numbers);
    return status;
}

static gs_status encode_step(gs_loader *loader, const gs_row_refs *step, gs_list_terms *terms,
                             gs_error *err) {
    gs_inverted_lists *inverted = loader->inverted;
    gs_work work = gs_index_work(loader->index, NULL, (gs_progress){0});
    gs_row_reader reader = gs_row_refs_reader(step, &work, loader->index->format);
    gs_listed_rows listed = {
        .refs = step->refs, .lists = step->lists, .list_stride = 1, .terms = terms};
    gs_status status = gs_row_reader_read(&reader, 0, step->count, &listed.rows, err);
    if (status == GS_OK && gs_centroids_are_anchored(inverted->centroids)) {
        status =
            gs_write_with_bits(&work.call, inverted->centroids, &listed, step->ids, false, err);
        for (int64_t i = 0; status == GS_OK && i < step->count; i++)
            gs_list_terms_join(&inverted->terms[step->lists[i]], terms[i]);
    } else if (status == GS_OK) {
        status = work.call.context->backend->write(&work.call, listed.rows, step->ids, step->refs,
                                                   false, err);
    }
    gs_row_reader_release(&reader);
    return status;
}

/* order receives the positions of all's rows, by rising number. */
static gs_status order_by_number(const gs_row_refs *all, gs_pair **order, gs_error *err) {
    *order = gs_alloc(all->count, sizeof **order);
    if (!*order) return gs_fail_nomem(err, "a list of rows");
    for (int64_t i = 0; i < all->count; i++)
        (*order)[i] = (gs_pair){(uint64_t)gs_row_number(all->refs[i]), i};
    return gs_pairs_sort(*order, all->count, err);
}

static gs_status encode_rows(gs_loader *loader, gs_error *err) {
    gs_row_store *store = loader->index->store;
    int64_t most = gs_ceil_div(STEP_BYTES, loader->index->format.dim * (int64_t)sizeof(float));
    most = gs_min(most, loader->rows);
    gs_row_refs all = {0}, step = {0};
    gs_pair *order = NULL;
    gs_list_terms *terms = gs_alloc(most, sizeof *terms);
    gs_status status =
        terms ? gs_inverted_lists_refs(loader->inverted, &all, err) : gs_fail_nomem(err, "lists");
    if (status == GS_OK) status = order_by_number(&all, &order, err);
    if (status == GS_OK) status = gs_row_refs_reserve(&step, most, err);
    step.unchecked = true;
    for (int64_t at = 0, page = 0; status == GS_OK && page < loader->page_count; page++) {
        uint64_t end = (uint64_t)((page + 1) * gs_row_store_page_rows(store));
        status = gs_row_store_load_page(store, page, err);
        while (status == GS_OK && at < all.count && order[at].key < end) {
            for (step.count = 0; step.count < most && at < all.count && order[at].key < end; at++) {
                step.refs[step.count] = all.refs[order[at].value];
                step.ids[step.count] = all.ids[order[at].value];
                step.lists[step.count++] = all.lists[order[at].value];
            }
            status = encode_step(loader, &step, terms, err);
            if (status == GS_OK)
                status = gs_progress_step(loader->source->progress, "encode", at, all.count, err);
        }
    }
    gs_row_refs_release(&all);
    gs_row_refs_release(&step);
    gs_free(order);
    gs_free(terms);
    return status;
}

gs_status gs_loader_read_checkpoint(gs_loader *loader, gs_error *err) {
    gs_index *index = loader->index;
    void *terms = NULL;
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    gs_status status = gs_place_rows(index, &work, loader->rows, loader->rows, err);
    if (status == GS_OK)
        status =
            gs_row_store_reopen(index->store, &index->call, loader->pages, loader->page_count, err);
    if (status == GS_OK) status = create_lists(loader, err);
    if (status == GS_OK) status = place_rows(loader, err);
    if (status == GS_OK && loader->source->section == GS_SECTION_TERMS)
        status = gs_loader_take(loader, GS_SECTION_TERMS, loader->list_count, sizeof(gs_list_terms),
                                &terms, err);
    if (status == GS_OK) status = encode_rows(loader, err);
    /* The terms also cover rows that were since removed, and a search's choices follow them. */
    if (status == GS_OK && terms)
        memcpy(loader->inverted->terms, terms, (size_t)loader->list_count * sizeof(gs_list_terms));
    gs_free(terms);
    index->checkpoint_changes = index->history.changes;
    return status;
}
