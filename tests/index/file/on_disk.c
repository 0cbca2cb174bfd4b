/* An index with its rows in files: the same as any other, and its checkpoints. The conformance
 * suite runs on such an index too. */
#include "files.h"

#include "base/alloc.h"
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DIM = 64, PATH_BYTES = 4400 };

static const char *path_in(const char *folder, const char *name) {
    char *path = trial_alloc(PATH_BYTES, 1);
    snprintf(path, PATH_BYTES, "%s/%s", folder, name);
    return path;
}

/* Counts a folder's files and their bytes, or removes them. */
static int64_t visit_files(const char *folder, bool removes, int64_t *bytes) {
    DIR *list = opendir(folder);
    int64_t count = 0;
    *bytes = 0;
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        struct stat file;
        if (fstatat(dirfd(list), entry->d_name, &file, 0) != 0 || !S_ISREG(file.st_mode)) continue;
        count++;
        *bytes += file.st_size;
        if (removes) unlinkat(dirfd(list), entry->d_name, 0);
    }
    if (list) closedir(list);
    return count;
}

static int64_t folder_bytes(const char *folder) {
    int64_t bytes;
    visit_files(folder, false, &bytes);
    return bytes;
}

static void remove_folder(void *folder) {
    visit_files(folder, true, &(int64_t){0});
    rmdir(folder);
}

static const char *new_folder(void) {
    const char *path = trial_file();
    REQUIRE(unlink(path) == 0 && mkdir(path, 0700) == 0, "cannot make %s", path);
    trial_defer(remove_folder, (void *)path);
    return path;
}

static gs_index_info info_of(const gs_index *index) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    REQUIRE_OK(gs_index_get_info(index, &info, &trial.err));
    return info;
}

/* The caller frees it. */
static gs_index *create_in(const char *folder, bool keeps_rows, gs_index_options options) {
    options.struct_size = sizeof options;
    if (!options.dim) options.dim = DIM;
    options.on_disk = true;
    options.folder = folder;
    options.keeps_rows = keeps_rows;
    gs_index *index = NULL;
    REQUIRE_OK(gs_index_create(&options, &index, &trial.err));
    return index;
}

static gs_index *create_in_memory(gs_index_options options) {
    options.dim = DIM;
    options.device = "cpu";
    return index_created(options);
}

static void add(gs_index *index, matrix rows) {
    REQUIRE_OK(gs_index_add(index, matrix_view(rows), NULL, &trial.err));
}

static void remove_ids(gs_index *index, id_list ids) {
    REQUIRE_OK(gs_index_remove(index, ids_view(ids), NULL, NULL, &trial.err));
}

static void checkpoint(gs_index *index, const char *folder) {
    gs_save_options options = {.struct_size = sizeof options, .checkpoint = true};
    REQUIRE_OK(gs_index_save(index, path_in(folder, "checkpoint"), &options, &trial.err));
    gs_index_prune_folder(index);
}

static gs_status reopen_on(const char *device, const char *folder, gs_index **out) {
    gs_open_options options = {.struct_size = sizeof options,
                               .device = device,
                               .on_disk = true,
                               .folder = folder,
                               .keeps_rows = true};
    return gs_index_load(path_in(folder, "checkpoint"), &options, out, &trial.err);
}

static gs_status reopen(const char *folder, gs_index **out) {
    return reopen_on(NULL, folder, out);
}

static void free_held(void *index) {
    gs_index_free(*(gs_index **)index);
}

/* A place for an index that a check replaces as it goes. */
static gs_index **hold(gs_index *index) {
    gs_index **held = trial_alloc(1, sizeof *held);
    *held = index;
    trial_defer(free_held, (void *)held);
    return held;
}

static void close_and_reopen(gs_index **held, const char *folder) {
    gs_index_free(*held);
    *held = NULL;
    REQUIRE_OK(reopen(folder, held));
    gs_index_prune_folder(*held);
}

