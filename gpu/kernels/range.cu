/* The kernel of range scans. */
#include "gpu/kernels/walk.cuh"

namespace gs::gpu {

/* Appends one hit for each lane that has one, with one atomic for the warp. False once there are
 * too many. */
static __device__ bool append(const HitBuffer &out, bool has_hit, Hit hit) {
    const unsigned ballot = __ballot_sync(kAllLanes, has_hit);
    if (!ballot) return true;
    unsigned long long at = 0;
    if (lane_index() == 0)
        at = atomicAdd(&out.counts[0], static_cast<unsigned long long>(__popc(ballot)));
    const unsigned long long first = __shfl_sync(kAllLanes, at, 0);
    at = first + unsigned(rank_in(ballot));
    if (has_hit && at < out.capacity) out.hits[at] = hit;
    return first <= out.most;
}

/* Launch: a warp for each slice of each query. No shared memory.
 * Why:    the threshold is known from the start, so a survivor is re-scored where it is found.
 *         Each eight lanes work through their own survivors. */
static __global__ void __launch_bounds__(kBlock, 2)
    range_kernel(Pass pass, Split split, float limit, HitBuffer out) {
    const int64_t queries = pass.queries.count();
    const int first_lane = lane_index() - lane_index() % kRowLanes;
    unsigned long long scored = 0;
    bool has_room = true;
    for (int64_t item = first_item<kWarp>(); item < queries * split.slices();
         item += item_stride<kWarp>()) {
        const int64_t query = item % queries;
        const QueryTerms terms = terms_of(pass, query);
        auto collect = [&](const Segment &segment, const Strip &strip) {
            if (!has_room) return;
            const Octet octet = load_keys(pass, terms, segment, strip);
            unsigned pending = octet.passing(limit);
            while (const unsigned ballot = __ballot_sync(kAllLanes, pending != 0)) {
                const int i = pending ? __ffs(int(pending)) - 1 : 0;
                const int row = pending ? strip.first_row + Octet::position(i) : -1;
                bool mine = pending != 0;
                float key = octet.key(i);
                if (pass.query_terms) {
                    const int waiting = int(ballot >> first_lane & 0xff);
                    const int owner = first_lane + (waiting ? __ffs(waiting) - 1 : 0);
                    key = reference_key(pass, query, segment, __shfl_sync(kAllLanes, row, owner));
                    mine = mine && owner == lane_index();
                    scored += mine;
                }
                if (mine) pending &= pending - 1;
                mine = mine && key <= limit;
                has_room &= append(out, mine,
                                   {mine ? id_of(segment, row) : 0, key_of(key), uint32_t(query)});
            }
        };
        for_each_strip<1>(pass, split, query, int(item / queries), 0, collect);
    }
    if (scored) atomicAdd(&out.counts[1], scored);
}

cudaError_t launch_range(cudaStream_t stream, const Pass &pass, Split split, float limit,
                         HitBuffer out) {
    return launch(range_kernel, pass.queries.count() * split.slices(), kWarp, stream, pass, split,
                  limit, out);
}

} // namespace gs::gpu
