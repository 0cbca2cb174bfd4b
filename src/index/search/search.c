/* Top-k and range search.
 *
 * A search checks its arguments, takes the shared lock and its filter, and then loops over batches
 * of queries: it reads a batch, chooses the lists to probe (ivf/probe.h), and has the back end scan
 * them. A range search's hits go to one collector, which sorts them at the end. */
#include "base/alloc.h"
#include "base/float_mode.h"
#include "base/options.h"
#include "device/devices.h"
#include "index/arguments.h"
#include "index/file/mapping.h"
#include "index/filter/filter.h"
#include "index/ivf/prober.h"
#include "index/ivf/rounds.h"
#include "index/search/defaults.h"

typedef struct search {
    const gs_index *index;
    gs_search_options options;
    gs_work work;
    gs_view queries, distances, ids; /* the last two unless job has a range */
    int64_t k;
    gs_search_stats stats;
    enum { EVERY_ROW, BY_NPROBE, BY_BITS, BY_ROUNDS } method;
    gs_probe_rule rule;
    gs_scan_job job;
} search;

static gs_status check_options(const gs_index *index, const gs_search_options *options,
                               gs_error *err) {
    if (options->nprobe < 0)
        return gs_fail(err, GS_ERR_INVALID, "nprobe: got %" PRId64 ", expected 1 or more",
                       options->nprobe);
    if (!(options->recall >= 0 && options->recall <= 1))
        return gs_fail(err, GS_ERR_INVALID, "recall: got %g, expected more than 0 and at most 1",
                       options->recall);
    if (options->nprobe && options->recall > 0)
        return gs_fail(err, GS_ERR_INVALID, "nprobe and recall: give one of them, not both");
    if (options->nprobe && index->kind != GS_KIND_IVF)
        return gs_fail(err, GS_ERR_INVALID, "nprobe: applies to an ivf index, and this one is %s",
                       gs_kind_name(index->kind));
    if (options->radius != 0 && !options->has_radius)
        return gs_fail(err, GS_ERR_INVALID, "radius: applies only with has_radius");
    if (options->strict_nprobe && !options->nprobe)
        return gs_fail(err, GS_ERR_INVALID, "strict_nprobe: applies only with nprobe");
    return GS_OK;
}

static gs_status begin(search *s, const gs_index *index, gs_view queries,
                       const gs_search_options *given, gs_error *err) {
    *s = (search){.index = index, .queries = queries, .stats = GS_SEARCH_STATS_INIT};
    gs_status status = gs_check_pointer(index, "index", err);
    if (status == GS_OK) status = gs_options_read(given, &s->options, sizeof s->options, err);
    if (status == GS_OK) status = check_options(index, &s->options, err);
    if (status == GS_OK)
        status = gs_index_check_input(
            index, queries, "queries",
            s->options.transformed ? index->format.dim : index->space->dim, err);
    if (status != GS_OK) return status;
    s->work = gs_index_work(index, s->options.stream, s->options.progress);
    return gs_check_threads(s->options.threads, index->call.threads, &s->work.call.threads, err);
}

/* Whether a scan can write to the caller's outputs as they are. */
static bool writes_in_place(const search *s) {
    bool on_host = s->distances.device.type == GS_DEVICE_CPU && s->ids.device.type == GS_DEVICE_CPU;
    return !s->options.has_radius &&
           (on_host || (s->method != BY_ROUNDS && !s->work.custom_metric)) &&
           gs_call_can_use(&s->work.call, s->distances, GS_F32) &&
           gs_call_can_use(&s->work.call, s->ids, GS_I64);
}

static void drop_beyond_radius(const search *s, float *distances, int64_t *ids, int64_t count) {
    float sign = gs_metric_type_of(s->index->format.metric)->largest_is_best ? -1 : 1;
    for (int64_t i = 0; i < count; i++) {
        if (sign * distances[i] <= sign * s->options.radius) continue;
        distances[i] = sign * INFINITY;
        ids[i] = -1;
    }
}

/* Whether the back end may choose the nprobe nearest lists itself. */
static bool card_may_plan(const search *s) {
    return s->work.call.context->backend->scan_nearest && s->k > 0 && s->rule.matches > 0 &&
           !s->work.custom_metric;
}

