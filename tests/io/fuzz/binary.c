/* Fuzzes the readers of .npy and the other binary vector formats. */
#include "io/values.h"
#include <gsearch/io.h>
#include <stdlib.h>

/* Copying a view reads all of it, which the sanitizer watches. */
static void read_all(gs_view view) {
    gs_buffer copy = {0};
    if (!gs_view_is_given(view)) return;
    if (gs_view_check(view, "view", NULL) != GS_OK ||
        gs_values_convert(view, view.dtype, 0, "view", 0, &copy, NULL) != GS_OK)
        abort();
    gs_buffer_release(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int i = 0; i < 2 * (GS_FORMAT_NPY + 1); i++) {
        gs_vector_file_options options = {
            .struct_size = sizeof options, .format = (gs_vector_format)(i / 2), .max_rows = i % 2};
        gs_vector_file *file;
        gs_status status = gs_vector_file_open_memory(data, size, &options, &file, NULL);
        if (status == GS_ERR_NOMEM) abort();
        read_all(gs_vector_file_get_rows(file));
        read_all(gs_vector_file_get_distances(file));
        gs_vector_file_free(file);
    }
    return 0;
}
