/* What the codes in a FAISS file stand for, so that a refusal can name it. Each gives NULL for a
 * code that it does not know. */
#ifndef GS_IO_FAISS_NAMES_H
#define GS_IO_FAISS_NAMES_H

#include <stdint.h>

/* These three take four bytes. */
const char *gs_faiss_index_name(const char *code);
const char *gs_faiss_transform_name(const char *code);
const char *gs_faiss_lists_name(const char *code);
const char *gs_faiss_metric_name(int64_t metric);
const char *gs_faiss_quantizer_name(int64_t type);

#endif
