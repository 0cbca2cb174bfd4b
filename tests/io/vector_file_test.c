/* The public functions for binary vector files. The tests of the program cover bad files. */
#include "base/alloc.h"
#include <criterion/criterion.h>
#include <gsearch/io.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/gsearch-io-XXXXXX";
static gs_error err;

static void enter_folder(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void leave_folder(void) {
    unlink("x");
    unlink("x.npy");
    cr_assert_eq(rmdir(folder), 0, "a file was left behind");
}

TestSuite(vector_file, .init = enter_folder, .fini = leave_folder);

static gs_vector_file *open_bytes(const void *data, size_t bytes, gs_vector_file_options options) {
    gs_vector_file *file;
    options.struct_size = sizeof options;
    cr_assert_eq(gs_vector_file_open_memory(data, bytes, &options, &file, &err), GS_OK, "%s",
                 err.message);
    return file;
}

static float f32_at(gs_view view, int64_t row, int64_t column) {
    return ((const float *)view.data)[row * view.strides[0] + column * view.strides[1]];
}

/* A .npy file of 2 x 3 f32 values, 1 to 6 in the order stored, that start at byte 128. */
static size_t make_npy(char *to, const char *order) {
    const float values[] = {1, 2, 3, 4, 5, 6};
    char dict[128];
    snprintf(dict, sizeof dict, "{'descr': '<f4', 'fortran_order': %s, 'shape': (2, 3)}", order);
    snprintf(to, 129, "\x93NUMPY\1%c\x76%c%-117.117s\n", 0, 0, dict);
    memcpy(to + 128, values, sizeof values);
    return 128 + sizeof values;
}

Test(vector_file, rows_with_a_prefix_are_shown_in_place) {
    const struct {
        int32_t dim;
        float values[2];
    } rows[] = {{2, {1, 2}}, {2, {3, 4}}};
    gs_vector_file *file =
        open_bytes(rows, sizeof rows, (gs_vector_file_options){.format = GS_FORMAT_FVECS});
    gs_view view = gs_vector_file_get_rows(file);
    cr_expect(view.data == rows[0].values && view.read_only);
    cr_expect(view.shape[0] == 2 && view.shape[1] == 2 && view.strides[0] == 3);
    cr_expect_eq(f32_at(view, 1, 0), 3);
    cr_expect_not(gs_view_is_given(gs_vector_file_get_distances(file)));
    gs_vector_file_free(file);
}

Test(vector_file, fortran_order_is_a_transposed_view) {
    _Alignas(8) char bytes[256];
    gs_vector_file *file = open_bytes(bytes, make_npy(bytes, "True"), (gs_vector_file_options){0});
    gs_view view = gs_vector_file_get_rows(file);
    cr_expect_eq(gs_vector_file_get_format(file), GS_FORMAT_NPY);
    cr_expect_eq(view.data, bytes + 128);
    cr_expect(f32_at(view, 0, 1) == 3 && f32_at(view, 1, 0) == 2);
    gs_vector_file_free(file);
}

Test(vector_file, unaligned_rows_are_copied_and_each_allocation_may_fail) {
    _Alignas(8) char bytes[256];
    size_t size = make_npy(bytes + 1, "False");
    int64_t live = gs_alloc_live_blocks(), failures = 0;
    gs_vector_file *file;
    for (;; failures++) {
        gs_alloc_fail_after(failures);
        gs_status status = gs_vector_file_open_memory(bytes + 1, size, NULL, &file, &err);
        if (!gs_alloc_has_failed()) break;
        cr_assert(status == GS_ERR_NOMEM && !file && gs_alloc_live_blocks() == live);
    }
    gs_alloc_fail_after(-1);
    cr_expect_gt(failures, 0);
    gs_view view = gs_vector_file_get_rows(file);
    cr_assert_eq(gs_view_check(view, "rows", NULL), GS_OK);
    cr_expect_eq(f32_at(view, 1, 2), 6);
    gs_vector_file_free(file);
}

Test(vector_file, bytes_after_an_array_are_counted_or_refused) {
    _Alignas(8) char bytes[256] = {0};
    size_t size = make_npy(bytes, "False") + 5, trailing;
    gs_vector_file *file;
    cr_expect_eq(gs_vector_file_open_memory(bytes, size, NULL, &file, &err), GS_ERR_FORMAT);
    gs_vector_file_free(
        open_bytes(bytes, size, (gs_vector_file_options){.trailing_bytes = &trailing}));
    cr_expect_eq(trailing, 5);
}

Test(vector_file, ground_truth_has_distances_after_all_its_ids) {
    const struct {
        int32_t rows, k, ids[4];
        float distances[4];
    } truth = {2, 2, {7, 8, 9, 10}, {0.5f, 1, 2, 4}};
    gs_vector_file *file =
        open_bytes(&truth, sizeof truth, (gs_vector_file_options){.max_rows = 1});
    gs_view ids = gs_vector_file_get_rows(file), distances = gs_vector_file_get_distances(file);
    cr_expect(ids.data == truth.ids && ids.dtype == GS_I32 && ids.shape[0] == 1);
    cr_expect(distances.shape[0] == 1 && f32_at(distances, 0, 1) == 1);
    gs_vector_file_free(file);
}

Test(vector_file, every_format_saves_a_strided_view) {
    const double columns[] = {1, 4, 2, 5, 3, 100};
    gs_view rows;
    cr_assert_eq(gs_view_transpose(gs_view_const_matrix(columns, GS_F64, 3, 2), 0, 1, &rows, NULL),
                 GS_OK);
    for (gs_vector_format format = GS_FORMAT_FVECS; format <= GS_FORMAT_NPY; format++) {
        gs_vector_format parsed;
        cr_assert_eq(gs_vector_format_parse(gs_vector_format_name(format), &parsed, NULL), GS_OK);
        gs_vector_save_options save = {.struct_size = sizeof save, .format = parsed};
        gs_vector_file_options open = {.struct_size = sizeof open, .format = format};
        gs_vector_file *file;
        cr_assert_eq(gs_vector_file_save(rows, "x", &save, &err), GS_OK, "%s", err.message);
        cr_assert_eq(gs_vector_file_open("x", &open, &file, &err), GS_OK, "%s", err.message);
        gs_view view = gs_vector_file_get_rows(file);
        int64_t at = view.strides[0] + 2;
        double last = view.dtype == GS_F64   ? ((double *)view.data)[at]
                      : view.dtype == GS_F32 ? f32_at(view, 1, 2)
                      : view.dtype == GS_I32 ? (double)((int32_t *)view.data)[at]
                                             : (double)((uint8_t *)view.data)[at];
        cr_expect(view.shape[0] == 2 && view.shape[1] == 3 && last == 100);
        gs_vector_file_free(file);
    }
}

static bool stop(void *user, const char *stage, int64_t done, int64_t total) {
    (void)user, (void)stage, (void)done, (void)total;
    return false;
}

Test(vector_file, a_failed_save_writes_nothing) {
    float values[] = {1, NAN};
    gs_view good = gs_view_matrix(values, GS_F32, 1, 1), bad = gs_view_matrix(values, GS_F32, 2, 1);
    gs_vector_save_options cancel = {.struct_size = sizeof cancel, .progress = {.report = stop}};
    cr_expect_eq(gs_vector_file_save(good, "x.npy", &cancel, &err), GS_ERR_CANCELLED);
    cr_expect_eq(gs_vector_file_save(good, "x", NULL, &err), GS_ERR_INVALID);
    cr_expect_eq(gs_vector_file_save(bad, "x.npy", NULL, &err), GS_ERR_INVALID);
    cr_expect(strstr(err.message, "row 1, column 0"), "%s", err.message);
    gs_vector_file *file;
    cr_expect_eq(gs_vector_file_open("x.npy", NULL, &file, &err), GS_ERR_IO);
}
