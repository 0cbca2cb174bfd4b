/* A card chooses a query's lists by itself, and must choose as the CPU does.
 *
 * Equal hits would not show that: a search that probes a list too many mostly finds the same ones.
 * So these checks compare the figures too, which one wrong estimate or clue changes. */
#include "workloads.h"

#include "base/alloc.h"
#include <math.h>
#include <string.h>

/* The first rows serve as centroids, which spares a slow device the training. */
static subject *subject_with_lists(gs_index_options options, int64_t lists, matrix rows) {
    options.kind = GS_KIND_IVF;
    options.dim = rows.dim;
    subject *s = subject_create(options);
    gs_view centroids = matrix_view(matrix_slice(rows, 0, lists));
    REQUIRE_OK(gs_index_set_centroids(s->index, centroids, NULL, &trial.err));
    if (s->twin) REQUIRE_OK(gs_index_set_centroids(s->twin, centroids, NULL, &trial.err));
    subject_add(s, rows, NO_IDS);
    return s;
}

static subject *subject_on_card(gs_index_options options, int64_t lists, matrix rows) {
    if (runs_on_cpu()) SKIP("it compares a card with the CPU");
    return subject_with_lists(options, lists, rows);
}

/* Returns the CPU's figures. */
static gs_search_stats require_same_search(const subject *s, matrix queries, request how) {
    gs_search_stats got = GS_SEARCH_STATS_INIT, wanted = GS_SEARCH_STATS_INIT;
    how.stats = &got;
    answer found = ask(s->index, queries, how);
    how.stats = &wanted;
    how.queries_as = how.outputs_as = (staging){0};
    require_same_answer(found, ask(s->twin, queries, how));
    REQUIRE_EQ(got.lists_probed, wanted.lists_probed);
    /* The exact scans of the two devices have different screens. */
    if (wanted.fallbacks || how.nprobe) return wanted;
    REQUIRE_EQ(got.fallbacks, 0);
    REQUIRE_EQ(got.rows_screened, wanted.rows_screened);
    REQUIRE_EQ(got.rows_scored, wanted.rows_scored);
    return wanted;
}

static float radius_of(const subject *s, matrix queries, int64_t hits) {
    return ask(s->twin, matrix_slice(queries, 0, 1), (request){.k = hits, .recall = 1})
        .distances[hits - 1];
}

static const staging ON_CARD = {.on_device = true};

CHECK_IVF(probing, takes_the_steps_that_the_cpu_takes) {
    const int64_t dims[] = {20, 70, 290};
    for (int64_t format = 0; format < scaled(FORMAT_COUNT, COUNT_OF(METRICS)); format++) {
        size_t mark = trial_mark();
        int64_t rows = scaled(20000, 1200), count = scaled(2000, 6), lists = scaled(300, 50);
        trial_note("format %" PRId64, format);
        matrix all = matrix_embedded(rows + count, dims[(format + format / 3) % 3]);
        matrix queries = matrix_slice(all, rows, count);
        subject *s =
            subject_on_card(format_options(kind, format), lists, matrix_slice(all, 0, rows));
        id_list thirds = ids_counting(0, 3, rows / 3);

        gs_search_stats stats = require_same_search(s, queries, (request){.k = 10});
        REQUIRE(stats.fallbacks == 0 && stats.lists_probed > 4 * count,
                "the rule never went past the first lists");
        require_same_search(s, queries, (request){.k = 1, .recall = 0.999, .queries_as = ON_CARD});
        require_same_search(s, queries, (request){.k = 140, .recall = 0.7, .outputs_as = ON_CARD});
        require_same_search(s, queries, (request){.k = 4, .deny = thirds, .as_sets = true});
        require_same_search(s, queries,
                            (request){.radius = radius_of(s, queries, 20), .allow = thirds});
        require_same_search(s, matrix_slice(queries, 0, 1), (request){.k = 10});
        trial_release(mark);
    }
}

/* The filter leaves most lists with few rows or none, so nprobe lists do not hold k. */
CHECK_IVF(probing, takes_the_nearest_lists_that_the_cpu_takes) {
    for (int64_t format = 0; format < scaled(FORMAT_COUNT, COUNT_OF(METRICS)); format++) {
        size_t mark = trial_mark();
        int64_t rows = scaled(20000, 700), count = scaled(2000, 20), lists = scaled(300, 24);
        trial_note("format %" PRId64, format);
        matrix all = matrix_embedded(rows + count, 20), queries = matrix_slice(all, rows, count),
               few = matrix_slice(queries, 0, 2);
        subject *s =
            subject_on_card(format_options(kind, format), lists, matrix_slice(all, 0, rows));
        id_list some = ids_counting(0, 11, rows / 11);

        require_same_search(s, queries, (request){.k = 3, .nprobe = 5, .queries_as = ON_CARD});
        request how = {.k = 20, .nprobe = 1, .allow = some, .as_sets = true, .outputs_as = ON_CARD};
        REQUIRE(require_same_search(s, few, how).lists_probed > few.rows, "no list was added");
        how.strict_nprobe = true;
        require_same_search(s, few, how);
        /* Without figures to give, a card leaves out a step. */
        search(s, few, how);
        /* These two are planned on the host. */
        require_same_search(s, few, (request){.k = 130, .nprobe = 2, .queries_as = ON_CARD});
        require_same_search(s, few, (request){.radius = radius_of(s, few, 9), .nprobe = 2});
        trial_release(mark);
    }
}

