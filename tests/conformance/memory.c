/* Each allocation of each call fails in turn: an error, no leak, and the index as it was. */
#include "generate.h"

#include "base/alloc.h"

enum { DIM = 6, ROWS = 90, FRESH_ROWS = 120, K = 7 };

/* What one attempt starts from. Only the call under test runs while a failure is planned. */
typedef struct scene {
    subject *s, *other;
    matrix fresh, queries;
    id_list ids; /* the first half are in the index */
    const char *path;
} scene;

typedef struct operation {
    gs_status (*call)(const scene *at);
    void (*expect)(const scene *at); /* brings the model up to date after a success; may be NULL */
    int64_t rows;                    /* to start with; 0: ROWS */
    bool needs_file;
} operation;

static scene set_scene(gs_kind kind, const operation *op, matrix all) {
    scene at = {.fresh = matrix_slice(all, 0, FRESH_ROWS), .queries = matrix_slice(all, 0, 3)};
    int64_t rows = op->rows ? op->rows : ROWS;
    /* One thread makes the order of allocations repeat. Four lists train at about 128 rows. */
    gs_index_options options = {.kind = kind, .dim = DIM, .threads = 1};
    options.lists = kind == GS_KIND_IVF ? 4 : 0;
    at.s = subject_create(options);
    gs_index_free(at.s->twin);
    at.s->twin = NULL;
    subject_add(at.s, matrix_slice(all, FRESH_ROWS, rows), NO_IDS);
    at.ids = ids_counting(rows - FRESH_ROWS / 2, 1, FRESH_ROWS);
    at.other = subject_of((gs_index_options){0}, at.fresh, ids_counting(5000, 1, FRESH_ROWS));
    if (op->needs_file) {
        at.path = trial_file();
        REQUIRE_OK(gs_index_save(at.s->index, at.path, NULL, &trial.err));
    }
    return at;
}

static void require_sound(const scene *at) {
    subject_require_contents(at->s);
    search(at->s, at->queries, (request){.k = K, .recall = 1});
}

/* Returns false once the call makes no more than n allocations. */
static bool attempt(const scene *at, const operation *op, int64_t n) {
    gs_index_info before = subject_info(at->s);
    trial.err = (gs_error){0};
    gs_alloc_fail_after(n);
    gs_status status = op->call(at);
    gs_alloc_fail_after(-1);
    bool injected = gs_alloc_has_failed();
    /* A call may succeed all the same: upkeep that fails is tried again later. */
    if (status != GS_OK) {
        REQUIRE(injected, "failed of itself: %s", trial.err.message);
        REQUIRE_ERROR(status, GS_ERR_NOMEM, "memory");
        gs_index_info after = subject_info(at->s);
        REQUIRE_EQ(after.changes, before.changes);
        REQUIRE_EQ(after.lists, before.lists);
        REQUIRE_EQ(after.labels, before.labels);
        require_sound(at);
        REQUIRE_OK(op->call(at));
    }
    if (op->expect) op->expect(at);
    require_sound(at);
    return injected;
}

static void fail_each_allocation(gs_kind kind, operation op) {
    trial.varies = true;
    matrix all = matrix_random(CLUSTERS, FRESH_ROWS + (op.rows ? op.rows : ROWS), DIM);
    for (int64_t n = 0, more = true; more; n = next_allocation(n)) {
        trial_note("allocation %" PRId64, n);
        int64_t blocks = gs_alloc_live_blocks();
        size_t mark = trial_mark();
        scene at = set_scene(kind, &op, all);
        more = attempt(&at, &op, n);
        trial_release(mark);
        REQUIRE_EQ(gs_alloc_live_blocks(), blocks);
        REQUIRE(more || n > 0, "the call allocates nothing, so this checks nothing");
    }
}

static gs_status create(const scene *at) {
    gs_index *index = NULL;
    gs_status status = gs_index_create(&at->s->options, &index, &trial.err);
    gs_index_free(index);
    return status;
}

CHECK(memory, in_create) {
    fail_each_allocation(kind, (operation){.call = create});
}

static gs_status add(const scene *at) {
    return gs_index_add(at->s->index, matrix_view(at->fresh), NULL, &trial.err);
}

