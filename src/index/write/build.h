/* Building whole new lists beside those that searches are using. */
#ifndef GS_INDEX_WRITE_BUILD_H
#define GS_INDEX_WRITE_BUILD_H

#include "index/state.h"

/* An IVF index trains itself once it has this many rows a list. */
#define GS_TRAINING_ROWS_A_LIST 32

/* The number of lists that suits this many rows. */
int64_t gs_lists_for(int64_t rows);

/* What a codec is fitted to, for this many rows in this many lists. */
gs_codec_plan gs_codec_plan_for(gs_row_format format, gs_view sample, int64_t rows, int64_t lists);

/* Runs k-means over a sample of the readers, which hold at least as many rows as values, a host
 * matrix. That is cut short if they have too few distinct rows. sizes, which may be NULL, receives
 * about how many rows of the sample each centroid wins. */
GS_NODISCARD gs_status gs_cluster(const gs_index *index, gs_row_reader *readers, int reader_count,
                                  gs_view *values, int64_t *sizes, gs_error *err);
GS_NODISCARD gs_status gs_train_centroids(const gs_index *index, gs_row_reader *readers,
                                          int reader_count, int64_t lists, gs_centroids **out,
                                          gs_error *err);
/* Copies the lists' centroids, if it has any, from the device of home to that of call. */
GS_NODISCARD gs_status gs_copy_centroids(const gs_inverted_lists *inverted, const gs_call *home,
                                         const gs_call *call, gs_centroids **out, gs_error *err);

/* Fits a codec to the readers and encodes them, with no calibration. A reader with no lists goes to
 * the nearest centroids. It takes the centroids, which may be NULL, even when it fails. With a
 * model, the codec is copied from that. */
GS_NODISCARD gs_status gs_inverted_lists_build(const gs_index *index, gs_row_reader *readers,
                                               int reader_count, gs_centroids *centroids,
                                               const gs_inverted_lists *model,
                                               gs_inverted_lists **out, gs_error *err);

/* Gives a reader the nearest lists, in an array that the caller releases, unless it has lists. */
GS_NODISCARD gs_status gs_assign_lists(const gs_centroids *centroids, gs_row_reader *reader,
                                       int64_t **owned, gs_error *err);

/* Call it with each new codec of an index's lists, before they have a segment. placement.c decides
 * which codes a card keeps. */
static inline void gs_place_codes(const gs_index *index, gs_codec *codec) {
    if (index->bit_codes_only) index->call.context->backend->keep_only_bit_codes(codec);
}

#endif
