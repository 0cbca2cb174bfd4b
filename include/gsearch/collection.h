/* Collections: indexes in a data folder, with string or integer ids, JSON metadata, filters and
 * durable changes. They are in libgsearch_collection: `pkg-config gsearch-collection`, or
 * gsearch::collection in CMake.
 *
 * For every call here:
 * Names:     a call names its collection, and fails with GS_ERR_NOT_FOUND if there is none.
 * Inputs:    are borrowed until the call returns. Metadata and filters are JSON text in UTF-8.
 * Options:   start from their _INIT macro. NULL means the defaults.
 * Threads:   any calls may run at once, except gs_db_close. A reader sees the rows and metadata of
 *            one moment. In a forked child every call fails, and gs_db_close changes no file.
 * Errors:    a change that returned GS_OK is on disk. A failed call changes nothing, except that
 *            after GS_ERR_IO a change may turn out to be on disk, whole. */
#ifndef GSEARCH_COLLECTION_H
#define GSEARCH_COLLECTION_H

#include <gsearch/search.h>

GS_BEGIN_DECLS

#define GS_MAX_NAME_BYTES 128
#define GS_MAX_ID_BYTES 1024
#define GS_MAX_ROW_LABEL_BYTES 4096
#define GS_MAX_METADATA_BYTES 65536 /* of one row, printed with no spaces */
#define GS_MAX_METADATA_DEPTH 16
#define GS_MAX_FIELD_BYTES 256 /* of a field's dotted name */
#define GS_MAX_WHERE_DEPTH 16
#define GS_MAX_WHERE_TERMS 256
#define GS_MAX_WHERE_VALUES 10000
#define GS_MAX_COLLECTION_ROWS 1000000000
/* How a C string writes a NUL in a field's name. A NUL counts as these two bytes of the name. */
#define GS_NUL_IN_NAME "\xc0\x80"

/* UTF-8 that may hold NUL: data and length. data NULL means none. */
typedef gs_label gs_text;

/* A list of ids: integers, or else strings of 1 to GS_MAX_ID_BYTES bytes. Zeroed, it is not given.
 * A collection's ids are all of one type, which its first add settles. */
typedef struct gs_ids {
    gs_view integers;       /* [n] */
    const gs_text *strings; /* [string_count] */
    int64_t string_count;
} gs_ids;

typedef enum gs_id_type { GS_IDS_UNSETTLED = 0, GS_IDS_INTEGER = 1, GS_IDS_STRING = 2 } gs_id_type;

/* ---- The data folder ---- */

typedef struct gs_db gs_db;

typedef struct gs_db_options {
    size_t struct_size;
    const char *device;      /* for every collection that is opened; the default for new ones */
    int threads;             /* the default, and for a collection that is opened the most */
    size_t scratch_bytes;    /* for a collection that sets no cap of its own */
    int64_t max_collections; /* 0: 100,000 */
    int64_t snapshot_bytes;  /* the least of changes that a snapshot is taken for; 0: 64 MiB */
    bool must_exist;         /* a folder that is absent is GS_ERR_NOT_FOUND, and is not made */
    bool monitor_recall;     /* check a sample of live queries, for gs_collection_info.recall */
    gs_progress progress;    /* of opening */
    /* Is told of background work and its failures, on any thread, until gs_db_close returns. */
    void (*log)(void *user, const char *line);
    void *log_user;
} gs_db_options;
#define GS_DB_OPTIONS_INIT GS_OPTIONS_INIT(gs_db_options)

/* Opens a data folder, making it if it is absent, and loads its collections.
 * Errors: GS_ERR_EXISTS if it is open already; the message names the process that has it.
 *         GS_ERR_FORMAT, naming the collection, for damage. */
GS_API GS_NODISCARD gs_status gs_db_open(const char *folder, const gs_db_options *options,
                                         gs_db **out, gs_error *err);
