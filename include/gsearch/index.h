/* The index: creating it, changing it and reading it back. Searching is in search.h.
 *
 * For every call here:
 * Views:     are borrowed until the call returns, and may have any strides and live on any device.
 *            Vectors are [n, dim] in f32, f16, bf16, f64, i8 or u8. Ids are [n] in i64 or i32.
 *            Under GS_BIT storage dim counts bits, and vectors are [n, dim / 8]: each value is a
 *            byte, from 0 to 255, that holds 8 of them.
 * Options:   start from their _INIT macro. NULL means the defaults.
 * Threads:   any calls may run at once on one index, except gs_index_free. Changes take turns, and
 *            a reader sees each of them whole or not at all.
 * Errors:    a failed call changes nothing. */
#ifndef GSEARCH_INDEX_H
#define GSEARCH_INDEX_H

#include <gsearch/expr.h>
#include <gsearch/options.h>
#include <gsearch/progress.h>
#include <gsearch/view.h>

GS_BEGIN_DECLS

#define GS_MAX_DIM 1048576
/* The largest magnitude of a coordinate. Below it no distance overflows fp32. */
#define GS_MAX_VALUE 1e15f
#define GS_MAX_THREADS 1024
#define GS_MAX_LISTS 16777216
#define GS_MAX_LABEL_BYTES 1073741824

typedef struct gs_index gs_index;

typedef enum gs_kind { GS_KIND_FLAT = 0, GS_KIND_IVF = 1 } gs_kind;

typedef enum gs_metric {
    GS_METRIC_L2 = 0,         /* squared Euclidean distance; smallest is best */
    GS_METRIC_IP = 1,         /* inner product; largest is best */
    GS_METRIC_COSINE = 2,     /* cosine similarity; largest is best */
    GS_METRIC_EXPRESSION = 3, /* any other, given by metric_text; smallest is best */
    GS_METRIC_HAMMING = 4     /* the bits that differ, with GS_BIT storage; smallest is best */
} gs_metric;

/* Names as the CLI, REST and Python spell them. A bad name's message lists the good ones. */
GS_API const char *gs_kind_name(gs_kind kind);
GS_API const char *gs_metric_name(gs_metric metric);
GS_API GS_NODISCARD gs_status gs_kind_parse(const char *name, gs_kind *out, gs_error *err);
GS_API GS_NODISCARD gs_status gs_metric_parse(const char *name, gs_metric *out, gs_error *err);
GS_API GS_NODISCARD gs_status gs_storage_parse(const char *name, gs_dtype *out, gs_error *err);

typedef struct gs_index_options {
    size_t struct_size;
    int64_t dim;
    gs_kind kind;
    gs_metric metric;
    gs_dtype storage;     /* GS_F32, GS_F16, GS_BF16 or GS_I8; or GS_BIT, with GS_METRIC_HAMMING */
    int threads;          /* the most that one call uses, the caller included; 0: every core */
    int64_t lists;        /* IVF only; 0: chosen, and grown, from the size */
    uint64_t seed;        /* for training and calibration */
    const char *device;   /* "auto" (or NULL), "cpu", "cuda" or "cuda:N" */
    size_t scratch_bytes; /* cap on one call's working memory; 0: the device's default */
    /* In place of metric: "l2", "ip", "cosine", "hamming", a named metric such as "l1", or an
     * expression. */
    const char *metric_text;
    const char *transform; /* applied to rows and queries, such as "center,pca:128,normalize" */
    const gs_named_view *constants; /* that the two texts name; copied */
    int constant_count;
    const char *folder; /* on_disk only: for its files; NULL: $TMPDIR, or else /var/tmp */
    /* Keeps the full rows and their int8 codes in files; "auto" then means the CPU. The files have
     * no names, and go when the index does. A forked child can search it, but not change it. A card
     * keeps the codes, and has the rows in pinned host memory unless it can use them in a file. */
    bool on_disk;
    bool keeps_rows; /* on_disk only: the rows' files stay, for checkpoints (index_file.h) */
} gs_index_options;

#define GS_INDEX_OPTIONS_INIT GS_OPTIONS_INIT(gs_index_options)

