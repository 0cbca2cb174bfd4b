/* Readers beside a writer. Each read must match the index as it stood after some whole change that
 * overlaps it in time. ThreadSanitizer runs these too. */
#include "check.h"

#include "support/reference.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIM = 8, BATCH_ROWS = 40, MOST_BATCHES = 40, MOST_ROWS = BATCH_ROWS * MOST_BATCHES };
enum { READERS = 3, MOST_STEPS = 3 * MOST_BATCHES };

typedef enum version { ABSENT, FIRST, SECOND } version;

typedef struct step {
    int batch;
    version becomes;
} step;

typedef struct track {
    gs_index *index;
    const gs_id_set *everything;
    matrix query, rows[SECOND + 1];
    step steps[MOST_STEPS];
    uint8_t states[MOST_STEPS + 1][MOST_BATCHES]; /* each batch's version before each step */
    int step_count;
    atomic_int steps_done, reads, readers_started;
    _Atomic(const char *) fault; /* ends the race */
} track;

static void plan_step(track *t, int batch, version becomes) {
    if (batch < 0) return;
    t->steps[t->step_count++] = (step){batch, becomes};
    memcpy(t->states[t->step_count], t->states[t->step_count - 1], MOST_BATCHES);
    t->states[t->step_count][batch] = (uint8_t)becomes;
}

static bool is_running(const track *t) {
    return !t->fault && t->steps_done < t->step_count;
}

static void judge_read(track *t, const float *distances, const int64_t *ids, int64_t count,
                       int earliest) {
    int latest = t->steps_done + 1, seen[MOST_BATCHES] = {0};
    uint8_t state[MOST_BATCHES] = {0};
    for (int64_t i = 0; i < count && ids[i] >= 0; i++) {
        int64_t batch = ids[i] / BATCH_ROWS;
        version found = ABSENT;
        for (version v = FIRST; v <= SECOND && batch < MOST_BATCHES; v++)
            if (distances[i] == reference_distance(GS_METRIC_L2, t->query.values,
                                                   matrix_row(t->rows[v], ids[i]), DIM))
                found = v;
        if (found == ABSENT || (seen[batch]++ && state[batch] != found)) {
            t->fault = "a hit matches no row, or a batch was seen half replaced";
            return;
        }
        state[batch] = (uint8_t)found;
    }
    for (int batch = 0; batch < MOST_BATCHES; batch++)
        if (seen[batch] != 0 && seen[batch] != BATCH_ROWS) t->fault = "a batch was seen in part";
    for (int at = earliest; at <= latest && at <= t->step_count; at++)
        if (memcmp(state, t->states[at], sizeof state) == 0) return;
    t->fault = "a read matches no state that the index had during it";
}

static gs_status read_nearest(track *t, const gs_index *index, const gs_id_set *set, int earliest) {
    float distances[MOST_ROWS];
    int64_t ids[MOST_ROWS];
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.allow_set = set;
    gs_status status = gs_index_search(index, matrix_view(t->query), &options,
                                       gs_view_matrix(distances, GS_F32, 1, MOST_ROWS),
                                       gs_view_matrix(ids, GS_I64, 1, MOST_ROWS), NULL);
    if (status == GS_OK) judge_read(t, distances, ids, MOST_ROWS, earliest);
    return status;
}

static gs_status read_range(track *t, int earliest) {
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.recall = 1;
    gs_range_result found;
    gs_status status =
        gs_index_range_search(t->index, matrix_view(t->query), 1e30f, &options, &found, NULL);
    if (status != GS_OK) return status;
    judge_read(t, found.distances, found.ids, found.offsets[1], earliest);
    gs_range_result_release(&found);
    return GS_OK;
}

static gs_status write_to_file(void *file, const void *data, size_t bytes, gs_error *err) {
    (void)err;
    return fwrite(data, 1, bytes, file) == bytes ? GS_OK : GS_ERR_IO;
}

static gs_status read_from_file(void *file, void *data, size_t bytes, size_t *got, gs_error *err) {
    (void)err;
    *got = fread(data, 1, bytes, file);
    return GS_OK;
}

static gs_status save_and_load(const track *t, const gs_open_options *options, gs_index **out) {
    FILE *file = tmpfile();
    if (!file) return GS_ERR_IO;
    gs_status status = gs_index_write(t->index, (gs_writer){write_to_file, file}, NULL, NULL);
    rewind(file);
    if (status == GS_OK)
        status = gs_index_read((gs_reader){read_from_file, file}, options, out, NULL);
    fclose(file);
    return status;
}

static gs_status read_snapshot(track *t, bool by_saving, int earliest) {
    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.device = "cpu";
    gs_index *snapshot = NULL;
    gs_status status = by_saving ? save_and_load(t, &options, &snapshot)
                                 : gs_index_copy(t->index, &options, &snapshot, NULL);
    if (status == GS_OK) status = read_nearest(t, snapshot, NULL, earliest);
    gs_index_free(snapshot);
    return status;
}

