/* Elementwise operations and reductions: c = beta * c + alpha * op(inputs). */
#ifndef GSEARCH_OPS_H
#define GSEARCH_OPS_H

#include <gsearch/options.h>
#include <gsearch/view.h>

GS_BEGIN_DECLS

/* Every operation: its constant, its name in an expression, its inputs and its value for inputs a,
 * b and d. The CPU loops, the CUDA source and the parser are all made from this table. Truth is 1
 * and falsehood 0. The order is fixed, and new rows go at the end. */
/* clang-format off */
#define GS_OP_TABLE(X) \
    X(COPY,               "copy",               1, a) \
    X(NEGATE,             "negate",             1, -a) \
    X(ABS,                "abs",                1, absolute(a)) \
    X(SQUARE,             "square",             1, a * a) \
    X(SQRT,               "sqrt",               1, square_root(a)) \
    X(RECIPROCAL,         "reciprocal",         1, 1 / a) \
    X(EXP,                "exp",                1, exponential(a)) \
    X(LOG,                "log",                1, logarithm(a)) \
    X(SIGMOID,            "sigmoid",            1, 1 / (1 + exponential(-a))) \
    X(TANH,               "tanh",               1, hyperbolic_tangent(a)) \
    X(RECTIFY,            "rectify",            1, a < 0 ? 0 : a) \
    X(FLOOR,              "floor",              1, round_down(a)) \
    X(COS,                "cos",                1, cosine(a)) \
    X(SIN,                "sin",                1, sine(a)) \
    X(NOT,                "not",                1, a == 0 ? 1 : 0) \
    X(SUM,                "add",                2, a + b) \
    X(DIFFERENCE,         "subtract",           2, a - b) \
    X(PRODUCT,            "multiply",           2, a * b) \
    X(QUOTIENT,           "divide",             2, a / b) \
    X(POWER,              "pow",                2, power(a, b)) \
    X(MIN,                "min",                2, smaller(a, b)) \
    X(MAX,                "max",                2, larger(a, b)) \
    X(SQUARED_DIFFERENCE, "squared_difference", 2, (a - b) * (a - b)) \
    X(LOG_SUM,            "log_sum",            2, log_of_sum_of_exponentials(a, b)) \
    X(EQUAL,              "equal",              2, a == b ? 1 : 0) \
    X(NOT_EQUAL,          "not_equal",          2, a != b ? 1 : 0) \
    X(LESS,               "less",               2, a < b ? 1 : 0) \
    X(LESS_EQUAL,         "less_equal",         2, a <= b ? 1 : 0) \
    X(GREATER,            "greater",            2, a > b ? 1 : 0) \
    X(GREATER_EQUAL,      "greater_equal",      2, a >= b ? 1 : 0) \
    X(AND,                "and",                2, a != 0 && b != 0 ? 1 : 0) \
    X(OR,                 "or",                 2, a != 0 || b != 0 ? 1 : 0) \
    X(XOR,                "xor",                2, (a != 0) != (b != 0) ? 1 : 0) \
    X(SELECT,             "select",             3, a != 0 ? b : d) \
    X(CLIP,               "clip",               3, smaller(larger(a, b), d)) \
    X(MULTIPLY_ADD,       "multiply_add",       3, fused_multiply_add(a, b, d)) \
    X(REMAINDER,          "remainder",          2, floored_remainder(a, b)) \
    X(SHIFT_LEFT,         "shift_left",         2, times_power_of_two(a, b)) \
    X(SHIFT_RIGHT,        "shift_right",        2, round_down(times_power_of_two(a, -b)))

#define GS_OP_CONSTANT(id, name, inputs, value) GS_OP_##id,
typedef enum gs_op { GS_OP_TABLE(GS_OP_CONSTANT) } gs_op;
#undef GS_OP_CONSTANT
/* clang-format on */

typedef enum gs_reduction { GS_REDUCE_SUM = 0, GS_REDUCE_MAX = 1, GS_REDUCE_MIN = 2 } gs_reduction;

/* The name in the table, or "unknown". */
GS_API const char *gs_op_name(gs_op op);
/* 1, 2 or 3, or 0 for an unknown operation. */
GS_API int gs_op_input_count(gs_op op);

typedef struct gs_op_options {
    size_t struct_size;
    int threads;            /* the most to use, the caller included; 0: every core */
    void *stream;           /* a cudaStream_t that orders the device work */
    gs_reduction reduction; /* for dimensions where c has size 1 and an input has not */
} gs_op_options;
#define GS_OP_OPTIONS_INIT GS_OPTIONS_INIT(gs_op_options)

/* Computes c = beta * c + alpha * op(inputs[0], ...) on the device that holds c.
 *
 * Views:   f32, f64, f16 or bf16, in any mix. Arithmetic is in f64 if any is f64, else in f32. An
 *          input on another device is copied over first.
 * Shapes:  all broadcast as in NumPy. Where c has size 1, or lacks the dimension, and an input has
 *          another size, op's values are reduced before alpha and beta apply.
 * beta 0:  c is not read.
 * Overlap: c may be the same view as an input unless it is reduced into. Any other overlap of c,
 *          with an input or with itself, is GS_ERR_INVALID. */
GS_API GS_NODISCARD gs_status gs_op_apply(gs_op op, const gs_view *inputs, int input_count,
                                          double alpha, double beta, const gs_op_options *options,
                                          gs_view c, gs_error *err);
/* c = op(inputs) */
GS_API GS_NODISCARD gs_status gs_op_assign(gs_op op, const gs_view *inputs, int input_count,
                                           const gs_op_options *options, gs_view c, gs_error *err);
/* c += op(inputs) */
GS_API GS_NODISCARD gs_status gs_op_add(gs_op op, const gs_view *inputs, int input_count,
                                        const gs_op_options *options, gs_view c, gs_error *err);

GS_END_DECLS
#endif
