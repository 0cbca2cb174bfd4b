/* Turning the codec, codes, bits and rows sections into segments, in one of three ways:
 *
 * copied:   on the CPU, codes and rows are read straight into the segments and the row store.
 * encoded:  the rows alone are read, and written through the back end. This serves other devices,
 *           codes of another layout, and i8 storage, whose codes must be checked as rows are.
 * borrowed: the segments point into a mapping. */
#include "base/alloc.h"
#include "codec/encode.h"
#include "index/file/loader.h"
#include "index/write/build.h"
#include "index/write/placement.h"

/* Segments are made about this many bytes at a time: enough to share large pages, yet little for a
 * stream to claim and then not deliver. */
#define GROUP_BYTES (INT64_C(128) << 20)
#define GROUP_SEGMENTS 1024

typedef struct filler {
    gs_loader *loader;
    gs_file_source *source;
    gs_row_format format;
    gs_staging staging;
    int64_t row_bytes;
    int64_t rows_read;
    int64_t rows_stored;  /* rows that have room in the store; a row's number is its position in the
                             file */
    int64_t rows_placed;  /* rows that have a segment */
    int64_t open_list;    /* the first list that may still lack segments */
    int64_t list;         /* of the segment in hand */
    bool borrows_rows;    /* a card reads them in the mapped file */
    bool as_panels;       /* the rows are in the panels section */
    gs_list_terms *terms; /* from the bits section; or NULL */
} filler;

static bool is_on_host(const filler *f) {
    return f->loader->index->call.context->device.type == GS_DEVICE_CPU;
}

/* Fits a codec to rows drawn evenly from the open rows section. */
static gs_status fit_codec(filler *f, gs_codec **out, gs_error *err) {
    const gs_loader *loader = f->loader;
    int64_t count = gs_row_type_of(f->format)->is_code ? 0 : gs_codec_sample_rows(loader->rows),
            dim = f->format.dim;
    /* The first peek proves that a stream holds the rows that it claims. */
    gs_status status = count ? gs_file_source_peek(f->source, 0, f->staging.packed, 0, err) : GS_OK;
    if (status != GS_OK) return status;
    float *values = gs_alloc(count * dim, sizeof *values);
    if (!values) return gs_fail_nomem(err, "a sample of the rows");
    for (int64_t i = 0; i < count && status == GS_OK; i++) {
        int64_t row = i * loader->rows / count;
        status = gs_file_source_peek(f->source, row * f->row_bytes, f->staging.packed, f->row_bytes,
                                     err);
        if (status != GS_OK) break;
        gs_file_rows_unpack(f->format, f->staging.packed, 1, values + i * dim);
        gs_view one = gs_view_matrix(values + i * dim, GS_F32, 1, dim);
        status = gs_file_rows_validate(&f->loader->index->call, f->format, one, row,
                                       GS_SECTION_ROWS, err);
    }
    if (status == GS_OK) {
        gs_view sample = gs_view_matrix(values, GS_F32, count, dim);
        gs_codec_plan plan = gs_codec_plan_for(f->format, sample, loader->rows, loader->list_count);
        status = gs_call_fit_codec(&loader->index->call, &plan, out, err);
    }
    gs_free(values);
    return status;
}

static gs_status read_codec(filler *f, gs_codec **out, gs_error *err) {
    size_t bytes = (size_t)f->source->frame.bytes;
    void *content = NULL;
    gs_status status = gs_file_source_take(f->source, &content, err);
    if (status == GS_OK)
        status = gs_call_load_codec(&f->loader->index->call, f->format, content, bytes, out, err);
    gs_free(content);
    return status;
}

/* Takes the codec, even when it fails. */
static gs_status create_lists(filler *f, gs_codec *codec, gs_error *err) {
    gs_loader *loader = f->loader;
    gs_centroids *centroids = loader->centroids;
    loader->centroids = NULL;
    gs_place_codes(loader->index, codec);
    return gs_inverted_lists_create(loader->index->call.context, loader->index->store, codec,
                                    centroids, &loader->inverted, err);
}

static int64_t panel_count(const gs_loader *loader) {
    int64_t panels = 0;
    for (int64_t list = 0; list < loader->list_count; list++)
        panels += gs_ceil_div(loader->sizes[list], GS_PANEL_ROWS);
    return panels;
}

