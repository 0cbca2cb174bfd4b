/* Counts that are zero, too few or very large. */
#include "check.h"

#include <sys/mman.h>

CHECK(counts, empty_index_finds_nothing) {
    matrix queries = matrix_random(NORMAL, 100, 8);
    for (int64_t i = 0; i < COUNT_OF(METRICS); i++) {
        subject *s =
            subject_create((gs_index_options){.kind = kind, .dim = 8, .metric = METRICS[i]});
        REQUIRE_EQ(search_best(s, queries, 10).offsets[100], 0);
        REQUIRE_EQ(search(s, queries, (request){.radius = 1}).offsets[100], 0);
    }
}

CHECK(counts, zero_queries_and_zero_rows_are_not_errors) {
    subject *s = subject_of((gs_index_options){.kind = kind}, matrix_random(NORMAL, 20, 8), NO_IDS);
    matrix none = matrix_zeros(0, 8);
    subject_add(s, none, NO_IDS);
    subject_upsert(s, none, ids_counting(0, 1, 0));
    subject_remove(s, ids_counting(0, 1, 0));
    subject_require_contents(s);
    REQUIRE_EQ(search_best(s, none, 10).queries, 0);
    REQUIRE_EQ(search(s, none, (request){.radius = 1}).queries, 0);
}

CHECK(counts, k_above_the_row_count_pads) {
    matrix rows = matrix_random(NORMAL, 3, 8);
    for (int64_t i = 0; i < COUNT_OF(METRICS); i++) {
        subject *s =
            subject_of((gs_index_options){.kind = kind, .metric = METRICS[i]}, rows, NO_IDS);
        REQUIRE_EQ(hit_count(search_best(s, rows, 10), 0), 3);
    }
}

CHECK(counts, index_emptied_and_filled_again) {
    matrix rows = matrix_random(NORMAL, 300, 8), queries = matrix_slice(rows, 0, 3);
    subject *s = subject_of((gs_index_options){.kind = kind}, rows, NO_IDS);
    subject_remove(s, ids_counting(0, 1, 300));
    REQUIRE_EQ(search_best(s, queries, 10).offsets[3], 0);
    subject_add(s, rows, NO_IDS);
    REQUIRE_EQ(search_best(s, queries, 10).ids[0], 300);
}

/* An IVF index with these centroids, so that a check knows its lists. */
static subject *subject_with_lists(matrix centroids) {
    subject *s = subject_create((gs_index_options){.kind = GS_KIND_IVF, .dim = centroids.dim});
    REQUIRE_OK(gs_index_set_centroids(s->index, matrix_view(centroids), NULL, &trial.err));
    if (s->twin)
        REQUIRE_OK(gs_index_set_centroids(s->twin, matrix_view(centroids), NULL, &trial.err));
    return s;
}

CHECK_IVF(counts, probing_goes_on_until_k_are_found) {
    /* Ten lists lie along a line. The last two stay empty, and the others get 20 rows each. */
    matrix centroids = matrix_zeros(10, 4), rows = matrix_random(NORMAL, 160, 4);
    for (int64_t list = 0; list < 10; list++)
        matrix_row(centroids, list)[0] = 100 * (float)list;
    for (int64_t row = 0; row < rows.rows; row++)
        matrix_row(rows, row)[0] += matrix_row(centroids, row % 8)[0];
    subject *s = subject_with_lists(centroids);
    subject_add(s, rows, NO_IDS);

    answer found = search(s, centroids, (request){.k = 100, .nprobe = 1});
    REQUIRE_EQ(hit_count(found, 0), 100);
    REQUIRE_EQ(hit_count(found, 9), 100);
    REQUIRE_EQ(hit_count(search(s, centroids, (request){.k = 500, .nprobe = 1}), 0), 160);
    found = search(s, centroids, (request){.k = 100, .nprobe = 1, .strict_nprobe = true});
    REQUIRE_EQ(hit_count(found, 0), 20);
    REQUIRE_EQ(hit_count(found, 9), 0);
}

CHECK_IVF(counts, k_of_5000_with_nprobe_of_3000) {
    /* Every scale keeps both figures. A small one has few rows outside the crowded first lists. */
    matrix centroids = matrix_random(NORMAL, 3100, 4);
    subject *s = subject_with_lists(centroids);
    subject_add(s, matrix_sample(matrix_slice(centroids, 0, 20), 5200), NO_IDS);
    subject_add(s, matrix_random(NORMAL, scaled(8000, 100), 4), NO_IDS);
    matrix queries = matrix_random(NORMAL, scaled(4, 1), 4);
    REQUIRE_EQ(hit_count(search(s, queries, (request){.k = 5000, .nprobe = 3000}), 0), 5000);
}