/* The same random change to both. */
static void change_both(gs_index *a, gs_index *b) {
    matrix rows = matrix_random(CLUSTERS, random_between(1, scaled(1500, 600)), DIM);
    int64_t first = random_below(info_of(a).largest_id + 2), step = random_between(1, 3);
    id_list ids = ids_counting(first, step, rows.rows);
    gs_add_options upsert = {.struct_size = sizeof upsert, .ids = ids_view(ids)};
    int64_t choice = random_below(4);
    for (int i = 0; i < 2; i++) {
        gs_index *index = i ? b : a;
        if (choice == 0) remove_ids(index, ids);
        if (choice == 1) REQUIRE_OK(gs_index_upsert(index, matrix_view(rows), &upsert, &trial.err));
        if (choice > 1) add(index, rows);
    }
}

CHECK(on_disk, same_changes_give_the_same_file_and_leave_nothing_behind) {
    for (int64_t format = 0; format < COUNT_OF(STORAGES); format++) {
        const char *folder = new_folder();
        gs_index *disk = index_owned(create_in(folder, false, format_options(kind, format)));
        gs_index *memory = create_in_memory(format_options(kind, format));
        for (int turn = 0; turn < 12; turn++)
            change_both(disk, memory);
        image file = image_of(memory);
        require_same_image(image_of(disk), file);
        REQUIRE_EQ(visit_files(folder, false, &(int64_t){0}), 0);

        gs_open_options open = {.struct_size = sizeof open, .on_disk = true, .folder = folder};
        image_stream stream = {file, 5000};
        gs_index *loaded = NULL, *copy = NULL;
        REQUIRE_OK(gs_index_read(image_reader(&stream), &open, &loaded, &trial.err));
        require_same_image(image_of(index_owned(loaded)), file);
        REQUIRE_OK(gs_index_copy(memory, &open, &copy, &trial.err));
        require_same_image(image_of(index_owned(copy)), file);
        REQUIRE(info_of(loaded).on_disk && info_of(copy).on_disk, "one is in memory");
    }
}

static gs_status map_to_change(const char *path, const char *folder, gs_index **out) {
    gs_open_options options = {
        .struct_size = sizeof options, .mmap = true, .on_disk = true, .folder = folder};
    return gs_index_load(path, &options, out, &trial.err);
}

CHECK(on_disk, mapped_file_changes_as_one_in_memory_and_is_not_copied) {
    for (int64_t format = 0; format < COUNT_OF(STORAGES); format++) {
        const char *folder = new_folder(), *path = path_in(folder, "index");
        gs_index *first = create_in_memory(format_options(kind, format)), *mapped = NULL;
        add(first, matrix_random(CLUSTERS, 3001, DIM));
        REQUIRE_OK(gs_index_save(first, path, NULL, &trial.err));
        image file = image_of_file(path);
        gs_index *memory = image_open(file, FROM_STREAM);
        REQUIRE_OK(map_to_change(path, folder, &mapped));
        REQUIRE_EQ((int64_t)info_of(index_owned(mapped)).disk_bytes, 0);

        matrix few = matrix_random(CLUSTERS, 20, DIM);
        for (int i = 0; i < 2; i++) {
            add(i ? mapped : memory, few);
            remove_ids(i ? mapped : memory, ids_counting(5, 701, 4));
        }
        require_same_image(image_of(mapped), image_of(memory));
        for (int turn = 0; turn < 10; turn++)
            change_both(mapped, memory);
        matrix queries = matrix_random(CLUSTERS, 5, DIM);
        require_same_index(mapped, memory, queries);
        require_same_index(image_open(image_of(mapped), FROM_STREAM), memory, queries);
        require_same_image(image_of_file(path), file);
    }
}

