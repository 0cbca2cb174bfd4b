/* AVX2 tier of the int8 screen.
 *
 * Tile: 16 rows x 6 queries, in 12 of the 16 registers.
 * Why:  sums stay in 16 bits for a chunk, which takes one multiply for 32 products where widening
 *       takes two. They wrap on the way; the limits on the codes' norms make the end value exact.
 */
#include "cpu/kernels/screen.h"
#include "cpu/kernels/vec.h"

/* As assembly because compilers regroup the sums of an unrolled tile and then spill them. */
GS_INLINE __m256i add_products(__m256i sum, __m256i rows, __m256i query) {
    __m256i products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(rows), "x"(query));
    return sum;
}

GS_INLINE __m256i broadcast(const void *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return _mm256_set1_epi32(word);
}

GS_READS_SPARE_LANES GS_INLINE void chunk_dots(const int count, const uint8_t *panel,
                                               const int8_t *const *codes,
                                               const gs_screen_query *const *queries, int64_t chunk,
                                               int64_t first, int64_t end, __m256i dots[][2]) {
    __m256i sums[GS_TILE_QUERIES][2];
    GS_UNROLL
    for (int q = 0; q < count; q++)
        sums[q][0] = sums[q][1] = broadcast(queries[q]->starts + chunk);
    for (int64_t g = first; g < end; g += 2) {
        GS_UNROLL
        for (int64_t line = g; line < g + 2; line++) {
            const __m256i *rows = (const __m256i *)(panel + line * GS_LINE_BYTES);
            __m256i low = rows[0], high = rows[1];
            GS_UNROLL
            for (int q = 0; q < count; q++) {
                __m256i query = broadcast(codes[q] + line * 4);
                sums[q][0] = add_products(sums[q][0], low, query);
                sums[q][1] = add_products(sums[q][1], high, query);
            }
        }
    }
    GS_UNROLL
    for (int q = 0; q < count; q++) {
        dots[q][0] = _mm256_madd_epi16(sums[q][0], _mm256_set1_epi16(1));
        dots[q][1] = _mm256_madd_epi16(sums[q][1], _mm256_set1_epi16(1));
    }
}

GS_READS_SPARE_LANES GS_INLINE void record(const __m256i dots[2], const __m256 *floats,
                                           const gs_weights *weights, int64_t panel,
                                           gs_screen_hits *hits) {
    int64_t at = hits->count;
    __m256 margin[2];
    GS_UNROLL
    for (int half = 0; half < 2; half++) {
        __m256 t = _mm256_mul_ps(_mm256_cvtepi32_ps(dots[half]), floats[2 * GS_LINE_SCALE + half]);
        _mm256_store_ps(&hits->products[at][(size_t)half * 8], t);
        __m256 m = _mm256_fmadd_ps(floats[2 * GS_LINE_BASE + half], gs_vec_all(weights->base),
                                   gs_vec_all(weights->constant));
        m = _mm256_fmadd_ps(floats[2 * GS_LINE_SLACK + half], gs_vec_all(weights->slack), m);
        margin[half] = _mm256_fmadd_ps(t, gs_vec_all(weights->dot), m);
    }
    hits->panels[at] = (int32_t)panel;
    hits->count = at + (_mm256_movemask_ps(_mm256_and_ps(margin[0], margin[1])) != 0xff);
}

GS_READS_SPARE_LANES GS_INLINE void screen_tile(const int count, gs_panel_shape shape,
                                                const uint8_t *panel, int64_t panel_count,
                                                const gs_screen_query *const *queries,
                                                gs_screen_hits *restrict hits) {
    const int8_t *codes[GS_TILE_QUERIES];
    gs_weights weights[GS_TILE_QUERIES];
    GS_UNROLL
    for (int q = 0; q < count; q++) {
        codes[q] = queries[q]->codes;
        weights[q] = queries[q]->weights;
        hits[q].count = 0;
    }
    for (int64_t p = 0; p < panel_count; p++, panel += shape.bytes) {
        const __m256 *floats = (const __m256 *)gs_panel_floats(&shape, panel, 0);
        __m256i dots[GS_TILE_QUERIES][2];
        chunk_dots(count, panel, codes, queries, 0, 0, shape.chunk_groups, dots);
        if (shape.chunk_groups == shape.groups) {
            GS_UNROLL
            for (int q = 0; q < count; q++)
                record(dots[q], floats, &weights[q], p, &hits[q]);
            continue;
        }
        /* Volatile keeps the running totals in memory, and the registers for the inner loop. */
        volatile __m256i totals[GS_TILE_QUERIES][2];
        GS_UNROLL
        for (int q = 0; q < count; q++) {
            totals[q][0] = dots[q][0];
            totals[q][1] = dots[q][1];
        }
        for (int64_t chunk = 1, g = shape.chunk_groups; g < shape.groups; chunk++) {
            int64_t end =
                g + shape.chunk_groups < shape.groups ? g + shape.chunk_groups : shape.groups;
            chunk_dots(count, panel, codes, queries, chunk, g, end, dots);
            GS_UNROLL
            for (int q = 0; q < count; q++) {
                totals[q][0] = _mm256_add_epi32(totals[q][0], dots[q][0]);
                totals[q][1] = _mm256_add_epi32(totals[q][1], dots[q][1]);
            }
            g = end;
        }
        GS_UNROLL
        for (int q = 0; q < count; q++) {
            __m256i total[2] = {totals[q][0], totals[q][1]};
            record(total, floats, &weights[q], p, &hits[q]);
        }
    }
}

GS_READS_SPARE_LANES void gs_screen_i8_avx2(const gs_panel_shape *shape, const uint8_t *panels,
                                            int64_t panel_count,
                                            const gs_screen_query *const *queries, int query_count,
                                            gs_screen_hits *hits) {
    GS_FOR_TILE_SIZE(screen_tile, query_count, *shape, panels, panel_count, queries, hits);
}
