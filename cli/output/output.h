/* A command's rows, as a table, CSV or JSON. Declare the columns, then put a cell in each and end
 * the row. Output is held back in blocks, so a short answer appears whole or not at all, and a long
 * one needs bounded memory. Nothing here calls the library, so its callbacks may. */
#ifndef CLI_OUTPUT_OUTPUT_H
#define CLI_OUTPUT_OUTPUT_H

#include "cli/model/value.h"
#include "cli/output/table.h"

#include <stdio.h>

/* OUTPUT_CELLS is for the explorer, and has no file: each row stays in `pending` as a line, which
 * is an array of what cells.h makes. */
enum { OUTPUT_TABLE, OUTPUT_CSV, OUTPUT_JSON, OUTPUT_JSONL, OUTPUT_CELLS };

typedef struct output_column {
    char *name;
    char *json_key;
    const value_type *type; /* NULL for any: in CSV, a vector then takes one cell. */
} output_column;

typedef struct output {
    FILE *file;
    size_t format;  /* OUTPUT_* */
    char delimiter; /* Of CSV: a comma, unless it is set before the first row. */
    bool is_terminal;
    LIST(output_column) columns;
    size_t cell; /* The next in its row. */
    size_t rows;
    /* For OUTPUT_CELLS, or 0: the row that would pass one is dropped, and ends the command. */
    size_t most_rows, most_bytes;
    bool is_cut;
    buffer pending, text;
    table page;
    bool has_written;
    bool is_finished;
} output;

/* The value of a --format option. */
bool parse_format(const char *word, size_t *format);

void output_start(output *out, FILE *file, size_t format);

/* Writes what is held back, or discards it if not `keep`. Harmless a second time. Fails if the file
 * could not be written. */
bool output_finish(output *out, bool keep);

/* `type` must last until the finish. */
void add_column(output *out, const char *name, const value_type *type);

/* The same for transient values, which a table marks. */
void add_unstored_column(output *out, const char *name, const value_type *type);

/* Columns of single scalars, with spaces between their names. */
void add_columns(output *out, const char *names);

/* A NULL `value` or `text` is an absent one. */
void put_value(output *out, const value_type *type, const void *value);
void put_text(output *out, const char *text);
void put_count(output *out, uint64_t count);
void put_integer(output *out, int64_t number);
void put_real(output *out, double number);
void put_bool(output *out, bool flag);
void put_entity(output *out, orr_entity entity);
void put_absent(output *out, size_t cells);

/* A count for a script, and a size with its unit for a person. */
void put_size(output *out, uint64_t bytes);

/* Fails if the command was cancelled or the file could not be written. */
bool end_row(output *out);

/* Text that is a file of its own: printed as it is, or in JSON as the one key of one row. */
bool put_document(output *out, const char *key, const char *text);

/* Tells a person, on standard error, that a command with no rows has done its work. Only the table
 * format has these, so what was left out or changed is for print_remark(). */
void output_note(const output *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* Says what was skipped, filled in or ignored: whole, on standard error, in every format. */
void print_remark(const char *format, ...) PRINTF_LIKE(1, 2);

/* Until it is given NULL, this thread's remarks go into `lines` instead. */
void collect_remarks(buffer *lines);

/* Writes a line of standard error that cannot act on a terminal. */
void print_message(const char *label, const char *text);

#endif