/* Saves what has changed, so that the next open replays nothing, and frees db, which may be NULL.
 * It does so after a failure too, and no change is lost by one. */
GS_API gs_status gs_db_close(gs_db *db, gs_error *err);

typedef struct gs_name {
    char text[GS_MAX_NAME_BYTES + 1];
} gs_name;

/* Moves name on to the next collection's, in byte order, or returns false. Start from "". */
GS_API bool gs_db_next_name(gs_db *db, gs_name *name);
/* Opens a temporary file on the folder's disk, for a backup on its way. Closing it deletes it. */
GS_API GS_NODISCARD gs_status gs_db_open_scratch_file(gs_db *db, int *fd, gs_error *err);
/* Call it before you write a backup to path. A backup may be kept in the data folder.
 * Errors: GS_ERR_INVALID where the folder keeps, or may come to keep, a file of its own. */
GS_API GS_NODISCARD gs_status gs_db_check_backup_path(gs_db *db, const char *path, gs_error *err);

/* ---- Whole collections ---- */

/* A name is 1 to 128 ASCII letters, digits, '_', '-' and '.', not starting with '-' or '.'. */
GS_API GS_NODISCARD gs_status gs_collection_check_name(const char *name, gs_error *err);
/* With on_disk the rows lie in the data folder, so folder and keeps_rows do not apply.
 * Errors: GS_ERR_EXISTS if the name is taken. GS_ERR_LIMIT past max_collections. */
GS_API GS_NODISCARD gs_status gs_collection_create(gs_db *db, const char *name,
                                                   const gs_index_options *options, gs_error *err);
GS_API GS_NODISCARD gs_status gs_collection_drop(gs_db *db, const char *name, gs_error *err);

typedef struct gs_collection_info {
    size_t struct_size;
    const gs_index_info *index; /* rows, dim, kind and the rest */
    gs_id_type id_type;
    bool has_metadata;     /* some row has */
    int64_t journal_bytes; /* changes that an open after a crash would replay */
    /* The rest count from when it was opened, restored or rebuilt. */
    int64_t snapshots, snapshot_failures;
    int64_t single_queries, merged_searches; /* queries that could share a scan, and those scans */
    int64_t filter_evaluations, filter_cache_hits;
    int64_t recall_checks; /* see monitor_recall */
    double recall;         /* the mean of the latest of them */
} gs_collection_info;
#define GS_COLLECTION_INFO_INIT GS_OPTIONS_INIT(gs_collection_info)

/* Release info after success, and before gs_db_close. */
GS_API GS_NODISCARD gs_status gs_collection_get_info(gs_db *db, const char *name,
                                                     gs_collection_info *info, gs_error *err);
GS_API void gs_collection_info_release(gs_collection_info *info);

/* What is not given stays as it is. */
typedef struct gs_collection_rebuild_options {
    size_t struct_size;
    const char *kind, *storage; /* such as "ivf" and "f16" */
    int64_t lists;              /* IVF only; -1: chosen from the size again */
    bool has_seed;
    uint64_t seed;
    gs_progress progress;
    bool has_on_disk, on_disk;
} gs_collection_rebuild_options;
#define GS_COLLECTION_REBUILD_OPTIONS_INIT GS_OPTIONS_INIT(gs_collection_rebuild_options)

/* Gives the collection another kind of index. Ids, labels, metadata and the fitted transform stay.
 * Searches go on meanwhile, and changes wait. */
GS_API GS_NODISCARD gs_status gs_collection_rebuild(gs_db *db, const char *name,
                                                    const gs_collection_rebuild_options *options,
                                                    gs_error *err);
/* gs_index_train and gs_index_calibrate, made durable. */
GS_API GS_NODISCARD gs_status gs_collection_train(gs_db *db, const char *name, gs_view vectors,
                                                  gs_progress progress, gs_error *err);
GS_API GS_NODISCARD gs_status gs_collection_calibrate(gs_db *db, const char *name, gs_view queries,
                                                      gs_progress progress, gs_error *err);

