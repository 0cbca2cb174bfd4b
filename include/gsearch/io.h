/* Binary vector files: .fvecs, .ivecs, .bvecs, .fbin, .u8bin, .i8bin, .ibin and .npy. */
#ifndef GSEARCH_IO_H
#define GSEARCH_IO_H

#include <gsearch/options.h>
#include <gsearch/progress.h>
#include <gsearch/view.h>

GS_BEGIN_DECLS

/* The values are fixed. A later release may add more. */
typedef enum gs_vector_format {
    GS_FORMAT_AUTO = 0, /* by magic bytes, then by extension, then by content */
    GS_FORMAT_FVECS = 1,
    GS_FORMAT_IVECS = 2,
    GS_FORMAT_BVECS = 3,
    GS_FORMAT_FBIN = 4,
    GS_FORMAT_U8BIN = 5,
    GS_FORMAT_I8BIN = 6,
    GS_FORMAT_IBIN = 7, /* ids, with or without the distances of a ground-truth file */
    GS_FORMAT_NPY = 8
} gs_vector_format;

/* A format's name is its extension without the dot, such as "fvecs". */
GS_API const char *gs_vector_format_name(gs_vector_format format);
GS_API GS_NODISCARD gs_status gs_vector_format_parse(const char *name, gs_vector_format *out,
                                                     gs_error *err);

/* An open file. It never changes, so many threads may read it at once. */
typedef struct gs_vector_file gs_vector_file;

typedef struct gs_vector_file_options {
    size_t struct_size;
    gs_vector_format format;
    int64_t max_rows; /* take only the first rows, even of a file that is cut after them; 0: all */
    /* Receives the number of bytes after a .npy array, which may be a second array. Without it,
     * such bytes are an error. */
    size_t *trailing_bytes;
} gs_vector_file_options;
#define GS_VECTOR_FILE_OPTIONS_INIT GS_OPTIONS_INIT(gs_vector_file_options)

/* Maps a regular file and checks its structure. Values are checked by the call that uses them.
 * Rows are copied only if no view can show them: when they are big-endian, not aligned, or
 * integers of a type that gs_dtype lacks. The file must not shrink while it is open.
 * Errors: GS_ERR_FORMAT, with the byte or row, for a damaged or ambiguous file. GS_ERR_UNSUPPORTED
 *         for a format or dtype that holds no vectors. GS_ERR_LIMIT. GS_ERR_IO. */
GS_API GS_NODISCARD gs_status gs_vector_file_open(const char *path,
                                                  const gs_vector_file_options *options,
                                                  gs_vector_file **out, gs_error *err);
/* The same for a file's bytes, which are borrowed until gs_vector_file_free. */
GS_API GS_NODISCARD gs_status gs_vector_file_open_memory(const void *data, size_t bytes,
                                                         const gs_vector_file_options *options,
                                                         gs_vector_file **out, gs_error *err);
GS_API void gs_vector_file_free(gs_vector_file *file);

/* Read-only [n, dim] in the file's dtype, valid until the file is freed. An array with one axis
 * is one row. */
GS_API gs_view gs_vector_file_get_rows(const gs_vector_file *file);
/* f32 [n, k] for a ground-truth file that holds distances; otherwise a zeroed view. */
GS_API gs_view gs_vector_file_get_distances(const gs_vector_file *file);
GS_API gs_vector_format gs_vector_file_get_format(const gs_vector_file *file);

typedef struct gs_vector_save_options {
    size_t struct_size;
    gs_vector_format format; /* GS_FORMAT_AUTO: by the extension */
    gs_progress progress;
} gs_vector_save_options;
#define GS_VECTOR_SAVE_OPTIONS_INIT GS_OPTIONS_INIT(gs_vector_save_options)

/* Writes a host view [n, dim] of any strides, and replaces path atomically. .npy keeps the dtype,
 * but for bf16, which becomes f32. The other formats have one dtype each.
 * Errors: GS_ERR_INVALID, with the row and column, for a value that the format cannot hold. */
GS_API GS_NODISCARD gs_status gs_vector_file_save(gs_view rows, const char *path,
                                                  const gs_vector_save_options *options,
                                                  gs_error *err);

GS_END_DECLS
#endif
