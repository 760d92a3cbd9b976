/* Splits lines into CSV records with libcsv, keeping the line on which each starts. */
#ifndef CLI_IMPORT_RECORDS_H
#define CLI_IMPORT_RECORDS_H

#include "cli/import/import.h"

#include <csv.h>

enum { MAX_COLUMNS = 65536 };

typedef struct record_parser {
    struct csv_parser parser;
    buffer cells; /* One after another, with their NULs. */
    index_list starts;
    size_t line;    /* Where the record starts. */
    size_t bytes;   /* Fed since then. */
    size_t longest; /* The limit of that. */
    bool is_complete;
} record_parser;

void records_start(record_parser *records, char delimiter, size_t longest);
void records_free(record_parser *records);

/* Feeds one line. Afterwards `is_complete` says whether a record that is not blank ended on it. */
bool records_feed(record_parser *records, const char *line, size_t line_number);

/* At the end of the file: fails if a quote is still open. */
bool records_finish(const record_parser *records);

static inline const char *record_cell(const record_parser *records, size_t position)
{
    return records->cells.bytes + records->starts.items[position];
}

/* The cells up to the last that is not blank. */
size_t record_width(const record_parser *records);

#endif
