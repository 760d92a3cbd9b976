/* The file formats. Each feeds every row of a source to a builder. */
#ifndef CLI_IMPORT_READERS_H
#define CLI_IMPORT_READERS_H

#include "cli/import/rows.h"
#include "cli/text/source.h"

bool read_csv(source *from, row_builder *rows);

/* JSON Lines, an array of objects, or GeoJSON. */
bool read_json(source *from, row_builder *rows);

/* `start` is what source_peek() gives. */
bool starts_like_json(const char *start);

#endif
