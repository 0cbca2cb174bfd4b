/* The one way in for rows and queries. */
#include "index/feed.h"

#include "backend/storage.h"
#include "base/alloc.h"
#include "base/arith.h"
#include "index/arguments.h"
#include "tensor/devices.h"
#include "view/view.h"

#define MOST_ROWS_A_STEP 65536

gs_feed gs_feed_of_view(const gs_work *work, gs_row_format format, const char *name, gs_view view) {
    return (gs_feed){
        .work = work, .format = format, .name = name, .count = view.shape[0], .view = view};
}

/* A view's rows before any transform. */
static gs_feed feed_of_input(const gs_work *work, const char *name, gs_view view) {
    gs_row_format format = {.dim = view.shape[1], .metric = GS_METRIC_L2, .storage = GS_F32};
    return gs_feed_of_view(work, format, name, view);
}

gs_feed gs_feed_of_slots(const gs_work *work, gs_row_format format, const gs_call *home,
                         const gs_slot *slots, const int64_t *ids, int64_t count) {
    bool as_stored = count > 0 && slots[0].extent->codec->format.storage == format.storage;
    return (gs_feed){.work = work,
                     .format = format,
                     .name = "stored rows",
                     .count = count,
                     .ids = ids,
                     .slots = slots,
                     .home = *home,
                     .admitted = as_stored ? count : 0};
}

void gs_feed_release(gs_feed *feed) {
    if (feed->buffer_context)
        feed->buffer_context->backend->release(feed->buffer_context, feed->buffer.data);
    feed->buffer_context = NULL;
}

static bool is_read_in_place(const gs_feed *feed) {
    return !feed->slots && !feed->transform && feed->format.storage == GS_F32 &&
           gs_call_can_use(&feed->work->call, feed->view, GS_F32);
}

/* The width of the rows as they arrive. */
static int64_t input_dim(const gs_feed *feed) {
    return feed->transform ? feed->view.shape[1] : feed->format.dim;
}

int64_t gs_feed_step(const gs_feed *feed, int64_t start, double cost) {
    /* Copying, admitting and encoding one coordinate takes as long as some 200 multiply-adds. */
    int64_t dim = gs_max(feed->format.dim, input_dim(feed));
    int64_t rows = gs_work_stride(feed->work, cost + 200.0 * (double)dim);
    if (!is_read_in_place(feed)) rows = gs_min(rows, gs_work_room(feed->work) / 4 / (4 * dim));
    return gs_min(gs_clamp(rows, 1, MOST_ROWS_A_STEP), feed->count - start);
}

/* The call that works on memory of this device, which is the host or the feed's own. */
static gs_status call_on(const gs_feed *feed, gs_device device, gs_call *call, gs_error *err) {
    *call = feed->work->call;
    if (gs_device_equal(device, call->context->device)) return GS_OK;
    call->stream = NULL;
    return gs_context_get((gs_device){0}, &call->context, err);
}

/* Rows that are on the feed's device stay there. All others pass through the host. */
static gs_status reserve(gs_feed *feed, int64_t rows, gs_error *err) {
    if (feed->buffer_context && feed->buffer.shape[0] >= rows) return GS_OK;
    gs_feed_release(feed);
    gs_call call;
    void *memory;
    gs_status status = call_on(feed, feed->view.device, &call, err);
    if (status == GS_OK)
        status = call.context->backend->alloc(
            call.context, (size_t)(rows * feed->format.dim) * sizeof(float), &memory, err);
    if (status != GS_OK) return status;
    feed->buffer = gs_view_matrix(memory, GS_F32, rows, feed->format.dim);
    feed->buffer.device = call.context->device;
    feed->buffer_context = call.context;
    return GS_OK;
}

static gs_status refuse(const gs_feed *feed, gs_view rows, int64_t start, gs_row_fault fault,
                        gs_error *err) {
    const char *unit = feed->slots ? "id" : feed->transform ? "after the transform, row" : "row";
    int64_t row = feed->slots ? feed->ids[start + fault.row] : start + fault.row;
    if (fault.kind == GS_ROW_ZERO)
        return gs_fail(err, GS_ERR_INVALID,
                       "%s: %s %" PRId64 " is zero, or too near it to have a cosine", feed->name,
                       unit, row);

    float value;
    gs_view cell =
        gs_view_vector((float *)rows.data + fault.row * feed->format.dim + fault.column, GS_F32, 1);
    cell.device = rows.device;
    gs_status status =
        gs_call_copy(&feed->work->call, cell, gs_view_vector(&value, GS_F32, 1), err);
    if (status != GS_OK) return status;
    if (isnan(value))
        return gs_fail(err, GS_ERR_INVALID, "%s: %s %" PRId64 ", column %" PRId64 " is NaN",
                       feed->name, unit, row, fault.column);
    double limit = gs_storage_limit(feed->format.storage);
    const char *whose = feed->format.storage == GS_F16 ? " of f16 storage" : "";
    if (isinf(value))
        return gs_fail(err, GS_ERR_INVALID,
                       "%s: %s %" PRId64 ", column %" PRId64
                       " is infinite in f32; the limit%s is %g",
                       feed->name, unit, row, fault.column, whose, limit);
    return gs_fail(err, GS_ERR_INVALID,
                   "%s: %s %" PRId64 ", column %" PRId64 " is %.7g; the limit%s is %g", feed->name,
                   unit, row, fault.column, (double)value, whose, limit);
}

