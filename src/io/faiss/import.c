/* Building an index from a FAISS file. parse.c first finds the file's parts and checks their sizes.
 * The centroids are then set, and the rows are added in batches, each to the list that it was in.
 * export.c goes the other way. */
#include "io/faiss/import.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/float_mode.h"
#include "base/half.h"
#include "base/options.h"
#include "base/progress.h"
#include "io/faiss/parse.h"
#include "io/spelling.h"
#include <math.h>
#include <string.h>

/* Rows are copied in batches of this size, because nothing in the file is aligned. */
#define BATCH_BYTES (16 << 20)
/* Squared lengths that differ by no more than this share are equal but for rounding. */
#define ROUNDING_OF_LENGTHS 2e-4

typedef struct importer {
    gs_faiss_file file;
    const gs_mapping *mapping;
    gs_faiss_import_options options;
    gs_index *index;
    float *centroids, *rows;
    int64_t *ids, *lists;
    int64_t capacity, held, added;
} importer;

static gs_status flush(importer *im, gs_error *err) {
    if (im->held == 0) return GS_OK;
    gs_writer ids = im->options.file_ids;
    gs_status status =
        gs_progress_step(im->options.progress, "import", im->added, im->file.rows, err);
    if (status == GS_OK && ids.write)
        status = ids.write(ids.user, im->ids, (size_t)im->held * sizeof *im->ids, err);
    if (status != GS_OK) return status;

    gs_add_options add = GS_ADD_OPTIONS_INIT;
    if (!im->options.renumber) add.ids = gs_view_vector(im->ids, GS_I64, im->held);
    if (im->file.lists) add.lists = gs_view_vector(im->lists, GS_I64, im->held);
    status = gs_index_add(im->index, gs_view_matrix(im->rows, GS_F32, im->held, im->file.dim), &add,
                          err);
    if (status != GS_OK) gs_error_locate(err, im->file.name, im->added);
    if (status == GS_ERR_EXISTS) gs_error_append(err, "; --renumber gives the rows new ids");
    im->added += im->held;
    im->held = 0;
    return status;
}

static float load_f32(const gs_faiss_file *file, int64_t at) {
    float value;
    memcpy(&value, file->data + at, sizeof value);
    return value;
}

static float decode_value(const gs_faiss_file *file, const char *code, int64_t d) {
    if (gs_faiss_is_binary(file)) return (uint8_t)code[d];
    if (file->codes == GS_U8) {
        /* A byte stands for the middle of one of 255 steps across its column's range. */
        float share = ((float)(uint8_t)code[d] + 0.5f) / 255;
        return load_f32(file, file->ranges_at + 4 * d) +
               share * load_f32(file, file->ranges_at + 4 * (file->dim + d));
    }
    uint16_t bits;
    memcpy(&bits, code + 2 * d, sizeof bits);
    return file->codes == GS_F16 ? gs_f16_to_float(bits) : gs_bf16_to_float(bits);
}

static void decode(const importer *im, const char *code, int64_t list, float *row) {
    int64_t dim = im->file.dim;
    if (im->file.codes == GS_F32) {
        memcpy(row, code, (size_t)dim * sizeof *row);
        return;
    }
    gs_float_mode mode = gs_float_mode_enter();
    for (int64_t d = 0; d < dim; d++) {
        row[d] = decode_value(&im->file, code, d);
        if (im->file.residuals) row[d] += im->centroids[list * dim + d];
    }
    gs_float_mode_leave(mode);
}

/* Turns the id that the innermost index has for a row into the one that a search returns. */
static gs_status map_id(const importer *im, int64_t *id, gs_error *err) {
    const gs_faiss_file *file = &im->file;
    int64_t row = im->added + im->held;
    if (file->id_map != GS_FAISS_ID_MAP_NONE) {
        if (*id < 0 || *id >= file->rows)
            return gs_fail_at(err, GS_ERR_FORMAT, file->name, row, -1,
                              "got id %" PRId64 ", expected a place in the id map, below %" PRId64,
                              *id, file->rows);
        *id = gs_faiss_load_i64(file, file->id_map_at + 8 * *id);
    }
    if (*id >= 0 || im->options.renumber) return GS_OK;
    return gs_fail_at(err, GS_ERR_INVALID, file->name, row, -1,
                      "got id %" PRId64 ", expected 0 or more; --renumber gives the rows new ids",
                      *id);
}

