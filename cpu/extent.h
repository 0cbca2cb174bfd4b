/* Rows in host memory. */
#ifndef GS_CPU_EXTENT_H
#define GS_CPU_EXTENT_H

#include "cpu/encode.h"

static inline size_t gs_row_bytes(gs_row_format format) {
    return (size_t)format.dim * (format.storage == GS_F32 ? 4 : 2);
}

/* Not for i8 storage. */
static inline void *gs_slot_values(gs_slot slot, size_t row_bytes) {
    return (char *)slot.extent->rows.data + (size_t)slot.row * row_bytes;
}

static inline uint8_t *gs_slot_lane(gs_slot slot) {
    const gs_view *codes = &slot.extent->codes;
    return (uint8_t *)codes->data + slot.row / GS_PANEL_ROWS * codes->strides[0] +
           slot.row % GS_PANEL_ROWS * 4;
}

/* The stored row as f32: in place if that is its type, and otherwise in buffer [dim]. */
const float *gs_slot_read(const gs_encoder *encoder, gs_slot slot, float *buffer);

/* gs_backend's extents_create, extent_free, admit, write and read. */
GS_NODISCARD gs_status gs_cpu_extents_create(const gs_call *call, const gs_codec *codec,
                                             const int64_t *capacities, int64_t count,
                                             gs_extent **out, gs_error *err);
void gs_cpu_extent_free(gs_context *context, gs_extent *extent);
GS_NODISCARD gs_status gs_cpu_admit(const gs_call *call, gs_row_format format, gs_view rows,
                                    gs_row_fault *fault, gs_error *err);
GS_NODISCARD gs_status gs_cpu_write(const gs_call *call, gs_view rows, const int64_t *ids,
                                    const gs_slot *slots, gs_error *err);
GS_NODISCARD gs_status gs_cpu_read(const gs_call *call, const gs_slot *slots, gs_view rows,
                                   gs_error *err);

#endif
