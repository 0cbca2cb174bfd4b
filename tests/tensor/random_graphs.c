/* Random graphs, against a tree that is evaluated one element at a time.
 *
 * Inputs are small integers and the operations keep them so, which makes every dtype exact and lets
 * the results be compared for equality. Each graph is printed, and the text is what runs. */
#include "arrays.h"
#include "op_reference.h"
#include <stdio.h>
#include <string.h>

enum { MOST_TERMS = 600, MOST_VARIABLES = 3, SYMBOLIC_SIZE = 37 };

typedef enum term_kind {
    INPUT,
    NUMBER,
    VARIABLE,
    APPLY,
    REDUCE,
    DOT,
    MATMUL,
    AT,
    COMPUTE
} term_kind;

typedef struct term {
    term_kind kind;
    int detail; /* the number, the variable's depth, the operation or the reduction */
    extents shape;
    const struct term *args[3];
    array values;
    bool is_integer;
    double bound, cost;      /* on any value on the way, and on the work for one element */
    gs_expr expr, innermost; /* innermost: the last variable that was in scope */
    int scope;
} term;

typedef struct forest {
    gs_graph *graph;
    term terms[MOST_TERMS];
    int count, scope;
    term *variables[MOST_VARIABLES];
} forest;

static double evaluate(const term *t, const int64_t *index, int64_t *variables);

static double evaluate_broadcast(const term *t, int rank, const int64_t *index,
                                 int64_t *variables) {
    int64_t own[GS_MAX_RANK] = {0};
    for (int dim = 0; dim < t->shape.rank; dim++)
        own[dim] = t->shape.sizes[dim] == 1 ? 0 : index[rank - t->shape.rank + dim];
    return evaluate(t, own, variables);
}

static double evaluate_reduction(const term *t, const int64_t *index, int64_t *variables) {
    const term *a = t->args[0], *b = t->args[1];
    const int rank = t->shape.rank;
    int64_t inner[GS_MAX_RANK] = {0};
    memcpy(inner, index, (size_t)rank * sizeof *index);
    double total = reference_identity((gs_reduction)t->detail);
    for (int64_t k = 0; k < a->shape.sizes[a->shape.rank - 1]; k++) {
        inner[t->kind == MATMUL ? a->shape.rank - 1 : rank] = k;
        double value = evaluate(a, inner, variables);
        if (t->kind == DOT) value *= evaluate_broadcast(b, rank + 1, inner, variables);
        if (t->kind == MATMUL)
            value *= evaluate(b, (int64_t[]){k, rank ? index[rank - 1] : 0}, variables);
        total = reference_join((gs_reduction)t->detail, total, value);
    }
    return total;
}

static double evaluate(const term *t, const int64_t *index, int64_t *variables) {
    int64_t inner[GS_MAX_RANK] = {0};
    double in[3] = {0};
    switch (t->kind) {
    case INPUT:
        for (int dim = 0; dim < t->shape.rank; dim++)
            inner[0] = inner[0] * t->shape.sizes[dim] + index[dim];
        return array_get(t->values, inner[0]);
    case NUMBER:
        return t->detail;
    case VARIABLE:
        return (double)variables[t->detail];
    case APPLY:
        for (int i = 0; i < 3 && t->args[i]; i++)
            in[i] = evaluate_broadcast(t->args[i], t->shape.rank, index, variables);
        return reference_op((gs_op)t->detail, in[0], in[1], in[2]);
    case AT:
        memcpy(inner + 1, index, (size_t)t->shape.rank * sizeof *index);
        inner[0] = (int64_t)evaluate(t->args[1], index, variables);
        return evaluate(t->args[0], inner, variables);
    case COMPUTE:
        memcpy(inner, variables, MOST_VARIABLES * sizeof *variables);
        inner[t->detail] = index[0];
        return evaluate(t->args[0], index + 1, inner);
    default:
        return evaluate_reduction(t, index, variables);
    }
}

static term *add_term(forest *f, term t) {
    REQUIRE(f->count < MOST_TERMS, "the tree is too large");
    t.cost += 1;
    t.scope = f->scope;
    if (f->scope > 0) t.innermost = f->variables[f->scope - 1]->expr;
    f->terms[f->count] = t;
    return &f->terms[f->count++];
}

static gs_expr size_expr(forest *f, int64_t size) {
    gs_expr expr = {0};
    REQUIRE_OK(size == SYMBOLIC_SIZE ? gs_expr_symbol(f->graph, "n", &expr, &trial.err)
                                     : gs_expr_integer(f->graph, size, &expr, &trial.err));
    return expr;
}

static int64_t random_size(void) {
    static const int64_t sizes[] = {1, 2, 3, 4, 4, 8, 20, SYMBOLIC_SIZE};
    return RANDOM_OF(sizes);
}

