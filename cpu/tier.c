/* Chooses kernels by what the processor has, or by GSEARCH_CPU. */
#include "cpu/tier.h"

#include "base/error.h"
#include <pthread.h>
#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_avx2(void) {
    unsigned a, b, c = 0, d;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}

static bool has_avx512(bool vnni) {
#ifdef GS_USE_SIMDE
    (void)vnni;
    return true;
#else
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           (!vnni || __builtin_cpu_supports("avx512vnni"));
#endif
}

static gs_tier int8_tier(const char *name) {
    if (strcmp(name, "avx512") == 0 && has_avx512(true))
        return (gs_tier){.screen = gs_screen_i8_avx512, .stream = gs_stream_i8_avx512};
    if (strcmp(name, "avx512bw") == 0 && has_avx512(false))
        return (gs_tier){
            .screen = gs_screen_i8_avx512bw, .stream = gs_stream_i8_avx512bw, .narrow_sums = true};
    if (strcmp(name, "avx2") == 0 && has_avx2())
        return (gs_tier){
            .screen = gs_screen_i8_avx2, .stream = gs_stream_i8_avx2, .narrow_sums = true};
    return (gs_tier){0};
}

#define PLAIN(table) (has_avx2() ? &table##_avx2 : &table##_baseline)
#ifdef GS_USE_SIMDE
#define FLOATS(tier, table) PLAIN(table)
#else
#define FLOATS(tier, table) (strncmp(tier, "avx512", 6) == 0 ? &table##_avx512 : PLAIN(table))
#endif
#else
#include <sys/auxv.h>

static gs_tier int8_tier(const char *name) {
    if (strcmp(name, "neon") == 0 && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP))
        return (gs_tier){.screen = gs_screen_i8_neon, .stream = gs_stream_i8_neon};
    return (gs_tier){0};
}

#define FLOATS(tier, table) (&table##_baseline)
#endif

gs_status gs_tier_find(const char *name, gs_tier *out, gs_error *err) {
    static const char *const fastest_first[] = {"avx512", "avx512bw", "avx2", "neon", "blas"};
    bool any = !name || !*name;
    for (size_t i = 0; i < sizeof fastest_first / sizeof *fastest_first; i++) {
        const char *tier = fastest_first[i];
        if (!any && strcmp(name, tier) != 0) continue;
        gs_tier found = int8_tier(tier);
        if (!found.screen && strcmp(tier, "blas") != 0) {
            if (any) continue;
            return gs_fail(err, GS_ERR_DEVICE, "GSEARCH_CPU: this processor cannot run %s", tier);
        }
        found.name = tier;
        found.distance = FLOATS(tier, gs_distance_kernels);
        found.rows = FLOATS(tier, gs_row_kernels);
        found.product = FLOATS(tier, gs_product_kernels);
        found.rank = FLOATS(tier, gs_rank_kernels);
        *out = found;
        return GS_OK;
    }
    return gs_fail(err, GS_ERR_INVALID,
                   "GSEARCH_CPU: got \"%.40s\", expected avx512, avx512bw, avx2, neon or blas",
                   name);
}

static gs_tier chosen;
static gs_error refusal;

static void choose(void) {
    if (gs_tier_find(NULL, &chosen, &refusal) == GS_OK)
        refusal.status = gs_tier_find(getenv("GSEARCH_CPU"), &chosen, &refusal);
}

const gs_tier *gs_tier_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return &chosen;
}

gs_status gs_tier_check(gs_error *err) {
    gs_tier_get();
    if (err && refusal.status != GS_OK) *err = refusal;
    return refusal.status;
}
