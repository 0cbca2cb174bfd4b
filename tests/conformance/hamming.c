/* Bit vectors. The model holds a float for each byte, and the judge counts their bits one by one.
 */
#include "generate.h"

#include "base/alloc.h"
#include "base/arith.h"
#include <math.h>
#include <string.h>

static gs_index_options bit_options(gs_kind kind, int64_t bytes) {
    return (gs_index_options){
        .kind = kind, .dim = 8 * bytes, .metric = GS_METRIC_HAMMING, .storage = GS_BIT};
}

/* Each row is one of a few random centres, with one bit in every flips of them turned. */
static matrix bit_rows(int64_t rows, int64_t bytes, int64_t centres, int64_t flips) {
    matrix middles = matrix_zeros(centres, bytes), m = matrix_zeros(rows, bytes);
    for (int64_t i = 0; i < centres * bytes; i++)
        middles.values[i] = (float)random_below(256);
    for (int64_t row = 0; row < rows; row++) {
        const float *middle = matrix_row(middles, random_below(centres));
        for (int64_t column = 0; column < bytes; column++) {
            int byte = (int)middle[column];
            for (int bit = 0; bit < 8; bit++)
                byte ^= one_in(flips) << bit;
            matrix_row(m, row)[column] = (float)byte;
        }
    }
    return m;
}

static staging random_byte_staging(void) {
    const gs_dtype dtypes[] = {GS_U8, GS_U8, GS_F32, GS_F16, GS_F64};
    staging how = staging_random();
    how.dtype = RANDOM_OF(dtypes);
    return how;
}

static void search_somehow(const subject *s, matrix queries) {
    size_t mark = trial_mark();
    request how = {.k = random_size(300), .recall = 1};
    if (s->options.kind == GS_KIND_IVF && !one_in(3)) {
        how.recall = one_in(3) ? 0.9 : 0;
        how.nprobe = how.recall ? 0 : random_size(subject_info(s).lists);
    }
    how.threads = (int)random_below(5);
    if (one_in(3)) how.allow = random_ids(s, random_size(100));
    if (one_in(4)) how.deny = random_ids(s, random_size(20));
    how.as_sets = one_in(2);
    how.queries_as = random_byte_staging();
    how.outputs_as = staging_random();
    if (one_in(3)) {
        how.k = 0;
        how.radius = (float)random_below(s->options.dim + 2) / 2 - 1;
    }
    answer found = search(s, queries, how);
    int64_t alone = random_below(queries.rows);
    require_same_answer(ask(s->index, matrix_slice(queries, alone, 1), how),
                        answer_slice(found, alone, 1));
    trial_release(mark);
}

CHECK(hamming, counts_the_bits_that_differ) {
    float values[] = {0xff, 0x00, 0x0f, 0x01, 0x00, 0x00, 0xf0, 0x80}, zero[] = {0, 0};
    subject *s = subject_of(bit_options(kind, 2), (matrix){values, 4, 2}, IDS(4, 9, 7, 2));
    answer found = search(s, (matrix){zero, 1, 2}, (request){.k = 9, .recall = 1});
    require_hits(found, 0, IDS(7, 2, 9, 4));
    const float wanted[] = {0, 5, 5, 8};
    for (int i = 0; i < 4; i++)
        REQUIRE(found.distances[i] == wanted[i], "rank %d is at %g", i, found.distances[i]);
    require_hits(search(s, (matrix){zero, 1, 2}, (request){.radius = 5, .recall = 1}), 0,
                 IDS(7, 2, 9));
    require_hits(search(s, (matrix){zero, 1, 2}, (request){.radius = INFINITY, .recall = 1}), 0,
                 IDS(7, 2, 9, 4));
    gs_index_info info = subject_info(s);
    REQUIRE(info.dim == 16 && info.columns == 2 && info.stored_dim == 2, "dim must count bits");
}

/* Rows are padded to 8 bytes. Some kernels sum in bytes, which hold 30 lines of 4 that all differ.
 */
