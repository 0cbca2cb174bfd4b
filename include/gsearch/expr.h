/* Dataflow graphs: tensors that are described now and computed later, on any device.
 *
 * Building: each call checks shapes and types, and gives back the existing tensor if the graph
 *           already has an equal one. One thread builds at a time.
 * Running:  any number of threads may run or print a graph that is not being built.
 * Names:    letters, digits and underscores, not starting with a digit; unique within a graph.
 * Errors:   GS_ERR_INVALID, or GS_ERR_LIMIT past one of the limits below. */
#ifndef GSEARCH_EXPR_H
#define GSEARCH_EXPR_H

#include <gsearch/ops.h>

GS_BEGIN_DECLS

#define GS_MAX_NAME_LENGTH 63
#define GS_MAX_GRAPH_NODES 2048
#define GS_MAX_GRAPH_INDICES 64
#define GS_MAX_GRAPH_OUTPUTS 8           /* of one compute, one text or one run */
#define GS_MAX_GRAPH_TEXT (1 << 26)      /* bytes, most of which only constants can use */
#define GS_MAX_EXPRESSION_LENGTH 4096    /* bytes in an index's metric or transform */
#define GS_MAX_EXPRESSION_DEPTH 64       /* nested brackets, calls and unary operators */
#define GS_MAX_CONSTANTS 64              /* of an index */
#define GS_MAX_CONSTANT_VALUES (1 << 26) /* in all of them */

typedef struct gs_graph gs_graph;

/* A dataflow tensor: one output of one operation. A scalar expression is one of rank 0. It is
 * valid until its graph is freed. Compare with gs_expr_equal. */
typedef struct gs_expr {
    const gs_graph *graph;
    int32_t node;
} gs_expr;

typedef struct gs_named_view {
    const char *name;
    gs_view view;
} gs_named_view;

GS_API GS_NODISCARD gs_status gs_graph_create(gs_graph **out, gs_error *err);
GS_API void gs_graph_free(gs_graph *graph);

/* Scalars. An integer is i64. A real takes the precision of what it meets, and alone is f32. */
GS_API GS_NODISCARD gs_status gs_expr_integer(gs_graph *graph, int64_t value, gs_expr *out,
                                              gs_error *err);
GS_API GS_NODISCARD gs_status gs_expr_real(gs_graph *graph, double value, gs_expr *out,
                                           gs_error *err);
/* An integer that is bound when the graph runs. A size is an integer, a symbol, or integer
 * arithmetic on those. */
GS_API GS_NODISCARD gs_status gs_expr_symbol(gs_graph *graph, const char *name, gs_expr *out,
                                             gs_error *err);
/* A variable that runs from 0 up to a size, until gs_expr_compute binds it. */
GS_API GS_NODISCARD gs_status gs_expr_index_variable(gs_graph *graph, const char *name,
                                                     gs_expr size, gs_expr *out, gs_error *err);

/* An input, given by name when the graph runs. shape has rank sizes. */
GS_API GS_NODISCARD gs_status gs_expr_placeholder(gs_graph *graph, const char *name, gs_dtype dtype,
                                                  int rank, const gs_expr *shape, gs_expr *out,
                                                  gs_error *err);
/* Copies a host view into the graph. */
GS_API GS_NODISCARD gs_status gs_expr_constant(gs_graph *graph, const char *name, gs_view values,
                                               gs_expr *out, gs_error *err);
/* One operation with an output for each body: outs[b][i, j, ...] is bodies[b] where the variables
 * are i, j, .... A body of rank r adds r dimensions behind theirs. */
GS_API GS_NODISCARD gs_status gs_expr_compute(gs_graph *graph, const gs_expr *variables,
                                              int variable_count, const gs_expr *bodies,
                                              int body_count, gs_expr *outs, gs_error *err);

/* Fixes the first count indices of a tensor, which gives a slice, or a scalar once all are fixed.
 * Each index is an integer scalar. One out of range is an error, now or when the graph runs. */
GS_API GS_NODISCARD gs_status gs_expr_at(gs_graph *graph, gs_expr tensor, const gs_expr *indices,
                                         int count, gs_expr *out, gs_error *err);
/* An operation of ops.h, broadcasting as in NumPy. The result is f64 if an input is, i64 if every
 * input is an integer and the operation has an integer result, and otherwise f32. */
GS_API GS_NODISCARD gs_status gs_expr_apply(gs_graph *graph, gs_op op, const gs_expr *inputs,
                                            int input_count, gs_expr *out, gs_error *err);
