/* Counts this process's threads to prove the budget, OpenBLAS included. It links the shared
 * library, as a user's program does. */
#include <gsearch/gsearch.h>

#include "base/random.h"
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Large enough that OpenBLAS, left to itself, would share each product out. */
enum { ROWS = 10000, DIM = 128, QUERIES = 128, K = 10, CALLERS = 16, BUDGET = 2 };

static float rows[ROWS][DIM];
static atomic_int callers_done;
static pthread_barrier_t counted;

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks, "reading /proc/self/task");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void search(const gs_index *index) {
    float distances[QUERIES][K];
    int64_t ids[QUERIES][K];
    gs_error err;
    require(gs_index_search(index, gs_view_matrix(rows, GS_F32, QUERIES, DIM), NULL,
                            gs_view_matrix(distances, GS_F32, QUERIES, K),
                            gs_view_matrix(ids, GS_I64, QUERIES, K), &err) == GS_OK,
            err.message);
    require(ids[QUERIES - 1][0] == QUERIES - 1, "a row finds itself");
}

static gs_index *build(gs_kind kind, int threads) {
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    options.dim = DIM;
    options.kind = kind;
    options.threads = threads;
    options.device = "cpu";
    gs_index *index = NULL;
    gs_error err;
    require(gs_index_create(&options, &index, &err) == GS_OK &&
                gs_index_add(index, gs_view_matrix(rows, GS_F32, ROWS, DIM), NULL, &err) == GS_OK,
            err.message);
    return index;
}

static void *caller_main(void *index) {
    search(index);
    callers_done++;
    /* Callers stay until the last count, so that none hides a thread of the library's. */
    pthread_barrier_wait(&counted);
    return NULL;
}

int main(void) {
    require(count_threads() == 1, "loading the library starts no thread");
    uint64_t seed = 1;
    for (int i = 0; i < ROWS * DIM; i++)
        rows[i / DIM][i % DIM] = (float)gs_random_unit(&seed);

    gs_index *alone = build(GS_KIND_IVF, 1);
    search(alone);
    require(count_threads() == 1, "a budget of 1 starts no thread");

    gs_index *indexes[] = {build(GS_KIND_FLAT, BUDGET), build(GS_KIND_IVF, BUDGET)};
    pthread_t callers[CALLERS];
    pthread_barrier_init(&counted, NULL, CALLERS + 1);
    for (int i = 0; i < CALLERS; i++)
        require(pthread_create(&callers[i], NULL, caller_main, indexes[i % 2]) == 0,
                "a new thread");
    int most = 0;
    for (bool last = false; !last; usleep(200)) {
        last = callers_done == CALLERS;
        int own = count_threads() - 1 - CALLERS;
        most = own > most ? own : most;
    }
    pthread_barrier_wait(&counted);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    printf("%d callers with a budget of %d: the library held %d threads\n", CALLERS, BUDGET, most);
    require(most >= 1 && most <= BUDGET, "the library uses its budget and keeps to it");
    gs_index_free(alone);
    gs_index_free(indexes[0]);
    gs_index_free(indexes[1]);
    return 0;
}
