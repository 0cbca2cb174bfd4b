/* Matrix products by cuBLAS. */
#ifndef GS_GPU_GEMM_H
#define GS_GPU_GEMM_H

#include "gpu/catalog.h"

namespace gs::gpu {

/* c = a b, for views on the card that BLAS can address: f16 into f32, or all f32, or all f64. */
void multiply(Session &session, gs_view a, gs_view b, gs_view c);

/* Fills the scores of a pass in which every query meets the same rows: a GEMM for each segment. */
void multiply_window(Session &session, const Pass &pass, const Catalog &catalog);

/* The visitors of one list in a pass. */
struct Crowd {
    int list; /* its place in the catalog */
    int visitors;
};

/* Fills the scores of a pass with probes, by batched GEMMs over tiles of tile_queries visitors.
 * groups and crowds correspond, and each group has room for its visitors in whole tiles. */
void multiply_groups(Session &session, const Pass &pass, const Catalog &catalog,
                     const HostArray<Group> &groups, const HostArray<Crowd> &crowds,
                     int tile_queries);

} // namespace gs::gpu
#endif
