/* Sixteen floats: one AVX-512 register, or else two of vec.h's vectors, with the same bits. */
#ifndef GS_CPU_KERNELS_WIDE_H
#define GS_CPU_KERNELS_WIDE_H

#include "cpu/kernels/vec.h"

#define GS_WIDE_LANES 16

#ifdef __AVX512F__
#include "cpu/kernels/wide_avx512.h"
#else
#include "cpu/kernels/wide_pair.h"
#endif

#endif
