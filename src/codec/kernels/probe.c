/* The kernels with which a query weighs the lists, and a row gets its bit code. */
#include "codec/kernels/probe.h"

#include "codec/kernels/native.h"

#include <float.h>

#define LANES GS_LANE_COUNT
#define FLOATS(address) GS_AT(gs_floats, address)
/* Panels of coarse points that are summed side by side, which hides the adder's latency. */
#define POINT_VECTORS 4

static void butterflies(float *low, float *high, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i += LANES) {
        gs_floats a = FLOATS(low + i), b = FLOATS(high + i);
        FLOATS(low + i) = (a + b) * factor;
        FLOATS(high + i) = (a - b) * factor;
    }
}

/* The Hadamard transform of size values, a power of two, each first multiplied by its sign. */
static void hadamard(const float *signs, int64_t size, float *values) {
    for (int64_t i = 0; i < size; i += 32) {
        gs_floats x[32 / LANES];
        GS_UNROLL
        for (int64_t v = 0; v < 32 / LANES; v++) {
            x[v] = FLOATS(values + i + v * LANES) * FLOATS(signs + i + v * LANES);
            GS_UNROLL
            for (int distance = 1; distance < LANES; distance *= 2)
                x[v] = gs_floats_swap(x[v], distance) +
                       (gs_floats)((gs_ints)x[v] ^
                                   (((gs_lane_numbers() & distance) != 0) & INT32_MIN));
        }
        GS_UNROLL
        for (int step = 1; step < 32 / LANES; step *= 2) {
            GS_UNROLL
            for (int v = 0; v < 32 / LANES; v++) {
                if (v & step) continue;
                gs_floats a = x[v], b = x[v + step];
                x[v] = a + b;
                x[v + step] = a - b;
            }
        }
        memcpy(values + i, x, sizeof x);
    }
    for (int64_t step = 32; step < size; step *= 2)
        for (int64_t i = 0; i < size; i += 2 * step)
            butterflies(values + i, values + i + step, step, 1);
}

/* A width that is no power of two takes the transform at each end in turn, and mixes its halves. */
static void rotate(const float *signs, int64_t width, float *values) {
    int64_t size = INT64_C(1) << (63 - __builtin_clzll((uint64_t)width));
    for (int64_t round = 0; round < GS_ROTATION_ROUNDS; round++) {
        int64_t first = round % 2 ? width - size : 0;
        if (size < width) butterflies(values, values + width / 2, width / 2, (float)M_SQRT1_2);
        hadamard(signs + round * width, size, values + first);
    }
}

static void subtract(const float *restrict a, float a_factor, const float *restrict b,
                     float b_factor, int64_t dim, int64_t width, float *restrict out) {
    for (int64_t i = 0; i < dim; i++)
        out[i] = a[i] * a_factor - b[i] * b_factor;
    for (int64_t i = dim; i < width; i++)
        out[i] = 0;
}

static float peak_of(const float *values, int64_t width) {
    gs_floats peak = {0};
    for (int64_t i = 0; i < width; i += LANES)
        peak = gs_floats_max(gs_floats_abs(FLOATS(values + i)), peak);
    return gs_floats_highest(peak);
}

static void put_word(uint32_t bits, uint8_t *bytes) {
    for (int b = 0; b < 4; b++)
        bytes[b] = (uint8_t)((bits >> 4 * b & 15) | (bits >> (16 + 4 * b) & 15) << 4);
}

