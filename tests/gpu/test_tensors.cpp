/* Validating and reading rows, copies, top-k, matrix products and generated kernels on a card. */
#include "base/random.h"
#include "tests/gpu/fixture.h"
#include "view/view.h"
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <numeric>
#include <tuple>

using namespace fixture;

TEST(rows_read_back_as_the_cpu_stores_them) {
    Case spec;
    spec.rows = 40;
    spec.scratch_bytes = 5000;
    for (gs_dtype storage : {GS_F32, GS_F16, GS_BF16, GS_I8})
        for (Shape shape : {Shape::normal, Shape::bytes, Shape::tiny})
            for (int card_offset : {-1, 0, 1}) {
                spec.storage = storage;
                spec.shape = shape;
                spec.card_offset = card_offset;
                spec.dim = card_offset == 1 ? 131 : 36;
                Stored cpu(on_cpu(), spec), card(on_card(), spec);
                std::vector<float> expected, found;
                EXPECT_OK(cpu.build(&check::error));
                EXPECT_OK(card.build(&check::error));
                EXPECT_OK(cpu.read(expected, &check::error));
                EXPECT_OK(card.read(found, &check::error));
                EXPECT(same_bits(found, expected) && same_bits(card.rows, cpu.rows));
            }
}

static gs_row_fault admit_on_card(std::vector<float> rows, gs_row_format format) {
    const std::vector<float> before = rows;
    const gs_call call = on_card();
    const CardCopy copy(call, gs_view_matrix(rows.data(), GS_F32, 40, format.dim));
    gs_row_fault fault;
    EXPECT_OK(backend_of(call).validate_and_round(&call, format, copy.view, &fault, &check::error));
    copy.copy_back();
    EXPECT(fault.kind == GS_ROW_SOUND || same_bits(rows, before));
    return fault;
}

TEST(rows_on_the_card_are_refused_at_their_first_fault) {
    for (size_t dim : {size_t{200}, size_t{203}})
        for (float bad : {NAN, -INFINITY, 70000.0f}) {
            std::vector<float> rows = make_rows(Shape::normal, 40, int64_t(dim), 1);
            rows[17 * dim + 134] = rows[17 * dim + 199] = rows[30 * dim] = bad;
            gs_row_fault fault = admit_on_card(rows, {int64_t(dim), GS_METRIC_COSINE, GS_F16});
            EXPECT(fault.kind == GS_ROW_BAD_VALUE && fault.row == 17 && fault.column == 134);

            /* This row is zero only once it is stored. */
            std::fill_n(&rows[9 * dim], dim, 1e-9f);
            fault = admit_on_card(rows, {int64_t(dim), GS_METRIC_COSINE, GS_F16});
            EXPECT(fault.kind == GS_ROW_ZERO && fault.row == 9);
        }
}

/* A view into a dense cube, transposed, reversed or thinned at random. */
static gs_view scramble(gs_view view, uint64_t choices) {
    if (choices & 1) std::swap(view.strides[0], view.strides[2]);
    if (choices & 2) {
        view.data = static_cast<char *>(view.data) +
                    (view.shape[1] - 1) * view.strides[1] * int64_t(gs_dtype_size(view.dtype));
        view.strides[1] *= -1;
    }
    if (choices & 4) view.strides[2] *= 2;
    view.shape[2] /= 2;
    return view;
}

static void expect_copy(gs_dtype from, gs_dtype to, int64_t side, int route, uint64_t choices) {
    trial_note("%s to %s, route %d, choices %" PRIu64, gs_dtype_name(from), gs_dtype_name(to),
               route, choices % 64);
    const gs_call cpu = on_cpu(), card = on_card();
    std::vector<float> values = make_rows(Shape::bytes, side * side, side, choices);
    for (float &value : values)
        value = 1.37f * value - 150;
    std::vector<int64_t> source(values.size()), expected(values.size(), 7), found = expected;
    auto cube = [&](void *data, gs_dtype dtype) {
        return gs_view_cube(data, dtype, side, side, side);
    };
    const gs_view src = cube(source.data(), from), dst = cube(found.data(), to);
    EXPECT_OK(backend_of(cpu).copy(&cpu, cube(values.data(), GS_F32), src, &check::error));
    EXPECT_OK(backend_of(cpu).copy(&cpu, scramble(src, choices),
                                   scramble(cube(expected.data(), to), choices >> 3),
                                   &check::error));

    const CardCopy card_src(card, src, int(choices >> 6 & 1)), card_dst(card, dst);
    EXPECT_OK(backend_of(card).copy(&card, scramble(route & 1 ? card_src.view : src, choices),
                                    scramble(route & 2 ? card_dst.view : dst, choices >> 3),
                                    &check::error));
    if (route & 2) card_dst.copy_back();
    EXPECT(found == expected);
}

