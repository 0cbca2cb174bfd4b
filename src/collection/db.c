/* The public calls on a data folder, and on its collections as wholes. */
#include "collection/db.h"

#include "base/alloc.h"
#include "base/options.h"
#include "collection/archive.h"
#include "collection/snapshot.h"

#include <errno.h>
#include <gsearch/device.h>
#include <gsearch/rebuild.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The most that a server's --max-indexes allows, so that any server's folder opens. */
#define DEFAULT_MAX_COLLECTIONS 100000
#define DEFAULT_SNAPSHOT_BYTES (64 * GS_MEBIBYTE)

static gs_status read_placement(const char *device, int threads, size_t scratch_bytes,
                                gs_placement *out, gs_error *err) {
    *out = (gs_placement){.threads = threads, .scratch_bytes = (int64_t)scratch_bytes};
    snprintf(out->device, sizeof out->device, "%s", device ? device : "");
    if (threads < 0 || threads > GS_MAX_THREADS)
        return gs_fail(err, GS_ERR_INVALID, "threads: got %d, expected 0 to %d", threads,
                       GS_MAX_THREADS);
    return device ? gs_device_find(device, &(gs_device){0}, err) : GS_OK;
}

/* A store remembers only what was asked for, since the defaults may differ at the next open. */
static gs_placement with_defaults(const gs_db *db, gs_placement asked) {
    if (!asked.device[0]) memcpy(asked.device, db->defaults.device, sizeof asked.device);
    if (!asked.threads) asked.threads = db->defaults.threads;
    if (!asked.scratch_bytes) asked.scratch_bytes = db->defaults.scratch_bytes;
    return asked;
}

/* The path is made absolute, since the program may change its working folder. */
static gs_status find_folder(const char *folder, bool must_exist, char *absolute, gs_error *err) {
    if (!folder[0] || strlen(folder) > GS_MAX_FOLDER_PATH)
        return gs_fail(err, GS_ERR_LIMIT, "folder: expected a path of 1 to %d bytes",
                       GS_MAX_FOLDER_PATH);
    if (must_exist && gs_path_is_missing(gs_path_join(folder, "format").text))
        return gs_fail(err, GS_ERR_NOT_FOUND, "there is no data folder at %s", folder);
    gs_status status = gs_folder_make(folder, err);
    if (status != GS_OK || realpath(folder, absolute)) return status;
    return gs_fail_errno(err, errno, "cannot open the folder %s", folder);
}

static gs_status start(gs_db *db, const char *folder, const gs_db_options *options, gs_error *err) {
    db->process = getpid();
    db->catalog.log = options->log;
    db->catalog.log_user = options->log_user;
    db->checkpointer.catalog = &db->catalog;
    db->checkpointer.snapshot_bytes =
        options->snapshot_bytes ? options->snapshot_bytes : DEFAULT_SNAPSHOT_BYTES;
    gs_status status = gs_catalog_open(&db->catalog, folder,
                                       options->max_collections ? options->max_collections
                                                                : DEFAULT_MAX_COLLECTIONS,
                                       &db->defaults, options->progress, err);
    if (status == GS_OK && options->monitor_recall) {
        status = gs_recall_monitor_start(&db->recall_monitor, err);
        db->monitors_recall = status == GS_OK;
    }
    if (status == GS_OK) status = gs_checkpointer_start(&db->checkpointer, err);
    if (status == GS_OK) return GS_OK;
    if (db->monitors_recall) gs_recall_monitor_stop(&db->recall_monitor);
    gs_catalog_close(&db->catalog);
    return status;
}

gs_status gs_db_open(const char *folder, const gs_db_options *given, gs_db **out, gs_error *err) {
    gs_db_options options;
    gs_status status = gs_require(out, "out", err);
    if (status != GS_OK) return status;
    *out = NULL;
    status = gs_require(folder, "folder", err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status != GS_OK) return status;
    if (options.max_collections < 0 || options.snapshot_bytes < 0)
        return gs_fail(err, GS_ERR_INVALID,
                       "max_collections and snapshot_bytes: expected 0 or more");

    char absolute[PATH_MAX];
    gs_db *db = gs_alloc_zeroed(1, sizeof *db);
    if (!db) return gs_fail_nomem(err, "the data folder");
    status =
        read_placement(options.device, options.threads, options.scratch_bytes, &db->defaults, err);
    if (status == GS_OK) status = find_folder(folder, options.must_exist, absolute, err);
    if (status == GS_OK) status = start(db, absolute, &options, err);
    if (status == GS_OK)
        *out = db;
    else
        gs_free(db);
    return status;
}

