/* A regular file mapped for reading. */
#include "base/mapping.h"

#include "base/error.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

gs_status gs_mapping_open(const char *path, gs_mapping *out, gs_error *err) {
    *out = (gs_mapping){0};
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return gs_fail_errno(err, errno, "cannot open %s", path);
    struct stat info;
    gs_status status;
    if (fstat(fd, &info) != 0)
        status = gs_fail_errno(err, errno, "cannot read %s", path);
    else if (S_ISDIR(info.st_mode))
        status = gs_fail_errno(err, EISDIR, "cannot read %s", path);
    else if (!S_ISREG(info.st_mode))
        status = gs_fail(err, GS_ERR_INVALID, "%s is not a regular file", path);
    else
        status = gs_mapping_create(fd, (size_t)info.st_size, path, out, err);
    close(fd);
    return status;
}

gs_status gs_mapping_create(int fd, size_t bytes, const char *name, gs_mapping *out,
                            gs_error *err) {
    *out = (gs_mapping){0};
    if (bytes == 0) return GS_OK;
    void *data = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED) return gs_fail_errno(err, errno, "cannot map %s", name);
    *out = (gs_mapping){data, bytes};
    return GS_OK;
}

void gs_mapping_drop(const gs_mapping *mapping, size_t first, size_t last) {
    first -= first % (size_t)sysconf(_SC_PAGESIZE);
    if (last > mapping->bytes) last = mapping->bytes;
    if (first < last) madvise(mapping->data + first, last - first, MADV_DONTNEED);
}

void gs_mapping_expect_order(const gs_mapping *mapping) {
    if (mapping->data) madvise(mapping->data, mapping->bytes, MADV_SEQUENTIAL);
}

void gs_mapping_release(gs_mapping *mapping) {
    if (mapping->data) munmap(mapping->data, mapping->bytes);
    *mapping = (gs_mapping){0};
}
