/* The entity fields of imported rows. With --remap each holds the key of a row, which may come
 * later, so it waits in its cell as a number until the file has ended. */
#ifndef CLI_IMPORT_REFERENCES_H
#define CLI_IMPORT_REFERENCES_H

#include "cli/import/links.h"

/* The keys that are not written like ids. */
typedef struct named_targets {
    name_map offsets; /* Into `keys`. */
    buffer keys;
} named_targets;

/* What a cell holds for `key` until references_finish(). Equal keys give equal numbers. */
orr_entity references_defer(named_targets *named, const char *key);

/* With --remap, fills in the references of `rows`. Counts those that lead out of the file. */
bool references_finish(const named_targets *named, const linker *keys,
                       const import_options *options, imported *rows);
void references_free(named_targets *named);

#endif
