/* Lloyd's k-means over a sample.
 *
 * Rows are assigned by the exact scan, and each mean is summed by one thread, in row order and in
 * double. So the result has the same bits for any thread count and device. A sample on a card is
 * summed there, in the same order. */
#include "index/ivf/lloyd.h"

#include "backend/build.h"
#include "base/alloc.h"
#include "base/arith.h"
#include "base/pool.h"
#include "base/prefetch.h"
#include "base/random.h"
#include "codec/metric.h"
#include "index/arguments.h"
#include "index/ivf/assignment.h"
#include "tensor/call.h"
#include "view/view.h"
#include <math.h>
#include <string.h>

typedef struct lloyd {
    const gs_work *work;
    const gs_lloyd_job *job;
    int64_t rows, dim, k;
    bool spherical;
    int threads;
    uint64_t random;
    const gs_build_ops *card; /* NULL if the sample is on the host */
    float *centroids;
    gs_centroids *scanned; /* the centroids, as the scan takes them */
    gs_assignment assignment;
    bool is_first, settled; /* of the iteration in hand: settled means that it changes nothing */
    int64_t *refills;       /* [k]: the row that an empty cluster moves onto, or -1 */
    int64_t *previous;      /* [rows]: the nearest centroids of the iteration before */
    double *sums;           /* [threads, dim] */
} lloyd;

/* Scales rows to unit length. A zero row has no direction, and gets the first axis. */
static gs_status normalise(const lloyd *l, gs_view rows, gs_error *err) {
    int64_t count = rows.shape[0];
    double *norms = gs_alloc(count, sizeof *norms);
    if (!norms) return gs_fail_nomem(err, "k-means");
    const gs_call *call = &l->work->call;
    gs_view column = gs_view_matrix(norms, GS_F64, count, 1);
    gs_op_request squares = {.op = GS_OP_SQUARE, .inputs = {rows}, .c = column, .alpha = 1};
    gs_op_request divide = {.op = GS_OP_QUOTIENT, .inputs = {rows, column}, .c = rows, .alpha = 1};
    gs_status status = gs_call_apply(call, squares, err);
    for (int64_t i = 0; status == GS_OK && i < count; i++) {
        if (norms[i] == 0) norms[i] = ((float *)rows.data)[i * l->dim] = 1;
        norms[i] = sqrt(norms[i]);
    }
    if (status == GS_OK) status = gs_call_apply(call, divide, err);
    gs_free(norms);
    return status;
}

/* rows is on the host. */
static void place_on_row(const lloyd *l, int64_t cluster, gs_view rows, int64_t row) {
    memcpy(l->centroids + cluster * l->dim, (const float *)rows.data + row * l->dim,
           (size_t)l->dim * sizeof(float));
}

