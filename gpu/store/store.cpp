/* Codecs and segments on a card. */
#include "gpu/store/store.h"
#include "gpu/ops.h"
#include "gpu/runtime/arrays.h"

namespace gs::gpu {

Format format_of(gs_row_format format) {
    const bool has_codes = format.storage != GS_BIT;
    const int64_t units =
        has_codes && format.dim <= GS_MAX_SCREEN_WIDTH ? gs_ceil_div(format.dim, 16) : 0;
    return {int(format.dim), int(gs_round_up(format.dim, 8)), int(units), format.metric,
            format.storage,  gs_row_type_of(format)->limit,   has_codes};
}

Format without_codes(Format format) {
    format.units = 0;
    format.has_codes = false;
    return format;
}

/* Coding::product_error. A code is off by 2^-11 of each value from rounding to FP16, and by less
 * than 2^-16 of N in all from flushing and centring. 2^-19 covers the FP32 steps around the GEMM.
 */
static double product_error(int64_t length) {
    const double growth = 1 + 0x1p-11 + 0x1p-16;
    return growth * growth * (1 + accumulation_error(length)) - 1 + 0x1p-19;
}

static void detach(void *attached) {
    auto *coding = static_cast<CardCoding *>(attached);
    op::release(coding->context, const_cast<float4 *>(coding->centre));
    gs_free(coding);
}

gs_status op::attach(const gs_call *call, gs_codec *codec, gs_error *err) {
    Session session(call, err);
    const Format format = format_of(codec->format);
    HostArray<CardCoding> coding(session, 1);
    const size_t bytes = size_t(format.padded) * sizeof(float);
    void *centre = session.allocate(bytes, Use::storage);
    GS_CUDA(session, cudaMemsetAsync(centre, 0, bytes, session.stream));
    session.upload(codec->centre, centre, size_t(format.dim) * sizeof(float));
    if (gs_status status = session.finish()) {
        session.free(centre);
        return status;
    }
    const double reference_error = double(gs_ceil_div(format.dim, 32) + 7) * 0x1p-23;
    coding[0] = {{format, static_cast<float4 *>(centre), product_error(format.padded),
                  reference_error, codec->centre_norm},
                 call->context,
                 {}};
    codec->attached = coding.take();
    codec->detach = detach;
    codec->bytes += sizeof(CardCoding) + bytes;
    return GS_OK;
}

void op::keep_only_bit_codes(gs_codec *codec) {
    Format &format = static_cast<CardCoding *>(codec->attached)->format;
    format = without_codes(format);
}

int64_t op::row_bytes(gs_row_format format) {
    format.dim = format_of(format).padded;
    return gs_row_bytes(format);
}

static Arena &arena_of(const gs_codec *codec) {
    return static_cast<CardCoding *>(codec->attached)->arena;
}

/* The handle and its ids on the host are one block. It has no memory on the card yet. */
static CardSegment *create_segment(Session &session, const gs_codec *codec, int64_t capacity,
                                   bool with_bits) {
    const Format format = coding_of(codec).format;
    int64_t bytes;
    if (!gs_checked_mul(capacity,
                        Store::row_bytes(format) + (with_bits ? 4 * Store::bit_words(format) : 0),
                        &bytes))
        bytes = INT64_MAX;
    HostArray<int64_t> block(session, int64_t(sizeof(CardSegment) / sizeof(int64_t)) + capacity);
    if (!session.ok()) return nullptr;

    const size_t held = size_t(bytes) + block.bytes();
    auto *segment = reinterpret_cast<CardSegment *>(block.take());
    *segment = {};
    segment->codec = codec;
    segment->capacity = segment->store.capacity = capacity;
    segment->ids = reinterpret_cast<int64_t *>(segment + 1);
    segment->bytes = held;
    segment->extent.bytes = bytes;
    return segment;
}

/* Scans read, and ignore, the terms and codes of the unwritten rows beside written ones. The arena
 * zeroes them. */
gs_status op::segments_create(const gs_call *call, const gs_codec *codec, const int64_t *capacities,
                              int64_t count, bool with_bits, gs_segment **out, gs_error *err) {
    Session session(call, err);
    HostArray<Extent *> extents(session, count);
    for (int64_t i = 0; i < count; i++) {
        CardSegment *segment = create_segment(session, codec, capacities[i], with_bits);
        if (segment) extents[i] = &segment->extent;
        out[i] = segment;
    }
    arena_of(codec).place(session, extents.begin(), count);
    const gs_status status = session.finish();
    for (int64_t i = 0; i < count; i++) {
        auto *segment = static_cast<CardSegment *>(out[i]);
        if (status == GS_OK)
            segment->store.base = segment->extent.base;
        else
            segment_free(call->context, std::exchange(out[i], nullptr));
    }
    return status;
}

void op::segment_free(gs_context *context, gs_segment *segment) {
    if (!segment) return;
    arena_of(segment->codec).remove(context, static_cast<CardSegment *>(segment)->extent);
    gs_free(segment);
}

} // namespace gs::gpu
