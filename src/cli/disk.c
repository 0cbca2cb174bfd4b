/* Deciding whether a command that writes an index keeps its rows on disk meanwhile. */
#include "cli/disk.h"

#include "base/disk.h"
#include "cli/index_options.h"
#include "cli/terminal.h"
#include "codec/row_type.h"
#include <gsearch/device.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* Input of fewer bytes makes an index that any machine has the memory for. */
#define LEAST_BYTES 16e6
/* An index may take this many times the bytes of its input, which can hold a byte a value. */
#define MOST_GROWTH 8
/* The working files shrink as the new file grows. Beside that file they take at most this share of
 * the rows that are added, and these bytes of pages that are partly saved. */
#define WORKING_SHARE 0.25
#define SPARE_BYTES 512e6
/* An add also makes room to grow, which is less than this share of the index. */
#define GROWTH_SHARE 0.125
/* A row's id, and the terms of its codes. */
#define OTHER_BYTES_A_ROW 32

/* Infinite if one is a pipe. A file that is missing is left for its reader to report. */
static double input_bytes(const gs_args *args, int inputs) {
    double bytes = 0;
    for (int i = 0; i < inputs; i++) {
        struct stat file;
        if ((strcmp(args->operands[i], "-") == 0 ? fstat(0, &file)
                                                 : stat(args->operands[i], &file)) == 0)
            bytes += S_ISREG(file.st_mode) ? (double)file.st_size : INFINITY;
    }
    return bytes;
}

static double free_bytes(const char *folder) {
    struct statvfs disk;
    /* A file system with no fixed size reports no blocks. */
    if (statvfs(folder, &disk) != 0 || disk.f_blocks == 0) return INFINITY;
    return (double)disk.f_bavail * (double)disk.f_frsize;
}

static bool is_stream(const char *output) {
    struct stat file;
    return strcmp(output, "-") == 0 || (stat(output, &file) == 0 && !S_ISREG(file.st_mode));
}

static double memory_of(gs_device device) {
    gs_device_description about;
    return gs_device_describe(device, &about, NULL) == GS_OK ? (double)about.memory_bytes : 0;
}

/* A card that was asked for, or that surely has room, holds the rows itself. */
static bool runs_on_card(const gs_args *args, double bytes) {
    const char *name = gs_args_text(args, "device");
    if (name && strcmp(name, "auto") != 0) return strcmp(name, "cpu") != 0;
    gs_device device;
    return gs_device_find(name, &device, NULL) == GS_OK && device.type != GS_DEVICE_CPU &&
           bytes * MOST_GROWTH < memory_of(device);
}

static gs_status try_folder(const char *folder, gs_error *err) {
    gs_disk *disk = NULL;
    gs_disk_file file = {0};
    gs_status status = gs_disk_open(folder, false, &disk, err);
    if (status == GS_OK) status = gs_disk_map(disk, 1, &file, err);
    gs_disk_unmap(disk, &file);
    gs_disk_close(disk);
    return status;
}

void gs_cli_choose_disk(gs_args *args, int inputs, const char *output) {
    double bytes = input_bytes(args, inputs);
    if (bytes < LEAST_BYTES || runs_on_card(args, bytes)) return;
    char path[PATH_MAX];
    if (!realpath(output, path)) snprintf(path, sizeof path, "%s", output);
    const char *folder = is_stream(output) ? gs_temporary_folder() : dirname(path);
    gs_error reason;
    if (try_folder(folder, &reason) == GS_OK) {
        snprintf(args->disk_folder, sizeof args->disk_folder, "%s", folder);
        args->disk_room = free_bytes(folder);
    } else if (is_stream(output)) {
        gs_terminal_note("%s; they stay in memory", reason.message);
    }
}

bool gs_cli_imports_on_disk(const gs_args *args) {
    double bytes = input_bytes(args, 1);
    if (!args->disk_folder[0] || isinf(bytes)) return false;
    return bytes * MOST_GROWTH < args->disk_room || 2 * bytes > memory_of((gs_device){0});
}

static gs_row_format format_of(const gs_index_info *info) {
    return (gs_row_format){.dim = info->storage == GS_BIT ? info->columns : info->stored_dim,
                           .storage = info->storage};
}

void gs_cli_review_disk(gs_args *args, const gs_index_info *info, int64_t more) {
    gs_row_format format = format_of(info);
    int64_t codes = (gs_row_type_of(format)->is_code ? 0 : format.dim) + format.dim / 8;
    double row_bytes = (double)(gs_row_bytes(format) + codes + OTHER_BYTES_A_ROW);
    double added = (double)more * row_bytes, bytes = (double)info->rows * row_bytes + added;
    double working = added * (args->writes_faiss ? 1 : WORKING_SHARE) +
                     fmin(added + bytes * GROWTH_SHARE, SPARE_BYTES);
    /* Training may scatter the rows that are in working files already, and then those files go
     * only near the end of the save. */
    double wanted = bytes + working + (double)info->disk_bytes;
    if (wanted > args->disk_room && bytes < memory_of((gs_device){0})) args->disk_folder[0] = '\0';
}

gs_status gs_cli_make_room(gs_args *args, gs_index **index, int64_t more, gs_error *err) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(*index, &info, err);
    if (status != GS_OK || !info.on_disk) return status;
    gs_cli_review_disk(args, &info, more);
    if (args->disk_folder[0]) return GS_OK;
    gs_open_options options;
    gs_index *copy = NULL;
    status = gs_cli_open_options(args, &options, err);
    if (status == GS_OK) status = gs_index_copy(*index, &options, &copy, err);
    if (status != GS_OK) return status;
    gs_index_free(*index);
    *index = copy;
    return GS_OK;
}

gs_status gs_cli_check_room(const gs_args *args, const gs_index_info *info, int64_t rows,
                            gs_error *err) {
    /* The codes are left out, since a projection can make them small. */
    double bytes = (double)rows * (double)gs_row_bytes(format_of(info));
    if (!info->on_disk || bytes < memory_of((gs_device){0})) return GS_OK;
    if (args->writes_faiss) bytes *= 2;
    if (bytes <= args->disk_room) return GS_OK;
    return gs_fail(err, GS_ERR_NO_SPACE,
                   "%" PRId64 " rows need at least %.1f GB in %.200s, and %.1f GB are free%s", rows,
                   bytes / 1e9, args->disk_folder, args->disk_room / 1e9,
                   gs_folder_hint(args->disk_folder));
}