/* A card ranks the lists of a few queries in a warp's registers, up to 32 or up to 256 of them. */
CHECK_IVF(probing, ranks_the_lists_of_a_few_queries_to_any_depth) {
    matrix all = matrix_embedded(903, 8), queries = matrix_slice(all, 900, 3);
    subject *s = subject_on_card((gs_index_options){0}, 270, matrix_slice(all, 0, 900));
    const int64_t depths[] = {1, 32, 33, 256, 257};
    for (int64_t i = 0; i < COUNT_OF(depths); i++) {
        trial_note("nprobe %" PRId64, depths[i]);
        require_same_search(s, queries,
                            (request){.k = 100, .nprobe = depths[i], .strict_nprobe = true});
    }
}

/* More copies tie than an int8 screen has places for, and the host is not asked to help. */
CHECK_IVF(probing, finishes_the_nearest_lists_of_a_query_that_overflows) {
    matrix rows = matrix_embedded(1300, 4);
    for (int64_t row = 100; row < rows.rows; row++)
        memcpy(matrix_row(rows, row), matrix_row(rows, 31), (size_t)rows.dim * sizeof(float));
    subject *s = subject_on_card((gs_index_options){0}, 16, rows);
    for (int64_t count = 1; count <= 17; count += 16) {
        gs_search_stats stats = GS_SEARCH_STATS_INIT;
        matrix queries = matrix_slice(rows, 32 - count, count);
        answer found = ask(s->index, queries, (request){.k = 3, .nprobe = 1, .stats = &stats});
        require_hits(found, count - 1, IDS(31, 100, 101));
        require_same_answer(found, ask(s->twin, queries, (request){.k = 3, .nprobe = 1}));
        REQUIRE((stats.fallbacks > 0) == has_screen(s), "%" PRId64 " queries overflowed",
                stats.fallbacks);
    }
}

CHECK_IVF(probing, follows_every_change_to_the_lists) {
    matrix all = matrix_embedded(900, 16), queries = matrix_slice(all, 850, 3);
    subject *s =
        subject_on_card((gs_index_options){.metric = GS_METRIC_IP}, 20, matrix_slice(all, 0, 600));
    for (int64_t step = 0; step < 4; step++) {
        answer best = search(s, queries, (request){.k = 1});
        subject_remove(s, (id_list){best.ids, 1});
        require_same_search(s, queries, (request){.k = 5});
        require_same_search(s, queries, (request){.k = 5, .nprobe = 3});
        subject_add(s, matrix_slice(all, 836 + 16 * step, 16), NO_IDS);
        require_same_search(s, queries, (request){.k = 5});
    }
}

/* A block then takes the lists in several turns, and keeps a query's point in global memory. */
CHECK_IVF(probing, serves_very_many_lists_and_very_wide_rows) {
    matrix narrow = matrix_random(NORMAL, 2303, 3), wide = matrix_embedded(62, 5130);
    subject *s = subject_on_card((gs_index_options){0}, 2100, matrix_slice(narrow, 0, 2300));
    require_same_search(s, matrix_slice(narrow, 2300, 3), (request){.k = 30});
    require_same_search(s, matrix_slice(narrow, 2300, 1), (request){.k = 3, .nprobe = 260});
    s = subject_on_card((gs_index_options){0}, 12, matrix_slice(wide, 0, 60));
    require_same_search(s, matrix_slice(wide, 60, 2), (request){.k = 3});
}

/* Both the rows that one query holds and the hits of all outgrow the first room for them. */
CHECK_IVF(probing, finds_more_hits_than_it_had_room_for) {
    matrix rows = matrix_random(NORMAL, 3000, 4), queries = matrix_random(NORMAL, 9, 4);
    matrix_scale(matrix_slice(queries, 4, 1), 1, 100); /* one that finds nothing */
    subject *s = subject_on_card((gs_index_options){0}, 40, rows);
    REQUIRE_EQ(hit_count(ask(s->twin, queries, (request){.radius = 1000}), 0), rows.rows);
    require_same_search(s, queries, (request){.radius = 1000});

    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.max_results = 2000;
    gs_range_result result;
    REQUIRE_ERROR(gs_index_range_search(s->index, matrix_view(matrix_slice(queries, 0, 1)), 1000,
                                        &options, &result, &trial.err),
                  GS_ERR_LIMIT, "max_results");
}

