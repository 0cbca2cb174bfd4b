/* How far to probe for a recall. */
#ifndef GS_INDEX_CALIBRATION_H
#define GS_INDEX_CALIBRATION_H

#include <gsearch/index.h>

/* Raise it with any change to the struct or its meaning. A loader that meets another version
 * calibrates afresh. */
#define GS_CALIBRATION_VERSION 1

#define GS_CALIBRATION_KS 48
#define GS_CALIBRATION_RECALLS 16
/* The most queries that an index keeps from gs_index_calibrate. */
#define GS_CALIBRATION_QUERIES 2048

/* Nothing but floats, so a file can hold it as an array. No content can make a search fault. All
 * zeros means "not calibrated", and every list is then probed. */
typedef struct gs_calibration {
    float gap_weight;
    float limits[GS_CALIBRATION_KS][GS_CALIBRATION_RECALLS];
} gs_calibration;

#endif
