/* What an index should hold: a plain array of rows, in order of id. */
#ifndef GS_TESTS_MODEL_H
#define GS_TESTS_MODEL_H

#include "matrix.h"

typedef struct model_row {
    int64_t id;
    float *values; /* as stored */
} model_row;

typedef struct model {
    int64_t dim, count, largest_id;
    model_row *rows;
} model;

void model_release(model *m);
/* The row with this id, or NULL. */
const model_row *model_find(const model *m, int64_t id);
/* Adds rows, or replaces those whose id is present. */
void model_put(model *m, matrix rows, id_list ids);
/* Returns how many of the ids were present. */
int64_t model_remove(model *m, id_list ids);
id_list model_ids(const model *m);
matrix model_values(const model *m);

#endif
