/* Making an index from a file that holds vectors, or is an index already. */
#ifndef GS_CLI_MAKE_INDEX_H
#define GS_CLI_MAKE_INDEX_H

#include "cli/command.h"
#include "formats/input.h"

/* An index that may still have to be filled. Opening is quick for a file of vectors, so a command
 * can check its other arguments before the long work. A zeroed one is safe to release. */
typedef struct gs_index_maker {
    gs_index *index;
    gs_input *input;
    bool needs_rows;
    int more_files; /* the operands after the first, which filling adds too; the caller sets it */
    gs_index_info info; /* as of the last call */
} gs_index_maker;

/* An index file is taken as it is, unless an option asks for something else. Then it is built anew
 * from its rows, which for one of our own files needs may_rebuild. */
GS_NODISCARD gs_status gs_index_maker_open(gs_args *args, const char *path, bool may_rebuild,
                                           gs_index_maker *maker, gs_error *err);
GS_NODISCARD gs_status gs_index_maker_fill(gs_args *args, gs_index_maker *maker, gs_error *err);
/* Fills the index and writes it, after which only maker->info may be used. It says what a FAISS
 * file cannot keep. nprobe may be 0. */
GS_NODISCARD gs_status gs_index_maker_write(gs_args *args, gs_index_maker *maker, const char *path,
                                            bool faiss, int64_t nprobe, gs_error *err);
void gs_index_maker_release(gs_index_maker *maker);

/* Adds every row of a file in one change, under the ids that --ids names or else the file's own.
 * --upsert lets them replace rows. The rows of an index that has a transform go only to one with
 * the same fit. The index may be replaced, as by gs_cli_make_room. */
GS_NODISCARD gs_status gs_cli_add_file(gs_args *args, const char *path, gs_index **index,
                                       gs_error *err);

#endif
