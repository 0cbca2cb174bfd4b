/* Seeded k-means. */
#ifndef GSEARCH_KMEANS_H
#define GSEARCH_KMEANS_H

#include <gsearch/index.h>

GS_BEGIN_DECLS

typedef struct gs_kmeans_options {
    size_t struct_size;
    gs_metric metric;         /* l2; or ip or cosine, which keep the centroids at unit length */
    int iterations;           /* 0: 10 */
    int64_t rows_per_cluster; /* a larger input is sampled down to this; 0: 256 */
    uint64_t seed;
    const char *device;
    int threads;
    gs_view initial;     /* [k, dim]: the centroids to start from, in place of k-means++ */
    gs_view objectives;  /* f64 [iterations]: receives each one's sum of the sample's distances */
    gs_view assignments; /* i64 [n]: receives each row's nearest centroid */
    gs_progress progress;
} gs_kmeans_options;
#define GS_KMEANS_OPTIONS_INIT GS_OPTIONS_INIT(gs_kmeans_options)

/* Clusters vectors [n, dim] into centroids, f32 [k, dim], where n >= k. The same input and seed
 * give the same bits for any thread count, CPU tier and device. */
GS_API GS_NODISCARD gs_status gs_kmeans(gs_view vectors, const gs_kmeans_options *options,
                                        gs_view centroids, gs_error *err);

GS_END_DECLS
#endif
