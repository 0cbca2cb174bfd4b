/* Random index options and searches, for the checks that sample the whole space. */
#ifndef GS_TESTS_GENERATE_H
#define GS_TESTS_GENERATE_H

#include "check.h"

/* From 1 to highest, with small values as likely as large ones. */
int64_t random_size(int64_t highest);
/* The allocation to fail after the n-th: the next one, or below scale 1 some way on. */
int64_t next_allocation(int64_t n);
gs_index_options random_options(gs_kind kind, int64_t dim);
/* Ids of which about one in share is in the index, with some that are not. */
id_list random_ids(const subject *s, int64_t share);
/* Searches for a copy of the queries with a random k or radius, probing, filters and views. */
void search_at_random(const subject *s, matrix queries);

#endif
