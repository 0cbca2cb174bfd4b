/* The data folder, and the indexes in it by name. */
#include "collection/catalog.h"

#include "base/alloc.h"
#include "base/atomic_file.h"
#include "collection/acknowledged.h"
#include "collection/compaction.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT_PREFIX "gsearch-data "
#define FORMAT_VERSION "2"
/* While a folder says this, it has stores of both versions, and older releases refuse it. */
#define MIGRATING "1 to 2"
#define OWNER_FILE "owner"
#define DIGITS "0123456789"

void gs_catalog_log(const gs_catalog *catalog, const char *format, ...) {
    if (!catalog->log) return;
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    catalog->log(catalog->log_user, line);
}

gs_status gs_collection_check_name(const char *name, gs_error *err) {
    if (!name) name = "";
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-." DIGITS);
    if (length > 0 && length <= GS_MAX_NAME_BYTES && !name[length] && !strchr(".-", name[0]))
        return GS_OK;
    return gs_fail(err, GS_ERR_INVALID,
                   "name: got \"%.140s\", expected 1 to %d ASCII letters, digits, '_', '-' and "
                   "'.', not starting with '-' or '.'",
                   name, GS_MAX_NAME_BYTES);
}

/* The position of the first store whose name is not below this one. */
static int64_t lower_bound(const gs_catalog *catalog, const char *name) {
    int64_t low = 0, high = catalog->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (strcmp(catalog->stores[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const gs_catalog *catalog, int64_t position, const char *name) {
    return position < catalog->count && strcmp(catalog->stores[position]->name, name) == 0;
}

/* Puts store, or nothing, under a name, and returns what was there. */
static gs_store *exchange(gs_catalog *catalog, const char *name, gs_store *store) {
    pthread_mutex_lock(&catalog->lock);
    int64_t position = lower_bound(catalog, name);
    gs_store **at = catalog->stores + position;
    gs_store *old = is_at(catalog, position, name) ? *at : NULL;
    int before = old != NULL, after = store != NULL;
    memmove(at + after, at + before, (size_t)(catalog->count - position - before) * sizeof *at);
    catalog->count += after - before;
    if (store) *at = store;
    pthread_mutex_unlock(&catalog->lock);
    return old;
}

gs_status gs_catalog_find(gs_catalog *catalog, const char *name, gs_store **out, gs_error *err) {
    pthread_mutex_lock(&catalog->lock);
    int64_t position = lower_bound(catalog, name);
    *out = is_at(catalog, position, name) ? catalog->stores[position] : NULL;
    if (*out) gs_store_retain(*out);
    pthread_mutex_unlock(&catalog->lock);
    return *out ? GS_OK : gs_fail(err, GS_ERR_NOT_FOUND, "there is no index named \"%s\"", name);
}

gs_store *gs_catalog_after(gs_catalog *catalog, const char *name) {
    pthread_mutex_lock(&catalog->lock);
    int64_t position = lower_bound(catalog, name);
    position += is_at(catalog, position, name);
    gs_store *next = position < catalog->count ? catalog->stores[position] : NULL;
    if (next) gs_store_retain(next);
    pthread_mutex_unlock(&catalog->lock);
    return next;
}

gs_store *gs_catalog_next(gs_catalog *catalog, gs_store *previous) {
    gs_store *next = gs_catalog_after(catalog, previous ? previous->name : "");
    gs_store_drop(previous);
    return next;
}

gs_status gs_catalog_check_room(gs_catalog *catalog, const char *name, bool replace,
                                gs_error *err) {
    pthread_mutex_lock(&catalog->lock);
    bool exists = is_at(catalog, lower_bound(catalog, name), name);
    bool full = catalog->count == catalog->capacity;
    pthread_mutex_unlock(&catalog->lock);
    if (exists && !replace)
        return gs_fail(err, GS_ERR_EXISTS, "an index named \"%s\" exists already", name);
    if (!exists && full)
        return gs_fail(err, GS_ERR_LIMIT,
                       "the limit is %" PRId64 " indexes (--max-indexes, or max_collections in C)",
                       catalog->capacity);
    return GS_OK;
}

gs_path gs_catalog_new_folder(gs_catalog *catalog) {
    char number[24];
    snprintf(number, sizeof number, "%lld", ++catalog->last_folder);
    return gs_path_join(catalog->indexes.text, number);
}

static const char *folder_number(const gs_store *store) {
    return strrchr(store->folder.text, '/') + 1;
}

/* Points the name at store. old, which may be NULL, has it until then. */
static gs_status move_name(gs_catalog *catalog, gs_store *store, gs_store *old, gs_error *err) {
    gs_path path = gs_path_join(catalog->names.text, store->name);
    gs_status status = old ? gs_folder_mark(old->folder.text, err) : GS_OK;
    if (status == GS_OK) status = gs_line_file_write(path.text, folder_number(store), err);
    /* If only the last sync failed, the name has moved, but a crash could move it back. Memory then
     * follows the file, and both folders stay, marked, for the next start-up to choose from. */
    char number[24];
    if (status != GS_OK && (gs_line_file_read(path.text, number, sizeof number, NULL) != GS_OK ||
                            strcmp(number, folder_number(store)) != 0)) {
        if (old) (void)gs_folder_unmark(old->folder.text, NULL);
        return status;
    }
    if (status == GS_OK) status = gs_folder_unmark(store->folder.text, err);
    store->discarded = false;
    gs_store_retain(store);
    gs_store_drop(exchange(catalog, store->name, store));
    if (old) {
        old->replaced = true;
        old->discarded = status == GS_OK;
    }
    return status;
}

/* With expected, the name must be that store's. */
static gs_status publish(gs_catalog *catalog, gs_store *store, const gs_store *expected,
                         bool *replaced, gs_error *err) {
    gs_status status = gs_store_load_table(store, err);
    if (status != GS_OK) return status;
    gs_store *old = NULL;
    pthread_mutex_lock(&catalog->naming);
    status = gs_catalog_check_room(catalog, store->name, replaced != NULL, err);
    if (replaced) *replaced = gs_catalog_find(catalog, store->name, &old, NULL) == GS_OK;
    if (expected && old != expected)
        status = gs_fail(err, GS_ERR_NOT_FOUND,
                         "the index \"%s\" was deleted or replaced meanwhile", store->name);
    if (status == GS_OK) status = move_name(catalog, store, old, err);
    pthread_mutex_unlock(&catalog->naming);
    gs_store_drop(old);
    /* This empties the log that building the store has filled, and takes the reserve. */
    if (status == GS_OK) (void)gs_store_shrink(store, NULL);
    return status;
}

gs_status gs_catalog_publish(gs_catalog *catalog, gs_store *store, bool *replaced, gs_error *err) {
    return publish(catalog, store, NULL, replaced, err);
}

gs_status gs_catalog_succeed(gs_catalog *catalog, gs_store *store, gs_store *old, gs_error *err) {
    gs_status status = gs_store_inherit(store, old, err);
    return status == GS_OK ? publish(catalog, store, old, &(bool){false}, err) : status;
}

gs_status gs_catalog_delete(gs_catalog *catalog, const char *name, gs_error *err) {
    gs_store *store;
    pthread_mutex_lock(&catalog->naming);
    gs_status status = gs_catalog_find(catalog, name, &store, err);
    if (status == GS_OK) status = gs_folder_mark(store->folder.text, err);
    if (status == GS_OK && unlink(gs_path_join(catalog->names.text, name).text) != 0) {
        status = gs_fail_errno(err, errno, "cannot remove its name");
        (void)gs_folder_unmark(store->folder.text, NULL);
    }
    if (status == GS_OK) {
        gs_store_drop(exchange(catalog, name, NULL));
        status = gs_folder_sync(catalog->names.text, err);
        store->discarded = status == GS_OK;
    }
    pthread_mutex_unlock(&catalog->naming);
    gs_store_drop(store);
    return status;
}

static gs_status lock_folder(gs_catalog *catalog, const char *folder, gs_error *err) {
    catalog->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (catalog->lock_fd < 0) return gs_fail_errno(err, errno, "cannot open the folder %s", folder);
    if (flock(catalog->lock_fd, LOCK_EX | LOCK_NB) == 0) return GS_OK;
    if (errno != EWOULDBLOCK) return gs_fail_errno(err, errno, "cannot lock %s", folder);
    char owner[256];
    (void)gs_line_file_read(gs_path_join(folder, OWNER_FILE).text, owner, sizeof owner, NULL);
    return gs_fail(err, GS_ERR_EXISTS, "%s is locked: it is in use by another gsearch%s%s", folder,
                   owner[0] ? ", in " : "", owner);
}

/* The file only informs, so on a full disk the folder opens without it. */
static void name_owner(gs_catalog *catalog, const char *folder) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    catalog->owner = gs_path_join(folder, OWNER_FILE);
    int fd = open(catalog->owner.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) return;
    dprintf(fd, "process %d (%.100s) on %s\n", getpid(), program_invocation_short_name, host);
    close(fd);
}

typedef struct start_up {
    gs_catalog *catalog;
    bool migrates;
    const gs_placement *forced;
    gs_progress progress;
} start_up;

static gs_status check_format(start_up *start, const char *folder, gs_error *err) {
    if (gs_path_is_missing(start->catalog->format.text)) {
        if (gs_path_is_missing(start->catalog->names.text) &&
            gs_path_is_missing(start->catalog->indexes.text))
            return gs_line_file_write(start->catalog->format.text, FORMAT_PREFIX FORMAT_VERSION,
                                      err);
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s has a folder \"names\" or \"indexes\" but no file \"format\", so it "
                       "is not a gsearch data folder",
                       folder);
    }
    char line[64];
    gs_status status = gs_line_file_read(start->catalog->format.text, line, sizeof line, err);
    if (status != GS_OK) return status;
    if (strncmp(line, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) != 0)
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s is not a gsearch data folder, or its file \"format\" is damaged",
                       folder);
    const char *version = line + strlen(FORMAT_PREFIX);
    start->migrates = strcmp(version, "1") == 0 || strcmp(version, MIGRATING) == 0;
    if (start->migrates || strcmp(version, FORMAT_VERSION) == 0) return GS_OK;
    return gs_fail(err, GS_ERR_UNSUPPORTED,
                   "%s has format version %s, and this release reads versions 1 to " FORMAT_VERSION,
                   folder, version);
}