CHECK_FLAT(hamming, at_any_width) {
    const int64_t widths[] = {1, 3, 8, 9, 32, 120, 121, 128, 250, 8200};
    for (int64_t i = 0; i < COUNT_OF(widths); i++) {
        size_t mark = trial_mark();
        int64_t bytes = widths[i], count = bytes > 1000 ? 5 : 83;
        trial_note("%" PRId64 " bytes", bytes);
        matrix rows = bit_rows(count, bytes, 3, 9);
        for (int64_t column = 0; column < bytes; column++)
            matrix_row(rows, 1)[column] = 255 - rows.values[column];
        subject *s = subject_of(bit_options(kind, bytes), rows, NO_IDS);
        subject_require_contents(s);
        answer found = search(s, matrix_slice(rows, 0, 2), (request){.k = count});
        REQUIRE_EQ((int64_t)found.distances[count - 1], 8 * bytes);
        trial_release(mark);
    }
}

static void reopen(subject *s, bool by_file) {
    gs_open_options options = subject_open_options(s);
    gs_index *other;
    if (by_file) {
        const char *path = trial_file();
        REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
        REQUIRE_OK(gs_index_load(path, &options, &other, &trial.err));
    } else {
        REQUIRE_OK(gs_index_copy(s->index, &options, &other, &trial.err));
    }
    subject_replace_index(s, other);
}

static void change_somehow(subject *s, matrix pool) {
    int64_t choice = random_below(8);
    s->rows_as = random_byte_staging();
    if (choice < 3) {
        subject_add(s, matrix_sample(pool, random_size(pool.rows)), NO_IDS);
    } else if (choice == 3) {
        id_list ids = random_ids(s, 5);
        subject_upsert(s, matrix_sample(pool, ids.count), ids);
    } else if (choice == 4) {
        subject_remove(s, random_ids(s, random_between(2, 6)));
    } else if (choice == 5) {
        subject_merge(s, subject_of(bit_options(GS_KIND_FLAT, pool.dim), matrix_sample(pool, 20),
                                    ids_counting(s->model.largest_id + 1, 2, 20)));
    } else {
        reopen(s, choice == 6);
    }
}

/* The narrow rows are mostly ties and copies. */
CHECK(hamming, through_random_changes) {
    for (int64_t round = 0; round < scaled(10, 2); round++) {
        size_t mark = trial_mark();
        int64_t bytes = random_size(40);
        matrix pool = bit_rows(scaled(900, 130), bytes, 12, 10);
        gs_index_options options = bit_options(kind, bytes);
        options.threads = (int)random_between(1, 4);
        if (one_in(4)) options.scratch_bytes = (size_t)1 << random_between(14, 20);
        subject *s = subject_of(options, pool, ids_shuffle(ids_counting(3, 2, pool.rows)));
        for (int step = 0; step < 6; step++) {
            trial_note("round %" PRId64 ", step %d, %" PRId64 " bytes", round, step, bytes);
            change_somehow(s, pool);
            search_somehow(s, matrix_sample(pool, random_size(scaled(70, 4))));
        }
        subject_require_contents(s);
        trial_release(mark);
    }
}

/* Enough rows for several tiles, and for threads to split those of one query. */
CHECK(hamming, in_many_rows) {
    matrix rows = bit_rows(scaled(6000, 700), runs_on_cpu() ? 200 : 16, 30, 8);
    subject *s = subject_of(bit_options(kind, rows.dim), rows, NO_IDS);
    search(s, matrix_sample(rows, 1), (request){.k = 10, .recall = 1, .threads = 3});
    for (int i = 0; i < 4; i++)
        search_somehow(s, matrix_sample(rows, 3));

    gs_open_options mapped = GS_OPEN_OPTIONS_INIT;
    mapped.mmap = true;
    mapped.device = "cpu";
    const char *path = trial_file();
    gs_index *index;
    REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
    REQUIRE_OK(gs_index_load(path, &mapped, &index, &trial.err));
    matrix queries = matrix_sample(rows, 5);
    require_same_answer(ask(index_owned(index), queries, (request){.k = 20}),
                        ask(s->index, queries, (request){.k = 20}));
}

