/* Lays rows out in aligned columns, a page at a time. To fit a terminal, text and lists wrap; where
 * that is not enough, each row becomes a block of names and values. Nothing is ever cut off. */
#ifndef CLI_OUTPUT_TABLE_H
#define CLI_OUTPUT_TABLE_H

#include "cli/text/memory.h"

typedef struct table_column {
    size_t name;      /* An offset in `names`. */
    size_t narrowest; /* Its name, or its widest number. */
    size_t widest;
    size_t width; /* As laid out. */
    bool has_numbers, has_text;
} table_column;

typedef struct table {
    size_t room; /* The terminal's columns, or 0 for no limit. */
    LIST(table_column) columns;
    buffer names, cells; /* Texts with their NULs. */
    size_t cell_count;
    size_t rows_rendered;
    bool is_blocks;
} table;

size_t terminal_width(int descriptor);

void table_start(table *page, size_t room);
void table_free(table *page);
void table_add_column(table *page, const char *name);
void table_add_cell(table *page, const char *text, bool is_number);

/* Adds the rows so far to `to`, and forgets them. */
void table_render(table *page, buffer *to);

#endif