static void *reader_main(void *user) {
    track *t = user;
    for (int turn = t->readers_started++; is_running(t); turn++, t->reads++) {
        int earliest = t->steps_done, way = turn % 8;
        gs_status status =
            way == 0 || way == 4 ? read_snapshot(t, way == 0, earliest)
            : way == 1           ? read_range(t, earliest)
                       : read_nearest(t, t->index, way % 2 ? t->everything : NULL, earliest);
        if (status != GS_OK) t->fault = gs_status_name(status);
    }
    return NULL;
}

static gs_status take_step(const track *t, step s) {
    int64_t ids[BATCH_ROWS];
    for (int i = 0; i < BATCH_ROWS; i++)
        ids[i] = s.batch * BATCH_ROWS + i;
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = gs_view_vector(ids, GS_I64, BATCH_ROWS);
    if (s.becomes == ABSENT) return gs_index_remove(t->index, options.ids, NULL, NULL, NULL);
    gs_view rows = matrix_view(matrix_slice(t->rows[s.becomes], ids[0], BATCH_ROWS));
    return (s.becomes == FIRST ? gs_index_add : gs_index_upsert)(t->index, rows, &options, NULL);
}

static void write_all(track *t, gs_kind kind) {
    for (int reads = 0; is_running(t); t->steps_done++) {
        /* However the threads are scheduled, every state gets read. */
        while (t->reads == reads && !t->fault)
            usleep(100);
        reads = t->reads;
        gs_status status = take_step(t, t->steps[t->steps_done]);
        if (status == GS_OK && kind == GS_KIND_IVF && t->steps_done % 25 == 10)
            status = gs_index_train(t->index, (gs_view){0}, NULL, NULL);
        if (status != GS_OK) t->fault = gs_status_name(status);
    }
}

static void release_set(void *set) {
    gs_id_set_free(set);
}

CHECK(race, readers_see_each_change_whole) {
    track *t = trial_alloc(1, sizeof *t);
    t->index = subject_create((gs_index_options){.kind = kind, .dim = DIM, .threads = 2})->index;
    t->query = matrix_zeros(1, DIM);
    /* The two versions of a row are at distances that cannot be confused. */
    t->rows[FIRST] = matrix_random(NORMAL, MOST_ROWS, DIM);
    t->rows[SECOND] = matrix_scale(matrix_random(NORMAL, MOST_ROWS, DIM), 1, 10);
    gs_id_set *set = NULL;
    REQUIRE_OK(gs_id_set_create(ids_view(ids_counting(0, 1, MOST_ROWS)), &set, &trial.err));
    trial_defer(release_set, set);
    t->everything = set;
    for (int batch = 0; batch < scaled(MOST_BATCHES, 8) && batch < MOST_BATCHES; batch++) {
        plan_step(t, batch, FIRST);
        plan_step(t, batch - 1, SECOND);
        if (batch % 3 == 0) plan_step(t, batch - 3, ABSENT);
    }

    pthread_t readers[READERS];
    for (int i = 0; i < READERS; i++)
        if (pthread_create(&readers[i], NULL, reader_main, t) != 0) abort();
    write_all(t, kind);
    for (int i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);
    REQUIRE(!t->fault, "near step %d: %s", t->steps_done, t->fault);
}

enum { WRITERS = 4, K = 5 };

typedef struct crowd {
    gs_index *index;
    matrix rows;
    id_list ids; /* those that the index assigned */
    atomic_int_fast64_t next;
    atomic_int faults;
} crowd;

/* Adds rows three at a time, and at once looks for them. */
static void *writer_main(void *user) {
    crowd *c = user;
    for (int64_t first; (first = atomic_fetch_add(&c->next, 3)) < c->rows.rows;) {
        gs_view rows = matrix_view(matrix_slice(c->rows, first, 3));
        gs_add_options options = GS_ADD_OPTIONS_INIT;
        options.ids_out = gs_view_vector(c->ids.values + first, GS_I64, 3);
        float distances[3 * K], back[3 * DIM];
        int64_t ids[3 * K];
        c->faults += gs_index_add(c->index, rows, &options, NULL) != GS_OK ||
                     gs_index_search(c->index, rows, NULL, gs_view_matrix(distances, GS_F32, 3, K),
                                     gs_view_matrix(ids, GS_I64, 3, K), NULL) != GS_OK ||
                     gs_index_get(c->index, options.ids_out, gs_view_matrix(back, GS_F32, 3, DIM),
                                  NULL) != GS_OK ||
                     ids[0] != c->ids.values[first] || back[0] != *matrix_row(c->rows, first);
    }
    return NULL;
}

CHECK(race, writers_take_turns_and_read_their_own_rows) {
    trial.varies = true;
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = DIM, .threads = 2});
    crowd c = {.index = s->index, .rows = matrix_random(NORMAL, 3 * scaled(500, 30), DIM)};
    c.ids = ids_counting(0, 0, c.rows.rows);
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        if (pthread_create(&writers[i], NULL, writer_main, &c) != 0) abort();
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    REQUIRE_EQ(c.faults, 0);
    subject_expect(s, c.rows, c.ids);
    REQUIRE_EQ(s->model.largest_id, c.rows.rows - 1);
    subject_require_contents(s);
}