/* The CPU sorts so large a share by counting, if the ids rise. With one byte, most rows tie. */
CHECK_FLAT(hamming, ranks_a_large_share_of_the_rows) {
    enum { ROWS = 203 };
    for (int64_t bytes = 1; bytes <= 33; bytes += 32) {
        matrix rows = bit_rows(ROWS, bytes, 5, 8);
        for (int64_t step = -2; step <= 2; step += 4) {
            subject *s = subject_of(bit_options(kind, bytes), rows, ids_counting(1000, step, ROWS));
            const int64_t ks[] = {4, 64, ROWS - 1, ROWS, ROWS + 1};
            for (int64_t i = 0; i < COUNT_OF(ks); i++)
                search(s, matrix_sample(rows, 3), (request){.k = ks[i]});
        }
    }
}

/* With the centres this far apart, lists that follow them hold all of a query's neighbours. */
CHECK_IVF(hamming, lists_follow_the_rows_and_reach_the_recall) {
    int64_t queries = scaled(200, 20), count = scaled(8000, 1100), near_hits = 0, asked_hits = 0;
    matrix all = bit_rows(count + queries, 16, 25, 7), asking = matrix_slice(all, count, queries);
    subject *s = subject_create(bit_options(kind, 16));
    subject_add(s, matrix_slice(all, 0, count), NO_IDS);
    int64_t lists = subject_info(s).lists;
    REQUIRE(lists > 25, "it trained itself to %" PRId64 " lists", lists);
    gs_search_stats stats = GS_SEARCH_STATS_INIT;
    answer truth = ask(s->index, asking, (request){.k = 10, .recall = 1});
    answer near = search(s, asking, (request){.k = 10, .nprobe = lists / 8});
    answer asked = search(s, asking, (request){.k = 10, .stats = &stats});
    for (int64_t query = 0; query < queries; query++) {
        near_hits += true_hits(near, truth, query, 10);
        asked_hits += true_hits(asked, truth, query, 10);
    }
    REQUIRE(near_hits >= 9 * queries, "an eighth of the lists held %" PRId64 " hits", near_hits);
    REQUIRE(2 * asked_hits >= 19 * queries, "a search by recall found %" PRId64, asked_hits);
    REQUIRE(stats.lists_probed < queries * lists, "it probed every list");
}

/* A query's best 32 hits are then one row, which is too little evidence to stop on soon. */
CHECK_IVF(hamming, reaches_the_recall_among_copies) {
    enum { COPIES = 40 };
    if (runs_on_emulator()) SKIP("it needs many rows, and the rule runs on the host");
    matrix rows = bit_rows(600, 16, 1, 2), queries = bit_rows(300, 16, 1, 2);
    matrix copies = matrix_zeros(COPIES * rows.rows, rows.dim);
    for (int64_t copy = 0; copy < COPIES; copy++)
        memcpy(matrix_row(copies, copy * rows.rows), rows.values,
               (size_t)(rows.rows * rows.dim) * sizeof(float));
    gs_index_options options = bit_options(kind, rows.dim);
    options.lists = 100;
    subject *s = subject_of(options, copies, NO_IDS);
    answer truth = ask(s->index, queries, (request){.k = 1, .recall = 1});
    answer found = ask(s->index, queries, (request){.k = 1, .recall = 0.9});
    int64_t hits = 0;
    for (int64_t query = 0; query < queries.rows; query++)
        hits += true_hits(found, truth, query, 1);
    REQUIRE(10 * hits >= 9 * queries.rows, "it found %" PRId64 " of 300", hits);
}

CHECK_FLAT(hamming, takes_little_more_than_its_bits) {
    int64_t rows = scaled(20000, 2000);
    subject *s = subject_of(bit_options(kind, 32), bit_rows(rows, 32, 50, 8), NO_IDS);
    /* Its id; on a card, its id again and its row number, and room for terms that it lacks. */
    int64_t most = rows * (32 + (runs_on_cpu() ? 8 : 32)) * 11 / 10 + 8192;
    REQUIRE((int64_t)subject_info(s).bytes <= most, "it takes %zu bytes", subject_info(s).bytes);
}

static gs_status create(gs_index_options options) {
    gs_index *index = NULL;
    options.struct_size = sizeof options;
    options.device = trial.settings.device;
    gs_status status = gs_index_create(&options, &index, &trial.err);
    gs_index_free(index);
    return status;
}

