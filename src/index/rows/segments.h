/* Making and freeing segments, and giving their rows their numbers. */
#ifndef GS_INDEX_ROWS_SEGMENTS_H
#define GS_INDEX_ROWS_SEGMENTS_H

#include "index/rows/row_reader.h"
#include "index/rows/store.h"

/* Fits a codec, and readies it for the call's device. */
GS_NODISCARD gs_status gs_call_fit_codec(const gs_call *call, const gs_codec_plan *plan,
                                         gs_codec **out, gs_error *err);
/* The same from a codec's stored bytes. */
GS_NODISCARD gs_status gs_call_load_codec(const gs_call *call, gs_row_format format,
                                          const void *data, size_t bytes, gs_codec **out,
                                          gs_error *err);

/* As gs_backend's, for rows of this store. */
GS_NODISCARD gs_status gs_segments_create(const gs_call *call, const gs_codec *codec,
                                          const gs_row_store *store, const int64_t *capacities,
                                          int64_t count, bool with_bits, gs_segment **out,
                                          gs_error *err);
/* The same for the lists' own segments, whose panels go to the store's disk if it has one. */
GS_NODISCARD gs_status gs_list_segments_create(const gs_call *call, const gs_codec *codec,
                                               const gs_row_store *store, const int64_t *capacities,
                                               int64_t count, bool with_bits, gs_segment **out,
                                               gs_error *err);
/* Accepts NULL. */
void gs_segment_free(gs_context *context, gs_segment *segment);
/* Frees the disk space of its codes, if they lie in a working file. They will not be read again. */
void gs_segment_discard_codes(const gs_segment *segment);
/* Numbers a segment's rows in rising order. is_new says that no other thread can see the segment.
 */
GS_NODISCARD bool gs_segment_set_number(gs_row_ref ref, int64_t number, bool is_new);
size_t gs_segment_bytes(const gs_segment *segment);

/* Whether a reader's rows are already in the store, and so keep their numbers. */
static inline bool gs_row_reader_is_in(const gs_row_reader *reader, const gs_row_store *store) {
    return reader->refs && reader->count > 0 &&
           reader->refs->segment->store == gs_row_store_table(store) &&
           reader->refs->segment->store;
}

/* Writes every row, in order, to a new segment. There is at least one. They are either in the
 * store, or else it is empty and the caller's alone, and takes them. */
GS_NODISCARD gs_status gs_segment_from_reader(gs_row_reader *reader, const gs_codec *codec,
                                              gs_row_store *store, gs_segment **out, gs_error *err);
/* Writes every row, in order, over those of a segment that no scan is using. */
GS_NODISCARD gs_status gs_segment_fill(gs_row_reader *reader, gs_segment *segment, gs_error *err);

#endif
