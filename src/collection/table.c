/* The ids and the short metadata of a store's rows, in memory. */
#include "collection/table.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include "collection/fields.h"

#include <xxhash.h>

#define SLOT_BITS UINT64_C(0xffffffff)
/* With more, a map would have more entries than half a hash can address. */
#define MOST_SLOTS INT64_C(2500000000)
#define ROWS_A_BATCH 4096
#define PREFETCH_AHEAD 8

/* The text of the rows of one batch. */
typedef struct gs_text_block {
    struct gs_text_block *next;
    char text[];
} gs_text_block;

void gs_table_release(gs_table *table) {
    for (size_t i = 0; i < sizeof table->chunks / sizeof *table->chunks; i++)
        gs_free(table->chunks[i]);
    for (gs_text_block *block; (block = table->blocks); gs_free(block))
        table->blocks = block->next;
    gs_free(table->by_id.entries);
    gs_free(table->by_string_id.entries);
}

/* A key is a string id if it has one, and otherwise an id. */
static uint64_t hash_key(const gs_table *table, int64_t id, gs_text string_id) {
    if (!string_id.data) return gs_hash_id(table, id) & ~SLOT_BITS;
    return XXH3_64bits_withSeed(string_id.data, string_id.length, gs_hash_id(table, 0)) &
           ~SLOT_BITS;
}

static gs_slot *slot_of(const gs_table *table, uint64_t entry) {
    return gs_table_slot(table, (int64_t)(entry & SLOT_BITS) - 1);
}

/* The key's entry, or the empty one where it belongs. */
static uint64_t *find_entry(const gs_table *table, int64_t id, gs_text string_id) {
    const gs_slot_map *map = string_id.data ? &table->by_string_id : &table->by_id;
    uint64_t hash = hash_key(table, id, string_id);
    for (int64_t at = gs_hash_home(hash, map->capacity);; at = gs_hash_next(at, map->capacity)) {
        uint64_t *entry = &map->entries[at];
        if (!*entry) return entry;
        if ((*entry & ~SLOT_BITS) != hash) continue;
        const gs_slot *slot = slot_of(table, *entry);
        if (string_id.data ? gs_text_equal(gs_slot_string_id(slot), string_id) : slot->id == id)
            return entry;
    }
}

static const gs_slot *live_slot(const gs_table *table, uint64_t entry) {
    return entry && !slot_of(table, entry)->is_dead ? slot_of(table, entry) : NULL;
}

const gs_slot *gs_table_find(const gs_table *table, int64_t id) {
    if (!table->by_id.capacity) return NULL;
    return live_slot(table, *find_entry(table, id, (gs_text){0}));
}

void gs_table_prefetch(const gs_table *table, const int64_t *ids, int64_t count) {
    const gs_slot_map *map = &table->by_id;
    if (!map->capacity) return;
    for (int64_t i = 0; i < count; i++) {
        uint64_t hash = hash_key(table, ids[i], (gs_text){0});
        gs_prefetch(&map->entries[gs_hash_home(hash, map->capacity)]);
    }
    for (int64_t i = 0; i < count; i++) {
        const gs_slot *slot = gs_table_find(table, ids[i]);
        if (!slot || !slot->text) continue;
        gs_prefetch(slot->text);
        if (!gs_slot_is_long(slot)) gs_prefetch(slot->text + slot->id_bytes + slot->metadata_bytes);
    }
}

const gs_slot *gs_table_find_string(const gs_table *table, gs_text id) {
    if (!table->by_string_id.capacity || !id.data) return NULL;
    return live_slot(table, *find_entry(table, 0, id));
}

/* Copies the map to a larger one if this many slots would fill over three quarters of it. */
static bool make_room(const gs_slot_map *map, int64_t slots, gs_slot_map *larger) {
    if (4 * slots <= 3 * map->capacity) return true;
    larger->capacity = gs_min(gs_max(slots + slots / 2 + 8, 2 * map->capacity), SLOT_BITS);
    larger->entries = gs_alloc_zeroed(larger->capacity, sizeof *larger->entries);
    for (int64_t i = 0; larger->entries && i < map->capacity; i++) {
        if (!map->entries[i]) continue;
        int64_t at = gs_hash_home(map->entries[i] & ~SLOT_BITS, larger->capacity);
        while (larger->entries[at])
            at = gs_hash_next(at, larger->capacity);
        larger->entries[at] = map->entries[i];
    }
    return larger->entries != NULL;
}

static bool allocate_slots(gs_table *table, int64_t slots) {
    for (int64_t i = 0, held = 0, length = 1 << GS_FIRST_CHUNK_SHIFT; held < slots; length *= 2) {
        if (!table->chunks[i]) table->chunks[i] = gs_alloc_aligned(length, sizeof(gs_slot));
        if (!table->chunks[i++]) return false;
        held += length;
    }
    return true;
}

