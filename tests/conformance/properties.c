/* Seeded random indexes and searches, against brute force. */
#include "generate.h"

#include "base/arith.h"
#include <string.h>

static void add_in_pieces(subject *s, matrix rows, id_list ids) {
    for (int64_t done = 0, piece; done < rows.rows; done += piece) {
        piece = gs_min(rows.rows - done, random_size(2 * rows.rows));
        subject_add(s, matrix_slice(rows, done, piece),
                    ids.values ? (id_list){ids.values + done, piece} : NO_IDS);
    }
}

static void one_random_index(gs_kind kind, pattern data) {
    int64_t dim = random_size(300), count = random_size(scaled(4000, 600));
    int64_t batch = random_size(scaled(100, 30));
    subject *s = subject_create(random_options(kind, dim));
    s->rows_as = staging_random();
    matrix all = matrix_fit(matrix_random(data, count + batch, dim), s->rows_as.dtype, &s->options);
    id_list ids = one_in(2) ? NO_IDS : ids_shuffle(ids_counting(5, random_size(1 << 30), count));
    add_in_pieces(s, matrix_slice(all, 0, count), ids);
    if (kind == GS_KIND_IVF && count >= s->options.lists && one_in(2)) subject_train(s);
    if (one_in(3)) subject_remove(s, random_ids(s, random_size(8)));
    subject_require_contents(s);

    search_at_random(s, matrix_slice(all, count, batch));
    search_at_random(s, matrix_sample(all, batch));
    search_at_random(s, matrix_random((pattern)random_below(PATTERN_COUNT), batch, dim));
}

CHECK(properties, random_shapes_views_formats_and_searches) {
    for (int64_t round = 0; round < scaled(120, PATTERN_COUNT); round++) {
        trial_note("round %" PRId64, round);
        size_t mark = trial_mark();
        one_random_index(kind, (pattern)(round % PATTERN_COUNT));
        trial_release(mark);
    }
}

/* Each pattern has a chance to break the bound of each format, in a batch and alone. */
CHECK(properties, every_pattern_in_every_format) {
    int64_t pairs = (int64_t)PATTERN_COUNT * FORMAT_COUNT;
    for (int64_t i = 0; i < gs_min(scaled(pairs, PATTERN_COUNT), pairs); i++) {
        pattern data = (pattern)(i % PATTERN_COUNT);
        trial_note("pattern %d", data);
        size_t mark = trial_mark();
        gs_index_options options = format_options(kind, i / PATTERN_COUNT + data);
        matrix all = matrix_fit(matrix_random(data, 608, 40), GS_F32, &options);
        subject *s = subject_of(options, matrix_slice(all, 0, 600), NO_IDS);
        request how = {.k = 10, .recall = 1, .threads = 1};
        answer found = search(s, matrix_slice(all, 600, 8), how);
        require_same_answer(ask(s->index, matrix_slice(all, 600, 1), how),
                            answer_slice(found, 0, 1));
        trial_release(mark);
    }
}

CHECK(properties, one_row_broadcast_by_a_zero_stride) {
    matrix row = matrix_random(NORMAL, 1, 9);
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = 9});
    gs_view view = stage_input(row, (staging){.on_device = true});
    view.shape[0] = 70;
    view.strides[0] = 0;
    REQUIRE_OK(gs_index_add(s->index, view, NULL, &trial.err));
    subject_expect(s, matrix_sample(row, 70), ids_counting(0, 1, 70));
    subject_require_contents(s);
}

static matrix cluster(matrix rows, gs_metric metric, const char *device, int threads) {
    gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
    options.metric = metric;
    options.device = device;
    options.threads = threads;
    options.iterations = 4;
    matrix centroids = matrix_zeros(20, rows.dim);
    gs_view out = gs_view_matrix(centroids.values, GS_F32, centroids.rows, centroids.dim);
    REQUIRE_OK(gs_kmeans(matrix_view(rows), &options, out, &trial.err));
    return centroids;
}

CHECK_FLAT(properties, kmeans_gives_the_same_bits_everywhere) {
    matrix rows = matrix_random(CLUSTERS, scaled(8000, 200), 24);
    for (int64_t i = 0; i < COUNT_OF(METRICS); i++) {
        matrix got = cluster(rows, METRICS[i], trial.settings.device, 4);
        size_t bytes = (size_t)(got.rows * got.dim) * sizeof(float);
        REQUIRE(memcmp(got.values, cluster(rows, METRICS[i], "cpu", 1).values, bytes) == 0,
                "the centroids for %s differ", gs_metric_name(METRICS[i]));
        trial_record(got.values, bytes);
    }
}
