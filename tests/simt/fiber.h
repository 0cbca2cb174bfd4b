/* Stacks that take turns on one host thread. */
#ifndef SIMT_FIBER_H
#define SIMT_FIBER_H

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
    static constexpr size_t kMost = 1024;

    /* The first switch to it calls entry, which must not return. */
    void start(void (*entry)());
    bool is_started() const { return started; }

    /* Suspends this fiber, which must be the running one. */
    void switch_to(Fiber &next) {
        if (&next == this) return;
#ifdef SIMT_UCONTEXT
        swapcontext(&context, &next.context);
#else
        simt_switch(&stack_pointer, next.stack_pointer);
#endif
    }

  private:
    bool started = false;
#ifdef SIMT_UCONTEXT
    ucontext_t context;
#else
    void *stack_pointer = nullptr;
#endif
};

/* Calls run(), which switches among fibers until one switches back. AddressSanitizer is told that
 * all the fibers are one stack, as telling it of each switch would take most of the time. */
void among_fibers(void (*run)());

} // namespace simt
#endif
