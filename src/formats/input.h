/* Reading rows from any file that holds them: binary, text, JSON, HDF5 or an index, plain or
 * gzipped, named or piped. This is the static library gs_formats, for the programs and the Python
 * extension. libgsearch itself has only the binary formats and FAISS. */
#ifndef GS_FORMATS_INPUT_H
#define GS_FORMATS_INPUT_H

#include <gsearch/index.h>

GS_BEGIN_DECLS

/* What the rows are for, which decides their dtype and an HDF5 file's default dataset. */
typedef enum gs_role {
    GS_ROLE_VECTORS, /* a dtype that an index takes; "train" */
    GS_ROLE_QUERIES, /* the same; "test" */
    GS_ROLE_TRUTH,   /* i32 or i64, with distances where the file has them; "neighbors" */
    GS_ROLE_IDS,     /* one row or one column of ids; read it with gs_input_read_ids */
    GS_ROLE_STORED,  /* the file's own dtype, and f32 for text; "train" */
    GS_ROLE_INTEGERS /* the same, but i64 for text */
} gs_role;

/* What the user can say about a file. Each is the CLI flag of that name. */
typedef enum gs_setting {
    GS_SETTING_FORMAT,
    GS_SETTING_DATASET,
    GS_SETTING_DELIMITER,
    GS_SETTING_DECIMAL,
    GS_SETTING_HEADER,
    GS_SETTING_SKIP_ROWS,
    GS_SETTING_ID_COLUMN,
    GS_SETTING_LABEL_COLUMN,
    GS_SETTING_VECTOR_COLUMN,
    GS_SETTING_COLUMNS,
    GS_SETTING_DIM,
    GS_SETTING_MAX_ROWS,
    GS_SETTING_COUNT
} gs_setting;

/* Values as typed, or NULL. */
typedef struct gs_settings {
    const char *value[GS_SETTING_COUNT];
} gs_settings;

/* "format", "skip-rows" and so on. */
const char *gs_setting_name(gs_setting setting);
GS_NODISCARD gs_status gs_settings_check(const gs_settings *settings, gs_error *err);

/* How to load an input that turns out to be an index. */
typedef struct gs_input_index_options {
    gs_open_options open;
    uint64_t seed; /* these three are for FAISS files, as in gs_faiss_import_options */
    const gs_metric *metric;
    const gs_dtype *storage;
    bool imports_on_disk; /* a FAISS file's rows go to open.folder */
} gs_input_index_options;

/* The ids of the collection that the rows, or a list of ids, are for. */
typedef enum gs_input_id_type {
    GS_INPUT_IDS_INTEGERS,
    GS_INPUT_IDS_STRINGS, /* as they are written, digits too */
    GS_INPUT_IDS_EITHER   /* of a new collection: integers if all are written so. Not for a list */
} gs_input_id_type;

/* What the rows that a collection has already hold in one field. */
typedef enum gs_input_held {
    GS_INPUT_HOLDS_NOTHING,
    GS_INPUT_HOLDS_TEXT,  /* strings, and no numbers or booleans */
    GS_INPUT_HOLDS_VALUES /* some numbers or booleans */
} gs_input_held;

/* Start from {0}. Strings are borrowed until the input is freed. */
typedef struct gs_input_options {
    gs_role role;
    gs_settings settings;
    /* Tried in their place when settings give no reading, or one of another dim than expected. */
    const gs_settings *fallback;
    /* A setting that does not apply to the format is an error, unless this is set. */
    bool allow_unused;
    int64_t expected_dim; /* settles ambiguities, and another dim is an error; 0: any */
    bool renumber;        /* leave out the file's ids */
    bool zero_is_id;      /* a list of ids that starts with 0 is not suspected of having a header */
    bool keywords; /* errors name settings as Python spells them: max_rows=5, not --max-rows 5 */
    bool may_fork; /* to read an HDF5 file in a child, where a crash does no harm */
    /* The rows are for a collection: they have no labels, and their other fields are metadata. */
    bool metadata;
    gs_input_id_type id_type; /* with metadata, or for GS_ROLE_IDS */
    const char *text_columns; /* with metadata: --text-columns, which are never numbers; or NULL */
    /* With metadata: is asked about a table's column, whose name comes as a JSON string, when one
     * of its cells could be of two types. It may be NULL. */
    gs_status (*find_held)(void *user, gs_label name, gs_input_held *out, gs_error *err);
    void *held_user;
    const gs_input_index_options *index; /* NULL: on the CPU, and mapped if it can be */
    /* Receives each remark, such as which columns were taken as what. It may be NULL. */
    void (*note)(void *user, const char *text);
    void *note_user;
    gs_progress progress;
} gs_input_options;

