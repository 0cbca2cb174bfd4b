/* AVX-512 VNNI tier of the int8 screen.
 *
 * Tile: 4 panels x 6 queries, in 24 of the 32 registers. One vpdpbusd takes a whole line. */
#include "cpu/kernels/screen.h"
#include "cpu/kernels/vec.h"

#ifdef GS_USE_SIMDE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
/* Inlined into every unrolled tile, the emulated instructions take minutes to compile. */
#define STEP static __attribute__((noinline))
#else
#define STEP GS_INLINE
#endif

#define TILE_PANELS 4

STEP __m512i add_products(__m512i sum, __m512i rows, __m512i query) {
#ifdef GS_USE_SIMDE
    sum = _mm512_dpbusd_epi32(sum, rows, query);
#else
    /* As assembly because GCC copies each sum to another register and back around the intrinsic. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(query));
#endif
    return sum;
}

/* vcvtdq2ps, written so because SIMDe 0.7 lacks its intrinsic. */
GS_INLINE __m512 to_floats(__m512i whole) {
    typedef int32_t lanes __attribute__((vector_size(64)));
    return __builtin_convertvector((lanes)whole, __m512);
}

STEP __m512i broadcast(const void *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return _mm512_set1_epi32(word);
}

GS_READS_SPARE_LANES STEP void record(__m512i dots, const __m512 *floats, const gs_weights *weights,
                                      int64_t panel, gs_screen_hits *hits) {
    __m512 t = _mm512_mul_ps(to_floats(dots), floats[GS_LINE_SCALE]);
    __m512 margin = _mm512_fmadd_ps(floats[GS_LINE_BASE], _mm512_set1_ps(weights->base),
                                    _mm512_set1_ps(weights->constant));
    margin = _mm512_fmadd_ps(floats[GS_LINE_SLACK], _mm512_set1_ps(weights->slack), margin);
    margin = _mm512_fmadd_ps(t, _mm512_set1_ps(weights->dot), margin);
    _mm512_store_ps(hits->products[panel], t);
    uint64_t any = _mm512_cmp_ps_mask(margin, _mm512_setzero_ps(), _CMP_GE_OQ) != 0;
    hits->found |= any << panel;
}

GS_READS_SPARE_LANES GS_INLINE void
screen_panels(const int count, const int width, gs_panel_shape shape, gs_panel_run *run,
              int64_t first, const gs_screen_query *const *queries, gs_screen_hits *restrict hits) {
    const uint8_t *panel = run->panels + first * shape.bytes;
    __m512i sums[GS_TILE_QUERIES][TILE_PANELS];
    GS_UNROLL
    for (int q = 0; q < count; q++) {
        GS_UNROLL
        for (int p = 0; p < width; p++)
            sums[q][p] = broadcast(queries[q]->starts);
    }
    for (int64_t g = 0; g < shape.groups; g++) {
        GS_UNROLL
        for (int p = 0; p < width; p += 2)
            if (width > 1 || g % 2 == 0) gs_look_ahead(run->ahead += run->ahead_step);
        __m512i rows[TILE_PANELS];
        GS_UNROLL
        for (int p = 0; p < width; p++)
            rows[p] = *(const __m512i *)(panel + p * shape.bytes + g * GS_LINE_BYTES);
        GS_UNROLL
        for (int q = 0; q < count; q++) {
            __m512i query = broadcast(queries[q]->codes + g * 4);
            GS_UNROLL
            for (int p = 0; p < width; p++)
                sums[q][p] = add_products(sums[q][p], rows[p], query);
        }
    }
    GS_UNROLL
    for (int p = 0; p < width; p++) {
        const __m512 *floats = (const __m512 *)gs_panel_floats(&shape, panel + p * shape.bytes, 0);
        GS_UNROLL
        for (int q = 0; q < count; q++)
            record(sums[q][p], floats, &queries[q]->weights, first + p, &hits[q]);
    }
}

GS_READS_SPARE_LANES GS_INLINE void screen_tile(const int count, gs_panel_shape shape,
                                                gs_panel_run run,
                                                const gs_screen_query *const *queries,
                                                gs_screen_hits *hits) {
    for (int q = 0; q < count; q++)
        hits[q].found = 0;
    int64_t p = 0;
    for (; p + TILE_PANELS <= run.count; p += TILE_PANELS)
        screen_panels(count, TILE_PANELS, shape, &run, p, queries, hits);
    for (; p < run.count; p++)
        screen_panels(count, 1, shape, &run, p, queries, hits);
}

GS_READS_SPARE_LANES void gs_screen_i8_avx512(const gs_panel_shape *shape, const gs_panel_run *run,
                                              const gs_screen_query *const *queries,
                                              int query_count, gs_screen_hits *hits) {
    GS_FOR_TILE_SIZE(screen_tile, query_count, *shape, *run, queries, hits);
}
