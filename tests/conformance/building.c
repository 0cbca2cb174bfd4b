/* Wherever an index is built, it has the centroids and the codes that one CPU thread gives it. */
#include "check.h"

#include "base/buffer.h"
#include <string.h>

static gs_status append(void *buffer, const void *data, size_t bytes, gs_error *err) {
    return gs_buffer_append(buffer, data, bytes, err);
}

static void release_buffer(void *buffer) {
    gs_buffer_release(buffer);
}

static gs_buffer file_of(const gs_index *index) {
    gs_buffer *file = trial_alloc(1, sizeof *file);
    trial_defer(release_buffer, file);
    REQUIRE_OK(gs_index_write(index, (gs_writer){append, file}, NULL, &trial.err));
    return *file;
}

/* The index under test, and then the one that it must equal. */
typedef struct pair {
    gs_index *indexes[2];
} pair;

static pair pair_create(gs_index_options options) {
    pair p = {0};
    options.struct_size = sizeof options;
    options.kind = GS_KIND_IVF;
    for (int i = 0; i < 2; i++) {
        options.device = i == 0 ? trial.settings.device : "cpu";
        options.on_disk = i == 0 && trial.settings.on_disk;
        options.threads = i == 0 ? 3 : 1;
        REQUIRE_OK(gs_index_create(&options, &p.indexes[i], &trial.err));
        index_owned(p.indexes[i]);
    }
    return p;
}

static void pair_add(pair p, matrix rows, staging how) {
    REQUIRE_OK(gs_index_add(p.indexes[0], stage_input(rows, how), NULL, &trial.err));
    REQUIRE_OK(gs_index_add(p.indexes[1], matrix_view(rows), NULL, &trial.err));
}

/* A file holds the centroids, every row's list and bit code, and the lists' terms. */
static void require_same_files(pair p) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    REQUIRE_OK(gs_index_get_info(p.indexes[0], &info, &trial.err));
    REQUIRE(info.trained, "the index has no lists to compare");
    gs_buffer got = file_of(p.indexes[0]), wanted = file_of(p.indexes[1]);
    REQUIRE(got.bytes == wanted.bytes && memcmp(got.data, wanted.data, got.bytes) == 0,
            "the files differ");
}

/* The second add trains, on a sample of the stored rows and the new ones together. */
CHECK_IVF(building, from_any_view_gives_one_file) {
    const gs_dtype dtypes[] = {GS_F32, GS_F16, GS_F64, GS_U8, GS_BF16, GS_I8};
    for (int64_t i = 0; i < scaled(2 * FORMAT_COUNT, COUNT_OF(dtypes)); i++) {
        size_t mark = trial_mark();
        trial_note("case %" PRId64, i);
        gs_index_options options = format_options(kind, i);
        options.dim = 5 + 14 * (i % 4);
        options.lists = scaled(40, 6);
        staging how = {dtypes[i % COUNT_OF(dtypes)], (view_layout)(i % LAYOUT_COUNT), i % 5 != 4};
        matrix rows = matrix_scale(matrix_random(CLUSTERS, 36 * options.lists, options.dim), 9, 3);
        matrix_fit(rows, how.dtype, &options);
        pair p = pair_create(options);
        pair_add(p, matrix_slice(rows, 0, 70), how);
        pair_add(p, matrix_slice(rows, 70, rows.rows - 70), how);
        require_same_files(p);
        trial_release(mark);
    }
}

/* Most rows are copies of one, which no split can part. With the cap, the sample stays on the host.
 */
