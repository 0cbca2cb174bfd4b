/* What is saved comes back: the same index, the same future and the same bytes. */
#include "files.h"

#include <string.h>

static void require_round_trips(const gs_index *index, matrix queries) {
    image file = image_of(index), resealed = image_copy(file);
    frames_reseal(resealed);
    require_same_image(file, resealed);
    const char *path = trial_file();
    REQUIRE_OK(gs_index_save(index, path, NULL, &trial.err));
    require_same_image(image_of_file(path), file);
    REQUIRE_OK(gs_index_verify(path, NULL, &trial.err));
    for (way how = 0; how < WAY_COUNT; how++) {
        gs_index *loaded = image_open(file, how);
        require_same_index(loaded, index, queries);
        require_same_image(image_of(loaded), file);
    }
}

CHECK(round_trip, every_metric_and_storage) {
    static const int64_t dims[] = {1, 3, 40, 129};
    for (int64_t format = 0; format < scaled(FORMAT_COUNT, 4); format++) {
        trial_note("format %" PRId64, format);
        size_t mark = trial_mark();
        gs_index_options options = format_options(kind, format);
        int64_t dim = RANDOM_OF(dims), count = random_between(40, scaled(1500, 100));
        matrix rows = matrix_fit(matrix_random(CLUSTERS, count, dim), GS_F32, &options);
        require_round_trips(subject_with_past(options, rows)->index, matrix_sample(rows, 9));
        trial_release(mark);
    }
}

CHECK(round_trip, no_rows) {
    matrix rows = matrix_random(NORMAL, 64, 5);
    require_round_trips(subject_create((gs_index_options){.kind = kind, .dim = 5})->index, rows);
    subject *emptied = subject_of((gs_index_options){.kind = kind}, rows, NO_IDS);
    subject_remove(emptied, ids_counting(0, 1, rows.rows));
    require_round_trips(emptied->index, rows);
}

CHECK(round_trip, expression_and_transform_before_and_after_the_fit) {
    matrix rows = matrix_random(CLUSTERS, 200, 9), queries = matrix_sample(rows, 5);
    gs_named_view weights = {"w", gs_view_vector((float[]){1, 2, 3, 4}, GS_F32, 4)};
    gs_index *index = index_created((gs_index_options){.kind = kind,
                                                       .dim = rows.dim,
                                                       .metric_text = "sum(w * abs(q - x))",
                                                       .transform = "center,pca:4",
                                                       .constants = &weights,
                                                       .constant_count = 1});
    gs_index *unfitted = image_open(image_of(index), FROM_PATH);
    for (int side = 0; side < 2; side++) {
        REQUIRE_OK(gs_index_add(side ? index : unfitted, matrix_view(rows), NULL, &trial.err));
        if (kind == GS_KIND_IVF)
            REQUIRE_OK(gs_index_train(side ? index : unfitted, (gs_view){0}, NULL, &trial.err));
    }
    require_same_index(unfitted, index, queries);
    require_round_trips(index, queries);
}

CHECK_IVF(round_trip, centroids_set_before_the_transform_is_fitted) {
    matrix rows = matrix_random(CLUSTERS, 200, 9), queries = matrix_sample(rows, 5);
    gs_index *index =
        index_created((gs_index_options){.kind = kind, .dim = rows.dim, .transform = "pca:4"});
    gs_view centroids = matrix_view(matrix_random(NORMAL, 3, 4));
    REQUIRE_OK(gs_index_set_centroids(index, centroids, NULL, &trial.err));
    require_round_trips(index, queries);

    gs_index *loaded = image_open(image_of(index), FROM_PATH);
    for (int side = 0; side < 2; side++)
        REQUIRE_OK(gs_index_add(side ? index : loaded, matrix_view(rows), NULL, &trial.err));
    require_same_index(loaded, index, queries);
}

CHECK_FLAT(round_trip, many_blocks_and_a_projected_codec) {
    matrix rows = matrix_random(LOW_RANK, scaled(70000, 600), 64);
    require_round_trips(subject_with_past((gs_index_options){0}, rows)->index,
                        matrix_sample(rows, 9));
}

CHECK_IVF(round_trip, thousands_of_lists_some_empty) {
    matrix rows = matrix_random(NORMAL, scaled(4000, 200), 4);
    subject *s = subject_create((gs_index_options){.kind = kind, .dim = 4});
    gs_view centroids = matrix_view(matrix_random(NORMAL, rows.rows, 4));
    REQUIRE_OK(gs_index_set_centroids(s->index, centroids, NULL, &trial.err));
    REQUIRE_OK(gs_index_add(s->index, matrix_view(rows), NULL, &trial.err));
    require_round_trips(s->index, matrix_sample(rows, 9));
}

