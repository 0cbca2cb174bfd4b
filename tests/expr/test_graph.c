/* Building, parsing and printing graphs. */
#include "tests/view/expect.h"
#include <locale.h>

static gs_error err;
static gs_graph *graph;

static gs_expr parse(const char *text) {
    gs_expr result = {0};
    ASSERT_OK(gs_graph_parse(graph, text, &result, 1, NULL, &err));
    return result;
}

static void set_up(void) {
    ASSERT_OK(gs_graph_create(&graph, &err));
    parse("input x: f32[n, d]; input y: f32[n, d]; input v: f64[3]; input k: i32; 0");
}

static void tear_down(void) {
    gs_graph_free(graph);
}

TestSuite(graph, .init = set_up, .fini = tear_down);

static gs_expr_info info_of(gs_expr expr) {
    gs_expr_info info = GS_EXPR_INFO_INIT;
    ASSERT_OK(gs_expr_get_info(expr, &info, &err));
    return info;
}

static void expect_equal(const char *a, const char *b) {
    cr_expect(gs_expr_equal(parse(a), parse(b)), "%s and %s differ", a, b);
    cr_expect_eq(gs_expr_hash(parse(a)), gs_expr_hash(parse(b)));
}

#define EXPECT_REFUSED(text, status, words)                                                        \
    EXPECT_FAILS(gs_graph_parse(graph, text, &(gs_expr){0}, 1, NULL, &err), status, words)
#define EXPECT_BAD(text, words) EXPECT_REFUSED(text, GS_ERR_INVALID, words)

Test(graph, equal_operations_are_one_tensor_and_placeholders_never_are) {
    expect_equal("sum(x * y)", "t = multiply(x, y); sum(t)");
    expect_equal("x[1][k]", "x[1, k]");
    expect_equal("compute(i < n: x[i, 0])", "compute(i < n: x[i][0])");
    cr_expect_not(gs_expr_equal(parse("x"), parse("y")));
    cr_expect_neq(gs_expr_hash(parse("x")), gs_expr_hash(parse("y")));
    cr_expect_not(gs_expr_equal(parse("x - y"), parse("y - x")));
    cr_expect_not(gs_expr_equal(parse("0.0"), parse("-0.0")));
    gs_expr again;
    EXPECT_INVALID(gs_expr_placeholder(graph, "k", GS_I32, 0, NULL, &again, &err), "already taken");
    EXPECT_INVALID(gs_expr_symbol(graph, "a b", &again, &err), "not a name");
    EXPECT_INVALID(gs_expr_reduce(graph, GS_REDUCE_SUM, (gs_expr){0}, &again, &err),
                   "of this graph");
}

Test(graph, operators_bind_as_in_c) {
    expect_equal("k || k && k == k < k << k + k * -k",
                 "k || (k && (k == (k < (k << (k + (k * (-k)))))))");
    expect_equal("k - 1 - k / 2 % 3", "subtract(subtract(k, 1), remainder(divide(k, 2), 3))");
    expect_equal("!v[0] != +v[1]", "not_equal(not(v[0]), v[1]) # a comment");
    expect_equal("-7 / 2 + -7 % 2 + (1 << 4)", "13");
}

Test(graph, a_compute_may_have_several_outputs) {
    gs_expr outs[2];
    int count = 0;
    ASSERT_OK(gs_graph_parse(graph, "a, b = compute(i < n: x[i], i); a, b", outs, 2, &count, &err));
    const gs_expr_info a = info_of(outs[0]), b = info_of(outs[1]);
    cr_expect(count == 2 && !gs_expr_equal(outs[0], outs[1]));
    cr_expect(a.operation == b.operation && a.kind == GS_OPERATION_COMPUTE && a.output_count == 2);
    cr_expect(a.output == 0 && a.rank == 2 && b.output == 1 && b.rank == 1 && b.dtype == GS_I64);
}

Test(graph, shapes_and_dtypes_are_inferred) {
    gs_expr_info info = info_of(parse("x[:, 1:3]"));
    cr_expect(info.rank == 2 && info.sizes[0] == -1 && info.sizes[1] == 2);
    cr_expect(gs_expr_equal(info.shape[0], parse("n")));
    cr_expect_eq(info_of(parse("max(x)")).rank, 1);
    cr_expect_eq(info_of(parse("max(x, 0)")).rank, 2);
    cr_expect_eq(info_of(parse("v * x[0, 0]")).dtype, GS_F64);
    cr_expect_eq(info_of(parse("k * 2")).dtype, GS_I64);
    cr_expect_eq(info_of(parse("sqrt(k)")).dtype, GS_F32);
    cr_expect_eq(info_of(parse("x")).kind, GS_OPERATION_PLACEHOLDER);
    cr_expect_eq(info_of(parse("const c: u8 = 3; c")).kind, GS_OPERATION_CONSTANT);
}

static const char *print(const char *text) {
    static char buffer[512];
    const gs_expr result = parse(text);
    ASSERT_OK(gs_graph_print(graph, &result, 1, buffer, sizeof buffer, NULL, &err));
    return buffer;
}

