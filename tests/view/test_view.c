/* Making, questioning and deriving views. */
#include "expect.h"
#include "view/gemm.h"

static gs_error err;
static gs_view v;
static _Alignas(16) float data[256];

static gs_view strided(int rank, const int64_t *shape, const int64_t *strides) {
    gs_view view;
    ASSERT_OK(gs_view_strided(data, GS_F32, rank, shape, strides, &view, &err));
    return view;
}

static void expect_layout(int rank, const int64_t *shape, const int64_t *strides, int64_t offset) {
    cr_assert_eq(v.rank, rank);
    cr_expect_arr_eq(v.shape, shape, (size_t)rank * sizeof *shape);
    cr_expect_arr_eq(v.strides, strides, (size_t)rank * sizeof *strides);
    cr_expect_eq(v.data, data + offset);
}

static gs_view cube(void) {
    return gs_view_cube(data, GS_F32, 2, 3, 4);
}

Test(view, make_in_either_order) {
    v = cube();
    expect_layout(3, SIZES(2, 3, 4), SIZES(12, 4, 1), 0);
    ASSERT_OK(gs_view_dense(data, GS_F32, 3, SIZES(2, 3, 4), GS_COLUMN_MAJOR, &v, &err));
    expect_layout(3, SIZES(2, 3, 4), SIZES(1, 2, 6), 0);
    ASSERT_OK(gs_view_const_dense(data, GS_F32, 2, SIZES(4, 6), GS_COLUMN_MAJOR, &v, &err));
    expect_layout(2, SIZES(4, 6), SIZES(1, 4), 0);
    cr_expect(v.read_only);
    ASSERT_OK(gs_view_dense(NULL, GS_F32, 2, SIZES(0, 4), GS_ROW_MAJOR, &v, &err));
    EXPECT_INVALID(gs_view_dense(data, GS_F32, 9, NULL, GS_ROW_MAJOR, &v, &err), "rank 9");
    EXPECT_INVALID(gs_view_dense(data, GS_F32, 1, SIZES(-2), GS_ROW_MAJOR, &v, &err), "negative");
    EXPECT_INVALID(gs_view_dense(NULL, GS_F32, 1, SIZES(2), GS_ROW_MAJOR, &v, &err), "NULL");
    EXPECT_INVALID(gs_view_check(gs_view_vector((char *)data + 2, GS_F32, 1), "x", &err),
                   "x: data is not aligned");
    EXPECT_INVALID(gs_view_strided(data, GS_F32, 1, SIZES(3), SIZES(INT64_MIN), &v, &err),
                   "overflow");
    EXPECT_INVALID(gs_view_check(gs_view_vector(data, (gs_dtype)99, 1), "x", &err), "dtype 99");
}

Test(view, read_only_is_inherited_and_refused_as_an_output) {
    ASSERT_OK(gs_view_select(gs_view_const_cube(data, GS_F32, 2, 3, 4), 0, 1, &v, &err));
    ASSERT_OK(gs_view_reshape(v, 2, SIZES(3, 4), &v, &err));
    ASSERT_OK(gs_view_cast_resize(v, GS_F32X4, &v, &err));
    ASSERT_OK(gs_view_broadcast(v, 3, SIZES(1, 3, 1), &v, &err));
    EXPECT_INVALID(gs_view_check_output(v, "out", &err), "read-only");
    ASSERT_OK(gs_view_const_strided(data, GS_F32, 1, SIZES(2), SIZES(3), &v, &err));
    cr_expect(v.read_only);
}

Test(view, counts_and_bytes_check_overflow) {
    int64_t count;
    size_t bytes;
    ASSERT_OK(gs_view_count(cube(), &count, &err));
    ASSERT_OK(gs_view_byte_size(cube(), &bytes, &err));
    cr_expect(count == 24 && bytes == 96);
    EXPECT_INVALID(gs_view_count(gs_view_cube(data, GS_U8, 1L << 30, 1L << 30, 8), &count, &err),
                   "overflows");
    EXPECT_INVALID(gs_view_byte_size(gs_view_vector(data, GS_F64, 1L << 61), &bytes, &err),
                   "overflows");
}

Test(view, sizes_and_layouts_compare) {
    gs_view padded = strided(2, SIZES(2, 3), SIZES(4, 1));
    cr_expect(gs_view_same_size(padded, gs_view_matrix(NULL, GS_I8, 2, 3)));
    cr_expect_not(gs_view_same_layout(padded, gs_view_matrix(data, GS_F32, 2, 3)));
    cr_expect(gs_view_same_layout(padded, padded));
    cr_expect_not(gs_view_same_size(padded, gs_view_cube(data, GS_F32, 2, 3, 1)));
}

