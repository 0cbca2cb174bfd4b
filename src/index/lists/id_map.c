/* Finding a row by its id: a hash table with linear probing.
 *
 * An entry is 9 bytes: the row's address, and a byte of its hash that spares most wrong entries a
 * look. The id itself is read from the row's segment. */
#include "index/lists/id_map.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include <string.h>

#define SERIAL_BITS 40
#define PREFETCH_AHEAD 16

enum { EMPTY, ERASED, FIRST_TAG };

struct gs_id_map {
    int64_t capacity, count;
    int64_t used; /* entries that are not EMPTY */
    uint8_t *tags;
    uint64_t addresses[];
};

static uint8_t tag_of(uint64_t hash) {
    return (uint8_t)(FIRST_TAG + (hash & 0xffff) % (256 - FIRST_TAG));
}

static uint64_t address_of(int64_t list, int64_t serial) {
    return (uint64_t)list << SERIAL_BITS | (uint64_t)serial;
}

static gs_row_position position_of(const gs_inverted_lists *inverted, uint64_t address) {
    int64_t serial = (int64_t)(address & ((UINT64_C(1) << SERIAL_BITS) - 1));
    const gs_list *list = &inverted->lists[address >> SERIAL_BITS];
    int64_t low = 0, high = list->count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(list->tallies[middle].first <= serial ? &low : &high) = middle;
    }
    return (gs_row_position){(int32_t)(address >> SERIAL_BITS), (int32_t)low,
                             serial - list->tallies[low].first};
}

bool gs_id_map_find(const gs_id_map *map, const gs_inverted_lists *inverted, int64_t id,
                    gs_row_position *position) {
    uint64_t hash = gs_hash_id(map, id);
    uint8_t tag = tag_of(hash);
    for (int64_t at = gs_hash_home(hash, map->capacity); map->tags[at] != EMPTY;
         at = gs_hash_next(at, map->capacity)) {
        if (map->tags[at] != tag) continue;
        *position = position_of(inverted, map->addresses[at]);
        if (gs_inverted_lists_ref(inverted, *position).segment->ids[position->row] == id)
            return true;
    }
    return false;
}

/* Starts loading what a coming find or insert will read. */
static void prefetch_entry(const gs_id_map *map, int64_t id) {
    int64_t at = gs_hash_home(gs_hash_id(map, id), map->capacity);
    gs_prefetch(&map->tags[at]);
    gs_prefetch(&map->addresses[at]);
}

/* The first entry with the id's tag is nearly always its own. */
static void prefetch_row(const gs_id_map *map, const gs_inverted_lists *inverted, int64_t id) {
    uint64_t hash = gs_hash_id(map, id);
    int64_t at = gs_hash_home(hash, map->capacity);
    while (map->tags[at] != EMPTY && map->tags[at] != tag_of(hash))
        at = gs_hash_next(at, map->capacity);
    if (map->tags[at] == EMPTY) return;
    gs_row_ref ref = gs_inverted_lists_ref(inverted, position_of(inverted, map->addresses[at]));
    gs_prefetch(&ref.segment->ids[ref.row]);
}

int64_t gs_id_map_find_all(const gs_id_map *map, const gs_inverted_lists *inverted,
                           const int64_t *ids, int64_t count, gs_row_position *positions) {
    int64_t found = 0;
    for (int64_t i = 0; i < count + 2 * (int64_t)PREFETCH_AHEAD; i++) {
        int64_t second = i - PREFETCH_AHEAD, third = second - PREFETCH_AHEAD;
        if (i < count) prefetch_entry(map, ids[i]);
        if (second >= 0 && second < count) prefetch_row(map, inverted, ids[second]);
        if (third >= 0) found += gs_id_map_find(map, inverted, ids[third], &positions[found]);
    }
    return found;
}

void gs_id_map_insert(gs_id_map *map, int64_t id, int64_t list, int64_t serial) {
    uint64_t hash = gs_hash_id(map, id);
    int64_t at = gs_hash_home(hash, map->capacity);
    while (map->tags[at] >= FIRST_TAG)
        at = gs_hash_next(at, map->capacity);
    map->used += map->tags[at] == EMPTY;
    map->count++;
    map->tags[at] = tag_of(hash);
    map->addresses[at] = address_of(list, serial);
}

void gs_id_map_erase(gs_id_map *map, int64_t id, int64_t list, int64_t serial) {
    int64_t at = gs_hash_home(gs_hash_id(map, id), map->capacity);
    while (map->tags[at] < FIRST_TAG || map->addresses[at] != address_of(list, serial))
        at = gs_hash_next(at, map->capacity);
    bool ends_run = map->tags[gs_hash_next(at, map->capacity)] == EMPTY;
    map->tags[at] = ends_run ? EMPTY : ERASED;
    map->used -= ends_run;
    map->count--;
}

/* A map starts 5/8 full and is dropped at 7/8, or below 1/4. */
bool gs_id_map_can_take(const gs_id_map *map, int64_t inserts, int64_t erasures) {
    return (map->used + inserts) * 8 <= map->capacity * 7 &&
           (map->count + inserts - erasures + 64) * 4 >= map->capacity;
}

static void insert_segment(gs_id_map *map, const gs_inverted_lists *inverted, int64_t list,
                           int64_t segment) {
    const gs_segment_view *view = &inverted->lists[list].views[segment];
    const int64_t *ids = view->segment->ids;
    for (int64_t row = 0; row < view->rows; row++) {
        gs_row_position position;
        if (row + PREFETCH_AHEAD < view->rows) prefetch_entry(map, ids[row + PREFETCH_AHEAD]);
        if (gs_segment_view_hides(view, row) || gs_id_map_find(map, inverted, ids[row], &position))
            continue;
        gs_id_map_insert(map, ids[row], list, inverted->lists[list].tallies[segment].first + row);
    }
}

static size_t bytes_for(int64_t capacity) {
    return sizeof(gs_id_map) + (size_t)capacity * (sizeof(uint64_t) + 1);
}

gs_status gs_id_map_create(const gs_inverted_lists *inverted, gs_id_map **out, gs_error *err) {
    int64_t capacity = inverted->rows * 8 / 5 + 64;
    gs_id_map *map = gs_alloc_aligned(1, bytes_for(capacity));
    if (!map) return gs_fail_nomem(err, "the id map");
    *map = (gs_id_map){.capacity = capacity, .tags = (uint8_t *)(map->addresses + capacity)};
    memset(map->tags, EMPTY, (size_t)capacity);
    for (int64_t l = 0; l < inverted->list_count; l++)
        for (int64_t b = 0; b < inverted->lists[l].count; b++)
            insert_segment(map, inverted, l, b);
    *out = map;
    return GS_OK;
}

void gs_id_map_free(gs_id_map *map) {
    gs_free(map);
}

int64_t gs_id_map_count(const gs_id_map *map) {
    return map->count;
}

size_t gs_id_map_bytes(const gs_id_map *map) {
    return map ? bytes_for(map->capacity) : 0;
}
