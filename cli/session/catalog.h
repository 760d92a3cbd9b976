/* The schema of an open database, read once through reflection, and the look-up of names in it.
 * It must be loaded again after the schema changes or the database is refreshed. */
#ifndef CLI_SESSION_CATALOG_H
#define CLI_SESSION_CATALOG_H

#include "cli/model/layout.h"

#include <string.h>

typedef struct catalog {
    component_list components; /* In id order. */
    LIST(subject) subjects;    /* One for each of those, in the same order; then the archetypes. */
    name_map positions;        /* In `subjects`, by name. */
    field_list ruled_fields;   /* Those with an on_destroy rule, also in the items of lists. */
    const orr_send_rule *send_rules; /* As the library gives them. */
    size_t send_rule_count;
    name_map send_positions; /* Of each component's own rule, by its name. */
    arena memory;
} catalog;

bool catalog_load(catalog *schema, orr_db *db);
void catalog_free(catalog *schema);

/* NULL if there is none. */
const component *catalog_component(const catalog *schema, orr_component id);
const subject *catalog_archetype(const catalog *schema, orr_archetype id);

/* The send rule of a component, or with `field_name` of that field. NULL if none was stated. */
const orr_send_rule *catalog_send_rule(const catalog *schema, const component *of,
                                       const char *field_name);

/* Each fails with NULL, and suggests the name that may have been meant. */
const subject *find_subject(const catalog *schema, const char *name);
const subject *find_archetype(const catalog *schema, const char *name);
const component *find_component(const catalog *schema, const char *name);
const component *find_list(const catalog *schema, const char *name);
const field *find_field(const catalog *schema, const char *key);
const key_index *find_index(const catalog *schema, const char *key);

/* Splits "Component.field=VALUE" in place. */
const field *find_assignment(const catalog *schema, char *word, const char **value);

bool subject_has(const subject *of, const component *member);

/* Adds the components that a record lists for an archetype, as "A", "B". Gives their number. */
size_t add_member_names(buffer *to, const subject *of);

/* Adds the fields of an index in the same way. */
void add_index_fields(buffer *to, const orr_index_desc *index);

static inline bool is_built_in(const component *of)
{
    return of->id <= ORR_PARENT;
}

/* The cluster library registers these itself, and they are no part of a game's schema. */
static inline bool is_clusters(const component *of)
{
    static const char prefix[] = "orrery.cluster.";
    return strncmp(of->desc.name, prefix, sizeof prefix - 1) == 0;
}

#endif
