/* The public ways into the loader: a stream, a path, a mapping, and verification. */
#include "base/options.h"
#include "index/file/loader.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool names_card(const gs_open_options *options) {
    return options->device && strncmp(options->device, "cuda", 4) == 0;
}

static gs_status load_mapped(gs_file_source *source, const gs_open_options *options, gs_index **out,
                             gs_error *err) {
    gs_file_mapping *mapping = NULL;
    gs_status status = gs_file_mapping_create(source->fd, (size_t)source->size, &mapping, err);
    if (!mapping) return status;
    if (!names_card(options)) source->map = mapping->data;
    status = gs_file_load(source, mapping, options, out, err);
    if (status == GS_OK)
        (*out)->mapping = mapping;
    else
        gs_file_mapping_free(mapping);
    return status;
}

static gs_status read_pipe(void *fd, void *data, size_t bytes, size_t *got, gs_error *err) {
    ssize_t step;
    do
        step = read(*(int *)fd, data, bytes);
    while (step < 0 && errno == EINTR);
    if (step < 0) return gs_fail_errno(err, errno, "cannot read it");
    *got = (size_t)step;
    return GS_OK;
}

static gs_status load_descriptor(int fd, const gs_open_options *options, bool verify,
                                 gs_index **out, gs_error *err) {
    struct stat file;
    if (fstat(fd, &file) != 0) return gs_fail_errno(err, errno, "cannot read it");
    if (S_ISDIR(file.st_mode)) return gs_fail_errno(err, EISDIR, "cannot read it");
    gs_file_source source = {
        .fd = fd, .size = file.st_size, .verify = verify, .progress = options->progress};
    if (!S_ISREG(file.st_mode)) {
        if (options->mmap) return gs_fail(err, GS_ERR_INVALID, "mmap: needs a regular file");
        source.reader = (gs_reader){read_pipe, &fd};
    } else if ((options->mmap || verify) && file.st_size > 0) {
        return load_mapped(&source, options, out, err);
    }
    return gs_file_load(&source, NULL, options, out, err);
}

static gs_status load_path(const char *path, const gs_open_options *options, bool verify,
                           gs_index **out, gs_error *err) {
    if (!path) return gs_fail(err, GS_ERR_INVALID, "path: got NULL");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return gs_fail_errno(err, errno, "cannot open %.400s", path);
    gs_status status = load_descriptor(fd, options, verify, out, err);
    close(fd);
    char name[251]; /* a longer path would push the cause out of the message */
    snprintf(name, sizeof name, "%s", path);
    return gs_error_blame(status, name, err);
}

static gs_status check_arguments(const gs_open_options *options, gs_open_options *given,
                                 gs_index **out, gs_error *err) {
    if (!out) return gs_fail(err, GS_ERR_INVALID, "out: got NULL");
    *out = NULL;
    return gs_options_read(options, given, sizeof *given, err);
}

gs_status gs_index_load(const char *path, const gs_open_options *options, gs_index **out,
                        gs_error *err) {
    gs_open_options given;
    gs_status status = check_arguments(options, &given, out, err);
    if (status != GS_OK) return status;
    if (given.mmap && given.keeps_rows)
        return gs_fail(err, GS_ERR_INVALID, "mmap and keeps_rows: give one of them, not both");
    if (given.mmap && given.on_disk && names_card(&given))
        return gs_fail(err, GS_ERR_INVALID, "mmap and on_disk: together they need the device cpu");
    /* Changes mix the file's rows with others, so they cannot be verified as they are reached. */
    return load_path(path, &given, given.mmap && given.on_disk, out, err);
}

gs_status gs_index_read(gs_reader reader, const gs_open_options *options, gs_index **out,
                        gs_error *err) {
    gs_open_options given;
    gs_status status = check_arguments(options, &given, out, err);
    if (status != GS_OK) return status;
    if (!reader.read) return gs_fail(err, GS_ERR_INVALID, "reader: got no read function");
    if (given.mmap) return gs_fail(err, GS_ERR_INVALID, "mmap: needs a path, not a stream");
    gs_file_source source = {.reader = reader, .progress = given.progress};
    return gs_file_load(&source, NULL, &given, out, err);
}

gs_status gs_index_verify(const char *path, const gs_progress *progress, gs_error *err) {
    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.device = "cpu";
    if (progress) options.progress = *progress;
    gs_index *index = NULL;
    gs_status status = load_path(path, &options, true, &index, err);
    gs_index_free(index);
    return status;
}
