/* Ids never change, and are unique. */
#include "check.h"

static subject *ten_rows(gs_kind kind) {
    return subject_of((gs_index_options){.kind = kind}, matrix_random(NORMAL, 10, 8), NO_IDS);
}

static gs_status try_add(const subject *s, id_list ids) {
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = ids_view(ids);
    matrix rows = matrix_random(NORMAL, ids.values ? ids.count : 1, 8);
    return gs_index_add(s->index, matrix_view(rows), &options, &trial.err);
}

CHECK(ids, removal_neither_renumbers_nor_frees_an_id) {
    subject *s = ten_rows(kind);
    matrix seventh = matrix_slice(model_values(&s->model), 7, 1);
    subject_remove(s, IDS(3));
    require_hits(search_best(s, seventh, 1), 0, IDS(7));

    matrix extra = matrix_random(NORMAL, 1, 8);
    subject_add(s, extra, NO_IDS);
    require_hits(search_best(s, extra, 1), 0, IDS(10));
    subject_remove(s, IDS(10));
    subject_add(s, extra, NO_IDS);
    require_hits(search_best(s, extra, 1), 0, IDS(11));
}

CHECK(ids, present_repeated_or_negative_id_adds_nothing) {
    subject *s = ten_rows(kind);
    subject_add(s, matrix_random(NORMAL, 1, 8), IDS(4242));
    REQUIRE_ERROR(try_add(s, IDS(50, 4242, 51)), GS_ERR_EXISTS, "4242");
    REQUIRE_ERROR(try_add(s, IDS(7777, 52, 7777)), GS_ERR_EXISTS, "7777");
    REQUIRE_ERROR(try_add(s, IDS(53, -9)), GS_ERR_INVALID, "-9");
    subject_require_contents(s);
    subject_add(s, matrix_random(NORMAL, 5, 8), IDS(50, 51, 52, 53, 7777));
    subject_require_contents(s);
}

CHECK(ids, ids_past_53_bits_come_back_unchanged) {
    /* The rows are equal, so the order shows that whole ids are compared. */
    const int64_t large = ((int64_t)1 << 53) + 1;
    matrix rows = matrix_sample(matrix_random(NORMAL, 1, 8), 5), query = matrix_slice(rows, 0, 1);
    subject *s = subject_of((gs_index_options){.kind = kind}, rows,
                            IDS(INT64_MAX, large, (int64_t)1 << 32, large - 1, 7));
    require_hits(search_best(s, query, 5), 0,
                 IDS(7, (int64_t)1 << 32, large - 1, large, INT64_MAX));
    require_hits(search(s, query, (request){.k = 5, .allow = IDS(large, INT64_MAX)}), 0,
                 IDS(large, INT64_MAX));
    require_hits(search(s, query, (request){.recall = 1, .deny = IDS(7, large - 1)}), 0,
                 IDS((int64_t)1 << 32, large, INT64_MAX));
    REQUIRE_ERROR(try_add(s, NO_IDS), GS_ERR_LIMIT, "id");
    subject_require_contents(s);
}

CHECK(ids, upsert_hides_the_old_row) {
    subject *s = ten_rows(kind);
    matrix old = matrix_slice(model_values(&s->model), 4, 1);
    matrix moved = matrix_scale(matrix_random(NORMAL, 1, 8), 1, 100);
    subject_upsert(s, moved, IDS(4));
    answer found = search_best(s, old, 20);
    REQUIRE_EQ(hit_count(found, 0), 10);
    REQUIRE_EQ(found.ids[9], 4);
    subject_require_contents(s);
}
