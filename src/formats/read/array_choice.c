/* Which of a file's named arrays are the vectors, the ids and the labels. Names count as they do
 * for the fields of a table. */
#include "formats/read/arrays.h"
#include "formats/read/names.h"

#define LISTED_NAMES 12

static const gs_array *first_of(const gs_arrays *arrays) {
    return (const gs_array *)arrays->list.data;
}

static size_t count_of(const gs_arrays *arrays) {
    return arrays->list.bytes / sizeof(gs_array);
}

static const gs_array *find(const gs_arrays *arrays, const char *name) {
    for (size_t i = 0; i < count_of(arrays); i++)
        if (gs_span_equals(first_of(arrays)[i].name, GS_SPAN(name))) return &first_of(arrays)[i];
    return NULL;
}

/* Ends a message with the names of the arrays. */
static gs_status list_names(const gs_arrays *arrays, gs_error *err) {
    size_t count = count_of(arrays);
    gs_error_append(err, ". The file has:");
    for (size_t i = 0; i < count && i < LISTED_NAMES; i++)
        gs_error_append(err, " '%.*s'", GS_SHOWN(first_of(arrays)[i].name));
    if (count > LISTED_NAMES) gs_error_append(err, " and %zu more", count - LISTED_NAMES);
    return GS_ERR_FORMAT;
}

static gs_status find_given(const gs_input *input, const gs_arrays *arrays, gs_setting setting,
                            const char *name, const gs_array **out, gs_error *err) {
    if ((*out = find(arrays, name))) return GS_OK;
    gs_error_set(err, GS_ERR_FORMAT, "%s: --%s: no array is named '%s'", input->info.name,
                 gs_setting_name(setting), name);
    return list_names(arrays, err);
}

static gs_name_kind kind_of(const gs_array *array) {
    return gs_name_classify(array->name, false);
}

/* An array under a name like "embeddings" counts even if it cannot be read, so that the error is
 * about it, and another array is not taken in its place. */
static bool may_be_vectors(const gs_array *array) {
    const gs_binary *layout = &array->layout;
    if (gs_name_ends_like_vector(array->name)) return true;
    return layout->kind && !gs_array_has_strings(array) && !layout->one_axis &&
           kind_of(array) == GS_NAME_OTHER;
}

static bool may_be_id_list(const gs_array *array) {
    return gs_name_id_claim(array->name) > 0;
}

/* Returns how many arrays pass, and sets out to one of them. */
static size_t count_where(const gs_arrays *arrays, bool (*passes)(const gs_array *),
                          const gs_array **out) {
    size_t count = 0;
    for (size_t i = 0; i < count_of(arrays); i++) {
        if (!passes(&first_of(arrays)[i])) continue;
        *out = &first_of(arrays)[i];
        count++;
    }
    return count;
}

gs_status gs_arrays_choose_vectors(gs_input *input, const gs_arrays *arrays,
                                   gs_array_choice *choice, gs_error *err) {
    gs_role role = input->options.role;
    gs_setting setting = role == GS_ROLE_IDS && !input->options.settings.value[GS_SETTING_DATASET]
                             ? GS_SETTING_ID_COLUMN
                             : GS_SETTING_DATASET;
    const char *given = gs_input_setting(input, setting);
    if (given) return find_given(input, arrays, setting, given, &choice->vectors, err);
    choice->vectors =
        count_of(arrays) == 1 ? first_of(arrays) : find(arrays, gs_role_dataset(role));
    if (choice->vectors) return GS_OK;
    size_t count = count_where(arrays, role == GS_ROLE_IDS ? may_be_id_list : may_be_vectors,
                               &choice->vectors);
    if (count == 1) return GS_OK;
    if (count == 0 && find(arrays, "format") && find(arrays, "data"))
        return gs_fail(err, GS_ERR_UNSUPPORTED,
                       "%s: this is a SciPy sparse matrix; save its toarray() with np.save",
                       input->info.name);
    const char *option = role == GS_ROLE_QUERIES ? "query-dataset" : gs_setting_name(setting);
    gs_error_set(err, GS_ERR_FORMAT, "%s: %s array could hold the %s; give --%s", input->info.name,
                 count ? "more than one" : "no", gs_input_wants_ids(input) ? "ids" : "vectors",
                 option);
    return list_names(arrays, err);
}

/* Whether it has one value for each row of the vectors. */
static bool is_column(const gs_array *array, const gs_array *vectors) {
    const gs_binary *layout = &array->layout;
    int64_t rows = vectors->layout.stated_rows;
    return layout->one_axis ? layout->dim == rows : layout->dim == 1 && layout->stated_rows == rows;
}

