/* Where an index's rows are: its lists, their blocks, and the codec that they share. */
#ifndef GS_INDEX_LAYOUT_H
#define GS_INDEX_LAYOUT_H

#include "backend/segment.h"
#include "index/calibration.h"
#include "index/centroids.h"

/* The most rows in a block that the index makes. It bounds the work of compacting one. */
#define GS_BLOCK_ROWS 262144

/* What the core knows of a segment beyond what a scan needs. */
typedef struct gs_list_block {
    int64_t first;   /* the serial number of its first row within the list; never reused */
    int64_t removed; /* bits set in the segment's skip mask */
} gs_list_block;

typedef struct gs_list {
    gs_segment *segments;  /* [count]; owns the extents and the skip masks */
    gs_list_block *blocks; /* [count], by rising first */
    int64_t count;
    int64_t next_serial;
} gs_list;

typedef struct gs_layout {
    gs_context *context;
    gs_codec *codec;
    /* Off the CPU, the codec that the CPU would have fitted, so that a saved file has the same
     * bytes from any device. The layout owns it. NULL on the CPU. */
    gs_codec *host_codec;
    gs_centroids *centroids; /* NULL: one list, untrained */
    int64_t list_count;
    gs_list *lists;
    gs_segment_list *scan_lists; /* the same lists, as a scan takes them */
    int64_t *sizes;              /* each list's rows, less the removed */
    int64_t rows;                /* their sum */
    size_t list_bytes;           /* held by the lists' blocks */
    bool unchecked;              /* the rows lie in a mapped file, and may hold any bits */
    gs_calibration calibration;
} gs_layout;

/* A row's address, until the next change. */
typedef struct gs_place {
    int32_t list, block;
    int64_t row;
} gs_place;

typedef struct gs_codecs {
    gs_codec *host, *device; /* device is NULL on the CPU */
} gs_codecs;

/* An empty layout, with a list for each centroid. It takes the codecs and the centroids, which may
 * be NULL, even when it fails. */
GS_NODISCARD gs_status gs_layout_create(gs_context *context, gs_codecs codecs,
                                        gs_centroids *centroids, gs_layout **out, gs_error *err);
void gs_layout_free(gs_layout *layout);
/* Appends an extent whose first rows, 1 or more, are written, to a layout that no other thread can
 * see. It takes the extent even when it fails. A borrowed extent may be of any size; keep others
 * to GS_BLOCK_ROWS. */
GS_NODISCARD gs_status gs_layout_attach(gs_layout *layout, int64_t list, gs_extent *extent,
                                        int64_t rows, gs_error *err);
size_t gs_layout_bytes(const gs_layout *layout);

/* The CPU's codec, on any device. */
static inline const gs_codec *gs_layout_host_codec(const gs_layout *layout) {
    return layout->host_codec ? layout->host_codec : layout->codec;
}

static inline gs_slot gs_layout_slot(const gs_layout *layout, gs_place place) {
    return (gs_slot){layout->lists[place.list].segments[place.block].extent, place.row};
}

static inline int64_t gs_mask_words(int64_t rows) {
    return (rows + 63) / 64;
}

/* Gives a layout zeroed arrays for count lists, in one allocation that starts at lists. */
GS_NODISCARD bool gs_layout_allocate(gs_layout *layout, int64_t count);
/* Gives a list room for count blocks, in one allocation that starts at segments. */
GS_NODISCARD bool gs_list_allocate(gs_list *list, int64_t count);
size_t gs_list_bytes(const gs_list *list);
void gs_segment_release(gs_context *context, gs_segment *segment);

#endif
