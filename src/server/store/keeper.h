/* The background thread that takes snapshots and checkpoints, and gives back disk space. */
#ifndef GS_SERVER_KEEPER_H
#define GS_SERVER_KEEPER_H

#include "server/store/catalog.h"

#include <semaphore.h>

typedef struct gs_keeper {
    gs_catalog *catalog;
    int64_t snapshot_bytes;
    pthread_t thread;
    sem_t wake;
    atomic_bool woken, stopping;
    gs_store *current; /* for the thread alone */
} gs_keeper;

gs_status gs_keeper_start(gs_keeper *keeper, gs_catalog *catalog, int64_t snapshot_bytes,
                          gs_error *err);
/* Call it after a change. */
void gs_keeper_notice(gs_keeper *keeper, const gs_store *store);
/* Abandons a snapshot that is under way. */
void gs_keeper_stop(gs_keeper *keeper);

#endif