static gs_status check_column(const gs_input *input, const gs_array *array, const gs_array *vectors,
                              gs_setting setting, gs_error *err) {
    if (!array || !array->layout.kind || is_column(array, vectors)) return GS_OK;
    return gs_fail(err, GS_ERR_FORMAT,
                   "%s: array '%.*s' does not have one value for each of the %" PRId64
                   " rows of '%.*s'; give --%s, which may be none",
                   input->info.name, GS_SHOWN(array->name), vectors->layout.stated_rows,
                   GS_SHOWN(vectors->name), gs_setting_name(setting));
}

/* Where the file has several sets of vectors, ids of another length are those of another set. */
static gs_status find_ids(const gs_input *input, const gs_arrays *arrays, gs_array_choice *choice,
                          gs_error *err) {
    const gs_array *other, *rival = NULL;
    bool several = count_where(arrays, may_be_vectors, &other) > 1;
    for (size_t i = 0; i < count_of(arrays); i++) {
        const gs_array *array = &first_of(arrays)[i];
        if (array == choice->vectors || array == choice->labels || !may_be_id_list(array) ||
            (several && array->layout.kind && !is_column(array, choice->vectors)))
            continue;
        if (choice->ids && kind_of(array) < kind_of(choice->ids)) continue;
        rival = choice->ids && kind_of(array) == kind_of(choice->ids) ? choice->ids : NULL;
        choice->ids = array;
    }
    if (!rival) return GS_OK;
    return gs_fail(err, GS_ERR_FORMAT,
                   "%s: the ids could be '%.*s' or '%.*s'; give --id-column, which may be none",
                   input->info.name, GS_SHOWN(rival->name), GS_SHOWN(choice->ids->name));
}

/* With no ids, integers under a name like "docid" may be the ids, or may be a fact about each row.
 */
static gs_status refuse_doubtful_ids(const gs_input *input, const gs_arrays *arrays,
                                     const gs_array_choice *choice, gs_error *err) {
    for (size_t i = 0; i < count_of(arrays); i++) {
        const gs_array *array = &first_of(arrays)[i];
        bool integers = array->layout.kind == 'i' || array->layout.kind == 'u';
        if (array == choice->vectors || array == choice->labels || !integers ||
            !is_column(array, choice->vectors) || !gs_name_suggests_id(array->name))
            continue;
        return gs_fail(err, GS_ERR_FORMAT,
                       "%s: array '%.*s' has whole numbers under such a name, so it may hold ids: "
                       "give --id-column %.*s or --id-column none",
                       input->info.name, GS_SHOWN(array->name), GS_SHOWN(array->name));
    }
    return GS_OK;
}

static const gs_array *find_labels(const gs_arrays *arrays, const gs_array_choice *choice) {
    const gs_array *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < count_of(arrays); i++) {
        const gs_array *array = &first_of(arrays)[i];
        if (array == choice->ids || !gs_array_has_strings(array) ||
            !is_column(array, choice->vectors))
            continue;
        if (kind_of(array) == GS_NAME_LABEL) return array;
        found = array;
        count++;
    }
    return count == 1 && !choice->ids ? found : NULL;
}

gs_status gs_arrays_choose_beside(gs_input *input, const gs_arrays *arrays, gs_array_choice *choice,
                                  gs_error *err) {
    if (gs_input_wants_ids(input) || input->options.role == GS_ROLE_QUERIES) return GS_OK;
    const char *id = gs_input_setting(input, GS_SETTING_ID_COLUMN);
    const char *label = gs_input_setting(input, GS_SETTING_LABEL_COLUMN);
    gs_status status = GS_OK;
    if (label && strcmp(label, "none") != 0)
        status = find_given(input, arrays, GS_SETTING_LABEL_COLUMN, label, &choice->labels, err);
    if (status == GS_OK && id && strcmp(id, "none") != 0)
        status = find_given(input, arrays, GS_SETTING_ID_COLUMN, id, &choice->ids, err);
    if (status == GS_OK && !id && gs_input_uses_ids(input))
        status = find_ids(input, arrays, choice, err);
    if (status == GS_OK)
        status = check_column(input, choice->ids, choice->vectors, GS_SETTING_ID_COLUMN, err);
    if (status == GS_OK)
        status = check_column(input, choice->labels, choice->vectors, GS_SETTING_LABEL_COLUMN, err);
    if (status != GS_OK) return status;
    if (!label) choice->labels = find_labels(arrays, choice);
    /* Only a collection has string ids. */
    if (choice->ids && gs_array_has_strings(choice->ids) && !input->options.metadata) {
        if (!label) choice->labels = choice->ids;
        choice->ids = NULL;
    }
    if (!gs_input_uses_ids(input))
        choice->ids = NULL;
    else if (!id && !choice->ids)
        return refuse_doubtful_ids(input, arrays, choice, err);
    return GS_OK;
}
