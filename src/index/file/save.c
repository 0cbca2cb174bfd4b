/* Writing an index. Removed rows are left out, and each list's rows are joined whatever segments
 * hold them. */
#include "backend/build.h"
#include "base/alloc.h"
#include "base/atomic_file.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "index/file/mapping.h"
#include "index/file/row_copier.h"
#include "index/file/settings.h"
#include "index/file/sink.h"
#include "index/file/staging.h"
#include "index/rows/segments.h"
#include "index/write/maintenance.h"

typedef struct saver {
    gs_file_sink sink;
    const gs_index *index;
    const gs_inverted_lists *inverted;
    const gs_codec *codec;
    gs_staging staging;
    int64_t staged;       /* rows waiting in it */
    int64_t first_staged; /* the position of the first */
    uint8_t *bit_panel;   /* the one being filled, with this many rows so far */
    int64_t bit_rows;
    uint8_t *panel; /* the same for the other codes */
    int64_t panel_rows;
    gs_row_copier copier;
    int64_t label_bytes; /* summed by measure_labels */
    bool is_checkpoint;
    /* The index is about to be freed, so its working files can go as they are saved. */
    bool discards;
    gs_error *err;
} saver;

/* Rows that are next to each other in a segment, none of them removed. */
typedef struct run {
    gs_segment *segment;
    int64_t first, count;
    int64_t position; /* of the first among the file's rows */
    bool is_last;     /* no row of the segment comes after these, not even a removed one */
} run;

typedef void (*run_visitor)(saver *s, run rows);

static bool is_sound(const saver *s) {
    return s->sink.status == GS_OK;
}

/* Calls visit for every row in the order of the file, and end_list, if given, after each list. */
static void visit_runs(saver *s, run_visitor visit, void (*end_list)(saver *s)) {
    int64_t position = 0;
    for (int64_t i = 0; i < s->inverted->list_count && is_sound(s); i++) {
        const gs_list *list = &s->inverted->lists[i];
        for (int64_t segment = 0; segment < list->count; segment++) {
            const gs_segment_view *view = &list->views[segment];
            for (int64_t first = 0, end; first < view->rows && is_sound(s); first = end + 1) {
                end = view->skip ? first : view->rows;
                while (end < view->rows && !gs_segment_view_hides(view, end))
                    end++;
                if (end > first)
                    visit(s, (run){view->segment, first, end - first, position, end == view->rows});
                position += end - first;
            }
        }
        if (end_list) end_list(s);
    }
}

static void write_visited(saver *s, gs_section section, int64_t bytes, run_visitor visit,
                          void (*end_list)(saver *s)) {
    gs_file_sink_begin(&s->sink, section, bytes);
    visit_runs(s, visit, end_list);
    gs_file_sink_end(&s->sink);
}

static void write_settings(saver *s) {
    const gs_index *index = s->index;
    gs_file_settings settings = {
        .dim = index->format.dim,
        .rows = s->inverted->rows,
        .kind = index->kind,
        .metric = index->format.metric,
        .storage = index->format.storage,
        .seed = index->seed,
        .fixed_lists = index->fixed_lists,
        .centroids = s->inverted->centroids ? s->inverted->centroids->count : 0,
        .history = index->history,
    };
    gs_file_sink_section(&s->sink, GS_SECTION_SETTINGS, &settings, sizeof settings);
}

static void write_space(saver *s) {
    void *content = NULL;
    size_t bytes = 0;
    s->sink.status =
        gs_space_to_bytes(s->index->space, s->index->transform, &content, &bytes, s->err);
    gs_file_sink_section(&s->sink, GS_SECTION_SPACE, content, (int64_t)bytes);
    gs_free(content);
}

static void write_centroids(saver *s) {
    const gs_centroids *centroids = s->inverted->centroids;
    int64_t dim = s->index->format.dim;
    float *values = gs_alloc(centroids->count * dim, sizeof *values);
    gs_view view = gs_view_matrix(values, GS_F32, centroids->count, dim);
    s->sink.status = values ? gs_centroids_read(&s->index->call, centroids, view, s->err)
                            : gs_fail_nomem(s->err, "the centroids");
    gs_file_sink_section(&s->sink, GS_SECTION_CENTROIDS, values,
                         centroids->count * dim * (int64_t)sizeof *values);
    gs_free(values);
}