CHECK(on_disk, mapped_file_is_verified_before_it_can_change) {
    const char *folder = new_folder(), *path = path_in(folder, "index");
    gs_index *index = create_in_memory((gs_index_options){.kind = kind}), *mapped = NULL;
    add(index, matrix_random(CLUSTERS, 2000, DIM));
    size_t bytes = image_of(index).bytes;
    for (size_t at = bytes / 20; at < bytes; at += bytes / 10) {
        REQUIRE_OK(gs_index_save(index, path, NULL, &trial.err));
        FILE *file = fopen(path, "r+b");
        REQUIRE(file && fseek(file, (long)at, SEEK_SET) == 0, "cannot open %s", path);
        int byte = fgetc(file);
        fseek(file, (long)at, SEEK_SET);
        fputc(byte ^ 1, file);
        fclose(file);
        REQUIRE_ERROR(map_to_change(path, folder, &mapped), GS_ERR_FORMAT, "damaged");
    }
}

static gs_status write_to_stream(void *file, const void *data, size_t bytes, gs_error *err) {
    (void)err;
    return fwrite(data, 1, bytes, file) == bytes ? GS_OK : GS_ERR_IO;
}

CHECK(on_disk, writing_and_freeing_gives_the_same_file) {
    for (int64_t format = 0; format < COUNT_OF(STORAGES); format++) {
        const char *folder = new_folder(), *path = path_in(folder, "index");
        gs_index *memory = create_in_memory(format_options(kind, format));
        gs_index **disk = hold(create_in(folder, false, format_options(kind, format)));
        for (int turn = 0; turn < 8; turn++)
            change_both(*disk, memory);
        FILE *file = fopen(path, "wb");
        REQUIRE(file, "cannot open %s", path);
        gs_status status =
            gs_index_write_and_free(*disk, (gs_writer){write_to_stream, file}, NULL, &trial.err);
        *disk = NULL;
        fclose(file);
        REQUIRE_OK(status);
        require_same_image(image_of_file(path), image_of(memory));
    }
}

typedef struct disk_gauge {
    const gs_index *index;
    size_t written, most;
} disk_gauge;

static gs_status measure_disk(void *user, const void *data, size_t bytes, gs_error *err) {
    (void)data;
    disk_gauge *gauge = user;
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(gauge->index, &info, err);
    gauge->written += bytes;
    if (gauge->written + info.disk_bytes > gauge->most)
        gauge->most = gauge->written + info.disk_bytes;
    return status;
}

CHECK_IVF(on_disk, working_files_go_as_they_are_written) {
    enum { WIDE = 1024, PAGE_BYTES = 64 << 20, ROWS = 3 * PAGE_BYTES / (WIDE * 4), LISTS = 64 };
    gs_index_options options = {.struct_size = sizeof options,
                                .dim = WIDE,
                                .kind = kind,
                                .on_disk = true,
                                .folder = new_folder()};
    gs_index **index = hold(NULL);
    REQUIRE_OK(gs_index_create(&options, index, &trial.err));
    matrix centroids = matrix_random(NORMAL, LISTS, WIDE);
    REQUIRE_OK(gs_index_set_centroids(*index, matrix_view(centroids), NULL, &trial.err));
    gs_view rows = matrix_view(matrix_zeros(ROWS, WIDE));
    id_list lists = ids_counting(0, 0, ROWS);
    for (int64_t row = 0; row < ROWS; row++)
        lists.values[row] = row * 27 % LISTS;
    gs_add_options placed = {.struct_size = sizeof placed, .lists = ids_view(lists)};
    REQUIRE_OK(gs_index_add(*index, rows, &placed, &trial.err));

    /* The gauge cannot see the holes that the codes leave in their file. */
    size_t codes = info_of(*index).disk_bytes - 3 * (size_t)PAGE_BYTES;
    disk_gauge gauge = {.index = *index};
    gs_status status =
        gs_index_write_and_free(*index, (gs_writer){measure_disk, &gauge}, NULL, &trial.err);
    *index = NULL;
    REQUIRE_OK(status);
    REQUIRE(gauge.most <= gauge.written + codes + PAGE_BYTES, "%zu bytes for a file of %zu",
            gauge.most, gauge.written);
}

