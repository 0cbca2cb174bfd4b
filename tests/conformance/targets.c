/* With default settings, an IVF index delivers the recall asked for on every workload.
 *
 * The recall is measured on the CPU. Another device must repeat the CPU's answers, on as many
 * queries as the scale allows, which carries the measurement over to it. */
#include "workloads.h"

#include "base/arith.h"
#include <math.h>
#include <stdlib.h>

static const int64_t KS[] = {1, 10, 100};
static const struct {
    double asked, on_own_queries, on_others;
} TARGETS[] = {{0.9, 0.895, 0.88}, {0.95, 0.945, 0.93}, {0.99, 0.985, 0.98}};
enum { K_COUNT = COUNT_OF(KS), TARGET_COUNT = COUNT_OF(TARGETS), DEEPEST = 100 };

typedef struct tally {
    double found, wanted; /* over all the queries */
    double shares;        /* the sum of each query's own recall */
    int64_t queries;      /* that have a hit */
} tally;

typedef struct measurement {
    workload work;
    gs_metric metric;
    gs_index *index, *on_device; /* the second is NULL on the CPU */
    int64_t compared;            /* the queries that are still to be put to the device */
    int64_t fallbacks;           /* to an exact scan, at k = 10 and recall 0.95 */
    tally tallies[K_COUNT][TARGET_COUNT];
} measurement;

/* A small scale on the CPU is for slow builds, which take fewer queries and allow for that. So
 * does a second run on a card, with the rows on the host. */
static bool is_full_size(void) {
    return trial.settings.scale >= 1 || (!runs_on_cpu() && !getenv("GSEARCH_CUDA_ROWS"));
}

static void build(measurement *m, const char *metric_text) {
    matrix rows = m->work.rows;
    gs_index_options options = {.struct_size = sizeof options,
                                .dim = rows.dim,
                                .kind = GS_KIND_IVF,
                                .metric = m->metric,
                                .metric_text = metric_text,
                                .threads = 2,
                                .device = "cpu",
                                .on_disk = trial.settings.on_disk && runs_on_cpu()};
    REQUIRE_OK(gs_index_create(&options, &m->index, &trial.err));
    index_owned(m->index);
    for (int64_t at = 0, size = rows.rows / gs_max(m->work.adds, 1); at < rows.rows; at += size)
        REQUIRE_OK(
            gs_index_add(m->index, matrix_view(matrix_slice(rows, at, size)), NULL, &trial.err));
    if (m->work.calibrates)
        REQUIRE_OK(gs_index_calibrate(
            m->index, matrix_view(matrix_slice(rows, 0, m->work.queries.rows)), NULL, &trial.err));
    if (runs_on_cpu() || m->compared == 0) return;
    gs_open_options open = GS_OPEN_OPTIONS_INIT;
    open.device = trial.settings.device;
    open.on_disk = trial.settings.on_disk;
    REQUIRE_OK(gs_index_copy(m->index, &open, &m->on_device, &trial.err));
    index_owned(m->on_device);
}

