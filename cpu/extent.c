/* The memory of extents. */
#include "cpu/extent.h"

#include "base/alloc.h"
#include "base/error.h"
#include "base/pool.h"
#include "cpu/cpu.h"
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* Extents share a slab when it can hold huge pages, and each can give whole pages back. */
#define SMALLEST_SLAB ((int64_t)4 << 20)
#define SMALLEST_MEAN_SHARE ((int64_t)16 << 10)

typedef struct slab {
    _Alignas(64) atomic_int_fast64_t extents; /* the last to leave frees it; the memory follows */
} slab;

typedef struct cpu_extent {
    gs_extent base;
    slab *slab; /* NULL when the memory is borrowed */
} cpu_extent;

static int64_t values_bytes(const gs_codec *codec, int64_t capacity) {
    if (codec->format.storage == GS_I8) return 0;
    return gs_round_up(capacity * (int64_t)gs_row_bytes(codec->format), 64);
}

/* Codes, then ids, then values. */
static int64_t extent_bytes(const gs_codec *codec, int64_t capacity) {
    return gs_cpu_code_bytes(codec, capacity) + capacity * 8 + values_bytes(codec, capacity);
}

static gs_extent describe(const gs_codec *codec, int64_t capacity, void *values, int64_t *ids,
                          void *codes) {
    int64_t panel_bytes = (int64_t)gs_cpu_panel_bytes(codec);
    gs_extent extent = {
        .codec = codec, .capacity = capacity, .ids = ids, .bytes = sizeof(cpu_extent)};
    if (codec->format.storage != GS_I8)
        extent.rows = gs_view_matrix(values, codec->format.storage, capacity, codec->format.dim);
    extent.codes = (gs_view){
        .data = codes,
        .dtype = GS_U8,
        .rank = 3,
        .shape = {gs_ceil_div(capacity, GS_PANEL_ROWS), panel_bytes / GS_LINE_BYTES, GS_LINE_BYTES},
        .strides = {panel_bytes, GS_LINE_BYTES, 1}};
    return extent;
}

static gs_status fill_slab(const gs_codec *codec, const int64_t *capacities, int64_t count,
                           int64_t bytes, gs_extent **out, gs_error *err) {
    slab *shared = gs_alloc_aligned(1, sizeof *shared + (size_t)bytes);
    if (!shared)
        return gs_fail(err, GS_ERR_NOMEM, "out of memory for %" PRId64 " bytes of rows", bytes);
    char *memory = (char *)(shared + 1);
    for (int64_t i = 0; i < count; i++) {
        cpu_extent *extent = gs_alloc(1, sizeof *extent);
        if (!extent) {
            while (i--)
                gs_release(out[i]);
            gs_release(shared);
            return gs_fail_nomem(err, "an extent");
        }
        int64_t *ids = (int64_t *)(memory + gs_cpu_code_bytes(codec, capacities[i]));
        *extent =
            (cpu_extent){describe(codec, capacities[i], ids + capacities[i], ids, memory), shared};
        extent->base.bytes += (size_t)extent_bytes(codec, capacities[i]);
        memory += extent_bytes(codec, capacities[i]);
        out[i] = &extent->base;
    }
    atomic_init(&shared->extents, count);
    return GS_OK;
}

typedef struct clearing {
    gs_extent **extents;
    int64_t pieces;
} clearing;

/* Kernels load whole panels, so lanes that hold no row must still be numbers. */
static void clear_codes(void *user, int64_t task, int worker) {
    (void)worker;
    const clearing *job = user;
    const gs_view *codes = &job->extents[task / job->pieces]->codes;
    int64_t piece = task % job->pieces, first = codes->shape[0] * piece / job->pieces;
    int64_t panels = codes->shape[0] * (piece + 1) / job->pieces - first;
    memset((char *)codes->data + first * codes->strides[0], 0,
           (size_t)(panels * codes->strides[0]));
}

gs_status gs_cpu_extents_create(const gs_call *call, const gs_codec *codec,
                                const int64_t *capacities, int64_t count, gs_extent **out,
                                gs_error *err) {
    int64_t total = 0, most_rows = INT64_MAX / 4 / extent_bytes(codec, GS_PANEL_ROWS);
    for (int64_t i = 0; i < count; i++)
        if (capacities[i] > most_rows ||
            !gs_checked_add(total, extent_bytes(codec, capacities[i]), &total))
            return gs_fail(err, GS_ERR_NOMEM, "out of memory for %" PRId64 " rows", capacities[i]);

    bool large = total >= SMALLEST_SLAB, share = large && total / count >= SMALLEST_MEAN_SHARE;
    for (int64_t made = 0, step = share ? count : 1; made < count; made += step) {
        int64_t bytes = share ? total : extent_bytes(codec, capacities[made]);
        gs_status status = fill_slab(codec, capacities + made, step, bytes, out + made, err);
        if (status == GS_OK) continue;
        while (made--)
            gs_cpu_extent_free(call->context, out[made]);
        return status;
    }
    int threads = large ? call->threads : 1;
    clearing job = {out, count < threads ? threads : 1};
    gs_pool_run(threads, count * job.pieces, clear_codes, &job);
    return GS_OK;
}

/* Returns an extent's pages to the system while the rest of its slab lives on. */
static void drop_pages(const gs_extent *extent) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = extent->bytes - sizeof(cpu_extent);
    size_t lead = (page - (uintptr_t)extent->codes.data % page) % page;
    if (bytes < lead + page) return;
    char *first = (char *)extent->codes.data + lead;
    madvise(first, (bytes - lead) / page * page, MADV_DONTNEED);
}

void gs_cpu_extent_free(gs_context *context, gs_extent *extent) {
    (void)context;
    slab *shared = extent ? ((cpu_extent *)extent)->slab : NULL;
    if (shared && atomic_load(&shared->extents) > 1) drop_pages(extent);
    if (shared && atomic_fetch_sub(&shared->extents, 1) == 1) gs_release(shared);
    gs_release(extent);
}

gs_status gs_cpu_extent_borrow(const gs_codec *codec, int64_t rows, const void *values,
                               const int64_t *ids, const void *codes, gs_extent **out,
                               gs_error *err) {
    cpu_extent *extent = gs_alloc(1, sizeof *extent);
    if (!extent) return gs_fail_nomem(err, "an extent");
    *extent =
        (cpu_extent){describe(codec, rows, (void *)values, (int64_t *)ids, (void *)codes), NULL};
    extent->base.codes.read_only = true;
    extent->base.rows.read_only = codec->format.storage != GS_I8;
    *out = &extent->base;
    return GS_OK;
}
