/* Each operation in double, written apart from the library's table. */
#ifndef GS_TESTS_TENSOR_OP_REFERENCE_H
#define GS_TESTS_TENSOR_OP_REFERENCE_H

#include <gsearch/ops.h>
#include <math.h>

enum { OP_COUNT = GS_OP_SHIFT_RIGHT + 1 };

static inline double reference_max(double a, double b) {
    return isnan(a) || isnan(b) ? NAN : fmax(a, b);
}

static inline double reference_min(double a, double b) {
    return -reference_max(-a, -b);
}

static inline double reference_op(gs_op op, double a, double b, double d) {
    /* clang-format off */
    switch (op) {
    case GS_OP_COPY:               return a;
    case GS_OP_NEGATE:             return -a;
    case GS_OP_ABS:                return fabs(a);
    case GS_OP_SQUARE:             return pow(a, 2);
    case GS_OP_SQRT:               return sqrt(a);
    case GS_OP_RECIPROCAL:         return 1 / a;
    case GS_OP_EXP:                return exp(a);
    case GS_OP_LOG:                return log(a);
    case GS_OP_SIGMOID:            return a > 0 ? 1 - 1 / (exp(a) + 1) : exp(a) / (exp(a) + 1);
    case GS_OP_TANH:               return tanh(a);
    case GS_OP_RECTIFY:            return reference_max(a, 0);
    case GS_OP_FLOOR:              return floor(a);
    case GS_OP_COS:                return cos(a);
    case GS_OP_SIN:                return sin(a);
    case GS_OP_NOT:                return a == 0;
    case GS_OP_SUM:                return a + b;
    case GS_OP_DIFFERENCE:         return a - b;
    case GS_OP_PRODUCT:            return a * b;
    case GS_OP_QUOTIENT:           return a / b;
    case GS_OP_POWER:              return pow(a, b);
    case GS_OP_MIN:                return reference_min(a, b);
    case GS_OP_MAX:                return reference_max(a, b);
    case GS_OP_SQUARED_DIFFERENCE: return pow(a - b, 2);
    case GS_OP_LOG_SUM:            return log(exp(a) + exp(b));
    case GS_OP_EQUAL:              return a == b;
    case GS_OP_NOT_EQUAL:          return a != b;
    case GS_OP_LESS:               return a < b;
    case GS_OP_LESS_EQUAL:         return a <= b;
    case GS_OP_GREATER:            return a > b;
    case GS_OP_GREATER_EQUAL:      return a >= b;
    case GS_OP_AND:                return (a != 0) + (b != 0) == 2;
    case GS_OP_OR:                 return (a != 0) + (b != 0) >= 1;
    case GS_OP_XOR:                return (a != 0) + (b != 0) == 1;
    case GS_OP_SELECT:             return a == 0 ? d : b;
    case GS_OP_CLIP:               return reference_min(reference_max(a, b), d);
    case GS_OP_MULTIPLY_ADD:       return a * b + d;
    case GS_OP_REMAINDER:          return a - b * floor(a / b);
    case GS_OP_SHIFT_LEFT:         return a * exp2(trunc(b));
    case GS_OP_SHIFT_RIGHT:        return floor(a / exp2(trunc(b)));
    }
    /* clang-format on */
    return NAN;
}

static inline double reference_identity(gs_reduction reduction) {
    return reduction == GS_REDUCE_SUM ? 0 : reduction == GS_REDUCE_MAX ? -INFINITY : INFINITY;
}

static inline double reference_join(gs_reduction reduction, double a, double b) {
    if (reduction == GS_REDUCE_SUM) return a + b;
    return reduction == GS_REDUCE_MAX ? reference_max(a, b) : reference_min(a, b);
}

#endif
