/* Views to and from DLPack's DLTensor, with no copy.
 *
 * This header includes <dlpack/dlpack.h> unless a copy of it came first, and is not part of
 * gsearch.h. */
#ifndef GSEARCH_DLPACK_H
#define GSEARCH_DLPACK_H

#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif
#include <gsearch/view.h>

GS_BEGIN_DECLS

/* Pinned memory counts as the host's, and managed memory as its card's. A DLTensor has no read-only
 * mark: apply gs_view_read_only where its owner gave one.
 * Errors: GS_ERR_UNSUPPORTED for a dtype, device or rank that a view cannot hold. */
GS_API GS_NODISCARD gs_status gs_view_from_dlpack(const DLTensor *tensor, gs_view *out,
                                                  gs_error *err);
/* out's shape and strides point into *view, which must outlive it. The caller passes on
 * view->read_only. */
GS_API GS_NODISCARD gs_status gs_view_to_dlpack(gs_view *view, DLTensor *out, gs_error *err);

GS_END_DECLS
#endif
