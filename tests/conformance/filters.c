/* Filters and range search. */
#include "check.h"

#include <math.h>

static subject *clustered(gs_kind kind, matrix *queries) {
    int64_t rows = scaled(10000, 1200), count = scaled(30, 3);
    matrix all = matrix_random(CLUSTERS, rows + count, 16);
    *queries = matrix_slice(all, rows, count);
    gs_index_options options = {.kind = kind, .lists = kind == GS_KIND_IVF ? 32 : 0};
    return subject_of(options, matrix_slice(all, 0, rows), NO_IDS);
}

CHECK(filters, one_percent_still_gives_k_hits) {
    matrix queries;
    subject *s = clustered(kind, &queries);
    request how = {.k = 10, .allow = ids_counting(0, 100, s->model.count / 100)};
    answer found = search(s, queries, how);
    REQUIRE_EQ(found.offsets[queries.rows], 10 * queries.rows);
    for (int64_t i = 0; i < 10 * queries.rows; i++)
        REQUIRE_EQ(found.ids[i] % 100, 0);
    how.nprobe = kind == GS_KIND_IVF;
    REQUIRE_EQ(search(s, queries, how).offsets[queries.rows], 10 * queries.rows);
}

CHECK(filters, three_rows_or_none) {
    matrix queries;
    subject *s = clustered(kind, &queries);
    for (int as_sets = 0; as_sets < 2; as_sets++) {
        request how = {.k = 10, .as_sets = as_sets, .allow = IDS(900, 5, 77, 5, INT64_MAX)};
        REQUIRE_EQ(hit_count(search(s, queries, how), 0), 3);
        how.deny = IDS(77);
        REQUIRE_EQ(hit_count(search(s, queries, how), 0), 2);
        how.allow.count = 0;
        REQUIRE_EQ(search(s, queries, how).offsets[queries.rows], 0);
        how = (request){.k = 10, .as_sets = as_sets, .deny = model_ids(&s->model)};
        REQUIRE_EQ(search(s, queries, how).offsets[queries.rows], 0);
    }
}

CHECK(filters, denying_every_near_row) {
    matrix queries;
    subject *s = clustered(kind, &queries);
    matrix query = matrix_slice(queries, 0, 1);
    int64_t near = s->model.count / 2;
    answer ranking = search(s, query, (request){.k = near + 10, .recall = 1});
    request how = {.k = 10, .deny = {ranking.ids, near}};
    REQUIRE_EQ(hit_count(search(s, query, how), 0), 10);
    how.recall = 1;
    require_hits(search(s, query, how), 0, (id_list){ranking.ids + near, 10});
}

static void release_set(void *set) {
    gs_id_set_free(set);
}

static void release_index(void *index) {
    gs_index_free(index);
}

static void require_set_means(const subject *s, matrix query, const gs_id_set *set, id_list ids) {
    float distances[50];
    int64_t found[50];
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.allow_set = set;
    REQUIRE_OK(gs_index_search(s->index, matrix_view(query), &options,
                               gs_view_matrix(distances, GS_F32, 1, 50),
                               gs_view_matrix(found, GS_I64, 1, 50), &trial.err));
    id_list hits = {found, 50};
    while (hits.count > 0 && found[hits.count - 1] < 0)
        hits.count--;
    require_hits(search(s, query, (request){.k = 50, .allow = ids}), 0, hits);
}

/* A set remembers which rows it matched, and must notice when those change. */
CHECK(filters, reused_bitmap_follows_changes_and_other_indexes) {
    uint8_t bits[100] = {0};
    id_list ids = ids_counting(1, 3, 260);
    for (int64_t i = 0; i < ids.count; i++)
        bits[ids.values[i] / 8] |= (uint8_t)(1 << ids.values[i] % 8);
    gs_id_set *set = NULL;
    REQUIRE_OK(gs_id_set_create_from_bitmap(gs_view_vector(bits, GS_U8, 100), &set, &trial.err));
    trial_defer(release_set, set);

    /* Each round's index is likely to get the last one's address. */
    for (int round = 0; round < 3; round++) {
        size_t mark = trial_mark();
        matrix rows = matrix_random(NORMAL, 400, 8), query = matrix_random(NORMAL, 1, 8);
        id_list order = ids_shuffle(ids_counting(0, 1, 400));
        subject *s = subject_of((gs_index_options){.kind = kind}, rows, order);
        require_set_means(s, query, set, ids);
        subject_add(s, rows, NO_IDS);
        require_set_means(s, query, set, ids);
        subject_remove(s, ids_counting(0, 1, 500));
        require_set_means(s, query, set, ids);
        subject_upsert(s, rows, order);
        require_set_means(s, query, set, ids);
        trial_release(mark);
    }
}

static void require_set_holds(const gs_id_set *set, id_list ids) {
    int64_t *listed = trial_alloc(ids.count + 1, sizeof *listed);
    REQUIRE_EQ(gs_id_set_size(set), ids.count);
    REQUIRE_EQ(gs_id_set_list(set, 0, listed, ids.count + 1), ids.count);
    for (int64_t i = 0; i < ids.count; i++)
        REQUIRE_EQ(listed[i], ids.values[i]);
    REQUIRE_EQ(gs_id_set_list(set, ids.values[1] + 1, listed, 1), 1);
    REQUIRE_EQ(listed[0], ids.values[2]);
}

/* The batch of queries has the matches gathered, and that copy must follow the changes too. With
 * the ids far apart, the set is a list and not a bitmap. In the last round the filter is at first
 * made from its few rows alone, and outgrows that. */
