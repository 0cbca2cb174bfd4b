/* What an index should hold. */
#include "model.h"

#include "base/arith.h"
#include <stdlib.h>
#include <string.h>

static int by_id(const void *a, const void *b) {
    int64_t left = ((const model_row *)a)->id, right = ((const model_row *)b)->id;
    return (left > right) - (left < right);
}

void model_release(model *m) {
    for (int64_t i = 0; i < m->count; i++)
        free(m->rows[i].values);
    free(m->rows);
}

const model_row *model_find(const model *m, int64_t id) {
    if (m->count == 0) return NULL;
    return bsearch(&(model_row){.id = id}, m->rows, (size_t)m->count, sizeof *m->rows, by_id);
}

void model_put(model *m, matrix rows, id_list ids) {
    model_remove(m, ids);
    model_row *grown = realloc(m->rows, (size_t)(m->count + rows.rows + 1) * sizeof *grown);
    REQUIRE(grown, "the test ran out of memory");
    m->rows = grown;
    size_t bytes = (size_t)m->dim * sizeof(float);
    for (int64_t i = 0; i < rows.rows; i++) {
        float *values = malloc(bytes);
        REQUIRE(values, "the test ran out of memory");
        m->rows[m->count++] =
            (model_row){ids.values[i], memcpy(values, matrix_row(rows, i), bytes)};
        m->largest_id = gs_max(m->largest_id, ids.values[i]);
    }
    qsort(m->rows, (size_t)m->count, sizeof *m->rows, by_id);
}

int64_t model_remove(model *m, id_list ids) {
    bool *gone = trial_alloc(m->count, sizeof *gone);
    for (int64_t i = 0; i < ids.count; i++) {
        const model_row *row = model_find(m, ids.values[i]);
        if (row) gone[row - m->rows] = true;
    }
    int64_t before = m->count;
    m->count = 0;
    for (int64_t i = 0; i < before; i++) {
        if (gone[i])
            free(m->rows[i].values);
        else
            m->rows[m->count++] = m->rows[i];
    }
    return before - m->count;
}

id_list model_ids(const model *m) {
    id_list ids = ids_counting(0, 0, m->count);
    for (int64_t i = 0; i < m->count; i++)
        ids.values[i] = m->rows[i].id;
    return ids;
}

matrix model_values(const model *m) {
    matrix all = matrix_zeros(m->count, m->dim);
    for (int64_t i = 0; i < m->count; i++)
        memcpy(matrix_row(all, i), m->rows[i].values, (size_t)m->dim * sizeof(float));
    return all;
}