CHECK_IVF(building, from_copies_and_under_a_cap_gives_one_file) {
    for (int64_t i = 0; i < COUNT_OF(METRICS) + 1; i++) {
        trial_note("case %" PRId64, i);
        pair p = pair_create((gs_index_options){.dim = 40,
                                                .metric = METRICS[i % COUNT_OF(METRICS)],
                                                .lists = 6,
                                                .scratch_bytes = i == 3 ? 100000 : 0});
        matrix rows = matrix_random(MIXED_NORMS, 200, 40);
        for (int64_t row = 1; row < rows.rows; row++)
            if (row % 40) memcpy(matrix_row(rows, row), rows.values, 40 * sizeof(float));
        pair_add(p, rows, (staging){.on_device = true});
        require_same_files(p);
    }
}

/* Widths that are and are not a power of two, with two bits and one, up to the widest. The tiny
 * rows' squares underflow, and the first rows are their own centroids. */
CHECK_IVF(building, at_every_width_of_bit_code_gives_one_file) {
    const int64_t dims[] = {1, 32, 90, 255, 256, 1030, 8192};
    for (int64_t i = 0; i < COUNT_OF(dims) * COUNT_OF(METRICS); i++) {
        size_t mark = trial_mark();
        gs_index_options options = {.dim = dims[i % COUNT_OF(dims)],
                                    .metric = METRICS[i % COUNT_OF(METRICS)]};
        trial_note("dim %" PRId64 ", %s", options.dim, gs_metric_name(options.metric));
        matrix rows = matrix_random(NORMAL, options.dim > 1000 ? 11 : 37, options.dim);
        if (options.metric != GS_METRIC_COSINE) matrix_scale(matrix_slice(rows, 2, 3), 1e-22f, 0);
        pair p = pair_create(options);
        for (int which = 0; which < 2; which++)
            REQUIRE_OK(gs_index_set_centroids(
                p.indexes[which], matrix_view(matrix_slice(rows, 0, 3)), NULL, &trial.err));
        pair_add(p, matrix_fit(rows, GS_F32, &options), (staging){.on_device = i % 2});
        require_same_files(p);
        trial_release(mark);
    }
}

enum { ITERATIONS = 3 };

typedef struct clustering {
    matrix centroids;
    double objectives[ITERATIONS];
} clustering;

static clustering cluster(gs_view rows, int64_t k, gs_kmeans_options options, const char *device) {
    clustering found = {.centroids = matrix_zeros(k, rows.shape[1])};
    options.device = device;
    options.iterations = ITERATIONS;
    options.rows_per_cluster = 12;
    options.objectives = gs_view_vector(found.objectives, GS_F64, ITERATIONS);
    gs_view out = gs_view_matrix(found.centroids.values, GS_F32, k, rows.shape[1]);
    REQUIRE_OK(gs_kmeans(rows, &options, out, &trial.err));
    return found;
}

/* Odd cases start with every centroid in one place, so that the empty clusters must move. The last
 * has rows so long that their norms are summed in pieces. */
CHECK_FLAT(building, kmeans_from_the_device_gives_the_same_bits) {
    for (int64_t i = 0; i < 7; i++) {
        trial_note("case %" PRId64, i);
        int64_t k = i < 6 ? 10 : 2, dim = i < 6 ? 37 : 16500;
        gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
        options.metric = i < 6 ? METRICS[i / 2] : GS_METRIC_COSINE;
        if (i % 2) options.initial = matrix_view(matrix_scale(matrix_zeros(k, dim), 1, 5));
        matrix rows = matrix_random(CLUSTERS, i < 6 ? 150 : 4, dim);
        staging how = {.layout = (view_layout)(i % LAYOUT_COUNT), .on_device = true};
        clustering got = cluster(stage_input(rows, how), k, options, trial.settings.device);
        options.threads = 1;
        clustering wanted = cluster(matrix_view(rows), k, options, "cpu");
        size_t bytes = (size_t)(k * dim) * sizeof(float);
        REQUIRE(memcmp(got.centroids.values, wanted.centroids.values, bytes) == 0,
                "the centroids differ");
        for (int n = 0; n < ITERATIONS; n++)
            REQUIRE(got.objectives[n] == wanted.objectives[n], "objective %d differs", n);
    }
}
