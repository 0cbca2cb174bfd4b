/* Moving one run of elements, which is the inner loop of every strided operation. */
#ifndef GS_CPU_OPS_RUNS_H
#define GS_CPU_OPS_RUNS_H

#include <gsearch/view.h>

/* Elements at a fixed stride. */
typedef struct gs_run {
    void *data;
    gs_dtype dtype;
    int64_t stride;
} gs_run;

/* Copies count elements, converting as view/convert.h defines. The runs do not overlap. */
void gs_run_copy(gs_run src, gs_run dst, int64_t count);

#endif
