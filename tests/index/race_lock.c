/* The reader and writer lock excludes, and neither side starves the other. */
#include "index/lock.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

enum { READERS = 4, COMMITS = 300, READS = 300 };

static gs_lock lock;
static int64_t halves[2];
static atomic_int readers_done;
static atomic_bool stop, torn;

/* Yielding inside keeps the readers overlapping, so a lock that prefers them never frees. */
static void *read_halves(void *unused) {
    for (int reads = 1; !stop; reads++) {
        gs_lock_shared(&lock);
        int64_t first = halves[0];
        sched_yield();
        if (first != halves[1]) torn = true;
        gs_unlock_shared(&lock);
        readers_done += reads == READS;
    }
    return unused;
}

int main(void) {
    pthread_t readers[READERS];
    gs_lock_init(&lock);
    for (int i = 0; i < READERS; i++)
        if (pthread_create(&readers[i], NULL, read_halves, NULL) != 0) return 1;
    /* Each side goes on until the other has made its count, so starving either hangs the test. */
    while (halves[0] < COMMITS || readers_done < READERS) {
        gs_lock_exclusive(&lock);
        halves[0]++;
        halves[1]++;
        gs_unlock_exclusive(&lock);
    }
    stop = true;
    for (int i = 0; i < READERS; i++)
        pthread_join(readers[i], NULL);
    gs_lock_release(&lock);
    if (torn) fputs("a reader saw half a commit\n", stderr);
    return torn;
}
