/* Choosing a stage's tiles and registers. */
#include "cpu/ops/schedule.h"
#include "base/arith.h"
#include "cpu/ops/chain.h"
#include <stdlib.h>

/* Past about this a result evicts itself from the last-level cache before anyone reads it. */
#define STREAM_BYTES (16 << 20)
/* Enough that starting a chain, and the split cache lines at its ends, cost nothing. */
#define CHAIN_TILE_ELEMENTS 65536

static bool is_op(const gs_step *step, gs_op op) {
    return step->kind == GS_STEP_OP && step->op == op;
}

static void set_form(gs_schedule *s, gs_fold_form form, const gs_step *absorbed) {
    s->form = form;
    s->values[0] = absorbed->args[0];
    s->values[1] = absorbed->args[absorbed->arg_count - 1];
}

/* Looks for a kernel that also does the last steps. */
static void choose_form(gs_schedule *s) {
    static const gs_fold_form plain[] = {GS_FOLD_SUM, GS_FOLD_MAX, GS_FOLD_MIN};
    const gs_reduction reduction = s->stage->reduction;
    const gs_step *last = &s->steps[s->values[0]];
    s->form = s->stage->kind == GS_STAGE_DOT ? GS_FOLD_DOT : plain[reduction];
    if (s->form == GS_FOLD_DOT || last->kind != GS_STEP_OP || last->dtype == GS_I64) return;

    const gs_step *inner = &s->steps[last->args[0]];
    bool squares =
        is_op(last, GS_OP_SQUARE) || (is_op(last, GS_OP_PRODUCT) && last->args[0] == last->args[1]);
    if (is_op(last, GS_OP_ABS) && is_op(inner, GS_OP_DIFFERENCE) && reduction != GS_REDUCE_MIN)
        set_form(
            s, reduction == GS_REDUCE_SUM ? GS_FOLD_SUM_ABS_DIFFERENCE : GS_FOLD_MAX_ABS_DIFFERENCE,
            inner);
    else if (reduction != GS_REDUCE_SUM)
        return;
    else if (squares && is_op(inner, GS_OP_DIFFERENCE))
        set_form(s, GS_FOLD_SUM_SQUARED_DIFFERENCE, inner);
    else if (is_op(last, GS_OP_SQUARED_DIFFERENCE))
        set_form(s, GS_FOLD_SUM_SQUARED_DIFFERENCE, last);
    else if (squares || is_op(last, GS_OP_PRODUCT))
        set_form(s, GS_FOLD_SUM_PRODUCT, last);
    else if (is_op(last, GS_OP_ABS))
        set_form(s, GS_FOLD_SUM_ABS, last);
    else if (is_op(last, GS_OP_MIN) || is_op(last, GS_OP_MAX))
        set_form(s, last->op == GS_OP_MIN ? GS_FOLD_SUM_MIN : GS_FOLD_SUM_MAX, last);
}

/* A step with no inputs keeps its register, since the next tile may need the same values. */
static void assign_registers(gs_schedule *s) {
    const int count = s->stage->step_count;
    gs_step_use *uses = s->uses;
    for (int i = 0; i < count; i++)
        uses[i] = (gs_step_use){-1, -1, s->walk == GS_WALK_ALONG_ROWS};
    uses[s->values[0]].last_user = uses[s->values[1]].last_user = count;
    for (int i = count - 1; i >= 0; i--) {
        for (int arg = 0; uses[i].last_user >= 0 && arg < s->steps[i].arg_count; arg++) {
            gs_step_use *input = &uses[s->steps[i].args[arg]];
            input->only_folded = false;
            if (input->last_user < 0) input->last_user = i;
        }
    }

    int spare[16], spare_count = 0;
    for (int i = 0; i < count; i++) {
        const gs_step *step = &s->steps[i];
        if (uses[i].last_user < 0) continue;
        uses[i].reg = step->arg_count && spare_count ? spare[--spare_count] : s->register_count++;
        for (int arg = 0; arg < step->arg_count && spare_count < 16; arg++) {
            gs_step_use *input = &uses[step->args[arg]];
            if (input->last_user != i || s->steps[step->args[arg]].arg_count == 0) continue;
            spare[spare_count++] = input->reg;
            input->last_user = count; /* so that a * a frees it once */
        }
    }
}

