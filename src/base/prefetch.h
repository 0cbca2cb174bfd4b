/* Asking for memory before it is needed.
 *
 * GCC takes a function that only prefetches for one with no effect, and drops the calls to it. The
 * empty statement in each of these is an effect that it must keep. That also stops it from moving
 * instructions past them, so the inner loop of a kernel may use the builtin instead. */
#ifndef GS_BASE_PREFETCH_H
#define GS_BASE_PREFETCH_H

#include <stddef.h>

#define GS_CACHE_LINE_BYTES 64

static inline void gs_prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* Into the second level of the cache, for what is not needed at once. */
static inline void gs_prefetch_far(const void *address) {
    __builtin_prefetch(address, 0, 2);
    __asm__ volatile("");
}

static inline void gs_prefetch_bytes(const void *memory, size_t bytes) {
    for (size_t at = 0; at < bytes; at += GS_CACHE_LINE_BYTES)
        gs_prefetch((const char *)memory + at);
}

#endif
