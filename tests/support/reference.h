/* The right answers, written from the definitions. Nothing here calls the library. */
#ifndef GS_TESTS_REFERENCE_H
#define GS_TESTS_REFERENCE_H

#include <gsearch/index.h>

/* The value that every back end must return, to the bit. */
float reference_distance(gs_metric metric, const float *q, const float *x, int64_t dim);

/* The value in double precision, and how far from it rounding may take an fp32 result. */
typedef struct true_value {
    double value, slack;
} true_value;

true_value true_distance(gs_metric metric, const float *q, const float *x, int64_t dim);

/* The nearest f16 or bf16 value, with ties to even. Other dtypes leave it as it is. */
float reference_round(float value, gs_dtype dtype);

#endif
