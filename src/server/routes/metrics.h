/* Counting requests for /metrics. */
#ifndef GS_SERVER_METRICS_H
#define GS_SERVER_METRICS_H

#include "server/routes/routes.h"

/* route is NULL for a request that matched none. */
void gs_metrics_count(const gs_route *route, unsigned status, double seconds);

#endif
