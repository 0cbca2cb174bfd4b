/* The CUDA back end's table, and its entries. backend/backend.h says what each does.
 *
 * Every entry opens a Session (runtime/), which lends it streams and scratch memory and keeps its
 * first failure. store/ lays out segments. A scan enters at scan/scan.cpp, which screens the
 * rows by their int8 codes (scan/int8_scan.cpp) or their FP16 ones (scan/list_scan.cpp). The few
 * that survive are scored exactly. jit/ compiles the kernels of expressions. */
#ifndef GS_GPU_OPS_H
#define GS_GPU_OPS_H

#include "backend/backend.h"
#include <type_traits>

namespace gs::gpu {

extern const gs_backend backend;

namespace op {

#define GS_DECLARE_OP(name) std::remove_pointer_t<decltype(gs_backend::name)> name
GS_DECLARE_OP(open);
GS_DECLARE_OP(close);
GS_DECLARE_OP(describe);
GS_DECLARE_OP(alloc);
GS_DECLARE_OP(alloc_lasting);
GS_DECLARE_OP(release);
GS_DECLARE_OP(release_lent);
GS_DECLARE_OP(trim);
GS_DECLARE_OP(has_room);
GS_DECLARE_OP(keep_only_bit_codes);
GS_DECLARE_OP(alloc_on_host);
GS_DECLARE_OP(release_on_host);
GS_DECLARE_OP(copy);
GS_DECLARE_OP(validate_and_round);
GS_DECLARE_OP(pick);
GS_DECLARE_OP(attach);
GS_DECLARE_OP(row_bytes);
GS_DECLARE_OP(segments_create);
GS_DECLARE_OP(segment_free);
GS_DECLARE_OP(write);
GS_DECLARE_OP(read);
GS_DECLARE_OP(scan);
GS_DECLARE_OP(lists_upload);
GS_DECLARE_OP(lists_free);
GS_DECLARE_OP(probe);
GS_DECLARE_OP(scan_nearest);
GS_DECLARE_OP(select);
GS_DECLARE_OP(matmul);
GS_DECLARE_OP(launch);
#undef GS_DECLARE_OP

} // namespace op
} // namespace gs::gpu
#endif