Test(graph, prints_shared_values_once_and_numbers_exactly) {
    cr_expect_str_eq(print("sum((v - 0.1) * (v - 0.1)) - (k - -inf)"),
                     "input v: f64[3];\ninput k: i32[];\nt1 = v - 0.1;\nsum(t1 * t1) - (k - -inf)");
    cr_expect_str_eq(print("const c: f32[2, 2] = [0.1, 1e-45, 3, nan]; c * 16777217.0"),
                     "const c: f32[2, 2] = [0.1, 1.4013e-45, 3.0, nan];\nc * 16777217.0");
    char small[4];
    size_t length;
    const gs_expr result = parse("-9223372036854775807 - 1");
    ASSERT_OK(gs_graph_print(graph, &result, 1, small, sizeof small, &length, &err));
    cr_expect(strcmp(small, "-92") == 0 && length == 20);
}

Test(graph, numbers_ignore_the_locale) {
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) cr_skip_test("no locale with a decimal comma");
    cr_expect_str_eq(print("1.25 * 2"), "2.5");
}

Test(graph, messages_give_the_column_and_the_cause) {
    EXPECT_BAD("sum(abs(x - z))", "column 13: unknown word \"z\"");
    EXPECT_BAD("x +\n  frob(x)", "line 2, column 3: unknown function \"frob\"");
    EXPECT_BAD("x + v", "column 3: add: shapes [n, d] and [3] do not match");
    EXPECT_BAD("matmul(x, y)", "[n, d] and [n, d]");
    EXPECT_BAD("sum(x", "column 6: got the end, expected \")\"");
    EXPECT_BAD("x y", "column 3: got \"y\"");
    EXPECT_BAD("x ** 2", "pow(a, b)");
    EXPECT_BAD("x \xe2\x88\x92 y", "column 3: got the byte 0xe2");
    EXPECT_BAD("", "column 1: got the end");
    EXPECT_BAD("abs(x, y)", "abs: got 2 inputs, expected 1");
    EXPECT_BAD("sum(k)", "no axis");
    EXPECT_BAD("v[3]", "column 3: index 3 is out of range for shape [3]");
    EXPECT_BAD("v[-1]", "index -1");
    EXPECT_BAD("v[0.5]", "an index must be one integer");
    EXPECT_BAD("v[0, 0]", "too many indices");
    EXPECT_BAD("x + 1 / 0", "column 7: integer division by zero");
    EXPECT_BAD("1 << 64", "shift");
    EXPECT_BAD("pow(x, 1 / 3)", "column 10: this division of integers");
    EXPECT_BAD("9223372036854775808", "64 bits");
    EXPECT_BAD("1e999", "too large");
    EXPECT_BAD("x = 1; x", "already taken");
    EXPECT_BAD("compute(i < k: i)", "a size must");
    EXPECT_BAD("compute(i < 3: i, i)", "more outputs");
    EXPECT_BAD("const c: i8[2] = [1, 200]; c", "i8 cannot hold");
    EXPECT_BAD("const c: f32[2] = [1]; c", "got 1 values for shape [2]");
    EXPECT_BAD("const c: f32[1000000000000] = [1]; c", "too few values");
}

Test(graph, a_failed_parse_adds_nothing) {
    gs_expr found;
    EXPECT_BAD("input z: f32[m]; z +", "the end");
    EXPECT_FAILS(gs_graph_find(graph, "m", &found, &err), GS_ERR_NOT_FOUND, "\"m\"");
    parse("input z: i64; z");
}

static const char *repeated(const char *before, int count, const char *middle, const char *after) {
    static char text[1 << 18];
    char *end = text;
    for (int i = 0; i < count; i++)
        end = stpcpy(end, before);
    end = stpcpy(end, middle);
    for (int i = 0; i < count; i++)
        end = stpcpy(end, after);
    return text;
}

Test(graph, depth_and_size_have_limits) {
    parse(repeated("(", GS_MAX_EXPRESSION_DEPTH, "k", ")"));
    EXPECT_REFUSED(repeated("(", GS_MAX_EXPRESSION_DEPTH + 1, "k", ")"), GS_ERR_LIMIT, "64 deep");
    EXPECT_REFUSED(repeated("-", 100000, "k", ""), GS_ERR_LIMIT, "64 deep");
    EXPECT_REFUSED(repeated("v[", 50000, "k", "]"), GS_ERR_LIMIT, "64 deep");
    EXPECT_REFUSED(repeated("k+", 3000, "k", ""), GS_ERR_LIMIT, "2048 nodes");
    EXPECT_REFUSED(repeated("0+", 100000, "0", ""), GS_ERR_LIMIT, "operands");
    EXPECT_REFUSED(repeated("symbol n;", 3000, "0", ""), GS_ERR_LIMIT, "statements");
    EXPECT_REFUSED(repeated("compute(i < 2: ", 9, "i", ")"), GS_ERR_LIMIT, "rank 9");
    EXPECT_REFUSED(repeated("a", 64, "", ""), GS_ERR_LIMIT, "63 characters");
}
