/* Kernels that score rows without cuBLAS. None uses shared memory. */
#include "gpu/kernels/walk.cuh"

namespace gs::gpu {

static_assert(kBlock == kStrip, "a block scores a strip, one row a thread");

/* Bit i says whether the i-th of this warp's 32 rows of a strip is to be scored. */
static __device__ unsigned wanted_rows(const Segment &segment, const Strip &strip) {
    const int first = warp_in_block() * kWarp, left = strip.rows - first;
    if (left <= 0) return 0;
    const int row = strip.first_row + first;
    unsigned hidden = segment.skip ? unsigned(segment.skip[row / 64] >> row % 64) : 0;
    return (left >= kWarp ? kAllLanes : (1u << left) - 1) & ~hidden;
}

static __device__ float add_code_products(uint4 a, uint4 b, float sum) {
    auto add = [&](uint32_t x, uint32_t y) {
        sum = __fmaf_rn(high_half(x), high_half(y), __fmaf_rn(low_half(x), low_half(y), sum));
    };
    add(a.x, b.x);
    add(a.y, b.y);
    add(a.z, b.z);
    add(a.w, b.w);
    return sum;
}

/* Dot products of codes, for batches too small to fill a GEMM.
 *
 * Launch: a block for each slice of each query. Queries vary fastest, so they share rows in L2.
 * Memory: eight lanes take eight rows, which keeps eight 16-byte loads a lane in flight.
 * Why:    summing eight values over eight lanes takes 7 shuffles, and leaves each lane one row. */
static __global__ void __launch_bounds__(kBlock, 2) score_codes_kernel(Pass pass, Split split) {
    const int64_t queries = pass.queries.count();
    const int part = lane_index() % kRowLanes, first = lane_index() - part;
    for (int64_t item = blockIdx.x; item < queries * split.slices(); item += gridDim.x) {
        const int64_t query = item % queries;
        auto score = [&](const Segment &segment, const Strip &strip) {
            const unsigned wanted = wanted_rows(segment, strip);
            if (!wanted) return;
            const View<uint4, 2> codes = segment.store.codes(pass.format);
            const int64_t row = segment.first_row + strip.first_row + threadIdx.x - part;
            /* Eight rows are all within the capacity if one is. */
            const int octets = wanted >> first & 0xff ? int(codes.shape[1]) : 0;
            float sums[kRowLanes] = {};
            for (int octet = part; octet < octets; octet += kRowLanes) {
                uint4 q = __ldg(&pass.query_codes(query, octet)), x[kRowLanes];
                GS_UNROLL
                for (int i = 0; i < kRowLanes; i++)
                    x[i] = __ldg(&codes(row + i, octet));
                GS_UNROLL
                for (int i = 0; i < kRowLanes; i++)
                    sums[i] = add_code_products(q, x[i], sums[i]);
            }
            GS_UNROLL
            for (int i = 0; i < 4; i++)
                sums[i] = exchange_sum(sums[i], sums[i + 4], 4);
            strip.scores[threadIdx.x] = exchange_sum(exchange_sum(sums[0], sums[2], 2),
                                                     exchange_sum(sums[1], sums[3], 2), 1);
        };
        for_each_strip<1>(pass, split, query, int(item / queries), 0, score);
    }
}

/* Exact keys. Launched as above; a warp scores its 32 rows four at a time. */
static __global__ void __launch_bounds__(kBlock, 2) score_exact_kernel(Pass pass, Split split) {
    const int64_t queries = pass.queries.count();
    for (int64_t item = blockIdx.x; item < queries * split.slices(); item += gridDim.x) {
        const int64_t query = item % queries;
        auto score = [&](const Segment &segment, const Strip &strip) {
            unsigned wanted = wanted_rows(segment, strip);
            const int part = lane_index() / kRowLanes;
            for (int at = warp_in_block() * kWarp + part; wanted; at += kWarpRows) {
                if (wanted & ((1u << kWarpRows) - 1)) {
                    int row = wanted >> part & 1 ? strip.first_row + at : -1;
                    float key = reference_key(pass, query, segment, row);
                    if (lane_index() % kRowLanes == 0) strip.scores[at] = key;
                }
                wanted >>= kWarpRows;
            }
        };
        for_each_strip<1>(pass, split, query, int(item / queries), 0, score);
    }
}

/* Launch: a warp for each query. */
static __global__ void gather_codes_kernel(Pass pass, View<uint4, 2> gathered) {
    const int64_t octets = gathered.shape[1];
    for (int64_t q = first_item<kWarp>(); q < pass.queries.count(); q += item_stride<kWarp>()) {
        const int64_t first = pass.visit_offsets[q], visits = pass.visit_offsets[q + 1] - first;
        for (int64_t v = lane_index() / kRowLanes; v < visits; v += kWarpRows) {
            const Visit visit = pass.visits[first + v];
            const int64_t row = pass.groups[visit.group].first_visit + visit.rank;
            for (int octet = lane_index() % kRowLanes; octet < octets; octet += kRowLanes)
                gathered(row, octet) = __ldg(&pass.query_codes(q, octet));
        }
    }
}

/* Launch: a warp for each four candidates of a query. */
static __global__ void __launch_bounds__(kBlock)
    rescore_kernel(Pass pass, View<Hit, 2> candidates, View<Hit, 2> hits) {
    const int64_t width = hits.shape[1], turns = (width + kWarpRows - 1) / kWarpRows;
    for (int64_t item = first_item<kWarp>(); item < hits.shape[0] * turns;
         item += item_stride<kWarp>()) {
        const int64_t query = item / turns;
        const int64_t at = item % turns * kWarpRows + lane_index() / kRowLanes;
        Hit hit = at < width ? candidates(query, at) : empty_hit();
        const int row = hit.key == kEmptyKey ? -1 : int(hit.id & INT32_MAX);
        Segment segment = {};
        if (row >= 0) segment = pass.segments[hit.id >> 32];
        const float key = reference_key(pass, query, segment, row);
        if (at >= width || lane_index() % kRowLanes != 0) continue;
        hits(query, at) = row >= 0 ? Hit{id_of(segment, row), key_of(key), 0} : hit;
    }
}

cudaError_t launch_score(cudaStream_t stream, const Pass &pass, Split split) {
    if (pass.format.is_bit_vector()) return launch_score_hamming(stream, pass, split);
    return launch(pass.query_terms ? score_codes_kernel : score_exact_kernel,
                  pass.queries.count() * split.slices(), kBlock, stream, pass, split);
}

cudaError_t launch_gather_codes(cudaStream_t stream, const Pass &pass, View<uint4, 2> gathered) {
    return launch(gather_codes_kernel, pass.queries.count(), kWarp, stream, pass, gathered);
}

cudaError_t launch_rescore(cudaStream_t stream, const Pass &pass, View<Hit, 2> candidates,
                           View<Hit, 2> hits) {
    return launch(rescore_kernel, hits.shape[0] * gs_ceil_div(hits.shape[1], kWarpRows), kWarp,
                  stream, pass, candidates, hits);
}

} // namespace gs::gpu
