/* Finding a row by its id. */
#ifndef GS_INDEX_LISTS_ID_MAP_H
#define GS_INDEX_LISTS_ID_MAP_H

#include "index/lists/inverted_lists.h"

typedef struct gs_id_map gs_id_map;

/* Maps every row of the lists. Of rows that share an id, as in a damaged file, it keeps the first.
 */
GS_NODISCARD gs_status gs_id_map_create(const gs_inverted_lists *inverted, gs_id_map **out,
                                        gs_error *err);
void gs_id_map_free(gs_id_map *map);
int64_t gs_id_map_count(const gs_id_map *map);
size_t gs_id_map_bytes(const gs_id_map *map);

bool gs_id_map_find(const gs_id_map *map, const gs_inverted_lists *inverted, int64_t id,
                    gs_row_position *position);
/* The same for several ids, whose waits for memory then overlap. It writes the positions of those
 * that it finds, and returns their number. */
int64_t gs_id_map_find_all(const gs_id_map *map, const gs_inverted_lists *inverted,
                           const int64_t *ids, int64_t count, gs_row_position *positions);

/* A map never grows. When it lacks room for a change, or holds far too few rows, it is dropped, and
 * the next call that needs one makes another. */
bool gs_id_map_can_take(const gs_id_map *map, int64_t inserts, int64_t erasures);
/* serial is the row's number within its list: its segment's first, plus its row. */
void gs_id_map_insert(gs_id_map *map, int64_t id, int64_t list, int64_t serial);
void gs_id_map_erase(gs_id_map *map, int64_t id, int64_t list, int64_t serial);

#endif
