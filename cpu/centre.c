/* Choosing a codec's centre. Codes are as coarse as rows are far from it, so one stray row must not
 * drag it away from all the others. */
#include "cpu/centre.h"

#include "base/alloc.h"
#include "base/error.h"
#include "cpu/tier.h"

/* A stray is this many times farther from the mean than most rows, in squared distance. */
#define STRAY_RATIO 64
#define MOST_PASSES 4

float gs_unit_factor(gs_row_format format, const float *row) {
    if (format.metric != GS_METRIC_COSINE) return 1;
    return 1 / sqrtf(gs_tier_get()->distance->dot(row, row, format.dim));
}

/* Takes the mean of the rows whose distance is at most limit. */
static void take_mean(gs_view sample, const float *distances, float limit, double *sums,
                      gs_cpu_codec *codec) {
    int64_t dim = sample.shape[1], count = 0;
    memset(sums, 0, (size_t)dim * sizeof *sums);
    for (int64_t r = 0; r < sample.shape[0]; r++) {
        if (distances[r] > limit) continue;
        const float *row = (const float *)sample.data + r * dim;
        double factor = gs_unit_factor(codec->base.format, row);
        for (int64_t i = 0; i < dim; i++)
            sums[i] += row[i] * factor;
        count++;
    }
    for (int64_t i = 0; i < dim; i++)
        codec->centre[i] = (float)(sums[i] / (double)count);
}

/* Measures each row from the centre. Returns the distance past which a row is a stray. */
static float measure(gs_view sample, const gs_cpu_codec *codec, float *distances, float *centred) {
    int64_t n = sample.shape[0], exponents[256] = {0};
    for (int64_t r = 0; r < n; r++) {
        const float *row = (const float *)sample.data + r * sample.shape[1];
        distances[r] = gs_tier_get()->rows->centre(row, gs_unit_factor(codec->base.format, row),
                                                   codec->centre, sample.shape[1], centred);
        exponents[gs_float_bits(distances[r]) >> 23 & 0xff]++;
    }
    /* The first power of two that more than three rows in four are below. */
    uint32_t exponent = 0;
    for (int64_t below = 0; below <= n * 3 / 4;)
        below += exponents[exponent++];
    return gs_float_from_bits(exponent << 23) * STRAY_RATIO;
}

gs_status gs_centre_fit(gs_view sample, gs_cpu_codec *codec, gs_error *err) {
    int64_t n = sample.shape[0], dim = sample.shape[1];
    double *sums = gs_alloc_zeroed(dim + (dim + n + 1) / 2, sizeof *sums);
    if (!sums) return gs_fail_nomem(err, "a codec's centre");
    float *centred = (float *)(sums + dim), *distances = centred + dim, limit = 0;
    for (int64_t pass = 0, strays = 0, before = -1; pass < MOST_PASSES && strays != before;
         pass++) {
        take_mean(sample, distances, limit, sums, codec);
        limit = measure(sample, codec, distances, centred);
        before = strays;
        strays = 0;
        for (int64_t r = 0; r < n; r++)
            strays += distances[r] > limit;
    }
    gs_cpu_codec_set_centre(codec, codec->centre);
    gs_release(sums);
    return GS_OK;
}