GS_API GS_NODISCARD gs_status gs_index_create(const gs_index_options *options, gs_index **out,
                                              gs_error *err);
GS_API void gs_index_free(gs_index *index);

/* A change that is about to become visible. */
typedef struct gs_change {
    int64_t number;     /* gs_index_info.changes once it is visible */
    const int64_t *ids; /* the rows added or removed; valid during the callback */
    int64_t count;
} gs_change;

/* commit runs after every step that can fail and before any search can see the change, so that a
 * caller can log it durably. Searches go on meanwhile. Any status but GS_OK drops the change and
 * is returned. It must not change the index. A call that changes nothing does not run it. */
typedef struct gs_commit_hook {
    gs_status (*commit)(void *user, const gs_change *change, gs_error *err);
    void *user;
} gs_commit_hook;

/* Bytes that name a row, such as a word. data NULL means no label. */
typedef struct gs_label {
    const char *data;
    size_t length;
} gs_label;

typedef struct gs_add_options {
    size_t struct_size;
    gs_view ids;            /* non-negative; default: counting on from the largest id ever held */
    gs_view ids_out;        /* i64 [n]: receives the ids */
    gs_view lists;          /* trained IVF only, [n]: each row's list, in place of the nearest */
    const gs_label *labels; /* [n]; copied */
    void *stream;           /* a cudaStream_t that orders this call's device work */
    gs_progress progress;
    gs_commit_hook hook;
    gs_view
        remove; /* the ids of other rows, which go in the same change; unknown ones are skipped */
} gs_add_options;
#define GS_ADD_OPTIONS_INIT GS_OPTIONS_INIT(gs_add_options)

/* Adds rows. An IVF index trains itself, and adds lists, as it grows.
 * Errors: GS_ERR_EXISTS for an id that is present or repeated. GS_ERR_INVALID, naming the row and
 *         column, for NaN, infinity, a value past the storage's limit or a zero row under cosine.
 */
GS_API GS_NODISCARD gs_status gs_index_add(gs_index *index, gs_view vectors,
                                           const gs_add_options *options, gs_error *err);
/* Like gs_index_add, but a row whose id is present replaces the old one. Its label stays, unless
 * labels are given. */
GS_API GS_NODISCARD gs_status gs_index_upsert(gs_index *index, gs_view vectors,
                                              const gs_add_options *options, gs_error *err);

typedef struct gs_change_options {
    size_t struct_size;
    void *stream;
    gs_progress progress;
    gs_commit_hook hook;
} gs_change_options;
#define GS_CHANGE_OPTIONS_INIT GS_OPTIONS_INIT(gs_change_options)

/* Removes rows. Unknown ids are skipped; removed, which may be NULL, counts the others. */
GS_API GS_NODISCARD gs_status gs_index_remove(gs_index *index, gs_view ids,
                                              const gs_change_options *options, int64_t *removed,
                                              gs_error *err);
/* Adds every row of other, with its id and label. dim and metric must agree. */
GS_API GS_NODISCARD gs_status gs_index_merge(gs_index *index, const gs_index *other,
                                             const gs_change_options *options, gs_error *err);
/* IVF only. Finds new lists by k-means over vectors, or over the stored rows when vectors is a
 * zeroed view, and moves the stored rows into them. */
GS_API GS_NODISCARD gs_status gs_index_train(gs_index *index, gs_view vectors,
                                             const gs_change_options *options, gs_error *err);
/* IVF only. Takes centroids [lists, dim] as they are, and fixes the number of lists. */
GS_API GS_NODISCARD gs_status gs_index_set_centroids(gs_index *index, gs_view centroids,
                                                     const gs_change_options *options,
                                                     gs_error *err);
/* IVF only. Learns from real queries how much sooner a search can stop and still reach its recall,
 * now and as the index grows. It only adds speed, and later queries should be like these. A zeroed
 * view drops the calibration. */
GS_API GS_NODISCARD gs_status gs_index_calibrate(gs_index *index, gs_view queries,
                                                 const gs_change_options *options, gs_error *err);

/* Writes the rows as stored to vectors [n, dim]. Errors: GS_ERR_NOT_FOUND, naming the id. */
GS_API GS_NODISCARD gs_status gs_index_get(const gs_index *index, gs_view ids, gs_view vectors,
                                           gs_error *err);
