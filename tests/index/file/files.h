/* Index files for checks. The trial owns whatever these return. */
#ifndef GS_TESTS_INDEX_FILE_FILES_H
#define GS_TESTS_INDEX_FILE_FILES_H

#include "conformance/check.h"
#include "frames.h"

typedef enum way { FROM_PATH, FROM_STREAM, MAPPED, WAY_COUNT } way;

image image_of(const gs_index *index);
image image_of_file(const char *path);
image image_copy(image file);
void image_store(image file, const char *path);
/* A copy with the bytes from start up to end replaced, and its checksums recomputed. */
image image_splice(image file, size_t start, size_t end, image inserted);
void require_same_image(image got, image wanted);

/* Loads on the trial's device, or on the CPU if mapped. path is overwritten, unless streaming. */
gs_status image_load(image file, way how, const char *path, gs_index **out);
gs_index *image_open(image file, way how);

/* On the trial's device, unless the options name one. */
gs_index *index_created(gs_index_options options);
/* An index with a past: several adds with labels, removals and, for IVF, the caller's queries. */
subject *subject_with_past(gs_index_options options, matrix rows);
/* Requires the same settings, rows, labels and answers. */
void require_same_index(const gs_index *got, const gs_index *wanted, matrix queries);

#endif