static term *number(forest *f, int64_t value, bool is_integer) {
    term t = {.kind = NUMBER, .detail = (int)value, .is_integer = is_integer, .bound = 40};
    REQUIRE_OK(is_integer ? gs_expr_integer(f->graph, value, &t.expr, &trial.err)
                          : gs_expr_real(f->graph, (double)value, &t.expr, &trial.err));
    return add_term(f, t);
}

static term *input(forest *f, extents shape, bool is_integer) {
    static const gs_dtype floats[] = {GS_F32, GS_F32, GS_F32, GS_F64, GS_F16, GS_BF16};
    static const gs_dtype integers[] = {GS_I64, GS_I32, GS_I8, GS_U8};
    const gs_dtype dtype = is_integer ? RANDOM_OF(integers) : RANDOM_OF(floats);
    term t = {.kind = INPUT, .shape = shape, .is_integer = is_integer, .bound = 3};
    t.values = array_fill(array_random(dtype, shape), -3, 3, 1);
    char name[16];
    snprintf(name, sizeof name, "t%d", f->count); /* as the printer names its own values */
    gs_expr sizes[GS_MAX_RANK] = {0};
    bool is_constant = one_in(4);
    for (int dim = 0; dim < shape.rank; dim++) {
        sizes[dim] = size_expr(f, shape.sizes[dim]);
        is_constant &= shape.sizes[dim] != SYMBOLIC_SIZE;
    }
    t.detail = is_constant;
    REQUIRE_OK(is_constant ? gs_expr_constant(f->graph, name, t.values.host, &t.expr, &trial.err)
                           : gs_expr_placeholder(f->graph, name, dtype, shape.rank, sizes, &t.expr,
                                                 &trial.err));
    return add_term(f, t);
}

static term *apply(forest *f, gs_op op, const term *a, const term *b, const term *d) {
    term t = {.kind = APPLY, .detail = (int)op, .args = {a, b, d}, .is_integer = true};
    gs_expr inputs[3];
    for (int i = 0; i < 3 && t.args[i]; i++) {
        inputs[i] = t.args[i]->expr;
        if (t.args[i]->shape.rank > t.shape.rank || i == 0) t.shape = t.args[i]->shape;
        t.is_integer &= t.args[i]->is_integer;
        t.cost += t.args[i]->cost;
        t.bound += t.args[i]->bound;
    }
    if (op == GS_OP_PRODUCT || op == GS_OP_SQUARE || op == GS_OP_SQUARED_DIFFERENCE ||
        op == GS_OP_MULTIPLY_ADD)
        t.bound *= t.bound;
    REQUIRE_OK(gs_expr_apply(f->graph, op, inputs, gs_op_input_count(op), &t.expr, &trial.err));
    return add_term(f, t);
}

static term *grow(forest *f, extents shape, bool is_integer, int depth);

static extents broadcastable(extents shape) {
    extents own = {0};
    for (int dim = one_in(3) ? (int)random_below(shape.rank + 1) : 0; dim < shape.rank; dim++)
        own.sizes[own.rank++] = one_in(5) ? 1 : shape.sizes[dim];
    return own;
}

static term *grow_apply(forest *f, extents shape, bool is_integer, int depth) {
    static const gs_op ops[] = {
        GS_OP_NEGATE,     GS_OP_ABS,         GS_OP_ABS,        GS_OP_SQUARE,
        GS_OP_RECTIFY,    GS_OP_NOT,         GS_OP_SUM,        GS_OP_SUM,
        GS_OP_DIFFERENCE, GS_OP_DIFFERENCE,  GS_OP_DIFFERENCE, GS_OP_PRODUCT,
        GS_OP_PRODUCT,    GS_OP_MIN,         GS_OP_MAX,        GS_OP_SQUARED_DIFFERENCE,
        GS_OP_LESS,       GS_OP_NOT_EQUAL,   GS_OP_OR,         GS_OP_SELECT,
        GS_OP_CLIP,       GS_OP_MULTIPLY_ADD};
    const gs_op op = RANDOM_OF(ops);
    const term *args[3] = {grow(f, shape, is_integer, depth)};
    for (int i = 1; i < gs_op_input_count(op); i++) {
        const extents own = broadcastable(shape);
        args[i] = grow(f, own, is_integer || one_in(5), depth);
    }
    return apply(f, op, args[0], args[1], args[2]);
}

