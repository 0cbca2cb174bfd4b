/* The search route, and the one that measures a search's recall. */
#include "base/alloc.h"
#include "base/arith.h"
#include "server/routes/arrays.h"
#include "server/routes/routes.h"
#include "server/routes/row_text.h"

#include <float.h>

#define DEFAULT_K 10

typedef struct search {
    gs_request *request;
    gs_array queries, like, allow, deny, filters;
    const char **where_each;
    int64_t count; /* of queries */
    gs_query query;
    gs_search_options options;
    gs_search_stats stats;
    gs_row_format format;
} search;

static gs_status read_queries(search *s) {
    gs_request *request = s->request;
    gs_status status = gs_field_rows(request, "queries", &s->queries, NULL);
    if (status != GS_OK) return status;
    json_t *like = gs_field(request, "like");
    if (like && gs_view_is_given(s->queries.view))
        return gs_fail(&request->error, GS_ERR_INVALID, "give queries or like, not both");
    status = like || request->is_npy ? gs_field_ids(request, "like", &s->like)
                                     : gs_field_require(request, "queries");
    s->count = like ? (int64_t)json_array_size(like) : s->queries.view.shape[0];
    s->query.vectors = s->queries.view;
    s->query.like = gs_array_ids(&s->like);
    return status;
}

static gs_status read_hits_wanted(search *s) {
    gs_request *request = s->request;
    gs_query *query = &s->query;
    int64_t limit = request->server->options.max_results;
    double radius = 0;
    bool has_radius = gs_field(request, "radius") != NULL;
    query->k = has_radius ? 0 : DEFAULT_K;
    gs_status status = gs_field_integer(request, "k", 1, INT64_MAX, &query->k);
    if (status == GS_OK) status = gs_field_integer(request, "offset", 0, limit, &query->offset);
    if (status == GS_OK) status = gs_field_real(request, "radius", -FLT_MAX, FLT_MAX, &radius);
    if (status == GS_OK)
        status = gs_field_integer(request, "max_results", 1, limit, &s->options.max_results);
    if (status != GS_OK) return status;
    s->options.has_radius = has_radius;
    s->options.radius = (float)radius;

    if (query->k && s->options.max_results)
        return gs_fail(&request->error, GS_ERR_INVALID,
                       "max_results: applies only to a search with a radius and no k");
    if (!query->k && !s->options.max_results) s->options.max_results = limit;
    /* The hits before a page are found too, so they count. */
    if (gs_max(query->k, 1) <= limit / gs_max(s->count, 1) - query->offset) return GS_OK;
    return gs_fail(&request->error, GS_ERR_LIMIT,
                   "%" PRId64 " queries of %" PRId64 " hits%s pass the limit of %" PRId64
                   " results in one reply (--max-results)",
                   s->count, gs_max(query->k, 1), query->offset ? ", with the offset," : "", limit);
}

static gs_status read_where(search *s) {
    gs_request *request = s->request;
    if (!json_is_array(gs_field(request, "where")))
        return gs_field_json(request, "where", &s->query.where);
    gs_status status = gs_field_json_items(request, "where", &s->filters);
    if (status == GS_OK)
        status = gs_request_alloc(request, s->filters.count, sizeof *s->where_each,
                                  (void *)&s->where_each);
    for (int64_t i = 0; status == GS_OK && i < s->filters.count; i++)
        s->where_each[i] = s->filters.texts[i].data;
    s->query.where_each = s->where_each;
    s->query.where_count = s->filters.count;
    return status;
}

static gs_status read_search(gs_request *request, search *s) {
    *s = (search){.request = request,
                  .query = GS_QUERY_INIT,
                  .options = GS_SEARCH_OPTIONS_INIT,
                  .stats = GS_SEARCH_STATS_INIT};
    gs_search_options *options = &s->options;
    int64_t threads = 0;
    bool with_stats = false;
    gs_status status = read_queries(s);
    if (status == GS_OK) status = read_hits_wanted(s);
    if (status == GS_OK)
        status = gs_field_integer(request, "nprobe", 1, INT64_MAX, &options->nprobe);
    if (status == GS_OK) status = gs_field_real(request, "recall", 0, 1, &options->recall);
    /* The library would take 0 for "not given". */
    if (status == GS_OK && options->recall == 0 && gs_field(request, "recall"))
        status = gs_field_mismatch(request, "recall", gs_field(request, "recall"), "more than 0");
    if (status == GS_OK)
        status = gs_field_boolean(request, "strict_nprobe", &options->strict_nprobe);
    if (status == GS_OK) status = gs_field_threads(request, &threads);
    if (status == GS_OK) status = gs_field_ids(request, "allow", &s->allow);
    if (status == GS_OK) status = gs_field_ids(request, "deny", &s->deny);
    if (status == GS_OK) status = read_where(s);
    if (status == GS_OK) status = gs_field_name(request, "group_by", &s->query.group_by);
    if (status == GS_OK) status = gs_row_format_read(request, false, &s->format);
    if (status == GS_OK) status = gs_field_boolean(request, "with_stats", &with_stats);
    options->threads = (int)threads;
    options->stats = with_stats ? &s->stats : NULL;
    options->progress = gs_request_progress(request);
    s->query.allow = gs_array_ids(&s->allow);
    s->query.deny = gs_array_ids(&s->deny);
    s->query.options = options;
    return status;
}

static void release_search(search *s) {
    gs_array_release(&s->queries);
    gs_array_release(&s->like);
    gs_array_release(&s->allow);
    gs_array_release(&s->deny);
    gs_array_release(&s->filters);
    gs_free((void *)s->where_each);
}

gs_status gs_handle_search(gs_request *request) {
    gs_printer *text = &request->reply;
    gs_rows *hits = NULL;
    search s;
    gs_status status = read_search(request, &s);
    if (status == GS_OK)
        status = gs_collection_search(request->server->db, request->name, &s.query, &s.format.read,
                                      &hits, &request->error);
    gs_printer_put(text, "{\"results\":[");
    for (int64_t i = 0; status == GS_OK && i < hits->queries; i++) {
        if (i) gs_printer_put(text, ",");
        status =
            gs_row_print_array(request, &s.format, hits, hits->offsets[i], hits->offsets[i + 1]);
    }
    gs_printer_put(text, "]");
    if (s.options.stats)
        gs_printer_printf(text,
                          ",\"stats\":{\"lists_probed\":%" PRId64 ",\"rows_screened\":%" PRId64
                          ",\"rows_scored\":%" PRId64 ",\"fallbacks\":%" PRId64 "}",
                          s.stats.lists_probed, s.stats.rows_screened, s.stats.rows_scored,
                          s.stats.fallbacks);
    gs_printer_put(text, "}");
    gs_rows_free(hits);
    release_search(&s);
    return status;
}

gs_status gs_handle_recall(gs_request *request) {
    double recall = 0;
    search s;
    gs_status status = read_search(request, &s);
    if (status == GS_OK && !s.query.k)
        status =
            gs_fail(&request->error, GS_ERR_INVALID, "k: this field is required with a radius");
    /* The search and the exact one each hold k hits for every query. */
    if (status == GS_OK)
        status = gs_request_charge(request, 2 * s.count * s.query.k *
                                                (int64_t)(sizeof(int64_t) + sizeof(float)));
    if (status == GS_OK)
        status = gs_collection_measure_recall(request->server->db, request->name, &s.query, &recall,
                                              &request->error);
    gs_printer_put(&request->reply, "{\"recall\":");
    gs_printer_double(&request->reply, recall);
    gs_printer_put(&request->reply, "}");
    release_search(&s);
    return status;
}
