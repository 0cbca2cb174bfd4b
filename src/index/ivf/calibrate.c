/* Measuring the lists' calibration: for each k and recall, the most ease at which the caller's
 * queries still reach that recall against exact search.
 *
 * A query's best hit is left out of the count. If the queries are the index's own rows, it is the
 * query itself, which is far too easy to find. So are its copies, and a query that finds nothing
 * else is left out too. */
#include "index/ivf/calibrate.h"

#include "base/alloc.h"
#include "index/ivf/prober.h"
#include "view/view.h"

/* Standard errors between the measured recall and the one asked for: 95% confidence. */
#define CONFIDENCE 1.65
/* The lists were fitted to the stored rows, so a new query misses up to this many times as much. */
#define STORED_ROW_ADVANTAGE 1.5

typedef struct calibrator {
    const gs_work *work;
    gs_probe_rule rule;
    gs_scan_job job;
    float *truth, *found; /* [queries, depth] and [queries, k + 1] */
    int64_t *ids;
    int64_t depth;
} calibrator;

static void set_outputs(calibrator *c, float *values, int64_t width) {
    c->job.distances = gs_view_matrix(values, GS_F32, c->job.queries.shape[0], width);
    c->job.ids = gs_view_matrix(c->ids, GS_I64, c->job.queries.shape[0], width);
}

/* Whether a query's best hit is as good as itself, which under ip cannot be told, or has a copy,
 * which may be the query again. */
static bool may_be_stored_row(const calibrator *c, int64_t query) {
    const gs_metric_type *metric = gs_metric_type_of(c->job.codec->format.metric);
    const float *truth = c->truth + query * c->depth;
    float itself = metric->unit_rows ? 1 : 0;
    if (truth[1] == truth[0]) return true;
    return !metric->is_product &&
           fabsf(truth[0] - itself) <= 1e-3f * fabsf(truth[c->depth - 1] - itself);
}

/* The recall of the last search that the queries vouch for. */
static double assured_recall(const calibrator *c, int64_t k) {
    float sign = gs_metric_type_of(c->job.codec->format.metric)->largest_is_best ? -1 : 1;
    double n = 0, sum = 0, squares = 0;
    for (int64_t q = 0; q < c->job.queries.shape[0]; q++) {
        if (c->truth[q * c->depth + k] == c->truth[q * c->depth]) continue;
        double misses = 0;
        for (int64_t i = 1; i <= k; i++)
            misses += sign * c->found[q * (k + 1) + i] > sign * c->truth[q * c->depth + k];
        if (may_be_stored_row(c, q)) misses *= STORED_ROW_ADVANTAGE;
        sum += misses;
        squares += misses * misses;
        n++;
    }
    if (n == 0) return 0;
    double mean = sum / n, error = sqrt(fmax(squares / n - mean * mean, 0) / n);
    /* Queries with no miss do not prove that there are none, so one is always assumed. */
    return 1 - (mean + CONFIDENCE * error) / (double)k - 1 / n;
}

static gs_status find_ease(calibrator *c, int64_t k, uint8_t *ease, gs_error *err) {
    set_outputs(c, c->found, k + 1);
    for (int step = (GS_MOST_EASE + 1) / 2; step > 0; step /= 2) {
        c->rule.ease = *ease + step;
        gs_status status = gs_prober_search(&c->rule, c->work, &c->job, err);
        if (status != GS_OK) return status;
        if (assured_recall(c, k) >= c->rule.recall) *ease = (uint8_t)c->rule.ease;
    }
    return GS_OK;
}

static gs_status tabulate(calibrator *c, gs_calibration *out, gs_error *err) {
    enum { POINTS = GS_CALIBRATION_POINTS, ALL = POINTS * POINTS };
    set_outputs(c, c->truth, c->depth);
    gs_status status = gs_work_scan(c->work, &c->job, err);
    for (int point = 0; status == GS_OK && point < ALL; point++) {
        int64_t k = gs_calibration_k(point / POINTS);
        c->rule.recall = gs_calibration_recall(point % POINTS);
        status = gs_progress_step(c->work->progress, "calibrate", point, ALL, err);
        if (status == GS_OK && gs_probe_cost(&c->rule, k + 1) >= 0)
            status = find_ease(c, k, &out->ease[point / POINTS][point % POINTS], err);
    }
    return status;
}

gs_status gs_calibrate(const gs_inverted_lists *inverted, const gs_work *work, gs_view queries,
                       gs_calibration *out, gs_error *err) {
    *out = (gs_calibration){0};
    calibrator c = {
        .work = work,
        .rule = {.inverted = inverted, .sizes = inverted->sizes, .matches = inverted->rows},
        .depth = gs_calibration_k(GS_CALIBRATION_POINTS - 1) + 1};
    int64_t count = queries.shape[0];
    if (count == 0 || !gs_prober_serves(inverted) || gs_prober_is_off(work->call.context))
        return GS_OK;
    c.job = (gs_scan_job){.codec = inverted->codec,
                          .queries = queries,
                          .lists = inverted->scan_lists,
                          .list_count = inverted->list_count};
    c.ids = gs_alloc(count * c.depth, sizeof(int64_t) + 2 * sizeof(float));
    if (!c.ids) return gs_fail_nomem(err, "calibration");
    c.truth = (float *)(c.ids + count * c.depth);
    c.found = c.truth + count * c.depth;
    gs_status status = tabulate(&c, out, err);
    gs_free(c.ids);
    return status;
}
