/* What a command of the gsearch program is, and the arguments that it receives. */
#ifndef GS_CLI_COMMAND_H
#define GS_CLI_COMMAND_H

#include "base/error.h"
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Wrong usage. A command that returns it exits with 2; any other failure exits with 1. */
#define GS_ERR_USAGE ((gs_status)15)

/* The library refuses a bad option as invalid. Use this where the user typed it. */
static inline gs_status gs_as_usage(gs_status status) {
    return status == GS_ERR_INVALID ? GS_ERR_USAGE : status;
}

typedef struct gs_option {
    const char *name;  /* "nprobe" for --nprobe; NULL ends a list */
    const char *value; /* its placeholder in the help, such as "N"; NULL for a switch */
    const char *help;  /* NULL hides it from the help */
    char letter;       /* the short form, or 0 */
    bool repeats;      /* may be given more than once */
} gs_option;

/* What goes before an option's name: "-k", but "--kind". */
static inline const char *gs_option_dashes(const char *name) {
    return name[1] ? "--" : "-";
}

/* Options that several commands share. */
enum {
    GS_GROUP_INDEX = 1, /* --kind --metric --storage --lists --transform --constant --seed */
    GS_GROUP_RUN = 2,   /* --device --threads --scratch-bytes */
    GS_GROUP_INPUT = 4, /* --format --header --id-column and the rest of gs_setting */
    GS_GROUP_QUERY = 8, /* their --query-* forms, for a command whose second operand is queries */
    GS_GROUP_IDS = 16,  /* --ids-header --ids-column, for a file of ids that an option names */
    GS_GROUP_DATA = 32  /* --data */
};

typedef struct gs_args gs_args;

typedef struct gs_command {
    const char *name;
    const char *operands; /* such as "BASE QUERIES" */
    const char *summary;  /* one line */
    const char *details;  /* whole lines for the command's own help, or NULL */
    int min_operands, max_operands;
    const gs_option *options; /* or NULL */
    unsigned groups;
    /* Prints results to stdout. The caller prints err, and checks that stdout took every byte. */
    gs_status (*run)(gs_args *args, gs_error *err);
} gs_command;

#define GS_MAX_OPERANDS 4096
#define GS_MAX_OPTIONS 128

struct gs_args {
    const gs_command *command;
    const char *operands[GS_MAX_OPERANDS]; /* NULL past the last */
    int operand_count;
    struct {
        const gs_option *option;
        const char *value;
    } given[GS_MAX_OPTIONS];
    int given_count;
    bool help;
    unsigned settings_used;     /* the input options that the vectors file took, as bits */
    char disk_folder[PATH_MAX]; /* where its index keeps its rows (disk.h); empty: in memory */
    double disk_room;           /* the bytes that were free there when the command began */
    bool writes_faiss;          /* so its working files stay until the output is whole */
};

/* argv[0] is the command's name. */
GS_NODISCARD gs_status gs_args_parse(const gs_command *command, int argc, char **argv,
                                     gs_args *args, gs_error *err);
void gs_command_print_help(const gs_command *command);

/* An option's value, "" for a switch, or NULL if it was not given. */
const char *gs_args_text(const gs_args *args, const char *name);
/* The same for the nth use, from 0, of an option that repeats. */
const char *gs_args_nth(const gs_args *args, const char *name, int n);
bool gs_args_has(const gs_args *args, const char *name);
/* The name of the first option given from these groups, or NULL. */
const char *gs_args_first_of(const gs_args *args, unsigned groups);

/* These leave value as it is when the option was not given. Limits are inclusive. */
GS_NODISCARD gs_status gs_args_integer(const gs_args *args, const char *name, int64_t lowest,
                                       int64_t highest, int64_t *value, gs_error *err);
GS_NODISCARD gs_status gs_args_real(const gs_args *args, const char *name, double lowest,
                                    double highest, double *value, gs_error *err);
/* A number of bytes, with K, M or G for powers of 1,024. */
GS_NODISCARD gs_status gs_args_size(const gs_args *args, const char *name, int64_t *value,
                                    gs_error *err);
/* The same checks on any text, such as one item of a list. name is the option's. */
GS_NODISCARD gs_status gs_option_integer(const char *name, const char *text, int64_t lowest,
                                         int64_t highest, int64_t *value, gs_error *err);
GS_NODISCARD gs_status gs_option_real(const char *name, const char *text, double lowest,
                                      double highest, double *value, gs_error *err);

#endif