/* The kept axis, other than one, that an access walks in its smallest steps. */
static int fastest_axis(const gs_schedule *s, const gs_access *access, int64_t least_size,
                        int other) {
    int best = -1;
    for (int axis = 0; axis < gs_stage_kept_axes(s->stage); axis++)
        if (axis != other && s->shape[axis] >= least_size && access->strides[axis] != 0 &&
            (best < 0 || llabs(access->strides[axis]) < llabs(access->strides[best])))
            best = axis;
    return best;
}

static int result_axis(const gs_schedule *s, int other) {
    int axis = fastest_axis(s, &s->stage->out, 8, other);
    return axis >= 0 ? axis : fastest_axis(s, &s->stage->out, 2, other);
}

/* A kept axis along which some load is denser than it is along this one, or -1. */
static int crossing_axis(const gs_schedule *s, int along) {
    for (int i = 0; i < s->stage->step_count && along >= 0; i++) {
        const gs_access *access = &s->steps[i].access;
        int axis = s->steps[i].kind == GS_STEP_LOAD ? fastest_axis(s, access, 2, along) : -1;
        if (axis >= 0 && llabs(access->strides[axis]) < llabs(access->strides[along])) return axis;
    }
    return -1;
}

static int64_t size_on(const gs_schedule *s, int axis) {
    return axis < 0 ? 1 : s->shape[axis];
}

static void set_tile(gs_schedule *s, int64_t rows, int64_t columns) {
    if (s->row_axis >= 0) s->tile[s->row_axis] = gs_max(1, gs_min(rows, s->shape[s->row_axis]));
    if (s->column_axis >= 0) s->tile[s->column_axis] = gs_max(1, columns);
}

static bool should_stream(const gs_schedule *s, const gs_program *program) {
    const gs_program_buffer *target = &program->buffers[s->stage->out.buffer];
    return !target->is_local && gs_stride_on(&s->stage->out, s->column_axis) == 1 &&
           gs_stage_points(program, s->stage, 0, s->stage->rank) >=
               STREAM_BYTES / (int64_t)gs_dtype_size(target->dtype);
}

/* One link is kept for converting the result. */
static bool can_chain(const gs_schedule *s) {
    for (int i = 0; i < s->stage->step_count; i++)
        if (s->steps[i].dtype == GS_I64 || s->steps[i].kind == GS_STEP_CAST) return false;
    return s->stage->step_count < GS_CHAIN_LINKS;
}

static void tile_map(gs_schedule *s, const gs_program *program) {
    s->column_axis = fastest_axis(s, &s->stage->out, 2, -1);
    const int crossing = crossing_axis(s, s->column_axis);
    s->row_axis = crossing >= 0 ? crossing : result_axis(s, s->column_axis);
    s->streams = should_stream(s, program);
    s->chains = s->streams && can_chain(s);
    s->has_long_rows = s->chains && crossing < 0 && size_on(s, s->column_axis) >= GS_LONG_ROW;

    const int64_t elements = s->has_long_rows ? CHAIN_TILE_ELEMENTS : GS_TILE_ELEMENTS;
    const int64_t most_rows = crossing >= 0 ? gs_min(s->shape[crossing], 32) : 1;
    const int64_t columns = gs_min(size_on(s, s->column_axis), elements / most_rows);
    set_tile(s, elements / columns, columns);
}

static bool folds_in_place(const gs_schedule *s, const gs_program *program, int value) {
    const gs_step *step = &s->steps[value];
    return step->kind == GS_STEP_LOAD && !step->access.is_gather &&
           program->buffers[step->access.buffer].dtype == step->dtype &&
           step->access.strides[s->column_axis] == 1;
}

