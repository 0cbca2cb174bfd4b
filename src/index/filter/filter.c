/* Turning sets of ids into masks over an index's segments. */
#include "index/filter/filter.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/sort.h"
#include "index/lists/find_rows.h"
#include "index/lists/id_map.h"
#include "index/lists/row_refs.h"
#include <string.h>

#define LOOKUPS_A_STEP 512
/* A filter that allows no more than one row in this many is made from those rows alone. Its time
 * then does not grow with the index. */
#define SPARSE_DIVISOR 512

/* While it is built, a filter has a view of every segment, and a mask of each kind has a word
 * for every 64 rows of them all. */
typedef struct builder {
    const gs_index *index;
    gs_filter *filter;
    int64_t segment_count, word_count;
    uint64_t *members;
} builder;

static int64_t first_word(const builder *b, const gs_segment_view *view) {
    return view->skip - b->filter->masks;
}

static void mark_by_testing(const builder *b, const gs_id_set *set) {
    for (int64_t s = 0; s < b->segment_count; s++) {
        const gs_segment_view *view = &b->filter->views[s];
        const int64_t *ids = view->segment->ids;
        uint64_t *words = b->members + first_word(b, view);
        for (int64_t start = 0; start < view->rows; start += 64) {
            uint64_t word = 0;
            for (int64_t i = 0, end = gs_min(64, view->rows - start); i < end; i++)
                word |= (uint64_t)gs_id_set_has_bit(set, ids[start + i]) << i;
            words[start / 64] = word;
        }
    }
}

static gs_status mark_ids(const builder *b, const int64_t *ids, int64_t count, gs_error *err) {
    gs_row_position positions[LOOKUPS_A_STEP];
    int64_t found;
    gs_status status = gs_index_find_rows(b->index, ids, count, positions, &found, err);
    /* The bits of one word are collected first, so that a run of rows does not wait on memory. */
    for (const gs_row_position *at = positions, *end = at + found; at < end;) {
        gs_row_position first = *at;
        uint64_t word = 0;
        for (; at < end && at->list == first.list && at->segment == first.segment &&
               at->row >> 6 == first.row >> 6;
             at++)
            word |= UINT64_C(1) << (at->row & 63);
        const gs_segment_view *view = &b->filter->lists[first.list].views[first.segment];
        b->members[first_word(b, view) + first.row / 64] |= word;
    }
    return status;
}

static gs_status mark_by_lookup(const builder *b, const gs_id_set *set, gs_error *err) {
    gs_status status = GS_OK;
    memset(b->members, 0, (size_t)b->word_count * sizeof *b->members);
    for (int64_t i = 0; status == GS_OK && set->ids && i < set->count; i += LOOKUPS_A_STEP)
        status = mark_ids(b, set->ids + i, gs_min(LOOKUPS_A_STEP, set->count - i), err);
    int64_t ids[LOOKUPS_A_STEP];
    for (int64_t least = 0, count;
         status == GS_OK && set->bits && (count = gs_id_set_list(set, least, ids, LOOKUPS_A_STEP));
         least = ids[count - 1] + 1)
        status = mark_ids(b, ids, count, err);
    return status;
}

static gs_status apply(const builder *b, const gs_id_set *set, bool allows, gs_error *err) {
    if (!set) return GS_OK;
    gs_status status = GS_OK;
    if (set->bits && set->count * GS_ROWS_A_LOOKUP + set->bytes >= b->filter->inverted->rows)
        mark_by_testing(b, set);
    else
        status = mark_by_lookup(b, set, err);
    for (int64_t w = 0; w < b->word_count; w++)
        b->filter->masks[w] |= allows ? ~b->members[w] : b->members[w];
    return status;
}

static void start_from_lists(gs_filter *filter) {
    const gs_inverted_lists *inverted = filter->inverted;
    gs_segment_view *view = filter->views;
    gs_segment_mask *mask = filter->segments;
    uint64_t *words = filter->masks;
    for (int64_t l = 0; l < inverted->list_count; l++) {
        filter->lists[l] = (gs_list_view){view, inverted->lists[l].count};
        filter->starts[l + 1] = filter->starts[l] + inverted->lists[l].count;
        for (int64_t b = 0; b < inverted->lists[l].count; b++, view++) {
            *view = inverted->lists[l].views[b];
            int64_t count = gs_mask_words(view->rows);
            if (view->skip) memcpy(words, view->skip, (size_t)count * sizeof *words);
            if (view->rows % 64) words[count - 1] |= UINT64_MAX << view->rows % 64;
            view->skip = words;
            *mask++ = (gs_segment_mask){inverted->lists[l].tallies[b].first, view->rows, words, b};
            words += count;
        }
    }
}

