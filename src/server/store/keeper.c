/* The background thread that takes snapshots and checkpoints. */
#include "server/store/keeper.h"

#include "base/arith.h"
#include "server/log.h"
#include "server/options.h"

#include <time.h>

#define CHECKPOINT_BYTES (8 * GS_MEBIBYTE)
#define REPLAY_MS 10000
#define RETRY_SECONDS 10

/* Waiting for half the snapshot's size keeps the bytes written in proportion to those added. */
static bool journal_is_large(const gs_keeper *keeper, const gs_store *store) {
    return store->journal_bytes >= gs_max(keeper->snapshot_bytes, store->snapshot_bytes / 2);
}

/* A small journal can be slow to replay: one that trains, for example. */
static bool journal_is_slow(const gs_store *store) {
    return store->journal_ms >= gs_max(REPLAY_MS, (int64_t)(4000 * store->snapshot_seconds));
}

static bool keep_going(void *user, const char *stage, int64_t done, int64_t total) {
    (void)stage, (void)done, (void)total;
    const gs_keeper *keeper = user;
    return !keeper->stopping && !keeper->current->discarded;
}

static void tend(gs_keeper *keeper, gs_store *store) {
    if (store->wal_bytes >= CHECKPOINT_BYTES) gs_store_checkpoint(store);
    double start = gs_seconds();
    if (start < store->retry_at || !(journal_is_large(keeper, store) || journal_is_slow(store)))
        return;

    gs_error err;
    keeper->current = store;
    gs_status status = gs_store_snapshot(store, (gs_progress){keep_going, keeper}, &err);
    double seconds = gs_seconds() - start;
    if (status == GS_OK) {
        store->snapshots++;
        store->snapshot_seconds = seconds;
        gs_log("snapshot of %s: %lld bytes in %.3f s", store->name,
               (long long)store->snapshot_bytes, seconds);
    } else if (status != GS_ERR_CANCELLED) {
        store->snapshot_failures++;
        store->retry_at = gs_seconds() + RETRY_SECONDS + 10 * seconds;
        gs_log("snapshot of %s failed, and will be tried again: %s", store->name, err.message);
    }
}

static void *run(void *user) {
    gs_keeper *keeper = user;
    while (!keeper->stopping) {
        keeper->woken = false;
        for (gs_store *store = NULL; (store = gs_catalog_next(keeper->catalog, store));)
            if (!keeper->stopping) tend(keeper, store);
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        sem_timedwait(&keeper->wake, &until);
    }
    return NULL;
}

gs_status gs_keeper_start(gs_keeper *keeper, gs_catalog *catalog, int64_t snapshot_bytes,
                          gs_error *err) {
    keeper->catalog = catalog;
    keeper->snapshot_bytes = snapshot_bytes;
    sem_init(&keeper->wake, 0, 0);
    int code = pthread_create(&keeper->thread, NULL, run, keeper);
    return code ? gs_fail_errno(err, code, "cannot start a thread") : GS_OK;
}

void gs_keeper_notice(gs_keeper *keeper, const gs_store *store) {
    if (store->wal_bytes < CHECKPOINT_BYTES && !journal_is_large(keeper, store)) return;
    if (!atomic_exchange(&keeper->woken, true)) sem_post(&keeper->wake);
}

void gs_keeper_stop(gs_keeper *keeper) {
    keeper->stopping = true;
    sem_post(&keeper->wake);
    pthread_join(keeper->thread, NULL);
    sem_destroy(&keeper->wake);
}
