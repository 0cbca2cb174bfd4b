/* Random index options and searches. */
#include "generate.h"

#include "base/arith.h"
#include "support/reference.h"

int64_t random_size(int64_t highest) {
    while (highest > 1 && !one_in(3))
        highest /= 2;
    return random_between((highest + 1) / 2, highest);
}

int64_t next_allocation(int64_t n) {
    return n + random_between(1, gs_max((int64_t)(2 / trial.settings.scale) - 1, 1));
}

gs_index_options random_options(gs_kind kind, int64_t dim) {
    gs_index_options options = format_options(kind, random_below(FORMAT_COUNT));
    if (one_in(3)) options.storage = GS_F32;
    options.dim = dim;
    options.threads = (int)random_between(1, 4);
    options.seed = (uint64_t)random_below(1000);
    if (kind == GS_KIND_IVF && one_in(2)) options.lists = random_size(24);
    if (one_in(5)) options.scratch_bytes = (size_t)1 << random_between(12, 22);
    return options;
}

id_list random_ids(const subject *s, int64_t share) {
    id_list ids = {trial_alloc(s->model.count + 2, sizeof(int64_t)), 0};
    for (int64_t row = 0; row < s->model.count; row++)
        if (one_in(share)) ids.values[ids.count++] = s->model.rows[row].id;
    int64_t stray = random_below(s->model.largest_id + 2);
    if (!model_find(&s->model, stray)) ids.values[ids.count++] = stray;
    return ids_shuffle(ids);
}

static void choose_probing(request *how, const subject *s) {
    int64_t choice = random_below(6);
    if (choice < 2) how->recall = 1;
    if (choice == 2) how->recall = (double)random_between(50, 99) / 100;
    if (choice > 3 && s->options.kind == GS_KIND_IVF) {
        how->nprobe = random_size(subject_info(s).lists + 1);
        how->strict_nprobe = one_in(2);
    }
}

void search_at_random(const subject *s, matrix queries) {
    size_t mark = trial_mark();
    request how = {.k = random_size(200)};
    choose_probing(&how, s);
    how.threads = (int)random_below(5);
    if (one_in(3)) how.allow = random_ids(s, random_size(200));
    if (one_in(4)) how.deny = random_ids(s, random_size(20));
    how.as_sets = one_in(2);
    how.queries_as = staging_random();
    how.outputs_as = staging_random();

    gs_index_options as_queries = {.metric = s->options.metric};
    queries = matrix_fit(matrix_sample(queries, queries.rows), how.queries_as.dtype, &as_queries);
    if (s->model.count > 0 && one_in(4)) {
        /* A radius that some row lies exactly on. */
        const float *row = s->model.rows[random_below(s->model.count)].values;
        how.radius = reference_distance(s->options.metric, queries.values, row, queries.dim);
        how.k = 0;
    }
    answer found = search(s, queries, how);

    /* No answer may depend on the rest of its batch. */
    int64_t alone = random_below(queries.rows);
    how.threads = (int)random_below(5);
    how.as_sets = !how.as_sets;
    require_same_answer(ask(s->index, matrix_slice(queries, alone, 1), how),
                        answer_slice(found, alone, 1));
    trial_release(mark);
}
