/* Mini-batch k-means that grows its clusters by splitting.
 *
 * Each step gives the next few rows of the sample to their nearest centroids, and moves each
 * cluster's mean towards its new rows. It starts with one cluster, and between steps it splits the
 * largest until there are k. So the early steps are cheap, and the clusters come out even in size,
 * which is what lets a search scan few rows.
 *
 * Rows are assigned by the exact scan, and each mean is moved by one thread, in row order. So the
 * result has the same bits for any thread count, tier and device.
 *
 * If the sample is on a card, so are the means. The host then only chooses which clusters to split,
 * and the card splits them at the start of its next step. */
#include "index/ivf/minibatch.h"

#include "backend/build.h"
#include "base/alloc.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "base/sort.h"
#include "codec/encode.h"
#include "device/devices.h"
#include "index/arguments.h"
#include "index/ivf/assignment.h"
#include "view/view.h"
#include <math.h>
#include <string.h>

/* To measure these again, vary each and compare the build time and the rows scanned at equal recall
 * with `gsearch bench --kind ivf`, over several seeds. */
#define BATCH_ROWS_A_CLUSTER 12
#define LEAST_BATCH_ROWS 128
/* The steps with all k clusters. A small sample has little more to teach after a few passes. */
#define MOST_FULL_STEPS 16
#define LEAST_FULL_STEPS 8
#define MOST_PASSES 3
#define SETTLING_STEPS 4 /* the last steps, in which no cluster is split */
/* A step keeps at least this share of the weight of earlier rows. With all k clusters, the n-th
 * step keeps 1 - FORGETTING / n, so the means move freely at first and average many rows at last.
 */
#define LEAST_DECAY 0.25f
#define FORGETTING 2.5f
/* The lightest cluster is given up to split one that has this many times the mean weight, which
 * maintenance would soon split at greater cost, or this many times its own. Lower ratios would cost
 * small, distant clusters their lists. */
#define MOST_OVER_MEAN 2
#define MOST_OVER_LIGHTEST 64

#define CLUSTERS_A_TASK 8

typedef struct trainer {
    const gs_work *work;
    const gs_minibatch_job *job;
    gs_row_format format;
    int threads;
    int64_t count;           /* clusters so far */
    gs_means means;          /* on the host; the centroids are the job's */
    float *weights;          /* [k]: the rows behind each mean, the older ones counting less */
    float *scatters;         /* [k]: the sum of those rows' distances from the centroid */
    gs_centroids *centroids; /* as the last step scanned them */
    gs_view batch;           /* this step's rows */
    int64_t batch_end;       /* where they end in the sample */
    float decay;             /* the share of each weight that this step keeps */
    gs_assignment assignment;
    gs_pair *order; /* [k] */
    float *sums;    /* [threads, dim] */

    /* Only if the sample is on a card. */
    const gs_build_ops *card;
    gs_means card_means;   /* its two arrays are one allocation */
    gs_mean_split *splits; /* [k]: those chosen since the last step */
    int64_t split_count;
    int64_t *partners; /* [k], as gs_minibatch_step has them */
} trainer;

/* Its address, which may be on a card. */
static const float *member(const trainer *t, int64_t at) {
    return (const float *)t->batch.data + t->assignment.members[at] * t->format.dim;
}

static float gap_of(const trainer *t, int64_t at) {
    const float *row = member(t, at);
    float length =
        t->means.spherical ? sqrtf(gs_kernels_get().distance->dot(row, row, t->format.dim)) : 0;
    return gs_means_gap(t->means, t->assignment.distances[t->assignment.members[at]], length);
}

/* Summing the rows' differences from the mean keeps f32 precise far from the origin. */
static void move_mean(const trainer *t, int64_t cluster, float *restrict sums) {
    const gs_kernels kernels = gs_kernels_get();
    int64_t first = t->assignment.starts[cluster], end = t->assignment.starts[cluster + 1];
    int64_t dim = t->format.dim;
    if (first == end) return;
    float *restrict mean = t->means.values + cluster * dim;
    memset(sums, 0, (size_t)dim * sizeof *sums);
    for (int64_t at = first; at < end; at++) {
        const float *restrict row = member(t, at);
        for (int64_t d = 0; at + 2 < t->assignment.starts[t->count] && d < gs_min(dim, 128);
             d += 16)
            gs_prefetch(member(t, at + 2) + d);
        t->scatters[cluster] += gap_of(t, at);
        float factor = gs_unit_factor(&kernels, t->format, row);
        for (int64_t d = 0; d < dim; d++)
            sums[d] += row[d] * factor - mean[d];
    }
    float rate = 1 / t->weights[cluster];
    for (int64_t d = 0; d < dim; d++)
        mean[d] += sums[d] * rate;
    gs_means_place(t->means, cluster);
}