/* Draws a row with a chance in proportion to its weight. totals are the running sums. */
static int64_t draw_weighted(lloyd *l, const double *totals, int64_t rows) {
    if (totals[rows - 1] == 0) return gs_random_below(&l->random, rows);
    double point = gs_random_unit(&l->random) * totals[rows - 1];
    int64_t low = 0, high = rows - 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (totals[middle] > point)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* k-means++ over the first rows of the sample, but once there are many centroids it draws several
 * between two scans. */
static gs_status seed_spread(lloyd *l, gs_error *err) {
    const gs_call *call = &l->work->call;
    int64_t rows = gs_min(l->rows, gs_max(8 * l->k, 4096));
    gs_view head = gs_view_rows(l->job->sample, 0, rows), on_host = head;
    gs_tensor *copy = NULL;
    gs_centroids *fresh = NULL;
    double *totals = gs_alloc(rows, sizeof *totals);
    float *least = gs_alloc(rows, sizeof *least);
    gs_status status = totals && least
                           ? gs_call_bring(call, (gs_device){0}, GS_F32, &on_host, &copy, err)
                           : gs_fail_nomem(err, "k-means");
    /* Any rows will do to fit the codec, and there is room for the largest draw. */
    if (status == GS_OK)
        status = gs_centroids_create(call, GS_METRIC_L2, gs_view_rows(on_host, 0, l->k / 8 + 1),
                                     &fresh, err);
    if (status == GS_OK) place_on_row(l, 0, on_host, 0);
    for (int64_t scanned = 0, chosen = 1; status == GS_OK && chosen < l->k;) {
        status = gs_centroids_write(
            call, fresh, gs_view_rows(l->job->centroids, scanned, chosen - scanned), err);
        if (status == GS_OK)
            status = gs_centroids_rank(call, fresh, head, 1, l->assignment.distances,
                                       l->assignment.nearest, err);
        if (status != GS_OK) break;
        double total = 0;
        for (int64_t i = 0; i < rows; i++) {
            if (scanned == 0 || l->assignment.distances[i] < least[i])
                least[i] = l->assignment.distances[i];
            totals[i] = total += least[i];
        }
        scanned = chosen;
        for (int64_t end = gs_min(chosen + gs_max(chosen / 8, 1), l->k); chosen < end; chosen++)
            place_on_row(l, chosen, on_host, draw_weighted(l, totals, rows));
        status = gs_progress_step(l->work->progress, "seed", chosen, l->k, err);
    }
    gs_centroids_free(call->context, fresh);
    gs_tensor_discard(copy);
    gs_free(totals);
    gs_free(least);
    return status;
}

static void take_mean(void *user, int64_t cluster, int worker) {
    const lloyd *l = user;
    int64_t first = l->assignment.starts[cluster], end = l->assignment.starts[cluster + 1],
            dim = l->dim;
    if (l->refills[cluster] >= 0) place_on_row(l, cluster, l->job->sample, l->refills[cluster]);
    if (first == end) return;
    const float *sample = l->job->sample.data;
    double *restrict sums = l->sums + worker * dim;
    memset(sums, 0, (size_t)dim * sizeof *sums);
    for (int64_t m = first; m < end; m++) {
        const float *restrict row = sample + l->assignment.members[m] * dim;
        for (int64_t d = 0; m + 2 < end && d < gs_min(dim, 128); d += 16)
            gs_prefetch(sample + l->assignment.members[m + 2] * dim + d);
        for (int64_t d = 0; d < dim; d++)
            sums[d] += row[d];
    }
    float *centroid = l->centroids + cluster * dim;
    for (int64_t d = 0; d < dim; d++)
        centroid[d] = (float)(sums[d] / (double)(end - first));
}

/* Each empty cluster is to move onto a row of another, and so most often into a large one. A row
 * that already is its centroid would leave it empty. Returns whether any will move. */
static bool choose_refills(lloyd *l) {
    bool moves = false;
    for (int64_t c = 0; c < l->k; c++) {
        l->refills[c] = -1;
        for (int tries = 0; l->assignment.starts[c] == l->assignment.starts[c + 1] && tries < 32;
             tries++) {
            int64_t row = gs_random_below(&l->random, l->rows);
            if (!l->spherical && l->assignment.distances[row] == 0) continue;
            l->refills[c] = row;
            moves = true;
            break;
        }
    }
    return moves;
}

/* The first half of an iteration, as gs_kmeans_step.assign. */
static gs_status assign(void *user, const gs_call *call, gs_error *err) {
    lloyd *l = user;
    gs_work work = *l->work;
    work.call = *call;
    gs_status status = gs_assignment_run(&l->assignment, &work, l->scanned, l->job->sample, err);
    if (status != GS_OK) return status;
    size_t bytes = (size_t)l->rows * sizeof *l->assignment.nearest;
    l->settled = !l->is_first && memcmp(l->assignment.nearest, l->previous, bytes) == 0;
    memcpy(l->previous, l->assignment.nearest, bytes);
    if (choose_refills(l)) l->settled = false;
    return GS_OK;
}

static gs_status step_on_host(lloyd *l, gs_error *err) {
    const gs_call *call = &l->work->call;
    gs_status status =
        l->is_first ? GS_OK : gs_centroids_write(call, l->scanned, l->job->centroids, err);
    if (status == GS_OK) status = assign(l, call, err);
    if (status == GS_OK) gs_pool_run(l->threads, l->k, take_mean, l);
    return status;
}

static gs_status step_on_card(lloyd *l, gs_error *err) {
    if (!l->is_first) gs_centroids_use(l->scanned, l->k);
    gs_lloyd_step job = {{l->job->sample, l->scanned->segment, l->k, assign, l,
                          l->assignment.members, l->assignment.starts},
                         l->centroids,
                         l->refills};
    return l->card->lloyd_step(&l->work->call, &job, err);
}

static double objective(const lloyd *l) {
    double sum = 0;
    for (int64_t i = 0; i < l->rows; i++)
        sum += l->assignment.distances[i];
    return sum;
}

static gs_status iterate(lloyd *l, gs_error *err) {
    const gs_lloyd_job *job = l->job;
    const gs_call *call = &l->work->call;
    gs_status status = gs_centroids_create(call, l->spherical ? GS_METRIC_IP : GS_METRIC_L2,
                                           job->centroids, &l->scanned, err);
    l->assignment.total = job->iterations * l->rows;
    for (int i = 0; status == GS_OK && i < job->iterations; i++) {
        if (!l->settled) {
            l->is_first = i == 0;
            status = l->card ? step_on_card(l, err) : step_on_host(l, err);
            if (status != GS_OK) break;
            if (l->spherical) status = normalise(l, job->centroids, err);
        }
        job->objectives[i] = objective(l);
    }
    gs_centroids_free(call->context, l->scanned);
    return status;
}

static gs_status seed_and_iterate(lloyd *l, gs_error *err) {
    const gs_lloyd_job *job = l->job;
    gs_status status = GS_OK;
    if (gs_metric_type_of(job->metric)->unit_rows)
        status = l->card ? l->card->normalise(&l->work->call, job->sample, err)
                         : normalise(l, job->sample, err);
    if (status == GS_OK && !job->has_initial) status = seed_spread(l, err);
    if (status == GS_OK && l->spherical) status = normalise(l, job->centroids, err);
    return status == GS_OK ? iterate(l, err) : status;
}

gs_status gs_lloyd_run(const gs_work *work, const gs_lloyd_job *job, gs_error *err) {
    lloyd l = {.work = work,
               .job = job,
               .rows = job->sample.shape[0],
               .dim = job->sample.shape[1],
               .k = job->centroids.shape[0],
               .spherical = gs_metric_type_of(job->metric)->largest_is_best,
               .random = job->seed,
               .centroids = job->centroids.data};
    l.threads = (int)gs_min(work->call.threads, l.k);
    if (job->sample.device.type != GS_DEVICE_CPU) l.card = work->call.context->backend->build;
    l.previous = gs_alloc(l.rows, sizeof *l.previous);
    l.refills = gs_alloc(l.k, sizeof *l.refills);
    l.sums = gs_alloc_aligned(l.threads * l.dim, sizeof *l.sums);
    gs_status status = l.previous && l.refills && l.sums
                           ? gs_assignment_reserve(&l.assignment, l.rows, l.k, err)
                           : gs_fail_nomem(err, "k-means");
    if (status == GS_OK) status = seed_and_iterate(&l, err);
    gs_assignment_release(&l.assignment);
    gs_free(l.previous);
    gs_free(l.refills);
    gs_free(l.sums);
    return status;
}