CHECK(round_trip, loaded_index_has_the_same_future) {
    int64_t step = scaled(400, 60);
    matrix rows = matrix_random(DRIFTING, 12 * step, 12), queries = matrix_sample(rows, 20);
    gs_index_options options = {.kind = kind, .dim = rows.dim, .seed = 5};
    gs_index *kept = subject_create(options)->index, *reloaded = subject_create(options)->index;
    for (int64_t first = 0; first < rows.rows; first += step) {
        trial_note("after %" PRId64 " rows", first);
        gs_view batch = matrix_view(matrix_slice(rows, first, step));
        gs_view gone = ids_view(ids_counting(first / 2, 5, step / 4));
        for (int side = 0; side < 2; side++) {
            REQUIRE_OK(gs_index_add(side ? kept : reloaded, batch, NULL, &trial.err));
            REQUIRE_OK(gs_index_remove(side ? kept : reloaded, gone, NULL, NULL, &trial.err));
        }
        require_same_index(reloaded, kept, queries);
        reloaded = image_open(image_of(reloaded), FROM_STREAM);
    }
}

CHECK(round_trip, bytes_depend_on_neither_device_nor_threads) {
    matrix rows = matrix_random(LOW_RANK, scaled(6000, 400), 48);
    for (int64_t format = 0; format < scaled(4, 1); format++) {
        image files[2];
        for (int side = 0; side < 2; side++) {
            gs_index_options options = format_options(kind, format);
            options.dim = rows.dim;
            options.device = side ? trial.settings.device : "cpu";
            options.threads = side ? 3 : 1;
            gs_index *index = index_created(options);
            for (int64_t part = 0, count = rows.rows / 3; part < 3; part++) {
                gs_view batch = matrix_view(matrix_slice(rows, part * count, count));
                REQUIRE_OK(gs_index_add(index, batch, NULL, &trial.err));
            }
            REQUIRE_OK(gs_index_remove(index, ids_view(IDS(5, 170)), NULL, NULL, &trial.err));
            files[side] = image_of(index);
        }
        require_same_image(files[1], files[0]);
    }
}

CHECK(round_trip, mapped_index_is_read_only_and_outlives_its_path) {
    matrix rows = matrix_random(NORMAL, scaled(5000, 500), 64), queries = matrix_sample(rows, 5);
    subject *s = subject_of((gs_index_options){.kind = kind}, rows, NO_IDS);
    const char *path = trial_file();
    gs_index *mapped = NULL;
    REQUIRE_OK(image_load(image_of(s->index), MAPPED, path, &mapped));
    index_owned(mapped);
    gs_index_info info = GS_INDEX_INFO_INIT;
    REQUIRE_OK(gs_index_get_info(mapped, &info, &trial.err));
    REQUIRE(info.mapped && info.bytes < subject_info(s).bytes / 2, "holds %zu bytes", info.bytes);
    REQUIRE_ERROR(gs_index_add(mapped, matrix_view(rows), NULL, &trial.err), GS_ERR_READ_ONLY, "");

    gs_index *other = subject_of((gs_index_options){0}, queries, NO_IDS)->index;
    REQUIRE_OK(gs_index_save(other, path, NULL, &trial.err));
    require_same_index(mapped, s->index, queries);
}

CHECK_FLAT(round_trip, stream_is_read_no_further_than_the_index) {
    matrix rows = matrix_random(NORMAL, 30, 3);
    gs_index *index = subject_of((gs_index_options){0}, rows, NO_IDS)->index, *loaded = NULL;
    image file = image_of(index), twice = {trial_alloc(2, file.bytes), 2 * file.bytes};
    memcpy(twice.data, file.data, file.bytes);
    memcpy(twice.data + file.bytes, file.data, file.bytes);
    image_stream stream = {twice, 1};
    for (size_t left = 2; left-- > 0;) {
        REQUIRE_OK(gs_index_read(image_reader(&stream), NULL, &loaded, &trial.err));
        require_same_index(index_owned(loaded), index, rows);
        REQUIRE_EQ((int64_t)stream.rest.bytes, (int64_t)(left * file.bytes));
    }
    REQUIRE_ERROR(image_load(twice, FROM_PATH, trial_file(), &loaded), GS_ERR_FORMAT, "goes on");
}
