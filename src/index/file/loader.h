/* An index that is being read from its file. */
#ifndef GS_INDEX_FILE_LOADER_H
#define GS_INDEX_FILE_LOADER_H

#include "base/error.h"
#include "index/file/source.h"
#include "index/file/staging.h"
#include "index/state.h"

#define gs_fail_damaged(err, ...)                                                                  \
    gs_fail(err, GS_ERR_FORMAT, "the index file is damaged: " __VA_ARGS__)

/* What a mapped index borrows from. */
typedef struct gs_mapping {
    void *data;
    size_t bytes;
    uint8_t *rebuilt_codes; /* in place of the file's, when those have another layout */
} gs_mapping;

/* It owns what it points to, until that is handed on and the pointer cleared. */
typedef struct gs_loader {
    gs_source *source;
    gs_mapping *mapping; /* or NULL; the caller's */
    gs_index *index;
    int64_t rows, list_count;
    int64_t *sizes;     /* [list_count] */
    const int64_t *ids; /* [rows], in the mapping or in owned_ids */
    void *owned_ids;
    gs_centroids *centroids;
    gs_layout *layout;
} gs_loader;

/* Reads a whole index. With a mapping the index borrows from it, and the caller hands it over. */
GS_NODISCARD gs_status gs_file_load(gs_source *source, gs_mapping *mapping,
                                    const gs_open_options *options, gs_index **out, gs_error *err);

/* Makes the layout from the codec, codes and rows sections. */
GS_NODISCARD gs_status gs_loader_read_layout(gs_loader *loader, gs_error *err);

/* Admits rows on the host, dense f32 [n, dim], which are those of a section from first on. */
GS_NODISCARD gs_status gs_loader_admit(const gs_loader *loader, gs_row_format format, gs_view rows,
                                       int64_t first, gs_section section, gs_error *err);

#endif