static void expect_add(const scene *at) {
    subject_expect(at->s, at->fresh, ids_counting(at->s->model.largest_id + 1, 1, FRESH_ROWS));
}

CHECK(memory, in_an_add_that_refits_and_trains) {
    fail_each_allocation(kind, (operation){.call = add, .expect = expect_add});
}

static gs_status upsert(const scene *at) {
    gs_label labels[FRESH_ROWS];
    for (int i = 0; i < FRESH_ROWS; i++)
        labels[i] = (gs_label){"a label", (size_t)i % 8};
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = ids_view(at->ids);
    options.labels = labels;
    return gs_index_upsert(at->s->index, matrix_view(at->fresh), &options, &trial.err);
}

static void expect_upsert(const scene *at) {
    subject_expect(at->s, at->fresh, at->ids);
    REQUIRE_EQ(subject_info(at->s).labels, FRESH_ROWS);
}

CHECK(memory, in_upsert_with_labels) {
    fail_each_allocation(kind, (operation){.call = upsert, .expect = expect_upsert, .rows = 200});
}

enum { MANY_ROWS = 1500 };

static gs_status remove_most(const scene *at) {
    id_list ids = ids_counting(0, 1, MANY_ROWS - 50);
    return gs_index_remove(at->s->index, ids_view(ids), NULL, NULL, &trial.err);
}

static void expect_remove(const scene *at) {
    model_remove(&at->s->model, ids_counting(0, 1, MANY_ROWS - 50));
}

CHECK(memory, in_a_remove_that_compacts) {
    fail_each_allocation(
        kind, (operation){.call = remove_most, .expect = expect_remove, .rows = MANY_ROWS});
}

static gs_status merge(const scene *at) {
    return gs_index_merge(at->s->index, at->other->index, NULL, &trial.err);
}

static void expect_merge(const scene *at) {
    subject_expect(at->s, at->fresh, model_ids(&at->other->model));
}

CHECK(memory, in_merge) {
    fail_each_allocation(kind, (operation){.call = merge, .expect = expect_merge, .rows = 200});
}

static gs_status train(const scene *at) {
    return gs_index_train(at->s->index, matrix_view(at->fresh), NULL, &trial.err);
}

CHECK_IVF(memory, in_train) {
    fail_each_allocation(kind, (operation){.call = train});
}

static gs_status set_centroids(const scene *at) {
    return gs_index_set_centroids(at->s->index, matrix_view(matrix_slice(at->fresh, 0, 4)), NULL,
                                  &trial.err);
}

CHECK_IVF(memory, in_set_centroids) {
    fail_each_allocation(kind, (operation){.call = set_centroids});
}

static gs_status calibrate(const scene *at) {
    return gs_index_calibrate(at->s->index, matrix_view(at->fresh), NULL, &trial.err);
}

CHECK_IVF(memory, in_calibrate) {
    fail_each_allocation(kind, (operation){.call = calibrate, .rows = 200});
}

/* A search that succeeds in spite of a failed allocation must still be right. */
static gs_status search_with(const scene *at, const gs_search_options *options, request same) {
    float distances[3 * K];
    int64_t ids[3 * K];
    gs_status status = gs_index_search(at->s->index, matrix_view(at->queries), options,
                                       gs_view_matrix(distances, GS_F32, 3, K),
                                       gs_view_matrix(ids, GS_I64, 3, K), &trial.err);
    if (status != GS_OK) return status;
    gs_alloc_fail_after(-1);
    same.k = K;
    answer found = {3, ids_counting(0, K, 4).values, distances, ids};
    require_same_answer(found, search(at->s, at->queries, same));
    return GS_OK;
}

static gs_status search_plainly(const scene *at) {
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.threads = 3;
    return search_with(at, &options, (request){0});
}

CHECK(memory, in_search) {
    fail_each_allocation(kind, (operation){.call = search_plainly, .rows = MANY_ROWS});
}

static gs_status search_filtered(const scene *at) {
    gs_id_set *set = NULL;
    gs_status status = gs_id_set_create(ids_view(at->ids), &set, &trial.err);
    request same = {.allow = at->ids, .deny = ids_counting(0, 3, 100)};
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.allow_set = set;
    options.deny = ids_view(same.deny);
    if (status == GS_OK) status = search_with(at, &options, same);
    gs_id_set_free(set);
    return status;
}