/* Sets present, u8 [n], to 1 for each id that the index holds and to 0 for the rest. */
GS_API GS_NODISCARD gs_status gs_index_contains(const gs_index *index, gs_view ids, gs_view present,
                                                gs_error *err);
/* Copies at most capacity bytes of a row's label, with no terminator. length receives the whole
 * length, or -1 if the row has none. */
GS_API GS_NODISCARD gs_status gs_index_get_label(const gs_index *index, int64_t id, char *buffer,
                                                 size_t capacity, int64_t *length, gs_error *err);
typedef struct gs_label_list {
    int64_t count;
    gs_label *labels; /* [count]; data is NULL for a row that has none */
} gs_label_list;

/* Copies the labels of ids [n], all from one state of the index. An id of -1, which pads search
 * results, has none. Release the list after success. Errors: GS_ERR_NOT_FOUND, naming the id. */
GS_API GS_NODISCARD gs_status gs_index_get_labels(const gs_index *index, gs_view ids,
                                                  gs_label_list *out, gs_error *err);
GS_API void gs_label_list_release(gs_label_list *list);
/* Writes every id in rising order to ids, i64 [rows], and each one's list to lists if given. */
GS_API GS_NODISCARD gs_status gs_index_get_ids(const gs_index *index, gs_view ids, gs_view lists,
                                               gs_error *err);
/* Trained IVF only. Writes centroids [lists, dim]. */
GS_API GS_NODISCARD gs_status gs_index_get_centroids(const gs_index *index, gs_view centroids,
                                                     gs_error *err);

typedef struct gs_index_info {
    size_t struct_size;
    int64_t dim, rows;
    gs_kind kind;
    gs_metric metric;
    gs_dtype storage;
    gs_device device;
    int threads;
    int64_t lists;    /* 1 for Flat and for an untrained IVF index */
    bool lists_fixed; /* the caller chose their number */
    bool trained;     /* it has centroids */
    bool mapped;
    uint64_t seed;
    int64_t largest_id;    /* the largest ever held, or -1 */
    int64_t labels;        /* rows that have one */
    int64_t changes;       /* changes made since it was created; saved with it */
    size_t bytes;          /* memory held, on the host and the device; mapped pages do not count */
    int64_t stored_dim;    /* the width after the transform, as rows and centroids are read back */
    bool transform_fitted; /* it has a transform, and that needs no more fitting */
    /* These last until the index is freed. */
    const char *metric_text; /* never NULL */
    const char *transform;   /* NULL for none */
    const gs_named_view *constants;
    int constant_count;
    int64_t lists_wanted; /* the number that the caller fixed, trained or not; or 0 */
    bool on_disk;
    size_t disk_bytes;   /* of the files that it has open as an on_disk index */
    int64_t columns;     /* of the vectors that it takes: dim, or dim / 8 under GS_BIT storage */
    bool rows_on_host;   /* it is on a card, which has its codes but not its full rows */
    bool bit_codes_only; /* of the codes, that card has room only for those of a search by recall */
} gs_index_info;
#define GS_INDEX_INFO_INIT GS_OPTIONS_INIT(gs_index_info)

GS_API GS_NODISCARD gs_status gs_index_get_info(const gs_index *index, gs_index_info *info,
                                                gs_error *err);

/* Where a copied or loaded index runs. The fields are those of gs_index_options. */
typedef struct gs_open_options {
    size_t struct_size;
    const char *device;
    int threads;
    size_t scratch_bytes;
    /* gs_index_load only: read-only, with the rows left on disk; "auto" means the CPU. With on_disk
     * the whole file is verified, and the index can change: only what is new goes to the folder. */
    bool mmap;
    gs_progress progress;
    bool on_disk;
    const char *folder;
    bool keeps_rows;
} gs_open_options;
#define GS_OPEN_OPTIONS_INIT GS_OPTIONS_INIT(gs_open_options)

/* Makes an independent, writable copy that gives the same answers, on any device. */
GS_API GS_NODISCARD gs_status gs_index_copy(const gs_index *index, const gs_open_options *options,
                                            gs_index **out, gs_error *err);

GS_END_DECLS
#endif
