/* Running a program on a device that takes it as a generated kernel. */
#include "base/alloc.h"
#include "base/arith.h"
#include "base/error.h"
#include "expr/cuda/source.h"
#include "tensor/call.h"
#include <string.h>

#define WARPS_PER_BLOCK (GS_KERNEL_THREADS / 32)
/* A few times what the largest card holds at once. More would only wait their turn. */
#define MAX_WARPS 32768
/* The default cap on the rows of local buffers that the warps hold between them. */
#define LOCAL_BYTES ((size_t)64 << 20)

typedef struct launch {
    const gs_call *call;
    const gs_program *program;
    int64_t warps;    /* the most in one launch */
    char *scratch;    /* on the device: the fault, then each buffer that is ours to hold */
    void **addresses; /* of each buffer */
    gs_kernel kernel;
    void *words; /* on the device, if the parameter cannot hold them */
} launch;

static gs_view on_device(const launch *l, void *data, gs_dtype dtype, int64_t count) {
    return gs_view_on(gs_view_vector(data, dtype, count), l->call->context->device);
}

static gs_status upload(const launch *l, void *from, void *to, gs_dtype dtype, int64_t count,
                        gs_error *err) {
    if (count == 0) return GS_OK;
    return l->call->context->backend->copy(l->call, gs_view_vector(from, dtype, count),
                                           on_device(l, to, dtype, count), err);
}

static int64_t held_bytes(const launch *l, const gs_program_buffer *buffer) {
    if (!buffer->is_temporary && !buffer->needs_upload) return 0;
    int64_t rows = buffer->is_local ? gs_min(buffer->rows, l->warps) : buffer->rows;
    return gs_round_up(rows * buffer->row_elements * (int64_t)gs_dtype_size(buffer->dtype), 64);
}

static gs_status place_buffers(launch *l, gs_error *err) {
    const gs_program *program = l->program;
    int64_t row_bytes = 1, bytes = 64;
    for (int b = 0; b < program->buffer_count; b++)
        if (program->buffers[b].is_local)
            row_bytes += program->buffers[b].row_elements *
                         (int64_t)gs_dtype_size(program->buffers[b].dtype);
    size_t budget = l->call->scratch_bytes ? l->call->scratch_bytes : LOCAL_BYTES;
    l->warps = WARPS_PER_BLOCK * gs_clamp((int64_t)(budget / (size_t)row_bytes / WARPS_PER_BLOCK),
                                          1, MAX_WARPS / WARPS_PER_BLOCK);
    for (int b = 0; b < program->buffer_count; b++)
        bytes += held_bytes(l, &program->buffers[b]);

    gs_context *context = l->call->context;
    void *scratch = NULL;
    gs_status status = context->backend->alloc(context, (size_t)bytes, &scratch, err);
    l->scratch = scratch;
    bytes = 64;
    for (int b = 0; b < program->buffer_count && status == GS_OK; b++) {
        const gs_program_buffer *buffer = &program->buffers[b];
        bool is_held = buffer->is_temporary || buffer->needs_upload;
        l->addresses[b] = is_held ? l->scratch + bytes : buffer->data;
        bytes += held_bytes(l, buffer);
        if (buffer->needs_upload)
            status = upload(l, buffer->data, l->addresses[b], buffer->dtype,
                            buffer->rows * buffer->row_elements, err);
    }
    return status;
}

static gs_status launch_pass(const launch *l, int first, gs_error *err) {
    const gs_backend *backend = l->call->context->backend;
    const gs_stage *stage = &l->program->stages[first];
    if (stage->kind == GS_STAGE_MATMUL) {
        gs_view matrices[3];
        gs_stage_matrices(l->program, stage, l->addresses, matrices);
        for (int i = 0; i < 3; i++)
            matrices[i].device = l->call->context->device;
        return backend->matmul(l->call, matrices[0], matrices[1], matrices[2], err);
    }
    int64_t params[1 + GS_KERNEL_MAX_INLINE_WORDS] = {first, (int64_t)(uintptr_t)l->words};
    size_t words = l->words ? 1 : (size_t)l->kernel.word_count;
    if (!l->words) memcpy(params + 1, l->kernel.words, words * sizeof *params);
    int64_t warps = gs_min(l->kernel.warps[first], stage->pass_count > 1 ? l->warps : MAX_WARPS);
    gs_launch_job job = {l->kernel.source.data, gs_ceil_div(warps, WARPS_PER_BLOCK),
                         GS_KERNEL_THREADS, params};
    return backend->launch(l->call, &job, err);
}

static gs_status launch_passes(launch *l, gs_error *err) {
    const gs_program *program = l->program;
    gs_context *context = l->call->context;
    const bool can_fault = gs_program_can_fault(program);

    int32_t fault = 0;
    gs_status status = upload(l, &fault, l->scratch, GS_I32, can_fault, err);
    if (status == GS_OK && l->kernel.word_count > GS_KERNEL_MAX_INLINE_WORDS) {
        status = context->backend->alloc(context, (size_t)l->kernel.word_count * 8, &l->words, err);
        if (status == GS_OK)
            status = upload(l, l->kernel.words, l->words, GS_I64, l->kernel.word_count, err);
    }
    for (int i = 0; i < program->stage_count && status == GS_OK; i += program->stages[i].pass_count)
        status = launch_pass(l, i, err);
    if (status == GS_OK && can_fault)
        status = context->backend->copy(l->call, on_device(l, l->scratch, GS_I32, 1),
                                        gs_view_vector(&fault, GS_I32, 1), err);
    return status == GS_OK && fault ? gs_program_fault(program, fault - 1, err) : status;
}

gs_status gs_call_run(const gs_call *call, const gs_program *program, gs_error *err) {
    gs_context *context = call->context;
    if (program->stage_count == 0) return GS_OK;
    if (context->backend->run) return context->backend->run(call, program, err);

    launch l = {.call = call,
                .program = program,
                .addresses = gs_alloc(program->buffer_count, sizeof *l.addresses)};
    gs_status status = l.addresses ? place_buffers(&l, err) : gs_fail_nomem(err, "a launch");
    if (status == GS_OK) status = gs_kernel_print(program, l.addresses, l.scratch, &l.kernel, err);
    if (status == GS_OK) status = launch_passes(&l, err);
    context->backend->release(context, l.words);
    context->backend->release(context, l.scratch);
    gs_kernel_release(&l.kernel);
    gs_free(l.addresses);
    return status;
}
