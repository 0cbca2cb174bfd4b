/* Finding the parts of a FAISS index file.
 *
 * The first failure sticks: later reads give zeros and later checks do nothing, so the code can
 * follow the file's fields without testing each. */
#include "io/faiss/parse.h"

#include "base/error.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_NESTING 8

typedef struct parser {
    gs_faiss_file *file;
    int64_t at;
    int64_t field_at; /* where the last read began */
    gs_status status;
    gs_error *err;
} parser;

typedef struct header {
    int64_t at, dim, rows;
    gs_metric metric;
    bool trained;
} header;

typedef struct code {
    char bytes[4];
} code;

__attribute__((format(printf, 3, 4))) static void fail(parser *p, gs_status status,
                                                       const char *format, ...) {
    if (p->status != GS_OK) return;
    char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    p->status =
        gs_fail(p->err, status, "%s: byte %" PRId64 ": %s", p->file->name, p->field_at, text);
}

static void expect(parser *p, const char *what, int64_t got, int64_t wanted) {
    if (got != wanted)
        fail(p, GS_ERR_FORMAT, "%s: got %" PRId64 ", expected %" PRId64, what, got, wanted);
}

/* Steps over count items, and gives where they start. */
static int64_t skip(parser *p, const char *what, int64_t count, int64_t item_bytes) {
    int64_t left = p->file->bytes - p->at;
    p->field_at = p->at;
    if (p->status == GS_OK && (count < 0 || count > left / item_bytes))
        fail(p, GS_ERR_FORMAT,
             "the file is cut short or damaged: expected %" PRIu64 " x %" PRId64
             " bytes of %s, but %" PRId64 " remain",
             (uint64_t)count, item_bytes, what, left);
    if (p->status == GS_OK) p->at += count * item_bytes;
    return p->field_at;
}

static void read_bytes(parser *p, const char *what, void *out, size_t bytes) {
    int64_t at = skip(p, what, 1, (int64_t)bytes);
    if (p->status == GS_OK)
        memcpy(out, p->file->data + at, bytes);
    else
        memset(out, 0, bytes);
}

/* Takes 1, 4 or 8 bytes. */
static int64_t read_integer(parser *p, const char *what, size_t bytes) {
    int64_t value = 0;
    read_bytes(p, what, &value, bytes);
    return bytes == 4 ? (int32_t)value : value;
}

static code read_code(parser *p) {
    code value;
    read_bytes(p, "a type code", value.bytes, sizeof value.bytes);
    return value;
}

static bool is(code value, const char *text) {
    return memcmp(value.bytes, text, sizeof value.bytes) == 0;
}

/* Whether it is the code of a float index, or in a binary index's file that of its counterpart. */
static bool is_either(const parser *p, code value, const char *of_floats, const char *of_bits) {
    return is(value, gs_faiss_is_binary(p->file) ? of_bits : of_floats);
}

/* A vector is a count and then its items. */
static int64_t skip_vector(parser *p, const char *what, int64_t item_bytes, int64_t *count) {
    *count = read_integer(p, "a count", 8);
    return skip(p, what, *count, item_bytes);
}

static void refuse(parser *p, const char *what, code value, const char *name) {
    const unsigned char *b = (const unsigned char *)value.bytes;
    char shown[5] = {0};
    for (int i = 0; i < 4; i++)
        shown[i] = (char)(b[i] >= ' ' && b[i] < 0x7f ? b[i] : '?');
    if (name)
        fail(p, GS_ERR_UNSUPPORTED,
             "FAISS %s '%s' (%s) is not supported; gsearch reads Flat and IVF, in f32, "
             "SQ8, SQfp16, SQbf16 or bits, and HNSW Flat",
             what, shown, name);
    else
        fail(p, GS_ERR_FORMAT, "unknown FAISS %s '%s' (bytes %02x %02x %02x %02x)", what, shown,
             b[0], b[1], b[2], b[3]);
}

static header read_binary_header(parser *p) {
    header h = {.at = p->at, .metric = GS_METRIC_HAMMING};
    int64_t bits = read_integer(p, "a header", 4);
    h.dim = read_integer(p, "a header", 4);
    expect(p, "the bits in a code", 8 * h.dim, bits);
    h.rows = read_integer(p, "a header", 8);
    h.trained = read_integer(p, "a header", 1) != 0;
    skip(p, "a header", 1, 4); /* a metric, which FAISS ignores */
    return h;
}

