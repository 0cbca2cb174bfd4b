/* Reading ann-benchmarks files, and other tables in HDF5, through libhdf5. */
#include "base/arith.h"
#include "formats/hdf5_type.h"
#include "formats/read/source.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CACHE_BYTES ((size_t)256 << 20)
#define CACHE_SLOTS 12421 /* libhdf5 wants a prime, well above the number of cached chunks */

typedef struct table {
    hid_t id; /* 0 until it is open */
    const char *name;
    int rank;
    int64_t rows, dim;
    gs_dtype dtype;
    gs_buffer block;
} table;

typedef struct hdf5_state {
    hid_t file;
    table values, distances;
} hdf5_state;

static herr_t keep_deepest(unsigned depth, const H5E_error2_t *error, void *err) {
    if (depth == 0 && error->desc) gs_error_append(err, ": %s", error->desc);
    return 0;
}

/* Call it straight after the call that failed: the next one clears the library's own message. */
static gs_status fail_hdf5(const gs_input *input, const char *what, const char *name,
                           gs_error *err) {
    gs_error_set(err, GS_ERR_FORMAT, "%s: cannot read HDF5 %s%s", input->info.name, what, name);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, err);
    return GS_ERR_FORMAT;
}

static void close_id(hid_t id) {
    if (id > 0) H5Idec_ref(id);
}

/* The library would clamp an integer that does not fit. */
static H5T_conv_ret_t refuse_overflow(H5T_conv_except_t kind, hid_t from, hid_t to, void *source,
                                      void *target, void *user) {
    (void)to, (void)source, (void)target, (void)user;
    bool overflow = kind == H5T_CONV_EXCEPT_RANGE_HI && H5Tget_class(from) == H5T_INTEGER;
    return overflow ? H5T_CONV_ABORT : H5T_CONV_UNHANDLED;
}

static gs_status read_slab(gs_input *input, table *t, int64_t count, gs_view *out, gs_error *err) {
    gs_status status =
        gs_buffer_reset(&t->block, (size_t)(count * t->dim) * gs_dtype_size(t->dtype), err);
    *out = gs_view_const_matrix(t->block.data, t->dtype, count, t->dim);
    if (status != GS_OK || count * t->dim == 0) return status;
    hsize_t start[] = {(hsize_t)input->next, 0}, sizes[] = {(hsize_t)count, (hsize_t)t->dim};
    int skipped = 2 - t->rank;
    hid_t memory = H5Screate_simple(t->rank, sizes + skipped, NULL), file = H5Dget_space(t->id);
    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    if (H5Pset_type_conv_cb(transfer, refuse_overflow, NULL) < 0 ||
        H5Sselect_hyperslab(file, H5S_SELECT_SET, start + skipped, NULL, sizes + skipped, NULL) <
            0 ||
        H5Dread(t->id, gs_hdf5_type(t->dtype), memory, file, transfer, t->block.data) < 0)
        status = fail_hdf5(input, "dataset ", t->name, err);
    close_id(transfer);
    close_id(file);
    close_id(memory);
    return status;
}

static gs_status read_hdf5(gs_input *input, int64_t count, gs_input_rows *rows, gs_error *err) {
    hdf5_state *state = input->state;
    count = gs_min(count, state->values.rows - input->next);
    gs_status status =
        gs_progress_step(input->options.progress, "read", input->next, input->info.rows, err);
    if (status == GS_OK) status = read_slab(input, &state->values, count, &rows->values, err);
    if (status != GS_OK || !state->distances.id) return status;
    return read_slab(input, &state->distances, count, &rows->distances, err);
}

static void release_hdf5(void *user) {
    hdf5_state *state = user;
    close_id(state->values.id);
    close_id(state->distances.id);
    close_id(state->file);
    gs_buffer_release(&state->values.block);
    gs_buffer_release(&state->distances.block);
}

static const gs_source hdf5_source = {
    .state_bytes = sizeof(hdf5_state), .read = read_hdf5, .release = release_hdf5};

static gs_status open_file(gs_input *input, hdf5_state *state, gs_error *err) {
    gs_status status = GS_OK;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* The default cache of 1 MB would unpack a larger chunk again for every slab. */
    H5Pset_cache(access, 0, CACHE_SLOTS, MAX_CACHE_BYTES, 1);
    if (!input->path) {
        H5Pset_fapl_core(access, 1 << 20, false);
        H5Pset_file_image(access, (void *)input->stream->data, input->stream->bytes);
    }
    /* For a file that is held in memory, libhdf5 wants a name that exists nowhere on disk. */
    state->file = H5Fopen(input->path ? input->path : "/dev/null/image", H5F_ACC_RDONLY, access);
    if (state->file < 0) status = fail_hdf5(input, "file", "", err);
    close_id(access);
    return status;
}

