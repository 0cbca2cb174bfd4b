/* The best k hits of a stream, for any k, kept by one block. */
#ifndef GS_GPU_KERNELS_BLOCK_POOL_CUH
#define GS_GPU_KERNELS_BLOCK_POOL_CUH

#include "gpu/kernels/warp_queue.cuh"

namespace gs::gpu {

static_assert(kPoolWarps == kBlockWarps);

/* Hits that beat the threshold go into a pool, in no order. When it is full, a radix select keeps
 * the best k and tightens the threshold. Only the last k are sorted.
 *
 * Memory: the pool has room for 2 k hits or more: in shared memory if they fit, else in global.
 * Sync:   the whole block makes every call. */
class BlockPool {
  public:
    static constexpr int kThreads = kBlock, kResidentBlocks = 3, kDigits = 256;
    static_assert(kDigits == kThreads, "a thread clears one count");

    struct Shared {
        uint64_t ids[kSharedPoolHits];
        uint32_t keys[kSharedPoolHits];
        unsigned counts[kDigits];
        unsigned size; /* runs past the capacity while threads wait for room */
        unsigned digit, below, equal;
    };

    __device__ BlockPool(const Selection &selection, Shared &memory, Hit cutoff)
        : shared(memory), keys(shared.keys), ids(shared.ids), capacity(kSharedPoolHits),
          k(unsigned(selection.k)), worst(cutoff) {
        if (selection.pool_keys.data) {
            keys = &selection.pool_keys(blockIdx.x, 0);
            ids = &selection.pool_ids(blockIdx.x, 0);
            capacity = unsigned(selection.pool_keys.shape[1]);
        }
        __syncthreads(); /* the block may still be reading its last item's pool */
        if (threadIdx.x == 0) shared.size = 0;
        __syncthreads();
    }

    template <class Identify> __device__ void offer(const Octet &octet, Identify identify) {
        unsigned pending = octet.passing(value_of(worst.key));
        Hit hit = {};
        bool holding = false;
        for (;;) {
            while (holding || pop_hit(octet, identify, worst, pending, hit)) {
                const unsigned at = atomicAdd(&shared.size, 1u);
                holding = at >= capacity;
                if (holding) break;
                store(at, hit);
            }
            if (!__syncthreads_or(holding)) return;
            keep_best(capacity);
            holding = holding && precedes(hit, worst);
        }
    }

    /* Calls put(rank, hit) for each of the k, on some thread. */
    template <class Put> __device__ void finish(Put put) {
        unsigned size = shared.size;
        if (size > k) keep_best(size);
        size = size < k ? size : k;
        sort(size);
        for (unsigned i = threadIdx.x; i < k; i += kThreads)
            put(i, i < size ? load(i) : empty_hit());
    }

  private:
    __device__ Hit load(unsigned at) const { return {ids[at], keys[at], 0}; }

    __device__ void store(unsigned at, Hit hit) {
        keys[at] = hit.key;
        ids[at] = hit.id;
    }

    /* Finds the digit that the wanted-th counted hit has. One warp does it, eight digits a lane. */
    __device__ void find_digit(unsigned wanted) {
        constexpr int kEach = kDigits / kWarp;
        const unsigned *counts = shared.counts + kEach * lane_index();
        unsigned own = 0;
        for (int i = 0; i < kEach; i++)
            own += counts[i];
        unsigned through = own;
        for (int distance = 1; distance < kWarp; distance *= 2) {
            unsigned lower = __shfl_up_sync(kAllLanes, through, unsigned(distance));
            if (lane_index() >= distance) through += lower;
        }
        unsigned below = through - own;
        if (below >= wanted || through < wanted) return;
        int i = 0;
        while (below + counts[i] < wanted)
            below += counts[i++];
        shared.digit = unsigned(kEach * lane_index() + i);
        shared.below = below;
        shared.equal = counts[i];
    }

    /* A hit that the best k of the pool do not follow and the others do. It reads (key, id) as one
     * 96-bit number, a byte at a time from the top, and stops as soon as the k are told apart. */
    __device__ Hit find_threshold(unsigned size) {
        uint32_t key = 0, key_mask = 0;
        uint64_t id = 0, id_mask = 0;
        unsigned wanted = k;
        for (int shift = 88; shift >= 0; shift -= 8) {
            const bool in_key = shift >= 64;
            shared.counts[threadIdx.x] = 0;
            __syncthreads();
            for (unsigned i = threadIdx.x; i < size; i += kThreads) {
                if ((keys[i] & key_mask) != key) continue;
                if (!in_key && (ids[i] & id_mask) != id) continue;
                uint64_t digits = in_key ? keys[i] >> (shift - 64) : ids[i] >> shift;
                atomicAdd(&shared.counts[digits % kDigits], 1u);
            }
            __syncthreads();
            if (warp_in_block() == 0) find_digit(wanted);
            __syncthreads();
            if (in_key) {
                key |= shared.digit << (shift - 64);
                key_mask |= 0xffu << (shift - 64);
            } else {
                id |= uint64_t(shared.digit) << shift;
                id_mask |= uint64_t(0xff) << shift;
            }
            wanted -= shared.below;
            if (wanted == shared.equal) break;
        }
        return {id | ~id_mask, key | ~key_mask, 0};
    }

    /* Moves the best k of size hits to the front. No write overtakes a read, since a turn writes no
     * more hits than it has read. */
    __device__ void keep_best(unsigned size) {
        const Hit threshold = find_threshold(size);
        if (precedes(threshold, worst)) worst = threshold;
        if (threadIdx.x == 0) shared.size = 0;
        for (unsigned first = 0; first < size; first += kThreads) {
            const unsigned at = first + threadIdx.x;
            const Hit hit = at < size ? load(at) : empty_hit();
            __syncthreads();
            if (at < size && !precedes(threshold, hit)) store(atomicAdd(&shared.size, 1u), hit);
        }
        __syncthreads();
    }

    /* A bitonic sort whose steps all put the better hit first, so size need not be a power of 2. */
    __device__ void sort(unsigned size) {
        for (unsigned run = 2; run / 2 < size; run *= 2) {
            for (unsigned distance = run / 2; distance > 0; distance /= 2) {
                for (unsigned pair = threadIdx.x;; pair += kThreads) {
                    const unsigned low = 2 * pair - (pair & (distance - 1));
                    if (low >= size) break;
                    const unsigned high = low ^ (distance == run / 2 ? run - 1 : distance);
                    if (high >= size) continue;
                    const Hit a = load(low), b = load(high);
                    if (!precedes(b, a)) continue;
                    store(low, b);
                    store(high, a);
                }
                __syncthreads();
            }
        }
    }

    Shared &shared;
    uint32_t *keys;
    uint64_t *ids;
    unsigned capacity, k;
    Hit worst;
};

} // namespace gs::gpu
#endif
