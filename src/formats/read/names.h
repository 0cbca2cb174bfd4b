/* What the name of a column, a key or an array says about its use. */
#ifndef GS_FORMATS_READ_NAMES_H
#define GS_FORMATS_READ_NAMES_H

#include <gsearch/index.h>

GS_BEGIN_DECLS

/* From GS_NAME_PANDAS_INDEX on, each has a better claim to the ids than the one before. */
typedef enum gs_name_kind {
    GS_NAME_OTHER,
    GS_NAME_LABEL,
    GS_NAME_PANDAS_INDEX,
    GS_NAME_INDEX,
    GS_NAME_SOME_ID, /* its last word is id, as in doc_id, movieId and Product ID */
    GS_NAME_ID
} gs_name_kind;

/* np.savetxt puts "# " before a header. */
gs_label gs_name_uncomment(gs_label name);
gs_name_kind gs_name_classify(gs_label name, bool first_column);
/* The strength of its claim to the ids, or 0 if it has none. */
int gs_name_id_claim(gs_label name);
/* Such as "embedding". The name alone never makes a field the vector, but it does make it a rival.
 */
bool gs_name_suggests_vector(gs_label name);
/* The same for its last word, as in "text_embedding". */
bool gs_name_ends_like_vector(gs_label name);
/* Such as "docid", "keys" or "item_no". It never makes a field the ids, but raises a doubt. */
bool gs_name_suggests_id(gs_label name);

GS_END_DECLS
#endif