static void write_ids(saver *s, run rows) {
    gs_file_sink_write(&s->sink, rows.segment->ids + rows.first,
                       rows.count * (int64_t)sizeof(int64_t));
}

static void measure_labels(saver *s, run rows) {
    for (int64_t i = 0; i < rows.count; i++) {
        gs_label label = gs_labels_find(&s->index->labels, rows.segment->ids[rows.first + i]);
        if (label.data) s->label_bytes += (int64_t)(sizeof(gs_file_label) + label.length);
    }
}

static void write_labels(saver *s, run rows) {
    for (int64_t i = 0; i < rows.count; i++) {
        gs_label label = gs_labels_find(&s->index->labels, rows.segment->ids[rows.first + i]);
        if (!label.data) continue;
        gs_file_label head = {rows.position + i, (int64_t)label.length};
        gs_file_sink_write(&s->sink, &head, sizeof head);
        gs_file_sink_write(&s->sink, label.data, head.length);
    }
}

/* Queues rows that cannot be written as they lie, and calls flush whenever the queue is full. */
static void stage(saver *s, run rows, void (*flush)(saver *s)) {
    for (int64_t i = 0; i < rows.count; i++) {
        if (s->staged == 0) s->first_staged = rows.position + i;
        s->staging.refs[s->staged++] = (gs_row_ref){rows.segment, rows.first + i};
        if (s->staged == s->staging.capacity) flush(s);
    }
}

/* Reads the queued rows into the staging area, and returns their count, or 0 after a failure. */
static int64_t fetch_staged(saver *s) {
    int64_t count = s->staged;
    s->staged = 0;
    if (count == 0 || !is_sound(s)) return 0;
    s->sink.status = s->inverted->context->backend->read(
        &s->index->call, s->staging.refs, gs_staging_view(&s->staging, count), s->err);
    /* Nothing has checked the values in a mapped file, and encoding needs numbers. */
    if (is_sound(s) && s->index->mapping)
        s->sink.status = gs_file_rows_validate(&s->index->call, s->index->format,
                                               gs_staging_view(&s->staging, count), s->first_staged,
                                               GS_SECTION_ROWS, s->err);
    return is_sound(s) ? count : 0;
}

static void flush_codes(saver *s) {
    int64_t count = fetch_staged(s);
    if (count == 0) return;
    const void *panels = NULL;
    s->sink.status = gs_staging_encode(&s->staging, s->codec, count, &panels, s->err);
    gs_file_sink_write(&s->sink, panels, gs_code_bytes(s->codec, count));
}

static void flush_panel(saver *s) {
    if (s->panel_rows == 0) return;
    gs_file_sink_write(&s->sink, s->panel, s->codec->shape.bytes);
    memset(s->panel, 0, (size_t)s->codec->shape.bytes);
    s->panel_rows = 0;
}

/* Panels that the file needs just as they are go straight out. Other rows move to new lanes. */
static void copy_codes(saver *s, run rows) {
    const gs_codec *codec = s->codec;
    for (int64_t row = rows.first, end = row + rows.count, count; row < end; row += count) {
        const uint8_t *from = gs_panel_lane(codec, rows.segment->panels, row);
        int64_t lane = row % GS_PANEL_ROWS;
        if (lane == 0 && s->panel_rows == 0 && end - row >= GS_PANEL_ROWS) {
            count = (end - row) / GS_PANEL_ROWS * GS_PANEL_ROWS;
            gs_file_sink_write(&s->sink, from, gs_code_bytes(codec, count));
            continue;
        }
        count = gs_min(end - row, GS_PANEL_ROWS - gs_max(lane, s->panel_rows));
        uint8_t *to = gs_panel_lane(codec, s->panel, s->panel_rows);
        for (int64_t line = 0; line < codec->shape.bytes; line += GS_LINE_BYTES)
            memcpy(to + line, from + line, (size_t)count * (GS_LINE_BYTES / GS_PANEL_ROWS));
        s->panel_rows += count;
        if (s->panel_rows == GS_PANEL_ROWS) flush_panel(s);
    }
}

/* A card holds no panels, so its rows are encoded again. */
static void write_code_rows(saver *s, run rows) {
    if (rows.segment->panels)
        copy_codes(s, rows);
    else
        stage(s, rows, flush_codes);
    if (s->discards && rows.is_last) gs_segment_discard_codes(rows.segment);
}

