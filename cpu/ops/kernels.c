/* Choosing the instruction set of tensor operations. */
#include "cpu/ops/kernels.h"
#include "cpu/tier.h"
#include <pthread.h>
#include <string.h>

#define SET(name)                                                                                  \
    { #name, &gs_f32_kernels_##name, &gs_f64_kernels_##name, &gs_move_kernels_##name }

static const gs_op_kernels sets[] = {
    SET(base),
#ifdef __x86_64__
    SET(avx2),
    SET(avx512),
#endif
};
static const gs_op_kernels *chosen = sets;

static void choose(void) {
#ifdef __x86_64__
    const gs_tier *tier = gs_tier_get();
    if (tier->distance == &gs_distance_kernels_baseline) return;
    chosen++;
    /* The tier's name alone is not enough, since SIMDe may be standing in for the processor. */
    if (strcmp(tier->name, "avx512") == 0 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
        chosen++;
#endif
}

const gs_op_kernels *gs_op_kernels_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

const gs_op_kernels *gs_op_kernels_below(const gs_op_kernels *kernels) {
    return kernels == sets ? NULL : kernels - 1;
}
