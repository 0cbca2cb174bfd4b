/* CUDA's device language, for the host compiler. */
#ifndef SIMT_DEVICE_H
#define SIMT_DEVICE_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Blocks run one at a time. */
#define __shared__ static

/* With CUDA's alignments, so that UBSan sees a misaligned wide load. */
#define SIMT_VECTORS(type, name)                                                                   \
    struct alignas(2 * sizeof(type)) name##2 {                                                     \
        type x, y;                                                                                 \
    };                                                                                             \
    struct alignas(sizeof(type) > 4 ? 16 : 4 * sizeof(type)) name##4 {                             \
        type x, y, z, w;                                                                           \
    };                                                                                             \
    inline name##2 make_##name##2(type x, type y) {                                                \
        return {x, y};                                                                             \
    }                                                                                              \
    inline name##4 make_##name##4(type x, type y, type z, type w) {                                \
        return {x, y, z, w};                                                                       \
    }
SIMT_VECTORS(float, float)
SIMT_VECTORS(double, double)
SIMT_VECTORS(int, int)
SIMT_VECTORS(unsigned, uint)
#undef SIMT_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x_size = 1, unsigned y_size = 1, unsigned z_size = 1) noexcept
        : x(x_size), y(y_size), z(z_size) {}
};

namespace simt {

/* An instruction that is made to give wrong sums, to see whether that is noticed. */
enum class Wrong { none, mma, dp4a, gemm };

/* What a running thread can see and do. A kernel compiled at run time is handed its address. */
struct Machine {
    dim3 thread, block, block_size, grid_size;
    /* Waits for the lanes in mask. Gives the value of lane source, or for kVote a ballot of all the
     * values. line tells the call sites apart. */
    uint64_t (*meet_warp)(unsigned mask, uint64_t value, int source, int line);
    /* Waits for the block, and counts the threads whose predicate holds. */
    int (*meet_block)(bool predicate, int line);
    void (*fault)(const char *format, ...);
    void *shared; /* the block's dynamic shared memory */
    size_t shared_bytes;
    Wrong wrong;
};

constexpr int kVote = -1;

#ifdef SIMT_RUN_TIME_KERNEL
static Machine *handed_machine;
#define SIMT_MACHINE (*simt::handed_machine)
#else
extern Machine machine __attribute__((visibility("hidden")));
#define SIMT_MACHINE simt::machine
#endif

inline int lane() {
    const Machine &m = SIMT_MACHINE;
    return int((m.thread.x + m.block_size.x * (m.thread.y + m.block_size.y * m.thread.z)) % 32);
}

template <class T> T shuffle(unsigned mask, T value, int source, int line) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = SIMT_MACHINE.meet_warp(mask, bits, source, line);
    memcpy(&value, &bits, sizeof value);
    return value;
}

} // namespace simt

#define threadIdx (SIMT_MACHINE.thread)
#define blockIdx (SIMT_MACHINE.block)
#define blockDim (SIMT_MACHINE.block_size)
#define gridDim (SIMT_MACHINE.grid_size)
#define SIMT_LINE int line = __builtin_LINE()

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32, SIMT_LINE) {
    return simt::shuffle(mask, value, (simt::lane() & -width) | (source & (width - 1)), line);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, SIMT_LINE) {
    const int lane = simt::lane(), source = lane ^ bits;
    return simt::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32, SIMT_LINE) {
    const int lane = simt::lane(), source = lane - int(by);
    return simt::shuffle(mask, value, source < (lane & -width) ? lane : source, line);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, SIMT_LINE) {
    return unsigned(SIMT_MACHINE.meet_warp(mask, predicate != 0, simt::kVote, line));
}

inline int __all_sync(unsigned mask, int predicate, SIMT_LINE) {
    return __ballot_sync(mask, predicate, line) == mask;
}

inline int __any_sync(unsigned mask, int predicate, SIMT_LINE) {
    return __ballot_sync(mask, predicate, line) != 0;
}

inline void __syncwarp(unsigned mask = 0xffffffffu, SIMT_LINE) {
    __ballot_sync(mask, 0, line);
}

inline int __syncthreads_or(int predicate, SIMT_LINE) {
    return SIMT_MACHINE.meet_block(predicate != 0, line) > 0;
}

inline void __syncthreads(SIMT_LINE) {
    __syncthreads_or(0, line);
}

template <class T> T __ldg(const T *address) {
    uintptr_t number = reinterpret_cast<uintptr_t>(address);
    __asm__("" : "+r"(number)); /* or the compiler would take the alignment on trust */
    if (number % sizeof(T)) SIMT_MACHINE.fault("a misaligned load of %zu bytes", sizeof(T));
    return *address;
}

template <class T> T __ldcs(const T *address) {
    return __ldg(address);
}

/* A thread gives way only where it meets others, so plain code is atomic. */
#define SIMT_ATOMIC(name, update)                                                                  \
    template <class T, class Value> T name(T *address, Value given) {                              \
        const T old = *address, value = T(given);                                                  \
        *address = (update);                                                                       \
        return old;                                                                                \
    }
SIMT_ATOMIC(atomicAdd, old + value)
SIMT_ATOMIC(atomicMin, value < old ? value : old)
SIMT_ATOMIC(atomicMax, value > old ? value : old)
SIMT_ATOMIC(atomicOr, old | value)
SIMT_ATOMIC(atomicExch, value)
#undef SIMT_ATOMIC

/* The build forbids contraction, so each of these rounds once. */
/* clang-format off */
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fsqrt_rn(float a) { return sqrtf(a); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(unsigned(bits)) : 32; }
/* clang-format on */

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return unsigned((uint64_t{high} << 32 | low) << by % 32 >> 32);
}

inline int __dp4a(int a, int b, int sum) {
    int product = 0;
    for (int shift = 0; shift < 32; shift += 8)
        product += int8_t(a >> shift) * int8_t(b >> shift);
    return SIMT_MACHINE.wrong == simt::Wrong::dp4a ? sum - product : sum + product;
}

#define SIMT_BIT_CAST(name, From, To)                                                              \
    inline To name(From value) {                                                                   \
        To result;                                                                                 \
        memcpy(&result, &value, sizeof result);                                                    \
        return result;                                                                             \
    }
SIMT_BIT_CAST(__float_as_uint, float, unsigned)
SIMT_BIT_CAST(__uint_as_float, unsigned, float)
SIMT_BIT_CAST(__float_as_int, float, int)
SIMT_BIT_CAST(__int_as_float, int, float)
SIMT_BIT_CAST(__double_as_longlong, double, long long)
SIMT_BIT_CAST(__longlong_as_double, long long, double)
#undef SIMT_BIT_CAST

#endif
