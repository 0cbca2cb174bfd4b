/* The collection that a command works on. */
#include "cli/collection/session.h"

#include "cli/collection/collection.h"
#include "cli/index_options.h"
#include "cli/open.h"
#include "cli/terminal.h"
#include "formats/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_DEPTH 4

bool gs_cli_is_backup(const char *path) {
    struct stat file;
    /* Reading from a pipe would take its first bytes away from the reader that comes next. */
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode)) return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    char start[GS_BACKUP_MAGIC_BYTES];
    ssize_t got = read(fd, start, sizeof start);
    close(fd);
    return got > 0 && gs_backup_matches(start, (size_t)got);
}

bool gs_cli_names_collection(const gs_args *args) {
    return gs_args_has(args, "data") || gs_cli_is_backup(args->operands[0]);
}

gs_status gs_session_import(gs_session *session, const char *path, gs_archive_kind kind,
                            gs_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return gs_fail_errno(err, errno, "cannot open %s", path);
    gs_open_options options = {.struct_size = sizeof options,
                               .progress = gs_terminal_progress(),
                               .on_disk = session->on_disk};
    gs_status status =
        gs_collection_import(session->db, session->name, kind, fd, &options, NULL, err);
    close(fd);
    return gs_error_blame(status, path, err);
}

static gs_status make_temporary(gs_session *session, gs_error *err) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/var/tmp";
    snprintf(session->temporary, sizeof session->temporary, "%s/gsearch-XXXXXX", parent);
    if (mkdtemp(session->temporary)) return GS_OK;
    session->temporary[0] = '\0';
    return gs_fail_errno(err, errno, "cannot make a folder in %s to open the backup in", parent);
}

gs_status gs_session_open(const gs_args *args, bool creates, gs_session *session, gs_error *err) {
    const char *folder = gs_args_text(args, "data");
    *session = (gs_session){.name = folder ? args->operands[0] : "backup",
                            .on_disk = gs_args_has(args, "on-disk")};
    gs_open_options run;
    gs_status status = gs_cli_open_options(args, &run, err);
    if (status == GS_OK && session->name)
        status = gs_as_usage(gs_collection_check_name(session->name, err));
    if (status == GS_OK && !folder) status = make_temporary(session, err);
    if (status != GS_OK) return status;
    gs_db_options options = {.struct_size = sizeof options,
                             .device = run.device,
                             .threads = run.threads,
                             .scratch_bytes = run.scratch_bytes,
                             .must_exist = folder && !creates,
                             .progress = run.progress};
    status = gs_db_open(folder ? folder : session->temporary, &options, &session->db, err);
    if (status != GS_OK || folder) return status;
    return gs_session_import(session, args->operands[0], GS_BACKUP, err);
}

static void forget_info(gs_session *session) {
    if (session->info.index) gs_collection_info_release(&session->info);
    session->info = (gs_collection_info){0};
}

gs_status gs_session_find(gs_session *session, gs_error *err) {
    gs_collection_info info = GS_COLLECTION_INFO_INIT;
    forget_info(session);
    gs_status status = gs_collection_get_info(session->db, session->name, &info, err);
    if (status == GS_OK) session->info = info;
    return status;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk) {
    (void)file, (void)type, (void)walk;
    return remove(path);
}

void gs_session_close(gs_session *session) {
    gs_error err = {0};
    forget_info(session);
    /* Every change is on disk by now, so this does not fail the command. */
    if (gs_db_close(session->db, &err) != GS_OK)
        gs_terminal_note("%s; nothing is lost, but the next open replays the changes", err.message);
    if (session->temporary[0] &&
        nftw(session->temporary, remove_entry, FOLDER_DEPTH, FTW_DEPTH | FTW_PHYS) != 0)
        gs_terminal_note("cannot remove the temporary folder %s", session->temporary);
    gs_terminal_clear();
}

gs_status gs_session_read_where(const gs_session *session, const gs_args *args, const char **out,
                                gs_error *err) {
    int64_t count;
    *out = gs_args_text(args, "where");
    if (!*out) return GS_OK;
    return gs_as_usage(gs_collection_count(session->db, session->name, *out, &count, err));
}

static bool may_hold_strings(const char *path) {
    const gs_file_format *format = gs_file_format_of_name(path);
    /* Standard input cannot be read a second time. */
    return strcmp(path, "-") != 0 &&
           !(format && (format->family == GS_FAMILY_BINARY || format->family == GS_FAMILY_HDF5));
}

gs_status gs_session_read_ids(const gs_session *session, const gs_args *args, const char *text,
                              gs_input **input, gs_ids *ids, gs_error *err) {
    static const gs_text no_ids[1];
    gs_id_type type = session->info.id_type;
    *ids = (gs_ids){0};
    if (type != GS_IDS_STRING) {
        gs_status status = gs_cli_read_ids(args, text, input, &ids->integers, err);
        if (status == GS_OK || type == GS_IDS_INTEGER || !may_hold_strings(text)) return status;
        /* The first add settles the type, and these ids are not all integers. */
        gs_input_free(*input);
        *input = NULL;
        *ids = (gs_ids){0};
    }
    gs_status status =
        gs_cli_read_string_ids(args, text, input, &ids->strings, &ids->string_count, err);
    if (!ids->strings) ids->strings = no_ids;
    return status;
}
