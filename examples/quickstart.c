/* Indexes four points and prints the two that are nearest to a query. */
#include <gsearch/gsearch.h>
#include <stdio.h>

int main(void) {
    float rows[4][2] = {{0, 0}, {1, 0}, {0, 2}, {3, 3}}, query[2] = {1, 1}, distances[2];
    int64_t ids[2];
    gs_index_options options = GS_INDEX_OPTIONS_INIT;
    options.dim = 2;
    gs_index *index = NULL;
    gs_error err;

    gs_status status = gs_index_create(&options, &index, &err);
    if (status == GS_OK)
        status = gs_index_add(index, gs_view_matrix(rows, GS_F32, 4, 2), NULL, &err);
    if (status == GS_OK)
        status = gs_index_search(index, gs_view_matrix(query, GS_F32, 1, 2), NULL,
                                 gs_view_matrix(distances, GS_F32, 1, 2),
                                 gs_view_matrix(ids, GS_I64, 1, 2), &err);
    gs_index_free(index);
    if (status != GS_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    for (int i = 0; i < 2; i++)
        printf("id %lld at squared distance %g\n", (long long)ids[i], distances[i]);
    return 0;
}
