/* Making an index from a file that holds vectors, or is an index already. */
#include "cli/make_index.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "cli/disk.h"
#include "cli/index_options.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include "formats/output.h"
#include <gsearch/rebuild.h>
#include <string.h>

/* The first option that gives an index's rows other ids or another measure, or NULL. */
static const char *option_on_rows(const gs_args *args, const gs_index_info *info, bool ours) {
    const char *on_measure = gs_cli_option_on_measure(args, info);
    if (on_measure) return on_measure;
    if (ours && gs_args_has(args, "renumber")) return "renumber";
    if (gs_args_has(args, "ids")) return "ids";
    return gs_args_has(args, "max-rows") ? "max-rows" : NULL;
}

static gs_status fail_transformed(const char *option, const char *name, const gs_index_info *info,
                                  gs_error *err) {
    return gs_fail(
        err, GS_ERR_USAGE,
        "--%s cannot apply to %s, which holds its rows only as they are after the transform "
        "'%s'; start from the vectors that it was built from",
        option, name, info->transform);
}

static gs_status rebuild(gs_args *args, const gs_index *loaded, gs_index_info info,
                         const gs_index_options *wanted, gs_index **out, gs_error *err) {
    int64_t rows = info.rows;
    info.storage = wanted->storage;
    info.rows = 0; /* every row is written anew */
    gs_cli_review_disk(args, &info, rows);
    bool on_disk = args->disk_folder[0];
    gs_rebuild_options options = {.struct_size = sizeof options,
                                  .kind = wanted->kind,
                                  .storage = wanted->storage,
                                  .lists = wanted->lists,
                                  .seed = wanted->seed,
                                  .device = wanted->device,
                                  .threads = wanted->threads,
                                  .scratch_bytes = wanted->scratch_bytes,
                                  .on_disk = on_disk,
                                  .folder = on_disk ? args->disk_folder : NULL,
                                  .progress = gs_terminal_progress()};
    gs_status status = gs_index_rebuild(loaded, &options, out, err);
    return status != GS_OK && err->row < 0 ? gs_as_usage(status) : status;
}

static gs_status open_input(gs_args *args, const char *path, const gs_index_options *wanted,
                            gs_input **out, gs_error *err) {
    gs_input_index_options load = {.seed = wanted->seed};
    gs_metric metric;
    gs_status status = gs_cli_open_options(args, &load.open, err);
    if (status != GS_OK) return status;
    load.open.mmap = gs_args_has(args, "mmap") || load.open.on_disk;
    load.imports_on_disk = gs_cli_imports_on_disk(args);
    if (gs_args_has(args, "storage")) load.storage = &wanted->storage;
    if (wanted->metric_text && gs_metric_parse(wanted->metric_text, &metric, NULL) == GS_OK)
        load.metric = &metric;
    return gs_cli_open(args, path, (gs_input_options){.index = &load}, out, err);
}

gs_status gs_index_maker_open(gs_args *args, const char *path, bool may_rebuild,
                              gs_index_maker *maker, gs_error *err) {
    gs_index_options wanted;
    *maker = (gs_index_maker){.info = GS_INDEX_INFO_INIT};
    gs_status status = gs_cli_index_options(args, &wanted, err);
    if (status == GS_OK) status = open_input(args, path, &wanted, &maker->input, err);
    if (status != GS_OK) return status;
    const gs_input_info *file = gs_input_get_info(maker->input);
    bool ours = strcmp(file->format, "index") == 0;
    if (gs_args_has(args, "mmap") && !ours)
        return gs_fail(err, GS_ERR_USAGE,
                       "--mmap needs a gsearch index, and the format of %s is %s", file->name,
                       file->format);

    const gs_index *loaded = gs_input_get_index(maker->input);
    const char *on_rows = NULL, *on_kind = NULL;
    if (loaded && (status = gs_index_get_info(loaded, &maker->info, err)) != GS_OK) return status;
    if (loaded) on_rows = option_on_rows(args, &maker->info, ours);
    if (loaded) on_kind = gs_cli_option_on_kind(args, &wanted, &maker->info);
    if (on_rows && maker->info.transform)
        return fail_transformed(on_rows, file->name, &maker->info, err);
    if ((on_rows || on_kind) && ours && !may_rebuild)
        return gs_fail(err, GS_ERR_USAGE,
                       "--%s does not fit the index %s; 'gsearch build' makes another from it",
                       on_kind ? on_kind : on_rows, file->name);

    if (loaded && maker->info.storage == GS_BIT && !gs_args_has(args, "storage"))
        wanted.storage = GS_BIT;
    maker->needs_rows = !loaded || on_rows;
    if (maker->needs_rows)
        status = gs_cli_create_index(args, maker->input, &maker->index, err);
    else if (on_kind)
        status = rebuild(args, loaded, maker->info, &wanted, &maker->index, err);
    else
        maker->index = gs_input_take_index(maker->input);
    return status == GS_OK ? gs_index_get_info(maker->index, &maker->info, err) : status;
}

