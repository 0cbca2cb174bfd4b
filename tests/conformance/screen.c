/* Indexes large enough for the CPU to screen on a projected sketch, and data that outruns one. */
#include "generate.h"

#include "base/arith.h"
#include "cpu/cpu.h"
#include "index/state.h"

enum { DIM = 96 };

/* The CPU fits a sketch from 4,096 rows on, if a query scans enough of them. Other devices have
 * none. */
static int64_t sketch_rows(void) {
    return scaled(9000, runs_on_emulator() ? 600 : 9000);
}

static gs_search_stats search_stats(const subject *s, matrix queries) {
    gs_search_stats stats = GS_SEARCH_STATS_INIT;
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.recall = 1;
    options.threads = 1;
    options.stats = &stats;
    staged distances = stage_output(queries.rows, 10, GS_F32, (staging){0});
    staged ids = stage_output(queries.rows, 10, GS_I64, (staging){0});
    REQUIRE_OK(gs_index_search(s->index, matrix_view(queries), &options, distances.view, ids.view,
                               &trial.err));
    return stats;
}

/* Exact answers alone would also come from a screen that discards nothing. The OpenBLAS tier scores
 * every row for a few queries, so this takes a batch, on one thread. */
static void require_screen_works(const subject *s, matrix like) {
    matrix queries = matrix_sample(like, 16);
    int64_t scored = search_stats(s, queries).rows_scored / queries.rows;
    REQUIRE(has_screen(s) ? scored < 200 + s->model.count / 10 : scored >= s->model.count,
            "%" PRId64 " of %" PRId64 " rows were scored", scored, s->model.count);
}

/* Without a sketch the checks below would pass, and show nothing. */
static void require_sketch(const subject *s) {
    if (!runs_on_cpu() || s->options.storage == GS_I8) return;
    REQUIRE((size_t)s->index->inverted->codec->shape.bytes < (size_t)(GS_PANEL_ROWS * DIM),
            "the codes are as wide as the rows");
}

CHECK(screen, low_rank_rows) {
    int64_t count = sketch_rows(), batch = scaled(24, 8);
    for (int64_t i = 0; i < gs_min(scaled(6, 1), FORMAT_COUNT); i++) {
        size_t mark = trial_mark();
        gs_index_options options = format_options(kind, i + kind);
        if (i < COUNT_OF(METRICS)) options.storage = GS_F32;
        matrix all = matrix_random(LOW_RANK, count + batch, DIM + i);
        subject *s = subject_of(options, matrix_slice(all, 0, count), NO_IDS);
        require_sketch(s);
        matrix queries = matrix_slice(all, count, batch);
        search(s, queries, (request){.k = 100, .recall = 1, .threads = 1});
        require_screen_works(s, queries);
        search_at_random(s, queries);
        /* Nearly all of these queries lies outside the sketch. */
        search(s, matrix_random(NORMAL, batch, all.dim), (request){.k = 10, .recall = 1});
        trial_release(mark);
    }
}

/* The best rows are added after the fit, and differ only in what the sketch leaves out. */
CHECK(screen, late_rows_outside_the_sketch) {
    int64_t count = sketch_rows();
    for (int64_t i = 0; i < gs_min(scaled(3, 1), COUNT_OF(METRICS)); i++) {
        size_t mark = trial_mark();
        gs_index_options options = format_options(kind, i + kind + 1);
        options.storage = GS_F32;
        subject *s = subject_of(options, matrix_random(LOW_RANK, count, DIM), NO_IDS);
        require_sketch(s);
        const pattern patterns[] = {NORMAL, TIGHT_CLUMPS, MIXED_NORMS};
        for (int64_t j = 0; j < COUNT_OF(patterns); j++) {
            matrix late = matrix_fit(matrix_random(patterns[j], 104, DIM), GS_F32, &options);
            subject_add(s, matrix_slice(late, 0, 100), NO_IDS);
            search(s, matrix_slice(late, 100, 4), (request){.k = 10, .recall = 1});
        }
        trial_release(mark);
    }
}

CHECK(screen, drifting_rows_in_a_sliding_window) {
    int64_t window = scaled(9000, 1200), steps = scaled(16, 4), step = 2 * window / steps;
    matrix rows = matrix_random(DRIFTING, steps * step, 64), queries = {0};
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = rows.dim});
    for (int64_t done = 0; done < rows.rows; done += step) {
        trial_note("after %" PRId64 " rows", done + step);
        subject_add(s, matrix_slice(rows, done, step), NO_IDS);
        if (done >= window) subject_remove(s, ids_counting(done - window, 1, step));
        queries = matrix_sample(matrix_slice(rows, done, step), 4);
        search(s, queries, (request){.k = 10, .recall = 1});
        search_at_random(s, matrix_sample(rows, 3));
    }
    subject_require_contents(s);
    require_screen_works(s, queries);
}

CHECK(screen, stray_first_row_does_not_spoil_the_centre) {
    matrix rows = matrix_random(CLUSTERS, 1500, 32);
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = rows.dim});
    subject_add(s, matrix_scale(matrix_zeros(1, rows.dim), 0, 1e6f), NO_IDS);
    for (int64_t done = 0; done < rows.rows; done += 250)
        subject_add(s, matrix_slice(rows, done, gs_min(250, rows.rows - done)), NO_IDS);
    matrix queries = matrix_sample(rows, 8);
    search_best(s, queries, 10);
    require_screen_works(s, queries);
}

/* A third of the rows survive any low-precision screen, which overflows its buffers. */
CHECK(screen, rows_that_no_screen_can_separate) {
    int64_t count = scaled(30000, 4000), batch = scaled(40, 8);
    matrix all = matrix_random(TIGHT_CLUMPS, count + batch, 16);
    for (int64_t i = 0; i < COUNT_OF(METRICS); i++) {
        gs_index_options options = {.kind = kind, .metric = METRICS[i]};
        subject *s = subject_of(options, matrix_slice(all, 0, count), NO_IDS);
        search(s, matrix_slice(all, count, batch), (request){.k = 10, .recall = 1, .threads = 1});
    }
}