static term *grow_reduction(forest *f, extents shape, bool is_integer, int depth) {
    term t = {.kind = (term_kind)random_between(REDUCE, shape.rank ? MATMUL : DOT), .shape = shape};
    const int64_t length = random_size();
    extents left = shape, right;
    left.sizes[left.rank++] = length;
    if (t.kind == MATMUL) {
        const bool has_columns = shape.rank == 2 || one_in(2);
        right = has_columns ? EXTENTS(length, shape.sizes[shape.rank - 1]) : EXTENTS(length);
        if (has_columns) left = shape.rank == 2 ? EXTENTS(shape.sizes[0], length) : EXTENTS(length);
    } else {
        right = broadcastable(shape);
        right.sizes[right.rank++] = length;
    }
    const term *a = t.args[0] = grow(f, left, is_integer, depth);
    const term *b = t.args[1] = t.kind == REDUCE ? a : grow(f, right, is_integer, depth);
    t.detail = t.kind == REDUCE && one_in(2) ? (int)random_below(3) : GS_REDUCE_SUM;
    t.is_integer = is_integer;
    t.bound = (double)length * a->bound * (t.kind == REDUCE ? 1 : b->bound);
    t.cost = (double)length * (a->cost + b->cost);
    REQUIRE_OK(t.kind == REDUCE
                   ? gs_expr_reduce(f->graph, (gs_reduction)t.detail, a->expr, &t.expr, &trial.err)
               : t.kind == DOT ? gs_expr_dot(f->graph, a->expr, b->expr, &t.expr, &trial.err)
                               : gs_expr_matmul(f->graph, a->expr, b->expr, &t.expr, &trial.err));
    return add_term(f, t);
}

/* A number, a variable going up, down or in twos, or any integer brought into range. */
static term *grow_at(forest *f, extents shape, bool is_integer, int depth) {
    int64_t size = random_size();
    const term *index = number(f, random_below(size), true);
    if (f->scope > 0 && !one_in(4)) {
        index = f->variables[random_below(f->scope)];
        size = (int64_t)index->bound;
        if (one_in(4)) index = apply(f, GS_OP_DIFFERENCE, number(f, size - 1, true), index, NULL);
        if (size <= 4 && one_in(3)) {
            index = apply(f, GS_OP_PRODUCT, index, number(f, 2, true), NULL);
            size *= 2;
        }
    } else if (one_in(2)) {
        index = grow(f, (extents){0}, true, depth);
        index = apply(f, GS_OP_REMAINDER, index, number(f, size, true), NULL);
    }
    extents whole = {shape.rank + 1, {size}};
    memcpy(whole.sizes + 1, shape.sizes, (size_t)shape.rank * sizeof *shape.sizes);
    const term *tensor = grow(f, whole, is_integer, depth);
    term t = {.kind = AT, .shape = shape, .args = {tensor, index}, .is_integer = is_integer};
    t.bound = fmax(tensor->bound, index->bound);
    t.cost = tensor->cost + index->cost;
    REQUIRE_OK(gs_expr_at(f->graph, tensor->expr, &index->expr, 1, &t.expr, &trial.err));
    return add_term(f, t);
}

static term *grow_compute(forest *f, extents shape, bool is_integer, int depth) {
    term variable = {.kind = VARIABLE, .detail = f->scope, .is_integer = true};
    char name[16];
    snprintf(name, sizeof name, "i%d", f->count);
    variable.bound = (double)shape.sizes[0];
    REQUIRE_OK(gs_expr_index_variable(f->graph, name, size_expr(f, shape.sizes[0]), &variable.expr,
                                      &trial.err));
    f->variables[f->scope] = add_term(f, variable);
    f->variables[f->scope]->scope = MOST_VARIABLES + 1; /* never picked as a finished term */
    f->scope++;
    extents inner = {shape.rank - 1, {0}};
    memcpy(inner.sizes, shape.sizes + 1, (size_t)inner.rank * sizeof *shape.sizes);
    const term *body = grow(f, inner, is_integer, depth);
    gs_expr bodies[2] = {variable.expr, body->expr}, outs[2];
    const int count = one_in(4) ? 2 : 1;
    f->scope--;
    REQUIRE_OK(
        gs_expr_compute(f->graph, &variable.expr, 1, bodies + 2 - count, count, outs, &trial.err));
    return add_term(f, (term){.kind = COMPUTE,
                              .detail = f->scope,
                              .shape = shape,
                              .args = {body},
                              .is_integer = is_integer,
                              .bound = body->bound,
                              .cost = body->cost,
                              .expr = outs[count - 1]});
}

static term *find_again(forest *f, extents shape, bool is_integer) {
    for (int tries = 0; tries < 20 && f->count > 0; tries++) {
        term *t = &f->terms[random_below(f->count)];
        bool in_scope =
            t->scope == 0 ||
            (t->scope <= f->scope && gs_expr_equal(t->innermost, f->variables[t->scope - 1]->expr));
        if (in_scope && t->is_integer == is_integer && t->shape.rank == shape.rank &&
            memcmp(t->shape.sizes, shape.sizes, (size_t)shape.rank * sizeof *shape.sizes) == 0)
            return t;
    }
    return NULL;
}