static bool is_number(const char *text) {
    size_t length = strspn(text, DIGITS);
    return length > 0 && length < 18 && !text[length];
}

static const gs_store *find_by_folder(const gs_catalog *catalog, const char *number) {
    for (int64_t i = 0; i < catalog->count; i++)
        if (strcmp(folder_number(catalog->stores[i]), number) == 0) return catalog->stores[i];
    return NULL;
}

static gs_status blame_index(gs_status status, const char *verb, const char *name,
                             const char *number, gs_error *err) {
    char words[2 * NAME_MAX];
    snprintf(words, sizeof words, "cannot %s the index \"%s\" (indexes/%s)", verb, name, number);
    return gs_error_blame(status, words, err);
}

static gs_status load_index(void *user, const char *name, gs_error *err) {
    const start_up *start = user;
    gs_catalog *catalog = start->catalog;
    if (name[0] == '.') return GS_OK;
    char number[24] = "";
    gs_path path = gs_path_join(catalog->names.text, name);
    gs_status status = gs_collection_check_name(name, err);
    if (status == GS_OK) status = gs_catalog_check_room(catalog, name, false, err);
    if (status == GS_OK) status = gs_line_file_read(path.text, number, sizeof number, err);
    if (status == GS_OK && !is_number(number))
        status = gs_fail(err, GS_ERR_FORMAT, "%s does not hold the number of a folder", path.text);
    const gs_store *other = find_by_folder(catalog, number);
    if (status == GS_OK && other)
        status = gs_fail(err, GS_ERR_FORMAT, "that folder holds the index \"%s\"", other->name);

    gs_path folder = gs_path_join(catalog->indexes.text, number);
    bool is_version_1 =
        start->migrates && gs_path_is_missing(gs_path_join(folder.text, GS_ACKNOWLEDGED_FILE).text);
    gs_store *store = NULL;
    if (status == GS_OK)
        status = gs_store_open(folder.text, name, is_version_1, start->forced, start->progress,
                               &store, err);
    if (status == GS_OK) exchange(catalog, name, store);
    return blame_index(status, "open", name, number, err);
}

