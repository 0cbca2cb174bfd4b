/* The contracts of single calls: hooks, cancelling, labels, merging and refusals. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

typedef struct witness {
    const gs_index *index;
    gs_status reply;
    int calls;
    int64_t number, count, first_id, rows_seen;
} witness;

static gs_status witness_commit(void *user, const gs_change *change, gs_error *err) {
    witness *w = user;
    gs_index_info info = GS_INDEX_INFO_INIT;
    w->calls++;
    w->number = change->number;
    w->count = change->count;
    w->first_id = change->count ? change->ids[0] : -1;
    w->rows_seen = gs_index_get_info(w->index, &info, err) == GS_OK ? info.rows : -1;
    if (w->reply != GS_OK) snprintf(err->message, sizeof err->message, "the log is full");
    return w->reply;
}

UNIT(calls, hook_runs_before_the_change_shows_and_can_refuse_it) {
    subject *s = ivf_of_dim(4);
    matrix rows = matrix_random(NORMAL, 1500, 4);
    witness w = {.index = s->index, .reply = GS_ERR_NO_SPACE};
    gs_add_options add = GS_ADD_OPTIONS_INIT;
    gs_change_options change = GS_CHANGE_OPTIONS_INIT;
    add.hook = change.hook = (gs_commit_hook){witness_commit, &w};
    REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), &add, &trial.err), GS_ERR_NO_SPACE,
                  "the log is full");
    REQUIRE(subject_info(s).changes == 0 && subject_info(s).largest_id == -1, "it left a trace");

    w.reply = GS_OK;
    REQUIRE_OK(gs_index_add(s->index, matrix_view(rows), &add, &trial.err));
    REQUIRE(w.number == 1 && w.count == 1500 && w.first_id == 0 && w.rows_seen == 0, "the add");
    int64_t removed;
    REQUIRE_OK(gs_index_remove(s->index, ids_view(IDS(9, -1, 9, 4000)), &change, &removed, NULL));
    REQUIRE(w.number == 2 && w.count == 1 && w.first_id == 9 && w.rows_seen == 1500, "the remove");
    REQUIRE_EQ(removed, 1);

    REQUIRE_OK(gs_index_remove(s->index, ids_view(IDS(9)), &change, &removed, &trial.err));
    REQUIRE_OK(gs_index_add(s->index, matrix_view(matrix_slice(rows, 0, 0)), &add, &trial.err));
    REQUIRE(w.calls == 3 && removed == 0 && subject_info(s).changes == 2, "nothing was a change");
}

static bool count_down(void *user, const char *stage, int64_t done, int64_t total) {
    int64_t *left = user;
    return stage[0] && done <= total && (*left)-- > 0;
}

UNIT(calls, cancelling_at_any_report_changes_nothing) {
    matrix rows = matrix_random(NORMAL, 2400, 4);
    subject *s = ivf_of_dim(4);
    subject_add(s, matrix_slice(rows, 0, 1100), NO_IDS);
    request how = {.k = 5, .nprobe = 1};
    answer before = ask(s->index, matrix_slice(rows, 0, 50), how);
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = ids_view(ids_counting(1000, 1, 1300));
    int64_t reports = 0;
    for (;; reports++) {
        int64_t left = reports;
        REQUIRE(reports < 100, "the reports never end");
        options.progress = (gs_progress){count_down, &left};
        gs_status status = gs_index_upsert(s->index, matrix_view(matrix_slice(rows, 1100, 1300)),
                                           &options, &trial.err);
        if (status == GS_OK) break;
        REQUIRE_ERROR(status, GS_ERR_CANCELLED, "cancelled");
        subject_require_contents(s);
        require_same_answer(ask(s->index, matrix_slice(rows, 0, 50), how), before);
    }
    REQUIRE(reports > 6, "training made only %" PRId64 " reports", reports);
    REQUIRE_EQ(subject_info(s).rows, 2300);
}

static void require_label(const gs_index *index, int64_t id, const char *wanted) {
    char text[16] = {0};
    int64_t length;
    REQUIRE_OK(gs_index_get_label(index, id, text, sizeof text - 1, &length, &trial.err));
    REQUIRE_EQ(length, wanted ? (int64_t)strlen(wanted) : -1);
    REQUIRE(strcmp(text, wanted ? wanted : "") == 0, "id %" PRId64 " has \"%s\"", id, text);
}

UNIT(calls, labels_go_with_their_rows) {
    gs_index *index = ivf_of_dim(2)->index, *merged = ivf_of_dim(2)->index, *copy;
    matrix rows = matrix_random(NORMAL, 4, 2);
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.labels = (gs_label[]){{"cat", 3}, {NULL, 0}, {"", 0}, {"horse", 5}};
    REQUIRE_OK(gs_index_add(index, matrix_view(rows), &options, &trial.err));
    REQUIRE_OK(gs_index_merge(merged, index, NULL, &trial.err));
    REQUIRE_OK(gs_index_copy(index, NULL, &copy, &trial.err));
    index_owned(copy);
    const gs_index *all[] = {index, merged, copy};
    for (int i = 0; i < 3; i++)
        for (int id = 0; id < 4; id++)
            require_label(all[i], id, options.labels[id].data);

    char cut[3] = "--";
    int64_t length;
    REQUIRE_OK(gs_index_get_label(index, 3, cut, 1, &length, &trial.err));
    REQUIRE(length == 5 && strcmp(cut, "h-") == 0, "a short buffer got \"%s\"", cut);
    const gs_label *given = options.labels;
    options.labels = NULL;
    options.ids = ids_view(IDS(0));
    REQUIRE_OK(gs_index_upsert(index, matrix_view(matrix_slice(rows, 0, 1)), &options, &trial.err));
    REQUIRE(given[0].data, "the first row had no label to keep");
    require_label(index, 0, given[0].data);
    options.labels = &(gs_label){0};
    REQUIRE_OK(gs_index_upsert(index, matrix_view(matrix_slice(rows, 0, 1)), &options, &trial.err));
    require_label(index, 0, NULL);
    REQUIRE_OK(gs_index_remove(index, ids_view(IDS(3)), NULL, NULL, &trial.err));
    REQUIRE_ERROR(gs_index_get_label(index, 3, NULL, 0, &length, &trial.err), GS_ERR_NOT_FOUND,
                  "3");
}

UNIT(calls, rows_stay_in_the_lists_that_the_caller_names) {
    subject *s = ivf_of_dim(2);
    matrix rows = matrix_random(NORMAL, 300, 2);
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    id_list lists = ids_counting(0, 0, 300), got = ids_counting(0, 0, 600),
            ids = ids_counting(0, 0, 600);
    options.lists = ids_view(lists);
    REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), &options, &trial.err), GS_ERR_INVALID,
                  "lists", "trained");
    REQUIRE_OK(gs_index_set_centroids(s->index, matrix_view(matrix_slice(rows, 0, 3)), NULL, NULL));
    lists.values[7] = 3;
    REQUIRE_ERROR(gs_index_add(s->index, matrix_view(rows), &options, &trial.err), GS_ERR_INVALID,
                  "row 7");
    for (int64_t i = 0; i < 300; i++)
        lists.values[i] = i % 3;
    for (int twice = 0; twice < 2; twice++)
        REQUIRE_OK(gs_index_add(s->index, matrix_view(rows), &options, &trial.err));
    REQUIRE_OK(gs_index_get_ids(s->index, gs_view_vector(ids.values, GS_I64, 600),
                                gs_view_vector(got.values, GS_I64, 600), &trial.err));
    for (int64_t i = 0; i < 600; i++)
        REQUIRE(ids.values[i] == i && got.values[i] == i % 3, "row %" PRId64, i);
}

UNIT(calls, merge_refuses_what_cannot_be_joined) {
    matrix large = matrix_scale(matrix_zeros(2, 2), 1, 70000);
    gs_index *other = subject_of((gs_index_options){0}, large, IDS(40, 41))->index;
    gs_index *half = subject_create((gs_index_options){.dim = 2, .storage = GS_F16})->index;
    gs_index *ip = subject_create((gs_index_options){.dim = 2, .metric = GS_METRIC_IP})->index;
    gs_index *clash = subject_of((gs_index_options){0}, large, IDS(1, 41))->index;
    gs_error *err = &trial.err;
    REQUIRE_ERROR(gs_index_merge(half, other, NULL, err), GS_ERR_INVALID, "id 40", "65504");
    REQUIRE_ERROR(gs_index_merge(ip, other, NULL, err), GS_ERR_INVALID, "metric");
    REQUIRE_ERROR(gs_index_merge(ivf_of_dim(3)->index, other, NULL, err), GS_ERR_INVALID, "dim");
    REQUIRE_ERROR(gs_index_merge(clash, other, NULL, err), GS_ERR_EXISTS, "41");
    REQUIRE_ERROR(gs_index_merge(other, other, NULL, err), GS_ERR_INVALID, "itself");
}

UNIT(calls, calls_for_ivf_are_refused_elsewhere) {
    gs_index *flat = subject_create((gs_index_options){.dim = 2})->index;
    gs_index *ivf = subject_create((gs_index_options){.kind = kind, .dim = 2, .lists = 9})->index;
    matrix rows = matrix_random(NORMAL, 8, 2);
    gs_view view = gs_view_matrix(rows.values, GS_F32, 8, 2);
    gs_error *err = &trial.err;
    REQUIRE_ERROR(gs_index_train(flat, view, NULL, err), GS_ERR_INVALID, "train", "ivf");
    REQUIRE_ERROR(gs_index_calibrate(flat, view, NULL, err), GS_ERR_INVALID, "calibrate", "ivf");
    REQUIRE_ERROR(gs_index_set_centroids(flat, view, NULL, err), GS_ERR_INVALID, "ivf");
    REQUIRE_ERROR(gs_index_get_centroids(ivf, view, err), GS_ERR_INVALID, "trained");
    REQUIRE_ERROR(gs_index_train(ivf, view, NULL, err), GS_ERR_INVALID, "8 rows", "9");
    REQUIRE_ERROR(gs_index_train(ivf, (gs_view){0}, NULL, err), GS_ERR_INVALID, "0 rows");
    REQUIRE_ERROR(gs_index_set_centroids(ivf, (gs_view){0}, NULL, err), GS_ERR_INVALID,
                  "centroids");
}

UNIT(calls, a_list_gives_its_size_and_ids) {
    enum { ROWS = 1500 };
    subject *s = ivf_of_dim(4);
    add_in_batches(s, matrix_random(NORMAL, ROWS, 4), 250);
    subject_remove(s, ids_counting(3, 40, 30));
    gs_index_info info = subject_info(s);
    int64_t all[ROWS], lists[ROWS], home[ROWS], ids[ROWS], size, total = 0;
    REQUIRE_OK(gs_index_get_ids(s->index, gs_view_vector(all, GS_I64, info.rows),
                                gs_view_vector(lists, GS_I64, info.rows), &trial.err));
    memset(home, 0xff, sizeof home);
    for (int64_t i = 0; i < info.rows; i++)
        home[all[i]] = lists[i];
    for (int64_t list = 0; list < info.lists; list++, total += size) {
        ids[1] = -1;
        REQUIRE_OK(gs_index_get_list(s->index, list, ids, 1, &size, &trial.err));
        REQUIRE_EQ(ids[1], -1);
        REQUIRE_OK(gs_index_get_list(s->index, list, ids, ROWS, &size, &trial.err));
        for (int64_t i = 0; i < size; home[ids[i++]] = -1)
            REQUIRE_EQ(home[ids[i]], list);
    }
    REQUIRE(info.lists > 1 && total == info.rows, "the lists hold every row");
    REQUIRE_ERROR(gs_index_get_list(s->index, info.lists, NULL, 0, &size, &trial.err),
                  GS_ERR_INVALID, "list");
}

UNIT(calls, ids_that_count_up_are_found_without_the_id_map) {
    subject *s = subject_create((gs_index_options){.dim = 2});
    matrix rows = matrix_random(NORMAL, 3000, 2);
    add_in_batches(s, rows, 1000);
    size_t bytes = subject_info(s).bytes;
    float row[2];
    REQUIRE_OK(
        gs_index_get(s->index, ids_view(IDS(2999)), gs_view_matrix(row, GS_F32, 1, 2), NULL));
    REQUIRE_EQ((int64_t)subject_info(s).bytes, (int64_t)bytes);
    /* A run of ids now has a gap, a row that has moved, and an end past the last row. */
    subject_remove(s, IDS(2985));
    subject_upsert(s, matrix_slice(rows, 0, 1), IDS(2990));
    subject_require_contents(s);
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.allow = ids_view(ids_counting(2980, 1, 30));
    float distances[20];
    int64_t ids[20], sum = 0;
    REQUIRE_OK(gs_index_search(s->index, matrix_view(matrix_slice(rows, 0, 1)), &options,
                               gs_view_matrix(distances, GS_F32, 1, 20),
                               gs_view_matrix(ids, GS_I64, 1, 20), &trial.err));
    for (int i = 0; i < 19; i++)
        sum += ids[i];
    REQUIRE(ids[0] == 2990 && ids[19] == -1 && sum == 10 * (2980 + 2999) - 2985, "the hits");
}

UNIT(calls, names_parse_back_and_bad_ones_list_the_good) {
    gs_kind parsed_kind;
    gs_metric metric;
    gs_dtype storage;
    REQUIRE_OK(gs_kind_parse(gs_kind_name(GS_KIND_IVF), &parsed_kind, &trial.err));
    REQUIRE_OK(gs_metric_parse(gs_metric_name(GS_METRIC_COSINE), &metric, &trial.err));
    REQUIRE_OK(gs_storage_parse("bf16", &storage, &trial.err));
    REQUIRE(parsed_kind == GS_KIND_IVF && metric == GS_METRIC_COSINE && storage == GS_BF16,
            "names");
    REQUIRE_ERROR(gs_kind_parse("hnsw", &parsed_kind, &trial.err), GS_ERR_INVALID, "hnsw", "flat");
    REQUIRE_ERROR(gs_storage_parse("f64", &storage, &trial.err), GS_ERR_INVALID, "f64", "bf16");
    REQUIRE_ERROR(gs_metric_parse(NULL, &metric, &trial.err), GS_ERR_INVALID, "NULL");
}
