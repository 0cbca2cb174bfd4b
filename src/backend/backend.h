/* The back-end interface: what the core asks of a device.
 *
 * The core decides which rows go where, and which lists a query meets. A back end lays out their
 * codes in segments (segment.h), fills the row store, and scans. One that scans on the host shares
 * the work among threads through driver.h. module.h says how one is loaded at run time.
 *
 * Unless a comment says otherwise, pointers are to host memory, views are on the back end's device,
 * the core has checked the arguments, and the work is complete on return. Many threads may call at
 * once. The rows and queries of validate_and_round, write, read and scan may also be on the host.
 */
#ifndef GS_BACKEND_BACKEND_H
#define GS_BACKEND_BACKEND_H

#include "backend/segment.h"
#include "base/buffer.h"
#include "codec/bits.h"
#include "codec/validate.h"
#include "topk/range.h"

#include <gsearch/device.h>

GS_BEGIN_DECLS

typedef struct gs_backend gs_backend;

/* An open device. A back end puts it first in its own state. */
typedef struct gs_context {
    const gs_backend *backend;
    gs_device device;
    /* A card's GS_PATH_ bits (paths.h). open sets all that the card and the build have. A call
     * reads them once, and takes no path that is off. */
    unsigned paths;
    bool reads_host_memory; /* its kernels can read any address of the process, a mapped file's too
                             */
    bool is_under_check;    /* the self-check has it, and no other thread can see it yet */
} gs_context;

/* Opens a device on first use. Contexts are shared and stay open. device/devices.c does it; a
 * module borrows it, to reach the CPU. */
GS_NODISCARD gs_status gs_context_get(gs_device device, gs_context **out, gs_error *err);

/* Where one call runs and what it may use. */
typedef struct gs_call {
    gs_context *context;
    int threads;          /* at least 1 */
    size_t scratch_bytes; /* 0: the back end's default. One query's needs may exceed it. */
    void *stream;
} gs_call;

struct gs_list_terms;

/* An index's lists, or the parts of them that pass a filter. */
typedef struct gs_list_set {
    const gs_list_view *lists;
    const int64_t *sizes; /* the rows of each that are not hidden */
    const struct gs_list_terms *terms;
    int64_t count;
    const gs_segment *centroids; /* a row for each list; may be NULL */
} gs_list_set;

/* A card's copy of a gs_list_set, with the masks. A back end puts it first in its own struct. */
typedef struct gs_resident_lists {
    gs_context *context;
    size_t bytes;
} gs_resident_lists;

/* Which rows each query meets, and where its hits go. */
typedef struct gs_scan_job {
    const gs_codec *codec; /* of every segment in the job */
    gs_view queries;       /* dense f32 [n, dim], validated, n >= 1 */
    const gs_list_view *lists;
    int64_t list_count;
    const gs_resident_lists *resident; /* the same lists; may be NULL */
    /* Query i scans lists probes[probe_offsets[i]] up to probes[probe_offsets[i + 1]], which are
     * distinct and most promising first. With NULL here every query scans every list. A back end
     * reads only the lists that are probed. */
    const int64_t *probe_offsets;
    const int64_t *probes;
    gs_search_stats *stats; /* added to; may be NULL */
    /* The exact best k of each query by (reference distance, id), padded as gs_index_search pads:
     * dense f32 and i64 [n, k], on the host or on this device. */
    gs_view distances, ids;
    /* NULL, or for each query the worst distance that the caller has a use for. A back end may then
     * leave worse rows out of the best k. */
    const float *worst;
    gs_range *range; /* or else every row within its radius; the scan stops once it has no room */
    /* Only for queries on a card: they are not validated after all, which saves a wait. The scan
     * fails with GS_ERR_INVALID if one is unsound, and leaves naming it to the core. */
    bool unchecked;
} gs_scan_job;

/* 0 for a range search. */
static inline int64_t gs_scan_k(const gs_scan_job *job) {
    return job->range ? 0 : job->ids.shape[1];
}

/* A query probes its nprobe nearest lists, and more until they hold wanted rows. */
typedef struct gs_nearest_rule {
    int64_t nprobe, wanted;
} gs_nearest_rule;

/* Whether it probes the list of this rank, when those before it hold found rows. */
GS_HOST_DEVICE static inline bool gs_probes_rank(gs_nearest_rule rule, int64_t rank,
                                                 int64_t found) {
    return rank < rule.nprobe || found < rule.wanted;
}