static void end_code_list(saver *s) {
    flush_codes(s);
    flush_panel(s);
}

static void write_codes(saver *s, gs_section section, int64_t bytes) {
    s->panel = gs_alloc_zeroed(s->codec->shape.bytes, 1);
    if (!s->panel && is_sound(s)) s->sink.status = gs_fail_nomem(s->err, "the index file's codes");
    write_visited(s, section, bytes, write_code_rows, end_code_list);
    gs_free(s->panel);
}

static void flush_bits(saver *s) {
    if (s->bit_rows == 0) return;
    int64_t bytes = s->inverted->centroids->anchors.shape.bytes;
    gs_file_sink_write(&s->sink, s->bit_panel, bytes);
    memset(s->bit_panel, 0, (size_t)bytes);
    s->bit_rows = 0;
}

static void write_bit_rows(saver *s, run rows) {
    gs_bit_shape shape = s->inverted->centroids->anchors.shape;
    for (int64_t row = rows.first, end = row + rows.count; row < end;) {
        int64_t whole = s->bit_rows || row % GS_PANEL_ROWS ? 0 : (end - row) / GS_PANEL_ROWS;
        gs_file_sink_write(&s->sink, rows.segment->bits + row / GS_PANEL_ROWS * shape.bytes,
                           whole * shape.bytes);
        row += whole * GS_PANEL_ROWS;
        if (row == end) break;
        gs_bit_row code = {0};
        gs_bit_row_get(shape, rows.segment->bits, row++, &code);
        gs_bit_row_put(shape, &code, s->bit_panel, s->bit_rows++);
        if (s->bit_rows == GS_PANEL_ROWS) flush_bits(s);
    }
}

/* A card holds no panels, so its rows' codes are queued and then read into some. */
static void flush_card_bits(saver *s) {
    int64_t count = s->staged, bytes = gs_bit_bytes(s->index->format.dim, count);
    s->staged = 0;
    if (count == 0 || !is_sound(s)) return;
    uint8_t *panels = gs_alloc_zeroed(bytes, 1);
    s->sink.status = panels ? s->inverted->context->backend->build->read_bits(
                                  &s->index->call, s->staging.refs, count, panels, s->err)
                            : gs_fail_nomem(s->err, "the index file's codes");
    gs_file_sink_write(&s->sink, panels, bytes);
    gs_free(panels);
}

static void write_card_bits(saver *s, run rows) {
    stage(s, rows, flush_card_bits);
}

static void write_bits(saver *s, int64_t bytes) {
    const gs_inverted_lists *inverted = s->inverted;
    int64_t head = gs_file_terms_bytes(inverted->list_count),
            terms = inverted->list_count * (int64_t)sizeof(gs_list_terms);
    s->bit_panel = gs_alloc_zeroed(inverted->centroids->anchors.shape.bytes, 1);
    if (!s->bit_panel) s->sink.status = gs_fail_nomem(s->err, "the index file's codes");
    gs_file_sink_begin(&s->sink, GS_SECTION_BITS, head + bytes);
    gs_file_sink_write(&s->sink, inverted->terms, terms);
    gs_file_sink_write(&s->sink, s->bit_panel, head - terms);
    if (inverted->context->backend->build)
        visit_runs(s, write_card_bits, flush_card_bits);
    else
        visit_runs(s, write_bit_rows, flush_bits);
    gs_file_sink_end(&s->sink);
    gs_free(s->bit_panel);
}

static void flush_rows(saver *s) {
    int64_t count = fetch_staged(s);
    gs_file_rows_pack(s->index->format, s->staging.rows, count, s->staging.packed);
    gs_file_sink_write(&s->sink, s->staging.packed, count * gs_row_bytes(s->index->format));
}

static void write_card_rows(saver *s, run rows) {
    stage(s, rows, flush_rows);
}

static void write_disk_rows(saver *s, run rows) {
    gs_row_copier_add(&s->copier, (gs_row_ref){rows.segment, rows.first}, rows.count);
}

static void write_memory_rows(saver *s, run rows) {
    const gs_row_table *store = rows.segment->store;
    for (int64_t done = 0, count; done < rows.count; done += count) {
        gs_row_ref ref = {rows.segment, rows.first + done};
        void *values = gs_row_address(gs_row_table_load(store), gs_row_number(ref));
        count = gs_max(gs_row_store_run(ref, rows.count - done, &values), 1);
        gs_file_sink_write(&s->sink, values, count * store->row_bytes);
    }
}