/* Checks the job's queries here, as a scan would if it were given them unchecked. */
static gs_status check_queries(const search *s, gs_error *err) {
    gs_row_fault fault = {0};
    gs_status status = s->work.call.context->backend->validate_and_round(
        &s->work.call, gs_format_unrounded(s->index->format), s->job.queries, &fault, err);
    if (status != GS_OK || fault.kind == GS_ROW_SOUND) return status;
    return gs_fail(err, GS_ERR_INVALID, "a query is unsound");
}

static gs_status plan_on_host_and_scan(search *s, bool *too_many, gs_error *err) {
    gs_probes probes;
    gs_scan_job job = s->job;
    gs_status status = job.unchecked ? check_queries(s, err) : GS_OK;
    if (status != GS_OK) return status;
    job.unchecked = false;
    status = gs_probes_plan(&s->rule, &s->work, job.queries, s->k, 0, NULL, &probes, err);
    *too_many = probes.too_many;
    if (status == GS_OK && !*too_many) {
        job.probe_offsets = probes.offsets;
        job.probes = probes.lists;
        s->stats.lists_probed += probes.offsets[job.queries.shape[0]];
        status = gs_work_scan(&s->work, &job, err);
    }
    gs_probes_release(&probes);
    return status;
}

static gs_status scan_nearest_lists(search *s, bool *too_many, gs_error *err) {
    const gs_call *call = &s->work.call;
    bool served = false;
    gs_status status = GS_OK;
    if (card_may_plan(s)) {
        status = gs_probe_make_resident(&s->rule, call, &s->job, err);
        if (status == GS_OK)
            status = call->context->backend->scan_nearest(
                call, &s->job, gs_probe_nearest_rule(&s->rule, s->k), &served, err);
    }
    return status != GS_OK || served ? status : plan_on_host_and_scan(s, too_many, err);
}

/* Scans for the job's queries. It sets too_many if their probes outgrow the scratch cap. */
static gs_status probe_and_scan(search *s, bool *too_many, gs_error *err) {
    if (s->method == BY_NPROBE) return scan_nearest_lists(s, too_many, err);
    if (s->method == BY_BITS) return gs_prober_search(&s->rule, &s->work, &s->job, err);
    if (s->method == BY_ROUNDS) return gs_rounds_search(&s->rule, &s->work, &s->job, too_many, err);
    s->stats.lists_probed += s->job.queries.shape[0] * s->rule.inverted->list_count;
    return gs_work_scan(&s->work, &s->job, err);
}

/* Answers the job's queries, which start at row first. */
static gs_status answer_batch(search *s, int64_t first, bool *too_many, gs_error *err) {
    gs_scan_job *job = &s->job;
    if (job->range) {
        job->range->first_query = first;
        gs_status status = probe_and_scan(s, too_many, err);
        if (*too_many) gs_range_forget_batch(job->range);
        return status == GS_OK ? gs_range_check(job->range, err) : status;
    }
    int64_t count = job->queries.shape[0], cells = count * s->k;
    gs_view distances = job->distances = gs_view_rows(s->distances, first, count);
    gs_view ids = job->ids = gs_view_rows(s->ids, first, count);
    if (writes_in_place(s)) return probe_and_scan(s, too_many, err);

    int64_t *memory = gs_alloc(cells, sizeof(int64_t) + sizeof(float));
    if (!memory) return gs_fail_nomem(err, "results");
    job->ids = gs_view_matrix(memory, GS_I64, count, s->k);
    job->distances = gs_view_matrix(memory + cells, GS_F32, count, s->k);
    gs_status status = probe_and_scan(s, too_many, err);
    if (status == GS_OK && !*too_many) {
        if (s->options.has_radius) drop_beyond_radius(s, job->distances.data, memory, cells);
        status = gs_call_copy(&s->work.call, job->distances, distances, err);
        if (status == GS_OK) status = gs_call_copy(&s->work.call, job->ids, ids, err);
    }
    gs_free(memory);
    return status;
}

/* An index whose transform awaits its fit has no rows. The queries are then only checked, and any
 * others can stand in for them. */
static gs_status open_queries(const search *s, gs_row_reader *reader, gs_error *err) {
    static const float one = 1;
    *reader = gs_row_reader_of_view(&s->work, gs_format_unrounded(s->index->format), "queries",
                                    s->queries);
    reader->transform = s->options.transformed ? NULL : s->index->transform;
    if (!gs_index_awaits_fit(s->index)) return GS_OK;
    reader->view = gs_view_const_matrix(&one, GS_F32, reader->count, reader->format.dim);
    reader->view.strides[0] = reader->view.strides[1] = 0;
    return gs_check_input_values(&s->work, "queries", s->queries, err);
}