/* Gives the next group of rows their segments, with their ids still to be written. */
static gs_status place_group(filler *f, gs_error *err) {
    gs_loader *loader = f->loader;
    gs_inverted_lists *inverted = loader->inverted;
    int64_t budget = gs_round_up(gs_ceil_div(GROUP_BYTES, f->row_bytes), GS_PANEL_ROWS);
    int64_t most = gs_min(budget, GS_SEGMENT_ROWS), count = 0;
    int64_t lists[GROUP_SEGMENTS], rows[GROUP_SEGMENTS], capacities[GROUP_SEGMENTS];
    gs_segment *segments[GROUP_SEGMENTS];
    for (int64_t list = f->open_list; list < loader->list_count; list++) {
        int64_t left = loader->sizes[list] - inverted->sizes[list];
        for (; left > 0 && budget > 0 && count < GROUP_SEGMENTS; left -= rows[count++]) {
            lists[count] = list;
            rows[count] = gs_min(left, most);
            capacities[count] = gs_round_up(rows[count], GS_PANEL_ROWS);
            budget -= capacities[count];
        }
        f->open_list = list;
        if (left > 0) break;
    }
    gs_status status = gs_list_segments_create(
        &loader->index->call, inverted->codec, inverted->store, capacities, count,
        gs_centroids_are_anchored(inverted->centroids), segments, err);
    if (status != GS_OK) return status;
    for (int64_t i = 0; i < count; i++) {
        if (status == GS_OK) {
            segments[i]->first_number = f->rows_placed;
            segments[i]->run = rows[i];
            status = gs_inverted_lists_attach(inverted, lists[i], segments[i], rows[i], err);
            f->rows_placed += rows[i];
        } else {
            gs_segment_free(inverted->context, segments[i]);
        }
    }
    return status;
}

/* first is the position in the file of the segment's first row. */
typedef gs_status (*segment_reader)(filler *f, gs_segment_view view, int64_t first, gs_error *err);

/* Visits every segment in turn, making them as they are reached. */
static gs_status read_segments(filler *f, segment_reader read, gs_error *err) {
    const gs_loader *loader = f->loader;
    gs_status status = GS_OK;
    int64_t first = 0;
    for (int64_t list = 0; list < loader->list_count && status == GS_OK; list++) {
        int64_t end = first + loader->sizes[list];
        for (int64_t segment = 0; first < end && status == GS_OK; segment++) {
            if (first == f->rows_placed) status = place_group(f, err);
            if (status != GS_OK) break;
            gs_segment_view view = loader->inverted->lists[list].views[segment];
            f->list = list;
            status = read(f, view, first, err);
            first += view.rows;
        }
    }
    return status;
}

/* Reads the next count rows to packed, and leaves them checked, as f32, in the staging area. */
static gs_status read_rows(filler *f, void *packed, int64_t count, gs_error *err) {
    gs_status status = gs_file_source_read(f->source, packed, count * f->row_bytes, err);
    if (status != GS_OK) return status;
    gs_view rows = gs_staging_view(&f->staging, count);
    if (!gs_row_type_of(f->format)->rounds)
        rows.data = packed;
    else
        gs_file_rows_unpack(f->format, packed, count, rows.data);
    f->rows_read += count;
    return gs_file_rows_validate(&f->loader->index->call, f->format, rows, f->rows_read - count,
                                 GS_SECTION_ROWS, err);
}

/* The same from the panels section, at the start of a panel. */
static gs_status read_panels(filler *f, int64_t count, gs_error *err) {
    const gs_codec *codec = f->loader->inverted->codec;
    gs_status status = gs_staging_reserve_panels(&f->staging, codec, err);
    if (status == GS_OK)
        status =
            gs_file_source_read(f->source, f->staging.panels, gs_code_bytes(codec, count), err);
    gs_view rows = gs_staging_view(&f->staging, count);
    if (status == GS_OK) status = gs_decode_panels(codec, f->staging.panels, rows, err);
    f->rows_read += count;
    return status != GS_OK ? status
                           : gs_file_rows_validate(&f->loader->index->call, f->format, rows,
                                                   f->rows_read - count, GS_SECTION_PANELS, err);
}

static gs_status stage_rows(filler *f, int64_t count, gs_error *err) {
    if (f->as_panels) return read_panels(f, count, err);
    return read_rows(f, gs_row_type_of(f->format)->rounds ? f->staging.packed : f->staging.rows,
                     count, err);
}

static gs_status copy_codes(filler *f, gs_segment_view view, int64_t first, gs_error *err) {
    gs_segment *segment = view.segment;
    memcpy(segment->ids, f->loader->ids + first, (size_t)view.rows * sizeof(int64_t));
    return gs_file_source_read(f->source, segment->panels, gs_code_bytes(segment->codec, view.rows),
                               err);
}