TEST(copy_any_strides_and_dtypes) {
    uint64_t state = 1;
    for (int from = GS_F32; from <= GS_I64; from++)
        for (int to = GS_F32; to <= GS_I64; to++) {
            for (int route = 1; route <= 3; route++)
                expect_copy(gs_dtype(from), gs_dtype(to), 8, route, gs_random_next(&state));
            expect_copy(gs_dtype(from), gs_dtype(to), 8, 3,
                        0); /* wide loads, where there are any */
        }
}

TEST(copy_more_than_the_pinned_ring_holds) {
    expect_copy(GS_F32, GS_F64, 112, 1, 3);
    expect_copy(GS_F64, GS_F64, 112, 2, 8);
}

static void expect_top_k(int64_t columns, int64_t k, bool largest, bool labelled, int offset) {
    trial_note("%" PRId64 " columns, k %" PRId64 ", offset %d", columns, k, offset);
    constexpr int64_t kRows = 2;
    uint64_t state = uint64_t(k);
    std::vector<float> values = make_rows(Shape::normal, kRows, columns, state);
    std::vector<int64_t> ids(static_cast<size_t>(columns));
    for (size_t i = 0; i < ids.size(); i++) {
        const float special[] = {NAN, INFINITY, -INFINITY, 0.0f, -0.0f, 1.0f};
        /* The first row is nothing but ties. */
        values[i] = special[gs_random_below(&state, 6)];
        ids[i] = !labelled ? int64_t(i) : i % 5 == 0 ? -1 : int64_t(gs_mix64(i) >> 1);
    }

    std::vector<float> expected_best, best(size_t(kRows * k));
    std::vector<int64_t> expected_labels, found(best.size());
    for (const float *row : {&values[0], &values[ids.size()]}) {
        std::vector<size_t> order;
        for (size_t i = 0; i < ids.size(); i++)
            if (ids[i] >= 0) order.push_back(i);
        auto rank = [&](size_t i) {
            const bool is_nan = std::isnan(row[i]);
            return std::make_tuple(is_nan, is_nan ? 0 : largest ? -row[i] : row[i], ids[i]);
        };
        std::sort(order.begin(), order.end(),
                  [&](size_t a, size_t b) { return rank(a) < rank(b); });
        for (size_t i = 0; i < size_t(k); i++) {
            expected_best.push_back(i < order.size() ? row[order[i]]
                                    : largest        ? -INFINITY
                                                     : INFINITY);
            expected_labels.push_back(i < order.size() ? ids[order[i]] : -1);
        }
    }

    const gs_call call = on_card();
    const CardCopy copy(call, gs_view_matrix(values.data(), GS_F32, kRows, columns), offset);
    const gs_select_job job = {copy.view, labelled ? ids.data() : nullptr, largest};
    EXPECT_OK(backend_of(call).select(&call, &job, gs_view_matrix(best.data(), GS_F32, kRows, k),
                                      gs_view_matrix(found.data(), GS_I64, kRows, k),
                                      &check::error));
    EXPECT(found == expected_labels && same_bits(best, expected_best));
}

TEST(select_matches_a_sort) {
    int turn = 0;
    for (int64_t k : {1, 2, 32, 33, 128, 129, 256, 257, 1920, 1921, 5000})
        for (int64_t columns : {int64_t{7}, k, 12000 + k % 2}) {
            turn++;
            expect_top_k(columns, k, turn % 2, turn % 4 < 2, turn % 5 == 0);
        }
    expect_top_k(70000, 100, false, false, 0); /* slices of slices */
    expect_top_k(70000, 2000, true, true, 0);
}

