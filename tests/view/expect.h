/* Assertions on calls that report to a variable named err. */
#ifndef GS_TESTS_VIEW_EXPECT_H
#define GS_TESTS_VIEW_EXPECT_H

#include <criterion/criterion.h>
#include <gsearch/gsearch.h>
#include <string.h>

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define ASSERT_OK(call) cr_assert_eq(call, GS_OK, "%s: %s", #call, err.message)
#define EXPECT_FAILS(call, status, words)                                                          \
    do {                                                                                           \
        err = (gs_error){0};                                                                       \
        cr_expect_eq(call, status, "%s gave \"%s\"", #call, err.message);                          \
        cr_expect(strstr(err.message, words), "\"%s\" lacks \"%s\"", err.message, words);          \
    } while (0)
#define EXPECT_INVALID(call, words) EXPECT_FAILS(call, GS_ERR_INVALID, words)

#endif
