/* What an input offers to the reader of each format. */
#include "formats/read/source.h"

#include "base/alloc.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *gs_input_attach(gs_input *input, const gs_source *source, gs_error *err) {
    input->state = gs_alloc_zeroed(1, source->state_bytes);
    input->source = source;
    if (!input->state) (void)gs_fail_nomem(err, "a reader");
    return input->state;
}

void gs_input_note(gs_input *input, const char *format, ...) {
    if (!input->options.note) return;
    char text[512], whole[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    snprintf(whole, sizeof whole, "%s: %s", input->info.name, text);
    if (!input->opening || gs_buffer_append(&input->notes, whole, strlen(whole) + 1, NULL) != GS_OK)
        input->options.note(input->options.note_user, whole);
}

void gs_input_drop_pages(gs_input *input) {
    gs_mapping_drop(&input->stream->mapping, 0, SIZE_MAX);
    gs_mapping_drop(&input->all.mapping, 0, SIZE_MAX);
}

void gs_input_expect_passes(gs_input *input) {
    gs_mapping_expect_order(&input->stream->mapping);
    gs_mapping_expect_order(&input->all.mapping);
}

void gs_input_discard(gs_input *input, int64_t count) {
    size_t row_bytes = (size_t)input->info.dim * gs_dtype_size(input->info.dtype);
    gs_row_store_discard_values(&input->all, (size_t)count * row_bytes);
}
