/* Reading option structs that were compiled against any release. */
#ifndef GS_BASE_OPTIONS_H
#define GS_BASE_OPTIONS_H

#include <gsearch/status.h>
#include <stddef.h>

GS_BEGIN_DECLS

/* Fills out, of size bytes, from given, which may be NULL. Fields that the caller's release lacks
 * become zero. Fields that this release lacks must be zero. */
GS_NODISCARD gs_status gs_options_read(const void *given, void *out, size_t size, gs_error *err);

/* Copies as much of value, of size bytes, as the caller's struct has room for. */
GS_NODISCARD gs_status gs_options_write(const void *value, size_t size, void *out, gs_error *err);

GS_END_DECLS
#endif
