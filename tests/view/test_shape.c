/* Arithmetic on lists of sizes. */
#include "expect.h"

static gs_error err;
static int64_t n;
static const int64_t shape[] = {2, 3, 5, 7};

#define EXPECT_COUNT(call, wanted)                                                                 \
    do {                                                                                           \
        ASSERT_OK(call);                                                                           \
        cr_expect_eq(n, wanted);                                                                   \
    } while (0)

Test(shape, sums_and_products) {
    EXPECT_COUNT(gs_shape_sum(4, shape, &n, &err), 17);
    EXPECT_COUNT(gs_shape_product(4, shape, &n, &err), 210);
    EXPECT_COUNT(gs_shape_sum(0, NULL, &n, &err), 0);
    EXPECT_COUNT(gs_shape_product(0, NULL, &n, &err), 1);
    EXPECT_COUNT(gs_shape_product(2, SIZES(1 << 20, 1 << 20), &n, &err), INT64_C(1) << 40);
}

Test(shape, counts_over_ranges_of_dimensions) {
    EXPECT_COUNT(gs_shape_count_from(4, shape, 1, &n, &err), 105);
    EXPECT_COUNT(gs_shape_count_from(4, shape, 4, &n, &err), 1);
    EXPECT_COUNT(gs_shape_count_from(4, shape, 9, &n, &err), 1);
    EXPECT_COUNT(gs_shape_count_before(4, shape, 0, &n, &err), 1);
    EXPECT_COUNT(gs_shape_count_before(4, shape, 3, &n, &err), 30);
    EXPECT_COUNT(gs_shape_count_between(4, shape, 1, 3, &n, &err), 15);
    EXPECT_COUNT(gs_shape_count_between(4, shape, 3, 1, &n, &err), 15);
    EXPECT_COUNT(gs_shape_count_between(4, shape, 2, 2, &n, &err), 1);
}

Test(shape, overflow_and_negative_arguments_are_errors) {
    EXPECT_INVALID(gs_shape_sum(2, SIZES(INT64_MAX, 1), &n, &err), "overflows");
    EXPECT_INVALID(gs_shape_product(2, SIZES(INT64_MAX, 2), &n, &err), "overflows");
    EXPECT_COUNT(gs_shape_product(3, SIZES(INT64_MAX, 2, 0), &n, &err), 0);
    EXPECT_INVALID(gs_shape_product(2, SIZES(4, -1), &n, &err), "dimension 1 of [4, -1]");
    EXPECT_INVALID(gs_shape_sum(-1, shape, &n, &err), "negative");
    EXPECT_INVALID(gs_shape_count_from(4, shape, -1, &n, &err), "count_from: dimension -1");
    EXPECT_INVALID(gs_shape_count_before(4, shape, -1, &n, &err), "dimension -1");
    EXPECT_INVALID(gs_shape_count_before(4, shape, 5, &n, &err), "dimension 5");
    EXPECT_INVALID(gs_shape_count_between(4, shape, 2, -3, &n, &err), "dimension -3");
}
