/* An atomic file as a gs_writer. */
#ifndef GS_IO_FILE_WRITER_H
#define GS_IO_FILE_WRITER_H

#include "base/atomic_file.h"
#include <gsearch/index_file.h>

static inline gs_status gs_file_writer_write(void *file, const void *data, size_t bytes,
                                             gs_error *err) {
    return gs_atomic_file_write(file, data, bytes, err);
}

static inline gs_writer gs_file_writer(gs_atomic_file *file) {
    return (gs_writer){gs_file_writer_write, file};
}

#endif