typedef struct feeding {
    gs_input *input;
    bool is_first; /* the index is empty */
} feeding;

/* Gives back the file's pages as the add goes, so that only the index stays in memory. The copy of
 * a pipe gives back its disk space too, as far as the index is finished with it. */
static bool report_and_drop(void *user, const char *stage, int64_t done, int64_t total) {
    const feeding *feed = user;
    gs_input_drop_pages(feed->input);
    if (feed->is_first && strcmp(stage, "add") == 0) gs_input_discard(feed->input, done);
    return gs_progress_step(gs_terminal_progress(), stage, done, total, NULL) == GS_OK;
}

static gs_status add_all(gs_args *args, gs_input *input, gs_view ids, gs_index **index,
                         gs_error *err) {
    const gs_input_info *file = gs_input_get_info(input);
    gs_input_rows rows;
    gs_status status = gs_input_read_all(input, &rows, err);
    if (status != GS_OK) return status;
    bool own_ids = !gs_view_is_given(ids);
    if (!own_ids)
        status = gs_cli_check_id_count(args, ids.shape[0], file->name, rows.values.shape[0], err);
    gs_index_info info = GS_INDEX_INFO_INIT;
    if (status == GS_OK) status = gs_cli_make_room(args, index, rows.values.shape[0], err);
    if (status == GS_OK) status = gs_index_get_info(*index, &info, err);
    if (status != GS_OK) return status;
    gs_input_expect_passes(input);
    feeding feed = {input, info.rows == 0};
    gs_add_options options = {.struct_size = sizeof options,
                              .ids = own_ids ? rows.ids : ids,
                              .labels = rows.labels,
                              .progress = {report_and_drop, &feed}};
    bool upsert = gs_args_has(args, "upsert");
    if (upsert && !gs_view_is_given(options.ids))
        return gs_fail(err, GS_ERR_USAGE, "--upsert needs ids, and %s has none: give --ids",
                       file->name);
    status = (upsert ? gs_index_upsert : gs_index_add)(*index, rows.values, &options, err);
    if (status != GS_OK) gs_error_locate(err, file->name, 0);
    if (status == GS_ERR_EXISTS && own_ids)
        gs_error_append(err, "; --renumber gives the rows new ids");
    return status;
}

/* Rows that have been through a transform must not go through it again, so they are merged. */
static gs_status merge(const gs_args *args, gs_input *input, const gs_index_info *from,
                       gs_index *index, gs_error *err) {
    const char *name = gs_input_get_info(input)->name, *option = option_on_rows(args, from, true);
    if (option) return fail_transformed(option, name, from, err);
    gs_change_options options = {.struct_size = sizeof options, .progress = gs_terminal_progress()};
    const gs_index *other = gs_input_get_index(input);
    gs_status status = GS_OK;
    /* The file is saved only if the merge succeeds too. */
    if (gs_args_has(args, "upsert")) {
        gs_view ids = gs_view_vector(gs_alloc(from->rows, sizeof(int64_t)), GS_I64, from->rows);
        status =
            ids.data ? gs_index_get_ids(other, ids, (gs_view){0}, err) : gs_fail_nomem(err, "ids");
        if (status == GS_OK) status = gs_index_remove(index, ids, &options, NULL, err);
        gs_free(ids.data);
    }
    if (status == GS_OK) status = gs_index_merge(index, other, &options, err);
    return gs_error_blame(status, name, err);
}