template <class T> static void expect_product(gs_dtype dtype, int transposes) {
    /* Small whole numbers, so that every order of summing is exact. */
    constexpr int64_t m = 5, n = 7, k = 3;
    std::vector<T> a(m * k), b(k * n), c(m * n);
    std::iota(a.begin(), a.end(), T(-4));
    std::iota(b.begin(), b.end(), T(-9));
    const gs_call call = on_card();
    const CardCopy copies[] = {{call, gs_view_matrix(a.data(), dtype, m, k)},
                               {call, gs_view_matrix(b.data(), dtype, k, n)},
                               {call, gs_view_matrix(c.data(), dtype, m, n)}};
    gs_view views[3];
    for (int i = 0; i < 3; i++) {
        views[i] = copies[i].view;
        if (!(transposes >> i & 1)) continue;
        views[i].strides[0] = 1;
        views[i].strides[1] = views[i].shape[0];
    }
    EXPECT_OK(backend_of(call).matmul(&call, views[0], views[1], views[2], &check::error));
    copies[2].copy_back();
    auto at = [&](int v, int64_t i, int64_t j) {
        return size_t(i * views[v].strides[0] + j * views[v].strides[1]);
    };
    for (int64_t cell = 0; cell < m * n; cell++) {
        T sum = 0;
        for (int64_t i = 0; i < k; i++)
            sum += a[at(0, cell / n, i)] * b[at(1, i, cell % n)];
        EXPECT(c[at(2, cell / n, cell % n)] == sum);
    }
}

TEST(matmul_in_every_layout) {
    for (int transposes = 0; transposes < 8; transposes++) {
        expect_product<float>(GS_F32, transposes);
        expect_product<double>(GS_F64, transposes);
    }
}

/* Large enough for tensor cores. scripts/gpu-check sets the variables that invite cuBLAS to use
 * them, at the cost of low bits. */
template <class T> static void expect_identity_keeps_bits(gs_dtype dtype) {
    constexpr int64_t n = 128;
    std::vector<T> a(n * n), identity(n * n), c(n * n);
    for (size_t i = 0; i < a.size(); i++) {
        a[i] = T(1) / T(i + 3);
        identity[i] = i % (n + 1) == 0;
    }
    const gs_call call = on_card();
    const CardCopy left(call, gs_view_matrix(a.data(), dtype, n, n));
    const CardCopy right(call, gs_view_matrix(identity.data(), dtype, n, n));
    const CardCopy product(call, gs_view_matrix(c.data(), dtype, n, n));
    EXPECT_OK(backend_of(call).matmul(&call, left.view, right.view, product.view, &check::error));
    product.copy_back();
    EXPECT(same_bits(a, c));
}

TEST(matmul_keeps_every_bit) {
    expect_identity_keeps_bits<float>(GS_F32);
    expect_identity_keeps_bits<double>(GS_F64);
}

TEST(launch_compiles_and_runs_source) {
    const char *source = R"(
        struct Params { float *values; float scale; };
        extern "C" __global__ void gs_kernel(Params p) {
            float *own = p.values + blockIdx.x * blockDim.x + threadIdx.x;
            *own = __shfl_xor_sync(0xffffffffu, *own, 1) * p.scale + -1.00048828125f;
        })";
    /* Fused, the square of 1 + 2^-12 less 1 + 2^-11 would be 2^-24. Rounded twice, it is 0. */
    const float scale = 1 + 0x1p-12f;
    std::vector<float> values(128);
    values[127] = scale;
    const gs_call call = on_card();
    const CardCopy copy(call, gs_view_vector(values.data(), GS_F32, 128));
    const struct {
        void *values;
        float scale;
    } params = {copy.view.data, scale};
    gs_launch_job job = {source, 2, 64, &params};
    EXPECT_OK(backend_of(call).launch(&call, &job, &check::error));
    copy.copy_back();
    EXPECT(values[126] == 0 && values[127] == -1 - 0x1p-11f && values[0] == values[127]);

    job.source = "not a kernel";
    EXPECT(backend_of(call).launch(&call, &job, nullptr) == GS_ERR_DEVICE);
}
