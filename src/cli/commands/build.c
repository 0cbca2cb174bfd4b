/* gsearch build: makes an index file. */
#include "base/arith.h"
#include "cli/disk.h"
#include "cli/lock.h"
#include "cli/make_index.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include "formats/formats.h"
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The rows that are known to be coming. Where the first file states its count, the others are
 * opened for theirs, which also finds a wrong name or dim before the long work. */
static gs_status count_rows(gs_args *args, const gs_index_maker *maker, int64_t *rows,
                            gs_error *err) {
    *rows = gs_input_get_info(maker->input)->rows;
    gs_status status = GS_OK;
    for (int i = 1; status == GS_OK && *rows >= 0 && i < args->operand_count; i++) {
        const char *path = args->operands[i];
        struct stat file;
        if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode))) continue;
        gs_input *input = NULL;
        status = gs_cli_open(args, path, (gs_input_options){.expected_dim = maker->info.columns},
                             &input, err);
        if (status == GS_OK) *rows += gs_max(gs_input_get_info(input)->rows, 0);
        gs_input_free(input);
    }
    return status;
}

static gs_status check_several(const gs_args *args, const char *output, gs_error *err) {
    if (args->operand_count > 1 && gs_args_has(args, "ids"))
        return gs_fail(err, GS_ERR_USAGE,
                       "--ids applies to one file of vectors; build from the first, and give each "
                       "other to 'gsearch add' with its ids");
    for (int i = 1; i < args->operand_count; i++)
        if (gs_cli_is_same_file(args->operands[i], output))
            return gs_cli_check_output(args, args->operand_count, output, err);
    return GS_OK;
}

static gs_status run(gs_args *args, gs_error *err) {
    const char *path = gs_args_text(args, "output");
    if (!path)
        return gs_fail(err, GS_ERR_USAGE, "missing option: -o INDEX names the file to write");
    const gs_file_format *named = gs_file_format_of_name(path);
    bool faiss = named && named->family == GS_FAMILY_FAISS;
    /* Swapped arguments must not cost the user their vectors. */
    if (named && !faiss && named->family != GS_FAMILY_INDEX)
        return gs_fail(err, GS_ERR_USAGE,
                       "-o: %s is the name of a %s file; an index is usually NAME.gsi", path,
                       named->name);

    gs_index_maker maker = {0};
    int lock = -1;
    int64_t rows = 0;
    bool in_place = gs_cli_is_same_file(args->operands[0], path);
    args->writes_faiss = faiss;
    gs_cli_choose_disk(args, args->operand_count, path);
    gs_status status = check_several(args, path, err);
    if (status == GS_OK) status = gs_cli_lock(path, in_place, &lock, err);
    if (status == GS_OK) status = gs_index_maker_open(args, args->operands[0], true, &maker, err);
    /* An index may replace itself, as long as all its rows and labels stay. */
    bool whole = status == GS_OK && !faiss && !gs_args_has(args, "max-rows") &&
                 strcmp(path, "-") != 0 &&
                 strcmp(gs_input_get_info(maker.input)->format, "index") == 0;
    if (status == GS_OK) status = gs_cli_check_output(args, whole ? 0 : 1, path, err);
    if (status == GS_OK) status = count_rows(args, &maker, &rows, err);
    if (status == GS_OK) status = gs_cli_check_room(args, &maker.info, rows, err);
    maker.more_files = args->operand_count - 1;
    if (status == GS_OK) status = gs_index_maker_write(args, &maker, path, faiss, 0, err);
    gs_cli_unlock(lock);
    gs_terminal_clear();
    if (status == GS_OK && strcmp(path, "-") != 0)
        printf("built a%s index of %" PRId64 " rows of dim %" PRId64 "\n",
               maker.info.kind == GS_KIND_IVF ? "n ivf" : " flat", maker.info.rows, maker.info.dim);
    gs_index_maker_release(&maker);
    return status;
}

static const gs_option options[] = {
    {.name = "output", .letter = 'o', .value = "INDEX", .help = "the file to write"},
    {.name = "ids",
     .value = "FILE",
     .help = "an id for each row (default: the file's own, or row numbers)"},
    {0}};

const gs_command gs_build_command = {.name = "build",
                                     .operands = "VECTORS... -o INDEX",
                                     .summary = "Build an index file from vectors",
                                     .min_operands = 1,
                                     .max_operands = GS_MAX_OPERANDS,
                                     .options = options,
                                     .groups = GS_GROUP_INDEX | GS_GROUP_RUN | GS_GROUP_INPUT |
                                               GS_GROUP_IDS,
                                     .run = run};
