/* What the core needs to know of a metric. */
#ifndef GS_INDEX_METRIC_H
#define GS_INDEX_METRIC_H

#include <gsearch/index.h>

static inline bool gs_metric_prefers_large(gs_metric metric) {
    return metric == GS_METRIC_IP || metric == GS_METRIC_COSINE;
}

/* The metric that k-means and the choice of lists use. */
static inline gs_metric gs_metric_of_lists(gs_metric metric) {
    return gs_metric_prefers_large(metric) ? metric : GS_METRIC_L2;
}

#endif