static gs_status copy_bits(filler *f, gs_segment_view view, int64_t first, gs_error *err) {
    (void)first;
    return gs_file_source_read(f->source, view.segment->bits,
                               gs_bit_bytes(f->format.dim, view.rows), err);
}

/* Points the staging area at a step of a segment's rows, and returns how many those are. */
static int64_t stage_refs(filler *f, gs_segment_view view, int64_t row) {
    int64_t count = gs_min(f->staging.capacity, view.rows - row);
    for (int64_t i = 0; i < count; i++)
        f->staging.refs[i] = (gs_row_ref){view.segment, row + i};
    return count;
}

static gs_listed_rows staged_rows(const filler *f, int64_t count) {
    return (gs_listed_rows){gs_staging_view(&f->staging, count), f->staging.refs, &f->list, 0,
                            f->staging.terms};
}

static void join_terms(const filler *f, const gs_listed_rows *listed) {
    for (int64_t i = 0; i < listed->rows.shape[0]; i++)
        gs_list_terms_join(&f->loader->inverted->terms[f->list], listed->terms[i]);
}

static gs_status write_staged(const filler *f, int64_t count, const int64_t *ids, gs_error *err) {
    const gs_call *call = &f->loader->index->call;
    const gs_centroids *centroids = f->loader->inverted->centroids;
    gs_listed_rows listed = staged_rows(f, count);
    bool stores = !f->borrows_rows;
    if (!gs_centroids_are_anchored(centroids))
        return call->context->backend->write(call, listed.rows, ids, listed.refs, stores, err);
    gs_status status = gs_write_with_bits(call, centroids, &listed, ids, stores, err);
    if (status == GS_OK) join_terms(f, &listed);
    return status;
}

/* For a file with no bit codes that this release can use, once its rows are in place on the CPU. */
static gs_status rebuild_bits(filler *f, gs_segment_view view, int64_t first, gs_error *err) {
    const gs_call *call = &f->loader->index->call;
    gs_status status = GS_OK;
    for (int64_t row = 0; row < view.rows && status == GS_OK; row += f->staging.capacity) {
        gs_listed_rows listed = staged_rows(f, stage_refs(f, view, row));
        status = gs_progress_step(f->source->progress, "encode", first + row, f->loader->rows, err);
        if (status == GS_OK)
            status = call->context->backend->read(call, listed.refs, listed.rows, err);
        if (status != GS_OK) break;
        gs_bits_fill(call->threads, f->loader->inverted->centroids, &listed);
        join_terms(f, &listed);
    }
    return status;
}

/* Pages are made as their rows arrive, since a stream may not hold all that it claims. */
static gs_status reserve_rows(filler *f, int64_t end, gs_error *err) {
    gs_index *index = f->loader->index;
    while (gs_row_store_table(index->store) && f->rows_stored < end) {
        int64_t count =
            gs_min(gs_row_store_page_rows(index->store), f->loader->rows - f->rows_stored);
        gs_status status =
            gs_row_store_reserve(index->store, &index->call, count, false, NULL, err);
        if (status != GS_OK) return status;
        gs_row_store_commit(index->store);
        gs_row_store_reclaim(index->store);
        f->rows_stored += count;
    }
    return GS_OK;
}

static gs_status copy_rows(filler *f, gs_error *err) {
    const gs_row_table *store = gs_row_store_table(f->loader->index->store);
    gs_status status = GS_OK;
    while (status == GS_OK && f->rows_read < f->loader->rows) {
        status = reserve_rows(f, f->rows_read + 1, err);
        if (status == GS_OK)
            status = read_rows(f, gs_row_address(*store, f->rows_read),
                               gs_min(f->staging.capacity, f->rows_stored - f->rows_read), err);
    }
    return status == GS_OK ? gs_file_source_next(f->source, err) : status;
}

static gs_status encode_rows(filler *f, gs_segment_view view, int64_t first, gs_error *err) {
    gs_status status = GS_OK;
    for (int64_t row = 0; row < view.rows && status == GS_OK; row += f->staging.capacity) {
        int64_t count = stage_refs(f, view, row);
        status = stage_rows(f, count, err);
        if (status == GS_OK) status = reserve_rows(f, f->rows_read, err);
        if (status == GS_OK) status = write_staged(f, count, f->loader->ids + first + row, err);
    }
    return status;
}