static void count_matches(gs_filter *filter) {
    gs_segment_view *kept = filter->views;
    for (int64_t l = 0; l < filter->inverted->list_count; l++) {
        gs_list_view all = filter->lists[l];
        filter->lists[l] = (gs_list_view){kept, 0};
        filter->sizes[l] = 0;
        for (int64_t s = 0; s < all.count; s++) {
            gs_segment_view view = all.views[s];
            int64_t matches = 0;
            for (int64_t w = 0; w < gs_mask_words(view.rows); w++)
                if (~view.skip[w]) matches += gs_count_bits(~view.skip[w]);
            if (matches == 0) continue;
            if (matches == view.rows) view.skip = NULL;
            *kept++ = view;
            filter->lists[l].count++;
            filter->sizes[l] += matches;
        }
        filter->matches += filter->sizes[l];
    }
}

/* Gives the builder a zeroed filter with room for its counts. */
static gs_status allocate(builder *b, gs_error *err) {
    const gs_inverted_lists *inverted = b->index->inverted;
    size_t bytes = sizeof(gs_filter) +
                   (size_t)b->segment_count * (sizeof(gs_segment_view) + sizeof(gs_segment_mask)) +
                   (size_t)inverted->list_count * (sizeof(gs_list_view) + 2 * sizeof(int64_t)) +
                   (size_t)(b->word_count + 1) * sizeof(uint64_t);
    gs_filter *filter = b->filter = gs_alloc_zeroed(1, bytes);
    if (!filter) return gs_fail_nomem(err, "a filter");
    filter->inverted = inverted;
    filter->list_count = inverted->list_count;
    filter->bytes = bytes;
    filter->holders = 1;
    filter->sizes = (int64_t *)(filter + 1);
    filter->starts = filter->sizes + inverted->list_count;
    filter->lists = (gs_list_view *)(filter->starts + inverted->list_count + 1);
    filter->views = (gs_segment_view *)(filter->lists + inverted->list_count);
    filter->segments = (gs_segment_mask *)(filter->views + b->segment_count);
    filter->masks = (uint64_t *)(filter->segments + b->segment_count);
    return GS_OK;
}

/* Gives the builder a filter that hides only the removed rows. */
static gs_status begin(builder *b, gs_error *err) {
    const gs_inverted_lists *inverted = b->index->inverted;
    for (int64_t l = 0; l < inverted->list_count; l++) {
        b->segment_count += inverted->lists[l].count;
        for (int64_t s = 0; s < inverted->lists[l].count; s++)
            b->word_count += gs_mask_words(inverted->lists[l].views[s].rows);
    }
    gs_status status = allocate(b, err);
    if (status == GS_OK) start_from_lists(b->filter);
    return status;
}

/* The set to make the filter from, if it is small and the others can be asked about single ids. */
static const gs_id_set *few_allowed(const gs_index *index, const gs_filter_rule *rule) {
    const gs_id_set *set = rule->allow[rule->allow[1] != NULL];
    if (!set || rule->deny[1]) return NULL;
    return (set->count + set->bytes / 8) * SPARSE_DIVISOR <= index->inverted->rows ? set : NULL;
}

static bool passes(const gs_filter_rule *rule, int64_t id) {
    return (!rule->allow[0] || gs_id_set_has(rule->allow[0], id)) &&
           !gs_id_set_has(rule->deny[0], id);
}

/* Finds the rows of the set that pass: keyed by list and segment, sorted, and with their rows. */
static gs_status locate(const gs_index *index, const gs_filter_rule *rule, const gs_id_set *set,
                        gs_pair *rows, int64_t *count, gs_error *err) {
    gs_row_position *positions = gs_alloc(set->count, sizeof *positions + sizeof(int64_t));
    if (!positions) return gs_fail_nomem(err, "a filter");
    int64_t *ids = (int64_t *)(positions + set->count), kept = 0;
    int64_t listed = set->bits ? gs_id_set_list(set, 0, ids, set->count) : set->count;
    for (int64_t i = 0; i < listed; i++) {
        ids[kept] = set->bits ? ids[i] : set->ids[i];
        kept += passes(rule, ids[kept]);
    }
    gs_status status = gs_index_find_rows(index, ids, kept, positions, count, err);
    for (int64_t i = 0; i < *count; i++)
        rows[i] = (gs_pair){(uint64_t)positions[i].list << 32 | (uint64_t)positions[i].segment,
                            positions[i].row};
    gs_free(positions);
    return status == GS_OK ? gs_pairs_sort(rows, *count, err) : status;
}

