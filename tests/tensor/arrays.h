/* Arrays of any rank, dtype and layout for checks, on the host and on the trial's device. */
#ifndef GS_TESTS_TENSOR_ARRAYS_H
#define GS_TESTS_TENSOR_ARRAYS_H

#include "conformance/check.h"

typedef struct extents {
    int rank;
    int64_t sizes[GS_MAX_RANK];
} extents;

#define EXTENTS(...) ((extents){(int)COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
int64_t extents_count(extents shape);

/* A view into a buffer whose other bytes are all ones. Its elements start so too: NaN, or -1. */
typedef struct array {
    gs_view host;
    char *buffer;
    int64_t bytes;
} array;

array array_dense(gs_dtype dtype, extents shape);
/* Often dense; else with permuted, padded, reversed and spread dimensions, and misaligned. */
array array_random(gs_dtype dtype, extents shape);
array array_clone(array a);

/* flat counts in row-major order. */
double array_get(array a, int64_t flat);
void array_set(array a, int64_t flat, double value);
/* Multiples of step from lowest to highest. Returns a. */
array array_fill(array a, double lowest, double highest, double step);

/* The array on the trial's device: itself on the CPU, else a copy. */
gs_view array_send(array a);
/* Brings such a view's values back, and fails the check if a byte between them was written. */
void array_receive(array a, gs_view sent);
void require_same_values(array a, array b);

/* A graph that the trial owns. */
gs_graph *graph_new(void);
gs_expr graph_parse(gs_graph *graph, const char *text);

#endif