static void move_means(void *user, int64_t task, int worker) {
    const trainer *t = user;
    int64_t first = task * CLUSTERS_A_TASK;
    for (int64_t c = first; c < gs_min(first + CLUSTERS_A_TASK, t->count); c++)
        move_mean(t, c, t->sums + worker * t->format.dim);
}

/* The first half of a step, as gs_kmeans_step.assign. */
static gs_status assign(void *user, const gs_call *call, gs_error *err) {
    trainer *t = user;
    gs_work work = *t->work;
    work.call = *call;
    gs_status status = gs_assignment_run(&t->assignment, &work, t->centroids, t->batch, err);
    const int64_t *starts = t->assignment.starts;
    for (int64_t c = 0; status == GS_OK && c < t->count; c++) {
        t->weights[c] = t->weights[c] * t->decay + (float)(starts[c + 1] - starts[c]);
        t->scatters[c] *= t->decay;
    }
    return status;
}

static gs_status create_centroids(trainer *t, gs_view values, gs_error *err) {
    const gs_call *call = &t->work->call;
    gs_centroids_free(call->context, t->centroids);
    t->centroids = NULL;
    return gs_centroids_create(call, t->means.spherical ? GS_METRIC_IP : GS_METRIC_L2, values,
                               &t->centroids, err);
}

static gs_status learn_on_host(trainer *t, gs_error *err) {
    const gs_call *call = &t->work->call;
    gs_view values = gs_view_rows(t->job->centroids, 0, t->count);
    gs_status status = t->centroids && t->centroids->count == t->count
                           ? gs_centroids_write(call, t->centroids, values, err)
                           : create_centroids(t, values, err);
    if (status == GS_OK) status = assign(t, call, err);
    if (status == GS_OK)
        gs_pool_run(t->threads, gs_ceil_div(t->count, CLUSTERS_A_TASK), move_means, t);
    return status;
}

static gs_status learn_on_card(trainer *t, bool may_split, gs_error *err) {
    gs_centroids_use(t->centroids, t->count);
    gs_minibatch_step job = {.step = {t->batch, t->centroids->segment, t->count, assign, t,
                                      t->assignment.members, t->assignment.starts},
                             .means = t->card_means,
                             .unit_rows = gs_metric_type_of(t->format.metric)->unit_rows,
                             .splits = t->splits,
                             .split_count = t->split_count,
                             .distances = t->assignment.distances,
                             .weights = t->weights,
                             .scatters = t->scatters,
                             .partners = may_split ? t->partners : NULL};
    t->split_count = 0;
    return t->card->minibatch_step(&t->work->call, &job, err);
}

/* The place among the members of a cluster's first row that can be parted from its very first. */
static int64_t partner_of(const trainer *t, int64_t cluster) {
    if (t->card) return t->partners[cluster];
    int64_t first = t->assignment.starts[cluster], other = first + 1;
    while (other < t->assignment.starts[cluster + 1] &&
           !gs_means_can_part(t->means, member(t, first), member(t, other)))
        other++;
    return other;
}

/* Makes one half of a cluster the cluster twin. Returns false if the batch gave it only copies of
 * one row. */
static bool split(trainer *t, int64_t cluster, int64_t twin) {
    int64_t partner = partner_of(t, cluster);
    if (partner >= t->assignment.starts[cluster + 1]) return false;
    gs_mean_split cut = {cluster, twin, member(t, t->assignment.starts[cluster]),
                         member(t, partner)};
    if (t->card)
        t->splits[t->split_count++] = cut;
    else
        gs_means_split(t->means, cut);
    t->weights[twin] = t->weights[cluster] /= 2;
    t->scatters[twin] = t->scatters[cluster] /= 2;
    return true;
}

static gs_status sort_clusters(const trainer *t, const float *keys, gs_error *err) {
    for (int64_t c = 0; c < t->count; c++)
        t->order[c] = (gs_pair){gs_float_bits(keys[c]), c};
    return gs_pairs_sort(t->order, t->count, err);
}

