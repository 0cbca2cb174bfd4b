/* What only the emulator can show: every call failing in turn, and what a scan costs the card. */
#include "base/alloc.h"
#include "tests/gpu/fixture.h"
#include "tests/simt/control.h"
#include <cinttypes>
#include <utility>

using namespace fixture;
using simt::control;

/* Probes, masks, two streams and a fallback, in few rows. */
static Case busy_case(int64_t probes) {
    Case spec;
    spec.dim = 4;
    spec.rows = 40;
    spec.k = 1;
    spec.queries = 6;
    spec.lists = 2;
    spec.segments_per_list = 1;
    spec.probes = probes;
    spec.hidden = 0.1;
    spec.shape = Shape::duplicates;
    spec.scratch_bytes = probes ? 0 : 8192;
    return spec;
}

/* arm(n) plans a failure, and has_fired() calls it off. Each step gives an error or the right
 * answer, and nothing leaks. */
template <class Arm, class HasFired> static void fail_in_turn(Arm arm, HasFired has_fired) {
    const std::pair<int64_t, unsigned> ways[] = {
        {0, GS_PATH_CUBLAS}, {2, GS_PATH_CUBLAS}, {2, GS_PATH_FUSED}, {0, GS_PATH_DIRECT}};
    for (const auto &[probes, path] : ways) {
        const Case spec = busy_case(probes);
        const Answer expected = answer_of(on_cpu(), spec);
        const gs_call card = on_card();
        const OnlyPaths only(card, path);
        const size_t device_bytes = control().live_bytes;
        const int64_t host_blocks = gs_alloc_live_blocks();
        int64_t errors = 0, turn = 0;
        for (bool fired = true; fired; turn++) {
            trial_note("%" PRId64 " probes, path %u, failure %" PRId64, probes, path, turn);
            {
                Stored stored(card, spec);
                Answer found, within;
                gs_error err = {};
                arm(turn);
                gs_status status = stored.build(&err);
                const bool is_built = status == GS_OK;
                if (is_built) status = stored.scan(found, &err);
                const bool has_scanned = status == GS_OK;
                if (has_scanned) status = stored.scan_range(0, 1000, within, &err);
                fired = has_fired();
                errors += status != GS_OK;
                EXPECT(status == GS_OK || (err.status == status && err.message[0]));
                if (is_built && !has_scanned) EXPECT_OK(stored.scan(found, &check::error));
                EXPECT(!is_built || found == expected);
            }
            EXPECT(control().live_bytes == device_bytes && gs_alloc_live_blocks() == host_blocks);
        }
        /* A few failures come after a call has its result, while it frees memory. */
        EXPECT(errors > 20 && errors >= turn - 6);
    }
}

TEST(failure_of_each_cuda_call) {
    fail_in_turn([](int64_t turn) { control().calls_until_failure = turn; },
                 [] { return std::exchange(control().calls_until_failure, -1) < 0; });
}

TEST(failure_of_each_host_allocation) {
    fail_in_turn(gs_alloc_fail_after, [] {
        gs_alloc_fail_after(-1);
        return gs_alloc_has_failed();
    });
}

TEST(failure_that_is_fatal_marks_the_card) {
    gs_call call = on_card();
    EXPECT_OK(backend_of(call).open(0, &call.context, &check::error));
    control().injected_error = cudaErrorIllegalAddress;
    control().calls_until_failure = 0;
    void *memory;
    gs_error err;
    EXPECT(backend_of(call).alloc(call.context, 16, &memory, &err) == GS_ERR_DEVICE);
    control().injected_error = cudaErrorUnknown;
    EXPECT(backend_of(call).alloc(call.context, 16, &memory, &err) == GS_ERR_DEVICE);
    EXPECT(strstr(err.message, "failed earlier (an illegal memory access"));
    backend_of(call).close(call.context);
}

