/* The CUDA back end's table. */
#include "gpu/ops.h"
#include "backend/module.h"
#include "gpu/build/ops.h"

namespace gs::gpu {

static constexpr gs_backend make_table() {
    gs_backend table = {};
    table.abi_version = GS_BACKEND_ABI;
    table.open = op::open;
    table.close = op::close;
    table.describe = op::describe;
    table.alloc = op::alloc;
    table.alloc_lasting = op::alloc_lasting;
    table.release = op::release;
    table.release_lent = op::release_lent;
    table.trim = op::trim;
    table.has_room = op::has_room;
    table.keep_only_bit_codes = op::keep_only_bit_codes;
    table.alloc_on_host = op::alloc_on_host;
    table.release_on_host = op::release_on_host;
    table.copy = op::copy;
    table.validate_and_round = op::validate_and_round;
    table.pick = op::pick;
    table.attach = op::attach;
    table.row_bytes = op::row_bytes;
    table.segments_create = op::segments_create;
    table.segment_free = op::segment_free;
    table.write = op::write;
    table.read = op::read;
    table.scan = op::scan;
    table.lists_upload = op::lists_upload;
    table.lists_free = op::lists_free;
    table.probe = op::probe;
    table.scan_nearest = op::scan_nearest;
    table.select = op::select;
    table.matmul = op::matmul;
    table.launch = op::launch;
    table.build = &op::build;
    return table;
}

const gs_backend backend = make_table();

} // namespace gs::gpu
