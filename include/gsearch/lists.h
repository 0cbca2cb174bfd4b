/* What one list of an index holds. The rules at the top of index.h apply. */
#ifndef GSEARCH_LISTS_H
#define GSEARCH_LISTS_H

#include <gsearch/index.h>

GS_BEGIN_DECLS

/* Sets size to the rows in a list, and writes the ids of at most capacity of them to the host array
 * ids, in no particular order. Flat and an untrained IVF index have only list 0.
 * Errors: GS_ERR_INVALID for a list that there is not. */
GS_API GS_NODISCARD gs_status gs_index_get_list(const gs_index *index, int64_t list, int64_t *ids,
                                                int64_t capacity, int64_t *size, gs_error *err);

GS_END_DECLS
#endif