static void write_rows(saver *s, int64_t bytes) {
    const gs_index *index = s->index;
    gs_file_sink_begin(&s->sink, GS_SECTION_ROWS, bytes);
    if (s->inverted->context->device.type != GS_DEVICE_CPU) {
        visit_runs(s, write_card_rows, flush_rows);
    } else if (index->disk || index->mapping) {
        s->copier = gs_row_copier_start(&s->sink, index->store, s->discards);
        visit_runs(s, write_disk_rows, NULL);
        gs_row_copier_finish(&s->copier);
    } else {
        visit_runs(s, write_memory_rows, NULL);
    }
    gs_file_sink_end(&s->sink);
}

static void write_pages(saver *s) {
    gs_kept_page *pages = NULL;
    int64_t count = 0;
    s->sink.status = gs_row_store_sync(s->index->store, &pages, &count, s->err);
    gs_file_sink_section(&s->sink, GS_SECTION_PAGES, pages, count * (int64_t)sizeof *pages);
    gs_free(pages);
}

static void write_numbers(saver *s, run rows) {
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
        int64_t number = gs_row_store_kept_number(s->index->store,
                                                  gs_row_number((gs_row_ref){rows.segment, row}));
        gs_file_sink_write(&s->sink, &number, sizeof number);
    }
}

static gs_status write_sections(saver *s, gs_writer writer, gs_progress progress) {
    const gs_index *index = s->index;
    const gs_inverted_lists *inverted = s->inverted;
    bool has_bits = gs_centroids_are_anchored(inverted->centroids);
    int64_t id_bytes = inverted->rows * (int64_t)sizeof(int64_t), codes = 0, bits = 0;
    bool rows_are_codes = gs_row_type_of(index->format)->is_code;
    int64_t row_bytes = rows_are_codes ? 0 : inverted->rows * gs_row_bytes(index->format);
    for (int64_t i = 0; i < inverted->list_count; i++) {
        codes += gs_code_bytes(s->codec, inverted->sizes[i]);
        if (has_bits) bits += gs_bit_bytes(index->format.dim, inverted->sizes[i]);
    }
    int64_t rest = s->is_checkpoint ? id_bytes : codes + bits + row_bytes;
    gs_file_sink_start(&s->sink, writer, progress, gs_max(1, id_bytes + rest), s->err);

    write_settings(s);
    if (s->is_checkpoint && is_sound(s)) write_pages(s);
    if (!gs_space_is_plain(index->space) && is_sound(s)) write_space(s);
    gs_file_sink_section(&s->sink, GS_SECTION_LISTS, inverted->sizes,
                         inverted->list_count * (int64_t)sizeof(int64_t));
    if (inverted->centroids && is_sound(s)) write_centroids(s);
    if (index->calibration_query_count > 0)
        gs_file_sink_section(&s->sink, GS_SECTION_QUERIES, index->calibration_queries,
                             index->calibration_query_count * index->format.dim *
                                 (int64_t)sizeof(float));
    if (inverted->centroids)
        gs_file_sink_section(&s->sink, GS_SECTION_CALIBRATION, &inverted->calibration,
                             sizeof inverted->calibration);
    write_visited(s, GS_SECTION_IDS, id_bytes, write_ids, NULL);
    if (index->labels.count > 0) {
        visit_runs(s, measure_labels, NULL);
        write_visited(s, GS_SECTION_LABELS, s->label_bytes, write_labels, NULL);
    }
    gs_file_sink_section(&s->sink, GS_SECTION_CODEC, s->codec->head,
                         (int64_t)s->codec->stored_bytes);
    if (s->is_checkpoint) {
        write_visited(s, GS_SECTION_NUMBERS, id_bytes, write_numbers, NULL);
        gs_file_sink_section(&s->sink, GS_SECTION_TERMS, inverted->terms,
                             inverted->list_count * (int64_t)sizeof(gs_list_terms));
        return gs_file_sink_finish(&s->sink);
    }
    if (!rows_are_codes) write_codes(s, GS_SECTION_CODES, codes);
    if (has_bits && is_sound(s)) write_bits(s, bits);
    if (rows_are_codes)
        write_codes(s, GS_SECTION_PANELS, codes);
    else
        write_rows(s, row_bytes);
    return gs_file_sink_finish(&s->sink);
}