/* Visits each folder, and each mark. A mark is what a crash left of a create, replace or delete. */
static gs_status sweep(void *user, const char *entry, gs_error *err) {
    gs_catalog *catalog = user;
    char number[24];
    snprintf(number, sizeof number, "%.*s", (int)strcspn(entry, "."), entry);
    if (!is_number(number)) return GS_OK;
    long long value = strtoll(number, NULL, 10);
    if (value > catalog->last_folder) catalog->last_folder = value;
    gs_path folder = gs_path_join(catalog->indexes.text, number);
    if (find_by_folder(catalog, number)) return gs_folder_unmark(folder.text, err);
    if (gs_folder_is_marked(folder.text))
        gs_folder_remove(folder.text);
    else if (is_number(entry) && !gs_path_is_missing(folder.text))
        gs_catalog_log(catalog, "no file in %s leads to %s, so that index is kept but not served",
                       catalog->names.text, folder.text);
    return GS_OK;
}

/* The index moves to a new store, as if it were uploaded. A kill leaves one of the two named. */
static gs_status migrate_store(const start_up *start, gs_store *old, gs_error *err) {
    gs_catalog *catalog = start->catalog;
    gs_path folder = gs_catalog_new_folder(catalog);
    gs_store *store = NULL;
    gs_status status = gs_store_make_folder(folder.text, err);
    if (status == GS_OK) {
        status = gs_store_create(folder.text, old->name, old->index, &old->placement,
                                 start->progress, &store, err);
        old->index = NULL;
    } else {
        gs_folder_remove(folder.text);
    }
    if (status == GS_OK)
        status = gs_line_file_write(start->catalog->format.text, FORMAT_PREFIX MIGRATING, err);
    if (status == GS_OK) status = gs_catalog_succeed(catalog, store, old, err);
    if (status == GS_OK)
        gs_catalog_log(catalog, "migrated %s to format version " FORMAT_VERSION, old->name);
    gs_store_drop(store);
    return blame_index(status, "migrate", old->name, folder_number(old), err);
}

