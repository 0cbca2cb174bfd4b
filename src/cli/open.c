/* Opening the files that a command names, as its options describe them. */
#include "cli/open.h"

#include "cli/terminal.h"
#include "formats/formats.h"
#include "io/binary/binary.h"
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* These pick a part of one file, so they never carry over from the vectors to the queries. */
#define OWN_SETTINGS (1u << GS_SETTING_DATASET | 1u << GS_SETTING_MAX_ROWS)

static void print_note(void *user, const char *text) {
    (void)user;
    gs_terminal_note("%s", text);
}

static gs_status open_once(const char *path, gs_input_options *options, gs_input **out,
                           gs_error *err) {
    static bool stdin_taken;
    if (strcmp(path, "-") == 0) {
        if (stdin_taken) return gs_fail(err, GS_ERR_USAGE, "only one input can be '-'");
        stdin_taken = true;
    }
    options->may_fork = true;
    options->note = print_note;
    options->progress = gs_terminal_progress();
    return gs_input_open(path, options, out, err);
}

static gs_status read_settings(const gs_args *args, const char *prefix, gs_settings *settings,
                               gs_error *err) {
    for (gs_setting s = 0; s < GS_SETTING_COUNT; s++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", prefix, gs_setting_name(s));
        settings->value[s] = gs_args_text(args, name);
    }
    return gs_as_usage(gs_settings_check(settings, err));
}

static gs_status open_vectors(gs_args *args, const char *path, gs_input_options *options,
                              const gs_settings *given, gs_input **out, gs_error *err) {
    bool has_queries = args->command->groups & GS_GROUP_QUERY;
    /* Piped queries have no name to tell their format, so --format describes them. It goes to the
     * vectors only if they cannot be read without it. */
    bool for_pipe = has_queries && args->operands[1] && strcmp(args->operands[1], "-") == 0;
    options->settings = *given;
    options->renumber = gs_args_has(args, "renumber");
    if (for_pipe && given->value[GS_SETTING_FORMAT]) {
        options->settings.value[GS_SETTING_FORMAT] = NULL;
        options->fallback = given;
    }
    gs_status status = open_once(path, options, out, err);
    if (status != GS_OK) return status;
    const gs_input_info *info = gs_input_get_info(*out);
    args->settings_used = info->used;
    return has_queries ? GS_OK
                       : gs_as_usage(gs_settings_check_used(given, info->used, "", info, err));
}

static gs_status open_queries(gs_args *args, const char *path, gs_input_options *options,
                              const gs_settings *given, gs_input **out, gs_error *err) {
    gs_settings own, all;
    gs_status status = read_settings(args, "query-", &own, err);
    if (status != GS_OK) return status;
    unsigned taken = args->settings_used;
    if (strcmp(path, args->operands[0]) == 0) taken &= OWN_SETTINGS;
    for (gs_setting s = 0; s < GS_SETTING_COUNT; s++) {
        const char *shared = (taken & OWN_SETTINGS) >> s & 1 ? NULL : given->value[s];
        all.value[s] = own.value[s] ? own.value[s] : shared;
        options->settings.value[s] = own.value[s] || !(taken >> s & 1) ? all.value[s] : NULL;
    }
    if (taken) options->fallback = &all;
    status = open_once(path, options, out, err);
    if (status != GS_OK) return status;
    const gs_input_info *info = gs_input_get_info(*out);
    status = gs_settings_check_used(&own, info->used, "query-", info, err);
    if (status == GS_OK)
        status = gs_settings_check_used(given, info->used | args->settings_used, "", info, err);
    return gs_as_usage(status);
}

gs_status gs_cli_open(gs_args *args, const char *path, gs_input_options options, gs_input **out,
                      gs_error *err) {
    *out = NULL;
    if (options.role == GS_ROLE_TRUTH) return open_once(path, &options, out, err);
    gs_settings given;
    options.allow_unused = true;
    gs_status status = read_settings(args, "", &given, err);
    if (status != GS_OK) return status;
    return (options.role == GS_ROLE_QUERIES ? open_queries : open_vectors)(args, path, &options,
                                                                           &given, out, err);
}

