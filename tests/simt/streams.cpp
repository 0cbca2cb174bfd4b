/* Streams and events. */
#include "tests/simt/streams.h"
#include "base/float_mode.h"
#include "tests/simt/control.h"
#include "tests/simt/heap.h"
#include <deque>
#include <list>

struct SimtStream {
    int device;
    bool is_blocking;
    bool is_destroyed = false; /* kept, as events may still name it */
    std::deque<std::function<void()>> queue = {};
    size_t done = 0;

    size_t end() const { return done + queue.size(); }

    void run_to(size_t position) {
        while (done < position) {
            queue.front()();
            queue.pop_front();
            done++;
        }
    }
};

struct SimtEvent {
    SimtStream *stream = nullptr;
    size_t position = 0;
};

namespace simt {
namespace {

/* Each device's legacy stream comes first, then its per-thread one, which all threads share. */
std::list<SimtStream> &streams() {
    static auto *const all = [] {
        auto *made = new std::list<SimtStream>;
        for (int i = 0; i < 2 * kDevices; i++)
            made->push_back({i / 2, true});
        return made;
    }();
    return *all;
}

SimtStream &built_in(int device, bool per_thread) {
    return *std::next(streams().begin(), 2 * device + per_thread);
}

SimtStream *resolve(cudaStream_t handle) {
    const auto number = reinterpret_cast<uintptr_t>(handle);
    if (number <= 2) return &built_in(current_device(), number == 2);
    for (SimtStream &stream : streams())
        if (&stream == handle && !stream.is_destroyed) return handle;
    return nullptr;
}

void follow(SimtStream &stream, SimtEvent event) {
    if (event.stream && event.stream != &stream && event.stream->done < event.position)
        stream.queue.emplace_back([event] { event.stream->run_to(event.position); });
}

/* The legacy stream and the blocking ones wait for each other. */
void follow_implicitly(SimtStream &stream) {
    SimtStream &legacy = built_in(stream.device, false);
    if (stream.is_blocking) follow(stream, {&legacy, legacy.end()});
    if (&stream != &legacy) return;
    for (SimtStream &other : streams())
        if (other.is_blocking && other.device == stream.device)
            follow(stream, {&other, other.end()});
}

void run(SimtEvent event) {
    if (!event.stream || event.stream->done >= event.position) return;
    const gs_float_mode mode = gs_float_mode_enter();
    heap::open();
    event.stream->run_to(event.position);
    heap::close();
    gs_float_mode_leave(mode);
}

} // namespace

cudaError_t enqueue(cudaStream_t handle, std::function<void()> work) {
    SimtStream *stream = resolve(handle);
    if (!stream || stream->device != current_device()) return cudaErrorInvalidResourceHandle;
    follow_implicitly(*stream);
    stream->queue.push_back(std::move(work));
    /* A side stream that is too early is as wrong as one that is too late. */
    if (!stream->is_blocking && random_bits() % 2) run({stream, stream->end()});
    return cudaSuccess;
}

cudaError_t wait_for(cudaStream_t handle) {
    SimtStream *stream = resolve(handle);
    if (!stream) return cudaErrorInvalidResourceHandle;
    if (stream == &built_in(stream->device, false)) follow_implicitly(*stream);
    run({stream, stream->end()});
    return cudaSuccess;
}

void wait_for_all() {
    for (SimtStream &stream : streams())
        run({&stream, stream.end()});
}

} // namespace simt

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    SIMT_FALLIBLE;
    simt::streams().push_back({simt::current_device(), flags != cudaStreamNonBlocking});
    *stream = &simt::streams().back();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    SIMT_LOCK;
    const cudaError_t error = simt::wait_for(stream);
    if (error == cudaSuccess) stream->is_destroyed = true;
    return error;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    SIMT_LOCK;
    simt::control().waits++;
    const cudaError_t error = simt::wait_for(stream);
    return error ? error : simt::injected();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
    SIMT_FALLIBLE;
    SimtStream *stream = simt::resolve(handle);
    if (!stream) return cudaErrorInvalidResourceHandle;
    simt::follow(*stream, *event);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    SIMT_FALLIBLE;
    *event = new SimtEvent;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
    SIMT_FALLIBLE;
    SimtStream *stream = simt::resolve(handle);
    if (!stream) return cudaErrorInvalidResourceHandle;
    simt::follow_implicitly(*stream);
    *event = {stream, stream->end()};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    SIMT_LOCK;
    simt::control().waits++;
    simt::run(*event);
    return simt::injected();
}
