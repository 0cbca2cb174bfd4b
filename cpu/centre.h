/* Choosing a codec's centre. */
#ifndef GS_CPU_CENTRE_H
#define GS_CPU_CENTRE_H

#include "cpu/codec.h"

/* What a row is multiplied by before it is centred: 1 unless the metric is cosine. */
float gs_unit_factor(gs_row_format format, const float *row);

/* Sets the centre to the mean of sample, dense f32 [n >= 1, dim], less its strays. */
GS_NODISCARD gs_status gs_centre_fit(gs_view sample, gs_cpu_codec *codec, gs_error *err);

#endif