/* Takes size codes from byte at. In an IVF file their ids follow them. */
static gs_status add_list(importer *im, int64_t at, int64_t list, int64_t size, gs_error *err) {
    const gs_faiss_file *file = &im->file;
    int64_t code_bytes = gs_faiss_code_bytes(file), ids_at = at + size * code_bytes;
    for (int64_t r = 0; r < size; r++, at += code_bytes) {
        decode(im, file->data + at, list, im->rows + im->held * file->dim);
        im->lists[im->held] = list;
        im->ids[im->held] = file->lists ? gs_faiss_load_i64(file, ids_at + 8 * r) : r;
        gs_status status = map_id(im, &im->ids[im->held], err);
        if (status == GS_OK && ++im->held == im->capacity) {
            gs_mapping_drop(im->mapping, (size_t)gs_max(0, at - 2 * BATCH_BYTES), (size_t)at);
            status = flush(im, err);
        }
        if (status != GS_OK) return status;
    }
    return GS_OK;
}

static gs_status add_rows(importer *im, gs_error *err) {
    const gs_faiss_file *file = &im->file;
    im->capacity = gs_clamp(BATCH_BYTES / (4 * file->dim + 16), 1, gs_max(file->rows, 1));
    im->rows = gs_alloc(im->capacity * file->dim, sizeof *im->rows);
    im->ids = gs_alloc(im->capacity, sizeof *im->ids);
    im->lists = gs_alloc(im->capacity, sizeof *im->lists);
    if (!im->rows || !im->ids || !im->lists) return gs_fail_nomem(err, "a batch of rows");

    gs_status status = file->lists ? GS_OK : add_list(im, file->codes_at, 0, file->rows, err);
    int64_t at = file->codes_at, list, size;
    for (int64_t n = 0; status == GS_OK && n < file->sized_lists; n++) {
        gs_faiss_list_size(file, n, &list, &size);
        status = add_list(im, at, list, size, err);
        at += size * (gs_faiss_code_bytes(file) + 8);
    }
    return status == GS_OK ? flush(im, err) : status;
}

static gs_status set_centroids(importer *im, gs_error *err) {
    const gs_faiss_file *file = &im->file;
    im->centroids = gs_alloc(file->lists * file->dim, sizeof *im->centroids);
    if (!im->centroids) return gs_fail_nomem(err, "centroids");
    for (int64_t i = 0; i < file->lists * file->dim; i++)
        im->centroids[i] = gs_faiss_is_binary(file) ? (uint8_t)file->data[file->centroids_at + i]
                                                    : load_f32(file, file->centroids_at + 4 * i);
    gs_view view = gs_view_matrix(im->centroids, GS_F32, file->lists, file->dim);
    gs_status status = gs_index_set_centroids(im->index, view, NULL, err);
    if (status != GS_OK) gs_error_locate(err, file->name, 0);
    return status;
}

static gs_status create_index(importer *im, gs_error *err) {
    const gs_faiss_file *file = &im->file;
    const gs_faiss_import_options *given = &im->options;
    if (file->lists && !file->trained && !given->allow_untrained)
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "%s: this IVF index is untrained, and holds no rows", file->name);
    if (file->normalizes && file->metric == GS_METRIC_L2 && !given->metric)
        return gs_fail(
            err, GS_ERR_UNSUPPORTED,
            "%s: this index takes L2 distances after an L2 normalisation; --metric cosine "
            "gives the same neighbours, with similarities in place of distances",
            file->name);
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    bool is_binary = gs_faiss_is_binary(file);
    options.dim = is_binary ? 8 * file->dim : file->dim;
    options.kind = file->lists ? GS_KIND_IVF : GS_KIND_FLAT;
    options.lists = file->lists;
    options.metric = file->normalizes ? GS_METRIC_COSINE : file->metric;
    /* Only f32 holds a residual plus its centroid, or a step in a column's range, exactly. */
    options.storage = file->codes == GS_U8 || file->residuals ? GS_F32 : file->codes;
    if (is_binary) options.storage = GS_BIT;
    if (given->metric) options.metric = *given->metric;
    if (given->storage) options.storage = *given->storage;
    if (is_binary && (options.metric != GS_METRIC_HAMMING || options.storage != GS_BIT))
        return gs_fail(
            err, GS_ERR_UNSUPPORTED,
            "%s: holds bit vectors, which take only the metric hamming and the storage bit",
            file->name);
    if (!is_binary && options.metric == GS_METRIC_HAMMING)
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "%s: holds floats, and hamming applies only to bit vectors", file->name);
    options.device = given->device;
    options.threads = given->threads;
    options.scratch_bytes = given->scratch_bytes;
    options.seed = given->seed;
    options.on_disk = given->on_disk;
    options.folder = given->folder;
    return gs_index_create(&options, &im->index, err);
}

