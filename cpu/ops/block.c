/* Moving a block of rows and columns. */
#include "cpu/ops/block.h"
#include "base/arith.h"
#include "cpu/ops/kernels.h"

static void convert_row(const gs_move_kernels *kernels, gs_block src, gs_block dst, int64_t row,
                        int64_t columns) {
    enum { PIECE = 512 };
    _Alignas(64) char packed[2][PIECE * 8];
    bool packs = src.column_stride != 1, unpacks = dst.column_stride != 1;
    for (int64_t done = 0, count; done < columns; done += count) {
        count = packs || unpacks ? gs_min(PIECE, columns - done) : columns;
        void *from = gs_block_at(src, row, done), *to = gs_block_at(dst, row, done);
        if (packs)
            kernels->move(from, src.column_stride, packed[0], 1, count, gs_element_size(src.dtype));
        kernels->convert(packs ? packed[0] : from, src.dtype, unpacks ? packed[1] : to, dst.dtype,
                         count);
        if (unpacks)
            kernels->move(packed[1], 1, to, dst.column_stride, count, gs_element_size(dst.dtype));
    }
}

static gs_block turned(gs_block block) {
    return (gs_block){block.data, block.dtype, block.column_stride, block.row_stride};
}

void gs_block_copy(gs_block src, gs_block dst, int64_t rows, int64_t columns) {
    const gs_move_kernels *kernels = gs_op_kernels_get()->moves;
    const size_t size = gs_element_size(src.dtype);
    if (gs_block_rows_join(src, columns) && gs_block_rows_join(dst, columns)) {
        columns *= rows;
        rows = 1;
    }
    if (src.dtype == dst.dtype && size == 4 && rows >= 4 && columns >= 4) {
        if (src.row_stride == 1 && dst.column_stride == 1 && src.column_stride != 0) {
            kernels->transpose(src.data, src.column_stride, dst.data, dst.row_stride, rows,
                               columns);
            return;
        }
        if (src.column_stride == 1 && dst.row_stride == 1 && src.row_stride != 0) {
            kernels->transpose(src.data, src.row_stride, dst.data, dst.column_stride, columns,
                               rows);
            return;
        }
    }
    /* Very short rows cost more in calls than long strided ones do in loads. */
    if (columns < 8 && rows > columns) {
        src = turned(src);
        dst = turned(dst);
        int64_t held = rows;
        rows = columns;
        columns = held;
    }
    for (int64_t row = 0; row < rows; row++) {
        if (src.dtype != dst.dtype)
            convert_row(kernels, src, dst, row, columns);
        else
            kernels->move(gs_block_at(src, row, 0), src.column_stride, gs_block_at(dst, row, 0),
                          dst.column_stride, columns, size);
    }
}
