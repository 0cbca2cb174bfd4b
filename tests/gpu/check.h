/* A small test runner. A machine with a GPU may lack Criterion, and one process starts CUDA once.
 */
#ifndef GS_TESTS_GPU_CHECK_H
#define GS_TESTS_GPU_CHECK_H

#include <gsearch/status.h>

namespace check {

struct Registration {
    Registration(const char *test_name, void (*test_body)()) noexcept;

    const char *name;
    void (*body)();
    Registration *next = nullptr;
};

/* Prints the place and the note, and ends the program. */
[[noreturn]] void fail(const char *file, int line, const char *text);
/* Describes the case in progress, for a failure's message. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

extern gs_error error;

} // namespace check

#define TEST(name)                                                                                 \
    static void name();                                                                            \
    static check::Registration name##_registration(#name, name);                                   \
    static void name()

#define EXPECT(condition) ((condition) ? (void)0 : check::fail(__FILE__, __LINE__, #condition))
/* The call must be given &check::error. */
#define EXPECT_OK(call)                                                                            \
    ((call) == GS_OK ? (void)0 : check::fail(__FILE__, __LINE__, check::error.message))

#endif
