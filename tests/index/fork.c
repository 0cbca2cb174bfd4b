/* A child can use an index that other threads were changing and searching at the fork. */
#include "base/random.h"
#include <gsearch/gsearch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DIM = 8, BATCH = 50, BATCHES = 60, FORKS = 12 };

static float rows[BATCHES * BATCH][DIM];
static gs_index *shared;
static atomic_bool stop;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

static void put(int64_t batch) {
    int64_t ids[BATCH];
    for (int64_t i = 0; i < BATCH; i++)
        ids[i] = batch * BATCH + i;
    gs_add_options options = GS_ADD_OPTIONS_INIT;
    options.ids = gs_view_vector(ids, GS_I64, BATCH);
    gs_view view = gs_view_matrix(rows[batch * BATCH], GS_F32, BATCH, DIM);
    require(gs_index_upsert(shared, view, &options, NULL) == GS_OK, "upsert");
}

/* Every row is always there, so each finds itself. The filter brings in the id map. */
static void find(int64_t row) {
    float distance;
    int64_t id, other = row + 1;
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.deny = gs_view_vector(&other, GS_I64, 1);
    require(gs_index_search(shared, gs_view_matrix(rows[row], GS_F32, 1, DIM), &options,
                            gs_view_matrix(&distance, GS_F32, 1, 1),
                            gs_view_matrix(&id, GS_I64, 1, 1), NULL) == GS_OK,
            "search");
    require(id == row, "a row finds itself");
}

static void *keep_changing(void *unused) {
    for (int64_t i = 0; !stop; i++)
        put(i % BATCHES);
    return unused;
}

static void *keep_searching(void *unused) {
    for (int64_t i = 0; !stop; i++)
        find(i % (BATCHES * BATCH));
    return unused;
}

int main(void) {
    uint64_t random = 1;
    for (int i = 0; i < BATCHES * BATCH * DIM; i++)
        rows[i / DIM][i % DIM] = (float)gs_random_unit(&random);
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    options.dim = DIM;
    options.kind = GS_KIND_IVF;
    options.device = "cpu";
    options.threads = 2;
    require(gs_index_create(&options, &shared, NULL) == GS_OK, "create");
    for (int64_t batch = 0; batch < BATCHES; batch++)
        put(batch);

    pthread_t changer, searcher;
    require(pthread_create(&changer, NULL, keep_changing, NULL) == 0, "a thread");
    require(pthread_create(&searcher, NULL, keep_searching, NULL) == 0, "a thread");
    for (int64_t i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            find(i * BATCH);
            put(i);
            find(i * BATCH);
            gs_index_free(shared);
            _exit(0);
        }
        int status;
        require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child");
    }
    stop = true;
    pthread_join(changer, NULL);
    pthread_join(searcher, NULL);
    gs_index_free(shared);
    return 0;
}
