/* An index under test, changed in step with a model of what it should hold. */
#ifndef GS_TESTS_SUBJECT_H
#define GS_TESTS_SUBJECT_H

#include "model.h"
#include "staging.h"

typedef struct subject {
    gs_index_options options;
    gs_index *index; /* on the trial's device */
    gs_index *twin;  /* if that is not the CPU: a CPU index that gets the same calls */
    model model;
    staging rows_as; /* how rows are handed to the index */
} subject;

/* Fills in struct_size and the device, and makes 0 threads mean 3 on any machine. */
subject *subject_create(gs_index_options options);
/* Holds rows, with ids from 0 unless given. IVF is trained, however few the rows, so that its lists
 * are in play. dim comes from the rows. */
subject *subject_of(gs_index_options options, matrix rows, id_list ids);

void subject_add(subject *s, matrix rows, id_list ids);
void subject_upsert(subject *s, matrix rows, id_list ids);
void subject_remove(subject *s, id_list ids);
void subject_merge(subject *s, const subject *other);
void subject_train(subject *s);
/* Tells the model of rows that a check put into the index itself. */
void subject_expect(subject *s, matrix rows, id_list ids);

gs_index_info subject_info(const subject *s);
gs_open_options subject_open_options(const subject *s);
/* Frees the index and goes on with another, which should hold the same. */
void subject_replace_index(subject *s, gs_index *index);
/* Requires that the index holds the model's ids and values, and nothing else. */
void subject_require_contents(const subject *s);

/* Has the trial free an index. */
gs_index *index_owned(gs_index *index);

#endif
