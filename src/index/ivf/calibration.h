/* What gs_index_calibrate has learnt: how much sooner the caller's queries may stop probing. */
#ifndef GS_INDEX_IVF_CALIBRATION_H
#define GS_INDEX_IVF_CALIBRATION_H

#include <stdbool.h>
#include <stdint.h>

/* Raise it with any change to the struct or to the rule of backend/stopping.h. A loader that meets
 * another version calibrates afresh. */
#define GS_CALIBRATION_VERSION 5
/* The most queries that an index keeps from gs_index_calibrate. */
#define GS_CALIBRATION_QUERIES 2048
/* It is measured at three values each of k and of the recall. */
#define GS_CALIBRATION_POINTS 3
#define GS_MOST_EASE 7

/* An ease of e lets a query expect the root of 2^e times as many misses. All zeros is no
 * calibration. A file holds it as it is, and no content can make a search fault. */
typedef struct gs_calibration {
    uint8_t ease[GS_CALIBRATION_POINTS][GS_CALIBRATION_POINTS];
} gs_calibration;

static inline int64_t gs_calibration_k(int point) {
    return (int64_t[]){1, 10, 100}[point];
}

static inline double gs_calibration_recall(int point) {
    return (double[]){0.9, 0.95, 0.99}[point];
}

/* Between the points it is the least of those around, and past them it is 0. */
static inline int gs_calibration_ease(const gs_calibration *calibration, int64_t k, double recall) {
    enum { LAST = GS_CALIBRATION_POINTS - 1 };
    if (k < 1 || k > gs_calibration_k(LAST) || recall > gs_calibration_recall(LAST)) return 0;
    int ease = GS_MOST_EASE;
    for (int i = 0; i <= LAST; i++) {
        for (int j = 0; j <= LAST; j++) {
            bool beside = (i == 0 || k > gs_calibration_k(i - 1)) &&
                          (i == LAST || k < gs_calibration_k(i + 1)) &&
                          (j == 0 || recall > gs_calibration_recall(j - 1)) &&
                          (j == LAST || recall < gs_calibration_recall(j + 1));
            if (beside && calibration->ease[i][j] < ease) ease = calibration->ease[i][j];
        }
    }
    return ease;
}

#endif