struct gs_anchors;
struct gs_probing_plan;

/* A whole search by recall with bit codes, as probing_rule.h describes it. */
typedef struct gs_probe_job {
    const gs_scan_job *scan; /* with resident lists, and without probes */
    const struct gs_probing_plan *plan;
    const struct gs_anchors *anchors; /* whose arrays are on the device */
    bool *gave_up; /* receives whether each query did. Those that did have no hits */
} gs_probe_job;

/* One query meets the bit codes of one list. */
typedef struct gs_bit_visit {
    gs_bit_weights weights;
    int32_t query, list;
    int32_t
        first;   /* what to call the list's first row; the rest, hidden or not, count on from it */
    float limit; /* a row is wanted if its bound is at most this */
    float least; /* receives the least estimate of any row */
} gs_bit_visit;

typedef struct gs_estimate {
    float key, bound;
    int32_t query, row;
} gs_estimate;

typedef struct gs_estimate_job {
    const gs_codec *codec;
    gs_view
        queries; /* host, dense f32 [n, the codes' width]: their points, as in codec/anchors.h */
    const float *anchors; /* [lists, width] */
    const gs_list_view *lists;
    int64_t list_count;
    gs_bit_visit *visits; /* at least one, and none to an empty list */
    int64_t visit_count;
    gs_buffer *found; /* empty; receives a gs_estimate for each wanted row, in any order */
} gs_estimate_job;

/* The reference distance of each of count pairs, negated if the largest is best. */
typedef struct gs_score_job {
    gs_view queries;        /* host, dense f32 [n, dim], validated */
    const int32_t *askers;  /* each pair's query; rising */
    const gs_row_ref *refs; /* of one codec and store */
    int64_t count;          /* at least 1 */
    float *keys;
} gs_score_job;

/* The best k of each row, by (value, id). -0 ties with 0, and NaN ranks after every number. */
typedef struct gs_select_job {
    gs_view values; /* [n, m], any strides, n and m >= 1: f32, or on the CPU any one-number dtype */
    /* [m], distinct. A negative id hides its column. NULL: the columns' numbers. */
    const int64_t *ids;
    bool largest;
} gs_select_job;

/* One launch of generated CUDA source. It has no #include, and defines
 * extern "C" __global__ void gs_kernel(Params), where params points to a Params of at most 4,000
 * bytes. */
typedef struct gs_launch_job {
    const char *source;
    int64_t blocks;
    int threads;
    const void *params;
} gs_launch_job;

/* Rows that a card is about to take. */
typedef struct gs_card_rows {
    int64_t stored, coded; /* in the row store, and in segments */
    /* 0, or all the rows of an index that could keep only its bit codes. There must then be room
     * for a copy of those, but for no more scratch memory than giving up the other codes would
     * free. */
    int64_t listed;
} gs_card_rows;

struct gs_program;
typedef struct gs_build_ops gs_build_ops;

struct gs_backend {
    uint32_t abi_version; /* first, so that the loader can refuse a module from another build */
    gs_status (*open)(int ordinal, gs_context **out, gs_error *err);
    void (*close)(gs_context *context);
    void (*describe)(gs_context *context, gs_device_description *out);

    /* Memory aligned to 64 bytes or more. */
    gs_status (*alloc)(gs_context *context, size_t bytes, void **out, gs_error *err);
    /* The same for what an index keeps, which should not crowd out the memory that calls reuse. */
    gs_status (*alloc_lasting)(gs_context *context, size_t bytes, void **out, gs_error *err);
    /* For memory that no queued work uses. It accepts NULL, and does not wait. */
    void (*release)(gs_context *context, void *memory);
    /* The same for memory that the library's caller has had, and may have queued work on. */
    void (*release_lent)(gs_context *context, void *memory);
    /* Lets other programs have what has been freed. NULL if they already can. */
    void (*trim)(gs_context *context);
    /* Only a card has the next four. Whether it can take these rows, and still have a call's
     * default scratch memory. */
    gs_status (*has_room)(gs_context *context, gs_row_format format, gs_card_rows rows, bool *out,
                          gs_error *err);
    /* For an attached codec that has no segment yet. Its segments will have no codes but bit codes,
     * so a scan of them scores every row. */
    void (*keep_only_bit_codes)(gs_codec *codec);
    /* Host memory that its kernels can use too, at the same address. */
    gs_status (*alloc_on_host)(gs_context *context, size_t bytes, void **out, gs_error *err);
    void (*release_on_host)(gs_context *context, void *memory);
    /* Equal sizes, any strides, converting the dtype. Either side may be on the host. */
    gs_status (*copy)(const gs_call *call, gs_view src, gs_view dst, gs_error *err);

