/* Full rows that lie on the host, for an index that is larger than the card.
 *
 * They are in pinned memory, which under unified addressing has one address on the host and on
 * every card. So the kernels that score survivors read them across the bus with no change. */
#include "gpu/ops.h"
#include "gpu/runtime/session.h"
#include "gpu/store/store.h"

namespace gs::gpu {

gs_status op::has_room(gs_context *context, gs_row_format row_format, gs_card_rows rows, bool *out,
                       gs_error *err) {
    const Format format = format_of(row_format);
    Session session(context, err);
    size_t free_bytes = 0, total_bytes = 0;
    GS_CUDA(session, cudaMemGetInfo(&free_bytes, &total_bytes));
    auto code_bytes = [](Format of) {
        return double(Store::row_bytes(of)) + 4.0 * Store::bit_words(of);
    };
    double scratch = double(session.context.default_scratch_bytes);
    if (rows.listed) scratch = fmin(scratch, double(rows.listed) * code_bytes(format));
    const double needed = double(rows.stored) * double(op::row_bytes(row_format)) +
                          double(rows.coded) * code_bytes(format) +
                          double(rows.listed) * code_bytes(without_codes(format)) + scratch;
    *out = !session.context.keeps_rows_on_host && needed <= double(free_bytes);
    return session.result();
}

gs_status op::alloc_on_host(gs_context *context, size_t bytes, void **out, gs_error *err) {
    Session session(context, err);
    if (!session.ok()) return session.result();
    const cudaError_t error = cudaHostAlloc(out, bytes, cudaHostAllocMapped);
    if (error == cudaErrorMemoryAllocation)
        session.fail(GS_ERR_NOMEM,
                     "the rows do not fit the card, and the host cannot pin %zu more bytes of "
                     "memory for them",
                     bytes);
    session.check(error, "pinning host memory");
    return session.result();
}

void op::release_on_host(gs_context *context, void *memory) {
    Session session(context, nullptr);
    if (memory) GS_CUDA(session, cudaFreeHost(memory));
}

} // namespace gs::gpu