/* Selection changes its method at powers of two. */
CHECK(counts, k_on_each_side_of_every_power_of_two) {
    matrix all = matrix_random(NORMAL, 5502, 3), queries = matrix_slice(all, 5500, 2);
    subject *s = subject_of((gs_index_options){.kind = kind}, matrix_slice(all, 0, 5500), NO_IDS);
    answer most = search_best(s, queries, 5000);
    for (int64_t power = 2; power <= 4096; power *= 2) {
        for (int64_t k = power - 1; k <= power + 1; k++) {
            trial_note("k %" PRId64, k);
            answer found = ask(s->index, queries, (request){.k = k, .recall = 1});
            for (int64_t query = 0; query < queries.rows; query++)
                require_hits(found, query, (id_list){most.ids + most.offsets[query], k});
        }
    }
}

CHECK_IVF(counts, more_lists_than_distinct_rows) {
    matrix distinct = matrix_random(NORMAL, 4, 8);
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = 8, .lists = 16});
    subject_add(s, matrix_sample(distinct, scaled(10000, 1000)), NO_IDS);
    REQUIRE(subject_info(s).trained, "the index did not train itself");
    REQUIRE_EQ(subject_info(s).lists, 16);
    require_same_answer(search(s, distinct, (request){.k = 10, .nprobe = 1}),
                        search_best(s, distinct, 10));
}

CHECK(counts, small_scratch_cap_changes_no_answer) {
    matrix rows = matrix_random(CLUSTERS, scaled(4000, 300), 32);
    matrix queries = matrix_sample(rows, scaled(600, 20));
    subject *roomy = subject_of((gs_index_options){.kind = kind}, rows, NO_IDS);
    subject *tight =
        subject_of((gs_index_options){.kind = kind, .scratch_bytes = 1 << 16}, rows, NO_IDS);
    const request requests[] = {{.k = 100}, {.radius = 50}};
    for (int64_t i = 0; i < COUNT_OF(requests); i++)
        require_same_answer(ask(tight->index, queries, requests[i]),
                            ask(roomy->index, queries, requests[i]));
}

enum { SPARSE_ROWS = 18, SPARSE_STRIDE = 1 << 28 };
#define SPARSE_BYTES ((size_t)SPARSE_ROWS * SPARSE_STRIDE)

static void unmap_sparse(void *memory) {
    munmap(memory, SPARSE_BYTES);
}

CHECK(counts, view_offsets_past_32_bits) {
    uint8_t *bytes = mmap(NULL, SPARSE_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) SKIP("cannot reserve %zu bytes of address space", SPARSE_BYTES);
    trial_defer(unmap_sparse, bytes);
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = 16});
    matrix rows = matrix_fit(matrix_random(NORMAL, SPARSE_ROWS, 16), GS_U8, &s->options);
    for (int64_t i = 0; i < rows.rows * rows.dim; i++)
        bytes[i / rows.dim * SPARSE_STRIDE + i % rows.dim] = (uint8_t)rows.values[i];
    gs_view view = gs_view_matrix(bytes, GS_U8, rows.rows, rows.dim);
    view.strides[0] = SPARSE_STRIDE;
    REQUIRE_OK(gs_index_add(s->index, view, NULL, &trial.err));
    subject_expect(s, rows, ids_counting(0, 1, rows.rows));
    subject_require_contents(s);
}

CHECK_FLAT(counts, index_of_more_than_2_to_the_31_values) {
    if (trial.settings.scale < 2) SKIP("it takes about 8 GB, so it runs from scale 2");
    /* Each row starts one byte after the last, so the input itself is small. */
    int64_t dim = 1024, rows = ((int64_t)1 << 31) / dim + 5000;
    uint8_t *bytes = trial_alloc(rows + dim, 1);
    for (int64_t i = 0; i < rows + dim; i++)
        bytes[i] = (uint8_t)random_below(256);
    gs_view view = gs_view_const_matrix(bytes, GS_U8, rows, dim);
    view.strides[0] = 1;
    subject *s = subject_create((gs_index_options){.dim = dim, .storage = GS_F16});
    REQUIRE_OK(gs_index_add(s->index, view, NULL, &trial.err));

    id_list chosen = IDS(0, rows / 2, rows - 5000, rows - 1);
    matrix queries = matrix_zeros(chosen.count, dim);
    for (int64_t query = 0; query < chosen.count; query++)
        for (int64_t i = 0; i < dim; i++)
            matrix_row(queries, query)[i] = bytes[chosen.values[query] + i];
    answer found = ask(s->index, queries, (request){.k = 1});
    for (int64_t i = 0; i < chosen.count; i++) {
        require_hits(found, i, IDS(chosen.values[i]));
        REQUIRE(found.distances[i] == 0, "a row is at %g from itself", found.distances[i]);
    }
}