static gs_status convert(gs_feed *feed, int64_t start, int64_t count, gs_view *rows,
                         gs_error *err) {
    if (is_read_in_place(feed)) {
        *rows = gs_view_matrix(gs_rows_of(feed->view, start, count).data, GS_F32, count,
                               feed->format.dim);
        rows->device = feed->view.device;
        return GS_OK;
    }
    gs_status status = reserve(feed, count, err);
    if (status != GS_OK) return status;
    *rows = gs_rows_of(feed->buffer, 0, count);
    if (feed->slots)
        return feed->home.context->backend->read(&feed->home, feed->slots + start, *rows, err);
    return gs_call_copy(&feed->work->call, gs_rows_of(feed->view, start, count), *rows, err);
}

static gs_status admit(gs_feed *feed, int64_t start, gs_view rows, gs_error *err) {
    int64_t end = start + rows.shape[0];
    if (end <= feed->admitted) return GS_OK;
    gs_call call;
    gs_row_fault fault = {0};
    gs_status status = call_on(feed, rows.device, &call, err);
    if (status == GS_OK)
        status = call.context->backend->admit(&call, feed->format, rows, &fault, err);
    if (status != GS_OK) return status;
    if (fault.kind != GS_ROW_SOUND) return refuse(feed, rows, start, fault, err);
    /* Any other storage rounds the copy, so it admits each time. */
    if (feed->format.storage == GS_F32 && start <= feed->admitted) feed->admitted = end;
    return GS_OK;
}

static gs_status transform(gs_feed *feed, int64_t start, int64_t count, gs_view *rows,
                           gs_error *err) {
    gs_feed input = feed_of_input(feed->work, feed->name, feed->view);
    gs_view given;
    gs_status status = convert(&input, start, count, &given, err);
    if (status == GS_OK) status = admit(&input, start, given, err);
    if (status == GS_OK) status = reserve(feed, count, err);
    if (status == GS_OK) {
        *rows = gs_rows_of(feed->buffer, 0, count);
        status = gs_transform_apply(feed->transform, &feed->work->call, given, *rows, err);
    }
    gs_feed_release(&input);
    return status;
}

gs_status gs_feed_read(gs_feed *feed, int64_t start, int64_t count, gs_view *rows, gs_error *err) {
    gs_status status = (feed->transform ? transform : convert)(feed, start, count, rows, err);
    return status == GS_OK ? admit(feed, start, *rows, err) : status;
}

static gs_status pick_slots(const gs_feed *feed, const int64_t *positions, gs_view rows,
                            gs_error *err) {
    gs_slot *slots = gs_alloc(rows.shape[0], sizeof *slots);
    if (!slots) return gs_fail_nomem(err, "a sample");
    for (int64_t i = 0; i < rows.shape[0]; i++)
        slots[i] = feed->slots[positions[i]];
    gs_status status = feed->home.context->backend->read(&feed->home, slots, rows, err);
    gs_release(slots);
    return status;
}

/* Copies each run of neighbouring rows at once. A call to a device costs as much as moving many
 * rows, so there a run also takes in the gaps, and is then closed up. */
static gs_status pick_from_view(const gs_feed *feed, const int64_t *positions, int64_t count,
                                gs_view rows, int64_t *taken, gs_error *err) {
    int64_t dim = rows.shape[1], room = rows.shape[0], done = 0;
    int64_t widest_gap = feed->view.device.type == GS_DEVICE_CPU ? 1 : 1 + 65536 / dim;
    float *out = rows.data;
    while (done < gs_min(count, room)) {
        int64_t first = positions[done], end = done + 1;
        while (end < count && positions[end] - positions[end - 1] <= widest_gap &&
               positions[end] - first < room - done)
            end++;
        int64_t span = positions[end - 1] - first + 1;
        gs_status status = gs_call_copy(&feed->work->call, gs_rows_of(feed->view, first, span),
                                        gs_rows_of(rows, done, span), err);
        if (status != GS_OK) return status;
        for (int64_t i = done; span > end - done && i < end; i++)
            memmove(out + i * dim, out + (done + positions[i] - first) * dim,
                    (size_t)dim * sizeof *out);
        done = end;
    }
    *taken = done;
    return GS_OK;
}

