/* Seeded rows and ids for checks. The trial owns them, and every processor makes the same bits. */
#ifndef GS_TESTS_MATRIX_H
#define GS_TESTS_MATRIX_H

#include "trial.h"

typedef struct matrix {
    float *values;
    int64_t rows, dim;
} matrix;

/* Each but the first strains some part of a screen's bound. */
typedef enum pattern {
    NORMAL,
    LARGE_MEAN,   /* the differences are small beside the values */
    LOW_RANK,     /* a few directions and faint noise, so a projected sketch pays */
    CLUSTERS,     /* loose ones, as in real data */
    TIGHT_CLUMPS, /* far apart, and closer within than low precision can tell */
    MANY_TIES,    /* small integers */
    OUTLIER_DIMS,
    MIXED_NORMS, /* spread over twelve powers of ten */
    SPARSE,
    DRIFTING, /* the mean, the scale and the directions all change from row to row */
    PATTERN_COUNT
} pattern;

matrix matrix_zeros(int64_t rows, int64_t dim);
matrix matrix_random(pattern kind, int64_t rows, int64_t dim);
/* Each value becomes value * factor + offset. Returns m. */
matrix matrix_scale(matrix m, float factor, float offset);
/* Changes m so that dtype holds it exactly and an index with these options takes it. Returns m. */
matrix matrix_fit(matrix m, gs_dtype dtype, const gs_index_options *options);
/* A copy of count rows, drawn from m with replacement. */
matrix matrix_sample(matrix m, int64_t count);

static inline float *matrix_row(matrix m, int64_t row) {
    return m.values + row * m.dim;
}

static inline matrix matrix_slice(matrix m, int64_t first, int64_t rows) {
    return (matrix){matrix_row(m, first), rows, m.dim};
}

static inline gs_view matrix_view(matrix m) {
    return gs_view_const_matrix(m.values, GS_F32, m.rows, m.dim);
}

/* values NULL means "not given", which differs from an empty list. */
typedef struct id_list {
    int64_t *values, count;
} id_list;

#define NO_IDS ((id_list){0})
#define IDS(...) ((id_list){(int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__}))})

/* first, first + step and so on. */
id_list ids_counting(int64_t first, int64_t step, int64_t count);
id_list ids_shuffle(id_list ids);

static inline gs_view ids_view(id_list ids) {
    return ids.values ? gs_view_const_vector(ids.values, GS_I64, ids.count) : (gs_view){0};
}

#endif
