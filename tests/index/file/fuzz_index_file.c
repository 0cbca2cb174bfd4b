/* Fuzzes the loader with the checksums recomputed, so that the checks behind them are reached.
 * Whatever loads is then searched, changed and saved. */
#include "frames.h"

#include <gsearch/gsearch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DIM = 64, ROWS = 40, K = 3 };

static gs_status discard(void *user, const void *data, size_t bytes, gs_error *err) {
    (void)user;
    (void)data;
    (void)bytes;
    (void)err;
    return GS_OK;
}

/* A forged index may refuse a call, but not for these reasons. */
static void tolerate(gs_status status) {
    if (status == GS_ERR_NOMEM || status == GS_ERR_IO || status == GS_ERR_DEVICE) abort();
}

static void exercise(gs_index *index) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    if (gs_index_get_info(index, &info, NULL) != GS_OK) abort();
    if (info.dim > MAX_DIM || info.stored_dim > MAX_DIM) return;
    float values[ROWS * MAX_DIM], distances[2 * K];
    int64_t ids[2 * K], some[] = {2, 9, 1000};
    for (int i = 0; i < ROWS * MAX_DIM; i++)
        values[i] = (float)(i % 11 + 1);
    gs_view queries = gs_view_matrix(values, GS_F32, 2, info.dim);
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    for (int filtered = 0; filtered < 2; filtered++) {
        if (filtered) options.allow = gs_view_vector(some, GS_I64, 3);
        tolerate(gs_index_search(index, queries, &options, gs_view_matrix(distances, GS_F32, 2, K),
                                 gs_view_matrix(ids, GS_I64, 2, K), NULL));
    }
    gs_range_result hits;
    if (gs_index_range_search(index, queries, 500, NULL, &hits, NULL) == GS_OK)
        gs_range_result_release(&hits);
    tolerate(gs_index_remove(index, options.allow, NULL, NULL, NULL));
    tolerate(gs_index_add(index, gs_view_matrix(values, GS_F32, ROWS, info.dim), NULL, NULL));
    gs_status status = gs_index_write(index, (gs_writer){discard, NULL}, NULL, NULL);
    if (status != GS_OK && !(info.mapped && status == GS_ERR_FORMAT)) abort();
}

static gs_status try_index(gs_status status, gs_index *const *index) {
    tolerate(status);
    if (status == GS_OK) exercise(*index);
    gs_index_free(*index);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    image file = {malloc(bytes + 1), bytes};
    int fd = memfd_create("index", 0);
    if (!file.data || fd < 0) abort();
    memcpy(file.data, data, bytes);
    frames_reseal(file);
    if (write(fd, file.data, bytes) != (ssize_t)bytes) abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.device = "cpu";
    options.threads = 1;
    gs_index *index = NULL;
    image_stream stream = {file, 1000};
    gs_status streamed =
        try_index(gs_index_read(image_reader(&stream), &options, &index, NULL), &index);
    options.mmap = true;
    gs_status mapped = try_index(gs_index_load(path, &options, &index, NULL), &index);
    /* A file that verifies must load in every way. */
    if (gs_index_verify(path, NULL, NULL) == GS_OK && (streamed != GS_OK || mapped != GS_OK))
        abort();
    close(fd);
    free(file.data);
    return 0;
}