CHECK(memory, in_a_filtered_search) {
    fail_each_allocation(kind, (operation){.call = search_filtered, .rows = 200});
    fail_each_allocation(kind, (operation){.call = search_filtered, .rows = MANY_ROWS});
}

static void release_range(void *result) {
    gs_range_result_release(result);
}

static gs_status search_range(const scene *at) {
    answer *found = trial_alloc(1, sizeof *found);
    gs_status status =
        gs_index_range_search(at->s->index, matrix_view(at->queries), 25, NULL, found, &trial.err);
    if (status != GS_OK) return status;
    trial_defer(release_range, found);
    gs_alloc_fail_after(-1);
    require_same_answer(*found, search(at->s, at->queries, (request){.radius = 25}));
    return GS_OK;
}

CHECK(memory, in_range_search) {
    fail_each_allocation(kind, (operation){.call = search_range, .rows = 600});
}

static gs_status read_back(const scene *at) {
    const gs_index *index = at->s->index;
    gs_view ids = gs_view_vector(trial_alloc(200, sizeof(int64_t)), GS_I64, 200);
    gs_view rows = gs_view_matrix(trial_alloc(200, DIM * sizeof(double)), GS_F64, 200, DIM);
    gs_view present = gs_view_vector(trial_alloc(200, 1), GS_U8, 200);
    gs_status status = gs_index_get_ids(index, ids, (gs_view){0}, &trial.err);
    if (status == GS_OK) status = gs_index_contains(index, ids, present, &trial.err);
    if (status == GS_OK) status = gs_index_get(index, ids, rows, &trial.err);
    return status;
}

CHECK(memory, in_reading_rows_back) {
    fail_each_allocation(kind, (operation){.call = read_back, .rows = 200});
}

/* The scene goes on with the new index, so that it is what gets checked. */
static gs_status adopt(const scene *at, gs_status status, gs_index *const *index) {
    if (status == GS_OK) subject_replace_index(at->s, *index);
    return status;
}

static gs_status copy(const scene *at) {
    gs_open_options options = subject_open_options(at->s);
    gs_index *index = NULL;
    return adopt(at, gs_index_copy(at->s->index, &options, &index, &trial.err), &index);
}

CHECK(memory, in_copy) {
    fail_each_allocation(kind, (operation){.call = copy, .rows = 200});
}

static gs_status load(const scene *at) {
    gs_open_options options = subject_open_options(at->s);
    gs_index *index = NULL;
    return adopt(at, gs_index_load(at->path, &options, &index, &trial.err), &index);
}

static gs_status map(const scene *at) {
    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.mmap = true;
    gs_index *index = NULL;
    return adopt(at, gs_index_load(at->path, &options, &index, &trial.err), &index);
}

CHECK(memory, in_load) {
    fail_each_allocation(kind, (operation){.call = load, .rows = 200, .needs_file = true});
    fail_each_allocation(kind, (operation){.call = map, .rows = 200, .needs_file = true});
}

static gs_status save_and_verify(const scene *at) {
    gs_status status = gs_index_save(at->s->index, at->path, NULL, &trial.err);
    /* The old file or the new one is there, so only a lack of memory can fail this. */
    gs_status verified = gs_index_verify(at->path, NULL, &trial.err);
    return verified == GS_OK ? status : verified;
}

CHECK(memory, in_save_and_verify) {
    fail_each_allocation(kind,
                         (operation){.call = save_and_verify, .rows = 200, .needs_file = true});
}

static gs_status kmeans(const scene *at) {
    gs_kmeans_options options = GS_KMEANS_OPTIONS_INIT;
    options.device = trial.settings.device;
    options.iterations = 2;
    options.rows_per_cluster = 20;
    options.assignments = gs_view_vector(ids_counting(0, 0, FRESH_ROWS).values, GS_I64, FRESH_ROWS);
    gs_view centroids = gs_view_matrix(matrix_zeros(4, DIM).values, GS_F32, 4, DIM);
    return gs_kmeans(matrix_view(at->fresh), &options, centroids, &trial.err);
}

CHECK_FLAT(memory, in_kmeans) {
    fail_each_allocation(kind, (operation){.call = kmeans});
}
