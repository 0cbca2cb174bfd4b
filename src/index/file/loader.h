/* An index that is being read from its file. */
#ifndef GS_INDEX_FILE_LOADER_H
#define GS_INDEX_FILE_LOADER_H

#include "index/file/mapping.h"
#include "index/file/source.h"
#include "index/file/staging.h"
#include "index/state.h"

/* It owns what it points to, until that is handed on and the pointer cleared. */
typedef struct gs_loader {
    gs_file_source *source;
    gs_file_mapping *mapping; /* or NULL; the caller's */
    /* In its place, for a card, which reads and checks the whole file and may borrow only the rows.
     */
    gs_file_mapping *row_file;
    gs_index *index;
    int64_t rows, list_count;
    int64_t *sizes;     /* [list_count] */
    const int64_t *ids; /* [rows], in the mapping or in owned_ids */
    void *owned_ids;
    gs_kept_page *pages; /* NULL unless the file is a checkpoint */
    int64_t page_count;
    gs_centroids *centroids;
    gs_inverted_lists *inverted;
} gs_loader;

/* Whether the index will be freed as soon as it is read, and so needs nothing derived. */
static inline bool gs_loader_only_verifies(const gs_loader *loader) {
    return loader->source->verify && !loader->index->disk;
}

/* Reads a whole index. With a mapping the index borrows from it, and the caller hands it over. For
 * a card, the source does not have that mapping. */
GS_NODISCARD gs_status gs_file_load(gs_file_source *source, gs_file_mapping *mapping,
                                    const gs_open_options *options, gs_index **out, gs_error *err);

/* Reads the open section, which must be this one with count items, into a block from gs_alloc. */
GS_NODISCARD gs_status gs_loader_take(gs_loader *loader, gs_section section, int64_t count,
                                      int64_t size, void **out, gs_error *err);

/* Makes the lists from the codec, codes and rows sections. */
GS_NODISCARD gs_status gs_loader_read_lists(gs_loader *loader, gs_error *err);
/* The same from a checkpoint's codec, numbers and terms, and the files that its pages name. */
GS_NODISCARD gs_status gs_loader_read_checkpoint(gs_loader *loader, gs_error *err);

#endif