gs_status gs_db_close(gs_db *db, gs_error *err) {
    if (!db || db->process != getpid()) return GS_OK;
    if (db->monitors_recall) gs_recall_monitor_stop(&db->recall_monitor);
    gs_status status = gs_checkpointer_stop(&db->checkpointer, err);
    gs_catalog_close(&db->catalog);
    gs_free(db);
    return status;
}

static gs_status check_db(const gs_db *db, gs_error *err) {
    gs_status status = gs_require(db, "db", err);
    if (status != GS_OK || db->process == getpid()) return status;
    return gs_fail(err, GS_ERR_INVALID,
                   "the data folder was opened by process %d, and a forked child cannot use it; "
                   "to share it, serve it",
                   db->process);
}

static gs_status check_call(const gs_db *db, const char *name, gs_error *err) {
    gs_status status = check_db(db, err);
    return status == GS_OK ? gs_collection_check_name(name, err) : status;
}

gs_status gs_db_find(gs_db *db, const char *name, gs_store **out, gs_error *err) {
    *out = NULL;
    gs_status status = check_call(db, name, err);
    return status == GS_OK ? gs_catalog_find(&db->catalog, name, out, err) : status;
}

bool gs_db_next_name(gs_db *db, gs_name *name) {
    if (check_db(db, NULL) != GS_OK || !name) return false;
    gs_store *store = gs_catalog_after(&db->catalog, name->text);
    if (!store) return false;
    memcpy(name->text, store->name, sizeof name->text);
    gs_store_drop(store);
    return true;
}

gs_status gs_db_open_scratch_file(gs_db *db, int *fd, gs_error *err) {
    gs_status status = check_db(db, err);
    if (status == GS_OK) status = gs_require(fd, "fd", err);
    return status == GS_OK ? gs_scratch_file_open(db->catalog.indexes.text, fd, err) : status;
}

gs_status gs_db_check_backup_path(gs_db *db, const char *path, gs_error *err) {
    gs_status status = check_db(db, err);
    if (status == GS_OK) status = gs_require(path, "path", err);
    if (status != GS_OK || !gs_catalog_owns(&db->catalog, path)) return status;
    return gs_fail(err, GS_ERR_INVALID,
                   "%s belongs to the data folder; write the backup to another name", path);
}

static gs_status check_no_folder(bool has_folder, gs_error *err) {
    if (!has_folder) return GS_OK;
    return gs_fail(err, GS_ERR_INVALID, "folder and keeps_rows: do not apply to a collection");
}

gs_status gs_collection_create(gs_db *db, const char *name, const gs_index_options *given,
                               gs_error *err) {
    gs_index_options options;
    gs_placement asked;
    gs_status status = check_call(db, name, err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK) status = check_no_folder(options.folder || options.keeps_rows, err);
    if (status == GS_OK)
        status =
            read_placement(options.device, options.threads, options.scratch_bytes, &asked, err);
    if (status == GS_OK) status = gs_catalog_check_room(&db->catalog, name, false, err);
    if (status != GS_OK) return status;

    gs_placement used = with_defaults(db, asked);
    gs_open_options where = gs_placement_options(&used, (gs_progress){0});
    gs_path folder = gs_catalog_new_folder(&db->catalog);
    if (options.on_disk) gs_keep_rows_in(folder.text, &where);
    options.folder = where.folder;
    options.keeps_rows = where.keeps_rows;
    options.device = where.device;
    options.threads = where.threads;
    options.scratch_bytes = where.scratch_bytes;
    gs_index *index;
    gs_store *store = NULL;
    status = gs_store_make_folder(folder.text, err);
    if (status == GS_OK) status = gs_index_create(&options, &index, err);
    if (status == GS_OK)
        status = gs_store_create(folder.text, name, index, &asked, where.progress, &store, err);
    else
        gs_folder_remove(folder.text);
    if (status == GS_OK) status = gs_catalog_publish(&db->catalog, store, NULL, err);
    gs_store_drop(store);
    return status;
}

