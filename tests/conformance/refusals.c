/* Values that have no right answer are refused by name, and change nothing. */
#include "check.h"

#include <math.h>

enum { DIM = 12, BAD_ROW = 17, BAD_COLUMN = 5 };

static subject *small_subject(gs_index_options options) {
    return subject_of(options, matrix_random(NORMAL, 40, DIM), NO_IDS);
}

/* Only the first fault in row order is to be named, so a later row has one too. */
static gs_view rows_with(float value, staging how) {
    matrix rows = matrix_random(NORMAL, 30, DIM);
    matrix_row(rows, BAD_ROW)[BAD_COLUMN] = matrix_row(rows, 29)[0] = value;
    return stage_input(rows, how);
}

static gs_status try_search(const subject *s, gs_view queries) {
    staged distances = stage_output(queries.shape[0], 3, GS_F32, (staging){0});
    staged ids = stage_output(queries.shape[0], 3, GS_I64, (staging){0});
    return gs_index_search(s->index, queries, NULL, distances.view, ids.view, &trial.err);
}

static void require_refused(const subject *s, gs_view rows, const char *words) {
    gs_add_options replacing = GS_ADD_OPTIONS_INIT;
    replacing.ids = ids_view(ids_counting(0, 1, rows.shape[0]));
    gs_range_result range;
    REQUIRE_ERROR(gs_index_add(s->index, rows, NULL, &trial.err), GS_ERR_INVALID, "row 17", words);
    REQUIRE_ERROR(gs_index_upsert(s->index, rows, &replacing, &trial.err), GS_ERR_INVALID, "row 17",
                  words);
    REQUIRE_ERROR(try_search(s, rows), GS_ERR_INVALID, "row 17", words);
    REQUIRE_ERROR(gs_index_range_search(s->index, rows, 1, NULL, &range, &trial.err),
                  GS_ERR_INVALID, "row 17", words);
    subject_require_contents(s);
}

CHECK(refusals, nan_and_infinity) {
    const float values[] = {NAN, INFINITY, -INFINITY};
    const gs_dtype dtypes[] = {GS_F32, GS_F16, GS_BF16, GS_F64};
    for (int64_t format = 0; format < FORMAT_COUNT; format++) {
        trial_note("format %" PRId64, format);
        subject *s = small_subject(format_options(kind, format));
        staging how = staging_random();
        how.dtype = RANDOM_OF(dtypes);
        require_refused(s, rows_with(RANDOM_OF(values), how), "column 5");
    }
}

CHECK(refusals, value_past_the_limit_of_any_storage) {
    for (int64_t i = 0; i < COUNT_OF(STORAGES); i++) {
        subject *s = small_subject((gs_index_options){.kind = kind, .storage = STORAGES[i]});
        gs_view rows = rows_with(i % 2 ? 1e20f : -1e20f, (staging){.on_device = true});
        require_refused(s, rows, "column 5");
        REQUIRE_ERROR(gs_index_add(s->index, rows, NULL, &trial.err), GS_ERR_INVALID,
                      STORAGES[i] == GS_F16 ? "65504" : "1e+15");
    }
}

CHECK(refusals, value_past_f16_is_refused_as_a_row_but_not_as_a_query) {
    subject *s = small_subject((gs_index_options){.kind = kind, .storage = GS_F16});
    gs_view rows = rows_with(70000, (staging){0});
    REQUIRE_ERROR(gs_index_add(s->index, rows, NULL, &trial.err), GS_ERR_INVALID, "row 17",
                  "65504");
    subject_require_contents(s);
    search_best(s, matrix_scale(matrix_random(NORMAL, 2, DIM), 1, 70000), 5);
}

CHECK(refusals, double_past_the_range_of_f32) {
    subject *s = small_subject((gs_index_options){.kind = kind});
    gs_view rows = rows_with(0, (staging){.dtype = GS_F64});
    ((double *)rows.data)[BAD_ROW * DIM + BAD_COLUMN] = 1e300;
    require_refused(s, rows, "column 5");
}

CHECK(refusals, zero_row_under_cosine) {
    for (int64_t i = 0; i < COUNT_OF(STORAGES); i++) {
        subject *s = small_subject(
            (gs_index_options){.kind = kind, .metric = GS_METRIC_COSINE, .storage = STORAGES[i]});
        matrix rows = matrix_random(NORMAL, 30, DIM);
        matrix_scale(matrix_slice(rows, BAD_ROW, 1), 0, 0);
        require_refused(s, stage_input(rows, (staging){.on_device = i % 2}), "cosine");
    }
}

/* The fault lies past any one block of work, so that rows before it may already be written. */
CHECK(refusals, fault_in_the_last_row_of_a_large_add) {
    subject *s = small_subject((gs_index_options){.kind = kind});
    matrix rows = matrix_random(NORMAL, scaled(200000, 1000), DIM);
    matrix_row(rows, rows.rows - 1)[DIM - 1] = NAN;
    REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), NULL, &trial.err), GS_ERR_INVALID,
                  "column 11");
    subject_add(s, matrix_random(NORMAL, 5, DIM), NO_IDS);
    subject_require_contents(s);
    search_best(s, matrix_slice(rows, 0, 3), 50);
}

CHECK(refusals, wrong_dim) {
    subject *s = small_subject((gs_index_options){.kind = kind});
    gs_view rows = matrix_view(matrix_random(NORMAL, 2, DIM + 1));
    REQUIRE_ERROR(gs_index_add(s->index, rows, NULL, &trial.err), GS_ERR_INVALID, "13", "12");
    REQUIRE_ERROR(try_search(s, rows), GS_ERR_INVALID, "13", "12");
}