static int by_value(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float median_radius(answer truth, int64_t k) {
    float *radii = trial_alloc(truth.queries, sizeof *radii);
    for (int64_t query = 0; query < truth.queries; query++)
        radii[query] = truth.distances[truth.offsets[query] + k - 1];
    qsort(radii, (size_t)truth.queries, sizeof *radii, by_value);
    return radii[truth.queries / 2];
}

static void count_hits(tally *t, answer found, answer truth, int64_t k) {
    for (int64_t query = 0; query < found.queries; query++) {
        double wanted = (double)(k ? k : hit_count(truth, query)),
               hits = (double)true_hits(found, truth, query, k);
        t->found += hits;
        t->wanted += wanted;
        t->shares += wanted > 0 ? hits / wanted : 0;
        t->queries += wanted > 0;
    }
}

/* how holds the queries' filter. */
static void measure(measurement *m, matrix all, request how) {
    size_t mark = trial_mark();
    how.k = DEEPEST;
    how.recall = 1;
    answer best = ask(m->index, all, how);
    int64_t compared = m->on_device ? gs_min(m->compared, all.rows) : 0;
    m->compared -= compared;
    for (int i = 0; i < K_COUNT; i++) {
        /* A query with 100 hits is the larger sample. */
        matrix queries = matrix_slice(all, 0, gs_ceil_div(all.rows, KS[i] == DEEPEST ? 4 : 1));
        how.k = m->work.by_radius ? 0 : KS[i];
        how.radius = m->work.by_radius ? median_radius(best, KS[i]) : 0;
        how.recall = 1;
        answer truth = how.k ? best : ask(m->index, queries, how);
        for (int j = 0; j < TARGET_COUNT; j++) {
            how.recall = TARGETS[j].asked;
            gs_search_stats stats = GS_SEARCH_STATS_INIT;
            how.stats = &stats;
            answer found = ask(m->index, queries, how);
            how.stats = NULL;
            count_hits(&m->tallies[i][j], found, truth, how.k);
            trial_record(&m->tallies[i][j], sizeof(tally));
            if (i == 1 && j == 1) m->fallbacks += stats.fallbacks;
            int64_t count = gs_min(compared, queries.rows);
            if (count > 0 && i == j)
                require_same_answer(ask(m->on_device, matrix_slice(queries, 0, count), how),
                                    answer_slice(found, 0, count));
        }
    }
    trial_release(mark);
}

static void measure_with_nearest_hidden(measurement *m) {
    int64_t hidden = m->work.rows.rows * 2 / 5;
    answer nearest = ask(m->index, m->work.queries, (request){.k = hidden, .recall = 1});
    for (int64_t query = 0; query < nearest.queries; query++)
        measure(m, matrix_slice(m->work.queries, query, 1),
                (request){.deny = {nearest.ids + nearest.offsets[query], hidden}});
}

static void require_targets(measurement m, const char *metric_text, bool own) {
    if (!is_full_size()) m.work.queries.rows = scaled(m.work.queries.rows, 20);
    build(&m, metric_text);
    if (m.work.hides_nearest)
        measure_with_nearest_hidden(&m);
    else
        measure(&m, m.work.queries, (request){.allow = m.work.allow});
    /* Beyond a filter like that, all the rows are about as near, so estimates rule out few. */
    REQUIRE(m.work.hides_nearest || m.fallbacks * 4 <= m.work.queries.rows,
            "%" PRId64 " queries gave up on the bit codes", m.fallbacks);
    for (int i = 0; i < K_COUNT; i++) {
        for (int j = 0; j < TARGET_COUNT; j++) {
            tally t = m.tallies[i][j];
            double got = fmin(t.found / t.wanted, t.shares / (double)t.queries),
                   least = own ? TARGETS[j].on_own_queries : TARGETS[j].on_others;
            if (!is_full_size()) least -= 3 * sqrt(least * (1 - least) / (double)t.queries);
            REQUIRE(got >= least, "k %" PRId64 ": asked for recall %g and got %g", KS[i],
                    TARGETS[j].asked, got);
        }
    }
}

/* A small run takes only the metric that suits the workload best. The one after that has rows wide
 * enough for codes of one bit. */
static void check_workload(workload_maker *make, gs_metric first) {
    for (int64_t i = 0; i < (is_full_size() ? COUNT_OF(METRICS) : 1); i++) {
        size_t mark = trial_mark();
        gs_metric metric = METRICS[(first + i) % COUNT_OF(METRICS)];
        int64_t dim = i == 1 ? 260 : 40;
        trial_note("%s, dim %" PRId64, gs_metric_name(metric), dim);
        measurement m = {.work = make(dim), .metric = metric, .compared = scaled(500, 1)};
        require_targets(m, NULL, make == own_queries);
        trial_release(mark);
    }
}

#define CHECK_WORKLOAD(name, metric)                                                               \
    CHECK_IVF(recall, on_##name) {                                                                 \
        check_workload(name, GS_METRIC_##metric);                                                  \
    }

CHECK_WORKLOAD(own_queries, L2)
CHECK_WORKLOAD(queries_off_the_rows, IP)
CHECK_WORKLOAD(titled_chunks, COSINE)
CHECK_WORKLOAD(means_of_rows, L2)
CHECK_WORKLOAD(noise_queries, L2)
CHECK_WORKLOAD(rows_added_twice, IP)
CHECK_WORKLOAD(rows_added_40_times, COSINE)
CHECK_WORKLOAD(near_copies, L2)
CHECK_WORKLOAD(weights_and_activations, IP)
CHECK_WORKLOAD(loose_rows_and_a_tight_cluster, COSINE)
CHECK_WORKLOAD(nearest_rows_hidden, COSINE)
CHECK_WORKLOAD(calibrated_on_own_rows, IP)
CHECK_WORKLOAD(calibrated_on_rows_added_twice, COSINE)
CHECK_WORKLOAD(radius_around_means, L2)
CHECK_WORKLOAD(newest_tenant, IP)
CHECK_WORKLOAD(newest_tenant_filtered, COSINE)

/* An expression has no bit codes, so its queries go by rounds of exact scans. */
CHECK_IVF(recall, on_rows_and_copies_under_an_expression) {
    workload_maker *const makers[] = {own_queries, means_of_rows, rows_added_40_times};
    for (int64_t i = 0; i < COUNT_OF(makers); i++) {
        trial_note("workload %" PRId64, i);
        measurement m = {.work = makers[i](16), .compared = i == 0 ? scaled(100, 1) : 0};
        m.work.queries.rows /= 3;
        require_targets(m, "l1", i == 0);
    }
}
