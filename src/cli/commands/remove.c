/* gsearch remove: takes rows out of an index file or a collection. */
#include "cli/change_index.h"
#include "cli/collection/collection.h"
#include "cli/open.h"
#include "cli/terminal.h"

static gs_status remove_ids(gs_args *args, gs_index **index, gs_error *err) {
    gs_change_options options = {.struct_size = sizeof options, .progress = gs_terminal_progress()};
    gs_input *input = NULL;
    gs_view ids;
    int64_t removed;
    gs_status status = gs_cli_read_ids(args, args->operands[1], &input, &ids, err);
    if (status == GS_OK) status = gs_index_remove(*index, ids, &options, &removed, err);
    if (status == GS_OK && removed < ids.shape[0])
        gs_terminal_note("%" PRId64 " of the %" PRId64 " ids are unknown or repeated",
                         ids.shape[0] - removed, ids.shape[0]);
    gs_input_free(input);
    return status;
}

static gs_status run(gs_args *args, gs_error *err) {
    if (gs_args_has(args, "data")) return gs_cli_collection_remove(args, err);
    if (gs_args_has(args, "where"))
        return gs_fail(err, GS_ERR_USAGE, "--where applies only with --data");
    if (!args->operands[1])
        return gs_fail(err, GS_ERR_USAGE, "missing argument: remove takes INDEX IDS");
    return gs_cli_change_index(args, remove_ids, "removed", err);
}

static const gs_option options[] = {
    {.name = "where", .value = "JSON", .help = "with --data: only the rows whose metadata matches"},
    {.name = "header", .value = "yes|no", .help = "whether the first row of IDS is a header"},
    {.name = "id-column", .value = "COL", .help = "the column or JSON key that holds the ids"},
    {.name = "skip-rows", .value = "N", .help = "lines to skip at the top"},
    {.name = "delimiter", .value = "CHAR", .help = "a character, or comma, semicolon, tab, space"},
    {.name = "format", .value = "NAME", .help = "the format, such as npy, ivecs or csv"},
    {.name = "dataset", .value = "NAME", .help = "the array in an HDF5, npz or safetensors file"},
    {0}};

const gs_command gs_remove_command = {
    .name = "remove",
    .operands = "INDEX IDS",
    .summary = "Remove rows from an index file or a collection",
    .details = "IDS is a file with one row or column of ids, or a list such as 3,17,42.\n"
               "With --where it may be left out.\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = options,
    .groups = GS_GROUP_DATA | GS_GROUP_RUN,
    .run = run};