static bool keeps_rows(const gs_index *index) {
    return index->disk && gs_disk_keeps_files(index->disk) && !gs_disk_is_inherited(index->disk);
}

/* changes receives the count of the state that was written. */
static gs_status write_index(const gs_index *index, gs_writer writer,
                             const gs_save_options *options, bool is_last_use, int64_t *changes,
                             gs_error *err) {
    if (options->checkpoint && !keeps_rows(index))
        return gs_fail(err, GS_ERR_INVALID,
                       "checkpoint: applies only to an index that keeps_rows, in its own process");
    gs_status status = gs_index_check_mapping(index, err);
    if (status != GS_OK) return status;
    gs_float_mode mode = gs_float_mode_enter();
    gs_index_lock_writer(index);
    gs_index *changed = (gs_index *)index; /* in nothing that a reader can tell */
    gs_work work = gs_index_work(index, NULL, (gs_progress){0});
    /* A removal from a full disk leaves this undone, and the caller may since have made room. */
    if (options->checkpoint) gs_compact_rows(changed, &work);
    const gs_inverted_lists *inverted = index->inverted;
    saver s = {.index = index,
               .inverted = inverted,
               .codec = inverted->codec,
               .is_checkpoint = options->checkpoint,
               .discards = is_last_use && index->disk && !gs_disk_keeps_files(index->disk) &&
                           !gs_disk_is_inherited(index->disk),
               .err = err};
    status = gs_staging_create(&s.staging, &index->call, index->format, inverted->rows, err);
    if (status == GS_OK) status = write_sections(&s, writer, options->progress);
    if (options->checkpoint)
        changed->checkpoint_changes = status == GS_OK ? index->history.changes : -1;
    gs_staging_release(&s.staging);
    *changes = index->history.changes;
    gs_index_unlock_writer(index);
    gs_float_mode_leave(mode);
    return status;
}

static gs_status write_stream(const gs_index *index, gs_writer writer,
                              const gs_save_options *options, bool is_last_use, gs_error *err) {
    if (!index) return gs_fail(err, GS_ERR_INVALID, "index: got NULL");
    if (!writer.write) return gs_fail(err, GS_ERR_INVALID, "writer: got no write function");
    gs_save_options given;
    int64_t changes = 0;
    gs_status status = gs_options_read(options, &given, sizeof given, err);
    if (status == GS_OK) status = write_index(index, writer, &given, is_last_use, &changes, err);
    if (status == GS_OK && given.changes) *given.changes = changes;
    return status;
}

gs_status gs_index_write(const gs_index *index, gs_writer writer, const gs_save_options *options,
                         gs_error *err) {
    return write_stream(index, writer, options, false, err);
}

gs_status gs_index_write_and_free(gs_index *index, gs_writer writer, const gs_save_options *options,
                                  gs_error *err) {
    gs_status status = write_stream(index, writer, options, true, err);
    gs_index_free(index);
    return status;
}

static gs_status write_to_file(void *file, const void *data, size_t bytes, gs_error *err) {
    return gs_atomic_file_write(file, data, bytes, err);
}

gs_status gs_index_save(const gs_index *index, const char *path, const gs_save_options *options,
                        gs_error *err) {
    if (!index) return gs_fail(err, GS_ERR_INVALID, "index: got NULL");
    if (!path) return gs_fail(err, GS_ERR_INVALID, "path: got NULL");
    gs_save_options given;
    gs_atomic_file file = {0};
    int64_t changes = 0;
    gs_status status = gs_options_read(options, &given, sizeof given, err);
    if (status == GS_OK) status = gs_atomic_file_open(path, &file, err);
    if (status == GS_OK)
        status =
            write_index(index, (gs_writer){write_to_file, &file}, &given, false, &changes, err);
    /* Changes go on during the sync. */
    if (status == GS_OK) status = gs_atomic_file_commit(&file, err);
    gs_atomic_file_release(&file);
    if (status == GS_OK && given.changes) *given.changes = changes;
    return status;
}

void gs_index_prune_folder(gs_index *index) {
    if (!index || !keeps_rows(index)) return;
    gs_index_lock_writer(index);
    if (index->checkpoint_changes == index->history.changes) gs_row_store_prune(index->store);
    gs_index_unlock_writer(index);
}