static size_t held_metadata_bytes(const gs_row *row) {
    return row->metadata.length <= GS_SHORT_METADATA_BYTES ? row->metadata.length : 0;
}

gs_status gs_table_prepare(gs_table *table, const gs_row *rows, int64_t count,
                           gs_table_batch *batch, gs_error *err) {
    *batch = (gs_table_batch){0};
    if (count == 0) return GS_OK;
    int64_t first = table->version.slots, slots = first + count;
    size_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += rows[i].string_id.length + held_metadata_bytes(&rows[i]);
    if (bytes) batch->block = gs_alloc(1, sizeof *batch->block + bytes);
    if (slots > MOST_SLOTS || (bytes && !batch->block) || !allocate_slots(table, slots) ||
        !make_room(&table->by_id, slots, &batch->by_id) ||
        (rows->string_id.data && !make_room(&table->by_string_id, slots, &batch->by_string_id)))
        return gs_fail_nomem(err, "ids and metadata");

    char *text = bytes ? batch->block->text : NULL;
    for (const gs_row *row = rows; row < rows + count; row++) {
        gs_slot *slot = gs_table_slot(table, first++);
        *slot = (gs_slot){.id = row->id,
                          .text = text,
                          .metadata_bytes = (uint32_t)row->metadata.length,
                          .id_bytes = (uint16_t)row->string_id.length};
        if (!text) continue;
        if (row->string_id.data) text = mempcpy(text, row->string_id.data, slot->id_bytes);
        if (held_metadata_bytes(row))
            text = mempcpy(text, row->metadata.data, row->metadata.length);
    }
    batch->count = count;
    return GS_OK;
}

static void count_row(gs_table *table, const gs_slot *slot, int64_t sign) {
    table->metadata_rows += sign * (slot->metadata_bytes > 0);
    table->long_rows += sign * gs_slot_is_long(slot);
}

static void retire(gs_table *table, uint64_t entry) {
    if (!live_slot(table, entry)) return;
    slot_of(table, entry)->is_dead = true;
    count_row(table, slot_of(table, entry), -1);
    gs_table_slot(table, table->version.deaths++)->death = (uint32_t)(entry & SLOT_BITS) - 1;
}

static void take_map(gs_slot_map *map, gs_slot_map *larger) {
    if (!larger->entries) return;
    gs_slot_map old = *map;
    *map = *larger;
    *larger = old;
}

static void prefetch_entries(const gs_table *table, const gs_slot *slot) {
    const gs_slot_map *ids = &table->by_id, *strings = &table->by_string_id;
    gs_prefetch(ids->entries +
                gs_hash_home(hash_key(table, slot->id, (gs_text){0}), ids->capacity));
    if (slot->id_bytes)
        gs_prefetch(strings->entries +
                    gs_hash_home(hash_key(table, 0, gs_slot_string_id(slot)), strings->capacity));
}

void gs_table_commit(gs_table *table, gs_table_batch *batch) {
    take_map(&table->by_id, &batch->by_id);
    take_map(&table->by_string_id, &batch->by_string_id);
    if (batch->block) {
        batch->block->next = table->blocks;
        table->blocks = batch->block;
        batch->block = NULL;
    }
    for (; batch->count > 0; batch->count--) {
        int64_t number = table->version.slots++;
        if (batch->count > PREFETCH_AHEAD)
            prefetch_entries(table, gs_table_slot(table, number + PREFETCH_AHEAD));
        const gs_slot *slot = gs_table_slot(table, number);
        uint64_t *entry = find_entry(table, slot->id, (gs_text){0});
        retire(table, *entry);
        *entry = hash_key(table, slot->id, (gs_text){0}) | (uint64_t)(number + 1);
        count_row(table, slot, 1);
        gs_text string_id = gs_slot_string_id(slot);
        if (string_id.data)
            *find_entry(table, 0, string_id) =
                hash_key(table, 0, string_id) | (uint64_t)(number + 1);
    }
}

void gs_table_batch_release(gs_table_batch *batch) {
    gs_free(batch->by_id.entries);
    gs_free(batch->by_string_id.entries);
    gs_free(batch->block);
    *batch = (gs_table_batch){0};
}

void gs_table_remove(gs_table *table, const int64_t *ids, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        retire(table, *find_entry(table, ids[i], (gs_text){0}));
}

/* Fills a table that no other thread can see, a batch at a time. */
typedef struct table_filler {
    gs_table *table;
    const int64_t *ids, *ids_end; /* of a load: those of the index that are still to come */
    bool has_string_ids;
    int64_t count;
    char *text_end;
    gs_row rows[ROWS_A_BATCH];
    char text[ROWS_A_BATCH * (GS_SHORT_METADATA_BYTES + GS_MAX_ID_BYTES)];
} table_filler;