    /* Copies the rows at count rising positions of from to the start of to, both on the device. */
    gs_status (*pick)(const gs_call *call, const void *from, int64_t row_bytes,
                      const int64_t *positions, int64_t count, void *to, gs_error *err);

    /* As gs_rows_validate, on this device. */
    gs_status (*validate_and_round)(const gs_call *call, gs_row_format format, gs_view rows,
                                    gs_row_fault *fault, gs_error *err);

    /* Readies a new codec for use on this device. NULL if there is nothing to do. */
    gs_status (*attach)(const gs_call *call, gs_codec *codec, gs_error *err);
    /* What a row takes in the row store, or 0 if this back end's codes are the row itself. It is
     * packed as codec/row_type.h says, and on a card then padded with the value zero. */
    int64_t (*row_bytes)(gs_row_format format);
    /* Makes count segments, or none. Each capacity is a positive multiple of GS_PANEL_ROWS. Asking
     * for many at once lets them share large pages. They are freed one by one. */
    gs_status (*segments_create)(const gs_call *call, const gs_codec *codec,
                                 const int64_t *capacities, int64_t count, bool with_bits,
                                 gs_segment **out, gs_error *err);
    void (*segment_free)(gs_context *context, gs_segment *segment);
    /* Encodes validated rows, dense f32 [n, dim], at refs[n] of one codec and store. If they are
     * new, it also puts them in the store. The segments have no bit codes, or else panels of them
     * that are already filled. Scans of earlier rows of the same segments may be running. A row
     * that no scan has yet been given may be written again, which undoes a failed change. */
    gs_status (*write)(const gs_call *call, gs_view rows, const int64_t *ids,
                       const gs_row_ref *refs, bool are_new, gs_error *err);
    /* Reads refs[n] of one codec and store into rows, dense f32 [n, dim]. */
    gs_status (*read)(const gs_call *call, const gs_row_ref *refs, gs_view rows, gs_error *err);

    gs_status (*scan)(const gs_call *call, const gs_scan_job *job, gs_error *err);
    /* On the CPU, the two steps of a search by recall, which index/ivf/probing.c takes in turns. */
    gs_status (*estimate)(const gs_call *call, const gs_estimate_job *job, gs_error *err);
    gs_status (*score)(const gs_call *call, const gs_score_job *job, gs_error *err);
    /* A card has these instead. Its copy of some lists serves until they change. */
    gs_status (*lists_upload)(const gs_call *call, const gs_list_set *set, gs_resident_lists **out,
                              gs_error *err);
    void (*lists_free)(gs_resident_lists *lists);
    gs_status (*probe)(const gs_call *call, const gs_probe_job *job, gs_error *err);
    /* A top-k scan of resident lists, which chooses its own probes by their centroids. For a shape
     * that it has no kernels for, it does nothing and clears served. */
    gs_status (*scan_nearest)(const gs_call *call, const gs_scan_job *job, gs_nearest_rule rule,
                              bool *served, gs_error *err);

    /* best has the values' dtype and ids is i64, both dense [n, k] with k >= 1, on the host or
     * on this device. Unfilled slots get id -1 and the worst value. */
    gs_status (*select)(const gs_call *call, const gs_select_job *job, gs_view best, gs_view ids,
                        gs_error *err);
    /* c = a b by BLAS, all f32 or all f64, not empty, in layouts that gs_gemm_plan_of accepts. */
    gs_status (*matmul)(const gs_call *call, gs_view a, gs_view b, gs_view c, gs_error *err);
    /* A back end has one of these two. It runs a planned graph (expr/program.h) itself, or it
     * compiles, caches and launches the source that the core prints from one. */
    gs_status (*run)(const gs_call *call, const struct gs_program *program, gs_error *err);
    gs_status (*launch)(const gs_call *call, const gs_launch_job *job, gs_error *err);

    const gs_build_ops *build; /* build.h; NULL if this back end's memory is the host's */
};

GS_END_DECLS
#endif
