/* Finding the rows that match a filter.
 *
 * Each comparison first becomes spans of ranks in its column, which also tells how many rows it
 * holds for. The narrowest clause then gives the candidates, and the filter is tested on those
 * alone. So a broad clause costs a look at each candidate, however many rows it matches. */
#include "collection/match.h"

#include "base/alloc.h"
#include "base/arith.h"
#include "base/prefetch.h"

#include <math.h>
#include <stdlib.h>

/* Where more than this share of the rows are candidates, testing all of them in order is faster. */
#define SCAN_DIVISOR 4
/* Rows are tested this many at a time, with a bit for each, so that no branch depends on a row. */
#define BLOCK_ROWS 64

typedef struct rank_span {
    uint32_t first, end;
} rank_span;

typedef struct bound_clause {
    rank_span *spans; /* rising, and apart */
    int span_count;
    int64_t candidates; /* at least the rows that it holds for */
    int narrowest;      /* of AND, a child, or 0 if it has none. Of ALL, a span */
} bound_clause;

typedef struct matcher {
    const gs_where *where;
    const gs_table *table;
    gs_slot_range range;
    gs_column *const *columns;
    bound_clause *bound;
    rank_span *spans; /* one for each operand */
    gs_buffer *ids;   /* has room for every candidate */
} matcher;

static rank_span span_of(gs_clause_kind kind, const gs_column *column, const gs_value *operand) {
    static const gs_value least_number = {.type = GS_VALUE_NUMBER,
                                          .is_real = true,
                                          .real = -INFINITY},
                          least_string = {.type = GS_VALUE_STRING, .string = ""},
                          container = {.type = GS_VALUE_CONTAINER};
    bool is_number = operand->type == GS_VALUE_NUMBER;
    switch (kind) {
    case GS_CLAUSE_EXISTS:
        return (rank_span){0, (uint32_t)column->value_count};
    case GS_CLAUSE_PREFIX:
        return (rank_span){gs_column_rank(column, operand, false),
                           gs_column_rank_of_prefix(column, operand)};
    case GS_CLAUSE_LT:
    case GS_CLAUSE_LTE:
        return (rank_span){gs_column_rank(column, is_number ? &least_number : &least_string, false),
                           gs_column_rank(column, operand, kind == GS_CLAUSE_LTE)};
    case GS_CLAUSE_GT:
    case GS_CLAUSE_GTE:
        return (rank_span){gs_column_rank(column, operand, kind == GS_CLAUSE_GT),
                           gs_column_rank(column, is_number ? &least_string : &container, false)};
    default:
        return (rank_span){gs_column_rank(column, operand, false),
                           gs_column_rank(column, operand, true)};
    }
}

static int compare_spans(const void *a, const void *b) {
    uint32_t x = ((const rank_span *)a)->first, y = ((const rank_span *)b)->first;
    return (x > y) - (x < y);
}

static int64_t rows_in(const gs_column *column, rank_span span) {
    return column->starts[span.end] - column->starts[span.first];
}

static void bind_comparison(matcher *m, int number) {
    const gs_clause *clause = &m->where->clauses[number];
    const gs_column *column = m->columns[clause->field];
    bound_clause *bound = &m->bound[number];
    rank_span *spans = bound->spans = m->spans + clause->first_operand;
    int count = 0;
    for (int i = 0; i < clause->operand_count; i++) {
        spans[count] =
            span_of(clause->kind, column, &m->where->operands[clause->first_operand + i]);
        if (spans[count].first < spans[count].end)
            count++;
        else if (clause->kind == GS_CLAUSE_ALL)
            return;
    }
    qsort(spans, (size_t)count, sizeof *spans, compare_spans);
    for (int i = 0; i < count; i++) {
        if (i > 0 && spans[i].first == spans[bound->span_count - 1].first) continue;
        int64_t rows = rows_in(column, spans[i]);
        if (clause->kind != GS_CLAUSE_ALL) {
            bound->candidates += rows;
        } else if (i == 0 || rows < bound->candidates) {
            bound->candidates = rows;
            bound->narrowest = bound->span_count;
        }
        spans[bound->span_count++] = spans[i];
    }
}

/* Narrows a comparison by an earlier sibling on its field. Where a row has several values, each of
 * the two may hold for another, so they cannot be joined. */
