/* The rows that pass a search's filters, as masks over the index's own segments.
 *
 * A search calls gs_filter_acquire, in cache.c. That finds a filter which the index remembers, or
 * has filter.c make one from the sets of ids (id_set.c). The scan then takes the filter's lists in
 * place of the index's. Where few rows match and many queries come, cache.c also has their codes
 * gathered (gathered.c).
 *
 * Everything here needs the shared lock or the writer lock. A filter serves until the next change.
 * Its masks then spare its successor the testing of every row that has not moved. */
#ifndef GS_INDEX_FILTER_FILTER_H
#define GS_INDEX_FILTER_FILTER_H

#include "index/filter/gathered.h"
#include "index/filter/id_set.h"
#include "index/lists/row_refs.h"
#include "index/state.h"

/* Looking up one id costs about as much as testing this many rows against a bitmap. */
#define GS_ROWS_A_LOOKUP 32

/* A filter of few rows has masks only for the segments that hold them. Others have one for each. */
typedef struct gs_segment_mask {
    int64_t first, rows; /* first is the tally's, which names the segment within its list */
    uint64_t *words;
    int64_t segment; /* its position in the list */
} gs_segment_mask;

struct gs_filter {
    int64_t matches;
    int64_t *sizes;      /* each list's matching rows */
    gs_list_view *lists; /* each list's segments that have any */
    gs_resident_slot resident;

    const gs_inverted_lists *inverted;
    gs_segment_view *views;
    uint64_t *masks;
    int64_t list_count;
    int64_t *starts; /* [list_count + 1]: where each list begins in segments */
    gs_segment_mask *segments;
    bool is_outdated; /* the lists have been edited, so the views lead nowhere */
    size_t bytes;
    /* A filter made of gs_id_sets alone is remembered by the index. The cache lock guards these. */
    uint64_t allow_key, deny_key;
    gs_filter *_Atomic next;
    int64_t holders;
    double waste;          /* rows that its searches have screened in vain */
    gs_gathered *gathered; /* or NULL */
};

/* Any of the sets may be NULL. */
typedef struct gs_filter_rule {
    const gs_id_set *allow[2], *deny[2];
} gs_filter_rule;

GS_NODISCARD gs_status gs_filter_create(const gs_index *index, const gs_filter_rule *rule,
                                        gs_filter **out, gs_error *err);
/* The same from an older filter of these lists. Each of its sets is the rule's, or the base of
 * that. The rule has one set of each kind at most. */
GS_NODISCARD gs_status gs_filter_renew(const gs_index *index, const gs_filter_rule *rule,
                                       const gs_filter *old, gs_filter **out, gs_error *err);
/* Lists the rows that passed only the old filter, and those that pass only the new one. Returns
 * false if there are too many. */
bool gs_filter_compare(const gs_filter *old, const gs_filter *filter, gs_match_changes *out);
/* Under the exclusive lock, when the lists are edited. Takes the index's chain of filters. */
void gs_filters_outdate(gs_filter *filter);
/* Frees a filter, which may be NULL, and those that follow it. */
void gs_filters_free(gs_filter *filter);
GS_NODISCARD gs_status gs_filter_list_rows(const gs_filter *filter, gs_row_refs *out,
                                           gs_error *err);

/* The filter that a search's options ask for, remembered if it can be, or NULL for none. */
GS_NODISCARD gs_status gs_filter_acquire(const gs_index *index, const gs_call *call,
                                         const gs_search_options *options, gs_filter **out,
                                         gs_error *err);
void gs_filter_release(const gs_index *index, gs_filter *filter);
/* For a scan of every match by this many queries: a copy of the matches side by side, which the
 * filter owns, or a NULL segment where the masks are cheaper. The results are the same either way.
 */
GS_NODISCARD gs_status gs_filter_gather(const gs_index *index, gs_filter *filter,
                                        const gs_work *work, int64_t queries, gs_segment_view *out,
                                        gs_error *err);
/* The memory of the filters that an index remembers. */
size_t gs_filters_bytes(const gs_index *index);

#endif