gs_status gs_collection_drop(gs_db *db, const char *name, gs_error *err) {
    gs_status status = check_call(db, name, err);
    return status == GS_OK ? gs_catalog_delete(&db->catalog, name, err) : status;
}

/* The index's texts last as long as its store, so the info holds a reference. */
typedef struct held_info {
    gs_index_info index; /* first, so that the public pointer leads here */
    gs_store *store;
} held_info;

static gs_collection_info describe(gs_store *store) {
    gs_collection_info info = {.struct_size = sizeof info,
                               .journal_bytes = store->journal.replay_bytes,
                               .snapshots = store->snapshots,
                               .snapshot_failures = store->snapshot_failures,
                               .single_queries = store->batcher.merged,
                               .merged_searches = store->batcher.batches,
                               .filter_evaluations = store->filter_evaluations,
                               .filter_cache_hits = store->filter_hits,
                               .recall_checks = store->recall_checks};
    info.recall = store->recall;
    info.id_type = store->id_type;
    info.has_metadata = gs_store_table(store)->metadata_rows > 0;
    return info;
}

gs_status gs_collection_get_info(gs_db *db, const char *name, gs_collection_info *info,
                                 gs_error *err) {
    held_info *held = gs_alloc(1, sizeof *held);
    if (!held) return gs_fail_nomem(err, "the description");
    *held = (held_info){.index = GS_INDEX_INFO_INIT};
    gs_status status = gs_require(info, "info", err);
    if (status == GS_OK) status = gs_db_find(db, name, &held->store, err);
    if (status == GS_OK) {
        gs_store_pin(held->store);
        gs_collection_info described = describe(held->store);
        described.index = &held->index;
        status = gs_index_get_info(held->store->index, &held->index, err);
        gs_store_unpin(held->store);
        if (status == GS_OK) status = gs_options_write(&described, sizeof described, info, err);
    }
    if (status != GS_OK) gs_collection_info_release(&(gs_collection_info){.index = &held->index});
    return status;
}

void gs_collection_info_release(gs_collection_info *info) {
    if (!info || !info->index) return;
    held_info *held = (held_info *)info->index;
    gs_store_drop(held->store);
    gs_free(held);
    info->index = NULL;
}

/* Gives a reference to the store that has the name, and keeps its changes out. */
static gs_status lock_current(gs_db *db, const char *name, gs_store **out, gs_error *err) {
    for (;;) {
        gs_status status = gs_db_find(db, name, out, err);
        if (status != GS_OK) return status;
        pthread_mutex_lock(&(*out)->changing);
        if (!(*out)->replaced) return GS_OK;
        pthread_mutex_unlock(&(*out)->changing);
        gs_store_drop(*out);
    }
}

static gs_status rebuild_index(const gs_db *db, const gs_store *old, const char *folder,
                               const gs_collection_rebuild_options *asked, gs_index **out,
                               gs_error *err) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(old->index, &info, err);
    if (status != GS_OK) return status;
    gs_placement used = with_defaults(db, old->placement);
    bool on_disk = asked->has_on_disk ? asked->on_disk : info.on_disk;
    /* It stays on its device, but one that goes to the disk keeps a card only if that was named. */
    bool leaves_card = on_disk && !info.on_disk && strncmp(used.device, "cuda", 4) != 0;
    char device[32] = "cpu";
    if (info.device.type != GS_DEVICE_CPU && !leaves_card)
        snprintf(device, sizeof device, "cuda:%d", info.device.ordinal);
    gs_rebuild_options options = {.struct_size = sizeof options,
                                  .kind = info.kind,
                                  .storage = info.storage,
                                  .lists = asked->lists == -1 ? 0 : asked->lists,
                                  .seed = asked->has_seed ? asked->seed : info.seed,
                                  .device = device,
                                  .threads = info.threads,
                                  .scratch_bytes = (size_t)used.scratch_bytes,
                                  .progress = asked->progress,
                                  .on_disk = on_disk,
                                  .folder = on_disk ? folder : NULL,
                                  .keeps_rows = on_disk};
    if (asked->kind) status = gs_kind_parse(asked->kind, &options.kind, err);
    if (status == GS_OK && asked->storage)
        status = gs_storage_parse(asked->storage, &options.storage, err);
    if (!asked->lists && options.kind == GS_KIND_IVF) options.lists = info.lists_wanted;
    return status == GS_OK ? gs_index_rebuild(old->index, &options, out, err) : status;
}