/* Splits the clusters with the most scatter. Going by rows alone would cut up dense regions and
 * leave small groups lumped together, and squared distances would spend lists on outliers. */
static gs_status add_clusters(trainer *t, int64_t wanted, gs_error *err) {
    gs_status status = sort_clusters(t, t->scatters, err);
    for (int64_t at = t->count - 1; status == GS_OK && at >= 0 && t->count < wanted; at--)
        t->count += split(t, t->order[at].value, t->count);
    return status;
}

static gs_status rebalance(trainer *t, gs_error *err) {
    double total = 0;
    for (int64_t c = 0; c < t->count; c++)
        total += t->weights[c];
    gs_status status = sort_clusters(t, t->weights, err);
    for (int64_t low = 0, high = t->count - 1; status == GS_OK && low < high; high--) {
        int64_t light = t->order[low].value, heavy = t->order[high].value;
        if (t->weights[heavy] > MOST_OVER_MEAN * total / (double)t->count ||
            t->weights[heavy] > MOST_OVER_LIGHTEST * t->weights[light])
            low += split(t, heavy, light);
    }
    return status;
}

/* The clusters that a step should have. Steps count from the first with all k, and each before
 * that has three quarters as many as the next. */
static int64_t clusters_at(const trainer *t, int step) {
    int64_t clusters = t->job->centroids.shape[0];
    for (; step < 0; step++)
        clusters = clusters * 3 / 4;
    return clusters;
}

static int64_t batch_rows_at(const trainer *t, int step) {
    return gs_min(gs_max(BATCH_ROWS_A_CLUSTER * clusters_at(t, step), LEAST_BATCH_ROWS),
                  t->job->sample.shape[0]);
}

/* The batches go round the sample. The last of a pass overlaps the one before, to be as large. */
static gs_status take_step(trainer *t, int step, bool may_split, gs_error *err) {
    int64_t rows = batch_rows_at(t, step), sample_rows = t->job->sample.shape[0];
    t->batch_end = gs_min(t->batch_end % sample_rows + rows, sample_rows);
    t->decay = step < 0 ? LEAST_DECAY : fmaxf(1 - FORGETTING / (float)(step + 1), LEAST_DECAY);
    t->batch = gs_view_rows(t->job->sample, t->batch_end - rows, rows);
    return t->card ? learn_on_card(t, may_split, err) : learn_on_host(t, err);
}

/* Splits clusters until there are k, and lets them move. It stops before step end, or sooner if a
 * full batch leaves nothing to split. */
static gs_status grow(trainer *t, int first, int end, gs_error *err) {
    for (int step = first; step < end; step++) {
        int64_t before = t->count, wanted = clusters_at(t, step + 1);
        gs_status status = take_step(t, step, true, err);
        if (status == GS_OK)
            status = before < wanted ? add_clusters(t, wanted, err) : rebalance(t, err);
        if (status != GS_OK) return status;
        if (step >= 0 && t->count == before && before < wanted) break;
    }
    return GS_OK;
}

static gs_status settle(trainer *t, int first, gs_error *err) {
    int64_t *sizes = t->job->sizes, *starts = t->assignment.starts;
    if (sizes) memset(sizes, 0, (size_t)t->count * sizeof *sizes);
    for (int step = first; step < first + SETTLING_STEPS; step++) {
        gs_status status = take_step(t, step, false, err);
        if (status != GS_OK) return status;
        for (int64_t c = 0; sizes && c < t->count; c++)
            sizes[c] += starts[c + 1] - starts[c];
    }
    for (int64_t c = 0; sizes && c < t->count; c++)
        sizes[c] = sizes[c] * t->job->sample.shape[0] / (SETTLING_STEPS * batch_rows_at(t, 0));
    return GS_OK;
}

/* With no weight yet, the first step replaces this mean whole. */
static void start_on_host(const trainer *t) {
    memset(t->means.values, 0, (size_t)t->format.dim * sizeof *t->means.values);
    gs_means_place(t->means, 0);
}

/* The first rows of one of the card's arrays. */
static gs_view card_rows(const trainer *t, float *values, int64_t count) {
    return gs_view_on(gs_view_matrix(values, GS_F32, count, t->format.dim), t->job->sample.device);
}