Test(view, contiguity) {
    cr_expect(gs_view_is_contiguous(strided(3, SIZES(2, 1, 3), SIZES(3, 99, 1))));
    cr_expect_not(gs_view_is_contiguous(strided(2, SIZES(2, 3), SIZES(1, 2))));
    /* 7 / 2 is 3 in integers, which must not pass for 7 == 2 * 3. */
    cr_expect_not(gs_view_is_contiguous_at(strided(2, SIZES(2, 3), SIZES(7, 2)), 0));
    cr_expect(gs_view_is_contiguous_at(strided(2, SIZES(2, 3), SIZES(6, 2)), 0));
    cr_expect_not(gs_view_is_contiguous_at(strided(2, SIZES(2, 3), SIZES(6, 2)), 1));
    cr_expect_not(gs_view_is_contiguous_at(cube(), 3));
    cr_expect(gs_view_is_consistently_sized(strided(2, SIZES(2, 3), SIZES(7, 2))));
    cr_expect_not(gs_view_is_consistently_sized(strided(2, SIZES(2, 3), SIZES(5, 2))));
    cr_expect_not(gs_view_is_consistently_sized(strided(2, SIZES(2, 3), SIZES(3, 0))));
}

Test(view, transpose_checks_both_dimensions) {
    ASSERT_OK(gs_view_transpose(cube(), 0, 2, &v, &err));
    expect_layout(3, SIZES(4, 3, 2), SIZES(1, 4, 12), 0);
    EXPECT_INVALID(gs_view_transpose(cube(), 0, 3, &v, &err),
                   "transpose: dimension 3 is out of range for shape [2, 3, 4]");
    EXPECT_INVALID(gs_view_transpose(cube(), -1, 0, &v, &err), "dimension -1");
}

Test(view, narrow) {
    ASSERT_OK(gs_view_narrow(cube(), 1, 1, 2, &v, &err));
    expect_layout(3, SIZES(2, 2, 4), SIZES(12, 4, 1), 4);
    ASSERT_OK(gs_view_narrow_outermost(cube(), 1, 1, &v, &err));
    expect_layout(3, SIZES(1, 3, 4), SIZES(12, 4, 1), 12);
    ASSERT_OK(gs_view_narrow(cube(), 2, 4, 0, &v, &err));
    cr_expect_eq(v.shape[2], 0);
    EXPECT_INVALID(gs_view_narrow(cube(), 2, 1, -1, &v, &err), "length -1");
    EXPECT_INVALID(gs_view_narrow(cube(), 2, 3, 2, &v, &err), "dimension 2 of shape [2, 3, 4]");
    EXPECT_INVALID(gs_view_narrow(cube(), 2, 1, INT64_MAX, &v, &err), "narrow");
}

Test(view, select_and_subview) {
    ASSERT_OK(gs_view_select(cube(), 1, 2, &v, &err));
    expect_layout(2, SIZES(2, 4), SIZES(12, 1), 8);
    ASSERT_OK(gs_view_subview(cube(), 2, SIZES(1, 1), &v, &err));
    expect_layout(1, SIZES(4), SIZES(1), 16);
    EXPECT_INVALID(gs_view_select(cube(), 1, 3, &v, &err), "index 3");
    EXPECT_INVALID(gs_view_subview(cube(), 2, SIZES(0, -1), &v, &err), "dimension 1");
    EXPECT_INVALID(gs_view_subview(cube(), 4, SIZES(0, 0, 0, 0), &v, &err), "4 indices");
}

Test(view, reshape_and_broadcast) {
    ASSERT_OK(gs_view_reshape(cube(), 2, SIZES(4, 6), &v, &err));
    expect_layout(2, SIZES(4, 6), SIZES(6, 1), 0);
    EXPECT_INVALID(gs_view_reshape(cube(), 1, SIZES(25), &v, &err), "[2, 3, 4] and [25]");
    EXPECT_INVALID(gs_view_reshape(cube(), 2, SIZES(-4, -6), &v, &err), "negative");
    EXPECT_INVALID(gs_view_reshape(strided(1, SIZES(4), SIZES(2)), 1, SIZES(4), &v, &err),
                   "not contiguous");
    ASSERT_OK(gs_view_broadcast(gs_view_matrix(data, GS_F32, 3, 1), 3, SIZES(2, 3, 5), &v, &err));
    expect_layout(3, SIZES(2, 3, 5), SIZES(0, 1, 0), 0);
    EXPECT_INVALID(gs_view_broadcast(cube(), 3, SIZES(2, 3, 5), &v, &err), "dimension 2");
}

