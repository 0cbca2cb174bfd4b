/* gsearch calibrate: tunes an IVF index file to a sample of real queries. */
#include "cli/change_index.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include <stdio.h>

static gs_status calibrate(gs_args *args, gs_index **index, gs_error *err) {
    gs_change_options options = {.struct_size = sizeof options, .progress = gs_terminal_progress()};
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(*index, &info, err);
    if (status == GS_OK && info.kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID,
                       "%s is a flat index, which is exact and has nothing to calibrate",
                       args->operands[0]);
    gs_input *input = NULL;
    gs_input_options queries = {.role = GS_ROLE_QUERIES, .expected_dim = info.columns};
    gs_input_rows rows;
    if (status == GS_OK) status = gs_cli_open(args, args->operands[1], queries, &input, err);
    if (status == GS_OK) status = gs_input_read_all(input, &rows, err);
    if (status == GS_OK &&
        (status = gs_index_calibrate(*index, rows.values, &options, err)) == GS_ERR_INVALID)
        gs_error_locate(err, gs_input_get_info(input)->name, 0);
    gs_input_free(input);
    return status;
}

static gs_status run(gs_args *args, gs_error *err) {
    gs_status status = gs_cli_change_index(args, calibrate, NULL, err);
    if (status == GS_OK) printf("calibrated %s\n", args->operands[0]);
    return status;
}

const gs_command gs_calibrate_command = {
    .name = "calibrate",
    .operands = "INDEX QUERIES",
    .summary = "Tune an IVF index file to your queries, to search faster",
    .details =
        "Give some hundreds of real queries. A search reaches the recall asked for without this.\n",
    .min_operands = 2,
    .max_operands = 2,
    .groups = GS_GROUP_RUN | GS_GROUP_INPUT,
    .run = run};
