/* The list of checks. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static check *checks;
static int check_count;

void check_register(const char *name, void (*body)(gs_kind), gs_kind first, gs_kind last) {
    for (gs_kind kind = first; kind <= last; kind++) {
        check *grown = realloc(checks, (size_t)(check_count + 1) * sizeof *grown);
        if (!grown) abort();
        checks = grown;
        check *added = &checks[check_count++];
        *added = (check){.body = body, .kind = kind};
        snprintf(added->name, sizeof added->name, "%s/%s", name, gs_kind_name(kind));
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const check *)a)->name, ((const check *)b)->name);
}

const check *checks_all(int *count) {
    qsort(checks, (size_t)check_count, sizeof *checks, by_name);
    *count = check_count;
    return checks;
}
