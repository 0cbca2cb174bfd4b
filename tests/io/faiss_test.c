/* The public functions for FAISS files. The tests of the program compare them with FAISS itself. */
#include "base/alloc.h"
#include <criterion/criterion.h>
#include <gsearch/io_faiss.h>
#include <string.h>

typedef struct memory {
    char data[1024];
    size_t bytes;
} memory;

static const float rows[] = {0, 1, 9, 9, 0.5f, 0}, centroids[] = {0, 0, 8, 8};
static const int64_t ids[] = {30, 10, 20};
static gs_error err;

static gs_status append(void *user, const void *data, size_t bytes, gs_error *error) {
    memory *to = user;
    (void)error;
    cr_assert_leq(to->bytes + bytes, sizeof to->data);
    memcpy(to->data + to->bytes, data, bytes);
    to->bytes += bytes;
    return GS_OK;
}

static gs_index *make_index(gs_kind kind, gs_dtype storage) {
    gs_index_options options = {
        .struct_size = sizeof options, .dim = 2, .kind = kind, .storage = storage, .device = "cpu"};
    gs_add_options add = {.struct_size = sizeof add, .ids = gs_view_const_vector(ids, GS_I64, 3)};
    gs_index *index;
    cr_assert_eq(gs_index_create(&options, &index, &err), GS_OK, "%s", err.message);
    if (kind == GS_KIND_IVF)
        cr_assert_eq(gs_index_set_centroids(index, gs_view_const_matrix(centroids, GS_F32, 2, 2),
                                            NULL, &err),
                     GS_OK);
    cr_assert_eq(gs_index_add(index, gs_view_const_matrix(rows, GS_F32, 3, 2), &add, &err), GS_OK);
    return index;
}

static memory export(gs_kind kind, gs_dtype storage, gs_faiss_export_options options) {
    memory file = {0};
    gs_index *index = make_index(kind, storage);
    options.struct_size = sizeof options;
    cr_assert_eq(gs_faiss_write(index, (gs_writer){append, &file}, &options, &err), GS_OK, "%s",
                 err.message);
    gs_index_free(index);
    return file;
}

static gs_status import(const memory *file, size_t bytes, gs_faiss_import_options options,
                        gs_index **out) {
    options.struct_size = sizeof options;
    options.device = "cpu";
    return gs_faiss_import_memory(file->data, bytes, &options, out, &err);
}

static void expect_rows(gs_index *index, const int64_t *their_ids) {
    float found[6];
    cr_assert_eq(gs_index_get(index, gs_view_const_vector(their_ids, GS_I64, 3),
                              gs_view_matrix(found, GS_F32, 3, 2), &err),
                 GS_OK, "%s", err.message);
    for (int i = 0; i < 6; i++)
        cr_expect_eq(found[i], rows[i]);
    gs_index_free(index);
}

Test(faiss, each_form_comes_back_with_its_rows_and_settings) {
    static const struct {
        gs_kind kind;
        bool half;
        gs_faiss_id_map asked, written;
        const char *code;
    } forms[] = {{GS_KIND_FLAT, false, GS_FAISS_ID_MAP_AUTO, GS_FAISS_ID_MAP2, "IxM2"},
                 {GS_KIND_FLAT, true, GS_FAISS_ID_MAP, GS_FAISS_ID_MAP, "IxMp"},
                 {GS_KIND_IVF, false, GS_FAISS_ID_MAP_AUTO, GS_FAISS_ID_MAP_NONE, "IwFl"},
                 {GS_KIND_IVF, true, GS_FAISS_ID_MAP_NONE, GS_FAISS_ID_MAP_NONE, "IwSq"},
                 {GS_KIND_IVF, false, GS_FAISS_ID_MAP2, GS_FAISS_ID_MAP2, "IxM2"}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        int64_t nprobe = forms[i].kind == GS_KIND_IVF ? 2 : 0;
        memory file =
            export(forms[i].kind, GS_F16,
                   (gs_faiss_export_options){
                       .nprobe = nprobe, .id_map = forms[i].asked, .keep_f16 = forms[i].half});
        cr_expect(gs_faiss_file_matches(file.data, 4) && memcmp(file.data, forms[i].code, 4) == 0);
        gs_faiss_info said = GS_FAISS_INFO_INIT;
        gs_index_info info = GS_INDEX_INFO_INIT;
        gs_index *index;
        cr_assert_eq(import(&file, file.bytes, (gs_faiss_import_options){.info = &said}, &index),
                     GS_OK, "%s", err.message);
        cr_assert_eq(gs_index_get_info(index, &info, NULL), GS_OK);
        cr_expect(said.nprobe == nprobe && said.id_map == forms[i].written);
        cr_expect(info.kind == forms[i].kind && info.storage == (forms[i].half ? GS_F16 : GS_F32));
        expect_rows(index, ids);
    }
}

