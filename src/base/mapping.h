/* A regular file mapped for reading. */
#ifndef GS_BASE_MAPPING_H
#define GS_BASE_MAPPING_H

#include <gsearch/status.h>
#include <stddef.h>

/* An empty file has no data. */
typedef struct gs_mapping {
    char *data;
    size_t bytes;
} gs_mapping;

GS_NODISCARD gs_status gs_mapping_open(const char *path, gs_mapping *out, gs_error *err);
/* Maps the first bytes of an open file. name is for messages. */
GS_NODISCARD gs_status gs_mapping_create(int fd, size_t bytes, const char *name, gs_mapping *out,
                                         gs_error *err);
/* Gives back the pages of bytes first up to last. Touching them reads the file again. */
void gs_mapping_drop(const gs_mapping *mapping, size_t first, size_t last);
/* Has the system read ahead. Left to itself, it stops doing so for good after a hundred scattered
 * reads, such as a sample's, and then waits for the disk at every page. */
void gs_mapping_expect_order(const gs_mapping *mapping);
void gs_mapping_release(gs_mapping *mapping);

#endif
