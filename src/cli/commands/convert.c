/* gsearch convert: moves vectors between formats, and indexes to and from FAISS. */
#include "cli/disk.h"
#include "cli/lock.h"
#include "cli/make_index.h"
#include "cli/open.h"
#include "formats/output.h"
#include "io/binary/binary.h"
#include <string.h>

/* out is NULL if neither --to nor the name tells the format. */
static gs_status choose_format(const gs_args *args, const gs_file_format **out, gs_error *err) {
    const char *given = gs_args_text(args, "to"), *path = args->operands[1];
    if (given) return gs_file_format_parse("to", given, out, err) == GS_OK ? GS_OK : GS_ERR_USAGE;
    /* FAISS's users name their files .index too. */
    *out = gs_name_has_extension(path, "index") ? NULL : gs_file_format_of_name(path);
    return GS_OK;
}

static gs_status fail_unknown(const char *path, gs_error *err) {
    return gs_fail(err, GS_ERR_USAGE,
                   "the name %s does not tell the format: give --to, or an extension such as "
                   ".fvecs, .npy, .csv, .gsi or .faiss",
                   path);
}

static gs_status convert_index(gs_args *args, const gs_file_format *format, gs_error *err) {
    const char *path = args->operands[1];
    int64_t nprobe = 0;
    gs_index_maker maker = {0};
    bool faiss = args->writes_faiss = format && format->family == GS_FAMILY_FAISS;
    gs_cli_choose_disk(args, 1, path);
    gs_status status = gs_args_integer(args, "nprobe", 1, INT64_MAX, &nprobe, err);
    if (status == GS_OK) status = gs_index_maker_open(args, args->operands[0], true, &maker, err);
    const gs_input_info *from = status == GS_OK ? gs_input_get_info(maker.input) : NULL;
    /* Under any other name, a FAISS index can only be meant to become ours. */
    if (status == GS_OK && !format && strcmp(from->format, "faiss") != 0) {
        faiss = strcmp(from->format, "index") == 0 && gs_name_has_extension(path, "index");
        if (!faiss) status = fail_unknown(path, err);
    }
    if (status == GS_OK && nprobe && (!faiss || maker.info.kind != GS_KIND_IVF))
        status =
            gs_fail(err, GS_ERR_USAGE, "--nprobe applies only to an IVF index written for FAISS");
    if (status == GS_OK) status = gs_index_maker_write(args, &maker, path, faiss, nprobe, err);
    gs_index_maker_release(&maker);
    return status;
}

static gs_status convert_rows(gs_args *args, const gs_file_format *format, gs_error *err) {
    const char *stray = gs_args_has(args, "nprobe")
                            ? "nprobe"
                            : gs_args_first_of(args, GS_GROUP_INDEX | GS_GROUP_RUN);
    if (stray)
        return gs_fail(err, GS_ERR_USAGE, "--%s applies only when the output is an index", stray);
    bool integers = format->binary == GS_FORMAT_IVECS || format->binary == GS_FORMAT_IBIN;
    gs_input *input = NULL;
    gs_status status = gs_cli_open(
        args, args->operands[0],
        (gs_input_options){.role = integers ? GS_ROLE_INTEGERS : GS_ROLE_STORED}, &input, err);
    if (status == GS_OK) status = gs_output_write_rows(input, args->operands[1], format, err);
    gs_input_free(input);
    return status;
}

static gs_status run(gs_args *args, gs_error *err) {
    const gs_file_format *format;
    gs_status status = gs_cli_check_output(args, 1, args->operands[1], err);
    if (status == GS_OK) status = choose_format(args, &format, err);
    if (status != GS_OK) return status;
    if (format && gs_family_has_named_arrays(format->family))
        return gs_fail(err, GS_ERR_USAGE,
                       "gsearch reads %s files but does not write them; write .npy", format->name);
    if (format && gs_file_format_takes_rows(format)) return convert_rows(args, format, err);
    int lock;
    status = gs_cli_lock(args->operands[1], false, &lock, err);
    if (status == GS_OK) status = convert_index(args, format, err);
    gs_cli_unlock(lock);
    return status;
}

static const gs_option options[] = {
    {.name = "to",
     .value = "FORMAT",
     .help = "the format of OUT, where its extension does not tell"},
    {.name = "nprobe", .value = "N", .help = "the nprobe stored in a FAISS IVF file (default 1)"},
    {0}};

const gs_command gs_convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .summary = "Convert between vector formats, or between our index and FAISS's",
    .details =
        "Formats: fvecs ivecs bvecs fbin u8bin i8bin ibin npy hdf5 csv tsv text glove\n"
        "word2vec-text (.vec) word2vec-bin json jsonl, and the indexes index (.gsi) and faiss.\n"
        "IN may also be npz or safetensors. Either name may be - or end in .gz.\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = options,
    .groups = GS_GROUP_INDEX | GS_GROUP_RUN | GS_GROUP_INPUT,
    .run = run};