/* No threshold rules out copies that lie on it, so a query beside them gives up. Every third query
 * does, and the smaller scratch cap takes those in several scans. */
CHECK_IVF(probing, scans_exactly_the_queries_that_give_up) {
    matrix rows = matrix_embedded(1000, 64), queries = matrix_zeros(12, rows.dim);
    size_t bytes = (size_t)rows.dim * sizeof(float);
    for (int64_t row = 399; row < rows.rows; row++)
        memcpy(matrix_row(rows, row), matrix_row(rows, 31), bytes);
    matrix_row(rows, 399)[0] += 0.125f;
    for (int64_t i = 0; i < queries.rows; i++)
        memcpy(matrix_row(queries, i), matrix_row(rows, i % 3 == 1 ? 399 : i), bytes);
    for (size_t scratch = 0; scratch <= 8192; scratch += 8192) {
        subject *s = subject_with_lists((gs_index_options){.scratch_bytes = scratch}, 16, rows);
        for (int64_t k = 0; k <= 2; k += 2) {
            gs_search_stats stats = GS_SEARCH_STATS_INIT;
            request how = {.k = k,
                           .radius = 0.0156f,
                           .queries_as = ON_CARD,
                           .outputs_as = ON_CARD,
                           .stats = &stats};
            answer found = ask(s->index, queries, how);
            REQUIRE(stats.fallbacks >= 4 && stats.fallbacks < (s->twin ? 24 : 12),
                    "%" PRId64 " queries gave up", stats.fallbacks);
            for (int64_t i = 0; i < queries.rows; i++) {
                if (i % 3 == 1)
                    require_hits(found, i, k ? IDS(399, 31) : IDS(399));
                else
                    REQUIRE_EQ(found.ids[found.offsets[i]], i);
            }
        }
        /* From the host, the queries also go to a card in several batches. */
        search(s, queries, (request){.radius = 0.0156f});
        search(s, queries, (request){.k = 2});
        search(s, queries, (request){.k = 2, .nprobe = 2});
    }
}

CHECK_IVF(probing, fails_cleanly_at_each_allocation) {
    matrix rows = matrix_embedded(300, 8), queries = matrix_slice(rows, 100, 1);
    subject *s = subject_on_card((gs_index_options){0}, 16, rows);
    for (int64_t nprobe = 0; nprobe <= 3; nprobe += 3) {
        /* The next search must make the table of lists again. */
        subject_remove(s, IDS(nprobe));
        gs_search_options options = GS_SEARCH_OPTIONS_INIT;
        options.nprobe = nprobe;
        float distance;
        int64_t id = -1, turn = 0;
        for (gs_status status = GS_ERR_NOMEM; status != GS_OK; turn++) {
            gs_alloc_fail_after(turn);
            status = gs_index_search(s->index, matrix_view(queries), &options,
                                     gs_view_matrix(&distance, GS_F32, 1, 1),
                                     gs_view_matrix(&id, GS_I64, 1, 1), &trial.err);
            gs_alloc_fail_after(-1);
            REQUIRE_EQ(status, gs_alloc_has_failed() ? GS_ERR_NOMEM : GS_OK);
        }
        REQUIRE(turn > 2 && id == 100, "found %" PRId64 " at turn %" PRId64, id, turn);
    }
}

CHECK_IVF(probing, names_a_bad_query_that_is_on_the_card) {
    matrix queries = matrix_embedded(4, 8);
    subject *s = subject_on_card((gs_index_options){.metric = GS_METRIC_COSINE}, 16,
                                 matrix_embedded(300, 8));
    const float values[] = {NAN, 2 * GS_MAX_VALUE, 0};
    const char *const causes[] = {"NaN", "limit", "zero"};
    for (int64_t i = 0; i < 4 * COUNT_OF(values); i++) {
        memset(matrix_row(queries, 2), 0, (size_t)queries.dim * sizeof(float));
        matrix_row(queries, 2)[5] = values[i % 3];
        gs_search_options options = GS_SEARCH_OPTIONS_INIT;
        options.recall = i / 3 == 1 ? 1 : 0;
        options.nprobe = i / 3 >= 2 ? 3 : 0;
        int64_t k = i / 3 == 3 ? 130 : 2;
        REQUIRE_ERROR(gs_index_search(s->index, stage_input(queries, ON_CARD), &options,
                                      stage_output(4, k, GS_F32, ON_CARD).view,
                                      stage_output(4, k, GS_I64, ON_CARD).view, &trial.err),
                      GS_ERR_INVALID, "queries", "row 2", causes[i % 3]);
    }
}