CHECK_FLAT(hamming, refuses_options_that_do_not_fit) {
    gs_index_options options = bit_options(kind, 4);
    options.dim = 30;
    REQUIRE_ERROR(create(options), GS_ERR_INVALID, "dim", "30", "multiple of 8");
    options.dim = 32;
    options.transform = "normalize";
    REQUIRE_ERROR(create(options), GS_ERR_INVALID, "transform", "bit vectors");
    REQUIRE_ERROR(create((gs_index_options){.dim = 32, .metric_text = "hamming"}), GS_ERR_INVALID,
                  "f32", "bit and hamming");
    REQUIRE_ERROR(create((gs_index_options){.dim = 32, .storage = GS_BIT, .metric_text = "l1"}),
                  GS_ERR_INVALID, "l1", "bit and hamming");
    REQUIRE_ERROR(gs_view_check(gs_view_vector(&options, GS_BIT, 1), "x", &trial.err),
                  GS_ERR_INVALID, "dtype");
}

CHECK(hamming, refuses_values_that_are_not_bytes) {
    matrix rows = bit_rows(40, 5, 4, 8), bad = matrix_zeros(3, 5);
    subject *s = subject_of(bit_options(kind, 5), rows, NO_IDS);
    gs_view distances = gs_view_matrix((float[3]){0}, GS_F32, 3, 1),
            ids = gs_view_matrix((int64_t[3]){0}, GS_I64, 3, 1);
    const float values[] = {-1, 256, 0.5f, NAN, INFINITY};
    for (int64_t i = 0; i < 2 * COUNT_OF(values); i++) {
        matrix_row(bad, 2)[4] = values[i / 2];
        gs_view view = stage_input(bad, (staging){.on_device = i % 2});
        REQUIRE_ERROR(gs_index_add(s->index, view, NULL, &trial.err), GS_ERR_INVALID, "row 2",
                      "column 4", "0 to 255");
        REQUIRE_ERROR(gs_index_search(s->index, view, NULL, distances, ids, &trial.err),
                      GS_ERR_INVALID, "row 2", "column 4", "0 to 255");
        if (kind == GS_KIND_IVF)
            REQUIRE_ERROR(gs_index_set_centroids(s->index, view, NULL, &trial.err), GS_ERR_INVALID,
                          "row 2", "0 to 255");
    }
    gs_view unpacked = matrix_view(matrix_zeros(3, 40));
    REQUIRE_ERROR(gs_index_add(s->index, unpacked, NULL, &trial.err), GS_ERR_INVALID, "40 columns",
                  "expected 5", "packed");
    REQUIRE_ERROR(gs_index_search(s->index, unpacked, NULL, distances, ids, &trial.err),
                  GS_ERR_INVALID, "40 columns", "expected 5", "packed");
    subject_require_contents(s);
}

CHECK_IVF(hamming, survives_each_failed_allocation) {
    matrix rows = bit_rows(60, 4, 4, 8), queries = matrix_slice(rows, 0, 3);
    gs_index_options options = bit_options(kind, 4);
    options.threads = 1;
    subject *s = subject_of(options, rows, NO_IDS);
    gs_index_free(s->twin);
    s->twin = NULL;
    gs_search_options probing = GS_SEARCH_OPTIONS_INIT;
    probing.nprobe = 2;
    gs_view distances = gs_view_matrix((float[3]){0}, GS_F32, 3, 1),
            ids = gs_view_matrix((int64_t[3]){0}, GS_I64, 3, 1);
    for (int trains = 0; trains < 2; trains++) {
        bool injected = true;
        for (int64_t n = 0; injected; n = next_allocation(n)) {
            gs_alloc_fail_after(n);
            gs_status status = trains ? gs_index_train(s->index, (gs_view){0}, NULL, &trial.err)
                                      : gs_index_search(s->index, matrix_view(queries), &probing,
                                                        distances, ids, &trial.err);
            gs_alloc_fail_after(-1);
            injected = gs_alloc_has_failed();
            REQUIRE(status == GS_OK || (injected && status == GS_ERR_NOMEM), "%s",
                    trial.err.message);
        }
    }
    subject_require_contents(s);
    search(s, queries, (request){.k = 5, .nprobe = 2});
}
