/* Element access, with its assertions on whatever the build. */
#undef NDEBUG
#include "expect.h"
#include <signal.h>
#include <stdio.h>

static gs_error err;
static int32_t data[24];

Test(element, indices_and_flat_numbers_follow_the_strides) {
    gs_view view;
    ASSERT_OK(gs_view_strided(data + 5, GS_I32, 2, SIZES(2, 3), SIZES(-5, 2), &view, &err));
    cr_expect_eq(&GS_AT2(int32_t, view, 1, 2), data + 4);
    cr_expect_eq(&GS_AT(int32_t, view, SIZES(0, 1)), data + 7);
    cr_expect_eq(&GS_AT_FLAT(int32_t, view, 4), data + 2);
    void *address;
    ASSERT_OK(gs_view_element(view, SIZES(1, 0), &address, &err));
    cr_expect_eq(address, data);
    EXPECT_INVALID(gs_view_element(view, SIZES(1, -1), &address, &err), "index -1");
    EXPECT_INVALID(gs_view_element(view, SIZES(2, 0), &address, &err), "dimension 0");
}

Test(element, each_rank_has_its_macro_in_both_widths) {
    gs_view line = gs_view_vector(data, GS_I32, 5), cube = gs_view_cube(data, GS_I32, 2, 3, 4);
    cr_expect_eq(&GS_AT1(int32_t, line, 3), data + 3);
    cr_expect_eq(&GS_AT3(int32_t, cube, 1, 0, 2), data + 14);
    gs_view32 small;
    ASSERT_OK(gs_view_cast_index32(line, &small, &err));
    cr_expect_eq(&GS_AT1_32(int32_t, small, 3), data + 3);
    ASSERT_OK(gs_view_cast_index32(gs_view_matrix(data, GS_I32, 4, 6), &small, &err));
    cr_expect_eq(&GS_AT2_32(int32_t, small, 2, 1), data + 13);
}

Test(element, offsets_pass_32_bits) {
    gs_view view = gs_view_matrix(data, GS_F32, 5000000, 1000);
    const int64_t last[GS_MAX_RANK] = {4999999, 999};
    cr_expect_eq(gs_view_offset(&view, last), INT64_C(4999999999));
}

static gs_view matrix;

static void set_up_to_abort(void) {
    matrix = gs_view_matrix(data + 8, GS_I32, 2, 3);
    cr_assert(freopen("/dev/null", "w", stderr));
}

Test(element, a_negative_index_asserts, .init = set_up_to_abort, .signal = SIGABRT) {
    GS_AT2(int32_t, matrix, 1, -1) = 1;
}

Test(element, an_index_past_the_end_asserts, .init = set_up_to_abort, .signal = SIGABRT) {
    GS_AT2(int32_t, matrix, 0, 3) = 1;
}

Test(element, a_flat_number_past_the_end_asserts, .init = set_up_to_abort, .signal = SIGABRT) {
    GS_AT_FLAT(int32_t, matrix, 6) = 1;
}

Test(element, a_type_of_another_size_asserts, .init = set_up_to_abort, .signal = SIGABRT) {
    GS_AT2(int8_t, matrix, 0, 0) = 1;
}