/* To GS_F32, GS_F64 or GS_I64, as gs_view_copy converts. */
GS_API GS_NODISCARD gs_status gs_expr_cast(gs_graph *graph, gs_expr tensor, gs_dtype dtype,
                                           gs_expr *out, gs_error *err);
/* Reduces the last axis. */
GS_API GS_NODISCARD gs_status gs_expr_reduce(gs_graph *graph, gs_reduction reduction,
                                             gs_expr tensor, gs_expr *out, gs_error *err);
/* The reference dot product along the last axis. The other axes broadcast. */
GS_API GS_NODISCARD gs_status gs_expr_dot(gs_graph *graph, gs_expr a, gs_expr b, gs_expr *out,
                                          gs_error *err);
/* The product of matrices, or of a matrix and a vector. Two matrices that depend on no index
 * variable go to OpenBLAS or cuBLAS, whose last bits vary. */
GS_API GS_NODISCARD gs_status gs_expr_matmul(gs_graph *graph, gs_expr a, gs_expr b, gs_expr *out,
                                             gs_error *err);

/* True for the same output of the same operation. Equal tensors have equal hashes. */
GS_API bool gs_expr_equal(gs_expr a, gs_expr b);
GS_API uint64_t gs_expr_hash(gs_expr expr);

typedef enum gs_operation_kind {
    GS_OPERATION_PLACEHOLDER = 0, /* symbols and index variables too */
    GS_OPERATION_CONSTANT = 1,    /* numbers too */
    GS_OPERATION_COMPUTE = 2      /* anything made from other tensors */
} gs_operation_kind;

typedef struct gs_expr_info {
    size_t struct_size;
    gs_dtype dtype;
    int rank;
    gs_expr shape[GS_MAX_RANK];
    int64_t sizes[GS_MAX_RANK]; /* -1 for one that depends on a symbol */
    gs_operation_kind kind;
    int32_t operation; /* the same for every output of one operation of this graph */
    int output, output_count;
    const char *name; /* or NULL; valid until the graph is freed */
} gs_expr_info;
#define GS_EXPR_INFO_INIT GS_OPTIONS_INIT(gs_expr_info)

GS_API GS_NODISCARD gs_status gs_expr_get_info(gs_expr expr, gs_expr_info *info, gs_error *err);
/* The placeholder, constant, symbol or index variable of this name. Errors: GS_ERR_NOT_FOUND. */
GS_API GS_NODISCARD gs_status gs_graph_find(const gs_graph *graph, const char *name, gs_expr *out,
                                            gs_error *err);

/* Adds what the text describes, which may use the graph's names, and gives its results. outs has
 * room for capacity of them. A message starts with the column. A failure adds nothing. */
GS_API GS_NODISCARD gs_status gs_graph_parse(gs_graph *graph, const char *text, gs_expr *outs,
                                             int capacity, int *count, gs_error *err);
/* Writes text that parses back, in an empty graph, to these results. As with snprintf, at most
 * capacity bytes are written, terminator included, and length receives the whole length. */
GS_API GS_NODISCARD gs_status gs_graph_print(const gs_graph *graph, const gs_expr *results,
                                             int count, char *buffer, size_t capacity,
                                             size_t *length, gs_error *err);

typedef struct gs_symbol_value {
    const char *name;
    int64_t value;
} gs_symbol_value;

typedef struct gs_graph_options {
    size_t struct_size;
    int threads;  /* the most to use, the caller included; 0: every core */
    void *stream; /* a cudaStream_t that orders the device work */
    /* For symbols that no input's shape gives. */
    const gs_symbol_value *symbols;
    int symbol_count;
    int64_t max_cost; /* more scalar operations than this is GS_ERR_LIMIT; 0: 2^44 */
} gs_graph_options;
#define GS_GRAPH_OPTIONS_INIT GS_OPTIONS_INIT(gs_graph_options)

/* Computes count results into outputs, which share a device, where the work runs.
 *
 * inputs names every placeholder that the results need. Each has its placeholder's dtype, and its
 * sizes bind the symbols. An output may have any dtype of one number, and overlaps no other view.
 * Errors: GS_ERR_INVALID also for an integer division by zero, a shift outside 0 to 63 and an index
 *         out of range. The outputs are then unspecified. */
GS_API GS_NODISCARD gs_status gs_graph_run(const gs_graph *graph, const gs_named_view *inputs,
                                           int input_count, const gs_expr *results, int count,
                                           const gs_graph_options *options, const gs_view *outputs,
                                           gs_error *err);

GS_END_DECLS
#endif
