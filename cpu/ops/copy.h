/* Copies between host views. */
#ifndef GS_CPU_OPS_COPY_H
#define GS_CPU_OPS_COPY_H

#include "backend/backend.h"

/* gs_backend.copy for the CPU. */
GS_NODISCARD gs_status gs_cpu_copy(const gs_call *call, gs_view src, gs_view dst, gs_error *err);

#endif
