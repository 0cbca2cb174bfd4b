/* Making and freeing segments. */
#include "index/rows/segments.h"

#include "base/alloc.h"
#include "base/error.h"
#include <string.h>

static gs_status attach(const gs_call *call, gs_codec *codec, gs_codec **out, gs_error *err) {
    const gs_backend *backend = call->context->backend;
    gs_status status = backend->attach ? backend->attach(call, codec, err) : GS_OK;
    if (status == GS_OK)
        *out = codec;
    else
        gs_codec_free(codec);
    return status;
}

gs_status gs_call_fit_codec(const gs_call *call, const gs_codec_plan *plan, gs_codec **out,
                            gs_error *err) {
    gs_codec *codec;
    gs_status status = gs_codec_fit(call->threads, plan, &codec, err);
    return status == GS_OK ? attach(call, codec, out, err) : status;
}

gs_status gs_call_load_codec(const gs_call *call, gs_row_format format, const void *data,
                             size_t bytes, gs_codec **out, gs_error *err) {
    gs_codec *codec;
    gs_status status = gs_codec_from_bytes(format, data, bytes, &codec, err);
    return status == GS_OK ? attach(call, codec, out, err) : status;
}

gs_status gs_segments_create(const gs_call *call, const gs_codec *codec, const gs_row_store *store,
                             const int64_t *capacities, int64_t count, bool with_bits,
                             gs_segment **out, gs_error *err) {
    gs_status status = call->context->backend->segments_create(call, codec, capacities, count,
                                                               with_bits, out, err);
    for (int64_t i = 0; status == GS_OK && i < count; i++)
        out[i]->store = gs_row_store_table(store);
    return status;
}

/* All but the panels, in one allocation: the struct, the bit panels and the ids. */
static gs_segment *allocate_beside_disk(const gs_codec *codec, int64_t capacity, bool with_bits) {
    size_t head = (size_t)gs_round_up(sizeof(gs_segment), 64);
    size_t bits =
        with_bits ? (size_t)gs_round_up(gs_bit_bytes(codec->format.dim, capacity), 64) : 0;
    size_t bytes = head + bits + (size_t)capacity * sizeof(int64_t);
    gs_segment *segment = gs_alloc_aligned(1, bytes);
    if (!segment) return NULL;
    uint8_t *memory = memset((uint8_t *)segment + head, 0, bits);
    *segment = (gs_segment){.bits = with_bits ? memory : NULL,
                            .ids = (int64_t *)(void *)(memory + bits),
                            .codec = codec,
                            .capacity = capacity,
                            .bytes = bytes};
    return segment;
}

static size_t piece_bytes(const gs_segment *segment) {
    return (size_t)gs_round_up(gs_code_bytes(segment->codec, segment->capacity), 64);
}

gs_status gs_list_segments_create(const gs_call *call, const gs_codec *codec,
                                  const gs_row_store *store, const int64_t *capacities,
                                  int64_t count, bool with_bits, gs_segment **out, gs_error *err) {
    gs_disk *disk = gs_row_store_disk(store);
    if (!disk)
        return gs_segments_create(call, codec, store, capacities, count, with_bits, out, err);
    int64_t made = 0;
    size_t bytes = 0;
    while (made < count && (out[made] = allocate_beside_disk(codec, capacities[made], with_bits)))
        bytes += piece_bytes(out[made++]);
    gs_disk_chunk *chunk = NULL;
    char *panels = NULL;
    gs_status status = made == count ? gs_disk_take(disk, bytes, count, &chunk, &panels, err)
                                     : gs_fail_nomem(err, "a segment");
    for (int64_t i = 0; i < made; i++) {
        if (status != GS_OK) {
            gs_free(out[i]);
            continue;
        }
        out[i]->panels = (uint8_t *)panels;
        out[i]->store = gs_row_store_table(store);
        out[i]->paging = gs_disk_paging(disk);
        out[i]->chunk = chunk;
        panels += piece_bytes(out[i]);
    }
    return status;
}

void gs_segment_free(gs_context *context, gs_segment *segment) {
    if (!segment) return;
    gs_free(segment->numbers);
    if (segment->chunk) gs_disk_give_back(segment->chunk, segment->panels, piece_bytes(segment));
    if (segment->borrowed || segment->chunk)
        gs_free(segment);
    else
        context->backend->segment_free(context, segment);
}

void gs_segment_discard_codes(const gs_segment *segment) {
    if (segment->chunk) gs_disk_discard(segment->chunk, segment->panels, piece_bytes(segment));
}

bool gs_segment_set_number(gs_row_ref ref, int64_t number, bool is_new) {
    gs_segment *segment = ref.segment;
    if (is_new && ref.row == 0) segment->first_number = number;
    if (is_new && ref.row == segment->run && number == segment->first_number + ref.row) {
        segment->run++;
        return true;
    }
    if (!segment->numbers)
        segment->numbers = gs_alloc(segment->capacity - segment->run, sizeof number);
    if (segment->numbers) segment->numbers[ref.row - segment->run] = number;
    return segment->numbers != NULL;
}

size_t gs_segment_bytes(const gs_segment *segment) {
    return segment->bytes +
           (segment->store ? (size_t)(segment->capacity - segment->run) * sizeof(int64_t) : 0);
}

gs_status gs_segment_fill(gs_row_reader *reader, gs_segment *segment, gs_error *err) {
    const gs_call *call = &reader->work->call;
    bool are_new = !reader->refs || reader->refs->segment->store != segment->store;
    int64_t most = gs_row_reader_step(reader, 0, 0);
    gs_row_ref *refs = gs_alloc(most, sizeof *refs);
    int64_t *ids = gs_alloc(most, sizeof *ids);
    gs_status status = refs && ids ? GS_OK : gs_fail_nomem(err, reader->name);
    for (int64_t at = 0; status == GS_OK && at < reader->count; at += most) {
        int64_t step = gs_min(most, reader->count - at);
        for (int64_t i = 0; i < step; i++) {
            refs[i] = (gs_row_ref){segment, at + i};
            ids[i] = reader->ids ? reader->ids[at + i] : at + i;
        }
        gs_view rows;
        status = gs_row_reader_read(reader, at, step, &rows, err);
        if (status == GS_OK)
            status = call->context->backend->write(call, rows, ids, refs, are_new, err);
    }
    gs_free(refs);
    gs_free(ids);
    return status;
}

gs_status gs_segment_from_reader(gs_row_reader *reader, const gs_codec *codec, gs_row_store *store,
                                 gs_segment **out, gs_error *err) {
    const gs_call *call = &reader->work->call;
    int64_t capacity = gs_round_up(reader->count, GS_PANEL_ROWS);
    gs_segment *segment;
    gs_status status = gs_segments_create(call, codec, store, &capacity, 1, false, &segment, err);
    if (status != GS_OK) return status;
    if (gs_row_reader_is_in(reader, store)) {
        for (int64_t row = 0; status == GS_OK && row < reader->count; row++)
            if (!gs_segment_set_number((gs_row_ref){segment, row}, gs_row_number(reader->refs[row]),
                                       true))
                status = gs_fail_nomem(err, reader->name);
    } else if (segment->store) {
        segment->run = reader->count;
        status = gs_row_store_reserve(store, call, reader->count, false, NULL, err);
        if (status == GS_OK) gs_row_store_commit(store);
    }
    if (status == GS_OK) status = gs_segment_fill(reader, segment, err);
    if (status == GS_OK)
        *out = segment;
    else
        gs_segment_free(call->context, segment);
    return status;
}
