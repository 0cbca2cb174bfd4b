/* Moving cache lines to and from main memory, in the instruction set that the file is built for. */
#ifndef GS_CPU_OPS_LINES_H
#define GS_CPU_OPS_LINES_H

#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define GS_LINE_BYTES 64
/* How far fetching runs ahead of a loop. To measure it again, run `bench/compare.py ops`. */
#define GS_FETCH_BYTES 2048

/* The line may lie outside the array, where a pointer must not go. */
__attribute__((always_inline)) static inline void gs_line_fetch(const void *array,
                                                                int64_t offset_bytes) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    __builtin_prefetch((const void *)((uintptr_t)array + (uintptr_t)offset_bytes));
}

/* Writes a whole aligned line, without reading it into the cache first where that is possible. */
static inline void gs_line_stream(const void *src, void *dst) {
#if defined(__AVX512F__)
    _mm512_stream_si512(dst, _mm512_loadu_si512(src));
#elif defined(__AVX2__)
    for (int half = 0; half < 2; half++)
        _mm256_stream_si256((__m256i *)dst + half, _mm256_loadu_si256((const __m256i *)src + half));
#else
    memcpy(dst, src, GS_LINE_BYTES);
#endif
}

/* The same for a line that was just written in half vectors. A load that spans two such stores
 * would wait for them, and so for every streaming store before them. */
static inline void gs_line_stream_narrow(const void *src, void *dst) {
#ifdef __AVX2__
    for (int part = 0; part < 4; part++)
        _mm_stream_si128((__m128i *)dst + part, _mm_loadu_si128((const __m128i *)src + part));
#else
    gs_line_stream(src, dst);
#endif
}

#endif
