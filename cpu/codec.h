/* The CPU's codec: the centre, and the projection if one pays, that make a row's sketch. */
#ifndef GS_CPU_CODEC_H
#define GS_CPU_CODEC_H

#include "cpu/kernels/floats.h"

/* The largest dim that gets a projection. Past it, fitting one costs too much. */
#define GS_MAX_PROJECTED_DIM 8192
/* The widest codes whose dot product fits int32. Wider rows are screened with OpenBLAS. */
#define GS_MAX_SCREEN_WIDTH 131072

/* A codec's bytes start with this. centre and matrix follow. */
typedef struct gs_codec_head {
    int32_t axes;        /* principal axes kept; 0: the sketch is the centred row itself */
    int32_t survivors;   /* expected for each query at k = 10; sizes a buffer */
    int32_t inseparable; /* 1 if the sample says that int8 would discard too few rows */
    int32_t unused;
} gs_codec_head;

typedef struct gs_cpu_codec {
    gs_codec base;
    gs_codec_head *head;
    size_t stored_bytes;
    float *centre; /* [dim]; zero for i8 storage, whose codes are its rows */
    /* [dim + 1, width]. The sketch of a centred row z is z times the first dim rows, plus the last
     * row times the norm of what those miss. */
    float *matrix;
    int64_t width; /* of a sketch: a multiple of 8 */
    gs_panel_shape shape;
    float row_lane_norm; /* no row's codes pass this gs_code_limits.lane_norm */
    double centre_norm;
} gs_cpu_codec;

static inline const gs_cpu_codec *gs_cpu_codec_of(const gs_codec *codec) {
    return (const gs_cpu_codec *)codec;
}

/* With a zero centre and matrix. axes is 0, dim, or one less than a multiple of 8. */
GS_NODISCARD gs_status gs_cpu_codec_create(gs_row_format format, int64_t axes, gs_cpu_codec **out,
                                           gs_error *err);
void gs_cpu_codec_set_centre(gs_cpu_codec *codec, const float *centre);

/* gs_backend's codec_fit and codec_free. */
GS_NODISCARD gs_status gs_cpu_codec_fit(const gs_call *call, const gs_codec_plan *plan,
                                        gs_codec **out, gs_error *err);
void gs_cpu_codec_free(gs_context *context, gs_codec *codec);

#endif
