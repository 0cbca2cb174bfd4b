/* Reusing a filter's work from one search to the next. */
#include "index/filter/filter.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "index/arguments.h"
#include "index/lists/row_refs.h"
#include <math.h>

/* An index remembers its latest filters, in up to this share of its own memory. */
#define MOST_FILTERS 64
#define MEMORY_DIVISOR 8
#define LEAST_BUDGET ((size_t)1 << 20)
/* Gathering a row costs about as much as screening it for this many queries. To measure it again,
 * time a filtered Flat search at several batch sizes with and without gathering. */
#define QUERIES_A_GATHER 800
/* The same for packing a row's codes, and the share of the rows that a packed scan still wastes. */
#define QUERIES_A_PACKING 16
#define PACKED_WASTE_DIVISOR 32
#define DEFAULT_GATHER_BYTES ((size_t)512 << 20)

static gs_index *cache_of(const gs_index *index) {
    return (gs_index *)index;
}

static size_t bytes_of(const gs_filter *filter) {
    return filter->bytes + gs_resident_bytes(filter->resident) +
           gs_gathered_bytes(filter->gathered);
}

/* Under the cache lock. Forgets the filters past the budget, and returns those that nobody holds,
 * to be freed outside it. */
static gs_filter *trim(gs_index *index) {
    size_t budget = gs_inverted_lists_bytes(index->inverted) / MEMORY_DIVISOR + LEAST_BUDGET,
           used = 0;
    gs_filter *_Atomic *link = &index->filters, *unused = NULL;
    for (int count = 0; *link && count < MOST_FILTERS && (used += bytes_of(*link)) <= budget;
         count++)
        link = &(*link)->next;
    for (gs_filter *filter; (filter = *link);) {
        *link = filter->next;
        filter->next = --filter->holders == 0 ? unused : NULL;
        if (filter->holders == 0) unused = filter;
    }
    return unused;
}

static uint64_t key_of(const gs_id_set *set) {
    return set ? set->key : 0;
}

static bool is_or_precedes(uint64_t key, const gs_id_set *set) {
    return key == key_of(set) || (key && set && key == set->base_key);
}

static bool serves(const gs_filter *filter, const gs_filter_rule *rule) {
    return !filter->is_outdated && filter->allow_key == key_of(rule->allow[0]) &&
           filter->deny_key == key_of(rule->deny[0]);
}

/* Under the cache lock. Holds the filter that serves the rule, or else one that can be renewed for
 * it, and moves it to the front. */
static gs_filter *find_remembered(gs_index *index, const gs_filter_rule *rule) {
    gs_filter *_Atomic *best = NULL;
    for (gs_filter *_Atomic *link = &index->filters, *filter; (filter = *link);
         link = &filter->next) {
        if (!is_or_precedes(filter->allow_key, rule->allow[0]) ||
            !is_or_precedes(filter->deny_key, rule->deny[0]))
            continue;
        if (!best || serves(filter, rule)) best = link;
        if (serves(filter, rule)) break;
    }
    if (!best) return NULL;
    gs_filter *found = *best;
    found->holders++;
    if (best == &index->filters) return found;
    *best = found->next;
    found->next = index->filters;
    index->filters = found;
    return found;
}

/* Under the cache lock, for a filter that the caller holds. */
static void forget(gs_index *index, gs_filter *filter) {
    gs_filter *_Atomic *link = &index->filters;
    while (*link && *link != filter)
        link = &(*link)->next;
    if (!*link) return;
    *link = filter->next;
    filter->next = NULL;
    filter->holders--;
}

/* Moves the gathered codes of old to its successor, which no other thread has yet. Where that
 * cannot be done cheaply they are dropped, and gathered again once that is worth it. */
