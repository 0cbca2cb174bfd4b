/* Writing an input's rows, or an index, in any format. Part of the static library gs_formats.
 *
 * The path "-" is standard output. A file is replaced atomically, and is gzipped if its name ends
 * in ".gz". */
#ifndef GS_FORMATS_OUTPUT_H
#define GS_FORMATS_OUTPUT_H

#include "formats/formats.h"
#include "formats/input.h"
#include <gsearch/io_faiss.h>

/* format is that of a vector file. Whatever it has no place for is reported as the input's note. */
GS_NODISCARD gs_status gs_output_write_rows(gs_input *input, const char *path,
                                            const gs_file_format *format, gs_error *err);
/* Writes FAISS's format if faiss is given, and otherwise ours. It may free the index as it goes,
 * and then clears the pointer. */
GS_NODISCARD gs_status gs_output_write_index(gs_index **index, const char *path,
                                             const gs_faiss_export_options *faiss,
                                             gs_progress progress, gs_error *err);

#endif
