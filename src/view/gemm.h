/* The arguments of a column-major GEMM, derived from views. cuBLAS and OpenBLAS both take them. */
#ifndef GS_VIEW_GEMM_H
#define GS_VIEW_GEMM_H

#include <gsearch/view.h>

typedef struct gs_gemm_operand {
    void *data;
    bool transposed;
    int leading;
} gs_gemm_operand;

/* In BLAS's own order: c [m, n] = op(a) [m, k] op(b) [k, n]. c is never transposed. */
typedef struct gs_gemm_plan {
    int m, n, k;
    gs_gemm_operand a, b, c;
} gs_gemm_plan;

/* Describes a matrix, or with flip its transpose, as column-major. */
static inline bool gs_gemm_operand_of(gs_view view, bool flip, gs_gemm_operand *out) {
    for (int turn = 0; turn < 2; turn++) {
        int fast = turn ^ (int)flip, slow = 1 - fast;
        int64_t least = view.shape[fast] > 1 ? view.shape[fast] : 1;
        int64_t leading = view.shape[slow] > 1 ? view.strides[slow] : least;
        if (view.shape[fast] > 1 && view.strides[fast] != 1) continue;
        if (leading < least || leading > INT32_MAX || view.shape[slow] > INT32_MAX) continue;
        out->data = view.data;
        out->transposed = turn == 1;
        out->leading = (int)leading;
        return true;
    }
    return false;
}

/* Plans c [m, n] = a [m, k] b [k, n] for matrices whose sizes agree. A row-major c is computed as
 * its transpose, so the plan's a is then the view b. False if BLAS cannot address a view. */
static inline bool gs_gemm_plan_of(gs_view a, gs_view b, gs_view c, gs_gemm_plan *out) {
    bool flip = gs_gemm_operand_of(c, true, &out->c) && !out->c.transposed;
    if (!flip && (!gs_gemm_operand_of(c, false, &out->c) || out->c.transposed)) return false;
    out->m = (int)c.shape[flip];
    out->n = (int)c.shape[!flip];
    out->k = (int)a.shape[1];
    return gs_gemm_operand_of(flip ? b : a, flip, &out->a) &&
           gs_gemm_operand_of(flip ? a : b, flip, &out->b);
}

#endif
