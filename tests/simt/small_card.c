/* An index that is larger than the card, on an emulator of GSEARCH_SIMT_BYTES. Each search is
 * judged by brute force, and compared with that of an index on the CPU. */
#include "conformance/check.h"

#include "base/alloc.h"

enum { CARD_BYTES = 2 << 20, DIM = 128, ROWS = 2500, BATCH = 250, SCRATCH_BYTES = CARD_BYTES / 16 };

static subject *empty(gs_kind kind) {
    return subject_create((gs_index_options){.kind = kind,
                                             .dim = DIM,
                                             .lists = kind == GS_KIND_IVF ? 12 : 0,
                                             .scratch_bytes = SCRATCH_BYTES});
}

static void search_every_way(const subject *s, matrix rows) {
    matrix queries = matrix_sample(rows, 5);
    search(s, queries, (request){.k = 10, .recall = 1});
    search(s, matrix_slice(queries, 0, 1), (request){.k = 10});
    search(s, matrix_slice(queries, 0, 2), (request){.radius = 1, .recall = 1});
    if (s->options.kind == GS_KIND_IVF) search(s, queries, (request){.k = 10, .nprobe = 2});
}

/* The removals close up pages both before they move and after. */
CHECK(small_card, grows_past_the_card) {
    matrix rows = matrix_random(CLUSTERS, ROWS, DIM);
    subject *s = empty(kind);
    subject_add(s, matrix_slice(rows, 0, BATCH), NO_IDS);
    subject_remove(s, ids_counting(0, 4, BATCH / 4));
    REQUIRE(!subject_info(s).rows_on_host, "the rows left a card that has room for them");
    for (int64_t first = BATCH; first < ROWS; first += BATCH)
        subject_add(s, matrix_slice(rows, first, BATCH), NO_IDS);
    gs_index_info info = subject_info(s);
    REQUIRE(info.rows_on_host && (info.bytes > CARD_BYTES || info.bit_codes_only),
            "it has only %zu bytes", info.bytes);
    search_every_way(s, rows);
    subject_remove(s, ids_counting(1, 3, ROWS / 8));
    subject_upsert(s, matrix_sample(rows, 30), ids_counting(2, 50, 30));
    subject_require_contents(s);
    search_every_way(s, rows);
}

CHECK(small_card, is_built_loaded_and_copied_at_once) {
    matrix rows = matrix_random(CLUSTERS, ROWS, DIM);
    subject *s = empty(kind);
    subject_add(s, rows, NO_IDS);
    const char *path = trial_file();
    REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
    gs_open_options options = subject_open_options(s);
    for (int step = 0; step < 3; step++) {
        if (step > 0) subject_replace_index(s, NULL);
        if (step == 1) REQUIRE_OK(gs_index_load(path, &options, &s->index, &trial.err));
        if (step == 2) REQUIRE_OK(gs_index_copy(s->twin, &options, &s->index, &trial.err));
        REQUIRE(subject_info(s).rows_on_host, "after step %d the rows are on the card", step);
        search_every_way(s, rows);
    }
}

/* Each step also replaces and removes rows, whose positions change when the codes go. The lists are
 * the caller's, so the twin has the same, and every search must equal its own. */
CHECK_IVF(small_card, keeps_only_bit_codes_once_the_others_do_not_fit) {
    enum { STEP = 2 * BATCH, MANY = 11 * STEP };
    matrix rows = matrix_random(CLUSTERS, MANY, DIM);
    subject *s = empty(kind);
    subject_add(s, matrix_slice(rows, 0, STEP), NO_IDS);
    subject_train(s);
    bool had_codes_without_rows = false;
    for (int64_t first = STEP; first < MANY; first += STEP) {
        subject_remove(s, ids_counting(first - STEP, 7, 9));
        subject_upsert(s, matrix_slice(rows, first, STEP), ids_counting(first - 20, 1, STEP));
        had_codes_without_rows |= subject_info(s).rows_on_host && !subject_info(s).bit_codes_only;
    }
    REQUIRE(had_codes_without_rows, "the codes left a card that has room for them");
    subject_require_contents(s);
    const char *path = trial_file();
    REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
    gs_open_options options = subject_open_options(s);
    for (int step = 0; step < 4; step++) {
        trial_note("step %d", step);
        if (step > 0) subject_replace_index(s, NULL);
        if (step == 1) REQUIRE_OK(gs_index_copy(s->twin, &options, &s->index, &trial.err));
        options.mmap = step == 3;
        if (step >= 2) REQUIRE_OK(gs_index_load(path, &options, &s->index, &trial.err));
        REQUIRE(subject_info(s).bit_codes_only, "it has all its codes");
        search_every_way(s, rows);
    }
}