/* Rows that belong to the input, valid until its next read. Floats are finite and fit f32. */
typedef struct gs_input_rows {
    int64_t first;          /* the number of the first one in the file, from 0 */
    gs_view values;         /* [n, dim] */
    gs_view ids;            /* i64 [n], or zeroed */
    const gs_label *labels; /* [n], or NULL */
    gs_view distances;      /* truth only: f32 [n, k] as the file has them, or zeroed */
    /* These two are [n] or NULL, and their texts have no terminator. */
    const gs_label *string_ids; /* in place of ids */
    const gs_label *metadata;   /* a JSON object each, which has not been through a parser */
} gs_input_rows;

typedef struct gs_input_info {
    const char *name;   /* the path, or "standard input" */
    const char *format; /* "fvecs", "csv", "hdf5", "faiss", "index" and so on */
    int64_t rows;       /* -1 while only reading to the end can tell */
    int64_t dim;
    gs_dtype dtype;
    bool has_ids, has_labels, has_string_ids, has_metadata;
    /* An index's, or an HDF5 file's. The distances stored in the latter are not ours: they are
     * roots for l2 and 1 - cos for cosine. */
    bool has_metric;
    gs_metric metric;
    int64_t nprobe; /* the default stored in a FAISS IVF file, or 0 */
    unsigned used;  /* bit s is set if setting s was given and applied */
} gs_input_info;

/* Refuses a setting whose bit is not in used. prefix goes before its name in the message. */
GS_NODISCARD gs_status gs_settings_check_used(const gs_settings *settings, unsigned used,
                                              const char *prefix, const gs_input_info *info,
                                              gs_error *err);

typedef struct gs_input gs_input;

/* Works out the format and the layout. The path "-" is standard input. */
GS_NODISCARD gs_status gs_input_open(const char *path, const gs_input_options *options,
                                     gs_input **out, gs_error *err);
/* The same for a file's bytes, which are borrowed. name stands in for the path. */
GS_NODISCARD gs_status gs_input_open_memory(const char *name, const void *data, size_t bytes,
                                            const gs_input_options *options, gs_input **out,
                                            gs_error *err);
void gs_input_free(gs_input *input);
const gs_input_info *gs_input_get_info(const gs_input *input);

/* The next count rows, or fewer at the end of the file. Memory does not grow with the file. */
GS_NODISCARD gs_status gs_input_read(gs_input *input, int64_t count, gs_input_rows *rows,
                                     gs_error *err);
/* All that remain, as one view: of the file itself where it can be mapped, and otherwise of
 * memory or, when they are many, of an unnamed temporary file. */
GS_NODISCARD gs_status gs_input_read_all(gs_input *input, gs_input_rows *rows, gs_error *err);
/* All of a GS_ROLE_IDS input as i64 or i32 [n]. */
GS_NODISCARD gs_status gs_input_read_ids(gs_input *input, gs_view *ids, gs_error *err);
/* The same for one that was opened with GS_INPUT_IDS_STRINGS. */
GS_NODISCARD gs_status gs_input_read_string_ids(gs_input *input, const gs_label **ids,
                                                int64_t *count, gs_error *err);
/* Gives mapped pages back to the system. Views stay valid, and read the file again. */
void gs_input_drop_pages(gs_input *input);
/* Says that the rows of gs_input_read_all will be gone through in order, perhaps several times. */
void gs_input_expect_passes(gs_input *input);
/* Says that the first count of them will not be read again, so a temporary file need not keep them.
 */
void gs_input_discard(gs_input *input, int64_t count);

/* For the formats "index" and "faiss", the index itself. Otherwise NULL. */
const gs_index *gs_input_get_index(const gs_input *input);
/* The same, but it is then the caller's to free, and its rows can no longer be read here. */
gs_index *gs_input_take_index(gs_input *input);

GS_END_DECLS
#endif