static header read_header(parser *p) {
    if (gs_faiss_is_binary(p->file)) return read_binary_header(p);
    header h = {.at = p->at};
    h.dim = read_integer(p, "a header", 4);
    h.rows = read_integer(p, "a header", 8);
    skip(p, "a header", 2, 8);
    h.trained = read_integer(p, "a header", 1) != 0;
    int64_t metric = read_integer(p, "a header", 4);
    h.metric = metric == GS_FAISS_METRIC_IP ? GS_METRIC_IP : GS_METRIC_L2;
    if (metric != GS_FAISS_METRIC_IP && metric != GS_FAISS_METRIC_L2) {
        const char *name = gs_faiss_metric_name(metric);
        fail(p, GS_ERR_UNSUPPORTED,
             "FAISS metric %" PRId64 " (%s) is not supported; expected inner product or L2", metric,
             name ? name : "unknown");
    }
    return h;
}

/* The header of an index that holds vectors. A wrapper's may be wrong, as OpenSearch's are. */
static header read_sizes(parser *p) {
    header h = read_header(p);
    p->field_at = h.at;
    if (h.dim < 1 || h.dim > GS_MAX_DIM)
        fail(p, h.dim < 1 ? GS_ERR_FORMAT : GS_ERR_LIMIT, "got dim %" PRId64 ", expected 1 to %d",
             h.dim, GS_MAX_DIM);
    /* The smallest code, which is refused by name later, has half a byte for a value. */
    else if (h.rows < 0 || h.rows > p->file->bytes * 2 / h.dim)
        fail(p, GS_ERR_FORMAT,
             "the file is cut short or damaged: %" PRId64 " bytes cannot hold the %" PRId64
             " rows of dim %" PRId64 " that its header states",
             p->file->bytes, h.rows, h.dim);
    return p->status == GS_OK ? h : (header){.dim = 1, .metric = h.metric};
}

static header read_top_sizes(parser *p) {
    header h = read_sizes(p);
    p->file->dim = h.dim;
    p->file->rows = h.rows;
    p->file->metric = h.metric;
    return h;
}

static bool is_flat(const parser *p, code type) {
    if (gs_faiss_is_binary(p->file)) return is(type, "IBxF");
    return is(type, "IxF2") || is(type, "IxFI") || is(type, "IxFl");
}

static int64_t skip_flat_rows(parser *p, header h) {
    bool is_binary = gs_faiss_is_binary(p->file);
    int64_t count, at = skip_vector(p, "vectors", is_binary ? 1 : 4, &count);
    expect(p, is_binary ? "the count of bytes" : "the count of floats", count, h.rows * h.dim);
    return at;
}

static void parse_quantizer(parser *p) {
    int64_t type = read_integer(p, "a scalar quantizer", 4), count;
    const char *name = gs_faiss_quantizer_name(type);
    gs_faiss_file *file = p->file;
    file->codes = type == GS_FAISS_QUANTIZER_8BIT   ? GS_U8
                  : type == GS_FAISS_QUANTIZER_BF16 ? GS_BF16
                                                    : GS_F16;
    if (file->codes == GS_F16 && type != GS_FAISS_QUANTIZER_FP16)
        fail(p, GS_ERR_UNSUPPORTED,
             "FAISS scalar quantizer type %" PRId64
             " (%s) is not supported; only 8bit, fp16 and bf16 are",
             type, name ? name : "unknown");
    skip(p, "a scalar quantizer", 2, 4);
    expect(p, "the quantizer's dim", read_integer(p, "a dim", 8), p->file->dim);
    expect(p, "the code size", read_integer(p, "a code size", 8), gs_faiss_code_bytes(p->file));
    file->ranges_at = skip_vector(p, "trained ranges", 4, &count);
    if (file->codes == GS_U8 && file->rows > 0)
        expect(p, "the count of ranges", count, 2 * file->dim);
}

static void parse_quantized_flat(parser *p) {
    gs_faiss_file *file = p->file;
    int64_t count;
    read_top_sizes(p);
    parse_quantizer(p);
    file->codes_at = skip_vector(p, "codes", 1, &count);
    expect(p, "the bytes of codes", count, file->rows * gs_faiss_code_bytes(file));
}

/* Steps over the links of an HNSW Flat index, to the Flat index that holds its rows. Gives the type
 * of that, or type itself if it is no graph's. */
