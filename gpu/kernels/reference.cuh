/* The reference distance, with the bits that the CPU gives.
 *
 * Element i is added to sum i mod 32, and the 32 sums are folded by halves. Eight lanes share a
 * row, with four sums each, so a warp scores four rows at once with 16-byte loads. */
#ifndef GS_GPU_KERNELS_REFERENCE_CUH
#define GS_GPU_KERNELS_REFERENCE_CUH

#include "gpu/kernels/warp.cuh"
#include <cuda_fp16.h>

namespace gs::gpu {

constexpr int kRowLanes = 8, kWarpRows = kWarp / kRowLanes;

/* Columns 4 quad to 4 quad + 3, with zeros past the last. */
__device__ inline float4 load_quad(const FloatRows &rows, int64_t row, int64_t quad) {
    if (rows.wide.data)
        return quad < rows.wide.shape[1] ? rows.wide(row, quad) : make_float4(0, 0, 0, 0);
    auto at = [&](int64_t i) { return i < rows.narrow.shape[1] ? rows.narrow(row, i) : 0.0f; };
    return make_float4(at(4 * quad), at(4 * quad + 1), at(4 * quad + 2), at(4 * quad + 3));
}

__device__ inline float low_half(uint32_t pair) {
    return __half2float(__ushort_as_half(uint16_t(pair)));
}

__device__ inline float high_half(uint32_t pair) {
    return low_half(pair >> 16);
}

/* A stored row, read four values at a time. The loads are __ldg, since the compiler cannot tell
 * that a pointer from a table is to global memory. */
class StoredRow {
  public:
    __device__ StoredRow(Format row_format, gs_row_table rows, int64_t number)
        : format(row_format), values(gs_row_address(rows, number)),
          form(format.storage == GS_I8 ? *reinterpret_cast<const gs_i8_form *>(values)
                                       : gs_i8_form{1, 0}) {}

    __device__ float4 operator()(int quad) const {
        if (format.storage == GS_F32) return __ldg(reinterpret_cast<const float4 *>(values) + quad);
        if (format.storage == GS_I8) {
            uint32_t codes = __ldg(reinterpret_cast<const uint32_t *>(values + sizeof form) + quad);
            auto at = [&](int shift) { return gs_i8_decode(form, int8_t(codes >> shift)); };
            return make_float4(at(0), at(8), at(16), at(24));
        }
        uint2 bits = __ldg(reinterpret_cast<const uint2 *>(values) + quad);
        if (format.storage == GS_F16)
            return make_float4(low_half(bits.x), high_half(bits.x), low_half(bits.y),
                               high_half(bits.y));
        auto at = [](uint32_t value) { return gs_bf16_to_float(uint16_t(value)); };
        return make_float4(at(bits.x), at(bits.x >> 16), at(bits.y), at(bits.y >> 16));
    }

  private:
    Format format;
    const char *values;
    gs_i8_form form;
};

__device__ inline void add_products(float4 a, float4 b, float4 &sums) {
    sums.x = __fmaf_rn(a.x, b.x, sums.x);
    sums.y = __fmaf_rn(a.y, b.y, sums.y);
    sums.z = __fmaf_rn(a.z, b.z, sums.z);
    sums.w = __fmaf_rn(a.w, b.w, sums.w);
}

__device__ inline float4 difference(float4 a, float4 b) {
    return make_float4(__fsub_rn(a.x, b.x), __fsub_rn(a.y, b.y), __fsub_rn(a.z, b.z),
                       __fsub_rn(a.w, b.w));
}

/* Folds a row's 32 sums, and gives the total to all its lanes. The first three steps add lanes 4, 2
 * and 1 apart, and leave x, y, z and w on different lanes. The last two are (x + z) + (y + w). */
__device__ inline float fold(float4 sums) {
    float sum = exchange_sum(exchange_sum(sums.x, sums.z, 4), exchange_sum(sums.y, sums.w, 4), 2);
    sum = __fadd_rn(sum, shuffle_xor(sum, 1));
    sum = __fadd_rn(sum, shuffle_xor(sum, 4));
    sum = __fadd_rn(sum, shuffle_xor(sum, 2));
    return __fadd_rn(sum, 0.0f);
}

/* The exact key of a segment's row for one query. The whole warp calls it; each eight lanes name
 * their own row, or a negative one to sit out. Of the pass it needs format, queries and rows. */
template <class AnyPass>
__device__ float reference_key(const AnyPass &pass, int64_t query, const Segment &segment,
                               int row) {
    const Format format = pass.format;
    float4 sums = make_float4(0, 0, 0, 0), query_sums = sums, row_sums = sums;
    if (row >= 0) {
        StoredRow stored(format, pass.rows, segment.store.numbers()[segment.first_row + row]);
        for (int quad = lane_index() % kRowLanes; 4 * quad < format.dim; quad += kRowLanes) {
            float4 q = load_quad(pass.queries, query, quad), x = stored(quad);
            if (format.metric == GS_METRIC_L2) q = x = difference(q, x);
            add_products(q, x, sums);
            if (format.metric != GS_METRIC_COSINE) continue;
            add_products(q, q, query_sums);
            add_products(x, x, row_sums);
        }
    }
    float value = fold(sums);
    if (format.metric == GS_METRIC_COSINE) {
        float query_norm = __fsqrt_rn(fold(query_sums)), row_norm = __fsqrt_rn(fold(row_sums));
        value = __fdiv_rn(value, __fmul_rn(query_norm, row_norm));
        value = value > 1 ? 1 : value < -1 ? -1 : value;
    }
    return format.metric == GS_METRIC_L2 ? value : -value;
}

} // namespace gs::gpu
#endif
