/* How option structs start out.
 *
 * Each begins with struct_size, so that later releases can add fields at its end without breaking
 * a compiled program. Zero is the default of every other field. */
#ifndef GSEARCH_OPTIONS_H
#define GSEARCH_OPTIONS_H

/* clang-format off */
#ifdef __cplusplus
#define GS_OPTIONS_INIT(type) ([] { type o{}; o.struct_size = sizeof o; return o; }())
#else
#define GS_OPTIONS_INIT(type) { .struct_size = sizeof(type) }
#endif
/* clang-format on */

#endif