static void inherit_gathered(gs_index *index, const gs_call *call, gs_filter *old,
                             gs_filter *filter) {
    pthread_mutex_lock(&index->lock.cache);
    if (!old->gathered) filter->waste = old->waste;
    forget(index, old);
    /* A search with the base of a derived set may be scanning them now. */
    if (old->is_outdated || old->holders == 1) {
        filter->gathered = old->gathered;
        old->gathered = NULL;
    }
    pthread_mutex_unlock(&index->lock.cache);
    if (!filter->gathered) return;
    gs_work work = {.call = *call};
    gs_match_changes *changes = gs_alloc(1, sizeof *changes);
    if (!changes || !gs_filter_compare(old, filter, changes) ||
        !gs_gathered_follow(filter->gathered, &work, changes)) {
        gs_gathered_free(filter->gathered);
        filter->gathered = NULL;
    }
    gs_free(changes);
}

static gs_status acquire_remembered(gs_index *index, const gs_call *call,
                                    const gs_filter_rule *rule, gs_filter **out, gs_error *err) {
    pthread_mutex_lock(&index->lock.cache);
    gs_filter *old = find_remembered(index, rule), *filter = NULL;
    pthread_mutex_unlock(&index->lock.cache);
    if (old && serves(old, rule)) {
        *out = old;
        return GS_OK;
    }

    gs_status status = old ? gs_filter_renew(index, rule, old, &filter, err)
                           : gs_filter_create(index, rule, &filter, err);
    if (status != GS_OK) {
        gs_filter_release(index, old);
        return status;
    }
    filter->allow_key = key_of(rule->allow[0]);
    filter->deny_key = key_of(rule->deny[0]);
    if (old) inherit_gathered(index, call, old, filter);

    /* Searches that meet a change together each renew the filter. The one that got the gathered
     * codes is kept, or else the first. */
    pthread_mutex_lock(&index->lock.cache);
    gs_filter *rival = find_remembered(index, rule);
    if (rival && serves(rival, rule) && !filter->gathered) {
        *out = rival;
        rival = filter;
    } else {
        if (rival) forget(index, rival);
        filter->holders++;
        filter->next = index->filters;
        index->filters = *out = filter;
    }
    pthread_mutex_unlock(&index->lock.cache);
    gs_filter_release(index, rival);
    gs_filter_release(index, old);
    return GS_OK;
}

/* Leaves ref NULL if the view is not given. */
static gs_status wrap(const gs_index *index, const gs_call *call, gs_view view, const char *name,
                      gs_integers *list, gs_id_set *set, const gs_id_set **ref, gs_error *err) {
    if (!gs_view_is_given(view)) return GS_OK;
    *ref = set;
    gs_status status = gs_integers_read(call, view, name, GS_ANY_SIZE, list, err);
    if (status != GS_OK) return status;
    /* So few ids are looked up one by one, for which a bitmap would only be listed again. */
    if (list->count * GS_ROWS_A_LOOKUP < index->inverted->rows / 2) {
        *set = (gs_id_set){.count = list->count, .ids = list->values};
        return GS_OK;
    }
    return gs_id_set_wrap(list->values, list->count, index->history.largest_id, set, err);
}

gs_status gs_filter_acquire(const gs_index *index, const gs_call *call,
                            const gs_search_options *options, gs_filter **out, gs_error *err) {
    *out = NULL;
    gs_filter_rule rule = {.allow = {options->allow_set}, .deny = {options->deny_set}};
    if (!gs_view_is_given(options->allow) && !gs_view_is_given(options->deny))
        return rule.allow[0] || rule.deny[0]
                   ? acquire_remembered(cache_of(index), call, &rule, out, err)
                   : GS_OK;

    gs_integers lists[2] = {0};
    gs_id_set sets[2] = {0};
    gs_status status =
        wrap(index, call, options->allow, "allow", &lists[0], &sets[0], &rule.allow[1], err);
    if (status == GS_OK)
        status = wrap(index, call, options->deny, "deny", &lists[1], &sets[1], &rule.deny[1], err);
    if (status == GS_OK) status = gs_filter_create(index, &rule, out, err);
    for (int i = 0; i < 2; i++) {
        gs_free(lists[i].owned);
        gs_free(sets[i].owned);
    }
    return status;
}

