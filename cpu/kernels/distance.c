/* The reference distance: element i goes to partial sum i mod 32, and the sums fold by halves. */
#include "cpu/kernels/floats.h"
#include "cpu/kernels/vec.h"

/* Bytes of coming rows that are asked for ahead of the arithmetic. Survivors are scattered, so the
 * hardware cannot guess them. To measure it again, time IVF batches with `gsearch bench`. */
#define PREFETCH_BYTES 2048

GS_INLINE gs_vec load(const gs_dtype storage, const void *row, int64_t at) {
    if (storage == GS_F32) return gs_vec_load((const float *)row + at);
    const uint16_t *halves = (const uint16_t *)row + at;
    return storage == GS_F16 ? gs_vec_load_f16(halves) : gs_vec_load_bf16(halves);
}

GS_INLINE gs_vec load_first(const gs_dtype storage, const void *row, int64_t at, int64_t count) {
    if (storage == GS_F32) return gs_vec_load_first((const float *)row + at, count);
    uint16_t halves[8] = {0};
    memcpy(halves, (const uint16_t *)row + at, (size_t)count * sizeof *halves);
    return load(storage, halves, 0);
}

GS_INLINE void accumulate(const gs_metric metric, gs_vec q, gs_vec x, gs_vec *sum, gs_vec *norm) {
    if (metric == GS_METRIC_L2) {
        gs_vec difference = gs_vec_sub(q, x);
        *sum = gs_vec_fma(difference, difference, *sum);
        return;
    }
    *sum = gs_vec_fma(q, x, *sum);
    if (metric == GS_METRIC_COSINE) *norm = gs_vec_fma(x, x, *norm);
}

/* While it reads row, it asks for the same bytes of ahead. */
GS_INLINE float key_of(const gs_metric metric, const gs_dtype storage, const float *query,
                       float query_norm, const void *row, const char *ahead, int64_t dim) {
    const int64_t size = storage == GS_F32 ? 4 : 2;
    gs_vec sums[4], norms[4];
    GS_UNROLL
    for (int j = 0; j < 4; j++)
        sums[j] = norms[j] = gs_vec_all(0);
    int64_t i = 0;
    for (; i + 32 <= dim; i += 32) {
        if (ahead) __builtin_prefetch(ahead + i * size);
        if (ahead && size == 4) __builtin_prefetch(ahead + i * size + 64);
        GS_UNROLL
        for (int64_t j = 0; j < 4; j++)
            accumulate(metric, gs_vec_load(query + i + 8 * j), load(storage, row, i + 8 * j),
                       &sums[j], &norms[j]);
    }
    if (i < dim) {
        if (ahead) __builtin_prefetch(ahead + i * size);
        if (ahead) __builtin_prefetch(ahead + dim * size - 1);
        GS_UNROLL
        for (int j = 0; j < 4; j++, i += 8) {
            if (i + 8 <= dim)
                accumulate(metric, gs_vec_load(query + i), load(storage, row, i), &sums[j],
                           &norms[j]);
            else if (i < dim)
                accumulate(metric, gs_vec_load_first(query + i, dim - i),
                           load_first(storage, row, i, dim - i), &sums[j], &norms[j]);
        }
    }
    float sum = gs_vec_fold32(sums);
    if (metric == GS_METRIC_COSINE)
        return -(sum / (query_norm * sqrtf(gs_vec_fold32(norms))) + 0.0f);
    return metric == GS_METRIC_L2 ? sum : -sum;
}

static float dot(const float *a, const float *b, int64_t dim) {
    return -key_of(GS_METRIC_IP, GS_F32, a, 0, b, NULL, dim);
}

GS_INLINE void keys_of(const gs_metric metric, const gs_dtype storage, int64_t dim,
                       const float *query, float query_norm, const void *const *rows, int64_t count,
                       float *out) {
    int64_t bytes = dim * (storage == GS_F32 ? 4 : 2), lead = 0;
    for (int64_t asked = 0; lead < count && asked < PREFETCH_BYTES; lead++, asked += bytes)
        for (int64_t at = 0; at < bytes && at < PREFETCH_BYTES; at += 64)
            __builtin_prefetch((const char *)rows[lead] + at);
    for (int64_t r = 0; r < count; r++) {
        const char *ahead = rows[r + lead < count ? r + lead : r];
        out[r] = key_of(metric, storage, query, query_norm, rows[r], ahead, dim);
    }
}

GS_INLINE void keys_in(const gs_dtype storage, gs_row_format format, const float *query,
                       float query_norm, const void *const *rows, int64_t count, float *out) {
    if (format.metric == GS_METRIC_L2)
        keys_of(GS_METRIC_L2, storage, format.dim, query, query_norm, rows, count, out);
    else if (format.metric == GS_METRIC_IP)
        keys_of(GS_METRIC_IP, storage, format.dim, query, query_norm, rows, count, out);
    else
        keys_of(GS_METRIC_COSINE, storage, format.dim, query, query_norm, rows, count, out);
}

static void keys(gs_row_format format, const float *query, float query_norm,
                 const void *const *rows, int64_t count, float *out) {
    if (format.storage == GS_F16)
        keys_in(GS_F16, format, query, query_norm, rows, count, out);
    else if (format.storage == GS_BF16)
        keys_in(GS_BF16, format, query, query_norm, rows, count, out);
    else
        keys_in(GS_F32, format, query, query_norm, rows, count, out);
}

const gs_distance_kernels GS_FOR_THIS_SET(gs_distance_kernels) = {dot, keys};
