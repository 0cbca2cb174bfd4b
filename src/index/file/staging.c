/* Room for one step of rows on their way between a file and extents. */
#include "index/file/staging.h"

#include "base/alloc.h"
#include "base/error.h"
#include "cpu/cpu.h"
#include "tensor/devices.h"

gs_status gs_staging_create(gs_staging *staging, const gs_call *call, gs_row_format format,
                            int64_t rows, gs_error *err) {
    /* Each step to or from a device costs a wait, so those steps are larger. */
    int64_t step = gs_file_step_rows(format) * (call->context->backend == &gs_cpu_backend ? 1 : 32);
    step = gs_min(step, gs_round_up(gs_ceil_div(INT64_C(1) << 22, format.dim), GS_PANEL_ROWS));
    int64_t capacity = gs_min(step, gs_round_up(gs_max(rows, 1), GS_PANEL_ROWS));
    *staging = (gs_staging){.host = *call, .format = format, .capacity = capacity};
    staging->rows = gs_alloc(capacity * format.dim, sizeof(float));
    staging->packed = gs_alloc(capacity, (size_t)gs_file_row_bytes(format));
    staging->slots = gs_alloc(capacity, sizeof(gs_slot));
    if (!staging->rows || !staging->packed || !staging->slots)
        return gs_fail_nomem(err, "the index file's rows");
    return gs_context_get((gs_device){0}, &staging->host.context, err);
}

void gs_staging_release(gs_staging *staging) {
    if (staging->extent) gs_cpu_backend.extent_free(staging->host.context, staging->extent);
    gs_release(staging->rows);
    gs_release(staging->packed);
    gs_release(staging->slots);
    gs_release(staging->ids);
    gs_release(staging->panels);
}

gs_view gs_staging_view(const gs_staging *staging, int64_t count) {
    return gs_view_matrix(staging->rows, GS_F32, count, staging->format.dim);
}

gs_status gs_staging_encode(gs_staging *staging, const gs_codec *codec, int64_t count,
                            const void **panels, gs_error *err) {
    size_t panel_bytes = gs_cpu_panel_bytes(codec);
    gs_status status = GS_OK;
    if (!staging->extent) {
        staging->ids = gs_alloc_zeroed(staging->capacity, sizeof(int64_t));
        staging->panels = gs_alloc_aligned(staging->capacity / GS_PANEL_ROWS, panel_bytes);
        if (!staging->ids || !staging->panels) return gs_fail_nomem(err, "the index file's codes");
        gs_extent *extent = NULL;
        status = gs_cpu_backend.extents_create(&staging->host, codec, &staging->capacity, 1,
                                               &extent, err);
        if (status != GS_OK) return status;
        staging->extent = extent;
    }
    for (int64_t row = 0; row < count; row++)
        staging->slots[row] = (gs_slot){staging->extent, row};
    status = gs_cpu_backend.write(&staging->host, gs_staging_view(staging, count), staging->ids,
                                  staging->slots, err);
    for (int64_t row = 0; status == GS_OK && row < count; row += GS_PANEL_ROWS) {
        size_t offset = (size_t)(row / GS_PANEL_ROWS) * panel_bytes;
        gs_cpu_panel_copy(codec, (const uint8_t *)staging->extent->codes.data + offset,
                          gs_min(count - row, GS_PANEL_ROWS), staging->panels + offset);
    }
    *panels = staging->panels;
    return status;
}
