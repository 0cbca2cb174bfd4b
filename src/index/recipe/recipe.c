/* Reading a recipe from an index's options. */
#include "base/alloc.h"
#include "base/error.h"
#include "expr/text.h"
#include "index/recipe/measure.h"
#include "index/recipe/transform.h"
#include "tensor/call.h"
#include "tensor/devices.h"
#include "view/view.h"
#include <math.h>
#include <string.h>

static gs_status copy_text(const char *name, const char *text, char **out, gs_error *err) {
    size_t length = strnlen(text, GS_MAX_EXPRESSION_LENGTH + 1);
    if (length > GS_MAX_EXPRESSION_LENGTH)
        return gs_fail(err, GS_ERR_LIMIT, "%s: the text is longer than the limit of %d bytes", name,
                       GS_MAX_EXPRESSION_LENGTH);
    *out = gs_text_copy(text, length);
    return *out ? GS_OK : gs_fail_nomem(err, name);
}

static gs_status read_metric(gs_recipe *recipe, const gs_index_options *options, gs_error *err) {
    const char *text = options->metric_text;
    if (!text && (unsigned)options->metric >= GS_METRIC_EXPRESSION)
        return gs_fail(err, GS_ERR_INVALID,
                       "metric: got %d, expected l2, ip or cosine, or else a metric_text",
                       (int)options->metric);
    if (!text) text = gs_metric_name(options->metric);
    recipe->metric = GS_METRIC_L2;
    while (recipe->metric < GS_METRIC_EXPRESSION &&
           strcmp(text, gs_metric_name(recipe->metric)) != 0)
        recipe->metric++;
    recipe->stored_metric = recipe->metric == GS_METRIC_EXPRESSION ? GS_METRIC_L2 : recipe->metric;
    if (options->metric != GS_METRIC_L2 && options->metric != recipe->metric)
        return gs_fail(err, GS_ERR_INVALID, "metric: is %s, but metric_text is \"%.64s\"",
                       gs_metric_name(options->metric), text);
    return copy_text("metric", text, &recipe->metric_text, err);
}

static gs_status check_constant(const gs_recipe *recipe, gs_named_view given, gs_error *err) {
    const char *name = given.name ? given.name : "";
    if (!gs_is_name(name) || gs_formula_mentions("q x dim", name))
        return gs_fail(err, GS_ERR_INVALID,
                       "\"%.64s\" cannot be a name: use up to %d letters, digits and underscores, "
                       "other than q, x and dim",
                       name, GS_MAX_NAME_LENGTH);
    for (int i = 0; i < recipe->constant_count; i++)
        if (strcmp(recipe->constants[i].name, name) == 0)
            return gs_fail(err, GS_ERR_INVALID, "\"%s\" is given twice", name);
    gs_status status = gs_view_check(given.view, name, err);
    if (status == GS_OK && !gs_dtype_is_scalar(given.view.dtype))
        return gs_fail(err, GS_ERR_INVALID, "%s: cannot be %s", name,
                       gs_dtype_name(given.view.dtype));
    return status;
}

/* Floats become f32, so that NumPy's default dtype does not make the whole metric f64. */
static gs_status copy_constant(gs_recipe *recipe, gs_named_view given, gs_error *err) {
    const gs_dtype dtype = gs_dtype_is_float(given.view.dtype) ? GS_F32 : GS_I64;
    const int64_t count = gs_view_elements(given.view);
    gs_named_view *own = &recipe->constants[recipe->constant_count++];
    own->name = gs_text_copy(given.name, strlen(given.name));
    own->view = gs_view_dense_like(gs_view_on(given.view, (gs_device){0}),
                                   gs_alloc(count, gs_dtype_size(dtype)), dtype);
    if (!own->name || !own->view.data) return gs_fail_nomem(err, "a constant");
    gs_status status = gs_call_copy(&(gs_call){.threads = 1}, given.view, own->view, err);
    own->view.read_only = true;
    for (int64_t i = 0; status == GS_OK && dtype == GS_F32 && i < count; i++)
        if (!isfinite(((const float *)own->view.data)[i]))
            return gs_fail(err, GS_ERR_INVALID, "%s: value %" PRId64 " is NaN or infinite in f32",
                           given.name, i);
    return status;
}

