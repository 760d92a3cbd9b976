/* Builds component values out of cells, one row at a time, and judges each row: missing values, bad
 * bounds, repeated unique keys. Every failure names its line and column. */
#ifndef CLI_IMPORT_ROWS_H
#define CLI_IMPORT_ROWS_H

#include "cli/import/decimal.h"
#include "cli/import/matcher.h"
#include "cli/import/references.h"

/* A field in the row being built. */
typedef struct slot {
    size_t component;     /* A position in the result's components. */
    size_t parts;         /* Its scalars, or for a scale the axes that the row gives. */
    size_t mapped_parts;  /* What each row starts that with. */
    const char **columns; /* For each part, the column that gave it, or NULL. */
    const char *gap;      /* A column that should have had a value, or NULL. */
    excerpt gap_text;     /* What it had instead. */
    bool is_required;     /* A row that does not mention it lacks a value. */
    bool was_given;       /* By some row. */
    size_t absences;      /* Rows in which it took its default. */
} slot;

/* A unique index of one of the components. */
typedef struct unique_keys {
    const key_index *index;
    size_t position; /* Of its first field, among the builder's. */
    name_map lines;  /* By key. */
} unique_keys;

typedef struct row_builder {
    const import_options *options;
    const char *archetype;
    imported *result;
    field_list fields;
    slot *slots; /* One for each field. */
    LIST(unique_keys) uniques;
    matcher names;
    linker links;
    named_targets targets;
    decimal_marks marks;
    name_map ignored;
    size_t line;
    uint32_t disabled; /* What the row says, as orr_disabled_of() would. */
    bool lacks_digits; /* The row failed for a word where a number belongs. */
    float axes[MAX_AXES];
    bool has_geometry, drops_height, lacks_height;
    buffer key, parent, trimmed, number;
} row_builder;

void rows_start(row_builder *rows, const subject *archetype, const import_options *options,
                imported *result);
bool rows_finish(row_builder *rows);
void rows_free(row_builder *rows);

/* Makes messages and options count rows, such as "item", in place of lines. */
void rows_count_in(row_builder *rows, const char *unit);

/* Matches columns, and notes those that have no use. Fails for one that could be two fields. */
bool rows_bind(row_builder *rows, column_list *columns);

/* Whether a line lies within --first-line and --last-line. */
bool rows_want_line(const row_builder *rows, size_t line);

void row_begin(row_builder *rows, size_t line);
bool row_end(row_builder *rows);

/* Gives one scalar, a list or a key. A NULL `text` is a missing value. `is_localised` allows
 * decimal commas and grouped thousands. `column` must last until the row ends. */
bool row_put(row_builder *rows, const use *target, const char *column, const char *text,
             bool is_localised);

/* Gives a list of records that has been parsed already. */
bool row_put_records(row_builder *rows, const use *target, const char *column,
                     const json_value *records);

/* NULL unless the use is of a field. */
const value_type *use_type(const row_builder *rows, const use *target);

/* Whether it is of a whole scale, which may come as one value for each axis. */
bool use_takes_axes(const row_builder *rows, const use *target);

/* The scalars that a use stands for: above 1 only for a whole vector or array. */
size_t use_width(const row_builder *rows, const use *target);

/* Says that a list of `count` values follows, part by part. Fails unless that suits the use. */
bool row_expect_parts(row_builder *rows, const use *target, const char *column, size_t count);

/* Puts the current line and `column`, unless that is NULL, before the failure. */
bool row_fail(const row_builder *rows, const char *column);

/* Fails, saying what could have been matched. */
bool rows_fail_unmatched(const row_builder *rows, const column_list *columns);

/* `column` is as the remark shows it. */
void rows_note_ignored(row_builder *rows, const char *column);

#endif
