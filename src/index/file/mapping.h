/* The file behind a mapped index. */
#ifndef GS_INDEX_FILE_MAPPING_H
#define GS_INDEX_FILE_MAPPING_H

#include <gsearch/index.h>

typedef struct gs_file_mapping {
    void *data;
    size_t bytes;
    uint8_t *rebuilt_codes; /* in place of the file's, when those have another layout */
} gs_file_mapping;

GS_NODISCARD gs_status gs_file_mapping_create(int fd, size_t bytes, gs_file_mapping **out,
                                              gs_error *err);
void gs_file_mapping_free(gs_file_mapping *mapping);

/* Compares every checksum of a mapped index's file, and does nothing for another index. Call it
 * before its rows go into a new index or file, which would vouch for any damage in them. */
GS_NODISCARD gs_status gs_index_check_mapping(const gs_index *index, gs_error *err);

#endif
