/* Checking ids that came from a file. */
#include "index/id_check.h"

#include "base/alloc.h"
#include "index/id_map.h"

/* Ids that are dense, as most are, need no more than a bitmap to show that none repeats. */
gs_status gs_layout_check_ids(const gs_layout *layout, int64_t largest, gs_error *err) {
    int64_t distinct = 0;
    bool dense = largest / 64 < layout->rows;
    uint64_t *seen = gs_alloc_zeroed(dense ? largest / 64 + 1 : 0, sizeof *seen);
    if (!seen) return gs_fail_nomem(err, "checking ids");
    gs_status status = GS_OK;
    for (int64_t l = 0; l < layout->list_count; l++) {
        for (int64_t b = 0; b < layout->lists[l].count; b++) {
            const gs_segment *segment = &layout->lists[l].segments[b];
            for (int64_t row = 0; status == GS_OK && row < segment->rows; row++) {
                int64_t id = segment->extent->ids[row];
                if (id < 0 || id > largest) {
                    status = gs_fail(err, GS_ERR_FORMAT,
                                     "ids: got %" PRId64 ", expected 0 to %" PRId64, id, largest);
                } else if (dense) {
                    distinct += !(seen[id / 64] >> id % 64 & 1);
                    seen[id / 64] |= UINT64_C(1) << id % 64;
                }
            }
        }
    }
    gs_release(seen);
    gs_id_map *map = NULL;
    if (status == GS_OK && !dense) status = gs_id_map_create(layout, &map, err);
    if (map) distinct = gs_id_map_count(map);
    gs_id_map_free(map);
    if (status != GS_OK || distinct == layout->rows) return status;
    return gs_fail(err, GS_ERR_FORMAT, "ids: %" PRId64 " of them repeat", layout->rows - distinct);
}
