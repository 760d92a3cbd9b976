/* Resolves --key and --parent into links between rows, in linear time and without recursion. */
#ifndef CLI_IMPORT_LINKS_H
#define CLI_IMPORT_LINKS_H

#include "cli/import/import.h"

typedef struct linker {
    name_map rows;  /* By key. */
    buffer parents; /* Each row's parent key, one after another with their NULs. */
} linker;

/* Notes the row that is about to be added to `rows`. An empty `parent` makes a root. */
bool linker_add(linker *links, const imported *rows, const char *key, const char *parent);

/* Fills in the links of `rows`. Fails for an unknown parent or a cycle. */
bool linker_finish(const linker *links, const char *parent_column, imported *rows);
void linker_free(linker *links);

#endif