Test(faiss, other_ids_can_be_written_and_read_back) {
    /* They stand for 10, 20 and 30. List 0 holds 20 and 30, and comes first. */
    const int64_t others[] = {-1, 7, 7}, in_file_order[] = {7, 7, -1};
    memory file = export(GS_KIND_IVF, GS_F32,
                         (gs_faiss_export_options){.ids = gs_view_const_vector(others, GS_I64, 3)});
    memory found = {0};
    gs_index *index;
    cr_expect_neq(import(&file, file.bytes, (gs_faiss_import_options){0}, &index), GS_OK);
    cr_assert_eq(import(&file, file.bytes,
                        (gs_faiss_import_options){.renumber = true, .file_ids = {append, &found}},
                        &index),
                 GS_OK);
    cr_assert_eq(found.bytes, sizeof in_file_order);
    cr_expect_arr_eq(found.data, in_file_order, sizeof in_file_order);
    expect_rows(index, (const int64_t[]){1, 2, 0});
}

Test(faiss, a_file_cut_anywhere_is_refused_before_any_allocation) {
    memory file = export(GS_KIND_IVF, GS_F16,
                         (gs_faiss_export_options){.id_map = GS_FAISS_ID_MAP, .keep_f16 = true});
    gs_alloc_fail_after(0);
    for (size_t bytes = 0; bytes < file.bytes; bytes++) {
        gs_index *index;
        cr_assert_eq(import(&file, bytes, (gs_faiss_import_options){0}, &index), GS_ERR_FORMAT,
                     "%zu: %s", bytes, err.message);
    }
    cr_expect_not(gs_alloc_has_failed());
}

Test(faiss, each_allocation_may_fail) {
    gs_index *index = make_index(GS_KIND_IVF, GS_F32), *copy = NULL;
    memory file = {0};
    /* The first export makes the index's id map, which stays. */
    cr_assert_eq(gs_faiss_write(index, (gs_writer){append, &file}, NULL, &err), GS_OK);
    int64_t live = gs_alloc_live_blocks();
    for (int64_t n = 0;; n++) {
        file.bytes = 0;
        gs_alloc_fail_after(n);
        gs_status status = gs_faiss_write(index, (gs_writer){append, &file}, NULL, &err);
        if (status == GS_OK)
            status = import(&file, file.bytes, (gs_faiss_import_options){0}, &copy);
        bool failed = gs_alloc_has_failed();
        gs_alloc_fail_after(-1);
        cr_assert(status == GS_OK || (failed && status == GS_ERR_NOMEM), "%s", err.message);
        if (status == GS_OK) expect_rows(copy, ids);
        cr_assert_eq(gs_alloc_live_blocks(), live);
        if (!failed) break;
    }
    gs_index_free(index);
}

Test(faiss, an_option_that_does_not_apply_is_refused) {
    gs_index *index = make_index(GS_KIND_FLAT, GS_F32);
    memory file = {0};
    gs_faiss_export_options options = {.struct_size = sizeof options, .nprobe = 2};
    cr_expect_eq(gs_faiss_write(index, (gs_writer){append, &file}, &options, &err), GS_ERR_INVALID);
    cr_expect(strstr(err.message, "nprobe") && file.bytes == 0);
    gs_index_free(index);
}
