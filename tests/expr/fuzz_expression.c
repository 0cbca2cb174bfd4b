/* Any text, as a graph, a metric and a transform: a message or an answer, and never a fault. */
#include <gsearch/gsearch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIM = 4, ROWS = 6, MOST_ELEMENTS = 4096, MOST_TEXT = 1 << 20 };

static const float values[ROWS * DIM] = {1, 2, 3, 4, 0, 0, 0, 0,  -1, 0.5f, 7,  2,
                                         3, 1, 0, 2, 9, 9, 1, -8, 2,  1e9f, -3, 1};

static void require(bool condition, const char *what, const char *detail) {
    if (condition) return;
    fprintf(stderr, "%s: %s\n", what, detail);
    abort();
}

static bool accepted(gs_status status, const gs_error *err) {
    require(status == GS_OK || status == GS_ERR_INVALID || status == GS_ERR_LIMIT,
            "an unexpected status", err->message);
    return status == GS_OK;
}

static void run_result(const gs_graph *graph, gs_expr result) {
    static double out[MOST_ELEMENTS];
    gs_error err = {0};
    gs_expr_info info = GS_EXPR_INFO_INIT;
    require(gs_expr_get_info(result, &info, &err) == GS_OK, "info", err.message);
    for (int dim = 0; dim < info.rank; dim++)
        if (info.sizes[dim] < 0) info.sizes[dim] = DIM;
    gs_view output;
    int64_t count;
    if (gs_view_dense(out, GS_F64, info.rank, info.sizes, GS_ROW_MAJOR, &output, NULL) != GS_OK ||
        gs_view_count(output, &count, NULL) != GS_OK || count > MOST_ELEMENTS)
        return;
    const gs_named_view inputs[] = {{"x", gs_view_const_vector(values, GS_F32, DIM)},
                                    {"q", gs_view_const_matrix(values, GS_F32, ROWS, DIM)}};
    gs_graph_options options = GS_GRAPH_OPTIONS_INIT;
    options.threads = 1;
    options.max_cost = 1 << 18;
    accepted(gs_graph_run(graph, inputs, 2, &result, 1, &options, &output, &err), &err);
}

static void try_as_graph(const char *text) {
    static char printed[2][MOST_TEXT];
    gs_graph *graphs[2] = {0};
    gs_expr results[GS_MAX_GRAPH_OUTPUTS];
    gs_error err = {0};
    int count;
    require(gs_graph_create(&graphs[0], &err) == GS_OK &&
                gs_graph_create(&graphs[1], &err) == GS_OK &&
                gs_graph_parse(graphs[0], "input x: f32[dim]; input q: f32[6, dim]; 0", results, 1,
                               NULL, &err) == GS_OK,
            "setting up", err.message);
    if (accepted(gs_graph_parse(graphs[0], text, results, GS_MAX_GRAPH_OUTPUTS, &count, &err),
                 &err)) {
        run_result(graphs[0], results[count - 1]);
        require(gs_graph_print(graphs[0], results, count, printed[0], MOST_TEXT, NULL, &err) ==
                        GS_OK &&
                    gs_graph_parse(graphs[1], printed[0], results, count, NULL, &err) == GS_OK &&
                    gs_graph_print(graphs[1], results, count, printed[1], MOST_TEXT, NULL, &err) ==
                        GS_OK,
                err.message, printed[0]);
        require(strcmp(printed[0], printed[1]) == 0, printed[0], printed[1]);
    }
    gs_graph_free(graphs[0]);
    gs_graph_free(graphs[1]);
}

static void try_in_index(const char *metric, const char *transform) {
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    options.dim = DIM;
    options.device = "cpu";
    options.threads = 1;
    options.metric_text = metric;
    options.transform = transform;
    gs_index *index;
    gs_error err = {0};
    if (!accepted(gs_index_create(&options, &index, &err), &err)) return;
    const gs_view rows = gs_view_const_matrix(values, GS_F32, ROWS, DIM);
    float distances[ROWS];
    int64_t ids[ROWS];
    if (accepted(gs_index_add(index, rows, NULL, &err), &err) &&
        accepted(gs_index_search(index, rows, NULL, gs_view_matrix(distances, GS_F32, ROWS, 1),
                                 gs_view_matrix(ids, GS_I64, ROWS, 1), &err),
                 &err))
        require(ids[0] >= 0 && ids[0] < ROWS, "no hit", "every row has a rank");
    gs_index_free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    require(text, "setting up", "out of memory");
    try_as_graph(text);
    try_in_index(text, NULL);
    try_in_index(NULL, text);
    free(text);
    return 0;
}