CHECK(on_disk, memory_holds_neither_rows_nor_their_codes) {
    enum { ROWS = 20000 };
    gs_index *index = index_owned(create_in(new_folder(), false, (gs_index_options){.kind = kind}));
    add(index, matrix_random(NORMAL, ROWS, DIM));
    gs_index_info info = info_of(index);
    /* An IVF row has 22 bytes of bit code and 8 of id, and its lists' centroids take 14 more. */
    REQUIRE(info.bytes < (size_t)ROWS * (kind == GS_KIND_IVF ? 64 : 12), "%zu bytes", info.bytes);
    REQUIRE(info.disk_bytes > (size_t)ROWS * DIM * 5, "%zu bytes on disk", info.disk_bytes);
}

CHECK(on_disk, checkpoint_reopens_as_it_was_whatever_came_after_it) {
    for (int64_t format = 0; format < COUNT_OF(STORAGES); format++) {
        const char *folder = new_folder();
        gs_index **disk = hold(create_in(folder, true, format_options(kind, format)));
        gs_index *memory = create_in_memory(format_options(kind, format));
        for (int turn = 0; turn < 6; turn++) {
            trial_note("format %" PRId64 ", turn %d", format, turn);
            for (int i = 0; i < turn % 4; i++)
                change_both(*disk, memory);
            checkpoint(*disk, folder);
            gs_index *lost = create_in_memory(format_options(kind, format));
            for (int i = 0; i < turn % 3 * 2; i++)
                change_both(*disk, lost);
            gs_index_prune_folder(*disk);
            close_and_reopen(disk, folder);
            require_same_index(*disk, memory, matrix_random(CLUSTERS, 5, DIM));
            require_same_image(image_of(*disk), image_of(memory));
            /* Loading joins a list's segments, which later compactions follow. */
            memory = image_open(image_of(memory), FROM_STREAM);
        }
    }
}

/* The emulator's first card has the rows in pinned memory. The second uses them in their files,
 * unless it must pad them. Each device goes on from the checkpoint of the one before. */
CHECK(on_disk, checkpoint_moves_between_devices) {
    if (!runs_on_emulator()) SKIP("it needs the emulator's two cards");
    static bool has_opened_second; /* a card's record lasts as long as the process */
    trial.keeps_blocks = !has_opened_second;
    has_opened_second = true;
    const char *const devices[] = {"cuda:0", "cpu", "cuda:1", "cuda:0", "cuda:1", "cpu"};
    const struct {
        gs_dtype storage;
        int64_t columns;
    } cases[] = {{GS_F32, 24}, {GS_F16, 21}, {GS_I8, 24}, {GS_I8, 21}, {GS_BIT, 8}, {GS_BIT, 5}};
    enum { STEP = 100 };
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        size_t mark = trial_mark();
        int64_t columns = cases[i].columns;
        bool is_bits = cases[i].storage == GS_BIT;
        gs_index_options options = {.kind = kind,
                                    .storage = cases[i].storage,
                                    .metric = is_bits ? GS_METRIC_HAMMING : GS_METRIC_L2,
                                    .dim = is_bits ? 8 * columns : columns,
                                    .lists = kind == GS_KIND_IVF ? 2 : 0,
                                    .device = "cpu"};
        gs_index *memory = index_created(options);
        const char *folder = new_folder();
        options.device = devices[0];
        gs_index **disk = hold(create_in(folder, true, options));
        for (int turn = 1; turn < COUNT_OF(devices); turn++) {
            trial_note("case %" PRId64 ", turn %d", i, turn);
            /* Unsigned bytes suit every storage, and under i8 their padding is not the code 0. */
            matrix rows = matrix_zeros(STEP, columns);
            for (int64_t at = 0; at < STEP * columns; at++)
                rows.values[at] = (float)random_below(256);
            id_list gone = ids_counting(turn, 2, turn % 2 * turn * STEP / 2);
            for (int side = 0; side < 2; side++) {
                add(side ? memory : *disk, rows);
                remove_ids(side ? memory : *disk, gone);
            }
            checkpoint(*disk, folder);
            add(*disk, matrix_slice(rows, 0, 3));
            gs_index_free(*disk);
            *disk = NULL;
            REQUIRE_OK(reopen_on(devices[turn], folder, disk));
            gs_index_info info = info_of(*disk);
            REQUIRE(info.on_disk && info.rows_on_host == (devices[turn][1] == 'u'),
                    "it is elsewhere");
            require_same_index(*disk, memory, matrix_slice(rows, 0, 2));
        }
        trial_release(mark);
    }
}

