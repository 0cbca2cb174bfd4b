/* Moving a block of rows and columns, which is the inner loop of every strided operation. */
#ifndef GS_CPU_OPS_BLOCK_H
#define GS_CPU_OPS_BLOCK_H

#include <gsearch/element.h>

typedef struct gs_block {
    void *data;
    gs_dtype dtype;
    int64_t row_stride, column_stride;
} gs_block;

static inline void *gs_block_at(gs_block block, int64_t row, int64_t column) {
    return (char *)block.data + (row * block.row_stride + column * block.column_stride) *
                                    (int64_t)gs_element_size(block.dtype);
}

static inline bool gs_block_is_dense(gs_block block, int64_t rows, int64_t columns) {
    return (columns == 1 || block.column_stride == 1) && (rows == 1 || block.row_stride == columns);
}

/* Whether each row starts where the one before it ends, so that they can be walked as one. */
static inline bool gs_block_rows_join(gs_block block, int64_t columns) {
    return block.row_stride == columns * block.column_stride;
}

/* Converts as view/convert.h defines. The blocks do not overlap. */
void gs_block_copy(gs_block src, gs_block dst, int64_t rows, int64_t columns);

#endif