static gs_status start_filling(gs_table *table, int64_t rows, bool has_string_ids,
                               table_filler **out, gs_error *err) {
    table_filler *filler = *out = gs_alloc(1, sizeof *filler);
    if (!filler || !make_room(&(gs_slot_map){0}, rows, &table->by_id) ||
        (has_string_ids && !make_room(&(gs_slot_map){0}, rows, &table->by_string_id)))
        return gs_fail_nomem(err, "ids and metadata");
    filler->table = table;
    filler->has_string_ids = has_string_ids;
    filler->count = 0;
    filler->text_end = filler->text;
    return GS_OK;
}

static gs_status flush(table_filler *filler, gs_error *err) {
    gs_table_batch batch;
    gs_status status = gs_table_prepare(filler->table, filler->rows, filler->count, &batch, err);
    if (status == GS_OK) gs_table_commit(filler->table, &batch);
    gs_table_batch_release(&batch);
    filler->count = 0;
    filler->text_end = filler->text;
    return status;
}

static const char *keep_text(table_filler *filler, const char *data, size_t bytes) {
    if (!bytes) return NULL;
    filler->text_end = mempcpy(filler->text_end, data, bytes);
    return filler->text_end - bytes;
}

static gs_status fill(table_filler *filler, gs_row row, gs_error *err) {
    if (filler->has_string_ids && !row.string_id.data)
        return gs_fail(err, GS_ERR_FORMAT,
                       "the ids are strings, and the index has a row, %" PRId64 ", with none",
                       row.id);
    row.string_id.data = keep_text(filler, row.string_id.data, row.string_id.length);
    row.metadata.data = keep_text(filler, row.metadata.data, held_metadata_bytes(&row));
    filler->rows[filler->count++] = row;
    return filler->count == ROWS_A_BATCH ? flush(filler, err) : GS_OK;
}

/* A row with an integer id and no metadata is in the index alone. */
static gs_status load_row(void *user, const gs_row *row, gs_error *err) {
    table_filler *filler = user;
    gs_status status = GS_OK;
    while (status == GS_OK && filler->ids < filler->ids_end && (!row || *filler->ids < row->id))
        status = fill(filler, (gs_row){.id = *filler->ids++}, err);
    if (status != GS_OK || !row) return status;
    if (filler->ids == filler->ids_end || *filler->ids++ != row->id)
        return gs_fail(err, GS_ERR_FORMAT, "there is metadata for a missing row, %" PRId64,
                       row->id);
    return fill(filler, *row, err);
}

gs_status gs_table_load(gs_table *table, gs_database *db, const gs_index *index,
                        bool has_string_ids, gs_error *err) {
    gs_index_info info = GS_INDEX_INFO_INIT;
    gs_status status = gs_index_get_info(index, &info, err);
    if (status != GS_OK) return status;
    table_filler *filler = NULL;
    int64_t *ids = gs_alloc(info.rows, sizeof *ids);
    status =
        ids ? gs_index_get_ids(index, gs_view_vector(ids, GS_I64, info.rows), (gs_view){0}, err)
            : gs_fail_nomem(err, "ids");
    if (status == GS_OK) status = start_filling(table, info.rows, has_string_ids, &filler, err);
    if (status == GS_OK) {
        filler->ids = ids;
        filler->ids_end = ids + info.rows;
        status = gs_metadata_list(db, load_row, filler, err);
    }
    if (status == GS_OK) status = load_row(filler, NULL, err);
    if (status == GS_OK) status = flush(filler, err);
    int64_t distinct = 0;
    for (int64_t i = 0; i < table->by_string_id.capacity; i++)
        distinct += table->by_string_id.entries && table->by_string_id.entries[i];
    if (status == GS_OK && has_string_ids && distinct != info.rows)
        status = gs_fail(err, GS_ERR_FORMAT, "two rows have the same string id");
    gs_free(filler);
    gs_free(ids);
    return status;
}

gs_status gs_table_copy(gs_table *table, const gs_table *from, gs_error *err) {
    table_filler *filler;
    gs_status status =
        start_filling(table, gs_table_rows(from), from->by_string_id.capacity > 0, &filler, err);
    for (int64_t i = 0; status == GS_OK && i < from->version.slots; i++) {
        const gs_slot *slot = gs_table_slot(from, i);
        if (!slot->is_dead)
            status = fill(filler,
                          (gs_row){slot->id, gs_slot_string_id(slot), gs_slot_metadata(slot)}, err);
    }
    if (status == GS_OK) status = flush(filler, err);
    gs_free(filler);
    return status;
}
