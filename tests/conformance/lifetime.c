/* The model test: random changes, saves and loads, against a plain array. */
#include "generate.h"

#include "base/arith.h"

typedef struct life {
    subject *s;
    matrix pool; /* rows and queries are drawn from it, so that equal rows are common */
    const char *path;
} life;

static matrix draw_rows(const life *l, int64_t count) {
    l->s->rows_as = staging_random();
    /* Bytes would pull the rows into another range, where the queries never go. */
    if (gs_dtype_size(l->s->rows_as.dtype) == 1) l->s->rows_as.dtype = GS_F32;
    return matrix_fit(matrix_sample(l->pool, count), l->s->rows_as.dtype, &l->s->options);
}

/* Ids that the index does not hold: removed ones, skipped ones and new ones. */
static id_list free_ids(const life *l, int64_t count) {
    id_list ids = ids_counting(0, 0, count);
    int64_t id = random_below(l->s->model.largest_id + 2);
    for (int64_t i = 0; i < count; id += random_size(4))
        if (!model_find(&l->s->model, id)) ids.values[i++] = id;
    return ids_shuffle(ids);
}

static void add(const life *l) {
    matrix rows = draw_rows(l, random_size(600));
    subject_add(l->s, rows, one_in(2) ? NO_IDS : free_ids(l, rows.rows));
}

static void upsert(const life *l) {
    id_list ids = random_ids(l->s, random_size(100));
    subject_upsert(l->s, draw_rows(l, ids.count), ids);
}

static void remove_some(const life *l) {
    subject_remove(l->s, random_ids(l->s, one_in(20) ? 1 : 1 + random_size(30)));
}

static void merge(const life *l) {
    gs_index_options options = l->s->options;
    options.kind = one_in(2) ? GS_KIND_FLAT : GS_KIND_IVF;
    options.lists = 0;
    matrix rows = draw_rows(l, random_size(200));
    subject *other = subject_of(options, rows, free_ids(l, rows.rows));
    subject_remove(other, random_ids(other, 5));
    subject_merge(l->s, other);
}

static void train(const life *l) {
    const subject *s = l->s;
    if (s->options.kind == GS_KIND_IVF && s->model.count > s->options.lists) subject_train(l->s);
}

/* An approximate search shows up any change to the lists or to their calibration. */
static void require_same_index(const life *l, const gs_index *other) {
    matrix queries = matrix_sample(l->pool, 6);
    request how = {.k = 40, .recall = 0.6};
    require_same_answer(ask(other, queries, how), ask(l->s->index, queries, how));
}

static void go_on_with(const life *l, gs_index *successor) {
    gs_index *old = index_owned(l->s->index);
    l->s->index = successor;
    require_same_index(l, old);
    subject_require_contents(l->s);
}

static void save_and_load(const life *l) {
    gs_index *mapped = NULL, *loaded = NULL;
    REQUIRE_OK(gs_index_save(l->s->index, l->path, NULL, &trial.err));
    REQUIRE_OK(gs_index_verify(l->path, NULL, &trial.err));
    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.mmap = true;
    REQUIRE_OK(gs_index_load(l->path, &options, &mapped, &trial.err));
    require_same_index(l, index_owned(mapped));

    /* The twin is reopened too: a file keeps no removed rows, which moves the next compaction. */
    if (l->s->twin) {
        options = subject_open_options(l->s);
        options.device = "cpu";
        REQUIRE_OK(gs_index_load(l->path, &options, &loaded, &trial.err));
        gs_index_free(l->s->twin);
        l->s->twin = loaded;
    }
    options = subject_open_options(l->s);
    REQUIRE_OK(gs_index_load(l->path, &options, &loaded, &trial.err));
    go_on_with(l, loaded);
}

static void copy(const life *l) {
    gs_index *on_host = NULL, *back = NULL;
    gs_open_options options = subject_open_options(l->s);
    options.device = "cpu";
    REQUIRE_OK(gs_index_copy(l->s->index, &options, &on_host, &trial.err));
    index_owned(l->s->twin ? l->s->twin : on_host);
    if (l->s->twin) l->s->twin = on_host;
    options = subject_open_options(l->s);
    REQUIRE_OK(gs_index_copy(on_host, &options, &back, &trial.err));
    go_on_with(l, back);
}

static const struct {
    const char *name;
    void (*run)(const life *l);
} STEPS[] = {
    {"add", add},
    {"add", add},
    {"add", add},
    {"add", add},
    {"upsert", upsert},
    {"upsert", upsert},
    {"remove", remove_some},
    {"remove", remove_some},
    {"remove", remove_some},
    {"merge", merge},
    {"train", train},
    {"save and load", save_and_load},
    {"save and load", save_and_load},
    {"copy", copy},
};

CHECK(model, random_changes_saves_and_loads) {
    for (int64_t round = 0; round < scaled(12, 2); round++) {
        size_t outer = trial_mark();
        life l = {.s = subject_create(random_options(kind, random_size(48))), .path = trial_file()};
        l.pool = matrix_random((pattern)random_below(PATTERN_COUNT), 3000, l.s->options.dim);
        matrix_fit(l.pool, GS_F32, &l.s->options);
        for (int64_t step = 0; step < gs_min(scaled(60, 15), 200); step++) {
            size_t inner = trial_mark();
            int64_t choice = random_below(COUNT_OF(STEPS));
            trial_note("round %" PRId64 ", step %" PRId64 " (%s)", round, step, STEPS[choice].name);
            STEPS[choice].run(&l);
            search_at_random(l.s, matrix_sample(l.pool, random_size(6)));
            trial_release(inner);
        }
        subject_require_contents(l.s);
        trial_release(outer);
    }
}