static void join_ends(matcher *m, int earlier, int later) {
    const gs_clause *a = &m->where->clauses[earlier], *b = &m->where->clauses[later];
    bound_clause *x = &m->bound[earlier], *y = &m->bound[later];
    if (x->span_count != 1 || y->span_count != 1 || a->field != b->field ||
        m->columns[a->field]->several)
        return;
    if (x->spans->first > y->spans->first) y->spans->first = x->spans->first;
    if (x->spans->end < y->spans->end) y->spans->end = x->spans->end;
    y->span_count = y->spans->first < y->spans->end;
    y->candidates = y->span_count ? rows_in(m->columns[a->field], *y->spans) : 0;
}

static void bind(matcher *m, int number) {
    const gs_clause *clauses = m->where->clauses;
    gs_clause_kind kind = clauses[number].kind;
    if (kind >= GS_CLAUSE_IN) {
        bind_comparison(m, number);
        return;
    }
    bound_clause *bound = &m->bound[number];
    bound->candidates = kind == GS_CLAUSE_OR ? 0 : m->range.end - m->range.first;
    for (int child = number + 1; child < clauses[number].end; child = clauses[child].end) {
        bind(m, child);
        for (int other = number + 1; kind != GS_CLAUSE_OR && other < child;
             other = clauses[other].end)
            join_ends(m, other, child);
        if (kind == GS_CLAUSE_OR) {
            bound->candidates += m->bound[child].candidates;
        } else if (kind == GS_CLAUSE_AND && m->bound[child].candidates < bound->candidates) {
            bound->candidates = m->bound[child].candidates;
            bound->narrowest = child;
        }
    }
}

static bool has_rank(const bound_clause *bound, uint32_t rank) {
    const rank_span *span = bound->spans;
    for (int count = bound->span_count; count > 1; count -= count / 2)
        span += span[count / 2].first <= rank ? count / 2 : 0;
    return rank - span->first < span->end - span->first;
}

static bool has_ranks(const bound_clause *bound, const uint32_t *counted, int wanted) {
    for (uint32_t i = 1; wanted > 0 && i <= counted[0]; i++)
        wanted -= has_rank(bound, counted[i]);
    return wanted == 0;
}

typedef struct row_block {
    const uint32_t *rows;
    int count;
    int proven;  /* a comparison that holds for all of them, or 0 */
    bool is_run; /* a whole block of rows that follow each other */
} row_block;

/* Written so that the compiler makes vector code of the comparisons. */
static uint64_t within_span(const uint32_t *ranks, row_block block, rank_span span) {
    uint32_t picked[BLOCK_ROWS];
    if (block.is_run) {
        ranks += *block.rows;
    } else {
        for (int i = 0; i < BLOCK_ROWS; i++)
            picked[i] = i < block.count ? ranks[block.rows[i]] : GS_NO_RANK;
        ranks = picked;
    }
    uint8_t flags[BLOCK_ROWS];
    for (int i = 0; i < BLOCK_ROWS; i++)
        flags[i] = ranks[i] - span.first < span.end - span.first;
    uint64_t held = 0;
    for (int i = 0; i < BLOCK_ROWS; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        /* The product has the low bits of the eight bytes side by side in its top byte. */
        held |= (eight * UINT64_C(0x0102040810204080) >> 56) << i;
    }
    return held;
}

/* These two return the bits of those rows, among the ones given, for which a clause holds. */
static uint64_t compare(const matcher *m, int number, row_block block, uint64_t among) {
    const gs_clause *clause = &m->where->clauses[number];
    const bound_clause *bound = &m->bound[number];
    const gs_column *column = m->columns[clause->field];
    uint64_t held = 0;
    if (bound->span_count == 0) return 0;
    if (bound->span_count == 1 && !column->several)
        return within_span(column->ranks, block, *bound->spans) & among;
    int wanted = clause->kind == GS_CLAUSE_ALL ? bound->span_count : 1;
    for (; among; among &= among - 1) {
        int i = __builtin_ctzll(among);
        uint32_t rank = column->ranks[block.rows[i]];
        bool holds = rank < GS_SEVERAL_RANKS || rank == GS_NO_RANK
                         ? wanted == 1 && has_rank(bound, rank)
                         : has_ranks(bound, column->several + (rank - GS_SEVERAL_RANKS), wanted);
        held |= (uint64_t)holds << i;
    }
    return held;
}

