/* What a name says about its use. */
#include "formats/read/names.h"

#include "formats/read/number.h"

gs_span gs_name_uncomment(gs_span name) {
    if (!name.length || name.data[0] != '#') return name;
    return gs_span_trim((gs_span){name.data + 1, name.length - 1});
}

static gs_span singular(gs_span name) {
    if (gs_span_ends_with(name, "s")) name.length--;
    return name;
}

static bool starts_with(gs_span name, const char *start) {
    size_t length = strlen(start);
    return name.length > length && gs_span_is((gs_span){name.data, length}, start);
}

/* Words are parted by punctuation or a space, or in camel case by a capital. */
static bool ends_with_word(gs_span name, const char *word) {
    if (!gs_span_ends_with(name, word)) return false;
    const char *start = name.data + name.length - strlen(word);
    if (start == name.data || strchr("_-. ", start[-1])) return true;
    return start[-1] >= 'a' && start[-1] <= 'z' && *start >= 'A' && *start <= 'Z';
}

gs_name_kind gs_name_classify(gs_span name, bool first_column) {
    if (first_column) name = gs_name_uncomment(name);
    if (!name.length) return first_column ? GS_NAME_PANDAS_INDEX : GS_NAME_OTHER;
    if (gs_span_is(name, "unnamed: 0") || gs_span_is(name, "unnamed: 0.1") ||
        gs_span_is(name, "level_0"))
        return GS_NAME_PANDAS_INDEX;
    if (gs_span_is(name, "index") || gs_span_is(name, "idx")) return GS_NAME_INDEX;
    name = singular(name);
    if (gs_span_is(name, "label")) return GS_NAME_LABEL;
    if (gs_span_is(name, "id")) return GS_NAME_ID;
    return ends_with_word(name, "id") ? GS_NAME_SOME_ID : GS_NAME_OTHER;
}

int gs_name_id_claim(gs_span name) {
    gs_name_kind kind = gs_name_classify(name, false);
    return kind > GS_NAME_LABEL ? (int)kind : 0;
}

bool gs_name_suggests_id(gs_span name) {
    static const char *const words[] = {"key", "pk", "no", "no.", "nr", "number", "idx", "sku"};
    if (gs_span_is(name, "indices") || gs_span_is(name, "indexes")) return true;
    if (starts_with(name, "id_") || starts_with(name, "ids_")) return true;
    name = singular(name);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (ends_with_word(name, words[i])) return true;
    return gs_span_ends_with(name, "id");
}

static bool names_vector(gs_span name, bool (*matches)(gs_span, const char *)) {
    name = singular(name);
    return matches(name, "embedding") || matches(name, "vector") || matches(name, "emb") ||
           matches(name, "vec");
}

bool gs_name_suggests_vector(gs_span name) {
    return names_vector(name, gs_span_is);
}

bool gs_name_ends_like_vector(gs_span name) {
    return names_vector(name, ends_with_word);
}
