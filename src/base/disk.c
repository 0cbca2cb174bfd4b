/* Memory that lies in files. */
#include "base/disk.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/error.h"
#include "base/paging.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEPT_PREFIX "rows."
/* A chunk for small pieces has this share of the bytes held, within these bounds. */
#define CHUNK_DIVISOR 32
#define LEAST_CHUNK_BYTES (INT64_C(256) << 10)
#define MOST_CHUNK_BYTES (INT64_C(64) << 20)

struct gs_disk_chunk {
    gs_disk *disk;
    gs_disk_file file;
    size_t used;
    int64_t pieces;
    unsigned forks; /* the process's count when it was made */
    bool is_new;
    LIST_ENTRY(gs_disk_chunk) link; /* while it is new */
};

struct gs_disk {
    gs_paging paging;
    int fd;
    pid_t process;
    bool keeps_files;
    atomic_int sync_error;            /* the first; it publishes nothing */
    int64_t last_number, last_synced; /* of kept files */
    atomic_size_t bytes;              /* a plain count */
    gs_disk_chunk *open;              /* takes small pieces; or NULL */
    LIST_HEAD(, gs_disk_chunk) new_chunks;
    char folder[];
};

typedef struct file_name {
    char text[48];
} file_name;

/* Plain counters: they publish nothing. */
static atomic_uint forks, scratch_files;

static void count_fork(void) {
    forks++;
}

static void watch_forks(void) {
    pthread_atfork(count_fork, count_fork, count_fork);
}

const char *gs_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    /* /tmp is often memory, which is what a file is meant to spare. */
    return folder && *folder ? folder : "/var/tmp";
}

const char *gs_folder_hint(const char *folder) {
    return strcmp(folder, gs_temporary_folder()) == 0 ? " (TMPDIR picks the folder)" : "";
}

gs_status gs_disk_open(const char *folder, bool keeps_files, gs_disk **out, gs_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!folder) folder = gs_temporary_folder();
    size_t length = strlen(folder);
    gs_disk *disk = gs_alloc_zeroed(1, sizeof *disk + length + 1);
    if (!disk) return gs_fail_nomem(err, "a folder's name");
    disk->fd = open(folder, (keeps_files ? O_RDONLY : O_PATH) | O_DIRECTORY | O_CLOEXEC);
    if (disk->fd < 0) {
        int code = errno;
        gs_free(disk);
        return gs_fail_errno(err, code, "cannot keep the rows in %.300s%s", folder,
                             gs_folder_hint(folder));
    }
    disk->process = getpid();
    disk->keeps_files = keeps_files;
    memcpy(disk->folder, folder, length + 1);
    *out = disk;
    return GS_OK;
}

void gs_disk_close(gs_disk *disk) {
    if (!disk) return;
    close(disk->fd);
    gs_free(disk);
}

bool gs_disk_keeps_files(const gs_disk *disk) {
    return disk->keeps_files;
}

bool gs_disk_is_inherited(const gs_disk *disk) {
    return disk->process != getpid();
}

size_t gs_disk_bytes(const gs_disk *disk) {
    return disk->bytes;
}

gs_paging *gs_disk_paging(gs_disk *disk) {
    return &disk->paging;
}

static file_name kept_name(int64_t number) {
    file_name name;
    snprintf(name.text, sizeof name.text, KEPT_PREFIX "%" PRId64, number);
    return name;
}

/* These two close fd, and return 0 or an errno. Reading ahead would fill the cache with rows that
 * nobody wants, and would have the system write whole megabytes for each row that changes. */
static int map_file(gs_disk *disk, int fd, size_t bytes, gs_disk_file *out) {
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int code = errno;
    close(fd);
    if (data == MAP_FAILED) return code;
    madvise(data, bytes, MADV_RANDOM);
    disk->bytes += bytes;
    *out = (gs_disk_file){data, bytes, 0};
    return 0;
}

static int allocate_and_map(gs_disk *disk, int fd, size_t bytes, gs_disk_file *out) {
    int code;
    do
        code = posix_fallocate(fd, 0, (off_t)bytes);
    while (code == EINTR);
    if (!code) return map_file(disk, fd, bytes, out);
    close(fd);
    return code;
}

