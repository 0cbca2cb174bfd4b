/* Estimating distances from bit panels.
 *
 * Tables: a nibble's entry sums the sizes of those of the query's four coordinates whose sign is
 *         the row's. It is at most 60, so four entries add up in a byte.
 * Sums:   bytes are added as 16-bit words, and the odd bytes once more by themselves. Taking
 *         those away leaves the even ones, so nothing is unpacked until a panel ends. */
#include "cpu/kernels/bits.h"

#include "base/prefetch.h"
#include "codec/kernels/native.h"
#include "cpu/kernels/screen.h"

#define LANES GS_LANE_COUNT
#define VECTOR GS_VECTOR_BYTES
#define RUN_PANELS (GS_BIT_RUN_ROWS / GS_PANEL_ROWS)

/* Each byte of indices, which is below 16, picks from the 16 bytes of table that it lies beside. */
GS_INLINE gs_bytes look_up(gs_bytes table, gs_bytes indices) {
#if defined(GS_X86)
    return (gs_bytes)GS_X86(shuffle_epi8)((gs_raw)table, (gs_raw)indices);
#elif defined(__aarch64__)
    return (gs_bytes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
#else
    gs_bytes out;
    for (int i = 0; i < 16; i++)
        out[i] = table[indices[i]];
    return out;
#endif
}

/* Each 16 bytes get four of low and four of high where they are positive, and then their sizes
 * where they are negative. */
GS_INLINE gs_bytes split_by_sign(gs_ints low, gs_ints high) {
#ifdef GS_X86
    gs_raw words = GS_X86(packs_epi32)((gs_raw)low, (gs_raw)high);
    return (gs_bytes)GS_X86(min_epu8)(GS_X86(packus_epi16)(words, (gs_raw)(-(gs_words)words)),
                                      GS_X86(set1_epi8)(GS_BIT_QUERY_PEAK));
#else
    gs_bytes out;
    for (int i = 0; i < 16; i++)
        out[i] = (uint8_t)gs_clamp((int64_t)(i & 4 ? high : low)[i % 4] * (i < 8 ? 1 : -1), 0,
                                   GS_BIT_QUERY_PEAK);
    return out;
#endif
}

static void prepare(gs_bit_shape shape, const float *query, const float *anchor,
                    const gs_bit_weights *weights, gs_bit_tables *tables) {
    const float along = weights->along, inverse_step = weights->inverse_step;
    /* For entry e, coordinate i comes from the positive half if bit i of e is set. */
    const gs_bytes entries = (gs_bytes)((gs_lane_numbers() & 3) * 0x04040404 + 0x03020100);
    gs_bytes sources[4];
    GS_UNROLL
    for (int i = 0; i < 4; i++)
        sources[i] = ((gs_bytes)((entries & (uint8_t)(1 << i)) == 0) & 8) + (uint8_t)i;
    gs_words total = {0};
    for (int64_t word = 0; word < shape.width / 32; word++) {
        GS_UNROLL
        for (int64_t part = 0; part < GS_PARTS; part++) {
            const float *q = query + word * 32 + part * LANES,
                        *c = anchor + word * 32 + part * LANES;
            gs_bytes sizes = split_by_sign(
                gs_floats_round((GS_AT(const gs_floats, q) - GS_AT(const gs_floats, c) * along) *
                                inverse_step),
                gs_floats_round(
                    (GS_AT(const gs_floats, q + 16) - GS_AT(const gs_floats, c + 16) * along) *
                    inverse_step));
            total += ((gs_words)sizes & 255) + ((gs_words)sizes >> 8);
            GS_UNROLL
            for (int64_t half = 0; half < 2; half++) {
                gs_bytes table = {0};
                GS_UNROLL
                for (int i = 0; i < 4; i++)
                    table += look_up(sizes, sources[i] + (uint8_t)(4 * half));
                GS_AT(gs_bytes, tables->lines[2 * word + half] + part * VECTOR) = table;
            }
        }
    }
    uint16_t sum = 0;
    for (int i = 0; i < 2 * LANES; i++)
        sum = (uint16_t)(sum + total[i]);
    tables->offset = (float)(sum * (shape.planes == 2 ? 3 : 1));
}

/* The sums of a panel's rows. */
typedef struct panel_sums {
    _Alignas(32) uint16_t rows[GS_PANEL_ROWS];
} panel_sums;

/* Entries added up as words, and their odd bytes by themselves. */
typedef struct word_sums {
    gs_words all, odd;
} word_sums;

/* Adds up the sums that each 16 bytes have for the even rows, and for the odd ones. */
GS_INLINE void fold(word_sums sums, panel_sums *out) {
    gs_words even = sums.all - (sums.odd << 8), odd = sums.odd;
#if GS_LANE_COUNT == 16
    gs_raw pairs = _mm512_add_epi16(_mm512_shuffle_i64x2((gs_raw)even, (gs_raw)odd, 0x44),
                                    _mm512_shuffle_i64x2((gs_raw)even, (gs_raw)odd, 0xee));
    pairs = _mm512_shuffle_i64x2(pairs, pairs, 0xd8);
    GS_AT(gs_few_words, out) = (gs_few_words)_mm256_add_epi16(_mm512_castsi512_si256(pairs),
                                                              _mm512_extracti64x4_epi64(pairs, 1));
#elif GS_LANE_COUNT == 8
    GS_AT(gs_words, out) = (gs_words)_mm256_permute2x128_si256((gs_raw)even, (gs_raw)odd, 0x20) +
                           (gs_words)_mm256_permute2x128_si256((gs_raw)even, (gs_raw)odd, 0x31);
#else
    GS_AT(gs_words, out->rows) = even;
    GS_AT(gs_words, out->rows + 8) = odd;
#endif
}

/* Adds the entries of count vectors of each of two planes or panels, from their at-th byte on. The
 * two share the loads of the tables, and the visits share the parting of bytes into nibbles. */
GS_READS_SPARE_LANES GS_INLINE void add_entries(const int visits, const int count,
                                                const gs_bit_tables *tables,
                                                const uint8_t *const codes[2], int64_t at,
                                                word_sums sums[][2]) {
    gs_bytes bytes[GS_VISITS_AT_ONCE][2] = {{{0}}};
    GS_UNROLL
    for (int64_t v = 0; v < count; v++) {
        const int64_t line =
            (VECTOR == 16 ? at / 64 * 128 + at % 64 : 2 * at) + (VECTOR == 64 ? 2 : 1) * v * VECTOR;
        gs_bytes low[2], high[2];
        GS_UNROLL
        for (int i = 0; i < 2; i++) {
            gs_bytes code = GS_AT(const gs_bytes, codes[i] + at + v * VECTOR);
#ifdef GS_X86
            __asm__("" : "+v"(code)); /* or GCC loads it twice */
#endif
            low[i] = code & 15;
            high[i] = (gs_bytes)((gs_words)code >> 4) & 15;
        }
        GS_UNROLL
        for (int visit = 0; visit < visits; visit++) {
            const uint8_t *table = (const uint8_t *)tables[visit].lines + line;
            gs_bytes for_low = GS_AT(const gs_bytes, table),
                     for_high = GS_AT(const gs_bytes, table + GS_LINE_BYTES);
            GS_UNROLL
            for (int i = 0; i < 2; i++)
                bytes[visit][i] += look_up(for_low, low[i]) + look_up(for_high, high[i]);
        }
    }
    GS_UNROLL
    for (int visit = 0; visit < visits; visit++) {
        GS_UNROLL
        for (int i = 0; i < 2; i++) {
            sums[visit][i].all += (gs_words)bytes[visit][i];
            sums[visit][i].odd += (gs_words)bytes[visit][i] >> 8;
        }
    }
}

/* Asks for the next lines of a run's spans, from the one in hand on. */
GS_INLINE void look_ahead(gs_span *span, const gs_span **next, int64_t lines) {
    while (lines > 0) {
        if (span->lines == 0) *span = *(*next)++;
        int64_t count = gs_min(lines, span->lines);
        lines -= count;
        span->lines -= count;
        GS_UNROLL
        for (; count > 0; count--, span->start += GS_LINE_BYTES)
            gs_prefetch_far(span->start);
    }
}

/* The rows of a panel that are neither hidden nor past the end. */
GS_INLINE uint32_t shown_rows(const gs_bit_run *run, int64_t panel) {
    int64_t row = panel * GS_PANEL_ROWS, left = run->rows - row;
    uint32_t shown = run->skip ? ~(uint32_t)(run->skip[row / 64] >> row % 64) & 0xffff : 0xffff;
    return left < GS_PANEL_ROWS ? shown & ((1u << left) - 1) : shown;
}

/* The panels of a run that show any row. The last start is listed twice. */
typedef struct shown_panels {
    int32_t starts[RUN_PANELS + 1], numbers[RUN_PANELS];
    uint16_t rows[RUN_PANELS];
    int64_t count;
} shown_panels;

GS_READS_SPARE_LANES GS_INLINE void sum_panels(const int planes, const int visits,
                                               gs_bit_shape shape, const gs_bit_tables *tables,
                                               const gs_bit_run *run, const shown_panels *panels,
                                               panel_sums out[][RUN_PANELS + 1]) {
    const int64_t plane_bytes = 2 * (int64_t)shape.width, count = panels->count,
                  steps = planes == 2 ? count : (count + 1) / 2;
    int64_t left = run->ahead_lines, share = (int32_t)(left + steps - 1) / (int32_t)steps;
    gs_span span = {0};
    const gs_span *next = run->ahead;
    for (int64_t i = 0; i < count; i += 3 - planes) {
        const uint8_t *first = run->panels + panels->starts[i],
                      *codes[2] = {first, planes == 2 ? first + plane_bytes
                                                      : run->panels + panels->starts[i + 1]};
        look_ahead(&span, &next, gs_min(share, left));
        left -= share;
        word_sums sums[GS_VISITS_AT_ONCE][2] = {{{{0}, {0}}}};
        int64_t at = 0;
        for (; at + 2 * VECTOR <= plane_bytes; at += 2 * VECTOR)
            add_entries(visits, 2, tables, codes, at, sums);
        if (VECTOR == GS_LINE_BYTES && at < plane_bytes)
            add_entries(visits, 1, tables, codes, at, sums);
        GS_UNROLL
        for (int visit = 0; visit < visits; visit++) {
            word_sums *own = sums[visit];
            if (planes == 2) {
                own[0].all += own[0].all + own[1].all;
                own[0].odd += own[0].odd + own[1].odd;
            } else {
                fold(own[1], &out[visit][i + 1]);
            }
            fold(own[0], &out[visit][i]);
        }
    }
}

/* Turns one visit's sums into estimates, and returns the end of those that it wrote. */
GS_READS_SPARE_LANES GS_INLINE gs_estimate *
keep_wanted(gs_bit_shape shape, float offset, const gs_bit_run *run, const shown_panels *panels,
            const panel_sums *sums, gs_bit_visit *visit, gs_estimate *next) {
    const gs_bit_weights weights = visit->weights;
    const gs_floats limit = gs_floats_all(visit->limit);
    _Alignas(64) float keys[RUN_PANELS][GS_PANEL_ROWS], bounds[RUN_PANELS][GS_PANEL_ROWS];
    uint16_t masks[RUN_PANELS];
    gs_floats least = gs_floats_all(visit->least);
    uint64_t holders = 0;
    for (int64_t i = 0; i < panels->count; i++) {
        const uint8_t *terms =
            run->panels + panels->starts[i] + (int64_t)shape.words * GS_LINE_BYTES;
        uint32_t shown = panels->rows[i], wanted = 0;
        GS_UNROLL
        for (int64_t part = 0; part < GS_PARTS; part++) {
            gs_floats scale =
                (gs_floats)(gs_words_widen(GS_AT(const gs_few_words,
                                                 terms + GS_LINE_BYTES + part * VECTOR / 2))
                            << 16);
            gs_ints sum = gs_words_widen(GS_AT(const gs_few_words, sums[i].rows + part * LANES));
            gs_floats product = __builtin_convertvector(sum + sum, gs_floats) - offset;
            gs_floats key =
                (weights.base + weights.term * GS_AT(const gs_floats, terms + part * VECTOR)) +
                scale * (weights.product * product);
            gs_floats bound = key - weights.error * scale;
            GS_AT(gs_floats, keys[i] + part * LANES) = key;
            GS_AT(gs_floats, bounds[i] + part * LANES) = bound;
            wanted |= gs_floats_at_most(bound, limit) << part * LANES;
            if (shown != 0xffff)
                key = gs_floats_where(
                    ((int32_t)(shown >> part * LANES) >> gs_lane_numbers() & 1) != 0, key, least);
            least = gs_floats_min(key, least);
        }
        masks[i] = (uint16_t)(wanted & shown);
        holders |= (uint64_t)((wanted & shown) != 0) << i;
    }
    visit->least = -gs_floats_highest(-least);

    for (const int32_t query = visit->query; holders; holders &= holders - 1) {
        int i = __builtin_ctzll(holders);
        int32_t first = visit->first + run->first + panels->numbers[i] * GS_PANEL_ROWS;
        for (uint32_t wanted = masks[i]; wanted; wanted &= wanted - 1) {
            int lane = __builtin_ctz(wanted);
            *next++ = (gs_estimate){keys[i][lane], bounds[i][lane], query, first + lane};
        }
    }
    return next;
}

/* The integer sums and the floats go in separate loops, since one long chain of both stalls the
 * core. */
GS_READS_SPARE_LANES static int64_t estimate(gs_bit_shape shape, const gs_bit_tables *tables,
                                             const gs_bit_run *run, gs_bit_visit *const *visits,
                                             int count, gs_estimate *out) {
    shown_panels panels;
    int64_t shown = 0;
    for (int32_t panel = 0; panel * GS_PANEL_ROWS < run->rows; panel++) {
        panels.starts[shown] = panel * shape.bytes;
        panels.numbers[shown] = panel;
        panels.rows[shown] = (uint16_t)shown_rows(run, panel);
        shown += panels.rows[shown] != 0;
    }
    if (shown == 0) return 0;
    panels.starts[shown] = panels.starts[shown - 1];
    panels.count = shown;

    panel_sums sums[GS_VISITS_AT_ONCE][RUN_PANELS + 1];
    if (shape.planes == 2 && count == 2)
        sum_panels(2, 2, shape, tables, run, &panels, sums);
    else if (shape.planes == 2)
        sum_panels(2, 1, shape, tables, run, &panels, sums);
    else if (count == 2)
        sum_panels(1, 2, shape, tables, run, &panels, sums);
    else
        sum_panels(1, 1, shape, tables, run, &panels, sums);
    gs_estimate *next = out;
    for (int v = 0; v < count; v++)
        next = keep_wanted(shape, tables[v].offset, run, &panels, sums[v], visits[v], next);
    return next - out;
}

const gs_bit_kernels GS_FOR_THIS_SET(gs_bit_kernels) = {prepare, estimate};
