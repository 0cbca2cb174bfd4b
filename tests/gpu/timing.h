/* Timing calls that are complete on return. */
#ifndef GS_TESTS_GPU_TIMING_H
#define GS_TESTS_GPU_TIMING_H

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <gsearch/status.h>
#include <vector>

inline gs_error last_error;

/* For a call that was given &last_error. */
inline void must(gs_status status) {
    if (status == GS_OK) return;
    fprintf(stderr, "%s\n", last_error.message);
    exit(1);
}

template <class Work> double milliseconds_of(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
}

/* After one run to warm up. */
template <class Work> double median_milliseconds(size_t runs, Work work) {
    work();
    std::vector<double> times(runs);
    for (double &time : times)
        time = milliseconds_of(work);
    std::sort(times.begin(), times.end());
    return times[runs / 2];
}

#endif
