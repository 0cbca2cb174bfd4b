/* Allocation failures in tensors, graphs, expression metrics and other programs' files. Each chain
 * of calls frees what it makes, and either reports a lack of memory or gives its usual output. */
#include "generate.h"

#include "base/alloc.h"
#include <gsearch/io.h>
#include <gsearch/io_faiss.h>
#include <string.h>

enum { ROWS = 150, DIM = 6, K = 4 };

typedef struct job {
    gs_kind kind;
    gs_view rows; /* f32 [ROWS, DIM] */
    const char *path;
    gs_view out; /* f32 [ROWS, K] */
} job;

/* Makes a call unless an earlier one has failed. */
#define THEN(status, call) ((status) = (status) == GS_OK ? (call) : (status))

static void fail_each_allocation(gs_kind kind, gs_status (*chain)(const job *)) {
    matrix wanted = matrix_zeros(ROWS, K), got = matrix_zeros(ROWS, K);
    size_t bytes = (size_t)ROWS * K * sizeof(float);
    job j = {kind, matrix_view(matrix_random(CLUSTERS, ROWS, DIM)), trial_file(),
             gs_view_matrix(wanted.values, GS_F32, ROWS, K)};
    REQUIRE_OK(chain(&j));
    REQUIRE(memcmp(got.values, wanted.values, bytes) != 0, "the chain has no output");
    j.out.data = got.values;
    int64_t blocks = gs_alloc_live_blocks();
    for (int64_t n = 0, injected = true; injected; n = next_allocation(n)) {
        trial_note("allocation %" PRId64, n);
        memset(got.values, 0, bytes);
        gs_alloc_fail_after(n);
        gs_status status = chain(&j);
        gs_alloc_fail_after(-1);
        injected = gs_alloc_has_failed();
        REQUIRE_EQ(gs_alloc_live_blocks(), blocks);
        if (injected && status != GS_OK) {
            REQUIRE_ERROR(status, GS_ERR_NOMEM, "memory");
            continue;
        }
        REQUIRE_OK(status);
        REQUIRE(memcmp(got.values, wanted.values, bytes) == 0, "the output is wrong");
    }
}

static gs_status tensor_chain(const job *j) {
    gs_error *err = &trial.err;
    gs_tensor *tensor = NULL;
    gs_status status = gs_tensor_create(GS_F16, 2, j->rows.shape, trial.device, &tensor, err);
    if (status != GS_OK) return status;
    gs_view halves = gs_tensor_view(tensor), inputs[] = {halves, j->rows};
    THEN(status, gs_view_copy(j->rows, NULL, halves, err));
    THEN(status, gs_op_add(GS_OP_PRODUCT, inputs, 2, NULL, halves, err));
    THEN(status, gs_view_top_k(halves, NULL, j->out, (gs_view){0}, err));
    gs_tensor_free(tensor);
    return status;
}

CHECK_FLAT(memory, in_tensor_operations) {
    fail_each_allocation(kind, tensor_chain);
}

static gs_status graph_chain(const job *j) {
    gs_error *err = &trial.err;
    gs_graph *graph = NULL;
    gs_expr shape[2] = {0}, x = {0}, w = {0}, result = {0};
    gs_view weights = gs_view_const_matrix(j->rows.data, GS_F32, DIM, K);
    char text[4096];
    size_t length;
    int count;
    gs_status status = gs_graph_create(&graph, err);
    THEN(status, gs_expr_symbol(graph, "n", &shape[0], err));
    THEN(status, gs_expr_integer(graph, DIM, &shape[1], err));
    THEN(status, gs_expr_placeholder(graph, "x", GS_F32, 2, shape, &x, err));
    THEN(status, gs_expr_constant(graph, "w", weights, &w, err));
    THEN(status, gs_graph_parse(graph, "abs(x - 1) * max(x, 0)", &x, 1, &count, err));
    THEN(status, gs_expr_matmul(graph, x, w, &result, err));
    THEN(status, gs_graph_print(graph, &result, 1, text, sizeof text, &length, err));
    THEN(status,
         gs_graph_run(graph, &(gs_named_view){"x", j->rows}, 1, &result, 1, NULL, &j->out, err));
    gs_graph_free(graph);
    return status;
}