static const gs_segment_view *view_of(const gs_inverted_lists *inverted, gs_pair row) {
    return &inverted->lists[row.key >> 32].views[row.key & UINT32_MAX];
}

static void show_rows(const builder *b, const gs_pair *rows, int64_t count) {
    gs_filter *filter = b->filter;
    uint64_t *words = memset(filter->masks, 0xff, (size_t)b->word_count * sizeof *words);
    int64_t shown = 0, i = 0;
    for (int64_t l = 0; l < filter->list_count; filter->starts[++l] = shown) {
        filter->lists[l].views = filter->views + shown;
        for (; i < count && (int64_t)(rows[i].key >> 32) == l; i++) {
            if (i == 0 || rows[i].key != rows[i - 1].key) {
                gs_segment_view view = *view_of(filter->inverted, rows[i]);
                int64_t s = (int64_t)(rows[i].key & UINT32_MAX);
                filter->views[shown] = (gs_segment_view){view.segment, view.rows, words};
                filter->segments[shown++] = (gs_segment_mask){
                    filter->inverted->lists[l].tallies[s].first, view.rows, words, s};
                filter->lists[l].count++;
                words += gs_mask_words(view.rows);
            }
            /* A list of ids may repeat one. */
            uint64_t *word = &filter->segments[shown - 1].words[rows[i].value / 64];
            int64_t is_new = (int64_t)(*word >> rows[i].value % 64 & 1);
            *word &= ~(UINT64_C(1) << rows[i].value % 64);
            filter->sizes[l] += is_new;
            filter->matches += is_new;
        }
    }
}

static gs_status create_sparse(const gs_index *index, const gs_filter_rule *rule,
                               const gs_id_set *set, gs_filter **out, gs_error *err) {
    builder b = {.index = index};
    int64_t count = 0;
    gs_pair *rows = gs_alloc(set->count, sizeof *rows);
    gs_status status =
        rows ? locate(index, rule, set, rows, &count, err) : gs_fail_nomem(err, "a filter");
    for (int64_t i = 0; status == GS_OK && i < count; i++) {
        if (i > 0 && rows[i].key == rows[i - 1].key) continue;
        b.segment_count++;
        b.word_count += gs_mask_words(view_of(index->inverted, rows[i])->rows);
    }
    if (status == GS_OK) status = allocate(&b, err);
    if (status == GS_OK) {
        show_rows(&b, rows, count);
        *out = b.filter;
    }
    gs_free(rows);
    return status;
}

static gs_status finish(const builder *b, gs_status status, gs_filter **out) {
    gs_free(b->members);
    if (status != GS_OK) {
        gs_free(b->filter);
        return status;
    }
    count_matches(b->filter);
    *out = b->filter;
    return GS_OK;
}

gs_status gs_filter_create(const gs_index *index, const gs_filter_rule *rule, gs_filter **out,
                           gs_error *err) {
    const gs_id_set *few = few_allowed(index, rule);
    if (few) return create_sparse(index, rule, few, out, err);
    builder b = {.index = index};
    gs_status status = begin(&b, err);
    b.members = gs_alloc(b.word_count, sizeof *b.members);
    if (status == GS_OK && !b.members) status = gs_fail_nomem(err, "a filter");
    for (int i = 0; i < 2; i++) {
        if (status == GS_OK) status = apply(&b, rule->allow[i], true, err);
        if (status == GS_OK) status = apply(&b, rule->deny[i], false, err);
    }
    return finish(&b, status, out);
}

/* The filter's mask of the segment that begins at first, or one of no rows. Within a list the calls
 * come by rising first, and at, which starts at 0, keeps the place. */
static gs_segment_mask find_mask(const gs_filter *filter, int64_t list, int64_t first,
                                 int64_t *at) {
    if (list >= filter->list_count) return (gs_segment_mask){0};
    const gs_segment_mask *masks = filter->segments + filter->starts[list];
    int64_t count = filter->starts[list + 1] - filter->starts[list];
    while (*at < count && masks[*at].first < first)
        ++*at;
    return *at < count && masks[*at].first == first ? masks[*at] : (gs_segment_mask){0};
}

