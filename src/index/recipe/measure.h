/* A metric that is an expression. */
#ifndef GS_INDEX_RECIPE_MEASURE_H
#define GS_INDEX_RECIPE_MEASURE_H

#include "index/recipe/formula.h"

struct gs_measure {
    gs_graph *graph;
    gs_batch rows, queries;
    gs_expr values; /* [rows, queries] */
    int64_t dim;
    int64_t pair_bytes; /* intermediate values, for one row and one query */
};

GS_NODISCARD gs_status gs_measure_create(const gs_recipe *recipe, gs_measure **out, gs_error *err);
void gs_measure_free(gs_measure *measure);

/* The buffers and the extents of a measure's program. */
enum { GS_MEASURE_ROWS, GS_MEASURE_QUERIES, GS_MEASURE_VALUES };

/* Plans for at most this many rows and queries, both dense. Query q's value for row r goes to
 * element q * rows + r. The buffers' data and the extents are for the caller to set. */
GS_NODISCARD gs_status gs_measure_plan(const gs_measure *measure, int64_t rows, int64_t queries,
                                       gs_program *out, gs_error *err);

#endif
