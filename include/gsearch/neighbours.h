/* The nearest-neighbour graph of an index's own rows. The rules at the top of index.h apply.
 *
 * rows is the ids [n] whose neighbours are wanted: those of gs_index_get_ids for the whole graph,
 * or a part of them at a time. A row is never its own neighbour, but a copy of it under another id
 * is. options are those of a search, and its filters choose among the neighbours.
 *
 * Threads: the rows are searched for in blocks, so a change made meanwhile shows in the later ones.
 * Errors:  those of the search, and GS_ERR_NOT_FOUND for an unknown id. */
#ifndef GSEARCH_NEIGHBOURS_H
#define GSEARCH_NEIGHBOURS_H

#include <gsearch/search.h>

GS_BEGIN_DECLS

/* Finds the k best other rows for each row. The outputs are those of gs_index_search, [n, k]. */
GS_API GS_NODISCARD gs_status gs_index_knn_graph(const gs_index *index, gs_view rows,
                                                 const gs_search_options *options,
                                                 gs_view distances, gs_view ids, gs_error *err);

/* Finds the other rows that are within radius of each row. Release the result after success. */
GS_API GS_NODISCARD gs_status gs_index_range_graph(const gs_index *index, gs_view rows,
                                                   float radius, const gs_search_options *options,
                                                   gs_range_result *out, gs_error *err);

GS_END_DECLS
#endif
