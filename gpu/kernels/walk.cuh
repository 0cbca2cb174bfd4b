/* Walking one query's share of a pass, a strip at a time. */
#ifndef GS_GPU_KERNELS_WALK_CUH
#define GS_GPU_KERNELS_WALK_CUH

#include "gpu/kernels/bound.cuh"

namespace gs::gpu {

struct Strip {
    int segment;   /* its number in the pass */
    int first_row; /* in the segment */
    int rows;      /* may be 0 or less, when a team reaches past a segment's end */
    float *scores;
};

/* Calls visit(segment, strip) for each strip of one slice. A team takes Width strips side by side,
 * and this thread's is the one at offset. All of a team make the same number of calls. */
template <int Width, class Visitor>
__device__ void for_each_strip(const Pass &pass, Split split, int64_t query, int slice, int offset,
                               Visitor visit) {
    const bool probed = pass.visit_offsets != nullptr;
    const int begin = probed ? pass.visit_offsets[query] : 0;
    const int end = probed ? pass.visit_offsets[query + 1] : 1;
    const int ways = split.strip_ways, way = slice % ways;
    for (int v = begin + slice / ways; v < end; v += split.visit_ways) {
        Group group = pass.shared;
        int64_t rank = query;
        if (probed) {
            group = pass.groups[pass.visits[v].group];
            rank = pass.visits[v].rank;
        }
        float *scores = pass.scores + group.scores + rank * group.rank_stride;
        for (int s = group.first_segment; s < group.first_segment + group.segments; s++) {
            const Segment &segment = pass.segments[s];
            /* Each segment starts on another slice, or small ones would all fall to the first. */
            int turn = ways > 1 ? (way + ways - segment.first_strip / Width % ways) % ways : 0;
            for (const int total = segment.rows; turn * Width * kStrip < total; turn += ways) {
                int strip = turn * Width + offset, rows = total - strip * kStrip;
                int64_t at =
                    rows > 0 ? int64_t{segment.first_strip + strip} * group.strip_stride : 0;
                visit(segment,
                      Strip{s, strip * kStrip, rows < kStrip ? rows : kStrip, scores + at});
            }
        }
    }
}

/* A lane's share of a strip: two runs of four, so that each load of the warp is contiguous. */
struct Octet {
    float keys[8];
    unsigned present; /* bit i: keys[i] counts */

    static __device__ int position(int i) {
        return i / 4 * (kStrip / 2) + 4 * lane_index() + i % 4;
    }

    /* The bits of run 0 or 1 that lie within a strip of count items. */
    static __device__ unsigned within(int run, int count) {
        int left = count - position(4 * run);
        return left >= 4 ? 15u : left > 0 ? (1u << left) - 1 : 0;
    }

    __device__ void set(int run, float4 values, unsigned bits) {
        keys[4 * run] = values.x;
        keys[4 * run + 1] = values.y;
        keys[4 * run + 2] = values.z;
        keys[4 * run + 3] = values.w;
        present |= bits << 4 * run;
    }

    /* The keys that are not past limit. NaN on either side passes. */
    __device__ unsigned passing(float limit) const {
        unsigned bits = 0;
        GS_UNROLL
        for (int i = 0; i < 8; i++)
            bits |= keys[i] > limit ? 0 : 1u << i;
        return bits & present;
    }

    /* The smallest of some keys, which must not be none. */
    __device__ int smallest(unsigned among) const {
        int best = __ffs(int(among)) - 1;
        float lowest = INFINITY;
        GS_UNROLL
        for (int i = 0; i < 8; i++) {
            if (!(among >> i & 1 && keys[i] < lowest)) continue;
            best = i;
            lowest = keys[i];
        }
        return best;
    }

    /* keys[i], without the run-time index that would move the array out of registers. */
    __device__ float key(int i) const {
        float low = i & 2 ? (i & 1 ? keys[3] : keys[2]) : (i & 1 ? keys[1] : keys[0]);
        float high = i & 2 ? (i & 1 ? keys[7] : keys[6]) : (i & 1 ? keys[5] : keys[4]);
        return i & 4 ? high : low;
    }
};

/* The lane's keys in a strip: lower bounds if the pass screens, and else exact. */
__device__ inline Octet load_keys(const Pass &pass, QueryTerms query, const Segment &segment,
                                  const Strip &strip) {
    Octet octet = {};
    float4 scores[2] = {}, terms[2][2] = {};
    unsigned bits[2];
    /* Every load is issued before any is used. A score is read once, so it should not stay in the
     * cache, where the terms serve the other queries. */
    GS_UNROLL
    for (int run = 0; run < 2; run++) {
        const int at = Octet::position(4 * run), row = strip.first_row + at;
        bits[run] = Octet::within(run, strip.rows);
        if (bits[run] && segment.skip) bits[run] &= ~unsigned(segment.skip[row / 64] >> row % 64);
        if (!bits[run]) continue;
        scores[run] = __ldcs(reinterpret_cast<const float4 *>(strip.scores + at));
        if (!pass.query_terms) continue;
        auto *pairs = reinterpret_cast<const float4 *>(segment.store.terms() + segment.first_row);
        terms[run][0] = __ldg(pairs + row / 2);
        terms[run][1] = __ldg(pairs + row / 2 + 1);
    }
    GS_UNROLL
    for (int run = 0; run < 2; run++) {
        float4 s = scores[run], a = terms[run][0], b = terms[run][1];
        if (pass.query_terms)
            s = make_float4(lower_bound(query, a.x, a.y, s.x), lower_bound(query, a.z, a.w, s.y),
                            lower_bound(query, b.x, b.y, s.z), lower_bound(query, b.z, b.w, s.w));
        octet.set(run, s, bits[run]);
    }
    return octet;
}

__device__ inline QueryTerms terms_of(const Pass &pass, int64_t query) {
    return pass.query_terms ? pass.query_terms[query] : QueryTerms{};
}

__device__ inline uint64_t id_of(const Segment &segment, int row) {
    return uint64_t(segment.store.ids()[segment.first_row + row]);
}

} // namespace gs::gpu
#endif
