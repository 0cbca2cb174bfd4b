/* Overlap, against marking every byte. */
#include "base/random.h"
#include "expect.h"

static _Alignas(8) char memory[2048];

static gs_view random_view(uint64_t *state) {
    static const gs_dtype dtypes[] = {GS_U8, GS_F16, GS_F32};
    gs_view view = {.dtype = dtypes[gs_random_below(state, 3)]};
    view.rank = (int16_t)gs_random_below(state, 4);
    view.data = memory + 1000 + gs_random_below(state, 12) * (int64_t)gs_dtype_size(view.dtype);
    for (int dim = 0; dim < view.rank; dim++) {
        view.shape[dim] = gs_random_below(state, 5);
        view.strides[dim] = gs_random_below(state, 29) - 14;
    }
    return view;
}

/* True if a byte is marked twice. */
static bool mark(gs_view view, bool *marks) {
    int64_t count, size = (int64_t)gs_dtype_size(view.dtype);
    cr_assert_eq(gs_view_count(view, &count, NULL), GS_OK);
    bool twice = false;
    for (int64_t i = 0; i < count * size; i++) {
        int64_t at = (char *)view.data - memory + gs_view_offset_flat(&view, i / size) * size;
        twice |= marks[at + i % size];
        marks[at + i % size] = true;
    }
    return twice;
}

Test(overlap, is_exact_for_random_views) {
    uint64_t state = 1;
    int shared_count = 0, self_count = 0;
    for (int round = 0; round < 20000; round++) {
        gs_view a = random_view(&state), b = random_view(&state);
        bool in_a[sizeof memory] = {0}, in_b[sizeof memory] = {0}, shared = false;
        bool self = mark(a, in_a);
        mark(b, in_b);
        for (size_t i = 0; i < sizeof memory; i++)
            shared |= in_a[i] & in_b[i];
        if (gs_view_overlaps(a, b) != shared ||
            (gs_view_check_output(a, "a", NULL) != GS_OK) != self)
            cr_assert_fail("round %d", round);
        shared_count += shared;
        self_count += self;
    }
    cr_expect(shared_count > 1000 && self_count > 500);
}

Test(overlap, large_interleaved_slices_are_apart) {
    gs_view left = {.data = memory, .rank = 2, .shape = {1 << 30, 64}, .strides = {128, 1}};
    gs_view right = left, even = left, odd;
    right.data = memory + 256;
    cr_expect_not(gs_view_overlaps(left, right));
    even.strides[1] = 2;
    odd = even;
    odd.data = memory + 4;
    cr_expect_not(gs_view_overlaps(even, odd));
    cr_expect(gs_view_overlaps(odd, right));
    cr_expect_not(gs_view_overlaps(odd, gs_view_on(odd, (gs_device){GS_DEVICE_CUDA, 0})));
}
