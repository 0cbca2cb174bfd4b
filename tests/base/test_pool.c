/* The thread pool. */
#include "base/pool.h"
#include <criterion/criterion.h>
#include <fenv.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(pool, .timeout = 120);

enum { THREADS = 4, TASKS = 1000 };

typedef struct tally {
    atomic_int runs[TASKS], inside[THREADS], faults;
} tally;

static void count_task(void *user, int64_t task, int worker) {
    tally *t = user;
    if (worker < 0 || worker >= THREADS) {
        t->faults++;
        return;
    }
    t->faults += t->inside[worker]++ != 0;
    t->runs[task]++;
    if (task % 100 == 0) sched_yield();
    t->inside[worker]--;
}

static bool runs_each_task_once(int threads, int count) {
    tally t = {0};
    gs_pool_run(threads, count, count_task, &t);
    for (int i = 0; i < TASKS; i++)
        t.faults += t.runs[i] != (i < count);
    return t.faults == 0;
}

Test(pool, each_task_runs_once_with_a_worker_number_of_its_own) {
    for (int threads = 1; threads <= THREADS; threads++)
        for (int count = 0; count <= TASKS; count = count * 3 + 1)
            cr_expect(runs_each_task_once(threads, count), "%d threads, %d tasks", threads, count);
}

static void nested_task(void *user, int64_t task, int worker) {
    (void)task, (void)worker;
    *(atomic_int *)user += runs_each_task_once(THREADS, 50);
}

Test(pool, tasks_may_use_the_pool) {
    atomic_int passed = 0;
    gs_pool_run(THREADS, 20, nested_task, &passed);
    cr_expect_eq(passed, 20);
}

/* Returns only once THREADS of these are running at the same time. */
static void meet_task(void *user, int64_t task, int worker) {
    (void)task, (void)worker;
    atomic_int *arrived = user;
    ++*arrived;
    while (*arrived < THREADS)
        usleep(100);
}

static void meet(void) {
    atomic_int arrived = 0;
    gs_pool_run(THREADS, THREADS, meet_task, &arrived);
}

Test(pool, forked_child_gets_new_workers) {
    meet();
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        meet();
        _exit(0);
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
}

static void third_task(void *user, int64_t task, int worker) {
    (void)worker;
    volatile float three = 3;
    ((float *)user)[task] = 1 / three;
}

Test(pool, tasks_round_to_nearest_and_the_callers_mode_comes_back) {
    float thirds[64];
    fesetround(FE_DOWNWARD);
    gs_pool_run(THREADS, 64, third_task, thirds);
    volatile float three = 3, callers = 1 / three;
    fesetround(FE_TONEAREST);
    for (int i = 0; i < 64; i++)
        cr_expect_eq(thirds[i], 0x1.555556p-2f);
    cr_expect_eq(callers, 0x1.555554p-2f);
}

Test(pool, core_count_follows_affinity) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_expect_eq(gs_core_count(), 1);
}