/* A root attribute's text, cut to fit; empty if there is none. */
static void read_attribute(hid_t file, const char *name, char text[32]) {
    memset(text, 0, 32);
    hid_t attribute = H5Aexists(file, name) > 0 ? H5Aopen(file, name, H5P_DEFAULT) : -1;
    if (attribute < 0) return;
    hid_t type = H5Aget_type(attribute), space = H5Aget_space(attribute);
    char *variable = NULL;
    if (H5Tget_class(type) == H5T_STRING && H5Sget_simple_extent_npoints(space) == 1) {
        if (H5Tis_variable_str(type) <= 0) {
            if (H5Tget_size(type) < 32) H5Aread(attribute, type, text);
        } else if (H5Aread(attribute, type, &variable) >= 0 && variable) {
            snprintf(text, 32, "%s", variable);
            H5free_memory(variable);
        }
    }
    close_id(space);
    close_id(type);
    close_id(attribute);
}

static gs_status read_metric(gs_input *input, hid_t file, gs_error *err) {
    static const struct {
        const char *name;
        gs_metric metric;
    } metrics[] = {{"euclidean", GS_METRIC_L2},
                   {"l2", GS_METRIC_L2},
                   {"angular", GS_METRIC_COSINE},
                   {"cosine", GS_METRIC_COSINE},
                   {"normalized", GS_METRIC_COSINE},
                   {"dot", GS_METRIC_IP},
                   {"ip", GS_METRIC_IP}};
    char name[32], type[32];
    read_attribute(file, "distance", name);
    read_attribute(file, "type", type);
    if (!strcmp(name, "hamming") || !strcmp(name, "jaccard"))
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "%s: data sets for the %s distance are not supported", input->info.name,
                       name);
    if (!strcmp(type, "sparse"))
        return gs_fail(err, GS_ERR_UNSUPPORTED, "%s: sparse data sets are not supported",
                       input->info.name);
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++) {
        if (!gs_span_is((gs_span){name, strlen(name)}, metrics[i].name)) continue;
        input->info.has_metric = true;
        input->info.metric = metrics[i].metric;
    }
    return GS_OK;
}

static herr_t list_name(hid_t group, const char *name, const H5L_info_t *link, void *err) {
    (void)group, (void)link;
    gs_error_append(err, " '%s'", name);
    return 0;
}

/* Data in other files is refused: a downloaded file must not be able to read the user's own. */
static herr_t refuse_link(const char *parent, const char *group, const char *file,
                          const char *object, unsigned *flags, hid_t access, void *user) {
    (void)parent, (void)group, (void)file, (void)object, (void)flags, (void)access, (void)user;
    return -1;
}

static bool read_dtype(table *t) {
    hid_t type = H5Dget_type(t->id);
    H5T_class_t kind = H5Tget_class(type);
    size_t size = H5Tget_size(type);
    bool is_signed = kind == H5T_INTEGER && H5Tget_sign(type) != H5T_SGN_NONE;
    close_id(type);
    if (kind == H5T_FLOAT)
        t->dtype = size <= 4 ? GS_F32 : GS_F64;
    else if (size == 1)
        t->dtype = is_signed ? GS_I8 : GS_U8;
    else
        t->dtype = size < 4 || (size == 4 && is_signed) ? GS_I32 : GS_I64;
    return (kind == H5T_FLOAT || kind == H5T_INTEGER) && size <= 8;
}

/* Whether this file holds every value that the shape claims. */
static bool is_stored(const table *t, hid_t space, const hsize_t *shape, size_t file_bytes) {
    hid_t creation = H5Dget_create_plist(t->id), type = H5Dget_type(t->id);
    H5D_layout_t layout = H5Pget_layout(creation);
    hsize_t chunk[2], chunks = 0, wanted = 1, stored = H5Dget_storage_size(t->id);
    bool whole =
        layout != H5D_VIRTUAL && H5Pget_external_count(creation) == 0 && stored <= file_bytes;
    if (whole && layout == H5D_CHUNKED) {
        whole = H5Pget_chunk(creation, 2, chunk) == t->rank &&
                H5Dget_num_chunks(t->id, space, &chunks) >= 0;
        for (int axis = 0; whole && axis < t->rank; axis++)
            wanted *= chunk[axis] ? (shape[axis] + chunk[axis] - 1) / chunk[axis] : 0;
        whole = whole && chunks >= wanted;
    } else if (whole) {
        whole = stored >= (hsize_t)(t->rows * t->dim) * H5Tget_size(type);
    }
    close_id(type);
    close_id(creation);
    return whole;
}

