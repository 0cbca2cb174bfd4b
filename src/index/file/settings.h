/* The content of an index file's first section. */
#ifndef GS_INDEX_FILE_SETTINGS_H
#define GS_INDEX_FILE_SETTINGS_H

#include "index/state.h"

typedef struct gs_file_settings {
    int64_t dim, rows;
    int64_t kind, metric, storage;
    uint64_t seed;
    int64_t fixed_lists;
    int64_t centroids; /* 0: untrained, with one list */
    gs_history history;
} gs_file_settings;
_Static_assert(sizeof(gs_file_settings) == 16 * sizeof(int64_t),
               "a change to the history is a change to the format");

#endif
