/* Stacks that take turns on one host thread. */
#ifndef SIMT_FIBER_H
#define SIMT_FIBER_H

#include "tests/simt/sanitizer.h"
#include <cstddef>

/* swapcontext makes a system call, so x86-64 has a switch of its own. */
#if !defined(__x86_64__) || defined(SIMT_PORTABLE_FIBERS)
#define SIMT_UCONTEXT 1
#include <ucontext.h>
#else
/* Saves the callee-saved registers and the stack pointer, and resumes the other stack. */
extern "C" __attribute__((visibility("hidden"))) void simt_switch(void **save, void *resume);
#endif

namespace simt {

/* One that was never started stands for the host thread. */
class Fiber {
  public:
    /* The first switch to it calls entry, which must not return. */
    void start(void (*entry)());
    bool is_started() const { return body != nullptr; }

    /* Suspends this fiber, which must be the running one. */
    void switch_to(Fiber &next);

  private:
    static void begin();
    void arrive();

    /* The two sides of the switch in progress. */
    static inline Fiber *leaving, *entering;

    void (*body)() = nullptr;
    const void *stack = nullptr;
    size_t stack_bytes = 0;
    void *fake_stack = nullptr; /* AddressSanitizer's */
#ifdef SIMT_UCONTEXT
    ucontext_t context;
#else
    void *stack_pointer = nullptr;
#endif
};

inline void Fiber::arrive() {
#ifdef SIMT_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack, &leaving->stack_bytes);
#endif
}

inline void Fiber::switch_to(Fiber &next) {
    if (&next == this) return;
    leaving = this;
    entering = &next;
#ifdef SIMT_ASAN
    __sanitizer_start_switch_fiber(&fake_stack, next.stack, next.stack_bytes);
#endif
#ifdef SIMT_UCONTEXT
    swapcontext(&context, &next.context);
#else
    simt_switch(&stack_pointer, next.stack_pointer);
#endif
    arrive();
}

} // namespace simt
#endif