CHECK(filters, derived_sets_follow_small_changes) {
    enum { ROWS = 3000 };
    for (int round = 0; round < 3; round++) {
        int64_t gap = round == 1 ? 1000 : 1, every = round == 2 ? 750 : 25;
        matrix rows = matrix_random(NORMAL, ROWS, 8), query = matrix_random(NORMAL, 1, 8);
        subject *s = subject_of((gs_index_options){.kind = kind}, rows, ids_counting(0, gap, ROWS));
        id_list ids = ids_counting(0, gap * every, ROWS / every), room = ids_counting(0, 1, ROWS);
        bool is_member[ROWS];
        for (int i = 0; i < ROWS; i++)
            is_member[i] = i % every == 0;
        gs_id_set *set = NULL;
        REQUIRE_OK(gs_id_set_create(ids_view(ids), &set, &trial.err));
        trial_defer(release_set, set);
        gs_search_options options = {.struct_size = sizeof options, .allow_set = set, .recall = 1};
        REQUIRE_OK(gs_index_search(s->index, matrix_view(rows), &options,
                                   gs_view_matrix(trial_alloc(ROWS, 4), GS_F32, ROWS, 1),
                                   gs_view_matrix(trial_alloc(ROWS, 8), GS_I64, ROWS, 1),
                                   &trial.err));
        for (int64_t step = 0; step < scaled(30, 8); step++) {
            int64_t out = step % 3 * every, in = step % 2 ? (step + 1) % 3 * every : step * 7 + 1;
            if (step % 4 == 1) subject_upsert(s, matrix_random(NORMAL, 1, 8), IDS(in * gap));
            if (step % 4 == 2) subject_remove(s, IDS((step + 3) * every * gap));
            REQUIRE_OK(gs_id_set_derive(set, ids_view(IDS(out * gap, -1)), ids_view(IDS(in * gap)),
                                        &set, &trial.err));
            trial_defer(release_set, set);
            is_member[out] = false;
            is_member[in] = true;
            room.count = 0;
            for (int i = 0; i < ROWS; i++)
                if (is_member[i]) room.values[room.count++] = i * gap;
            require_set_holds(set, room);
            require_set_means(s, query, set, room);
        }
    }
}

CHECK(filters, an_upsert_removes_other_rows_in_the_same_change) {
    /* The second batch is large enough to rebuild the lists. */
    for (int64_t count = 2; count <= 200; count *= 100) {
        gs_index *index;
        gs_index_options how = {.struct_size = sizeof how, .dim = 4, .kind = kind};
        how.device = trial.settings.device;
        how.on_disk = trial.settings.on_disk;
        REQUIRE_OK(gs_index_create(&how, &index, &trial.err));
        trial_defer(release_index, index);
        gs_label labels[20] = {[7] = {"gone", 4}};
        gs_add_options options = {.struct_size = sizeof options, .labels = labels};
        REQUIRE_OK(
            gs_index_add(index, matrix_view(matrix_random(NORMAL, 20, 4)), &options, &trial.err));
        gs_view rows = matrix_view(matrix_random(NORMAL, count, 4));
        options.labels = NULL;
        options.ids = ids_view(ids_counting(19, 1, count));
        options.remove = ids_view(IDS(7, 19));
        REQUIRE_EQ(gs_index_upsert(index, rows, &options, NULL), GS_ERR_INVALID);
        options.remove = ids_view(IDS(7, 5000, 0));
        REQUIRE_OK(gs_index_upsert(index, rows, &options, &trial.err));
        gs_index_info info = GS_INDEX_INFO_INIT;
        uint8_t present[3];
        REQUIRE_OK(gs_index_get_info(index, &info, &trial.err));
        REQUIRE_OK(gs_index_contains(index, ids_view(IDS(0, 1, 7)),
                                     gs_view_vector(present, GS_U8, 3), &trial.err));
        REQUIRE_EQ(info.rows, 17 + count);
        REQUIRE_EQ(info.changes, 2);
        REQUIRE_EQ(info.labels, 0);
        REQUIRE(!present[0] && present[1] && !present[2], "the wrong rows went");
    }
}

CHECK(range, radius_itself_is_included) {
    for (int64_t format = 0; format < FORMAT_COUNT; format++) {
        gs_index_options options = format_options(kind, format);
        matrix all = matrix_random(NORMAL, 201, 20), query = matrix_slice(all, 200, 1);
        subject *s = subject_of(options, matrix_slice(all, 0, 200), NO_IDS);
        answer best = search(s, query, (request){.k = 20, .recall = 1});
        request how = {.radius = best.distances[19], .recall = 1};
        require_same_answer(search(s, query, how), best);
        how.radius = nextafterf(how.radius, best.distances[0]);
        require_hits(search(s, query, how), 0, (id_list){best.ids, 19});
    }
}

CHECK(range, cap_on_results_is_an_error_and_never_a_cut) {
    matrix rows = matrix_random(NORMAL, 500, 8), queries = matrix_slice(rows, 0, 4);
    subject *s = subject_of((gs_index_options){.kind = kind}, rows, NO_IDS);
    REQUIRE_EQ(search(s, queries, (request){.radius = 1e30f, .recall = 1}).offsets[4], 2000);

    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.recall = 1;
    options.max_results = 2000;
    gs_view view = matrix_view(queries);
    gs_range_result found;
    REQUIRE_OK(gs_index_range_search(s->index, view, 1e30f, &options, &found, &trial.err));
    gs_range_result_release(&found);
    options.max_results = 1999;
    REQUIRE_ERROR(gs_index_range_search(s->index, view, 1e30f, &options, &found, &trial.err),
                  GS_ERR_LIMIT, "1999");
}
