/* Option structs from older and newer releases. */
#include "base/options.h"
#include <criterion/criterion.h>
#include <stdint.h>

typedef struct current {
    size_t struct_size;
    int64_t a, b;
} current;

typedef struct older {
    size_t struct_size;
    int64_t a;
} older;

typedef struct newer {
    size_t struct_size;
    int64_t a, b, c;
} newer;

Test(options, null_and_missing_fields_read_as_zero) {
    current out = {0, 1, 2};
    cr_assert_eq(gs_options_read(NULL, &out, sizeof out, NULL), GS_OK);
    cr_expect(out.struct_size == sizeof out && out.a == 0 && out.b == 0);
    out.b = 2;
    cr_assert_eq(gs_options_read(&(older){sizeof(older), 5}, &out, sizeof out, NULL), GS_OK);
    cr_expect(out.struct_size == sizeof out && out.a == 5 && out.b == 0);
}

Test(options, unknown_field_is_refused_only_when_set) {
    newer given = {sizeof given, 1, 2, 0};
    current out;
    gs_error err;
    cr_assert_eq(gs_options_read(&given, &out, sizeof out, &err), GS_OK);
    cr_expect_eq(out.b, 2);
    given.c = 3;
    cr_expect_eq(gs_options_read(&given, &out, sizeof out, &err), GS_ERR_UNSUPPORTED);
    cr_expect_not_null(strstr(err.message, "byte 24"));
}

Test(options, struct_without_its_initialiser_is_refused) {
    const size_t sizes[] = {0, 8, 17, SIZE_MAX - 7};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        current out;
        gs_error err;
        cr_expect_eq(gs_options_read(&(current){sizes[i], 0, 0}, &out, sizeof out, &err),
                     GS_ERR_INVALID);
        cr_expect_not_null(strstr(err.message, "_INIT"));
    }
}

Test(options, write_fills_exactly_the_callers_struct) {
    const current value = {sizeof value, 1, 2};
    newer out = {sizeof(older), 9, 9, 9};
    cr_assert_eq(gs_options_write(&value, sizeof value, &out, NULL), GS_OK);
    cr_expect_arr_eq(&out, (&(newer){sizeof(older), 1, 9, 9}), sizeof out);
    out.struct_size = sizeof out;
    cr_assert_eq(gs_options_write(&value, sizeof value, &out, NULL), GS_OK);
    cr_expect_arr_eq(&out, (&(newer){sizeof out, 1, 2, 0}), sizeof out);
}