/* Reads and checks every row of a mapped file. If codes is given it receives their codes. */
static gs_status pass_through_rows(filler *f, uint8_t *codes, gs_error *err) {
    const gs_loader *loader = f->loader;
    const gs_codec *codec = loader->inverted->codec;
    for (int64_t list = 0; list < loader->list_count; list++) {
        for (int64_t left = loader->sizes[list]; left > 0; left -= f->staging.capacity) {
            int64_t count = gs_min(f->staging.capacity, left);
            const void *panels = NULL;
            gs_status status = stage_rows(f, count, err);
            if (status == GS_OK && codes)
                status = gs_staging_encode(&f->staging, codec, count, &panels, err);
            if (status != GS_OK) return status;
            if (!codes) continue;
            memcpy(codes, panels, (size_t)gs_code_bytes(codec, count));
            codes += gs_code_bytes(codec, count);
        }
    }
    return GS_OK;
}

/* codes and bits are NULL if the file has none that this release can use. */
static gs_status borrow_rows(filler *f, const uint8_t *codes, const uint8_t *bits, gs_error *err) {
    gs_loader *loader = f->loader;
    const gs_codec *codec = loader->inverted->codec;
    const uint8_t *rows = gs_file_source_borrow(f->source);
    gs_status status = GS_OK;
    if (f->as_panels) codes = rows;
    if (!bits && gs_centroids_are_anchored(loader->inverted->centroids)) {
        bits = loader->mapping->rebuilt_bits =
            gs_alloc_zeroed(panel_count(loader), (size_t)gs_bit_shape_of(f->format.dim).bytes);
        if (!bits) return gs_fail_nomem(err, "the codes");
    }
    if (!codes) {
        uint8_t *rebuilt = gs_alloc_aligned(panel_count(loader), (size_t)codec->shape.bytes);
        codes = loader->mapping->rebuilt_codes = rebuilt;
        status = rebuilt ? pass_through_rows(f, rebuilt, err) : gs_fail_nomem(err, "the codes");
    } else if (f->source->verify) {
        status = pass_through_rows(f, NULL, err);
    }
    if (status == GS_OK) status = gs_file_source_next(f->source, err);
    if (status == GS_OK)
        status = gs_row_store_borrow(loader->index->store, &loader->index->call, rows, loader->rows,
                                     err);
    f->rows_placed = loader->rows;

    /* A read takes rows of many segments, and expects them to have one paging. */
    gs_disk *disk = loader->index->disk;
    gs_paging *paging = disk ? gs_disk_paging(disk) : &loader->mapping->paging;
    for (int64_t list = 0, first = 0; list < loader->list_count && status == GS_OK; list++) {
        int64_t count = loader->sizes[list];
        if (count == 0) continue;
        gs_segment *segment = gs_alloc(1, sizeof *segment);
        if (!segment) return gs_fail_nomem(err, "lists");
        *segment = (gs_segment){.panels = (uint8_t *)codes,
                                .bits = (uint8_t *)bits,
                                .ids = (int64_t *)loader->ids + first,
                                .store = gs_row_store_table(loader->index->store),
                                .first_number = first,
                                .run = count,
                                .codec = codec,
                                .capacity = count,
                                .bytes = sizeof *segment,
                                .borrowed = true,
                                .paging = paging};
        status = gs_inverted_lists_attach(loader->inverted, list, segment, count, err);
        codes += gs_code_bytes(codec, count);
        if (bits) bits += gs_bit_bytes(f->format.dim, count);
        first += count;
    }
    if (status == GS_OK && loader->mapping->rebuilt_bits && !gs_loader_only_verifies(loader))
        status = read_segments(f, rebuild_bits, err);
    loader->mapping->rows_offset = (size_t)(rows - (const uint8_t *)loader->mapping->data);
    gs_file_mapping_advise(loader->mapping);
    return status;
}

/* Where the codes are copied, this makes the lists, which take the codec. */
static gs_status read_codes(filler *f, gs_codec **codec, const uint8_t **borrowed, gs_error *err) {
    gs_loader *loader = f->loader;
    gs_status status = *codec
                           ? gs_file_source_expect(f->source, GS_SECTION_CODES, panel_count(loader),
                                                   (*codec)->shape.bytes, err)
                           : GS_OK;
    if (*codec && loader->mapping) *borrowed = gs_file_source_borrow(f->source);
    if (status == GS_OK && *codec && !loader->mapping && is_on_host(f) &&
        !gs_row_type_of(f->format)->is_code) {
        status = create_lists(f, *codec, err);
        *codec = NULL;
        if (status == GS_OK) status = read_segments(f, copy_codes, err);
    }
    return status == GS_OK ? gs_file_source_next(f->source, err) : status;
}

