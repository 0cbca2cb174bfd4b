/* The public k-means. */
#include "unit.h"

#include <math.h>

static gs_view writable(matrix m) {
    return gs_view_matrix(m.values, GS_F32, m.rows, m.dim);
}

static double squared_distance(const float *a, const float *b, int64_t dim) {
    double sum = 0;
    for (int64_t d = 0; d < dim; d++)
        sum += ((double)a[d] - b[d]) * ((double)a[d] - b[d]);
    return sum;
}

UNIT(kmeans, worked_example) {
    float rows[] = {0, 2, 10, 12, 14}, initial[] = {0, 2}, centroids[2];
    double objectives[4];
    int64_t assignments[5];
    gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
    options.iterations = 4;
    options.initial = gs_view_matrix(initial, GS_F32, 2, 1);
    options.objectives = gs_view_vector(objectives, GS_F64, 4);
    options.assignments = gs_view_vector(assignments, GS_I64, 5);
    REQUIRE_OK(gs_kmeans(gs_view_matrix(rows, GS_F32, 5, 1), &options,
                         gs_view_matrix(centroids, GS_F32, 2, 1), &trial.err));
    /* The centroids go from (0, 2) to (0, 9.5) to (1, 12). */
    REQUIRE(centroids[0] == 1 && centroids[1] == 12, "got %g, %g", centroids[0], centroids[1]);
    const double wanted[] = {308, 30.75, 10, 10};
    for (int i = 0; i < 4; i++)
        REQUIRE(objectives[i] == wanted[i], "objective %d is %g", i, objectives[i]);
    for (int i = 0; i < 5; i++)
        REQUIRE_EQ(assignments[i], i >= 2);
}

UNIT(kmeans, finds_every_distant_cluster_however_small) {
    enum { K = 12 };
    matrix centres = matrix_scale(matrix_random(NORMAL, K, 8), 1000, 0);
    matrix rows = matrix_random(NORMAL, 2000, 8), found = matrix_zeros(K, 8);
    for (int64_t i = 0; i < rows.rows; i++)
        for (int64_t d = 0; d < 8; d++)
            matrix_row(rows, i)[d] += matrix_row(centres, i < 10 * K ? i % K : 0)[d];
    REQUIRE_OK(gs_kmeans(matrix_view(rows), NULL, writable(found), &trial.err));
    for (int64_t c = 0; c < K; c++) {
        double nearest = INFINITY;
        for (int64_t f = 0; f < K; f++)
            nearest =
                fmin(nearest, squared_distance(matrix_row(centres, c), matrix_row(found, f), 8));
        REQUIRE(nearest < 9, "centre %" PRId64 " is %g from a centroid", c, sqrt(nearest));
    }
}

UNIT(kmeans, empty_clusters_are_put_to_use) {
    matrix rows = matrix_random(NORMAL, 500, 4), found = matrix_zeros(10, 4);
    int64_t assignments[500], sizes[10] = {0};
    gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
    options.initial = matrix_view(matrix_scale(matrix_zeros(10, 4), 1, 1e6f));
    options.assignments = gs_view_vector(assignments, GS_I64, 500);
    REQUIRE_OK(gs_kmeans(matrix_view(rows), &options, writable(found), &trial.err));
    for (int i = 0; i < 500; i++)
        sizes[assignments[i]]++;
    for (int c = 0; c < 10; c++)
        REQUIRE(sizes[c] > 0, "cluster %d is empty", c);
}

UNIT(kmeans, ip_and_cosine_centroids_have_unit_length) {
    float zero[6] = {0};
    for (gs_metric metric = GS_METRIC_IP; metric <= GS_METRIC_COSINE; metric++) {
        matrix rows = matrix_random(MIXED_NORMS, 300, 6), found = matrix_zeros(20, 6);
        if (metric == GS_METRIC_IP) matrix_scale(matrix_slice(rows, 0, 290), 0, 0);
        gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
        options.metric = metric;
        REQUIRE_OK(gs_kmeans(matrix_view(rows), &options, writable(found), &trial.err));
        for (int64_t c = 0; c < found.rows; c++)
            REQUIRE(fabs(squared_distance(matrix_row(found, c), zero, 6) - 1) < 1e-5, "not unit");
    }
}

UNIT(kmeans, refusals_name_their_cause) {
    matrix rows = matrix_random(NORMAL, 400, 4);
    gs_view two = writable(matrix_zeros(2, 4));
    gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
    REQUIRE_ERROR(gs_kmeans(matrix_view(matrix_slice(rows, 0, 1)), NULL, two, &trial.err),
                  GS_ERR_INVALID, "centroids", "1 vectors");
    REQUIRE_ERROR(gs_kmeans(matrix_view(rows), NULL, writable(matrix_zeros(2, 5)), &trial.err),
                  GS_ERR_INVALID, "5 columns");
    options.iterations = -1;
    REQUIRE_ERROR(gs_kmeans(matrix_view(rows), &options, two, &trial.err), GS_ERR_INVALID,
                  "iterations");
    options.iterations = 0;
    matrix_row(rows, 123)[2] = matrix_row(rows, 300)[0] = NAN;
    for (options.rows_per_cluster = 0; options.rows_per_cluster < 2; options.rows_per_cluster++)
        REQUIRE_ERROR(gs_kmeans(matrix_view(rows), &options, two, &trial.err), GS_ERR_INVALID,
                      "row 123", "column 2");
}
