/* Keeps our private copy of OpenBLAS on the calling thread.
 *
 * As it loads, OpenBLAS starts a worker for each core unless these counts are already set. This
 * file is linked only beside the private copy, so a host program's OpenBLAS is never touched. */

extern int blas_cpu_number, blas_num_threads;

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"
#endif

/* OpenBLAS's own constructor takes 101, the first priority that is not reserved. */
__attribute__((constructor(100))) static void use_one_thread(void) {
    blas_cpu_number = 1;
    blas_num_threads = 1;
}
