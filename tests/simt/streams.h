/* Queues of device work. Work runs only when the host waits for it, and only the work that the wait
 * depends on, so a missing wait gives wrong results. The caller holds the emulator's lock. */
#ifndef SIMT_STREAMS_H
#define SIMT_STREAMS_H

#include <cuda_runtime.h>

namespace simt {

/* This thread's device: 0 until it chooses one. */
int current_device();

/* Fails for a stream that is unknown or on another device than the current one. */
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
cudaError_t wait_for(cudaStream_t stream);
void wait_for_all();

} // namespace simt
#endif
