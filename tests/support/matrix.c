/* Seeded rows and ids for checks. */
#include "matrix.h"

#include "base/random.h"
#include "reference.h"
#include <math.h>
#include <string.h>

enum { RANK = 6, CENTRES = 24 };

/* A sum of four uniform values, since libm's log and cos differ between processors. */
static float random_normal(void) {
    uint64_t bits = gs_random_next(&trial.random);
    int64_t sum = 0;
    for (int i = 0; i < 4; i++)
        sum += (int64_t)(bits >> 16 * i & 0xffff);
    return (float)(sum - 131070) / 37837.0f;
}

matrix matrix_zeros(int64_t rows, int64_t dim) {
    return (matrix){trial_alloc(rows * dim, sizeof(float)), rows, dim};
}

static matrix normal_matrix(int64_t rows, int64_t dim) {
    matrix m = matrix_zeros(rows, dim);
    for (int64_t i = 0; i < rows * dim; i++)
        m.values[i] = random_normal();
    return m;
}

/* row becomes row * keep + other * add. */
static void blend(matrix row, float keep, const float *other, float add) {
    for (int64_t i = 0; i < row.dim; i++)
        row.values[i] = row.values[i] * keep + other[i] * add;
}

static void flatten(matrix row, matrix axes, int64_t first_axis) {
    matrix_scale(row, 0.02f, 0);
    for (int64_t axis = first_axis; axis < first_axis + RANK; axis++)
        blend(row, 1, matrix_row(axes, axis), random_normal());
}

/* Turns a normal row into one of this pattern. progress runs from 0 to 1 down the matrix. */
static void shape_row(pattern kind, matrix row, matrix centres, float progress) {
    switch (kind) {
    case LARGE_MEAN:
        blend(row, 1, centres.values, 1000);
        break;
    case LOW_RANK:
        flatten(row, centres, 0);
        break;
    case CLUSTERS:
        blend(row, 1, matrix_row(centres, random_below(CENTRES)), 1);
        break;
    case TIGHT_CLUMPS:
        blend(row, 0.001f, matrix_row(centres, random_below(3)), 100);
        break;
    case MANY_TIES:
        for (int64_t i = 0; i < row.dim; i++)
            row.values[i] = i < 4 ? rintf(row.values[i]) : 1;
        break;
    case OUTLIER_DIMS:
        for (int64_t i = 0; i < row.dim; i += 29)
            row.values[i] *= 500;
        break;
    case MIXED_NORMS:
        matrix_scale(row, ldexpf(1, (int)random_between(-20, 20)), 0);
        break;
    case SPARSE:
        for (int64_t i = 0; i < row.dim; i++)
            row.values[i] = row.values[i] > 1.5f ? row.values[i] : 0;
        break;
    case DRIFTING:
        flatten(row, centres, (int64_t)(progress * (CENTRES - RANK)));
        blend(row, 1 + 30 * progress, matrix_row(centres, CENTRES - 1), 300 * progress);
        break;
    default:
        break;
    }
}

matrix matrix_random(pattern kind, int64_t rows, int64_t dim) {
    matrix m = normal_matrix(rows, dim), centres = normal_matrix(CENTRES, dim);
    for (int64_t row = 0; row < rows; row++)
        shape_row(kind, matrix_slice(m, row, 1), centres, (float)row / (float)rows);
    return m;
}

matrix matrix_scale(matrix m, float factor, float offset) {
    for (int64_t i = 0; i < m.rows * m.dim; i++)
        m.values[i] = m.values[i] * factor + offset;
    return m;
}

static float clamp(float value, float lowest, float highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static float fit_value(float value, gs_dtype dtype, gs_dtype storage) {
    if (dtype == GS_I8) return clamp(rintf(value * 30), -128, 127) + 0.0f;
    if (dtype == GS_U8) return clamp(rintf(value * 30) + 128, 0, 255);
    if (dtype == GS_F16 || storage == GS_F16) value = clamp(value, -60000, 60000);
    return reference_round(value, dtype);
}

matrix matrix_fit(matrix m, gs_dtype dtype, const gs_index_options *options) {
    for (int64_t row = 0; row < m.rows; row++) {
        float *values = matrix_row(m, row);
        bool has_direction = false;
        for (int64_t i = 0; i < m.dim; i++) {
            values[i] = fit_value(values[i], dtype, options->storage);
            has_direction = has_direction || fabsf(values[i]) > 0x1p-22f;
        }
        if (options->metric == GS_METRIC_COSINE && !has_direction) values[row % m.dim] = 1;
    }
    return m;
}

matrix matrix_sample(matrix m, int64_t count) {
    matrix sample = matrix_zeros(count, m.dim);
    for (int64_t row = 0; row < count; row++)
        memcpy(matrix_row(sample, row), matrix_row(m, random_below(m.rows)),
               (size_t)m.dim * sizeof(float));
    return sample;
}

id_list ids_counting(int64_t first, int64_t step, int64_t count) {
    id_list ids = {trial_alloc(count, sizeof(int64_t)), count};
    for (int64_t i = 0; i < count; i++)
        ids.values[i] = first + i * step;
    return ids;
}

id_list ids_shuffle(id_list ids) {
    for (int64_t i = ids.count - 1; i > 0; i--) {
        int64_t other = random_below(i + 1), id = ids.values[other];
        ids.values[other] = ids.values[i];
        ids.values[i] = id;
    }
    return ids;
}
