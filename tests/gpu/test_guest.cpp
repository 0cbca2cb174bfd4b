/* The back end beside a host program's own use of CUDA. */
#include "tests/gpu/fixture.h"
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace fixture;

/* The caller queues an upload of the queries and does not wait for it. */
static void expect_scan_follows(cudaStream_t uploader, cudaStream_t given) {
    Case spec;
    spec.rows = 100;
    const Answer expected = answer_of(on_cpu(), spec);
    Stored stored(on_card(), spec);
    EXPECT_OK(stored.build(&check::error));
    const size_t bytes = stored.queries.size() * sizeof(float);
    void *pinned = nullptr;
    EXPECT(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault) == cudaSuccess);
    memcpy(pinned, stored.queries.data(), bytes);
    const CardCopy queries(stored.call, stored.job.queries);
    stored.job.queries = queries.view;
    stored.call.stream = given;
    for (int round = 0; round < 6; round++) {
        EXPECT(cudaMemsetAsync(queries.view.data, 0, bytes, uploader) == cudaSuccess);
        EXPECT(cudaStreamSynchronize(uploader) == cudaSuccess);
        EXPECT(cudaMemcpyAsync(queries.view.data, pinned, bytes, cudaMemcpyHostToDevice,
                               uploader) == cudaSuccess);
        Answer found;
        EXPECT_OK(stored.scan(found, &check::error));
        EXPECT(found == expected);
    }
    EXPECT(cudaFreeHost(pinned) == cudaSuccess);
}

TEST(guest_follows_the_callers_stream) {
    cudaStream_t stream = nullptr;
    EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    expect_scan_follows(stream, stream);
    EXPECT(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST(guest_follows_the_default_stream) {
    expect_scan_follows(cudaStreamLegacy, nullptr);
    expect_scan_follows(cudaStreamLegacy, cudaStreamLegacy);
}

TEST(guest_restores_the_current_device) {
    int count = 0, device = -1;
    EXPECT(cudaGetDeviceCount(&count) == cudaSuccess);
    const int other = count > 1 ? 1 : 0;
    for (int ordinal : {0, other}) {
        EXPECT(cudaSetDevice(other - ordinal) == cudaSuccess);
        expect_same_as_cpu({}, ordinal);
        EXPECT(cudaGetDevice(&device) == cudaSuccess && device == other - ordinal);
    }
}

TEST(guest_refuses_host_memory_that_claims_to_be_on_the_card) {
    const gs_call call = on_card();
    float values[4] = {}, copy[4];
    gs_view claimed = gs_view_vector(values, GS_F32, 4);
    claimed.device = call.context->device;
    gs_error err;
    EXPECT(backend_of(call).copy(&call, claimed, gs_view_vector(copy, GS_F32, 4), &err) ==
           GS_ERR_INVALID);
    EXPECT(strstr(err.message, "is not CUDA memory"));
}

TEST(guest_fails_cleanly_in_a_forked_child) {
    Stored stored(on_card(), {});
    EXPECT_OK(stored.build(&check::error));
    const pid_t child = fork();
    if (child == 0) {
        Answer answer;
        gs_error err;
        const bool refused = stored.scan(answer, &err) == GS_ERR_DEVICE;
        stored.~Stored();
        _exit(refused && strstr(err.message, "after fork") ? 0 : 1);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    Answer answer;
    EXPECT_OK(stored.scan(answer, &check::error));
}
