/* Builds component values out of cells, one row at a time, and judges each row: missing values, bad
 * bounds, repeated unique keys. Every failure names its line and column. */
#ifndef CLI_IMPORT_ROWS_H
#define CLI_IMPORT_ROWS_H

#include "cli/import/decimal.h"
#include "cli/import/links.h"
#include "cli/import/matcher.h"

/* A field in the row being built. */
typedef struct slot {
    size_t component;     /* A position in the result's components. */
    const char **columns; /* For each scalar, the column that gave it, or NULL. */
    const char *gap;      /* A column that should have had a value, or NULL. */
    excerpt gap_text;     /* What it had instead. */
    bool is_required;     /* A row that does not mention it lacks a value. */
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
    decimal_marks marks;
    name_map ignored;
    size_t line;
    uint32_t disabled; /* What the row says, as orr_disabled_of() would. */
    buffer key, parent, trimmed, number;
} row_builder;

void rows_start(row_builder *rows, const subject *archetype, const import_options *options,
                imported *result);
bool rows_finish(row_builder *rows);
void rows_free(row_builder *rows);

/* Whether a line lies within --first-line and --last-line. */
bool rows_want_line(const row_builder *rows, size_t line);

void row_begin(row_builder *rows, size_t line);
bool row_end(row_builder *rows);

/* Gives one scalar, a list or a key. A NULL `text` is a missing value. `is_localised` allows
 * decimal commas and grouped thousands. `column` must last until the row ends. */
bool row_put(row_builder *rows, const use *target, const char *column, const char *text,
             bool is_localised);

/* The scalars that a use stands for: above 1 only for a whole vector or array. */
size_t use_width(const row_builder *rows, const use *target);

/* Fails unless a list of `count` values suits the use. */
bool row_check_width(const row_builder *rows, const use *target, const char *column, size_t count);

/* Puts the current line and `column` before the failure. */
bool row_fail(const row_builder *rows, const char *column);

/* Fails, saying what could have been matched. */
bool rows_fail_unmatched(const row_builder *rows, const char *columns);

void rows_note_ignored(row_builder *rows, const char *column);

#endif
