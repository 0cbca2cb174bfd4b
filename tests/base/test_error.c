/* Error messages and status names. */
#include "base/error.h"
#include <criterion/criterion.h>
#include <errno.h>

Test(error, fail_records_status_and_message) {
    gs_error err = {.system_errno = EIO};
    cr_expect_eq(gs_fail(&err, GS_ERR_LIMIT, "k: got %d", 7), GS_ERR_LIMIT);
    cr_expect_eq(err.status, GS_ERR_LIMIT);
    cr_expect_eq(err.system_errno, 0);
    cr_expect_str_eq(err.message, "k: got 7");
    cr_expect_eq(gs_fail(NULL, GS_ERR_LIMIT, "unread"), GS_ERR_LIMIT);
}

Test(error, errno_picks_the_status) {
    gs_error err;
    cr_expect_eq(gs_fail_errno(&err, ENOENT, "open %s", "a"), GS_ERR_IO);
    cr_expect_str_eq(err.message, "open a: No such file or directory");
    cr_expect_eq(err.system_errno, ENOENT);
    cr_expect_eq(gs_fail_errno(NULL, ENOSPC, "write"), GS_ERR_NO_SPACE);
    cr_expect_eq(gs_fail_errno(NULL, EDQUOT, "write"), GS_ERR_NO_SPACE);
    cr_expect_eq(gs_fail_errno(NULL, ENOMEM, "map"), GS_ERR_NOMEM);
}

Test(error, long_message_is_cut_to_the_buffer) {
    gs_error err;
    cr_expect_eq(gs_fail_errno(&err, EIO, "%2000d", 1), GS_ERR_IO);
    cr_expect_eq(strlen(err.message), sizeof err.message - 1);
}

Test(error, every_status_has_its_own_name) {
    for (int a = GS_OK; a <= GS_ERR_CANCELLED; a++) {
        cr_expect_str_neq(gs_status_name((gs_status)a), "unknown");
        for (int b = GS_OK; b < a; b++)
            cr_expect_str_neq(gs_status_name((gs_status)a), gs_status_name((gs_status)b));
    }
    cr_expect_str_eq(gs_status_name(GS_ERR_NOT_FOUND), "not_found");
    cr_expect_str_eq(gs_status_name((gs_status)-1), "unknown");
    cr_expect_str_eq(gs_status_name((gs_status)1000), "unknown");
}
