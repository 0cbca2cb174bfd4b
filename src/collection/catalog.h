/* The data folder, and the indexes in it by name.
 *
 *   format              "gsearch-data 2"
 *   owner               while the folder is open, the process that has it
 *   names/NAME          the number of that index's folder
 *   indexes/N/          one store
 *   indexes/N.discard   the mark of a folder that is being built or deleted
 *
 * A store is built whole in a new folder, and takes effect when its name file is renamed into
 * place. So creating, replacing and deleting are atomic, and deleting needs no free space. A folder
 * is marked whenever it may be without a name, and start-up removes no other. */
#ifndef GS_COLLECTION_CATALOG_H
#define GS_COLLECTION_CATALOG_H

#include "collection/store.h"

typedef struct gs_catalog {
    void (*log)(void *user, const char *line); /* the caller sets these two, and zeroes the rest */
    void *log_user;
    gs_path format, names, indexes;
    gs_path owner; /* empty until it is written */
    int lock_fd;
    int64_t capacity;
    atomic_llong last_folder;
    pthread_mutex_t naming; /* guards the files in names. Taken after a store's changing */
    pthread_mutex_t lock;   /* guards stores and count, which change only under both */
    gs_store **stores;      /* sorted by name */
    int64_t count;
} gs_catalog;

/* Locks the folder, making it if need be, loads every index, and migrates those of version 1.
 * Close it after a failure too. */
gs_status gs_catalog_open(gs_catalog *catalog, const char *folder, int64_t max_indexes,
                          const gs_placement *forced, gs_progress progress, gs_error *err);
void gs_catalog_close(gs_catalog *catalog);

/* Whether a write to path, through any links, would land on or among the entries listed above. */
bool gs_catalog_owns(const gs_catalog *catalog, const char *path);

void gs_catalog_log(const gs_catalog *catalog, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Gives a reference, or fails with GS_ERR_NOT_FOUND. */
gs_status gs_catalog_find(gs_catalog *catalog, const char *name, gs_store **out, gs_error *err);
/* Gives a reference to the first store whose name is above this one, or NULL. */
gs_store *gs_catalog_after(gs_catalog *catalog, const char *name);
/* Trades a reference, or NULL at first, for one to the next store by name; NULL at the end. */
gs_store *gs_catalog_next(gs_catalog *catalog, gs_store *previous);

/* Whether gs_catalog_publish would succeed now, so that a request can fail before its work. */
gs_status gs_catalog_check_room(gs_catalog *catalog, const char *name, bool replace, gs_error *err);
gs_path gs_catalog_new_folder(gs_catalog *catalog);

/* These load a new store's table, and durably put it under its name. The caller keeps its own
 * reference. replaced is NULL if the name must be free, and otherwise says whether it was not. */
gs_status gs_catalog_publish(gs_catalog *catalog, gs_store *store, bool *replaced, gs_error *err);
/* The store first inherits from old. The caller holds old->changing, so that no change is left
 * behind. Errors: GS_ERR_NOT_FOUND if old has lost the name. */
gs_status gs_catalog_succeed(gs_catalog *catalog, gs_store *store, gs_store *old, gs_error *err);
gs_status gs_catalog_delete(gs_catalog *catalog, const char *name, gs_error *err);

#endif