static void tile_reduction(gs_schedule *s, const gs_program *program, int threads) {
    const int reduced = s->stage->rank - 1, crossing = crossing_axis(s, reduced);
    const int64_t length = s->shape[reduced];
    if (crossing >= 0 && s->shape[crossing] >= 16 && length > 0) {
        s->walk = GS_WALK_DOWN_COLUMNS;
        s->row_axis = reduced;
        s->column_axis = crossing;
        int64_t columns = gs_min(s->shape[crossing], GS_TILE_ELEMENTS / 2), rows = GS_PARTIALS;
        int64_t results = gs_stage_points(program, s->stage, 0, reduced);
        while (columns > 128 && results / columns < threads)
            columns = gs_ceil_div(columns, 2);
        while (rows * columns > GS_TILE_ELEMENTS)
            rows /= 2;
        set_tile(s, rows, columns);
        return;
    }
    s->walk = GS_WALK_ALONG_ROWS;
    s->row_axis = result_axis(s, -1);
    s->column_axis = reduced;
    choose_form(s);
    bool in_place =
        folds_in_place(s, program, s->values[0]) && folds_in_place(s, program, s->values[1]);
    int64_t columns = gs_max(1, in_place ? length : gs_min(length, GS_TILE_ELEMENTS));
    set_tile(s, gs_min((in_place ? 2 : 1) * GS_TILE_ELEMENTS / columns, GS_TILE_ELEMENTS), columns);
}

/* An axis that some of a tile's data does not depend on goes fastest, while that data is still in
 * the cache. That makes rows against queries, and a projection, blocked loops. */
static int reuse_axis(const gs_schedule *s) {
    for (int axis = 0; s->walk == GS_WALK_ALONG_ROWS && axis < s->stage->rank - 1; axis++) {
        if (axis == s->row_axis || s->shape[axis] < 2) continue;
        for (int i = 0; i < s->stage->step_count; i++) {
            const gs_access *access = &s->steps[i].access;
            if (s->steps[i].kind == GS_STEP_LOAD && access->strides[axis] == 0 &&
                gs_stride_on(access, s->row_axis) != 0 && access->strides[s->column_axis] != 0)
                return axis;
        }
    }
    return -1;
}

static bool is_read_once(const gs_schedule *s, const gs_program *program, int value) {
    const gs_access *access = &s->steps[value].access;
    return s->walk != GS_WALK_MAP && s->steps[value].dtype != GS_I64 &&
           folds_in_place(s, program, value) && !program->buffers[access->buffer].is_local &&
           (s->row_axis < 0 || access->strides[s->row_axis] != 0);
}

gs_schedule gs_schedule_make(const gs_program *program, const gs_stage *stage, int64_t block_rows,
                             int threads, gs_step_use *uses) {
    gs_schedule s = {.stage = stage,
                     .steps = gs_stage_steps(program, stage),
                     .uses = uses,
                     .values = {stage->values[0], stage->values[stage->kind == GS_STAGE_DOT]}};
    for (int axis = 0; axis < stage->rank; axis++) {
        s.shape[axis] =
            axis == 0 && stage->pass_count > 1 ? block_rows : gs_stage_size(program, stage, axis);
        s.tile[axis] = 1;
    }
    if (stage->kind == GS_STAGE_MAP)
        tile_map(&s, program);
    else
        tile_reduction(&s, program, stage->pass_count > 1 ? 1 : threads);
    assign_registers(&s);

    int first = reuse_axis(&s), count = 0;
    if (first >= 0) s.order[count++] = first;
    for (int i = 0; i < 2; i++)
        s.fetches[i] = first < 0 && is_read_once(&s, program, s.values[i]);
    s.fetches[1] &= s.values[1] != s.values[0];
    for (int axis = gs_stage_kept_axes(stage) - 1; axis >= 0; axis--)
        if (axis != first) s.order[count++] = axis;
    return s;
}

int64_t gs_schedule_tiles(const gs_schedule *schedule, int64_t rows) {
    int64_t tiles = 1;
    for (int axis = 0; axis < gs_stage_kept_axes(schedule->stage); axis++)
        tiles *= gs_ceil_div(axis == 0 ? rows : schedule->shape[axis], schedule->tile[axis]);
    return tiles;
}
