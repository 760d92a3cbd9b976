/* Says what a column is for, from its name.
 *
 * A column that a mapping names is used as mapped. Any other is matched against the fields that no
 * mapping covers: first as Component.field.part, then as field.part, then as the bare part of a
 * position. A list is matched by its name. Case and punctuation do not count, but an exact name
 * wins. DISABLED_COLUMN, with its underscore, is no field's. */
#ifndef CLI_IMPORT_MATCHER_H
#define CLI_IMPORT_MATCHER_H

#include "cli/import/import.h"

#define WHOLE_VALUE SIZE_MAX

typedef struct use {
    enum { USE_FIELD, USE_KEY, USE_PARENT, USE_DISABLED } kind;
    size_t field;       /* A position in the matcher's fields. */
    size_t part;        /* A scalar, or WHOLE_VALUE. */
    const char *wanted; /* The name that the command gave, or NULL for an automatic match. */
    size_t rival;       /* Another field that the name fits as well, or `field` if none does. */
} use;

typedef LIST(use) use_list;

enum { MATCH_RANKS = 4 };

typedef struct matcher {
    const field_list *fields;
    use_list named;     /* By the command. */
    word_list plain;    /* The names of those, without case and punctuation. */
    use_list automatic; /* Found through `ranks`. */
    name_map ranks[MATCH_RANKS];
} matcher;

void matcher_start(matcher *names, const field_list *fields, const import_options *options);
void matcher_free(matcher *names);

/* Adds the uses of a column. `siblings` has the exact names of the columns beside it. */
void matcher_find(const matcher *names, const char *column, const name_map *siblings,
                  use_list *uses);

/* Fails for a use that could be either of two fields. */
bool matcher_check(const matcher *names, const char *column, const use *found);

/* Whether a field says where its entity is, so that a row without it is suspect. */
bool is_world_position(const field *of);

#endif
