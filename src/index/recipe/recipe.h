/* An index's own metric and transform: their text, their constants and what runs them.
 *
 * An index holds a recipe from its creation, and a fitted transform from its first train or add.
 * Neither ever changes, so any number of threads may use them. Under an expression the back end
 * sees an l2 index, which is how rows are stored and lists are chosen; only the scans differ. */
#ifndef GS_INDEX_RECIPE_RECIPE_H
#define GS_INDEX_RECIPE_RECIPE_H

#include "backend/backend.h"
#include <gsearch/expr.h>

GS_BEGIN_DECLS

typedef struct gs_measure gs_measure;
typedef struct gs_transform gs_transform;

typedef struct gs_recipe {
    int64_t dim, stored_dim; /* the width before and after the transform */
    gs_metric metric;        /* as gs_index_info reports it */
    gs_metric stored_metric; /* for gs_row_format */
    char *metric_text;       /* never NULL */
    char *transform_text;    /* NULL for none */
    bool needs_fit;          /* the transform learns from rows */
    gs_named_view *constants;
    int constant_count;
    gs_measure *measure; /* NULL unless the metric is GS_METRIC_EXPRESSION */
} gs_recipe;

/* Reads dim, metric, metric_text, transform and the constants, and checks all but dim. */
GS_NODISCARD gs_status gs_recipe_create(const gs_index_options *options, gs_recipe **out,
                                        gs_error *err);
void gs_recipe_free(gs_recipe *recipe);

/* True if options.metric alone says it all, so that a file need not hold the recipe. */
static inline bool gs_recipe_is_plain(const gs_recipe *recipe) {
    return !recipe->measure && !recipe->transform_text;
}

/* Makes the transform of a recipe that has one. rows, [n, dim] of any vector dtype on any device,
 * is read only if the recipe needs a fit. The result does not refer to the recipe.
 * Errors: GS_ERR_INVALID for a value that is not finite, or for too few rows. */
GS_NODISCARD gs_status gs_transform_fit(const gs_recipe *recipe, const gs_call *call, gs_view rows,
                                        const gs_progress *progress, gs_transform **out,
                                        gs_error *err);
void gs_transform_free(gs_transform *transform);

/* Transforms rows, [n, dim] of any vector dtype on any device, into out, f32 [n, stored_dim], on
 * out's device. Admit the rows before, to name a bad input column, and after. */
GS_NODISCARD gs_status gs_transform_apply(const gs_transform *transform, const gs_call *call,
                                          gs_view rows, gs_view out, gs_error *err);

/* A recipe and its transform, which may be NULL, as bytes from gs_alloc. Two indexes whose bytes
 * are equal store and measure rows alike. */
GS_NODISCARD gs_status gs_recipe_to_bytes(const gs_recipe *recipe, const gs_transform *transform,
                                          void **data, size_t *bytes, gs_error *err);
/* The bytes may be damaged: GS_ERR_FORMAT. transform receives NULL if there is none or it awaits
 * its fit. */
GS_NODISCARD gs_status gs_recipe_from_bytes(const void *data, size_t bytes, gs_recipe **recipe,
                                            gs_transform **transform, gs_error *err);

/* gs_backend's scan and scan_range under an expression, on any back end. The queries may also be on
 * the host. Smallest is best. NaN ranks after every number, and is within no radius. */
GS_NODISCARD gs_status gs_measure_scan(const gs_measure *measure, const gs_call *call,
                                       const gs_scan_job *job, gs_view distances, gs_view ids,
                                       gs_error *err);
GS_NODISCARD gs_status gs_measure_scan_range(const gs_measure *measure, const gs_call *call,
                                             const gs_scan_job *job, float radius,
                                             int64_t max_results, gs_range_result *out,
                                             gs_error *err);

GS_END_DECLS
#endif