static gs_status read_bits(filler *f, const uint8_t **borrowed, gs_error *err) {
    gs_loader *loader = f->loader;
    if (!gs_centroids_are_anchored(loader->inverted ? loader->inverted->centroids
                                                    : loader->centroids))
        return gs_fail_damaged(err, "it has bit codes, but no lists that they could be of");
    int64_t head = gs_file_terms_bytes(loader->list_count);
    gs_status status = gs_file_source_expect(
        f->source, GS_SECTION_BITS, 1,
        head + panel_count(loader) * gs_bit_shape_of(f->format.dim).bytes, err);
    if (status != GS_OK) return status;
    if (loader->mapping) {
        loader->mapping->terms = gs_file_source_borrow(f->source);
        loader->mapping->term_bytes = head;
    }
    f->terms = gs_alloc(head, 1);
    status = f->terms ? gs_file_source_read(f->source, f->terms, head, err)
                      : gs_fail_nomem(err, "lists");
    if (loader->mapping) *borrowed = gs_file_source_borrow(f->source);
    if (status == GS_OK && loader->inverted) status = read_segments(f, copy_bits, err);
    return status == GS_OK ? gs_file_source_next(f->source, err) : status;
}

/* Chooses where a card will find the rows of the open section, and which codes it will have. */
static gs_status place_rows(filler *f, gs_error *err) {
    gs_loader *loader = f->loader;
    gs_index *index = loader->index;
    gs_file_mapping *file = loader->row_file;
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    if (!file) return gs_place_rows(index, &work, loader->rows, loader->rows, err);

    file->is_ready = file->are_ids_ready = true;
    file->rows_offset = (size_t)f->source->offset;
    gs_file_mapping_advise(file);
    f->borrows_rows = work.call.context->reads_host_memory && !gs_row_type_of(f->format)->is_code &&
                      gs_row_store_table(index->store)->row_bytes == f->row_bytes;
    if (f->borrows_rows) f->rows_stored = loader->rows;
    gs_status status =
        f->borrows_rows
            ? gs_row_store_borrow(index->store, &work.call,
                                  (const char *)file->data + file->rows_offset, loader->rows, err)
            : gs_place_rows_on_host(index, &work, err);
    return status == GS_OK ? gs_place_rows(index, &work, 0, loader->rows, err) : status;
}

static gs_status read_sections(filler *f, gs_error *err) {
    gs_loader *loader = f->loader;
    gs_file_source *source = f->source;
    gs_codec *codec = NULL;
    const uint8_t *codes = NULL, *bits = NULL;
    gs_status status = source->section == GS_SECTION_CODEC ? read_codec(f, &codec, err) : GS_OK;
    if (status == GS_OK && source->section == GS_SECTION_CODES)
        status = read_codes(f, &codec, &codes, err);
    if (status == GS_OK && source->section == GS_SECTION_BITS) status = read_bits(f, &bits, err);
    f->as_panels = source->section == GS_SECTION_PANELS && gs_row_type_of(f->format)->is_code;
    if (status == GS_OK && !f->as_panels)
        status = gs_file_source_expect(source, GS_SECTION_ROWS, loader->rows, f->row_bytes, err);
    if (status == GS_OK && !is_on_host(f)) status = place_rows(f, err);
    if (status != GS_OK) {
        gs_codec_free(codec);
        return status;
    }
    if (loader->inverted) {
        status = copy_rows(f, err);
        bool lacks_bits = !f->terms && gs_centroids_are_anchored(loader->inverted->centroids);
        return status == GS_OK && lacks_bits ? read_segments(f, rebuild_bits, err) : status;
    }
    if (!codec) status = fit_codec(f, &codec, err);
    if (status == GS_OK) status = create_lists(f, codec, err);
    if (status == GS_OK && f->as_panels)
        status = gs_file_source_expect(source, GS_SECTION_PANELS, panel_count(loader),
                                       codec->shape.bytes, err);
    if (status != GS_OK) return status;
    if (loader->mapping) return borrow_rows(f, codes, bits, err);
    status = read_segments(f, encode_rows, err);
    return status == GS_OK ? gs_file_source_next(source, err) : status;
}

gs_status gs_loader_read_lists(gs_loader *loader, gs_error *err) {
    filler f = {.loader = loader, .source = loader->source, .format = loader->index->format};
    f.row_bytes = gs_row_bytes(f.format);
    gs_status status =
        gs_staging_create(&f.staging, &loader->index->call, f.format, loader->rows, err);
    if (status == GS_OK) status = read_sections(&f, err);
    if (status == GS_OK && f.terms)
        memcpy(loader->inverted->terms, f.terms, (size_t)loader->list_count * sizeof *f.terms);
    gs_free(f.terms);
    gs_staging_release(&f.staging);
    return status;
}
