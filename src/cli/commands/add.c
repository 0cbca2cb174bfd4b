/* gsearch add: puts more vectors into an index file or a collection. */
#include "cli/change_index.h"
#include "cli/collection/collection.h"
#include "cli/make_index.h"

static gs_status add_vectors(gs_args *args, gs_index **index, gs_error *err) {
    return gs_cli_add_file(args, args->operands[1], index, err);
}

static gs_status run(gs_args *args, gs_error *err) {
    if (gs_args_has(args, "data")) return gs_cli_collection_add(args, err);
    const char *stray = gs_args_has(args, "on-disk") ? "on-disk"
                        : gs_args_has(args, "text-columns")
                            ? "text-columns"
                            : gs_args_first_of(args, GS_GROUP_INDEX);
    if (stray) return gs_fail(err, GS_ERR_USAGE, "--%s applies only with --data", stray);
    return gs_cli_change_index(args, add_vectors, "added", err);
}

static const gs_option options[] = {
    {.name = "ids",
     .value = "FILE",
     .help = "an id for each row (default: the file's own, or the next free)"},
    {.name = "upsert", .help = "replace the rows whose ids are present, in place of an error"},
    {.name = "text-columns",
     .value = "LIST",
     .help = "with --data: columns that stay text, even if all digits"},
    {.name = "on-disk", .help = "with --data: a new collection keeps its rows on disk"},
    {0}};

const gs_command gs_add_command = {
    .name = "add",
    .operands = "INDEX VECTORS",
    .summary = "Add vectors to an index file or a collection",
    .details = "With --data, it creates the collection if need be, as the index options say. A "
               "file's other\ncolumns are metadata, and a backup is restored.\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = options,
    .groups = GS_GROUP_DATA | GS_GROUP_INDEX | GS_GROUP_RUN | GS_GROUP_INPUT | GS_GROUP_IDS,
    .run = run};
