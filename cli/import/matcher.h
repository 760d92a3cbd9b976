/* Says what a column is for, from its name.
 *
 * A column that a mapping names is used as mapped. Any other is matched against the fields that no
 * mapping covers: first as Component.field.part, then as field.part, then as the bare part of a
 * position. A list is matched by its name. Case and punctuation do not count, but an exact name
 * wins. Last come other spellings, as VesselType for vessel_type, but only where they leave no
 * doubt. DISABLED_COLUMN, with its underscore, is no field's. */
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

typedef struct bound_column {
    char *name; /* Its own. */
    use_list uses;
} bound_column;

typedef LIST(bound_column) column_list;

enum { MATCH_RANKS = 7, MAX_AXES = 3 };

typedef struct matcher {
    const field_list *fields;
    use_list named;     /* By the command. */
    use_list automatic; /* Found through `ranks`. */
    name_map ranks[MATCH_RANKS];
} matcher;

void matcher_start(matcher *names, const field_list *fields, const import_options *options);
void matcher_free(matcher *names);

/* Gives each column its uses. */
void matcher_bind(const matcher *names, column_list *columns);
void columns_free(column_list *columns);

/* Appends some of the names to the failure. */
void hint_at_columns(const column_list *columns);

/* Fails for a use that could be either of two fields. */
bool matcher_check(const matcher *names, const char *column, const use *found);

/* Whether a field says where its entity is, so that a row without it is suspect. */
bool is_world_position(const field *of);

/* Whether `count` values can give a field: one for each scalar, or a scale for each axis. */
bool field_takes(const field *of, size_t count);

#endif