static code skip_graph(parser *p, code type) {
    if (!is_either(p, type, "IHNf", "IBHf")) return type;
    static const int64_t item_bytes[] = {8, 4, 4, 8, 4};
    int64_t count;
    read_header(p);
    for (size_t i = 0; i < sizeof item_bytes / sizeof *item_bytes; i++)
        skip_vector(p, "a graph", item_bytes[i], &count);
    skip(p, "a graph's settings", 5, 4);
    type = read_code(p);
    if (!is_flat(p, type))
        refuse(p, "storage of a graph", type,
               is(type, "null") ? "no rows" : gs_faiss_index_name(type.bytes));
    return type;
}

static void parse_ivf_header(parser *p) {
    gs_faiss_file *file = p->file;
    read_top_sizes(p);
    file->lists = read_integer(p, "the number of lists", 8);
    if (file->lists < 1 || file->lists > GS_MAX_LISTS)
        fail(p, GS_ERR_FORMAT, "got %" PRId64 " lists, expected 1 to %d", file->lists,
             GS_MAX_LISTS);
    file->nprobe = read_integer(p, "nprobe", 8);

    code type = skip_graph(p, read_code(p));
    if (!is_flat(p, type)) refuse(p, "centroid index", type, gs_faiss_index_name(type.bytes));
    header centroids = read_sizes(p);
    expect(p, "the centroids' dim", centroids.dim, file->dim);
    file->quantizer_metric = centroids.metric;
    file->trained = centroids.rows > 0 || file->rows > 0;
    if (file->trained) expect(p, "the number of centroids", centroids.rows, file->lists);
    file->centroids_at = skip_flat_rows(p, centroids);

    int64_t direct_map = read_integer(p, "the direct map", 1), count;
    if (direct_map > 2)
        fail(p, GS_ERR_FORMAT, "got direct map type %" PRId64 ", expected 0 to 2", direct_map);
    skip_vector(p, "the direct map", 8, &count);
    if (direct_map == 2) skip_vector(p, "the direct map", 16, &count);
}

int64_t gs_faiss_load_i64(const gs_faiss_file *file, int64_t at) {
    int64_t value;
    memcpy(&value, file->data + at, sizeof value);
    return value;
}

void gs_faiss_list_size(const gs_faiss_file *file, int64_t n, int64_t *list, int64_t *size) {
    *list = file->sparse ? gs_faiss_load_i64(file, file->sizes_at + 16 * n) : n;
    *size = gs_faiss_load_i64(file, file->sizes_at + (file->sparse ? 16 * n + 8 : 8 * n));
}

static void check_list_sizes(parser *p) {
    const gs_faiss_file *file = p->file;
    int64_t total = 0, previous = -1, list, size;
    for (int64_t n = 0; p->status == GS_OK && n < file->sized_lists; n++, previous = list) {
        gs_faiss_list_size(file, n, &list, &size);
        if (list <= previous || list >= file->lists)
            fail(p, GS_ERR_FORMAT, "got list %" PRId64 ", expected rising numbers below %" PRId64,
                 list, file->lists);
        else if (size < 0 || size > file->rows - total)
            fail(p, GS_ERR_FORMAT, "the lists hold more than the %" PRId64 " rows of the header",
                 file->rows);
        else
            total += size;
    }
    expect(p, "the sum of the lists' sizes", total, file->rows);
}

static void parse_lists(parser *p) {
    gs_faiss_file *file = p->file;
    code type = read_code(p);
    if (!is(type, "ilar")) refuse(p, "list storage", type, gs_faiss_lists_name(type.bytes));
    expect(p, "the number of lists", read_integer(p, "the number of lists", 8), file->lists);
    expect(p, "the code size", read_integer(p, "a code size", 8), gs_faiss_code_bytes(file));
    type = read_code(p);
    file->sparse = is(type, "sprs");
    if (!file->sparse && !is(type, "full")) refuse(p, "form of list sizes", type, NULL);
    int64_t count;
    file->sizes_at = skip_vector(p, "list sizes", 8, &count);
    file->sized_lists = file->sparse ? count / 2 : count;
    expect(p, "the count of list sizes", count, file->sparse ? 2 * file->sized_lists : file->lists);
    check_list_sizes(p);
    file->codes_at = skip(p, "rows", file->rows, gs_faiss_code_bytes(file) + 8);
}

