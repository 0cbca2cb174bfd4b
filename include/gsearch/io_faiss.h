/* Reading and writing FAISS index files. */
#ifndef GSEARCH_IO_FAISS_H
#define GSEARCH_IO_FAISS_H

#include <gsearch/index_file.h>

GS_BEGIN_DECLS

/* The wrapper that gives a FAISS index its ids. */
typedef enum gs_faiss_id_map {
    GS_FAISS_ID_MAP_AUTO = 0, /* export only: IDMap2 around Flat, unless the ids are 0 to n - 1 */
    GS_FAISS_ID_MAP_NONE = 1,
    GS_FAISS_ID_MAP = 2,
    GS_FAISS_ID_MAP2 = 3
} gs_faiss_id_map;

/* What a file says that the imported index does not keep. */
typedef struct gs_faiss_info {
    size_t struct_size;
    int64_t nprobe; /* 0 for Flat */
    gs_faiss_id_map id_map;
    bool retrained; /* its lists did not fit its metric, and were replaced */
    gs_dtype codes; /* of a value in the file: GS_F32, GS_F16, GS_BF16, or GS_U8 for SQ8 and bits */
} gs_faiss_info;
#define GS_FAISS_INFO_INIT GS_OPTIONS_INIT(gs_faiss_info)

typedef struct gs_faiss_import_options {
    size_t struct_size;
    const char *device; /* these four are those of gs_index_options */
    int threads;
    size_t scratch_bytes;
    uint64_t seed;
    const gs_metric *metric; /* in place of the file's, such as cosine for an inner product */
    const gs_dtype *storage; /* in place of the smallest one that holds the file's rows exactly */
    bool renumber;           /* ids count from 0 in file order: for repeated or negative ids */
    bool allow_untrained;    /* an untrained IVF file gives an empty index, not an error */
    gs_writer file_ids;      /* if given, receives the file's own ids, as i64 in file order */
    gs_faiss_info *info;     /* if given, is filled in */
    gs_progress progress;
    bool on_disk; /* these two are those of gs_index_options */
    const char *folder;
} gs_faiss_import_options;
#define GS_FAISS_IMPORT_OPTIONS_INIT GS_OPTIONS_INIT(gs_faiss_import_options)

/* Reads Flat and IVF, in f32, SQ8, SQfp16, SQbf16 or bits, bare or inside an id map or an L2
 * normalisation. Of an HNSW Flat index it reads the rows, as a Flat one.
 * Ids, centroids and lists are kept, so the same nprobe searches the same rows. Only where the
 * file's quantizer would pick other lists than the index's metric are new ones trained: as many, or
 * as few as it takes to match its recall at each nprobe.
 * Errors: GS_ERR_UNSUPPORTED, naming it, for any other index type, metric or transform.
 *         GS_ERR_FORMAT, with the byte, for a damaged file. GS_ERR_EXISTS for a repeated id. */
GS_API GS_NODISCARD gs_status gs_faiss_import(const char *path,
                                              const gs_faiss_import_options *options,
                                              gs_index **out, gs_error *err);
/* The same for a file's bytes, which are borrowed until the call returns. */
GS_API GS_NODISCARD gs_status gs_faiss_import_memory(const void *data, size_t bytes,
                                                     const gs_faiss_import_options *options,
                                                     gs_index **out, gs_error *err);
/* True if these first bytes of a file, 4 or more, start a FAISS index of any known type. */
GS_API bool gs_faiss_file_matches(const void *head, size_t bytes);

typedef struct gs_faiss_export_options {
    size_t struct_size;
    int64_t nprobe;         /* IVF only: stored as the file's default; 0: 1, as in FAISS */
    gs_faiss_id_map id_map; /* Flat with none has the rows in rising order of id */
    gs_view ids;   /* host i64 [rows]: written in place of the index's ids, taken in rising order */
    bool keep_f16; /* f16 or bf16 storage becomes FAISS's scalar quantizer of that type, not f32 */
    gs_progress progress;
} gs_faiss_export_options;
#define GS_FAISS_EXPORT_OPTIONS_INIT GS_OPTIONS_INIT(gs_faiss_export_options)

/* Writes a file that faiss.read_index opens, and replaces path atomically. An IVF index becomes
 * IVFFlat. Until it is trained it becomes Flat, or an untrained IVFFlat if it is empty and its
 * number of lists is fixed. Cosine becomes an inner product over unit rows behind an L2
 * normalisation. Labels are left out.
 * Threads: safe beside searches. A change during the call makes it fail with GS_ERR_INVALID.
 * Errors:  GS_ERR_UNSUPPORTED for a metric other than l2, ip and cosine, or a transform. */
GS_API GS_NODISCARD gs_status gs_faiss_export(const gs_index *index, const char *path,
                                              const gs_faiss_export_options *options,
                                              gs_error *err);
/* The same bytes, in order, with no seeking. */
GS_API GS_NODISCARD gs_status gs_faiss_write(const gs_index *index, gs_writer writer,
                                             const gs_faiss_export_options *options, gs_error *err);

GS_END_DECLS
#endif