CHECK_FLAT(on_disk, card_pins_only_rows_that_it_cannot_use_in_a_file) {
    if (!runs_on_emulator()) SKIP("it needs the emulator's two cards");
    enum { ROWS = 1024, BYTES = ROWS * DIM * (int)sizeof(float) };
    trial.keeps_blocks = true; /* a card's record lasts as long as the process */
    gs_index_info infos[2];
    for (int i = 0; i < 2; i++) {
        gs_index_options options = {.device = i ? "cuda:1" : "cuda:0"};
        gs_index *index = index_owned(create_in(new_folder(), false, options));
        add(index, matrix_random(NORMAL, ROWS, DIM));
        infos[i] = info_of(index);
    }
    REQUIRE_EQ((int64_t)infos[0].disk_bytes, 0);
    REQUIRE_EQ((int64_t)infos[1].disk_bytes, BYTES);
    REQUIRE_EQ((int64_t)(infos[0].bytes - infos[1].bytes), BYTES);
}

CHECK(on_disk, checkpoint_is_small_and_gives_back_the_space_of_removed_rows) {
    enum { ROWS = 20000, ROW_BYTES = DIM * sizeof(float) };
    const char *folder = new_folder();
    gs_index **index = hold(create_in(folder, true, (gs_index_options){.kind = kind}));
    add(*index, matrix_random(NORMAL, ROWS, DIM));
    checkpoint(*index, folder);
    REQUIRE(image_of_file(path_in(folder, "checkpoint")).bytes < (size_t)ROWS * 24, "it is large");
    image first = image_of_file(path_in(folder, "rows.1"));
    for (int turn = 0; turn < 5; turn++) {
        close_and_reopen(index, folder);
        add(*index, matrix_random(NORMAL, 3, DIM));
        checkpoint(*index, folder);
    }
    REQUIRE_EQ(visit_files(folder, false, &(int64_t){0}), 3);
    REQUIRE(memcmp(image_of_file(path_in(folder, "rows.1")).data, first.data, first.bytes) == 0,
            "rows that did not change were written");

    remove_ids(*index, ids_counting(0, 1, ROWS * 9 / 10));
    REQUIRE(folder_bytes(folder) > (int64_t)ROWS * ROW_BYTES, "the last checkpoint lost its rows");
    checkpoint(*index, folder);
    REQUIRE(folder_bytes(folder) < (int64_t)ROWS * ROW_BYTES / 4, "the removed rows are kept");
}

CHECK_FLAT(on_disk, damaged_rows_are_refused_and_never_vouched_for) {
    const char *folder = new_folder(), *rows = path_in(folder, "rows.1");
    gs_index **index = hold(create_in(folder, true, (gs_index_options){0})), *other = NULL;
    add(*index, matrix_random(NORMAL, 2048, DIM));
    checkpoint(*index, folder);
    image sound = image_of_file(rows), damaged = image_copy(sound);
    damaged.data[damaged.bytes - 4] ^= 1;
    image_store(damaged, rows);
    /* This would close up the page, under a new checksum. */
    remove_ids(*index, ids_counting(0, 1, 1000));
    checkpoint(*index, folder);
    gs_index_free(*index);
    *index = NULL;
    REQUIRE_ERROR(reopen(folder, &other), GS_ERR_FORMAT, "rows.1", "checksum");
    image_store((image){sound.data, sound.bytes - 1}, rows);
    REQUIRE_ERROR(reopen(folder, &other), GS_ERR_FORMAT, "rows.1", "cut short");
    REQUIRE_EQ(unlink(rows), 0);
    REQUIRE_ERROR(reopen(folder, &other), GS_ERR_IO, "rows.1");
    image_store(sound, rows);
    REQUIRE_OK(reopen(folder, index));
    REQUIRE_EQ(info_of(*index).rows, 1048);
}