static void parse_ivf(parser *p, code type) {
    parse_ivf_header(p);
    if (!is_either(p, type, "IwFl", "IBwF")) {
        parse_quantizer(p);
        expect(p, "the code size", read_integer(p, "a code size", 8), gs_faiss_code_bytes(p->file));
        p->file->residuals = is(type, "IwSQ") || read_integer(p, "by_residual", 1) != 0;
    }
    parse_lists(p);
}

/* Gives the dim that the transforms keep, or dim if there are none. */
static int64_t parse_transforms(parser *p, int64_t dim) {
    int64_t count = read_integer(p, "a count of transforms", 4);
    for (int64_t i = 0; p->status == GS_OK && i < count; i++) {
        code type = read_code(p);
        if (!is(type, "VNrm")) refuse(p, "transform", type, gs_faiss_transform_name(type.bytes));
        float norm;
        read_bytes(p, "a norm", &norm, sizeof norm);
        if (norm != 2)
            fail(p, GS_ERR_UNSUPPORTED, "FAISS normalisation by the L%g norm is not supported",
                 norm);
        dim = read_integer(p, "a dim", 4);
        expect(p, "the normalisation's output dim", read_integer(p, "a dim", 4), dim);
        skip(p, "a transform", 1, 1);
        p->file->normalizes = true;
    }
    return dim;
}

static void parse_index(parser *p, int depth) {
    gs_faiss_file *file = p->file;
    bool is_binary = gs_faiss_is_binary(file);
    if (depth > MAX_NESTING) fail(p, GS_ERR_LIMIT, "indexes nest more than %d deep", MAX_NESTING);
    code type = skip_graph(p, read_code(p));
    if (is_flat(p, type)) {
        file->codes_at = skip_flat_rows(p, read_top_sizes(p));
    } else if (!is_binary && is(type, "IxSQ")) {
        parse_quantized_flat(p);
    } else if (is_either(p, type, "IwFl", "IBwF") ||
               (!is_binary && (is(type, "IwSq") || is(type, "IwSQ")))) {
        parse_ivf(p, type);
    } else if (!is_binary && is(type, "IxPT")) {
        int64_t dim = parse_transforms(p, read_header(p).dim);
        parse_index(p, depth + 1);
        expect(p, "the transform's dim", dim, file->dim);
    } else if (is_either(p, type, "IxMp", "IBMp") || is_either(p, type, "IxM2", "IBM2")) {
        if (file->id_map) fail(p, GS_ERR_UNSUPPORTED, "an id map inside another is not supported");
        file->id_map = is_either(p, type, "IxMp", "IBMp") ? GS_FAISS_ID_MAP : GS_FAISS_ID_MAP2;
        read_header(p);
        parse_index(p, depth + 1);
        int64_t count;
        file->id_map_at = skip_vector(p, "ids", 8, &count);
        expect(p, "the count of ids", count, file->rows);
    } else {
        refuse(p, "index type", type, gs_faiss_index_name(type.bytes));
    }
}

/* gsearch.faiss puts the lists of an HNSW index after the Flat index with its rows, where FAISS
 * does not look. They end in their size and a tag. python/gsearch/faiss/_layout.py has the rest. */
static void skip_appendix(parser *p) {
    const gs_faiss_file *file = p->file;
    int64_t left = file->bytes - p->at;
    if (left >= 16 && gs_faiss_load_i64(file, file->bytes - 16) == left &&
        memcmp(file->data + file->bytes - 8, "gs:lists", 8) == 0)
        p->at = file->bytes;
}

gs_status gs_faiss_parse(gs_faiss_file *file, gs_error *err) {
    if (file->bytes == 0) return gs_fail(err, GS_ERR_FORMAT, "%s: the file is empty", file->name);
    parser p = {.file = file, .err = err};
    bool is_binary = file->bytes >= 2 && memcmp(file->data, "IB", 2) == 0;
    file->codes = is_binary ? GS_U8 : GS_F32;
    file->metric = is_binary ? GS_METRIC_HAMMING : GS_METRIC_L2;
    parse_index(&p, 0);
    if (!file->id_map) file->id_map = GS_FAISS_ID_MAP_NONE;
    skip_appendix(&p);
    p.field_at = p.at;
    if (p.at != file->bytes)
        fail(&p, GS_ERR_FORMAT, "expected the end of the file, but %" PRId64 " bytes remain",
             file->bytes - p.at);
    return p.status;
}
