/* Typed strided views, small enough to be built inside a kernel. */
#ifndef GS_GPU_KERNELS_VIEW_H
#define GS_GPU_KERNELS_VIEW_H

#include <cuda_runtime.h>
#include <gsearch/element.h>

namespace gs::gpu {

/* A gs_view whose type and rank are known when it compiles. Debug builds check every index. */
template <class T, int Rank> struct View {
    T *data;
    int64_t shape[Rank], strides[Rank];

    template <class... Index> GS_HOST_DEVICE T &operator()(Index... index) const {
        static_assert(sizeof...(Index) == Rank);
        int dim = 0;
        int64_t offset = 0;
        ((offset += step(dim++, index)), ...);
        return data[offset];
    }

    GS_HOST_DEVICE int64_t step(int dim, int64_t index) const {
        assert(index >= 0 && index < shape[dim]);
        return index * strides[dim];
    }
};

template <class T> GS_HOST_DEVICE View<T, 2> matrix(T *data, int64_t rows, int64_t columns) {
    return {data, {rows, columns}, {columns, 1}};
}

template <class T> View<T, 2> matrix(gs_view view) {
    assert(view.rank == 2 && gs_element_size(view.dtype) == sizeof(T));
    return {static_cast<T *>(view.data),
            {view.shape[0], view.shape[1]},
            {view.strides[0], view.strides[1]}};
}

template <class T> View<T, 3> cube(T *data, int64_t planes, int64_t rows, int64_t columns) {
    return {data, {planes, rows, columns}, {rows * columns, columns, 1}};
}

/* A caller's f32 matrix, read four columns at a time: in one 16-byte load if it passes cast-resize,
 * and in four narrow ones if not. */
struct FloatRows {
    View<float, 2> narrow;
    View<float4, 2> wide; /* without data if the cast fails */

    static FloatRows of(gs_view view) {
        gs_view cast;
        bool passes = gs_view_cast_resize(view, GS_F32X4, &cast, nullptr) == GS_OK;
        return {matrix<float>(view), passes ? matrix<float4>(cast) : View<float4, 2>{}};
    }

    GS_HOST_DEVICE int64_t count() const { return narrow.shape[0]; }
};

} // namespace gs::gpu
#endif