Test(view, upcast_and_downcast) {
    gs_view padded = strided(3, SIZES(2, 3, 4), SIZES(15, 5, 1));
    ASSERT_OK(gs_view_upcast_outer(padded, 4, &v, &err));
    expect_layout(4, SIZES(1, 2, 3, 4), SIZES(30, 15, 5, 1), 0);
    ASSERT_OK(gs_view_upcast_inner(padded, 5, &v, &err));
    expect_layout(5, SIZES(2, 3, 4, 1, 1), SIZES(15, 5, 1, 1, 1), 0);
    ASSERT_OK(gs_view_downcast_inner(v, 3, &v, &err));
    cr_expect(gs_view_same_layout(v, padded));
    ASSERT_OK(gs_view_downcast_outer(padded, 2, &v, &err));
    expect_layout(2, SIZES(6, 4), SIZES(5, 1), 0);
    ASSERT_OK(gs_view_downcast_inner(strided(3, SIZES(2, 3, 4), SIZES(50, 8, 2)), 2, &v, &err));
    expect_layout(2, SIZES(2, 12), SIZES(50, 2), 0);
    EXPECT_INVALID(gs_view_downcast_inner(padded, 2, &v, &err), "not contiguous at dimension 1");
    EXPECT_INVALID(gs_view_downcast_outer(padded, 1, &v, &err), "not contiguous at dimension 1");
    EXPECT_INVALID(gs_view_upcast_outer(padded, 2, &v, &err), "got rank 2");
    EXPECT_INVALID(gs_view_downcast_outer(padded, 0, &v, &err), "got rank 0");
}

Test(view, cast_keeps_the_size) {
    ASSERT_OK(gs_view_cast(cube(), GS_I32, &v, &err));
    cr_expect(v.dtype == GS_I32 && gs_view_same_layout(v, cube()));
    EXPECT_INVALID(gs_view_cast(cube(), GS_F64, &v, &err), "f32 has 4 bytes, but f64 has 8");
}

Test(view, cast_resize_needs_all_four_conditions) {
    ASSERT_OK(gs_view_cast_resize(strided(2, SIZES(3, 8), SIZES(12, 1)), GS_F32X4, &v, &err));
    expect_layout(2, SIZES(3, 2), SIZES(3, 1), 0);
    EXPECT_INVALID(gs_view_cast_resize(gs_view_vector(data + 2, GS_F32, 4), GS_F32X4, &v, &err),
                   "aligned");
    cr_expect(gs_view_can_cast_resize(gs_view_vector(data + 2, GS_F32, 4), GS_F32X2));
    EXPECT_INVALID(gs_view_cast_resize(strided(1, SIZES(4), SIZES(2)), GS_F32X4, &v, &err),
                   "inner stride");
    EXPECT_INVALID(gs_view_cast_resize(strided(1, SIZES(6), SIZES(1)), GS_F32X4, &v, &err),
                   "size of dimension 0");
    EXPECT_INVALID(
        gs_view_cast_resize(strided(3, SIZES(2, 2, 4), SIZES(18, 8, 1)), GS_F32X4, &v, &err),
        "stride of dimension 0");
    cr_expect_not(gs_view_can_cast_resize(cube(), GS_F16));
    ASSERT_OK(gs_view_cast_resize(gs_view_matrix(data, GS_F16, 2, 16), GS_F16X8, &v, &err));
    expect_layout(2, SIZES(2, 2), SIZES(2, 1), 0);
    ASSERT_OK(gs_view_cast_resize(gs_view_vector(data, GS_I8, 12), GS_I32, &v, &err));
    expect_layout(1, SIZES(3), SIZES(1), 0);
}

Test(view, index32_sums_the_offsets_of_all_dimensions) {
    const int64_t half = INT64_C(1) << 30;
    gs_view32 small;
    cr_expect(gs_view_fits_index32(strided(2, SIZES(2, 2), SIZES(half, half - 1))));
    cr_expect_not(gs_view_fits_index32(strided(2, SIZES(2, 2), SIZES(half, half))));
    cr_expect_not(gs_view_fits_index32(strided(2, SIZES(2, 2), SIZES(half, -half))));
    cr_expect_not(gs_view_fits_index32(strided(1, SIZES(4 * half), SIZES(0))));
    EXPECT_INVALID(gs_view_cast_index32(gs_view_matrix(data, GS_U8, 1 << 22, 1024), &small, &err),
                   "past 32 bits");
    ASSERT_OK(gs_view_cast_index32(cube(), &small, &err));
    cr_expect_eq(&GS_AT3_32(float, small, 1, 2, 3), data + 23);
}

Test(view, gemm_arguments_follow_from_the_strides) {
    /* Scores [2 queries, 5 rows] from row-major queries and rows of dim 3, the rows padded to 4. */
    gs_gemm_plan plan = {0};
    gs_view queries = gs_view_matrix(data + 100, GS_F32, 2, 3);
    gs_view scores = gs_view_matrix(data + 200, GS_F32, 2, 5);
    cr_assert(gs_gemm_plan_of(queries, strided(2, SIZES(3, 5), SIZES(1, 4)), scores, &plan));
    cr_expect(plan.m == 5 && plan.n == 2 && plan.k == 3 && plan.c.leading == 5);
    cr_expect(plan.a.data == data && plan.a.transposed && plan.a.leading == 4);
    cr_expect(plan.b.data == queries.data && !plan.b.transposed && plan.b.leading == 3);
    cr_expect_not(gs_gemm_plan_of(queries, strided(2, SIZES(3, 5), SIZES(2, 6)), scores, &plan));
}
