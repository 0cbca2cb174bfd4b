/* Stacks that take turns on one host thread. */
#include "tests/simt/fiber.h"
#include "tests/simt/control.h"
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

void Fiber::start(void (*entry)()) {
    constexpr size_t kBytes = size_t{256} << 10, kGuard = size_t{64} << 10;
    static size_t started;
    auto *memory = static_cast<char *>(mmap(nullptr, kGuard + kBytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
    if (memory == MAP_FAILED || mprotect(memory, kGuard, PROT_NONE) != 0)
        fault("no memory for a thread's stack");
    body = entry;
    stack = memory + kGuard;
    /* Stacks whose tops were all aligned alike would fight over a few cache sets. */
    stack_bytes = kBytes - started++ % 32 * 1152;
#ifdef SIMT_UCONTEXT
    getcontext(&context);
    context.uc_stack.ss_sp = memory + kGuard;
    context.uc_stack.ss_size = stack_bytes;
    context.uc_link = nullptr;
    makecontext(&context, begin, 0);
#else
    /* Six zeroed registers, then begin as the return address, aligned as a call would leave it. */
    auto **top = reinterpret_cast<void (**)()>(memory + kGuard + stack_bytes);
    top[-2] = begin;
    stack_pointer = top - 8;
#endif
}

void Fiber::begin() {
    Fiber *self = entering;
    self->arrive();
    self->body();
}

} // namespace simt