/* New centroids cost several waits, so they are created only once, with room for all k. Rows of the
 * sample stand in for them while the codec is fitted. */
static gs_status start_on_card(trainer *t, gs_error *err) {
    const gs_call *call = &t->work->call;
    int64_t k = t->job->centroids.shape[0], dim = t->format.dim;
    t->splits = gs_alloc(k, sizeof *t->splits);
    t->partners = gs_alloc(k, sizeof *t->partners);
    if (!t->splits || !t->partners) return gs_fail_nomem(err, "k-means");
    gs_view means = gs_view_matrix(t->means.values, GS_F32, k, dim);
    gs_status status = gs_call_copy(call, gs_view_rows(t->job->sample, 0, k), means, err);
    for (int64_t c = 0; status == GS_OK && c < k; c++)
        gs_means_place(t->means, c);
    if (status == GS_OK) status = create_centroids(t, t->job->centroids, err);
    void *memory = NULL;
    if (status == GS_OK)
        status = call->context->backend->alloc(call->context, (size_t)(2 * k * dim) * sizeof(float),
                                               &memory, err);
    if (status != GS_OK) return status;

    t->card_means = (gs_means){dim, t->means.spherical, memory, (float *)memory + k * dim};
    start_on_host(t);
    status = gs_call_copy(call, gs_view_rows(means, 0, 1), card_rows(t, memory, 1), err);
    if (status != GS_OK) return status;
    return gs_call_copy(call, gs_view_rows(t->job->centroids, 0, 1),
                        card_rows(t, t->card_means.centroids, 1), err);
}

static gs_status train(trainer *t, gs_error *err) {
    int64_t steps = MOST_PASSES * t->job->sample.shape[0] / batch_rows_at(t, 0);
    int first = 0, end = (int)gs_clamp(steps, LEAST_FULL_STEPS, MOST_FULL_STEPS);
    while (clusters_at(t, first) > 1)
        first--;
    for (int step = first; step < end; step++)
        t->assignment.total += batch_rows_at(t, step);
    gs_status status = GS_OK;
    if (t->card)
        status = start_on_card(t, err);
    else
        start_on_host(t);
    if (status == GS_OK) status = grow(t, first, end - SETTLING_STEPS, err);
    if (status == GS_OK) status = settle(t, end - SETTLING_STEPS, err);
    if (status != GS_OK || !t->card) return status;
    return gs_call_copy(&t->work->call, card_rows(t, t->card_means.centroids, t->count),
                        gs_view_rows(t->job->centroids, 0, t->count), err);
}

gs_status gs_minibatch_run(const gs_work *work, const gs_minibatch_job *job, int64_t *found,
                           gs_error *err) {
    gs_context *context = work->call.context;
    int64_t k = job->centroids.shape[0], dim = job->centroids.shape[1];
    trainer t = {.work = work,
                 .job = job,
                 .format = {.dim = dim, .metric = job->metric, .storage = GS_F32},
                 .threads = (int)gs_min(work->call.threads, gs_ceil_div(k, CLUSTERS_A_TASK)),
                 .count = 1,
                 .means = {dim, gs_metric_type_of(job->metric)->largest_is_best,
                           gs_alloc(k * dim, sizeof(float)), job->centroids.data},
                 .card = job->sample.device.type == GS_DEVICE_CPU ? NULL : context->backend->build};
    t.weights = gs_alloc_zeroed(k, sizeof *t.weights);
    t.scatters = gs_alloc_zeroed(k, sizeof *t.scatters);
    t.order = gs_alloc(k, sizeof *t.order);
    t.sums = gs_alloc_aligned(t.threads * dim, sizeof *t.sums);
    gs_status status = t.means.values && t.weights && t.scatters && t.order && t.sums
                           ? gs_assignment_reserve(&t.assignment, batch_rows_at(&t, 0), k, err)
                           : gs_fail_nomem(err, "k-means");
    if (status == GS_OK) status = train(&t, err);
    *found = t.count;
    gs_centroids_free(context, t.centroids);
    context->backend->release(context, t.card_means.values);
    gs_assignment_release(&t.assignment);
    gs_free(t.means.values);
    gs_free(t.weights);
    gs_free(t.scatters);
    gs_free(t.order);
    gs_free(t.sums);
    gs_free(t.splits);
    gs_free(t.partners);
    return status;
}