CHECK_FLAT(on_disk, forged_checkpoint_is_refused) {
    const char *folder = new_folder(), *path = path_in(folder, "checkpoint");
    gs_index *index = index_owned(create_in(folder, true, (gs_index_options){0})), *other = NULL;
    add(index, matrix_random(NORMAL, 10, DIM));
    checkpoint(index, folder);
    image file = image_of_file(path);
    REQUIRE_ERROR(gs_index_load(path, NULL, &other, &trial.err), GS_ERR_INVALID, "checkpoint");
    const struct {
        const char *tag;
        size_t item;
        int64_t value;
    } cases[] = {{"numbers", 0, 1},         {"numbers", 0, 10},      {"numbers", 0, -1},
                 {"numbers", 0, INT64_MAX}, {"pages", 0, -1},        {"pages", 1, INT64_MAX},
                 {"pages", 2, 9},           {"pages", 2, INT64_MAX}, {"pages", 3, 0}};
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        trial_note("case %" PRId64, i);
        size_t at = frames_find(file, cases[i].tag) + FRAME_BYTES + 8 * cases[i].item;
        image_store(image_splice(file, at, at + 8, (image){(uint8_t *)&cases[i].value, 8}), path);
        REQUIRE_ERROR(reopen(folder, &other), GS_ERR_FORMAT, "damaged");
    }
}

static void set_file_limit(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, bytes == RLIM_INFINITY ? SIG_DFL : SIG_IGN);
}

CHECK(on_disk, change_that_finds_no_room_changes_nothing) {
    const char *folder = new_folder();
    gs_index *index = index_owned(create_in(folder, true, (gs_index_options){.kind = kind}));
    matrix rows = matrix_random(CLUSTERS, 8000, DIM);
    add(index, matrix_slice(rows, 0, 2000));
    image before = image_of(index);
    int64_t bytes = folder_bytes(folder);
    /* The first limit stops the codes, and the second only the rows. */
    for (rlim_t limit = 1000; limit <= 1000000; limit *= 1000) {
        set_file_limit(limit);
        gs_status status = gs_index_add(index, matrix_view(rows), NULL, &trial.err);
        set_file_limit(RLIM_INFINITY);
        REQUIRE_ERROR(status, GS_ERR_NO_SPACE, folder);
        require_same_image(image_of(index), before);
        REQUIRE_EQ(folder_bytes(folder), bytes);
    }
    add(index, rows);
}

CHECK_IVF(on_disk, each_allocation_fails_in_turn) {
    const char *folder = new_folder();
    gs_index_options options = {.kind = kind, .lists = 2, .threads = 1};
    gs_index **index = hold(create_in(folder, true, options));
    matrix rows = matrix_random(NORMAL, 70, DIM);
    add(*index, rows);
    checkpoint(*index, folder);
    image wanted = image_of(*index);
    gs_save_options save = {.struct_size = sizeof save, .checkpoint = true};
    const char *path = path_in(folder, "checkpoint");
    for (int64_t n = 0, injected = 1; injected; n++) {
        trial_note("allocation %" PRId64, n);
        size_t mark = trial_mark();
        gs_index_free(*index);
        *index = NULL;
        gs_alloc_fail_after(n);
        gs_status status = reopen(folder, index);
        if (status == GS_OK) status = gs_index_save(*index, path, &save, &trial.err);
        if (status == GS_OK) status = gs_index_add(*index, matrix_view(rows), NULL, &trial.err);
        gs_alloc_fail_after(-1);
        injected = gs_alloc_has_failed();
        if (status != GS_OK) REQUIRE_ERROR(status, GS_ERR_NOMEM, "memory");
        close_and_reopen(index, folder);
        require_same_image(image_of(*index), wanted);
        trial_release(mark);
    }
}

