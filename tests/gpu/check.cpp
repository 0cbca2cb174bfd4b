/* Runs the tests whose names start with an argument, or all of them. */
#include "tests/gpu/check.h"
#include "gpu/ops.h"
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace check {

gs_error error;
static Registration *first, **last = &first;
static thread_local char current_note[256];

Registration::Registration(const char *test_name, void (*test_body)()) noexcept
    : name(test_name), body(test_body) {
    *last = this;
    last = &next;
}

void fail(const char *file, int line, const char *text) {
    printf("FAILED %s:%d: %s\n%s\n", file, line, text, current_note);
    fflush(stdout);
    _Exit(1);
}

void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(current_note, sizeof current_note, format, args);
    va_end(args);
}

} // namespace check

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    gs_context *context;
    if (gs::gpu::backend.open(0, &context, &check::error) != GS_OK) {
        printf("skipped: %s\n", check::error.message);
        return 77;
    }
    gs::gpu::backend.close(context);

    int passed = 0;
    for (const check::Registration *test = check::first; test; test = test->next) {
        bool is_chosen = argc == 1;
        for (int i = 1; i < argc; i++)
            is_chosen = is_chosen || strncmp(test->name, argv[i], strlen(argv[i])) == 0;
        if (!is_chosen) continue;
        const auto start = std::chrono::steady_clock::now();
        check::note("in %s", test->name);
        test->body();
        const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
        printf("ok %s (%.1f s)\n", test->name, took.count());
        passed++;
    }
    printf("%d passed\n", passed);
    return passed == 0;
}
