/* Computing a tile whose result is too large for the cache. */
#include "cpu/ops/chain.h"
#include "base/arith.h"
#include <stdlib.h>

#define LINE_BYTES 64
/* The pieces by which fetching runs ahead. To measure it again, run `bench/tensors.py ops`. */
#define PIECES_AHEAD 4

/* A row of a block, in bytes. */
typedef struct track {
    char *start;
    int64_t step;
} track;

static track track_of(gs_block block, int64_t row) {
    return (track){gs_block_at(block, row, 0),
                   block.column_stride * (int64_t)gs_element_size(block.dtype)};
}

static char *place(track t, int64_t column) {
    return t.start + column * t.step;
}

/* The lines may lie past the block's end, where a pointer must not go. */
static void fetch(track source, int64_t column, int64_t count) {
    uintptr_t line = (uintptr_t)source.start + (uintptr_t)(column * source.step);
    const uintptr_t next = (uintptr_t)(source.step < 0 ? -LINE_BYTES : LINE_BYTES);
    for (int64_t left = count * llabs(source.step); left > 0; left -= LINE_BYTES, line += next)
        __builtin_prefetch((const void *)line); /* NOLINT(performance-no-int-to-ptr) */
}

static void run_link(const gs_link *link, const gs_move_kernels *moves, const track in[3],
                     int64_t at, int64_t count) {
    const gs_block *from = link->in, *to = &link->out;
    char *first = place(in[0], at);
    if (link->kind == GS_LINK_MAP)
        link->map(first, place(in[1], at), place(in[2], at), to->data, count);
    else if (link->kind == GS_LINK_CONVERT)
        moves->convert(first, from->dtype, to->data, to->dtype, count);
    else if (from->dtype == to->dtype)
        moves->move(first, from->column_stride, to->data, 1, count, gs_element_size(to->dtype));
    else
        gs_block_copy((gs_block){first, from->dtype, 0, from->column_stride},
                      (gs_block){to->data, to->dtype, 0, 1}, 1, count);
}

static void run_row(const gs_chain *chain, const gs_move_kernels *moves, track value, track out,
                    int64_t row, int64_t columns) {
    const int64_t piece = GS_PIECE_BYTES / out.step;
    const gs_link *links[GS_CHAIN_LINKS];
    track inputs[GS_CHAIN_LINKS][3], sources[GS_CHAIN_LINKS];
    int link_count = 0;
    for (const gs_link *link = chain->links; link < chain->links + chain->link_count; link++) {
        for (int side = 0; side < 3; side++)
            inputs[link_count][side] = track_of(link->in[side], row);
        /* A value that is the same all along the row is spread over one piece, once. */
        if (link->kind == GS_LINK_LOAD && link->in[0].column_stride == 0)
            run_link(link, moves, inputs[link_count], 0, piece);
        else
            links[link_count++] = link;
    }
    for (int i = 0; i < chain->source_count; i++)
        sources[i] = track_of(chain->sources[i], row);

    /* Pieces end where the result's lines do. Only the row's two ends are then parts of lines,
     * which must be read before they are written. */
    int64_t count = piece - (int64_t)((uintptr_t)out.start % LINE_BYTES) / out.step;
    if ((uintptr_t)place(out, columns) % LINE_BYTES) __builtin_prefetch(place(out, columns - 1), 1);
    for (int64_t at = 0; at < columns; at += count, count = piece) {
        count = gs_min(count, columns - at);
        for (int i = 0; i < chain->source_count; i++)
            fetch(sources[i], at + PIECES_AHEAD * piece, count);
        for (int i = 0; i < link_count; i++)
            run_link(links[i], moves, inputs[i], at, count);
        moves->stream(place(value, at), place(out, at), (size_t)(count * out.step));
    }
}

void gs_chain_run(const gs_chain *chain, const gs_move_kernels *moves, gs_block value, gs_block out,
                  int64_t rows, int64_t columns) {
    bool joins = gs_block_rows_join(value, columns) && gs_block_rows_join(out, columns);
    for (const gs_link *link = chain->links; link < chain->links + chain->link_count; link++)
        for (int side = 0; side < 3; side++)
            joins &= gs_block_rows_join(link->in[side], columns);
    if (joins) {
        columns *= rows;
        rows = 1;
    }
    for (int64_t row = 0; row < rows; row++)
        run_row(chain, moves, track_of(value, row), track_of(out, row), row, columns);
}