gs_status gs_collection_rebuild(gs_db *db, const char *name,
                                const gs_collection_rebuild_options *given, gs_error *err) {
    gs_collection_rebuild_options options;
    gs_store *old, *store = NULL;
    gs_status status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK) status = lock_current(db, name, &old, err);
    if (status != GS_OK) return status;
    gs_index *index;
    gs_path folder = gs_catalog_new_folder(&db->catalog);
    status = gs_store_make_folder(folder.text, err);
    if (status == GS_OK) status = rebuild_index(db, old, folder.text, &options, &index, err);
    if (status == GS_OK)
        status = gs_store_create(folder.text, name, index, &old->placement, options.progress,
                                 &store, err);
    else
        gs_folder_remove(folder.text);
    if (status == GS_OK) status = gs_catalog_succeed(&db->catalog, store, old, err);
    pthread_mutex_unlock(&old->changing);
    gs_store_drop(old);
    gs_store_drop(store);
    return status;
}

static gs_status check_kind(gs_archive_kind kind, gs_error *err) {
    if (kind == GS_BACKUP || kind == GS_SNAPSHOT) return GS_OK;
    return gs_fail(err, GS_ERR_INVALID, "kind: got %d, expected GS_BACKUP or GS_SNAPSHOT", kind);
}

gs_status gs_collection_export(gs_db *db, const char *name, gs_archive_kind kind, int fd,
                               gs_progress progress, gs_error *err) {
    gs_store *store;
    gs_status status = gs_db_find(db, name, &store, err);
    if (status == GS_OK) status = check_kind(kind, err);
    if (status == GS_OK) status = gs_archive_write(store, kind, fd, progress, err);
    gs_store_drop(store);
    return status;
}

static gs_status publish_import(gs_db *db, gs_store *store, gs_archive_kind kind, bool *replaced,
                                gs_error *err) {
    gs_store *old;
    if (kind == GS_BACKUP || lock_current(db, store->name, &old, NULL) != GS_OK)
        return gs_catalog_publish(&db->catalog, store, replaced, err);
    *replaced = true;
    gs_status status = gs_catalog_succeed(&db->catalog, store, old, err);
    pthread_mutex_unlock(&old->changing);
    gs_store_drop(old);
    return status;
}

static bool is_on_disk(gs_db *db, const char *name) {
    gs_store *store;
    bool on_disk = gs_db_find(db, name, &store, NULL) == GS_OK && store->on_disk;
    gs_store_drop(store);
    return on_disk;
}

gs_status gs_collection_import(gs_db *db, const char *name, gs_archive_kind kind, int fd,
                               const gs_open_options *given, bool *replaced, gs_error *err) {
    gs_open_options options;
    gs_placement asked;
    gs_status status = check_call(db, name, err);
    if (status == GS_OK) status = check_kind(kind, err);
    if (status == GS_OK) status = gs_options_read(given, &options, sizeof options, err);
    if (status == GS_OK && options.mmap)
        status = gs_fail(err, GS_ERR_INVALID, "mmap: does not apply to a collection");
    if (status == GS_OK) status = check_no_folder(options.folder || options.keeps_rows, err);
    if (status == GS_OK)
        status =
            read_placement(options.device, options.threads, options.scratch_bytes, &asked, err);
    if (status == GS_OK) status = gs_catalog_check_room(&db->catalog, name, true, err);
    if (status != GS_OK) return status;

    gs_placement used = with_defaults(db, asked);
    bool on_disk = options.on_disk || (kind == GS_SNAPSHOT && is_on_disk(db, name));
    options = gs_placement_options(&used, options.progress);
    options.on_disk = on_disk;
    gs_store *store = NULL;
    bool had_name = false;
    status = gs_archive_restore(fd, kind, gs_catalog_new_folder(&db->catalog).text, name, &asked,
                                &options, &store, err);
    if (status == GS_OK) status = publish_import(db, store, kind, &had_name, err);
    if (replaced) *replaced = had_name;
    gs_store_drop(store);
    return status;
}