CHECK_FLAT(memory, in_graphs) {
    fail_each_allocation(kind, graph_chain);
}

static gs_status build(const job *j, gs_index_options options, gs_index **index) {
    options.struct_size = sizeof options;
    options.dim = DIM;
    options.kind = j->kind;
    options.lists = j->kind == GS_KIND_IVF ? 4 : 0;
    options.device = trial.settings.device;
    options.on_disk = trial.settings.on_disk;
    options.threads = 1;
    gs_status status = gs_index_create(&options, index, &trial.err);
    return THEN(status, gs_index_add(*index, j->rows, NULL, &trial.err));
}

/* Exact, since training that fails for lack of memory is put off. */
static gs_status search_exactly(const job *j, const gs_index *index) {
    int64_t ids[ROWS * K];
    gs_search_options options = GS_SEARCH_OPTIONS_INIT;
    options.recall = 1;
    gs_range_result range = {0};
    gs_status status = gs_index_range_search(index, j->rows, 1, &options, &range, &trial.err);
    if (status == GS_OK) gs_range_result_release(&range);
    return THEN(status, gs_index_search(index, j->rows, &options, j->out,
                                        gs_view_matrix(ids, GS_I64, ROWS, K), &trial.err));
}

static gs_status expression_chain(const job *j) {
    gs_index *built = NULL, *loaded = NULL;
    gs_open_options options = GS_OPEN_OPTIONS_INIT;
    options.device = trial.settings.device;
    options.on_disk = trial.settings.on_disk;
    gs_index_options recipe = {.metric_text = "l1", .transform = "center,pca:4,normalize"};
    gs_status status = build(j, recipe, &built);
    THEN(status, gs_index_save(built, j->path, NULL, &trial.err));
    THEN(status, gs_index_load(j->path, &options, &loaded, &trial.err));
    THEN(status, search_exactly(j, loaded));
    gs_index_free(built);
    gs_index_free(loaded);
    return status;
}

CHECK(memory, in_expression_metrics_and_transforms) {
    fail_each_allocation(kind, expression_chain);
}

static gs_status faiss_chain(const job *j) {
    gs_index *built = NULL, *imported = NULL;
    gs_faiss_import_options options = GS_FAISS_IMPORT_OPTIONS_INIT;
    options.device = trial.settings.device;
    gs_status status = build(j, (gs_index_options){0}, &built);
    THEN(status, gs_faiss_export(built, j->path, NULL, &trial.err));
    THEN(status, gs_faiss_import(j->path, &options, &imported, &trial.err));
    THEN(status, search_exactly(j, imported));
    gs_index_free(built);
    gs_index_free(imported);
    return status;
}

CHECK(memory, in_faiss_files) {
    fail_each_allocation(kind, faiss_chain);
}

static gs_status vector_file_chain(const job *j) {
    gs_vector_save_options options = GS_VECTOR_SAVE_OPTIONS_INIT;
    options.format = GS_FORMAT_NPY;
    gs_vector_file *file = NULL;
    gs_view columns = {0};
    gs_status status = gs_vector_file_save(j->rows, j->path, &options, &trial.err);
    THEN(status, gs_vector_file_open(j->path, NULL, &file, &trial.err));
    THEN(status, gs_view_narrow(gs_vector_file_get_rows(file), 1, 0, K, &columns, &trial.err));
    THEN(status, gs_view_copy(columns, NULL, j->out, &trial.err));
    gs_vector_file_free(file);
    return status;
}

CHECK_FLAT(memory, in_vector_files) {
    fail_each_allocation(kind, vector_file_chain);
}
