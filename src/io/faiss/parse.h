/* Finding the parts of a FAISS index file, and checking that each lies inside it. */
#ifndef GS_IO_FAISS_PARSE_H
#define GS_IO_FAISS_PARSE_H

#include <gsearch/io_faiss.h>

#define GS_FAISS_METRIC_IP 0
#define GS_FAISS_METRIC_L2 1
#define GS_FAISS_QUANTIZER_8BIT 0
#define GS_FAISS_QUANTIZER_FP16 4
#define GS_FAISS_QUANTIZER_BF16 7

/* Fields that end in _at are byte offsets. Nothing in the file is aligned. */
typedef struct gs_faiss_file {
    const char *name, *data;
    int64_t bytes;

    int64_t dim, rows;
    gs_metric metric;  /* l2 or ip; or hamming in a binary index, whose dim counts bytes */
    bool normalizes;   /* queries are scaled to unit length */
    gs_dtype codes;    /* a code is dim values of f32, f16, bf16 or u8 */
    int64_t ranges_at; /* u8: the f32 at which each column's range starts, and then each width */
    int64_t codes_at;  /* Flat: every code. IVF: each list's codes and then its ids */

    gs_faiss_id_map id_map;
    int64_t id_map_at;

    int64_t lists, nprobe; /* 0 for Flat */
    bool trained;
    gs_metric quantizer_metric; /* by which FAISS picks the lists */
    bool residuals;             /* a code is the row less its list's centroid */
    int64_t centroids_at;
    int64_t sized_lists, sizes_at; /* the lists that have a stated size */
    bool sparse;
} gs_faiss_file;

/* The caller sets name, data and bytes, and zeroes the rest. Nothing is allocated. */
GS_NODISCARD gs_status gs_faiss_parse(gs_faiss_file *file, gs_error *err);

static inline bool gs_faiss_is_binary(const gs_faiss_file *file) {
    return file->metric == GS_METRIC_HAMMING;
}

int64_t gs_faiss_load_i64(const gs_faiss_file *file, int64_t at);
/* The number and the size of the nth list whose size an IVF file states. */
void gs_faiss_list_size(const gs_faiss_file *file, int64_t n, int64_t *list, int64_t *size);

static inline int64_t gs_faiss_code_bytes(const gs_faiss_file *file) {
    return file->dim * (int64_t)gs_dtype_size(file->codes);
}

/* What a code stands for, so that a refusal can name it, or NULL. The first three take 4 bytes. */
const char *gs_faiss_index_name(const char *code);
const char *gs_faiss_transform_name(const char *code);
const char *gs_faiss_lists_name(const char *code);
const char *gs_faiss_metric_name(int64_t metric);
const char *gs_faiss_quantizer_name(int64_t type);

#endif