/* A backup is a whole collection. A snapshot is its index file alone, without metadata, and with
 * the numbers that the index has in place of string ids. */
typedef enum gs_archive_kind { GS_BACKUP = 0, GS_SNAPSHOT = 1 } gs_archive_kind;

/* Whether a file that starts with these bytes claims to be a backup. This many are enough. */
#define GS_BACKUP_MAGIC_BYTES 32
GS_API bool gs_backup_matches(const void *start, size_t bytes);

/* Writes the collection, as of one moment, to an empty file that can seek. It does not sync it. */
GS_API GS_NODISCARD gs_status gs_collection_export(gs_db *db, const char *name,
                                                   gs_archive_kind kind, int fd,
                                                   gs_progress progress, gs_error *err);
/* Creates or replaces a collection from a whole file that can seek, which is checked first. A
 * snapshot keeps the metadata and the string id of each row that it shares with the collection.
 * It is on disk if the options say so, or the backup's was, or for a snapshot the one it replaces.
 * replaced may be NULL. Errors: GS_ERR_FORMAT for damage, or for a file of the other kind. */
GS_API GS_NODISCARD gs_status gs_collection_import(gs_db *db, const char *name,
                                                   gs_archive_kind kind, int fd,
                                                   const gs_open_options *options, bool *replaced,
                                                   gs_error *err);

/* ---- Changing rows ---- */

typedef struct gs_upsert_options {
    size_t struct_size;
    gs_ids ids;      /* default: integers, counting on from the largest ever held */
    gs_view ids_out; /* i64 [n], for integer ids only: receives them */
    /* [n] each. A row keeps its own where these are NULL, where an item's data is NULL, or where
     * its metadata is "null". The metadata "{}" clears it. */
    const gs_text *metadata, *labels;
    const char *replacing; /* a filter: the other rows that match it go, in the same change */
    int64_t *removed;      /* receives their number */
    bool check_only;       /* fail as the call would, and otherwise change nothing */
    gs_progress progress;
} gs_upsert_options;
#define GS_UPSERT_OPTIONS_INIT GS_OPTIONS_INIT(gs_upsert_options)

/* Adds rows [n, dim], in place of any with the same ids. Errors: those of gs_index_upsert.
 * GS_ERR_INVALID or GS_ERR_LIMIT, naming the row, for a bad id, label or metadata. */
GS_API GS_NODISCARD gs_status gs_collection_upsert(gs_db *db, const char *name, gs_view vectors,
                                                   const gs_upsert_options *options, gs_error *err);

/* The rows that have one of the ids and match the filter. Give either or both: the filter "{}"
 * matches every row. Unknown ids are skipped. */
typedef struct gs_selection {
    size_t struct_size;
    gs_ids ids;
    const char *where;
    gs_progress progress;
} gs_selection;
#define GS_SELECTION_INIT GS_OPTIONS_INIT(gs_selection)

/* Changes the metadata of rows, and leaves their vectors. set is an object of the fields to write,
 * and unset an array of the names of those to delete. One of them may be NULL. As in a filter, a
 * dotted name reaches into nested objects. count, which may be NULL, receives the number of rows
 * selected. */
GS_API GS_NODISCARD gs_status gs_collection_update(gs_db *db, const char *name,
                                                   const gs_selection *rows, const char *set,
                                                   const char *unset, int64_t *count,
                                                   gs_error *err);
GS_API GS_NODISCARD gs_status gs_collection_remove(gs_db *db, const char *name,
                                                   const gs_selection *rows, int64_t *count,
                                                   gs_error *err);

/* ---- Reading rows ---- */

/* What a call returns for each row besides its id and any label. */
typedef struct gs_read_options {
    size_t struct_size;
    bool with_metadata, with_vectors;
    /* Is asked before the result grows by about this many bytes. Any status but GS_OK ends the
     * call, and is returned. It may be NULL. */
    gs_status (*allow_bytes)(void *user, int64_t bytes, gs_error *err);
    void *user;
} gs_read_options;
#define GS_READ_OPTIONS_INIT GS_OPTIONS_INIT(gs_read_options)