static gs_status open_ids(const gs_args *args, const char *text, gs_input_id_type type,
                          gs_input **input, gs_error *err) {
    /* Only remove has no other file, so only there do the plain options describe the ids. */
    bool removes = !(args->command->groups & GS_GROUP_IDS);
    /* pandas writes a Series under the header 0, so a first line of 0 may not be an id. For --ids,
     * the count of rows would show the mistake. Many filters do start with the id 0, so theirs is
     * doubted only in a file with an extension that pandas' users give. */
    bool is_table = gs_name_has_extension(text, "csv") || gs_name_has_extension(text, "tsv");
    gs_input_options options = {.role = GS_ROLE_IDS,
                                .id_type = type,
                                .zero_is_id = gs_args_has(args, "ids") || !(removes || is_table)};
    const char **value = options.settings.value;
    gs_status status = read_settings(args, removes ? "" : "ids-", &options.settings, err);
    if (status != GS_OK) return status;
    if (!removes) value[GS_SETTING_ID_COLUMN] = gs_args_text(args, "ids-column");
    bool may_be_list =
        type == GS_INPUT_IDS_STRINGS ? strcmp(text, "-") != 0 : !text[strspn(text, "0123456789,")];
    if (!*text || !may_be_list || access(text, F_OK) == 0)
        return open_once(text, &options, input, err);
    options.settings = (gs_settings){{[GS_SETTING_DELIMITER] = ",", [GS_SETTING_HEADER] = "no"}};
    return gs_input_open_memory("the list of ids", text, strlen(text), &options, input, err);
}

static gs_status name_id_options(const gs_args *args, gs_status status, gs_error *err) {
    if (status != GS_OK && args->command->groups & GS_GROUP_IDS &&
        (strstr(err->message, "--header") || strstr(err->message, "--id-column")))
        gs_error_append(err, " (for this file the options are --ids-header and --ids-column)");
    return status;
}

gs_status gs_cli_read_ids(const gs_args *args, const char *text, gs_input **input, gs_view *ids,
                          gs_error *err) {
    gs_status status = open_ids(args, text, GS_INPUT_IDS_INTEGERS, input, err);
    if (status == GS_OK) status = gs_input_read_ids(*input, ids, err);
    return name_id_options(args, status, err);
}

gs_status gs_cli_read_string_ids(const gs_args *args, const char *text, gs_input **input,
                                 const gs_label **ids, int64_t *count, gs_error *err) {
    gs_status status = open_ids(args, text, GS_INPUT_IDS_STRINGS, input, err);
    if (status == GS_OK) status = gs_input_read_string_ids(*input, ids, count, err);
    /* Any text can be an id, so a file's name with a slip in it would otherwise pass unnoticed. */
    if (status == GS_OK && *count == 1 && gs_cli_may_be_missing_file(text) &&
        gs_file_format_of_name(text))
        gs_terminal_note("there is no file %s, so that is taken as an id", text);
    return name_id_options(args, status, err);
}

bool gs_cli_may_be_missing_file(const char *ids) {
    return strcmp(ids, "-") != 0 && !strchr(ids, ',') && access(ids, F_OK) != 0;
}

gs_status gs_cli_check_id_count(const gs_args *args, int64_t ids, const char *file, int64_t rows,
                                gs_error *err) {
    if (ids == rows) return GS_OK;
    return gs_fail(err, GS_ERR_INVALID,
                   "--ids: %s has %" PRId64 " ids, but %s has %" PRId64 " rows%s",
                   gs_args_text(args, "ids"), ids, file, rows,
                   ids == rows + 1 ? "; --ids-header yes skips a header" : "");
}

/* "-" stands for the descriptor standard. */
static bool identify(const char *path, int standard, struct stat *file) {
    return path && (strcmp(path, "-") == 0 ? fstat(standard, file) : stat(path, file)) == 0 &&
           S_ISREG(file->st_mode);
}

bool gs_cli_is_same_file(const char *input, const char *output) {
    struct stat in, out;
    return identify(input, STDIN_FILENO, &in) && identify(output, STDOUT_FILENO, &out) &&
           in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

gs_status gs_cli_check_output(const gs_args *args, int inputs, const char *output, gs_error *err) {
    const char *input = NULL;
    for (int i = 0; i < inputs; i++)
        if (gs_cli_is_same_file(args->operands[i], output)) input = args->operands[i];
    for (int i = 0; i < args->given_count; i++) {
        const char *name = args->given[i].option->name, *path = args->given[i].value;
        if (strcmp(name, "constant") == 0 && strchr(path, '='))
            path = strchr(path, '=') + 1;
        else if (strcmp(name, "ids") != 0 && strcmp(name, "truth") != 0)
            continue;
        if (gs_cli_is_same_file(path, output)) input = path;
    }
    if (!input) return GS_OK;
    return gs_fail(err, GS_ERR_USAGE,
                   "the output %s is the same file as the input %s, which would lose whatever the "
                   "output does not keep; write to another name",
                   output, input);
}

gs_status gs_cli_load(const char *path, const gs_open_options *open, gs_index **out,
                      gs_error *err) {
    gs_input_options options = {.role = GS_ROLE_STORED,
                                .settings.value[GS_SETTING_FORMAT] = "index",
                                .index = &(gs_input_index_options){.open = *open}};
    gs_input *input = NULL;
    gs_status status = open_once(path, &options, &input, err);
    *out = status == GS_OK ? gs_input_take_index(input) : NULL;
    gs_input_free(input);
    return status;
}
