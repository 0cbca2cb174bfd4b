/* Presenting a matrix to the library in any dtype, layout and place. */
#ifndef GS_TESTS_STAGING_H
#define GS_TESTS_STAGING_H

#include "matrix.h"

typedef enum view_layout {
    DENSE,
    PADDED, /* starts one element in, with an odd gap between rows: wide loads cannot be used */
    TRANSPOSED,
    REVERSED, /* both strides negative */
    EVERY_OTHER,
    LAYOUT_COUNT
} view_layout;

/* All zeros is dense f32 on the host. */
typedef struct staging {
    gs_dtype dtype;
    view_layout layout;
    bool on_device; /* the trial's device, which may be the CPU */
} staging;

staging staging_random(void);

/* A view into a buffer whose other bytes are all ones, which read as NaN. */
typedef struct staged {
    gs_view view;
    gs_view buffer, mirror; /* u8: where view points, and the host's copy of that */
    int64_t origin;         /* of view in buffer, in elements */
} staged;

/* how.dtype must hold the values exactly: see matrix_fit. */
gs_view stage_input(matrix m, staging how);
staged stage_output(int64_t rows, int64_t columns, gs_dtype dtype, staging how);
/* The elements, dense and on the host. It fails the check if a byte between them was written. */
void *staged_read(staged output);

#endif