static void test_row(const gs_filter_rule *rule, const gs_segment_view *view, int64_t row,
                     uint64_t *words) {
    uint64_t bit = UINT64_C(1) << row % 64;
    bool shows = !gs_segment_view_hides(view, row) && passes(rule, view->segment->ids[row]);
    words[row / 64] = shows ? words[row / 64] & ~bit : words[row / 64] | bit;
}

static void inherit_masks(const gs_filter *filter, const gs_filter *old,
                          const gs_filter_rule *rule) {
    const gs_segment_mask *mask = filter->segments;
    for (int64_t l = 0; l < filter->list_count; l++) {
        const gs_list *list = &filter->inverted->lists[l];
        for (int64_t s = 0, at = 0; s < list->count; s++, mask++) {
            gs_segment_mask known = find_mask(old, l, mask->first, &at);
            for (int64_t w = 0; w < gs_mask_words(known.rows); w++)
                mask->words[w] |= known.words[w];
            for (int64_t row = known.rows; row < mask->rows; row++)
                test_row(rule, &list->views[s], row, mask->words);
        }
    }
}

/* Tests the ids in which a set differs from the one with old_key. */
static gs_status test_changed(const builder *b, const gs_filter_rule *rule, const gs_id_set *set,
                              uint64_t old_key, gs_error *err) {
    if (!set || set->key == old_key) return GS_OK;
    const gs_filter *filter = b->filter;
    const gs_id_map *map;
    gs_status status = gs_index_id_map(b->index, &map, err);
    for (int64_t i = 0; status == GS_OK && i < set->changed_count; i++) {
        gs_row_position at;
        if (gs_id_map_find(map, filter->inverted, set->changed[i], &at))
            test_row(rule, &filter->inverted->lists[at.list].views[at.segment], at.row,
                     filter->segments[filter->starts[at.list] + at.segment].words);
    }
    return status;
}

gs_status gs_filter_renew(const gs_index *index, const gs_filter_rule *rule, const gs_filter *old,
                          gs_filter **out, gs_error *err) {
    if (few_allowed(index, rule)) return gs_filter_create(index, rule, out, err);
    builder b = {.index = index};
    gs_status status = begin(&b, err);
    if (status == GS_OK) inherit_masks(b.filter, old, rule);
    if (status == GS_OK) status = test_changed(&b, rule, rule->allow[0], old->allow_key, err);
    if (status == GS_OK) status = test_changed(&b, rule, rule->deny[0], old->deny_key, err);
    return finish(&b, status, out);
}

/* Lists the rows that pass a and not b. */
static bool list_only_in(const gs_filter *a, const gs_filter *b, gs_match_list *out) {
    out->count = 0;
    for (int64_t l = 0; l < a->list_count; l++) {
        for (int64_t s = a->starts[l], at = 0; s < a->starts[l + 1]; s++) {
            gs_segment_mask ours = a->segments[s], theirs = find_mask(b, l, ours.first, &at);
            int64_t shared = gs_mask_words(theirs.rows);
            for (int64_t w = 0; w < gs_mask_words(ours.rows); w++) {
                uint64_t only = ~ours.words[w] & (w < shared ? theirs.words[w] : UINT64_MAX);
                for (; only; only &= only - 1) {
                    if (out->count == GS_MOST_MATCH_CHANGES) return false;
                    int64_t row = w * 64 + __builtin_ctzll(only);
                    out->origins[out->count] = (gs_row_origin){l, ours.first + row};
                    out->positions[out->count++] =
                        (gs_row_position){(int32_t)l, (int32_t)ours.segment, row};
                }
            }
        }
    }
    return true;
}

bool gs_filter_compare(const gs_filter *old, const gs_filter *filter, gs_match_changes *out) {
    return list_only_in(old, filter, &out->lost) && list_only_in(filter, old, &out->gained);
}

void gs_filters_outdate(gs_filter *filter) {
    for (; filter; filter = filter->next)
        filter->is_outdated = true;
}

void gs_filters_free(gs_filter *filter) {
    while (filter) {
        gs_filter *next = filter->next;
        gs_resident_free(filter->resident);
        gs_gathered_free(filter->gathered);
        gs_free(filter);
        filter = next;
    }
}

gs_status gs_filter_list_rows(const gs_filter *filter, gs_row_refs *out, gs_error *err) {
    gs_status status = gs_row_refs_reserve(out, filter->matches, err);
    out->unchecked = filter->inverted->unchecked;
    for (int64_t l = 0; status == GS_OK && l < filter->inverted->list_count; l++)
        for (int64_t s = 0; s < filter->lists[l].count; s++)
            gs_row_refs_append(out, &filter->lists[l].views[s], l);
    return status;
}