static gs_status migrate(const start_up *start, gs_error *err) {
    gs_status status = GS_OK;
    for (gs_store *store = NULL; (store = gs_catalog_next(start->catalog, store));)
        if (status == GS_OK && store->writer.mode == GS_DATABASE_VERSION_1)
            status = migrate_store(start, store, err);
    if (status != GS_OK) return status;
    return gs_line_file_write(start->catalog->format.text, FORMAT_PREFIX FORMAT_VERSION, err);
}

gs_status gs_catalog_open(gs_catalog *catalog, const char *folder, int64_t max_indexes,
                          const gs_placement *forced, gs_progress progress, gs_error *err) {
    catalog->format = gs_path_join(folder, "format");
    catalog->names = gs_path_join(folder, "names");
    catalog->indexes = gs_path_join(folder, "indexes");
    catalog->lock_fd = -1;
    catalog->capacity = max_indexes;
    pthread_mutex_init(&catalog->naming, NULL);
    pthread_mutex_init(&catalog->lock, NULL);
    catalog->stores = gs_alloc(max_indexes, sizeof *catalog->stores);
    if (!catalog->stores) return gs_fail_nomem(err, "the list of indexes");
    if (!folder[0] || strlen(folder) > GS_MAX_FOLDER_PATH)
        return gs_fail(err, GS_ERR_LIMIT, "folder: expected an absolute path of 1 to %d bytes",
                       GS_MAX_FOLDER_PATH);

    start_up start = {catalog, false, forced, progress};
    gs_status status = gs_folder_make(folder, err);
    if (status == GS_OK) status = lock_folder(catalog, folder, err);
    if (status == GS_OK) status = check_format(&start, folder, err);
    if (status != GS_OK) return status;
    name_owner(catalog, folder);
    /* names is made first, so a folder that has indexes without it is damaged, and is refused. */
    if (gs_path_is_missing(catalog->indexes.text))
        status = gs_folder_make(catalog->names.text, err);
    if (status == GS_OK) status = gs_folder_make(catalog->indexes.text, err);
    if (status == GS_OK) status = gs_folder_list(catalog->names.text, load_index, &start, err);
    if (status != GS_OK) return status;
    gs_folder_clean(catalog->names.text, ".gsearch-");
    gs_folder_clean(catalog->indexes.text, ".scratch-");
    status = gs_folder_list(catalog->indexes.text, sweep, catalog, err);
    return status == GS_OK && start.migrates ? migrate(&start, err) : status;
}

void gs_catalog_close(gs_catalog *catalog) {
    for (int64_t i = 0; i < catalog->count; i++)
        gs_store_drop(catalog->stores[i]);
    gs_free(catalog->stores);
    if (catalog->owner.text[0]) unlink(catalog->owner.text);
    if (catalog->lock_fd >= 0) {
        /* A forked child shares the lock, and closing alone would leave it to the child. */
        flock(catalog->lock_fd, LOCK_UN);
        close(catalog->lock_fd);
    }
    pthread_mutex_destroy(&catalog->naming);
    pthread_mutex_destroy(&catalog->lock);
}

/* Whether path, which has no links in it, is entry or lies below it. entry may be a link itself. */
static bool is_within(const char *path, const char *entry) {
    char real[PATH_MAX];
    if (realpath(entry, real)) entry = real;
    size_t length = strlen(entry);
    return strncmp(path, entry, length) == 0 && (!path[length] || path[length] == '/');
}

bool gs_catalog_owns(const gs_catalog *catalog, const char *path) {
    char target[PATH_MAX], parent[PATH_MAX], real[2 * PATH_MAX];
    /* A path that cannot be resolved cannot be written either, and the write will say why. */
    if (snprintf(target, sizeof target, "%s", path) >= PATH_MAX || gs_path_follow_links(target))
        return false;
    memcpy(parent, target, sizeof parent);
    if (!realpath(dirname(parent), real)) return false;
    size_t length = strlen(real);
    snprintf(real + length, sizeof real - length, "/%s", basename(target));
    return is_within(real, catalog->format.text) || is_within(real, catalog->owner.text) ||
           is_within(real, catalog->names.text) || is_within(real, catalog->indexes.text);
}
