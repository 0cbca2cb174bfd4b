/* How rows, scores and hits lie in device memory. Host and device code both read this. */
#ifndef GS_GPU_KERNELS_LAYOUT_H
#define GS_GPU_KERNELS_LAYOUT_H

#include "backend/backend.h"
#include "gpu/kernels/view.h"

namespace gs::gpu {

/* Scores are kept in strips of this many rows: what a warp reads with two 16-byte loads a lane. */
constexpr int kStrip = 256;

struct Format {
    int dim;
    int padded; /* dim rounded up to 8, so that every row we own starts on 16 bytes */
    int units; /* of 16 int8 codes; 0 without has_codes, and if the rows are too wide to have any */
    gs_metric metric;
    gs_dtype storage;
    float limit; /* of the row type */
    /* FP16 and int8 ones, for the screens. Bit vectors have none, nor has an index that keeps only
     * its bit codes on the card. A scan then scores every row. */
    bool has_codes;

    /* These have kernels of their own, in hamming.cu. */
    GS_HOST_DEVICE bool is_bit_vector() const { return storage == GS_BIT; }
};

/* A key is a distance turned so that smaller is better: ip and cosine are negated. Given the dot
 * product s of their codes, a query's key for a row is at least
 *
 *     query.bias + query.weight * row.bias - query.scale * row.scale * s.
 *
 * bound.cuh derives the terms. */
struct alignas(8) RowTerms {
    float bias, scale;
};

struct alignas(16) QueryTerms {
    float bias, scale, weight;
};

GS_HOST_DEVICE inline float lower_bound(QueryTerms query, float row_bias, float row_scale,
                                        float s) {
    return fmaf(-query.scale, s * row_scale, fmaf(query.weight, row_bias, query.bias));
}

/* How rows and queries become codes and terms. */
struct Coding {
    Format format;
    const float4 *centre;   /* [padded / 4] */
    double product_error;   /* of a dot product of codes, over the product of the two norms */
    double reference_error; /* of the reference distance, relative */
    double centre_norm;
};

/* One segment's memory: arrays end to end. Padding columns hold zeros. */
struct Store {
    char *base;
    int64_t capacity; /* a multiple of 16, which aligns each array */

    GS_HOST_DEVICE static int64_t row_bytes(Format format) {
        return format.has_codes ? 40 + 2 * format.padded + 16 * format.units : 24;
    }
    GS_HOST_DEVICE RowTerms *terms() const { return array<RowTerms>(0); }
    GS_HOST_DEVICE int64_t *ids() const { return array<int64_t>(8); }
    GS_HOST_DEVICE int64_t *numbers() const { return array<int64_t>(16); }
    /* FP16, eight to an element. */
    GS_HOST_DEVICE View<uint4, 2> codes(Format format) const {
        return matrix(array<uint4>(24), capacity, format.padded / 8);
    }
    /* Each row's scale, base and slack, as in codec/bound.h. */
    GS_HOST_DEVICE float4 *int8_terms(Format format) const {
        return array<float4>(24 + 2 * format.padded);
    }
    GS_HOST_DEVICE View<uint4, 2> int8_codes(Format format) const {
        return matrix(array<uint4>(40 + 2 * format.padded), capacity, format.units);
    }

    /* Only in an IVF list: the words of the bit codes and then their terms and scales, a column to
     * a row so that a warp's loads coalesce. */
    GS_HOST_DEVICE static int bit_words(Format format) {
        return gs_bit_shape_of(format.dim).words + 2;
    }
    GS_HOST_DEVICE View<uint32_t, 2> bits(Format format) const {
        return matrix(array<uint32_t>(row_bytes(format)), bit_words(format), capacity);
    }

    template <class T> GS_HOST_DEVICE T *array(int64_t row_bytes_before) const {
        return reinterpret_cast<T *>(base + capacity * row_bytes_before);
    }
};

struct RowRef {
    Store store;
    int64_t row, id, number;
};

/* A run of one segment's rows that a scan meets. */
struct Segment {
    Store store;
    int64_t first_row;    /* a multiple of kStrip */
    const uint64_t *skip; /* one bit a row, from first_row on, in whole strips; may be NULL */
    int rows;
    int first_strip; /* among those of its list */

    GS_HOST_DEVICE int strips() const { return (rows + kStrip - 1) / kStrip; }
};

/* A list's segments, which lie together in a table. */
struct ListRun {
    int first_segment, segments;
};

/* The rows that each query of a batch meets. Every pointer is to the card. */
struct ScannedRows {
    const Segment *segments;
    int segment_count;
    gs_row_table store;
    const ListRun *lists;
    int list_count;
    /* Query i meets the lists from probes[probe_offsets[i]] up to probes[probe_offsets[i + 1]], or
     * without offsets the depth lists from probes[i * depth] on. A negative one is none. Without
     * probes, all the segments are one list, which every query meets. */
    const int64_t *probes, *probe_offsets;
    int64_t depth; /* the most probes of any query */
};

/* A list, and where its scores go for the queries that visit it in one pass. */
struct Group {
    int first_segment, segments;
    int64_t first_visit; /* counting the visits of the groups before it */
    int64_t scores;      /* the offset of the first visitor's first strip */
    int rank_stride, strip_stride;
};

struct alignas(8) Visit {
    int group;
    int rank; /* among the group's visitors */
};

/* A batch of queries against as many rows as there is room for the scores of. */
struct Pass {
    Format format;
    FloatRows queries;
    View<uint4, 2> query_codes;    /* of bit vectors, their bytes */
    const QueryTerms *query_terms; /* NULL when the scores are exact keys, not products of codes */
    const Segment *segments;
    gs_row_table rows;
    /* Query i makes visits[visit_offsets[i]] up to visits[visit_offsets[i + 1]]. With NULL here,
     * each query visits `shared` alone, and its number is its rank. */
    const int *visit_offsets;
    const Visit *visits;
    const Group *groups;
    Group shared;
    float *scores;
};

/* Shares a query's rows among visit_ways * strip_ways teams of threads. */
struct Split {
    int visit_ways, strip_ways;

    GS_HOST_DEVICE int slices() const { return visit_ways * strip_ways; }
};

/* What selection orders, by key and then by id. Before the re-score an id is a place: a segment's
 * number in the upper half, and a row of it in the lower. */
struct alignas(16) Hit {
    uint64_t id;
    uint32_t key;   /* a float's bits, arranged to order as integers do */
    uint32_t query; /* only in range scans */
};

/* No number has these keys. NaN ranks after every number, and an empty place after that. */
constexpr uint32_t kNanKey = 0xfffffffe, kEmptyKey = 0xffffffff;

GS_HOST_DEVICE inline uint32_t key_of(float value) {
    if (value != value) return kNanKey;
    uint32_t bits = gs_float_bits(value + 0.0f); /* -0 ties with +0 */
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

GS_HOST_DEVICE inline float value_of(uint32_t key) {
    return gs_float_from_bits(key >> 31 ? key & 0x7fffffffu : ~key);
}

/* The distance that a caller sees. It is never -0. */
GS_HOST_DEVICE inline float distance_of(uint32_t key, bool negated) {
    if (key == kNanKey) return gs_float_from_bits(0x7fc00000u);
    float value = key == kEmptyKey ? INFINITY : value_of(key);
    return negated ? 0.0f - value : value;
}

GS_HOST_DEVICE inline bool precedes(Hit a, Hit b) {
    return a.key < b.key || (a.key == b.key && a.id < b.id);
}

GS_HOST_DEVICE inline Hit empty_hit() {
    return {UINT64_MAX, kEmptyKey, 0};
}

} // namespace gs::gpu
#endif