gs_status gs_feed_check(gs_feed *feed, gs_error *err) {
    gs_status status = GS_OK;
    gs_view rows;
    for (int64_t at = 0, step; status == GS_OK && at < feed->count; at += step) {
        step = gs_feed_step(feed, at, 0);
        status = gs_feed_read(feed, at, step, &rows, err);
    }
    return status;
}

gs_status gs_check_input_values(const gs_work *work, const char *name, gs_view view,
                                gs_error *err) {
    gs_feed input = feed_of_input(work, name, view);
    gs_status status = gs_feed_check(&input, err);
    gs_feed_release(&input);
    return status;
}

/* A sample has met a bad row. The message must name the first of all. */
static gs_status refuse_first(gs_feed *feed, gs_error *err) {
    gs_status status = gs_feed_check(feed, err);
    if (status != GS_OK) return status;
    return gs_fail(err, GS_ERR_INVALID, "%s: the values changed during the call", feed->name);
}

/* Takes picked rows the rest of the way that a read would. */
static gs_status deliver(gs_feed *feed, gs_view picked, const int64_t *to, float *out,
                         gs_error *err) {
    gs_feed rest = gs_feed_of_view(feed->work, feed->format, feed->name, picked);
    rest.transform = feed->transform;
    rest.admitted = feed->admitted == feed->count ? rest.count : 0;
    gs_view rows;
    gs_status status = gs_feed_read(&rest, 0, rest.count, &rows, err);
    int64_t dim = feed->format.dim;
    for (int64_t i = 0; status == GS_OK && i < rest.count; i++)
        memcpy(out + to[i] * dim, (const float *)rows.data + i * dim, (size_t)dim * sizeof *out);
    gs_feed_release(&rest);
    return status == GS_ERR_INVALID ? refuse_first(feed, err) : status;
}

gs_status gs_feed_pick(gs_feed *feed, const int64_t *positions, const int64_t *to, int64_t count,
                       float *out, gs_error *err) {
    int64_t dim = input_dim(feed);
    int64_t room = gs_clamp((1 << 18) / gs_max(dim, feed->format.dim), 1, gs_max(feed->count, 1));
    gs_view rows = gs_view_matrix(gs_alloc(room * dim, sizeof(float)), GS_F32, room, dim);
    if (!rows.data) return gs_fail_nomem(err, "a sample");
    gs_status status = GS_OK;
    for (int64_t at = 0, taken; status == GS_OK && at < count; at += taken) {
        taken = gs_min(room, count - at);
        status = feed->slots ? pick_slots(feed, positions + at, gs_rows_of(rows, 0, taken), err)
                             : pick_from_view(feed, positions + at, count - at, rows, &taken, err);
        if (status == GS_OK) status = deliver(feed, gs_rows_of(rows, 0, taken), to + at, out, err);
    }
    gs_release(rows.data);
    return status;
}

gs_status gs_feed_copy(gs_feed *feed, gs_view out, gs_error *err) {
    gs_status status = GS_OK;
    for (int64_t at = 0, step; status == GS_OK && at < feed->count; at += step) {
        gs_view rows;
        step = gs_feed_step(feed, at, 0);
        status = gs_feed_read(feed, at, step, &rows, err);
        if (status == GS_OK)
            status = gs_call_copy(&feed->work->call, rows, gs_rows_of(out, at, step), err);
    }
    return status;
}

gs_status gs_feed_fill(gs_feed *feed, gs_extent *extent, gs_error *err) {
    const gs_call *call = &feed->work->call;
    int64_t most = gs_feed_step(feed, 0, 0);
    gs_slot *slots = gs_alloc(most, sizeof *slots);
    int64_t *ids = gs_alloc(most, sizeof *ids);
    gs_status status = slots && ids ? GS_OK : gs_fail_nomem(err, feed->name);
    for (int64_t at = 0; status == GS_OK && at < feed->count; at += most) {
        int64_t step = gs_min(most, feed->count - at);
        for (int64_t i = 0; i < step; i++) {
            slots[i] = (gs_slot){extent, at + i};
            ids[i] = feed->ids ? feed->ids[at + i] : at + i;
        }
        gs_view rows;
        status = gs_feed_read(feed, at, step, &rows, err);
        if (status == GS_OK) status = call->context->backend->write(call, rows, ids, slots, err);
    }
    gs_release(slots);
    gs_release(ids);
    return status;
}

gs_status gs_feed_to_extent(gs_feed *feed, const gs_codec *codec, gs_extent **out, gs_error *err) {
    const gs_call *call = &feed->work->call;
    const gs_backend *backend = call->context->backend;
    int64_t capacity = gs_round_up(feed->count, GS_PANEL_ROWS);
    gs_extent *extent;
    gs_status status = backend->extents_create(call, codec, &capacity, 1, &extent, err);
    if (status != GS_OK) return status;
    status = gs_feed_fill(feed, extent, err);
    if (status == GS_OK)
        *out = extent;
    else
        backend->extent_free(call->context, extent);
    return status;
}