/* A card checks the queries that are on it as it scans, which saves a wait. */
static bool scan_checks_queries(const search *s, const gs_row_reader *reader) {
    gs_device device = s->work.call.context->device;
    return device.type != GS_DEVICE_CPU && gs_device_equal(reader->view.device, device) &&
           s->method != BY_ROUNDS && !s->work.custom_metric;
}

/* A scan has refused a query. The reader's own check says which, and why. */
static gs_status name_unsound_query(gs_row_reader *reader, gs_error *err) {
    reader->validated = 0;
    gs_status status = gs_row_reader_check(reader, err);
    return status == GS_OK ? GS_ERR_INVALID : status;
}

/* rows is what a typical query scans. */
static gs_status answer_all(search *s, int64_t rows, gs_error *err) {
    gs_row_reader reader;
    gs_status status = open_queries(s, &reader, err);
    if (reader.count == 0) return status; /* and k can be any size */
    s->job.unchecked = scan_checks_queries(s, &reader);
    if (s->job.unchecked) reader.validated = reader.count;
    int64_t bytes =
        s->job.range || writes_in_place(s) ? 1 : s->k * (int64_t)(sizeof(int64_t) + sizeof(float));
    if (s->method == BY_NPROBE) bytes += gs_probe_bytes(s->rule.nprobe);
    if (s->method == BY_ROUNDS) bytes += gs_rounds_bytes(&s->rule, s->k);
    int64_t most = gs_max(gs_work_room(&s->work) / bytes, 1);
    double cost =
        gs_work_scan_cost(&s->work, rows + s->rule.inverted->list_count, reader.format.dim);
    for (int64_t at = 0; status == GS_OK && at < reader.count;) {
        /* Batches are of even size, since a short last one would read the rows for few queries. */
        int64_t rest = reader.count - at,
                step = gs_min(most, gs_row_reader_step(&reader, at, cost));
        step = gs_ceil_div(rest, gs_ceil_div(rest, step));
        bool too_many = false;
        status = gs_row_reader_read(&reader, at, step, &s->job.queries, err);
        if (status == GS_OK) status = answer_batch(s, at, &too_many, err);
        if (status == GS_ERR_INVALID && s->job.unchecked) status = name_unsound_query(&reader, err);
        if (too_many) {
            most = gs_ceil_div(step, 4);
            continue;
        }
        at += step;
        if (status == GS_OK)
            status = gs_progress_step(s->work.progress, "search", at, reader.count, err);
    }
    gs_row_reader_release(&reader);
    return status;
}

/* A card keeps the lists' table if they will serve again. */
static gs_status answer_from_every_list(search *s, bool are_lasting, gs_error *err) {
    gs_status status = are_lasting && !s->work.custom_metric
                           ? gs_probe_make_resident(&s->rule, &s->work.call, &s->job, err)
                           : GS_OK;
    return status == GS_OK ? answer_all(s, s->rule.inverted->rows, err) : status;
}

/* Chooses between probing and a scan of every row that passes the filter, which may be NULL. */
static gs_status answer_filtered(search *s, gs_filter *filter, gs_error *err) {
    const gs_inverted_lists *inverted = s->index->inverted;
    s->rule =
        (gs_probe_rule){.inverted = inverted,
                        .sizes = filter ? filter->sizes : inverted->sizes,
                        .matches = filter ? filter->matches : inverted->rows,
                        .resident = filter ? &filter->resident : NULL,
                        .nprobe = s->options.nprobe,
                        .strict = s->options.strict_nprobe,
                        .recall = s->options.recall > 0 ? s->options.recall : GS_DEFAULT_RECALL};
    s->job.codec = inverted->codec;
    s->job.lists = filter ? filter->lists : inverted->scan_lists;
    s->job.list_count = inverted->list_count;
    s->job.stats = s->options.stats ? &s->stats : NULL;
    int64_t rows = gs_probe_cost(&s->rule, s->k);
    bool by_bits = !s->rule.nprobe && gs_prober_serves(inverted);
    if (rows >= 0 && !(by_bits && gs_prober_is_off(s->work.call.context))) {
        s->method = s->rule.nprobe ? BY_NPROBE : by_bits ? BY_BITS : BY_ROUNDS;
        /* A calibration says nothing of queries under a filter. */
        if (!filter)
            s->rule.ease = gs_calibration_ease(&inverted->calibration, s->k, s->rule.recall);
        return answer_all(s, rows, err);
    }
    if (!filter) return answer_from_every_list(s, true, err);

    gs_segment_view gathered;
    gs_list_view list = {&gathered, 1};
    gs_status status =
        gs_filter_gather(s->index, filter, &s->work, s->queries.shape[0], &gathered, err);
    if (gathered.segment) {
        s->job.codec = gathered.segment->codec;
        s->job.lists = &list;
        s->job.list_count = 1;
    }
    if (status == GS_OK)
        status = gathered.segment
                     ? answer_all(s, gathered.rows, err)
                     : answer_from_every_list(s, filter->allow_key || filter->deny_key, err);
    s->job.lists = NULL;
    return status;
}

