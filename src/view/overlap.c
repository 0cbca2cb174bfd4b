/* Whether views share memory.
 *
 * Both questions come down to one: can multiples of some strides, each with a largest count, add
 * up to a target? That is hard in general. Taking the largest stride first leaves one or two
 * choices at each step for any layout that slicing produces. */
#include "base/arith.h"
#include "view/view.h"

#define SEARCH_STEPS 100000

typedef struct terms {
    int count;
    int64_t stride[2 * GS_MAX_RANK + 1]; /* positive, distinct and falling */
    int64_t most[2 * GS_MAX_RANK + 1];
} terms;

static void add_term(terms *sum, int64_t stride, int64_t most) {
    if (most <= 0 || stride == 0) return;
    if (stride < 0) stride = -stride;
    int at = 0;
    while (at < sum->count && sum->stride[at] > stride)
        at++;
    if (at < sum->count && sum->stride[at] == stride) {
        sum->most[at] += most;
        return;
    }
    for (int i = sum->count++; i > at; i--) {
        sum->stride[i] = sum->stride[i - 1];
        sum->most[i] = sum->most[i - 1];
    }
    sum->stride[at] = stride;
    sum->most[at] = most;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whether the terms from first on can add up to a value in [low, high]. True once out of steps. */
static bool can_reach(const terms *sum, int first, int64_t low, int64_t high, int *steps) {
    if (high < 0) return false;
    if (low <= 0) return true;
    if (first == sum->count) return false;

    int64_t stride = sum->stride[first], divisor = stride, rest = 0;
    for (int i = first + 1; i < sum->count; i++) {
        rest += sum->stride[i] * sum->most[i];
        divisor = common_divisor(divisor, sum->stride[i]);
    }
    if (high / divisor * divisor < low) return false;

    int64_t fewest = low > rest ? gs_ceil_div(low - rest, stride) : 0;
    for (int64_t n = gs_min(sum->most[first], high / stride); n >= fewest; n--)
        if (--*steps < 0 || can_reach(sum, first + 1, low - n * stride, high - n * stride, steps))
            return true;
    return false;
}

bool gs_view_overlaps_itself(gs_view view) {
    if (gs_view_is_contiguous(view)) return false;
    terms all = {0};
    for (int dim = 0; dim < view.rank; dim++) {
        int before = all.count;
        add_term(&all, view.strides[dim], view.shape[dim] - 1);
        if (view.shape[dim] > 1 && all.count == before) return true; /* zero, or a repeat */
    }

    /* Two indices first differ at some dimension, by 1 or more, and inside it either way. */
    int steps = SEARCH_STEPS;
    for (int lead = 0; lead + 1 < all.count; lead++) {
        terms sum = {0};
        int64_t target = -all.stride[lead];
        add_term(&sum, all.stride[lead], all.most[lead] - 1);
        for (int i = lead + 1; i < all.count; i++) {
            add_term(&sum, all.stride[i], 2 * all.most[i]);
            target += all.stride[i] * all.most[i];
        }
        if (can_reach(&sum, 0, target, target, &steps)) return true;
    }
    return false;
}

/* Adds the view's strides in bytes, and gives the address of its lowest or highest element. */
static uint64_t add_view(terms *sum, gs_view view, bool highest) {
    uint64_t address = (uintptr_t)view.data;
    for (int dim = 0; dim < view.rank; dim++) {
        if (view.shape[dim] == 1) continue;
        int64_t stride = view.strides[dim] * (int64_t)gs_dtype_size(view.dtype);
        add_term(sum, stride, view.shape[dim] - 1);
        if ((stride > 0) == highest) address += (uint64_t)(stride * (view.shape[dim] - 1));
    }
    return address;
}

bool gs_view_overlaps(gs_view a, gs_view b) {
    if (gs_view_check(a, NULL, NULL) != GS_OK || gs_view_check(b, NULL, NULL) != GS_OK)
        return false;
    if (!gs_device_equal(a.device, b.device) || !gs_view_elements(a) || !gs_view_elements(b))
        return false;

    /* Walk up from a's lowest element and down from b's highest until the two meet. */
    terms sum = {0};
    uint64_t lowest = add_view(&sum, a, false);
    int64_t gap = (int64_t)(add_view(&sum, b, true) - lowest);
    if (gap < -16 || gap > INT64_MAX / 2) return false;
    int steps = SEARCH_STEPS;
    return can_reach(&sum, 0, gap - (int64_t)gs_dtype_size(a.dtype) + 1,
                     gap + (int64_t)gs_dtype_size(b.dtype) - 1, &steps);
}
