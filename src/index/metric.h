/* What the core needs to know of a metric. */
#ifndef GS_INDEX_METRIC_H
#define GS_INDEX_METRIC_H

#include <gsearch/index.h>

static inline bool gs_metric_prefers_large(gs_metric metric) {
    return metric == GS_METRIC_IP || metric == GS_METRIC_COSINE;
}

#endif
