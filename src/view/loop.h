/* The shortest nest of loops that walks several views in step. */
#ifndef GS_VIEW_LOOP_H
#define GS_VIEW_LOOP_H

#include <gsearch/view.h>

GS_BEGIN_DECLS

/* Rewrites count checked views of one size so that they pair up the same elements in the fewest
 * dimensions, at least 1. Dimensions of size 1 go, and a seam is merged if it is contiguous in
 * every view. With reorder, dimensions are first sorted so that views[0] walks its memory outside
 * in; without it, the row-major order of the elements is kept. */
void gs_views_merge(gs_view *views, int count, bool reorder);

GS_END_DECLS
#endif