/* At dim 768 a row needs 128 bytes of the card, where all its codes would take 2,448. The host has
 * its values and 8 bytes of id. */
CHECK_IVF(small_card, takes_128_bytes_a_row_of_768) {
    enum { WIDE = 768, FIRST = 1024, MORE = 512 };
    matrix rows = matrix_random(CLUSTERS, FIRST + MORE, WIDE);
    subject *s = subject_create(
        (gs_index_options){.kind = kind, .dim = WIDE, .lists = 1, .scratch_bytes = SCRATCH_BYTES});
    subject_add(s, matrix_slice(rows, 0, FIRST), NO_IDS);
    size_t before = subject_info(s).bytes;
    subject_add(s, matrix_slice(rows, FIRST, MORE), NO_IDS);
    REQUIRE(subject_info(s).trained, "it has no bit codes");
    REQUIRE_EQ((int64_t)(subject_info(s).bytes - before) / MORE, 4 * WIDE + 8 + 128);
}

CHECK_FLAT(small_card, refuses_codes_that_do_not_fit) {
    matrix rows = matrix_random(CLUSTERS, INT64_C(2) * ROWS, DIM);
    subject *s = empty(kind);
    subject_add(s, matrix_slice(rows, 0, BATCH), NO_IDS);
    REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), NULL, &trial.err), GS_ERR_NOMEM,
                  "device memory");
    subject_require_contents(s);
    search_every_way(s, rows);
}

/* The add is too large to succeed, so each attempt finds the rows as far moved as the last left
 * them. */
CHECK_FLAT(small_card, loses_nothing_if_memory_runs_out_as_the_rows_move) {
    matrix rows = matrix_random(CLUSTERS, INT64_C(2) * ROWS, DIM);
    subject *s = empty(kind);
    for (int64_t first = 0; first < 96; first += 32)
        subject_add(s, matrix_slice(rows, first, 32), NO_IDS);
    for (int64_t n = 0; n < 12; n++) {
        gs_alloc_fail_after(n);
        gs_status status = gs_index_add(s->index, matrix_view(rows), NULL, &trial.err);
        gs_alloc_fail_after(-1);
        REQUIRE_ERROR(status, GS_ERR_NOMEM, "memory");
        subject_require_contents(s);
    }
    REQUIRE(subject_info(s).rows_on_host, "no attempt got as far as moving the rows");
}

/* The second card reads any memory of the host, and so the file itself if its rows need no padding.
 */
CHECK(small_card, searches_a_mapped_file) {
    static bool has_opened_second; /* a card's record lasts as long as the process */
    trial.keeps_blocks = !has_opened_second;
    has_opened_second = true;
    const struct {
        const char *device;
        int64_t dim;
        gs_dtype storage;
        bool is_read_in_place;
    } cases[] = {{"cuda:0", 64, GS_F32, false},
                 {"cuda:1", 64, GS_F32, true},
                 {"cuda:1", 64, GS_F16, true},
                 {"cuda:1", 61, GS_F32, false},
                 {"cuda:1", 64, GS_I8, false}};
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        size_t mark = trial_mark();
        trial_note("case %" PRId64, i);
        matrix rows = matrix_random(CLUSTERS, 200, cases[i].dim);
        subject *s = subject_of((gs_index_options){.kind = kind, .storage = cases[i].storage}, rows,
                                ids_counting(5, 3, rows.rows));
        const char *path = trial_file();
        REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
        gs_open_options options = subject_open_options(s);
        options.device = cases[i].device;
        subject_replace_index(s, NULL);
        REQUIRE_OK(gs_index_load(path, &options, &s->index, &trial.err));
        size_t loaded_bytes = subject_info(s).bytes;
        subject_replace_index(s, NULL);
        options.mmap = true;
        REQUIRE_OK(gs_index_load(path, &options, &s->index, &trial.err));
        gs_index_info info = subject_info(s);
        REQUIRE(info.mapped && info.rows_on_host && info.device.type == GS_DEVICE_CUDA,
                "it is not a mapped index on a card");
        REQUIRE_EQ(info.bytes + (size_t)(rows.rows * rows.dim) < loaded_bytes,
                   cases[i].is_read_in_place);
        search_every_way(s, rows);
        subject_require_contents(s);
        REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), NULL, &trial.err), GS_ERR_READ_ONLY,
                      "mapped");
        REQUIRE_OK(gs_index_save(s->index, path, NULL, &trial.err));
        REQUIRE_OK(gs_index_verify(path, NULL, &trial.err));
        trial_release(mark);
    }
}
