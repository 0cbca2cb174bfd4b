/* Scoring a scan job in passes that fit the scratch memory. */
#ifndef GS_GPU_SCAN_LIST_SCAN_H
#define GS_GPU_SCAN_LIST_SCAN_H

#include "backend/paths.h"
#include "gpu/runtime/row_uploader.h"
#include "gpu/scan/gemm.h"
#include <optional>

namespace gs::gpu {

/*     while (list_scan.next_batch())
 *         while (list_scan.next_pass())
 *             read list_scan.pass.scores
 *
 * With probes a batch has one pass. Without, it has one for each window of rows. Half of the
 * scratch memory holds scores, an eighth goes to the batch's queries, and the rest is the reader's.
 * Nothing here waits for the card. */
class ListScan {
  public:
    ListScan(Session &owner, const gs_scan_job &scan_job);

    /* Scores are products of codes if screened, and else exact keys. reader_bytes is what the
     * reader needs for each query of a batch. */
    void start(bool screened, int64_t reader_bytes);
    bool can_screen() const { return session.paths & GS_PATH_CUBLAS && pass.format.has_codes; }
    bool next_batch();
    bool next_pass();

    bool has_one_pass() const { return passes() == 1; }
    bool is_last_pass() const { return next_window == passes(); }
    /* The scores that a query of this batch has in a pass, on average. */
    int64_t scores_per_query() const { return strips_per_query * kStrip; }
    /* Shares each query's rows in at most this many slices. */
    Split split(int64_t slices) const;

    SegmentTable table;
    Pass pass = {};
    int64_t first = 0, count = 0; /* the batch's queries */

  private:
    bool is_probed() const { return job.probe_offsets != nullptr; }
    bool encodes_queries() const { return is_screened || pass.format.is_bit_vector(); }
    int64_t passes() const { return is_probed() ? 1 : table.lists.size(); }
    int64_t score_budget() const;
    void size_windows();
    void choose_tile();
    void group_visits();
    void lay_out_groups();

    Session &session;
    const gs_scan_job &job;
    bool is_screened = false;
    int64_t largest_batch = 0, next_window = 0, strips_per_query = 0;
    /* Visitors of a list to a GEMM tile, or 1 if lists are scanned directly. */
    int tile_queries = 1;

    std::optional<RowUploader> uploader;
    Scratch<uint4> query_codes;
    Scratch<QueryTerms> query_terms;
    Scratch<float> scores;

    /* Only with probes. group_of has an entry for each list of the table, -1 between batches. */
    HostArray<int> group_of;
    HostArray<ListQueries> list_queries;
    HostArray<Group> groups;
    HostArray<Visit> visits;
    HostArray<int> visit_offsets;
    Scratch<Group> card_groups;
    Scratch<Visit> card_visits;
    Scratch<int> card_visit_offsets;
};

/* Gives a job's range its hits, but only if all goes well. */
void scan_range(Session &session, const gs_scan_job &job, gs_search_stats &stats);

} // namespace gs::gpu
#endif
