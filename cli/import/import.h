/* Turns a CSV or JSON file into columns of component values. The file is streamed and checked
 * to its end before anything is staged, so a bad one changes nothing. Needs no open database. */
#ifndef CLI_IMPORT_IMPORT_H
#define CLI_IMPORT_IMPORT_H

#include "cli/model/layout.h"
#include "cli/text/words.h"

#include <stdio.h>

/* FORMAT_JSON is any of the three kinds of JSON. */
enum { FORMAT_CSV, FORMAT_JSONL, FORMAT_JSON, FORMAT_GEOJSON, FORMAT_BY_CONTENT };
enum { MISSING_ERROR, MISSING_DEFAULT, MISSING_SKIP };
enum { OUTSIDE_ERROR, OUTSIDE_KEEP, OUTSIDE_CLEAR };

/* Component.field=COLUMN,COLUMN: one column for the whole value, or one for each scalar. */
typedef struct mapping {
    const field *target;
    word_list columns;
} mapping;

typedef struct import_options {
    size_t format;  /* FORMAT_* */
    size_t missing; /* MISSING_* */
    LIST(mapping) mappings;
    buffer key, parent; /* Column names, or empty. */
    buffer encoding;    /* Empty to detect it. */
    char delimiter;     /* These two are 0 to detect them. */
    char decimal;
    size_t header_line, first_line, last_line; /* 0 for wherever they are. */
    bool has_no_header, skips_comments;
    bool remaps;    /* Entity fields hold the keys of rows. */
    size_t outside; /* OUTSIDE_*, for those that no row has. */
} import_options;

/* Reads every option but the mappings, whose fields the caller looks up. */
bool import_options_parse(const arguments *given, const char *path, import_options *options);
bool import_options_map(import_options *options, const field *target, const char *columns);
void import_options_free(import_options *options);

/* FORMAT_BY_CONTENT where the extension does not tell. */
size_t format_of_path(const char *path);

typedef LIST(size_t) index_list;

/* Two rows, by position. */
typedef struct row_link {
    size_t child, parent;
} row_link;

/* A cell that is to hold the id of another row. It holds none until then. */
typedef struct row_reference {
    size_t row, component; /* Positions. */
    const field *of;
    void *cell;
    size_t target;
} row_reference;

typedef struct imported {
    component_list components;      /* Those of the archetype that can be given values. */
    buffer *columns;                /* For each of them, a value for each row. */
    arena items;                    /* Of the lists among those. */
    index_list disabled;            /* The rows to disable. */
    index_list lines;               /* Where each row starts in the file. */
    const char *unit;               /* What those count: "line", or in JSON of one line its rows. */
    LIST(row_link) links;           /* No row is given a parent before its own children are. */
    LIST(row_reference) references; /* By row, and then by component. */

    /* What was left out or filled in. */
    size_t skipped;         /* Rows, by MISSING_SKIP. */
    size_t defaulted;       /* Values, but for those of `unfilled`. */
    size_t outside;         /* References that were not remapped. */
    size_t titles;          /* Lines above the header that are not comments. */
    size_t comments;        /* Lines below it. */
    size_t heights_dropped; /* Rows. */
    size_t heights_lacking;
    buffer ignored;  /* The names of some columns that were not used, */
    buffer unfilled; /* and of some fields that no column gave. */
} imported;

static inline char *imported_value(const imported *rows, size_t position, size_t row)
{
    return rows->columns[position].bytes + row * rows->components.items[position]->desc.size;
}

/* Free the result also after a failure. */
bool import_read(FILE *file, const subject *archetype, const import_options *options,
                 imported *result);
void imported_free(imported *result);

/* Frees the columns, their lists and the references into them, ahead of the rest. */
void imported_free_values(imported *result);

#endif