static bool child_finds(gs_index *index, matrix queries, answer wanted, answer room) {
    gs_search_options exact = {.struct_size = sizeof exact, .recall = 1};
    bool same = gs_index_search(index, matrix_view(queries), &exact,
                                gs_view_matrix(room.distances, GS_F32, queries.rows, 1),
                                gs_view_matrix(room.ids, GS_I64, queries.rows, 1), NULL) == GS_OK;
    for (int64_t i = 0; i < queries.rows; i++)
        same = same && room.ids[i] == wanted.ids[i] && room.distances[i] == wanted.distances[i];
    return same && gs_index_add(index, matrix_view(queries), NULL, NULL) == GS_ERR_READ_ONLY;
}

CHECK(on_disk, forked_child_keeps_its_answers_while_the_parent_goes_on) {
    enum { ROWS = 20000 };
    const char *folder = new_folder();
    gs_index_options options = {.kind = kind, .lists = kind == GS_KIND_IVF ? 4 : 0, .threads = 1};
    gs_index **index = hold(create_in(folder, true, options));
    matrix rows = matrix_random(CLUSTERS, ROWS, DIM), queries = matrix_sample(rows, 100);
    add(*index, rows);
    answer wanted = ask(*index, queries, (request){.k = 1, .recall = 1});
    answer room = {.distances = matrix_zeros(queries.rows, 1).values,
                   .ids = ids_counting(0, 0, queries.rows).values};
    int gate[2], status = -1;
    REQUIRE_EQ(pipe(gate), 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        bool passed = read(gate[0], &status, 1) == 0 && child_finds(*index, queries, wanted, room);
        gs_index_free(*index);
        _exit(!passed);
    }
    remove_ids(*index, ids_counting(0, 2, ROWS / 2));
    add(*index, matrix_random(NORMAL, 100, DIM));
    checkpoint(*index, folder);
    image after = image_of(*index);
    close(gate[0]);
    close(gate[1]);
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child failed");
    require_same_image(image_of(*index), after);
    close_and_reopen(index, folder);
    require_same_image(image_of(*index), after);
}

CHECK_FLAT(on_disk, options_that_do_not_apply_are_refused) {
    gs_index *index = NULL;
    const struct {
        gs_index_options options;
        gs_status status;
        const char *words;
    } cases[] = {{{.folder = "."}, GS_ERR_INVALID, "only with on_disk"},
                 {{.on_disk = true, .keeps_rows = true}, GS_ERR_INVALID, "folder"},
                 {{.on_disk = true, .folder = "/no/such/folder"}, GS_ERR_IO, "/no/such/folder"}};
    for (int64_t i = 0; i < COUNT_OF(cases); i++) {
        gs_index_options options = cases[i].options;
        options.struct_size = sizeof options;
        options.dim = DIM;
        REQUIRE_ERROR(gs_index_create(&options, &index, &trial.err), cases[i].status,
                      cases[i].words);
    }
    index = index_owned(create_in(new_folder(), false, (gs_index_options){0}));
    gs_save_options save = {.struct_size = sizeof save, .checkpoint = true};
    REQUIRE_ERROR(gs_index_save(index, trial_file(), &save, &trial.err), GS_ERR_INVALID,
                  "keeps_rows");
    gs_open_options both = {
        .struct_size = sizeof both, .device = "cuda", .mmap = true, .on_disk = true};
    REQUIRE_ERROR(gs_index_load(trial_file(), &both, &index, &trial.err), GS_ERR_INVALID, "cpu");
}