static bool has_filter(const gs_search_options *options) {
    return gs_view_is_given(options->allow) || gs_view_is_given(options->deny) ||
           options->allow_set || options->deny_set;
}

/* Answers every query from one state of the index. */
static gs_status run(search *s, gs_error *err) {
    gs_float_mode mode = gs_float_mode_enter();
    gs_index_lock_shared(s->index);
    gs_filter *filter = NULL;
    gs_status status = gs_index_ready_lists(s->index, has_filter(&s->options), err);
    if (status == GS_OK)
        status = gs_filter_acquire(s->index, &s->work.call, &s->options, &filter, err);
    if (status == GS_OK) status = answer_filtered(s, filter, err);
    /* Damage comes first, since a row that was passed over may be what caused another error. */
    gs_status damage = gs_index_mapping_status(s->index, err);
    if (damage != GS_OK) status = damage;
    gs_filter_release(s->index, filter);
    gs_index_unlock_shared(s->index);
    gs_float_mode_leave(mode);
    if (status != GS_OK || !s->options.stats) return status;
    return gs_options_write(&s->stats, sizeof s->stats, s->options.stats, err);
}

static gs_status check_outputs(const search *s, gs_view distances, gs_view ids, gs_error *err) {
    gs_status status = gs_check_hits(distances, ids, s->queries.shape[0], err);
    if (status != GS_OK) return status;
    if (gs_view_overlaps(distances, ids) || gs_view_overlaps(s->queries, distances) ||
        gs_view_overlaps(s->queries, ids))
        return gs_fail(err, GS_ERR_INVALID, "queries, distances and ids: two of them overlap");
    if (s->options.has_radius && isnan(s->options.radius))
        return gs_fail(err, GS_ERR_INVALID, "radius: got NaN");
    if (s->options.max_results)
        return gs_fail(err, GS_ERR_INVALID, "max_results: applies only to range search");
    return GS_OK;
}

gs_status gs_index_search(const gs_index *index, gs_view queries, const gs_search_options *options,
                          gs_view distances, gs_view ids, gs_error *err) {
    search s;
    gs_status status = begin(&s, index, queries, options, err);
    if (status == GS_OK) status = check_outputs(&s, distances, ids, err);
    if (status != GS_OK) return status;
    s.distances = distances;
    s.ids = ids;
    s.k = ids.shape[1];
    return run(&s, err);
}

gs_status gs_index_range_search(const gs_index *index, gs_view queries, float radius,
                                const gs_search_options *options, gs_range_result *out,
                                gs_error *err) {
    search s;
    gs_status status = gs_check_pointer(out, "out", err);
    if (status != GS_OK) return status;
    *out = (gs_range_result){0};
    status = begin(&s, index, queries, options, err);
    if (status != GS_OK) return status;
    if (isnan(radius)) return gs_fail(err, GS_ERR_INVALID, "radius: got NaN");
    if (s.options.has_radius)
        return gs_fail(err, GS_ERR_INVALID, "has_radius: applies only to top-k search");
    if (s.options.max_results < 0)
        return gs_fail(err, GS_ERR_INVALID, "max_results: got %" PRId64 ", expected 1 or more",
                       s.options.max_results);

    gs_range range;
    s.job.range = &range;
    status = gs_range_init(&range, radius, gs_metric_type_of(index->format.metric)->largest_is_best,
                           s.options.max_results ? s.options.max_results : GS_DEFAULT_MAX_RESULTS,
                           queries.shape[0], s.work.call.threads, err);
    if (status == GS_OK) status = run(&s, err);
    gs_float_mode mode = gs_float_mode_enter();
    if (status == GS_OK) status = gs_range_finish(&range, out, err);
    gs_float_mode_leave(mode);
    gs_range_release(&range);
    return status;
}
