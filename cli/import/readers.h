/* The two file formats. Each feeds every row of a source to a builder. */
#ifndef CLI_IMPORT_READERS_H
#define CLI_IMPORT_READERS_H

#include "cli/import/rows.h"
#include "cli/text/source.h"

bool read_csv(source *from, row_builder *rows);
bool read_jsonl(source *from, row_builder *rows);

#endif