static gs_status add_rows(gs_args *args, gs_input *input, gs_index **index, gs_error *err) {
    const char *named = gs_args_text(args, "ids");
    if (!named && gs_args_first_of(args, GS_GROUP_IDS))
        return gs_fail(err, GS_ERR_USAGE, "--ids-header and --ids-column apply only with --ids");
    const gs_index *other = gs_input_get_index(input);
    gs_index_info from = GS_INDEX_INFO_INIT, to = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(*index, &to, err);
    if (status == GS_OK && other) status = gs_index_get_info(other, &from, err);
    if (status == GS_OK && from.transform) {
        status = gs_cli_make_room(args, index, from.rows, err);
        return status == GS_OK ? merge(args, input, &from, *index, err) : status;
    }
    if (status == GS_OK && other && !gs_args_has(args, "metric") &&
        strcmp(from.metric_text, to.metric_text) != 0)
        gs_terminal_note("the rows of %s leave its metric, %s, and are measured by %s",
                         gs_input_get_info(input)->name, from.metric_text, to.metric_text);

    gs_input *id_file = NULL;
    gs_view ids = {0};
    if (status == GS_OK && named) status = gs_cli_read_ids(args, named, &id_file, &ids, err);
    if (status == GS_OK) status = add_all(args, input, ids, index, err);
    gs_input_free(id_file);
    return status;
}

gs_status gs_index_maker_fill(gs_args *args, gs_index_maker *maker, gs_error *err) {
    gs_status status = maker->needs_rows ? add_rows(args, maker->input, &maker->index, err) : GS_OK;
    gs_input_free(maker->input);
    maker->input = NULL;
    for (int i = 1; status == GS_OK && i <= maker->more_files; i++)
        status = gs_cli_add_file(args, args->operands[i], &maker->index, err);
    const gs_index_info *info = &maker->info;
    if (status == GS_OK) status = gs_index_get_info(maker->index, &maker->info, err);
    if (status != GS_OK || !maker->needs_rows || !info->lists_fixed || info->trained) return status;

    /* The index would wait for more rows before it made the lists that were asked for. */
    gs_change_options options = {.struct_size = sizeof options, .progress = gs_terminal_progress()};
    if (info->rows >= info->lists_wanted)
        status = gs_index_train(maker->index, (gs_view){0}, &options, err);
    return status == GS_OK ? gs_index_get_info(maker->index, &maker->info, err) : status;
}

gs_status gs_index_maker_write(gs_args *args, gs_index_maker *maker, const char *path, bool faiss,
                               int64_t nprobe, gs_error *err) {
    const gs_index_info *info = &maker->info;
    if (!nprobe && info->kind == GS_KIND_IVF)
        nprobe = gs_max(gs_input_get_info(maker->input)->nprobe, 0);
    gs_faiss_export_options export = {
        .struct_size = sizeof export, .nprobe = nprobe, .progress = gs_terminal_progress()};
    gs_status status = gs_index_maker_fill(args, maker, err);
    if (status == GS_OK)
        status = gs_output_write_index(&maker->index, path, faiss ? &export : NULL, export.progress,
                                       err);
    if (status != GS_OK || !faiss) return status;
    if (info->labels)
        gs_terminal_note("the labels are left out, since a FAISS file has no place for them");
    if (info->kind == GS_KIND_IVF && !info->trained)
        gs_terminal_note("the index has too few rows to have lists yet, so it is written as Flat");
    if (info->trained && !nprobe)
        gs_terminal_note("FAISS cannot search for a recall, and will probe 1 of the %" PRId64
                         " lists until it is given another nprobe",
                         info->lists);
    return GS_OK;
}

void gs_index_maker_release(gs_index_maker *maker) {
    gs_input_free(maker->input);
    gs_index_free(maker->index);
}

gs_status gs_cli_add_file(gs_args *args, const char *path, gs_index **index, gs_error *err) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_input *input = NULL;
    gs_status status = gs_index_get_info(*index, &info, err);
    if (status == GS_OK)
        status =
            gs_cli_open(args, path, (gs_input_options){.expected_dim = info.columns}, &input, err);
    if (status == GS_OK) status = add_rows(args, input, index, err);
    gs_input_free(input);
    return status;
}
