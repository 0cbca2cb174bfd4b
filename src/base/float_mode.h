/* The floating-point mode that results are defined in.
 *
 * A host program may flush subnormals to zero, round another way or trap. Any of those would
 * change our bits, so code that computes runs between enter and leave. */
#ifndef GS_BASE_FLOAT_MODE_H
#define GS_BASE_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t gs_float_mode;

#if defined(__x86_64__)
static inline gs_float_mode gs_float_mode_enter(void) {
    uint32_t saved, standard = 0x1f80;
    __asm__ volatile("stmxcsr %0" : "=m"(saved));
    if ((saved & ~0x3fu) != standard) __asm__ volatile("ldmxcsr %0" : : "m"(standard) : "memory");
    return saved;
}

static inline void gs_float_mode_leave(gs_float_mode mode) {
    uint32_t saved = (uint32_t)mode;
    if ((saved & ~0x3fu) != 0x1f80) __asm__ volatile("ldmxcsr %0" : : "m"(saved) : "memory");
}
#elif defined(__aarch64__)
static inline gs_float_mode gs_float_mode_enter(void) {
    uint64_t saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
    if (saved) __asm__ volatile("msr fpcr, xzr" : : : "memory");
    return saved;
}

static inline void gs_float_mode_leave(gs_float_mode mode) {
    if (mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#error "gsearch runs on x86-64 and AArch64"
#endif

#endif
