/* One query's hunt for its best rows: from the screen's survivors to exact hits.
 *
 * A survivor is not scored at once, since its row is cold and a later hit will often rule it out.
 * It waits with its bound. From time to time the most promising few are scored, which tightens the
 * limit, and the rest only at the end. */
#ifndef GS_CPU_HUNT_H
#define GS_CPU_HUNT_H

#include "cpu/best.h"
#include "cpu/range.h"
#include "cpu/stretch.h"

typedef struct gs_hunt {
    _Alignas(64) gs_screen_query screen;
    int64_t screened, next_review; /* rows so far, and the count at which to score the best few */
    int32_t waiting, fresh;        /* survivors, and those that came since the last review */
    gs_limit limit;
    float *scores, *slacks; /* of the survivors */
    gs_slot *slots;
    gs_best best; /* k is 0 in a range search */
    float worst;  /* no larger key is wanted */
    float norm;   /* of the query, for cosine */
    int64_t scored, number;
    int32_t next_due; /* in a round: the next survivor to look at */
    float due_floor;  /* in a round: lower scores go on waiting */
    const float *query;
    gs_bound bound;
} gs_hunt;

/* What one worker's hunts share. */
typedef struct gs_hunter {
    gs_scored scored;
    gs_encoder encoder;
    int64_t capacity;    /* survivors that can wait in each hunt: a multiple of 16 */
    int64_t review_size; /* fresh survivors that are worth a review */
    int32_t *picked;     /* [max(capacity, GS_SCREEN_ROWS) + 16] */
    gs_range *range;     /* NULL unless this is a range search */
    int worker;
} gs_hunter;

/* Starts a hunt whose query, best and buffers are set. */
void gs_hunt_start(gs_hunter *hunter, gs_hunt *hunt);
/* Gives it the bound of its first screen, or of another. Survivors of the old one are scored. */
void gs_hunt_set_bound(gs_hunter *hunter, gs_hunt *hunt, gs_bound bound);

/* A key that k of the rows so far reach, or infinity. It scores only the most promising. */
float gs_hunt_estimate(gs_hunter *hunter, gs_hunt *hunt);
/* Forgets every hit and survivor, and hunts for k hits with keys of at most worst. */
void gs_hunt_restart(gs_hunt *hunt, int64_t k, float worst);

/* Takes a screen's survivors in a block. */
void gs_hunt_take(gs_hunter *hunter, gs_hunt *hunt, gs_stretch block, const gs_screened *screened);
/* Scores every row of a block, with no screen. */
void gs_hunt_take_all(gs_hunter *hunter, gs_hunt *hunt, gs_stretch block);
/* Scores the survivors that still wait. */
void gs_hunt_settle(gs_hunter *hunter, gs_hunt *hunt);

/* A round scores about wanted of the most promising survivors, as the caller walks the rows in the
 * order that they were screened. Many hunts can so share each trip to memory. */
void gs_hunt_begin_round(gs_hunter *hunter, gs_hunt *hunt, int64_t wanted);
void gs_hunt_advance_round(gs_hunter *hunter, gs_hunt *hunt, gs_stretch block);
void gs_hunt_end_round(gs_hunter *hunter, gs_hunt *hunt);

#endif