static gs_status read_constants(gs_recipe *recipe, const gs_index_options *options, gs_error *err) {
    const int count = options->constant_count;
    if (count < 0 || (count > 0 && !options->constants))
        return gs_fail(err, GS_ERR_INVALID, "the list is NULL, or its count is negative");
    if (count > GS_MAX_CONSTANTS)
        return gs_fail(err, GS_ERR_LIMIT, "got %d, and the limit is %d", count, GS_MAX_CONSTANTS);
    if (count == 0) return GS_OK;
    recipe->constants = gs_alloc_zeroed(count, sizeof *recipe->constants);
    if (!recipe->constants) return gs_fail_nomem(err, "constants");
    int64_t room = GS_MAX_CONSTANT_VALUES;
    for (int i = 0; i < count; i++) {
        gs_status status = check_constant(recipe, options->constants[i], err);
        if (status != GS_OK) return status;
        room -= gs_view_elements(options->constants[i].view);
        if (room < 0)
            return gs_fail(err, GS_ERR_LIMIT, "they may hold %d values in all",
                           GS_MAX_CONSTANT_VALUES);
        status = copy_constant(recipe, options->constants[i], err);
        if (status != GS_OK) return status;
    }
    return GS_OK;
}

static gs_status read_transform(gs_recipe *recipe, const char *text, gs_error *err) {
    if (!text || !*text) return GS_OK;
    gs_transform *trial = NULL;
    gs_status status = copy_text("transform", text, &recipe->transform_text, err);
    if (status == GS_OK) status = gs_transform_compile(recipe, &trial, err);
    if (status != GS_OK) return status;
    recipe->stored_dim = trial->stored_dim;
    recipe->needs_fit = trial->lesson_count > 0;
    gs_transform_free(trial);
    return GS_OK;
}

static gs_status check_constants_are_used(const gs_recipe *recipe, gs_error *err) {
    for (int i = 0; i < recipe->constant_count; i++) {
        const char *name = recipe->constants[i].name;
        if (!gs_formula_mentions(recipe->metric_text, name) &&
            !gs_formula_mentions(recipe->transform_text, name))
            return gs_fail(err, GS_ERR_INVALID,
                           "constants: neither the metric nor the transform uses \"%s\"", name);
    }
    return GS_OK;
}

gs_status gs_recipe_create(const gs_index_options *options, gs_recipe **out, gs_error *err) {
    gs_recipe *recipe = gs_alloc_zeroed(1, sizeof *recipe);
    if (!recipe) return gs_fail_nomem(err, "an index");
    recipe->dim = recipe->stored_dim = options->dim;
    gs_status status = read_metric(recipe, options, err);
    if (status == GS_OK)
        status = gs_error_blame(read_constants(recipe, options, err), "constants", err);
    if (status == GS_OK) status = read_transform(recipe, options->transform, err);
    if (status == GS_OK && recipe->metric == GS_METRIC_EXPRESSION)
        status = gs_measure_create(recipe, &recipe->measure, err);
    if (status == GS_OK) status = check_constants_are_used(recipe, err);
    if (status == GS_OK)
        *out = recipe;
    else
        gs_recipe_free(recipe);
    return status;
}

void gs_recipe_free(gs_recipe *recipe) {
    if (!recipe) return;
    for (int i = 0; i < recipe->constant_count; i++) {
        gs_release((void *)recipe->constants[i].name);
        gs_release(recipe->constants[i].view.data);
    }
    gs_release(recipe->constants);
    gs_release(recipe->metric_text);
    gs_release(recipe->transform_text);
    gs_measure_free(recipe->measure);
    gs_release(recipe);
}