static int create(const gs_disk *disk, const char *name) {
    return openat(disk->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static gs_status outcome(const gs_disk *disk, int code, size_t bytes, gs_error *err) {
    if (!code) return GS_OK;
    return gs_fail_errno(err, code, "cannot keep %zu more bytes of rows in %.300s%s", bytes,
                         disk->folder, gs_folder_hint(disk->folder));
}

gs_status gs_disk_map(gs_disk *disk, size_t bytes, gs_disk_file *out, gs_error *err) {
    file_name name;
    int fd;
    do {
        snprintf(name.text, sizeof name.text, ".gsearch-%ld-%u.rows", (long)getpid(),
                 scratch_files++);
        fd = create(disk, name.text);
    } while (fd < 0 && errno == EEXIST);
    if (fd < 0) return outcome(disk, errno, bytes, err);
    unlinkat(disk->fd, name.text, 0);
    return outcome(disk, allocate_and_map(disk, fd, bytes, out), bytes, err);
}

gs_status gs_disk_map_kept(gs_disk *disk, size_t bytes, gs_disk_file *out, gs_error *err) {
    int fd;
    do
        fd = create(disk, kept_name(++disk->last_number).text);
    while (fd < 0 && errno == EEXIST);
    if (fd < 0) return outcome(disk, errno, bytes, err);
    int code = allocate_and_map(disk, fd, bytes, out);
    if (code)
        unlinkat(disk->fd, kept_name(disk->last_number).text, 0);
    else
        out->number = disk->last_number;
    return outcome(disk, code, bytes, err);
}

gs_status gs_disk_reopen(gs_disk *disk, int64_t number, size_t bytes, gs_disk_file *out,
                         gs_error *err) {
    file_name name = kept_name(number);
    disk->last_synced = disk->last_number = gs_max(disk->last_number, number);
    int fd = openat(disk->fd, name.text, O_RDWR | O_CLOEXEC);
    if (fd < 0) return gs_fail_errno(err, errno, "cannot open %s", name.text);
    struct stat file;
    if (fstat(fd, &file) != 0 || (size_t)file.st_size < bytes) {
        close(fd);
        return gs_fail(err, GS_ERR_FORMAT, "%s is damaged: it is cut short", name.text);
    }
    /* A copy of the folder may have holes in place of the room for more rows. */
    int code = (size_t)file.st_blocks * S_BLKSIZE < bytes ? allocate_and_map(disk, fd, bytes, out)
                                                          : map_file(disk, fd, bytes, out);
    if (code) return gs_fail_errno(err, code, "cannot map %s", name.text);
    out->number = number;
    return GS_OK;
}

void gs_disk_unmap(gs_disk *disk, gs_disk_file *file) {
    if (!file->data) return;
    munmap(file->data, file->bytes);
    disk->bytes -= file->bytes;
    if (file->number && file->number > disk->last_synced && !gs_disk_is_inherited(disk))
        unlinkat(disk->fd, kept_name(file->number).text, 0);
    *file = (gs_disk_file){0};
}

void gs_disk_file_read_ahead(const gs_disk_file *file) {
    if (file->data) madvise(file->data, file->bytes, MADV_NORMAL);
}

gs_status gs_disk_status(const gs_disk *disk, gs_error *err) {
    if (!disk->sync_error) return GS_OK;
    return gs_fail_errno(err, disk->sync_error,
                         "rows were not written to %.300s, so it must be opened again",
                         disk->folder);
}

gs_status gs_disk_sync(gs_disk *disk, const gs_disk_file *file, gs_error *err) {
    if (!disk->sync_error && msync(file->data, file->bytes, MS_SYNC) != 0) disk->sync_error = errno;
    return gs_disk_status(disk, err);
}

gs_status gs_disk_sync_names(gs_disk *disk, gs_error *err) {
    if (!disk->sync_error && fsync(disk->fd) != 0 && errno != EINVAL) disk->sync_error = errno;
    if (!disk->sync_error) disk->last_synced = disk->last_number;
    return gs_disk_status(disk, err);
}

void gs_disk_prune(gs_disk *disk, bool (*is_used)(const void *user, int64_t number),
                   const void *user) {
    /* Until the new checkpoint's name is durable, a crash could bring back the old one. */
    if (fsync(disk->fd) != 0 && errno != EINVAL) return;
    int fd = openat(disk->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, KEPT_PREFIX, strlen(KEPT_PREFIX)) != 0) continue;
        int64_t number = strtoll(entry->d_name + strlen(KEPT_PREFIX), NULL, 10);
        if (strcmp(entry->d_name, kept_name(number).text) == 0 && !is_used(user, number))
            unlinkat(disk->fd, entry->d_name, 0);
    }
    closedir(folder);
}

gs_status gs_disk_take(gs_disk *disk, size_t bytes, int64_t pieces, gs_disk_chunk **chunk,
                       char **out, gs_error *err) {
    gs_disk_chunk *c = disk->open;
    if (!c || bytes > c->file.bytes - c->used) {
        size_t usual = (size_t)gs_clamp((int64_t)(disk->bytes / CHUNK_DIVISOR), LEAST_CHUNK_BYTES,
                                        MOST_CHUNK_BYTES);
        bool is_small = bytes <= usual / 4;
        c = gs_alloc(1, sizeof *c);
        if (!c) return gs_fail_nomem(err, "codes");
        *c = (gs_disk_chunk){.disk = disk, .forks = forks, .is_new = true};
        gs_status status = gs_disk_map(disk, is_small ? usual : bytes, &c->file, err);
        if (status != GS_OK) {
            gs_free(c);
            return status;
        }
        LIST_INSERT_HEAD(&disk->new_chunks, c, link);
        if (is_small) disk->open = c;
    }
    *chunk = c;
    *out = c->file.data + c->used;
    c->used += bytes;
    c->pieces += pieces;
    return GS_OK;
}

void gs_disk_discard(const gs_disk_chunk *chunk, void *piece, size_t bytes) {
    /* A child may still read the piece, and would find zeros in a hole. */
    if (chunk->forks != forks) return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = (page - (uintptr_t)piece % page) % page;
    if (bytes >= lead + page)
        madvise((char *)piece + lead, (bytes - lead) / page * page, MADV_REMOVE);
}

void gs_disk_give_back(gs_disk_chunk *chunk, void *piece, size_t bytes) {
    if (--chunk->pieces > 0) {
        gs_disk_discard(chunk, piece, bytes);
        return;
    }
    if (chunk->disk->open == chunk) chunk->disk->open = NULL;
    if (chunk->is_new) LIST_REMOVE(chunk, link);
    gs_disk_unmap(chunk->disk, &chunk->file);
    gs_free(chunk);
}

void gs_disk_read_ahead(gs_disk *disk) {
    for (gs_disk_chunk *c = LIST_FIRST(&disk->new_chunks); c; c = LIST_NEXT(c, link)) {
        gs_disk_file_read_ahead(&c->file);
        c->is_new = false;
    }
    LIST_INIT(&disk->new_chunks);
}
