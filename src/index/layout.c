/* Where an index's rows are. */
#include "index/layout.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "cpu/cpu.h"

#define BYTES_A_LIST (sizeof(gs_list) + sizeof(gs_segment_list) + sizeof(int64_t))
#define BYTES_A_BLOCK (sizeof(gs_segment) + sizeof(gs_list_block))

bool gs_layout_allocate(gs_layout *layout, int64_t count) {
    layout->lists = gs_alloc_zeroed(count, BYTES_A_LIST);
    if (!layout->lists) return false;
    layout->scan_lists = (gs_segment_list *)(layout->lists + count);
    layout->sizes = (int64_t *)(layout->scan_lists + count);
    layout->list_count = count;
    return true;
}

bool gs_list_allocate(gs_list *list, int64_t count) {
    list->segments = gs_alloc(count, BYTES_A_BLOCK);
    if (list->segments) list->blocks = (gs_list_block *)(list->segments + count);
    return list->segments != NULL;
}

size_t gs_list_bytes(const gs_list *list) {
    size_t bytes = 0;
    for (int64_t b = 0; b < list->count; b++) {
        const gs_segment *segment = &list->segments[b];
        bytes += BYTES_A_BLOCK + segment->extent->bytes;
        if (segment->skip) bytes += (size_t)gs_mask_words(segment->extent->capacity) * 8;
    }
    return bytes;
}

void gs_segment_release(gs_context *context, gs_segment *segment) {
    context->backend->extent_free(context, segment->extent);
    gs_release((void *)segment->skip);
}

gs_status gs_layout_create(gs_context *context, gs_codecs codecs, gs_centroids *centroids,
                           gs_layout **out, gs_error *err) {
    gs_layout *layout = gs_alloc_zeroed(1, sizeof *layout);
    if (!layout || !gs_layout_allocate(layout, centroids ? centroids->count : 1)) {
        gs_release(layout);
        gs_centroids_free(context, centroids);
        if (codecs.device) context->backend->codec_free(context, codecs.device);
        gs_cpu_backend.codec_free(NULL, codecs.host);
        return gs_fail_nomem(err, "lists");
    }
    layout->context = context;
    layout->codec = codecs.device ? codecs.device : codecs.host;
    layout->host_codec = codecs.device ? codecs.host : NULL;
    layout->centroids = centroids;
    *out = layout;
    return GS_OK;
}

void gs_layout_free(gs_layout *layout) {
    if (!layout) return;
    for (int64_t l = 0; l < layout->list_count; l++) {
        gs_list *list = &layout->lists[l];
        for (int64_t b = 0; b < list->count; b++)
            gs_segment_release(layout->context, &list->segments[b]);
        gs_release(list->segments);
    }
    gs_release(layout->lists);
    gs_centroids_free(layout->context, layout->centroids);
    layout->context->backend->codec_free(layout->context, layout->codec);
    if (layout->host_codec) gs_cpu_backend.codec_free(NULL, layout->host_codec);
    gs_release(layout);
}

gs_status gs_layout_attach(gs_layout *layout, int64_t number, gs_extent *extent, int64_t rows,
                           gs_error *err) {
    gs_list *list = &layout->lists[number], grown = *list;
    if (!gs_list_allocate(&grown, list->count + 1)) {
        layout->context->backend->extent_free(layout->context, extent);
        return gs_fail_nomem(err, "lists");
    }
    for (int64_t b = 0; b < list->count; b++) {
        grown.segments[b] = list->segments[b];
        grown.blocks[b] = list->blocks[b];
    }
    grown.segments[grown.count] = (gs_segment){.extent = extent, .rows = rows};
    grown.blocks[grown.count++] = (gs_list_block){.first = grown.next_serial};
    grown.next_serial += extent->capacity;
    gs_release(list->segments);
    *list = grown;
    layout->scan_lists[number] = (gs_segment_list){list->segments, list->count};
    layout->sizes[number] += rows;
    layout->rows += rows;
    layout->list_bytes += BYTES_A_BLOCK + extent->bytes;
    return GS_OK;
}

size_t gs_layout_bytes(const gs_layout *layout) {
    const gs_centroids *centroids = layout->centroids;
    return sizeof *layout + (size_t)layout->list_count * BYTES_A_LIST + layout->list_bytes +
           layout->codec->bytes + (layout->host_codec ? layout->host_codec->bytes : 0) +
           (centroids ? centroids->codec->bytes + centroids->extent->bytes : 0);
}