/* The library allocates it, and a later release may add fields. Each array has count items unless
 * it says otherwise, and each text is followed by a NUL. */
typedef struct gs_rows {
    int64_t count;
    /* -1 where gs_collection_get found no row. Beside string_ids, the numbers in the index. */
    const int64_t *ids;
    const gs_text *string_ids; /* NULL unless the collection has string ids */
    const gs_text *metadata;   /* NULL unless asked for. data is NULL for a row that has none */
    const gs_text *labels;     /* NULL if the collection has none. The same for data */
    const float *vectors;      /* NULL unless asked for. [count, dim], as stored */
    int64_t dim;               /* the index's stored_dim */
    /* Of a search: query i's hits are rows offsets[i] up to offsets[i + 1], best first. */
    int64_t queries;
    const int64_t *offsets;
    const float *distances;
    int64_t next; /* of a scroll: the cursor of the next page, or -1 after the last */
} gs_rows;

GS_API void gs_rows_free(gs_rows *rows);

/* One row for each id, in their order. */
GS_API GS_NODISCARD gs_status gs_collection_get(gs_db *db, const char *name, gs_ids ids,
                                                const gs_read_options *read, gs_rows **out,
                                                gs_error *err);
/* where may be NULL, for every row. */
GS_API GS_NODISCARD gs_status gs_collection_count(gs_db *db, const char *name, const char *where,
                                                  int64_t *count, gs_error *err);
/* A page of up to limit rows that match where, which may be NULL: by rising integer id, or in the
 * order in which string ids were added. The first page's cursor is 0. A row that matches all
 * through a scroll is in exactly one page, whatever else changes. */
GS_API GS_NODISCARD gs_status gs_collection_scroll(gs_db *db, const char *name, const char *where,
                                                   int64_t cursor, int64_t limit,
                                                   const gs_read_options *read, gs_rows **out,
                                                   gs_error *err);

/* ---- Searching ---- */

typedef struct gs_query {
    size_t struct_size;
    gs_view vectors; /* the queries, [n, dim] */
    gs_ids like;     /* or else stored rows as the queries; each is left out of its own hits */
    int64_t k;       /* 0: 10, or with a radius every hit within it */
    /* Hits to pass over. Pages with the same k never repeat a hit, if the rows do not change. */
    int64_t offset;
    const char *where; /* one filter for all queries */
    const char *const
        *where_each;     /* or else one for each, or NULL; each sees a moment of its own */
    int64_t where_count; /* of where_each; it must be n */
    /* A field's dotted name. Of the rows that share a value there, only the best is a hit. A row
     * with no value there is a group by itself. See GS_NUL_IN_NAME. */
    const char *group_by;
    gs_ids allow, deny;
    /* nprobe, recall, radius, max_results, threads, stats and progress; or NULL. Its own filters
     * must be unset. */
    const gs_search_options *options;
} gs_query;
#define GS_QUERY_INIT GS_OPTIONS_INIT(gs_query)

/* Ties go to the smaller integer id, or to the string id that was added first.
 * Errors: those of gs_index_search. GS_ERR_NOT_FOUND, naming it, for an unknown id in like. */
GS_API GS_NODISCARD gs_status gs_collection_search(gs_db *db, const char *name,
                                                   const gs_query *query,
                                                   const gs_read_options *read, gs_rows **out,
                                                   gs_error *err);
/* gs_index_measure_recall for a query with vectors, and no like, offset, where_each or group_by. */
GS_API GS_NODISCARD gs_status gs_collection_measure_recall(gs_db *db, const char *name,
                                                           const gs_query *query, double *recall,
                                                           gs_error *err);

GS_END_DECLS
#endif