static uint64_t test(const matcher *m, int number, row_block block, uint64_t among) {
    const gs_clause *clauses = m->where->clauses;
    gs_clause_kind kind = clauses[number].kind;
    if (kind >= GS_CLAUSE_IN)
        return number == block.proven ? among : compare(m, number, block, among);
    uint64_t open = among; /* no child has yet failed for them, or under OR, has yet held */
    for (int child = number + 1; open && child < clauses[number].end; child = clauses[child].end) {
        uint64_t held = test(m, child, block, open);
        open = kind == GS_CLAUSE_OR ? open & ~held : held;
    }
    return kind == GS_CLAUSE_AND ? open : among & ~open;
}

static void test_block(const matcher *m, row_block block) {
    int64_t *ids = (int64_t *)(m->ids->data + m->ids->bytes), count = 0;
    uint64_t held = test(m, 0, block, UINT64_MAX >> (BLOCK_ROWS - block.count));
    const gs_slot *slots[BLOCK_ROWS];
    for (; held; held &= held - 1) {
        slots[count] = gs_table_slot(m->table, m->range.first + block.rows[__builtin_ctzll(held)]);
        gs_prefetch(slots[count++]);
    }
    int64_t live = 0;
    for (int64_t i = 0; i < count; i++) {
        ids[live] = slots[i]->id;
        live += !atomic_load_explicit(&slots[i]->is_dead, memory_order_relaxed);
    }
    m->ids->bytes += (size_t)live * sizeof *ids;
}

static void test_span(const matcher *m, int number, rank_span span) {
    const gs_clause *clause = &m->where->clauses[number];
    const gs_column *column = m->columns[clause->field];
    const uint32_t *rows = column->rows + column->starts[span.first];
    for (int64_t at = 0, count = rows_in(column, span); at < count; at += BLOCK_ROWS)
        test_block(m, (row_block){rows + at, (int)gs_min(BLOCK_ROWS, count - at),
                                  clause->kind == GS_CLAUSE_ALL ? 0 : number, false});
}

static void test_all_rows(const matcher *m) {
    uint32_t rows[BLOCK_ROWS];
    for (int64_t at = 0, count = m->range.end - m->range.first; at < count; at += BLOCK_ROWS) {
        for (uint32_t i = 0; i < BLOCK_ROWS; i++)
            rows[i] = (uint32_t)at + i;
        test_block(
            m, (row_block){rows, (int)gs_min(BLOCK_ROWS, count - at), 0, count - at >= BLOCK_ROWS});
    }
}

/* For a clause with fewer candidates than there are rows, which so has no NOT to start from. */
static void test_candidates(const matcher *m, int number) {
    const gs_clause *clauses = m->where->clauses, *clause = &clauses[number];
    const bound_clause *bound = &m->bound[number];
    if (clause->kind == GS_CLAUSE_AND) test_candidates(m, bound->narrowest);
    if (clause->kind == GS_CLAUSE_OR)
        for (int child = number + 1; child < clause->end; child = clauses[child].end)
            test_candidates(m, child);
    for (int i = 0; i < bound->span_count; i++)
        if (clause->kind != GS_CLAUSE_ALL || i == bound->narrowest)
            test_span(m, number, bound->spans[i]);
}

gs_status gs_where_match(const gs_where *where, const gs_table *table, gs_slot_range range,
                         gs_column *const *columns, gs_buffer *ids, gs_error *err) {
    matcher m = {.where = where, .table = table, .range = range, .columns = columns, .ids = ids};
    m.bound = gs_alloc_zeroed(1, (size_t)where->clause_count * sizeof *m.bound +
                                     (size_t)where->operand_count * sizeof *m.spans);
    if (!m.bound) return gs_fail_nomem(err, "the filter");
    m.spans = (rank_span *)(m.bound + where->clause_count);
    bind(&m, 0);
    int64_t rows = range.end - range.first, candidates = m.bound->candidates;
    bool scans = candidates * SCAN_DIVISOR >= rows;
    gs_status status =
        gs_buffer_reserve(ids, (size_t)(scans ? rows : candidates) * sizeof(int64_t), err);
    if (status == GS_OK && !scans) test_candidates(&m, 0);
    if (status == GS_OK && scans) test_all_rows(&m);
    gs_free(m.bound);
    return status;
}