static double encode(gs_bit_shape shape, const float *residual, gs_bit_row *code) {
    /* Sums are taken in units of the peak, where no square underflows. */
    float peak = fmaxf(peak_of(residual, shape.width), FLT_MIN), inverse = 1 / peak;
    gs_floats squares[GS_PARTS] = {{0}}, sizes[GS_PARTS] = {{0}};
    for (int64_t i = 0; i < shape.width; i += 16) {
        GS_UNROLL
        for (int64_t part = 0; part < GS_PARTS; part++) {
            gs_floats x = FLOATS(residual + i + part * LANES) * inverse;
            squares[part] += x * x;
        }
    }
    /* For normal values, four even levels lose least when they part at one standard deviation. */
    float norm2 = gs_floats_sum(squares);
    gs_floats edge =
        gs_floats_all(shape.planes == 2 ? sqrtf(norm2 / (float)shape.width) : INFINITY);
    for (int64_t i = 0; i < shape.width; i += 32) {
        uint32_t positive = 0, large = 0;
        GS_UNROLL
        for (int64_t v = 0; v < 32 / LANES; v++) {
            gs_floats x = FLOATS(residual + i + v * LANES) * inverse, size = gs_floats_abs(x);
            positive |= gs_floats_at_most((gs_floats){0}, x) << v * LANES;
            large |= gs_floats_at_most(edge, size) << v * LANES;
            sizes[v % GS_PARTS] += gs_floats_where(edge <= size, size * 3, size);
        }
        put_word(positive, code->bytes + i / 8);
        if (shape.planes == 2) put_word(~(positive ^ large), code->bytes + (shape.width + i) / 8);
    }
    code->scale = norm2 > 0 ? norm2 / gs_floats_sum(sizes) * peak : 0;
    return (double)norm2 * peak * peak;
}

static float round_to_codes(const float *values, int64_t width, float peak, int8_t *codes) {
    float scale = fmaxf(peak_of(values, width) / peak, FLT_MIN);
    for (int64_t i = 0; i < width; i += 8)
        gs_vec_store_i8(codes + i,
                        gs_vec_rint(gs_vec_mul(gs_vec_load(values + i), gs_vec_all(1 / scale))));
    return scale;
}

/* The product of each four unsigned bytes with four signed ones. Two terms together fit 16 bits. */
GS_INLINE gs_ints dot_bytes(gs_bytes rows, const int8_t *codes) {
    int32_t word;
    memcpy(&word, codes, sizeof word);
#if defined(GS_X86)
    return (gs_ints)GS_X86(madd_epi16)(
        GS_X86(maddubs_epi16)((gs_raw)rows, GS_X86(set1_epi32)(word)), GS_X86(set1_epi16)(1));
#elif defined(__aarch64__)
    int16x8_t wide = vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(word)));
    int16x8_t low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8((uint8x16_t)rows))),
              high = vreinterpretq_s16_u16(vmovl_high_u8((uint8x16_t)rows));
    return (gs_ints)vpaddlq_s16(vpaddq_s16(vmulq_s16(low, wide), vmulq_s16(high, wide)));
#else
    gs_ints sums = {0};
    for (int i = 0; i < 4; i++)
        sums += ((gs_ints)rows >> 8 * i & 255) * (int8_t)(word >> 8 * i);
    return sums;
#endif
}

GS_INLINE void distances_of(const int vectors, const gs_coarse_points *points, int64_t first,
                            const int8_t *codes, int32_t start, float scale, float norm2,
                            float *out) {
    const uint8_t *panel = points->panels + first * points->width;
    gs_ints sums[POINT_VECTORS];
    GS_UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = start + (gs_ints){0};
    for (int64_t i = 0; i < points->width; i += 4) {
        GS_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            sums[v] +=
                dot_bytes(GS_AT(const gs_bytes, panel + (v / GS_PARTS * points->width + i) * 16 +
                                                    v % GS_PARTS * GS_VECTOR_BYTES),
                          codes + i);
    }
    GS_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int64_t at = first + v * LANES;
        FLOATS(out + at) =
            (FLOATS(points->norms2 + at) + norm2) -
            __builtin_convertvector(sums[v], gs_floats) * (2 * scale) * FLOATS(points->scales + at);
    }
}

static void distances(const gs_coarse_points *points, const int8_t *codes, float scale, float norm2,
                      float *out) {
    int32_t start = 0;
    for (int64_t i = 0; i < points->width; i++)
        start -= 128 * codes[i];
    int64_t first = 0, step = (int64_t)POINT_VECTORS * LANES;
    for (; first + step <= points->count; first += step)
        distances_of(POINT_VECTORS, points, first, codes, start, scale, norm2, out);
    for (; first < points->count; first += 16)
        distances_of(GS_PARTS, points, first, codes, start, scale, norm2, out);
}