TEST(memory_that_runs_short_slows_a_scan_and_then_refuses_it) {
    Case spec;
    spec.rows = 4000;
    spec.queries = 100;
    spec.k = 1;
    spec.dim = 4;
    const Answer expected = answer_of(on_cpu(), spec);
    Stored stored(on_card(), spec);
    EXPECT_OK(stored.build(&check::error));
    Answer found;
    gs_error err;
    control().memory_limit = control().live_bytes + 1000;
    EXPECT(stored.scan(found, &err) == GS_ERR_NOMEM && strstr(err.message, "out of device memory"));
    EXPECT(Stored(on_card(), spec).build(&err) == GS_ERR_NOMEM);
    control().memory_limit += 1 << 20;
    EXPECT_OK(stored.scan(found, &check::error));
    control().memory_limit = simt::kDeviceBytes;
    EXPECT(found == expected);
}

static size_t scratch_used(Stored &stored, size_t cap) {
    const size_t held = control().peak_bytes = control().live_bytes;
    stored.call.scratch_bytes = cap;
    Answer found;
    EXPECT_OK(stored.scan(found, &check::error));
    return control().peak_bytes - held;
}

TEST(memory_stays_under_the_scratch_cap) {
    constexpr size_t kCap = 200000;
    Case spec;
    spec.rows = 4000;
    spec.dim = 16;
    spec.queries = 20;
    spec.lists = 8;
    for (int64_t probes : {0, 5})
        for (int64_t k : {1, 200}) {
            spec.probes = probes;
            spec.k = k;
            trial_note("%" PRId64 " probes, k %" PRId64, probes, k);
            Stored stored(on_card(), spec);
            EXPECT_OK(stored.build(&check::error));
            for (unsigned path : {GS_PATH_CUBLAS, GS_PATH_FUSED, GS_PATH_DIRECT}) {
                if (k == 200 && path != GS_PATH_CUBLAS) continue;
                const OnlyPaths only(stored.call, path);
                EXPECT(scratch_used(stored, kCap) <= kCap);
                EXPECT(scratch_used(stored, 8 * kCap) > kCap);
            }
        }
}

struct Cost {
    int64_t launches, gemms, batched_gemms, waits;
};

static Cost cost_of(const Case &spec) {
    Stored stored(on_card(), spec);
    EXPECT_OK(stored.build(&check::error));
    const OnlyPaths only(stored.call, GS_PATH_CUBLAS);
    simt::Control &c = control();
    c.launches = c.gemms = c.batched_gemms = c.waits = 0;
    Answer found;
    EXPECT_OK(stored.scan(found, &check::error));
    return {c.launches, c.gemms, c.batched_gemms, c.waits};
}

TEST(cost_of_cublas_in_launches_does_not_grow_with_the_batch) {
    Case spec;
    spec.lists = 4;
    spec.segments_per_list = 1;
    spec.k = 1;
    for (int64_t probes : {0, 3})
        for (int64_t queries : {1, 20, 200}) {
            spec.probes = probes;
            spec.queries = queries;
            const Cost cost = cost_of(spec);
            EXPECT(cost.launches <= 6 && cost.waits == 1 && cost.batched_gemms <= 5);
            EXPECT(cost.gemms == (queries > 1 && !probes ? spec.lists : 0));
            EXPECT((cost.batched_gemms > 0) == (queries > 1 && probes));
        }
}

TEST(cost_of_a_generated_kernel_is_one_compilation) {
    const gs_call call = on_card(1); /* newer than NVRTC, so it takes PTX */
    const int unused = 0;
    const gs_launch_job job = {"extern \"C\" __global__ void gs_kernel(int) {}", 1, 32, &unused};
    const int64_t before = control().libraries_loaded;
    for (int round = 0; round < 3; round++)
        EXPECT_OK(backend_of(call).launch(&call, &job, &check::error));
    EXPECT(control().libraries_loaded == before + 1);
}
