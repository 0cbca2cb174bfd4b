/* Building whole new lists. */
#include "index/write/build.h"

#include "base/alloc.h"
#include "index/ivf/majority.h"
#include "index/ivf/minibatch.h"
#include "index/lists/edit.h"
#include "index/rows/sample.h"
#include <assert.h>
#include <math.h>
#include <string.h>

/* To measure these again, vary each and compare the build time and the speed at equal recall with
 * `gsearch bench --kind ivf`. */
#define LISTS_A_ROOT_ROW 2.0
#define SAMPLE_ROWS_A_LIST 128

#define MOST_READERS 2

int64_t gs_lists_for(int64_t rows) {
    int64_t lists = (int64_t)(LISTS_A_ROOT_ROW * sqrt((double)rows));
    return gs_clamp(gs_min(lists, rows / GS_TRAINING_ROWS_A_LIST), 1, GS_MAX_LISTS);
}

gs_codec_plan gs_codec_plan_for(gs_row_format format, gs_view sample, int64_t rows, int64_t lists) {
    /* At recall 0.95, real sets probe about the square root of their lists. */
    int64_t scanned = (int64_t)((double)rows / sqrt((double)lists));
    return (gs_codec_plan){.format = format, .sample = sample, .rows = rows, .scanned = scanned};
}

static int64_t rows_in(const gs_row_reader *readers, int reader_count) {
    int64_t rows = 0;
    for (int f = 0; f < reader_count; f++)
        rows += readers[f].count;
    return rows;
}

gs_status gs_cluster(const gs_index *index, gs_row_reader *readers, int reader_count,
                     gs_view *values, int64_t *sizes, gs_error *err) {
    int64_t rows = rows_in(readers, reader_count), lists = values->shape[0];
    int64_t count = gs_clamp(rows, lists, lists * SAMPLE_ROWS_A_LIST);
    gs_sample sample;
    bool votes = index->format.storage == GS_BIT;
    gs_status status =
        votes ? gs_sample_draw(readers, reader_count, index->seed, GS_SAMPLE_TRAINING, count,
                               &sample, err)
              : gs_sample_draw_resident(readers, reader_count, index->seed, count, &sample, err);
    gs_minibatch_job job = {index->format.metric, sample.rows, *values, sizes};
    if (status == GS_OK)
        status = (votes ? gs_majority_run : gs_minibatch_run)(readers->work, &job,
                                                              &values->shape[0], err);
    gs_sample_release(&sample);
    return status;
}

gs_status gs_train_centroids(const gs_index *index, gs_row_reader *readers, int reader_count,
                             int64_t lists, gs_centroids **out, gs_error *err) {
    int64_t dim = index->format.dim;
    gs_view values = gs_view_matrix(gs_alloc(lists * dim, sizeof(float)), GS_F32, lists, dim);
    if (!values.data) return gs_fail_nomem(err, "centroids");
    gs_status status = gs_cluster(index, readers, reader_count, &values, NULL, err);
    /* A fixed number of lists is made up with copies of the last centroid, which win no rows. */
    for (; status == GS_OK && index->fixed_lists && values.shape[0] < lists; values.shape[0]++) {
        float *next = (float *)values.data + values.shape[0] * dim;
        memcpy(next, next - dim, (size_t)dim * sizeof *next);
    }
    if (status == GS_OK)
        status = gs_centroids_create(&readers->work->call, index->format.metric, values, out, err);
    gs_free(values.data);
    return status;
}

gs_status gs_copy_centroids(const gs_inverted_lists *inverted, const gs_call *home,
                            const gs_call *call, gs_centroids **out, gs_error *err) {
    *out = NULL;
    if (!inverted->centroids) return GS_OK;
    int64_t lists = inverted->list_count, dim = inverted->codec->format.dim;
    gs_view values = gs_view_matrix(gs_alloc(lists * dim, sizeof(float)), GS_F32, lists, dim);
    if (!values.data) return gs_fail_nomem(err, "centroids");
    gs_status status = gs_centroids_read(home, inverted->centroids, values, err);
    if (status == GS_OK)
        status = gs_centroids_create(call, inverted->codec->format.metric, values, out, err);
    gs_free(values.data);
    return status;
}

gs_status gs_assign_lists(const gs_centroids *centroids, gs_row_reader *reader, int64_t **owned,
                          gs_error *err) {
    *owned = NULL;
    if (!centroids || reader->lists || reader->count == 0) return GS_OK;
    reader->lists = *owned = gs_alloc(reader->count, sizeof **owned);
    if (!*owned) return gs_fail_nomem(err, "choosing lists");
    return gs_centroids_assign(centroids, reader, *owned, err);
}

static gs_status fit_codec(const gs_index *index, gs_row_reader *readers, int reader_count,
                           int64_t lists, gs_codec **out, gs_error *err) {
    int64_t rows = rows_in(readers, reader_count);
    gs_sample sample;
    gs_status status = gs_sample_draw(readers, reader_count, index->seed, GS_SAMPLE_TRAINING,
                                      gs_codec_sample_rows(rows), &sample, err);
    gs_codec_plan plan = gs_codec_plan_for(index->format, sample.rows, rows, lists);
    if (status == GS_OK) status = gs_call_fit_codec(&readers->work->call, &plan, out, err);
    gs_sample_release(&sample);
    return status;
}

static gs_status fill(gs_inverted_lists *inverted, gs_row_reader *readers, int reader_count,
                      gs_error *err) {
    assert(reader_count <= MOST_READERS);
    int64_t *lists[MOST_READERS] = {0};
    gs_edit edit = {0};
    gs_status status = GS_OK;
    for (int f = 0; status == GS_OK && f < reader_count; f++)
        status = gs_assign_lists(inverted->centroids, &readers[f], &lists[f], err);
    gs_edit_request request = {.readers = readers, .reader_count = reader_count};
    if (status == GS_OK) status = gs_edit_prepare(&edit, readers->work, inverted, &request, err);
    if (status == GS_OK) gs_edit_apply(&edit, NULL);
    gs_edit_release(&edit);
    for (int f = 0; f < reader_count; f++) {
        if (lists[f]) readers[f].lists = NULL;
        gs_free(lists[f]);
        gs_row_reader_release(&readers[f]);
    }
    return status;
}

gs_status gs_inverted_lists_build(const gs_index *index, gs_row_reader *readers, int reader_count,
                                  gs_centroids *centroids, const gs_inverted_lists *model,
                                  gs_inverted_lists **out, gs_error *err) {
    gs_context *context = index->call.context;
    gs_codec *codec = NULL;
    gs_status status =
        model ? gs_call_load_codec(&readers->work->call, index->format, model->codec->head,
                                   model->codec->stored_bytes, &codec, err)
              : fit_codec(index, readers, reader_count, centroids ? centroids->count : 1, &codec,
                          err);
    if (status != GS_OK) {
        gs_centroids_free(context, centroids);
        return status;
    }
    gs_inverted_lists *inverted = NULL;
    gs_place_codes(index, codec);
    status = gs_inverted_lists_create(context, index->store, codec, centroids, &inverted, err);
    if (status == GS_OK) status = gs_centroids_anchor(readers->work, centroids, err);
    if (status == GS_OK) status = fill(inverted, readers, reader_count, err);
    if (status == GS_OK)
        *out = inverted;
    else
        gs_inverted_lists_free(inverted);
    return status;
}