static float expected_rows(const gs_tail *given, float *order) {
    const gs_tail tail = *given;
    /* Read as a float, the integer 2^23 (x + 127) is 2^x to within 6%, which is plenty. */
    const float slope = -0x1p23f * (float)M_LOG2E / tail.decay, one = 127 * 0x1p23f;
    const gs_floats most = gs_floats_all(one + 0x1p23f * (float)M_LOG2E * tail.most),
                    least = gs_floats_all(0x1p28f);
    gs_floats sums[GS_PARTS] = {{0}};
    for (int64_t i = 0; i < tail.count; i += 16) {
        GS_UNROLL
        for (int64_t part = 0; part < GS_PARTS; part++) {
            int64_t at = i + part * LANES;
            gs_floats gap = FLOATS(tail.keys + at) - tail.threshold;
            if (tail.spreads) FLOATS(order + at) = gap = gap / FLOATS(tail.spreads + at);
            gs_floats power =
                gs_floats_max(gs_floats_min((gap + tail.start) * slope + one, most), least);
            sums[part] +=
                (gs_floats) __builtin_convertvector(power, gs_ints) * FLOATS(tail.sizes + at);
        }
    }
    return gs_floats_sum(sums);
}

static int64_t count_within(const float *values, int64_t count, float limit) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; i += LANES)
        total += __builtin_popcount(gs_floats_at_most(FLOATS(values + i), gs_floats_all(limit)));
    return total;
}

/* Most halvings only find that far too many values are within the limit. The least value of each of
 * these groups is enough to show that, which saves a pass over them all. */
#define GROUPS 128

static float limit_of_least(const float *values, int64_t count, int64_t wanted) {
    gs_floats leasts[GROUPS / LANES], most = gs_floats_all(-FLT_MAX), least = -most;
    for (int64_t v = 0; v < GROUPS / LANES; v++) {
        gs_floats own_least = gs_floats_all(INFINITY), own_most = gs_floats_all(-FLT_MAX);
        for (int64_t i = v * LANES; i < count; i += GROUPS) {
            gs_floats x = FLOATS(values + i);
            own_least = gs_floats_min(x, own_least);
            /* An infinite value turns into NaN, which is passed over. */
            own_most = gs_floats_max(x - x + x, own_most);
        }
        leasts[v] = own_least;
        least = gs_floats_min(own_least, least);
        most = gs_floats_max(own_most, most);
    }
    float low = fmaxf(-gs_floats_highest(-least), -FLT_MAX), high = gs_floats_highest(most);
    if (wanted == 1) return low;
    /* One value far above the rest takes a hundred halvings to leave behind, so there is no cap. */
    for (int64_t enough = wanted + wanted / 4;;) {
        float middle = low / 2 + high / 2;
        if (!(low < middle && middle < high)) return high;
        int64_t within = count_within((const float *)leasts, GROUPS, middle);
        if (within <= enough) within = count_within(values, count, middle);
        if (within >= wanted && within <= enough) return middle;
        *(within < wanted ? &low : &high) = middle;
    }
}

static int64_t pick(const float *values, int64_t count, float limit, int32_t *out) {
    int64_t picked = 0;
    for (int64_t i = 0; i < count; i += 64) {
        uint64_t bits = 0;
        for (int64_t at = 0; at < gs_min(64, count - i); at += LANES)
            bits |= (uint64_t)gs_floats_at_most(FLOATS(values + i + at), gs_floats_all(limit))
                    << at;
        for (; bits; bits &= bits - 1)
            out[picked++] = (int32_t)i + __builtin_ctzll(bits);
    }
    return picked;
}

const gs_probe_kernels GS_FOR_THIS_SET(gs_probe_kernels) = {
    rotate, subtract, encode, round_to_codes, distances, expected_rows, limit_of_least, pick};
