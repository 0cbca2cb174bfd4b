/* Moving one run of elements. */
#include "cpu/ops/runs.h"
#include "base/arith.h"
#include "view/convert.h"
#include <gsearch/element.h>

enum { BLOCK = 512 };

/* Inlined for each size, so that memcpy becomes one load and one store. */
static inline __attribute__((always_inline)) void move_sized(const char *restrict src, int64_t from,
                                                             char *restrict dst, int64_t to,
                                                             int64_t count, int64_t size) {
    if (to == 1 && from == 0) {
        for (int64_t i = 0; i < count; i++)
            memcpy(dst + i * size, src, (size_t)size);
    } else if (to == 1 && from == 2) {
        for (int64_t i = 0; i < count; i++)
            memcpy(dst + i * size, src + 2 * i * size, (size_t)size);
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            memcpy(dst + i * to * size, src + i * from * size, (size_t)size);
    }
}

static void move(gs_run src, gs_run dst, int64_t count) {
    size_t size = gs_element_size(src.dtype);
    if (src.stride == 1 && dst.stride == 1)
        memcpy(dst.data, src.data, (size_t)count * size);
    else if (size == 1)
        move_sized(src.data, src.stride, dst.data, dst.stride, count, 1);
    else if (size == 2)
        move_sized(src.data, src.stride, dst.data, dst.stride, count, 2);
    else if (size == 4)
        move_sized(src.data, src.stride, dst.data, dst.stride, count, 4);
    else if (size == 8)
        move_sized(src.data, src.stride, dst.data, dst.stride, count, 8);
    else
        move_sized(src.data, src.stride, dst.data, dst.stride, count, 16);
}

static void convert(const void *restrict src, gs_dtype from, void *restrict dst, gs_dtype to,
                    int64_t count) {
    float *wide = dst;
    if (to == GS_F32 && from == GS_U8) {
        for (int64_t i = 0; i < count; i++)
            wide[i] = ((const uint8_t *)src)[i];
    } else if (to == GS_F32 && from == GS_F64) {
        for (int64_t i = 0; i < count; i++)
            wide[i] = (float)((const double *)src)[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            gs_convert_element(src, from, i, dst, to, i);
    }
}

static gs_run skip(gs_run run, int64_t count) {
    run.data = (char *)run.data + count * run.stride * (int64_t)gs_element_size(run.dtype);
    return run;
}

void gs_run_copy(gs_run src, gs_run dst, int64_t count) {
    if (src.dtype == dst.dtype) {
        move(src, dst, count);
        return;
    }
    if (src.stride == 1 && dst.stride == 1) {
        convert(src.data, src.dtype, dst.data, dst.dtype, count);
        return;
    }
    _Alignas(64) char packed[2][BLOCK * 8];
    for (int64_t done = 0; done < count; done += BLOCK) {
        int64_t n = gs_min(BLOCK, count - done);
        gs_run from = skip(src, done), to = skip(dst, done);
        if (src.stride != 1) move(from, (gs_run){packed[0], src.dtype, 1}, n);
        convert(src.stride == 1 ? from.data : packed[0], src.dtype,
                dst.stride == 1 ? to.data : packed[1], dst.dtype, n);
        if (dst.stride != 1) move((gs_run){packed[1], dst.dtype, 1}, to, n);
    }
}
