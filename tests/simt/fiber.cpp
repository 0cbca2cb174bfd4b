/* Stacks that take turns on one host thread. */
#include "tests/simt/fiber.h"
#include "tests/simt/control.h"
#include "tests/simt/sanitizer.h"
#include <sys/mman.h>

#ifndef SIMT_UCONTEXT
__asm__(".pushsection .text\n"
        ".globl simt_switch\n"
        ".hidden simt_switch\n"
        ".type simt_switch, @function\n"
        "simt_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size simt_switch, . - simt_switch\n"
        ".popsection\n");
#endif

namespace simt {

constexpr size_t kStackBytes = size_t{256} << 10, kSlotBytes = kStackBytes + (size_t{64} << 10);

/* Every fiber's stack, each above a guard. */
static char *stacks() {
    static void *const memory = mmap(nullptr, Fiber::kMost * kSlotBytes, PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) fault("no memory for the threads' stacks");
    return static_cast<char *>(memory);
}

void Fiber::start(void (*entry)()) {
    static size_t count;
    char *stack = stacks() + ++count * kSlotBytes - kStackBytes;
    if (count > kMost || mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE) != 0)
        fault("no memory for a thread's stack");
    /* Stacks whose tops were all aligned alike would fight over a few cache sets. */
    const size_t bytes = kStackBytes - count % 32 * 1152;
    started = true;
#ifdef SIMT_UCONTEXT
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    context.uc_link = nullptr;
    makecontext(&context, entry, 0);
#else
    /* Six zeroed registers, then entry as the return address, aligned as a call would leave it. */
    auto **top = reinterpret_cast<void (**)()>(stack + bytes);
    top[-2] = entry;
    stack_pointer = top - 8;
#endif
}

void among_fibers(void (*run)()) {
#ifdef SIMT_ASAN
    static void *fibers_frames;
    void *host_frames;
    const void *host_stack;
    size_t host_bytes;
    __sanitizer_start_switch_fiber(&host_frames, stacks(), Fiber::kMost * kSlotBytes);
    __sanitizer_finish_switch_fiber(fibers_frames, &host_stack, &host_bytes);
    run();
    __sanitizer_start_switch_fiber(&fibers_frames, host_stack, host_bytes);
    __sanitizer_finish_switch_fiber(host_frames, nullptr, nullptr);
#else
    run();
#endif
}

} // namespace simt