void gs_filter_release(const gs_index *index, gs_filter *filter) {
    if (!filter) return;
    gs_index *cache = cache_of(index);
    pthread_mutex_lock(&cache->lock.cache);
    bool is_last = --filter->holders == 0;
    gs_filter *unused = trim(cache);
    pthread_mutex_unlock(&cache->lock.cache);
    if (is_last) gs_filters_free(filter);
    gs_filters_free(unused);
}

/* The rows that one call screens in vain. A masked scan pays for each panel that holds a match,
 * until the batch is large enough for the CPU to close up each segment's matches by itself. */
static double waste_of(const gs_filter *filter, const gs_call *call, int64_t queries) {
    double matches = (double)filter->matches, rows = (double)filter->inverted->rows;
    double masked = rows * matches / (matches + rows / GS_PANEL_ROWS + 1) - matches;
    double waste = fmax(masked, 0) * (double)queries;
    if (call->context->device.type != GS_DEVICE_CPU) return waste;
    return fmin(waste, rows / PACKED_WASTE_DIVISOR * (double)queries + matches * QUERIES_A_PACKING);
}

/* Gathering is worth it once the waste of all the calls that used the filter exceeds its cost. */
static bool is_worth_gathering(const gs_filter *filter, const gs_call *call, double waste) {
    double matches = (double)filter->matches;
    double room = (double)(call->scratch_bytes ? call->scratch_bytes / 2 : DEFAULT_GATHER_BYTES);
    const gs_inverted_lists *inverted = filter->inverted;
    /* The lists' bytes leave out codes that lie in a file. */
    double bytes =
        fmax((double)inverted->list_bytes, (double)gs_code_bytes(inverted->codec, inverted->rows));
    return waste > matches * QUERIES_A_GATHER && bytes * matches <= room * (double)inverted->rows;
}

static gs_status copy_matches(const gs_filter *filter, const gs_work *work, gs_gathered **out,
                              gs_error *err) {
    gs_row_refs matches;
    gs_status status = gs_filter_list_rows(filter, &matches, err);
    if (status == GS_OK) status = gs_gathered_create(filter->inverted, work, &matches, out, err);
    gs_row_refs_release(&matches);
    return status;
}

gs_status gs_filter_gather(const gs_index *index, gs_filter *filter, const gs_work *work,
                           int64_t queries, gs_segment_view *out, gs_error *err) {
    pthread_mutex_t *mutex = &cache_of(index)->lock.cache;
    pthread_mutex_lock(mutex);
    double waste = filter->waste += waste_of(filter, &work->call, queries);
    *out = gs_gathered_view(filter->gathered);
    pthread_mutex_unlock(mutex);
    if (out->segment || !is_worth_gathering(filter, &work->call, waste)) return GS_OK;

    gs_gathered *gathered = NULL;
    gs_status status = copy_matches(filter, work, &gathered, err);
    if (status != GS_OK) return status;

    pthread_mutex_lock(mutex);
    bool is_first = !filter->gathered;
    if (is_first) filter->gathered = gathered;
    *out = gs_gathered_view(filter->gathered);
    pthread_mutex_unlock(mutex);
    if (!is_first) gs_gathered_free(gathered);
    return GS_OK;
}

size_t gs_filters_bytes(const gs_index *index) {
    size_t bytes = 0;
    if (!index->filters) return 0;
    pthread_mutex_lock(&cache_of(index)->lock.cache);
    for (const gs_filter *filter = index->filters; filter; filter = filter->next)
        bytes += bytes_of(filter);
    pthread_mutex_unlock(&cache_of(index)->lock.cache);
    return bytes;
}
