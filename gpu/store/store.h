/* Codecs and segments on a card.
 *
 * A card does not hold the codec's panels. Around the codec's centre it keeps int8 codes for its
 * own screens and FP16 codes for cuBLAS, in the layout of kernels/layout.h. */
#ifndef GS_GPU_STORE_STORE_H
#define GS_GPU_STORE_STORE_H

#include "backend/backend.h"
#include "gpu/kernels/layout.h"
#include "gpu/store/arena.h"

namespace gs::gpu {

/* What a codec has attached. */
struct CardCoding : Coding {
    gs_context *context;
    Arena arena;
};

struct CardSegment : gs_segment {
    Store store;
    Extent extent;
};

inline const Coding &coding_of(const gs_codec *codec) {
    return *static_cast<const CardCoding *>(codec->attached);
}

inline Store store_of(const gs_segment *segment) {
    return static_cast<const CardSegment *>(segment)->store;
}

Format format_of(gs_row_format format);
Format without_codes(Format format);

/* What a GEMM's FP32 sums may be off by, over the product of the two codes' norms. Tensor cores
 * truncate, so a term may cost a whole unit in the last place; this allows two. */
inline double accumulation_error(int64_t padded_dim) {
    return double(padded_dim + 16) * 0x1p-22;
}

} // namespace gs::gpu
#endif