static term *grow(forest *f, extents shape, bool is_integer, int depth) {
    term *again = one_in(3) ? find_again(f, shape, is_integer) : NULL;
    if (again) return again;
    const int64_t choice = depth-- > 0 && f->count < 150 ? random_below(10) : -1;
    if (choice >= 8 && shape.rank < 3) return grow_reduction(f, shape, is_integer, depth);
    if (choice >= 6 && shape.rank < 3) return grow_at(f, shape, is_integer, depth);
    if (choice >= 4 && shape.rank > 0 && f->scope < MOST_VARIABLES)
        return grow_compute(f, shape, is_integer, depth);
    if (choice >= 0) return grow_apply(f, shape, is_integer, depth);
    if (shape.rank == 0 && is_integer && f->scope > 0) return f->variables[random_below(f->scope)];
    if (shape.rank == 0 && one_in(2)) return number(f, random_between(-3, 3), is_integer);
    return input(f, shape, is_integer);
}

static void run_printed(const forest *f, term *const *roots, int count, const gs_view *outputs) {
    gs_expr results[3];
    for (int i = 0; i < count; i++)
        results[i] = roots[i]->expr;
    size_t length = 0;
    REQUIRE_OK(gs_graph_print(f->graph, results, count, NULL, 0, &length, &trial.err));
    char *text = trial_alloc((int64_t)length + 1, 2), *again = text + length + 1;
    REQUIRE_OK(gs_graph_print(f->graph, results, count, text, length + 1, NULL, &trial.err));
    gs_graph *graph = graph_new();
    REQUIRE_OK(gs_graph_parse(graph, text, results, count, NULL, &trial.err));
    REQUIRE_OK(gs_graph_print(graph, results, count, again, length + 1, NULL, &trial.err));
    REQUIRE(strcmp(text, again) == 0, "the text changed from\n%s\nto\n%s", text, again);

    gs_named_view inputs[MOST_TERMS];
    int input_count = 0;
    gs_expr found;
    for (const term *t = f->terms; t < f->terms + f->count; t++) {
        gs_expr_info info = GS_EXPR_INFO_INIT;
        REQUIRE_OK(gs_expr_get_info(t->expr, &info, &trial.err));
        if (t->kind == INPUT && !t->detail &&
            gs_graph_find(graph, info.name, &found, NULL) == GS_OK)
            inputs[input_count++] =
                (gs_named_view){info.name, one_in(8) ? t->values.host : array_send(t->values)};
    }
    gs_graph_options options = GS_GRAPH_OPTIONS_INIT;
    options.threads = 3;
    options.symbols = &(gs_symbol_value){"n", SYMBOLIC_SIZE};
    options.symbol_count = gs_graph_find(graph, "n", &found, NULL) == GS_OK;
    REQUIRE_OK(
        gs_graph_run(graph, inputs, input_count, results, count, &options, outputs, &trial.err));
}

/* False if the graph was too large to check. */
static bool check_random_graph(void) {
    forest *f = trial_alloc(1, sizeof *f);
    f->graph = graph_new();
    const int count = (int)random_between(1, 3);
    term *roots[3] = {0};
    array results[3];
    gs_view outputs[3];
    for (int i = 0; i < count; i++) {
        extents shape = {(int)random_below(3), {0}};
        for (int dim = 0; dim < shape.rank; dim++)
            shape.sizes[dim] = random_size();
        roots[i] = grow(f, shape, one_in(5), 5);
        if (roots[i]->bound > 0x1p24 || roots[i]->cost * (double)extents_count(shape) > 2e5)
            return false;
        results[i] = array_random(one_in(2) ? GS_F32 : one_in(2) ? GS_F64 : GS_I32, shape);
        outputs[i] = array_send(results[i]);
    }
    run_printed(f, roots, count, outputs);
    for (int i = 0; i < count; i++) {
        array_receive(results[i], outputs[i]);
        const extents shape = roots[i]->shape;
        for (int64_t flat = 0; flat < extents_count(shape); flat++) {
            const int64_t columns = shape.rank == 2 ? shape.sizes[1] : 1;
            int64_t index[GS_MAX_RANK] = {flat / columns, flat % columns},
                    variables[MOST_VARIABLES] = {0};
            const double wanted = evaluate(roots[i], index, variables);
            REQUIRE(array_get(results[i], flat) == wanted,
                    "result %d, element %" PRId64 ": got %g, expected %g", i, flat,
                    array_get(results[i], flat), wanted);
        }
    }
    return true;
}

CHECK_FLAT(graph, random_graphs_print_parse_and_agree_with_a_reference) {
    for (int64_t left = scaled(1500, 8); left > 0;) {
        const size_t mark = trial_mark();
        trial_note("%" PRId64 " from the end", left);
        left -= check_random_graph();
        trial_release(mark);
    }
}
