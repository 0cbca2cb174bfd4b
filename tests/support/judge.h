/* Judging a search by brute force over the model. */
#ifndef GS_TESTS_JUDGE_H
#define GS_TESTS_JUDGE_H

#include "query.h"

/* Requires, for each query, that:
 * - every hit passes the filters and the radius, and has the reference distance to the bit, which
 *   is within rounding of the double-precision value;
 * - hits are in order of (distance, id), and number min(k, matching rows) unless nprobe is strict;
 * - no better row was left out of a list that was probed. Those are all lists for an exact search,
 *   and otherwise each list with a hit and the nprobe nearest. */
void judge(const subject *s, matrix queries, request how, answer found);

#endif