/* Whether FAISS would rank the centroids in another order than the index does. Every metric ranks
 * centroids of one length alike. */
static bool picks_other_lists(const importer *im) {
    const gs_faiss_file *file = &im->file;
    gs_metric metric = file->normalizes ? GS_METRIC_COSINE : file->metric;
    if (file->quantizer_metric == (im->options.metric ? *im->options.metric : metric)) return false;
    double least = INFINITY, most = 0;
    for (const float *c = im->centroids; c < im->centroids + file->lists * file->dim;
         c += file->dim) {
        double square = 0;
        for (int64_t d = 0; d < file->dim; d++)
            square += (double)c[d] * c[d];
        least = fmin(least, square);
        most = fmax(most, square);
    }
    return most > least * (1 + ROUNDING_OF_LENGTHS);
}

gs_status gs_faiss_import_head(const gs_file_head *head, const gs_mapping *mapping,
                               const gs_faiss_import_options *options, gs_index **out,
                               gs_error *err) {
    importer im = {.file = {.name = head->name, .data = head->data, .bytes = head->bytes},
                   .mapping = mapping};
    gs_status status = gs_options_read(options, &im.options, sizeof im.options, err);
    if (status == GS_OK) status = gs_faiss_parse(&im.file, err);
    if (status == GS_OK) status = create_index(&im, err);
    if (status == GS_OK && im.file.trained) status = set_centroids(&im, err);
    if (status == GS_OK) status = add_rows(&im, err);
    bool retrains =
        status == GS_OK && im.file.trained && im.file.rows > 0 && picks_other_lists(&im);
    if (retrains) status = gs_faiss_relist(im.index, im.file.quantizer_metric, &im.options, err);
    if (status == GS_OK && im.options.info) {
        gs_faiss_info info = {sizeof info, im.file.nprobe, im.file.id_map, retrains, im.file.codes};
        status = gs_options_write(&info, sizeof info, im.options.info, err);
    }
    gs_free(im.centroids);
    gs_free(im.rows);
    gs_free(im.ids);
    gs_free(im.lists);
    if (status != GS_OK) gs_index_free(im.index);
    *out = status == GS_OK ? im.index : NULL;
    return status;
}

gs_status gs_faiss_import_memory(const void *data, size_t bytes,
                                 const gs_faiss_import_options *options, gs_index **out,
                                 gs_error *err) {
    if ((!data && bytes) || !out)
        return gs_fail(err, GS_ERR_INVALID, "data and out must not be NULL");
    gs_file_head head = {"data", data, (int64_t)bytes, true};
    gs_status status = gs_faiss_import_head(&head, &(gs_mapping){0}, options, out, err);
    if (status != GS_OK) gs_spell_as_keywords(err, head.name);
    return status;
}

gs_status gs_faiss_import(const char *path, const gs_faiss_import_options *options, gs_index **out,
                          gs_error *err) {
    if (!path || !out) return gs_fail(err, GS_ERR_INVALID, "path and out must not be NULL");
    *out = NULL;
    gs_mapping mapping;
    gs_status status = gs_mapping_open(path, &mapping, err);
    if (status != GS_OK) return status;
    gs_file_head head = {path, mapping.data, (int64_t)mapping.bytes, true};
    status = gs_faiss_import_head(&head, &mapping, options, out, err);
    if (status != GS_OK) gs_spell_as_keywords(err, head.name);
    gs_mapping_release(&mapping);
    return status;
}
