/* Declaring a check of the conformance suite: what every back end and CPU tier must do. */
#ifndef GS_TESTS_CHECK_H
#define GS_TESTS_CHECK_H

#include "support/query.h"
#include "support/runner.h"

#define CHECK_KINDS(group, name, first, last)                                                      \
    static void name(gs_kind kind);                                                                \
    __attribute__((constructor)) static void register_##name(void) {                               \
        runner_add_kinds(#group "/" #name, name, first, last);                                     \
    }                                                                                              \
    static void name(__attribute__((unused)) gs_kind kind)

/* The body that follows is run once for each kind of index, which it finds in `kind`. */
#define CHECK(group, name) CHECK_KINDS(group, name, GS_KIND_FLAT, GS_KIND_IVF)
#define CHECK_FLAT(group, name) CHECK_KINDS(group, name, GS_KIND_FLAT, GS_KIND_FLAT)
#define CHECK_IVF(group, name) CHECK_KINDS(group, name, GS_KIND_IVF, GS_KIND_IVF)

static const gs_metric METRICS[] = {GS_METRIC_L2, GS_METRIC_IP, GS_METRIC_COSINE};
static const gs_dtype STORAGES[] = {GS_F32, GS_F16, GS_BF16, GS_I8};

/* False for an IVF index on a card that has room only for its bit codes. */
static inline bool has_screen(const subject *s) {
    return !subject_info(s).bit_codes_only;
}

/* Options for the checks that loop over every pair of metric and storage. */
enum { FORMAT_COUNT = COUNT_OF(METRICS) * COUNT_OF(STORAGES) };

static inline gs_index_options format_options(gs_kind kind, int64_t format) {
    /* The two counts share no factor, so any run of formats varies both. */
    return (gs_index_options){.kind = kind,
                              .metric = METRICS[format % COUNT_OF(METRICS)],
                              .storage = STORAGES[format % COUNT_OF(STORAGES)]};
}

#endif
