/* Stacks that take turns on one host thread. */
#ifndef SIMT_FIBER_H
#define SIMT_FIBER_H

#include <cstddef>

/* swapcontext makes a system call, so x86-64 has a switch of its own. */
#if !defined(__x86_64__) || defined(SIMT_PORTABLE_FIBERS)
#define SIMT_UCONTEXT 1
#include <ucontext.h>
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

} // namespace simt
#endif