/* Left to itself, libhdf5 speaks of a folder of plug-ins, and not of the filter that it lacks. */
static gs_status check_filters(const gs_input *input, const table *t, gs_error *err) {
    hid_t creation = H5Dget_create_plist(t->id);
    gs_status status = GS_OK;
    for (int i = 0; status == GS_OK && i < H5Pget_nfilters(creation); i++) {
        char name[32] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name - 1, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            status = gs_fail(
                err, GS_ERR_UNSUPPORTED,
                "%s: dataset '%s' is compressed with the filter '%s' (%d), which this libhdf5 "
                "lacks; save it with gzip or with no compression",
                input->info.name, t->name, name, filter);
    }
    close_id(creation);
    return status;
}

static gs_status check_table(gs_input *input, table *t, hid_t space, gs_error *err) {
    const char *path = input->info.name;
    hsize_t shape[2];
    t->rank = H5Sget_simple_extent_ndims(space);
    if (t->rank != 1 && t->rank != 2)
        return gs_fail(err, GS_ERR_UNSUPPORTED, "%s: dataset '%s' has %d axes, expected 2 or 1",
                       path, t->name, t->rank);
    if (!read_dtype(t))
        return gs_fail(err, GS_ERR_UNSUPPORTED, "%s: dataset '%s' does not hold numbers", path,
                       t->name);
    H5Sget_simple_extent_dims(space, shape, NULL);
    hsize_t rows = t->rank == 2 ? shape[0] : 1, dim = shape[t->rank - 1];
    if (rows > (hsize_t)1 << 40 || dim > (t->rank == 2 ? GS_MAX_DIM : (hsize_t)1 << 40))
        return gs_fail(err, GS_ERR_LIMIT,
                       "%s: dataset '%s' is %" PRIu64 " x %" PRIu64 ", expected at most 2^40 x %d",
                       path, t->name, (uint64_t)rows, (uint64_t)dim, GS_MAX_DIM);
    t->rows = (int64_t)rows;
    t->dim = (int64_t)dim;
    if (is_stored(t, space, shape, input->stream->bytes)) return check_filters(input, t, err);
    return gs_fail(err, GS_ERR_FORMAT,
                   "%s: dataset '%s' claims %" PRId64 " x %" PRId64
                   " values, but this file does not store them all",
                   path, t->name, t->rows, t->dim);
}

static gs_status open_table(gs_input *input, hid_t file, const char *name, table *t,
                            gs_error *err) {
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, refuse_link, NULL);
    t->name = name;
    t->id = H5Dopen2(file, name, access);
    close_id(access);
    if (t->id < 0) {
        gs_error_set(err, GS_ERR_FORMAT,
                     "%s: no dataset '%s'; give --dataset. The file has:", input->info.name, name);
        H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, NULL, list_name, err);
        return GS_ERR_FORMAT;
    }
    hid_t space = H5Dget_space(t->id);
    gs_status status = check_table(input, t, space, err);
    close_id(space);
    return status;
}

/* The distances are optional, and are left out unless they match the neighbours. */
static void open_distances(gs_input *input, hdf5_state *state) {
    table *t = &state->distances;
    if (open_table(input, state->file, "distances", t, NULL) == GS_OK &&
        t->rows == state->values.rows && t->dim == state->values.dim) {
        t->dtype = GS_F32;
        return;
    }
    close_id(t->id);
    t->id = 0;
}

static gs_status open_hdf5(gs_input *input, gs_error *err) {
    hdf5_state *state = gs_input_attach(input, &hdf5_source, err);
    if (!state) return GS_ERR_NOMEM;
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    gs_role role = input->options.role;
    const char *given = gs_input_setting(input, GS_SETTING_DATASET);
    gs_status status = open_file(input, state, err);
    if (status == GS_OK) status = read_metric(input, state->file, err);
    if (status == GS_OK)
        status = open_table(input, state->file, given ? given : gs_role_dataset(role),
                            &state->values, err);
    if (status != GS_OK) return status;
    if (role == GS_ROLE_TRUTH && !given) open_distances(input, state);
    input->info.format = "hdf5";
    input->info.rows = state->values.rows;
    input->info.dim = state->values.dim;
    input->info.dtype = state->values.dtype;
    return GS_OK;
}

gs_status gs_open_hdf5(gs_input *input, gs_error *err) {
    /* libhdf5 needs the real name of a file such as /dev/stdin. One that has none is an image. */
    if (input->path) input->path = realpath(input->path, input->real_path);
    gs_status status = input->path ? GS_OK : gs_stream_fill(input->stream, SIZE_MAX, err);
    if (status != GS_OK) return status;
    /* libhdf5 crashes or spins on some damaged files. */
    return input->options.may_fork ? gs_open_in_child(input, open_hdf5, err)
                                   : open_hdf5(input, err);
}
