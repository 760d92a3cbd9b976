/* A snapshot of everything that is registered.
 *
 * Once it is shared it never changes, so any thread may read it. Successive snapshots share the
 * records, named archetypes and send rules that did not change: equal pointers mean no change.
 *
 * Invariants:
 *   - the three built-in components are there;
 *   - a named archetype holds only components that are there, never Parent, and LocalToWorld
 *     exactly if it holds LocalTransform;
 *   - the limits never fall, so a dropped id is given out again only when no other is left. */
#ifndef ORR_SCHEMA_SCHEMA_H
#define ORR_SCHEMA_SCHEMA_H

#include "base/bitset.h"
#include "schema/record.h"

#include <orrery/disable.h>

/* The ids below this are built in. */
#define ORR_FIRST_OWN_COMPONENT (ORR_PARENT + 1)

typedef struct orr_named_archetype {
    orr_archetype id;
    uint32_t revision;
    bool is_lasting;
    uint32_t component_count;
    orr_bitset components;
    const char *const *component_names; /* In id order. */
    char name[ORR_MAX_NAME + 1];
    atomic_size_t references;
} orr_named_archetype;

/* All that decides which table an entity is in. It has no padding. */
typedef struct orr_signature {
    orr_bitset components;
    orr_archetype lasting; /* Or 0. */
    uint32_t disabled;     /* ORR_DISABLED_*, or 0. */
} orr_signature;

/* At least one rule: see schema/send_rules.h. Their names follow them. */
typedef struct orr_send_rules {
    atomic_size_t references;
    size_t count;
    orr_send_rule items[];
} orr_send_rules;

typedef struct orr_schema {
    uint64_t generation;                    /* 1 at first, and one more with every change. */
    uint32_t component_limit;               /* Every id is below its limit. */
    uint32_t archetype_limit;               /* At least 1. */
    uint32_t unpinned_from;                 /* Every id below it has been given out. */
    const orr_record **components;          /* By id; NULL where there is none. */
    const orr_named_archetype **archetypes; /* Likewise. */
    const orr_send_rules *send_rules;       /* NULL if nothing is sent. */
    atomic_size_t references;
} orr_schema;

/* The schema of a new database, with one reference. */
orr_status orr_schema_initial(orr_heap *heap, const orr_schema **schema);

/* Both take NULL. */
const orr_schema *orr_schema_retain(const orr_schema *schema);
void orr_schema_release(const orr_schema *schema);

/* By any id, or NULL. */
static inline const orr_record *orr_schema_component(const orr_schema *schema, orr_component id)
{
    return id < schema->component_limit ? schema->components[id] : NULL;
}

static inline const orr_named_archetype *orr_schema_archetype(const orr_schema *schema,
                                                              orr_archetype id)
{
    return id < schema->archetype_limit ? schema->archetypes[id] : NULL;
}

/* The same for a caller's id, which must be there. Statuses: ORR_NOT_FOUND. */
static inline orr_status orr_find_record(const orr_schema *schema, orr_component component,
                                         const orr_record **record)
{
    *record = orr_schema_component(schema, component);
    if (ORR_UNLIKELY(*record == NULL)) {
        return ORR_FAIL(ORR_NOT_FOUND, "no component has the id %u", component);
    }
    return ORR_OK;
}

static inline orr_status orr_find_named(const orr_schema *schema, orr_archetype archetype,
                                        const orr_named_archetype **named)
{
    *named = orr_schema_archetype(schema, archetype);
    if (ORR_UNLIKELY(*named == NULL)) {
        return ORR_FAIL(ORR_NOT_FOUND, "no archetype has the id %u", archetype);
    }
    return ORR_OK;
}

/* Whether `schema` has all records and archetypes of `earlier`, at the same addresses. */
bool orr_schema_extends(const orr_schema *schema, const orr_schema *earlier);

/* By exact name, or NULL. */
const orr_record *orr_schema_find_component(const orr_schema *schema, const char *name);
const orr_named_archetype *orr_schema_find_archetype(const orr_schema *schema, const char *name);

/* In the next four, `lasting` is the entities' lasting archetype, or 0. */

/* Whether entities with `components` are of this archetype. */
bool orr_named_archetype_matches(const orr_named_archetype *archetype, const orr_bitset *components,
                                 orr_archetype lasting);

/* The named archetype of lowest id that entities with `components` are of, or NULL. */
const orr_named_archetype *orr_schema_archetype_of(const orr_schema *schema,
                                                   const orr_bitset *components,
                                                   orr_archetype lasting);

/* Whether entities with `components` have all of the archetype's and more, and so are not of it.
 * Those that have all of a larger archetype are counted under that one alone. */
bool orr_schema_passes_over(const orr_schema *schema, const orr_named_archetype *archetype,
                            const orr_bitset *components, orr_archetype lasting);

/* The archetype that passes such entities over, or NULL if none does or several do. */
const orr_named_archetype *orr_schema_sole_passer(const orr_schema *schema,
                                                  const orr_bitset *components,
                                                  orr_archetype lasting);

/* The public description, which points into the archetype. */
orr_archetype_desc orr_named_archetype_describe(const orr_named_archetype *archetype);

/* Building the snapshot after `earlier`, which may be NULL. It starts with the built-in components
 * and one reference, and its maker fills the arrays with references of their own before sharing it.
 */
orr_status orr_schema_start(orr_heap *heap, const orr_schema *earlier, uint32_t component_limit,
                            uint32_t archetype_limit, orr_schema **schema);

/* Validates `desc`, less its components, and the set against `schema`. Adds LocalToWorld where it
 * is implied. */
orr_status orr_named_archetype_make(orr_heap *heap, const orr_schema *schema,
                                    const orr_archetype_desc *desc, orr_archetype id,
                                    const orr_bitset *components,
                                    const orr_named_archetype **archetype);
const orr_named_archetype *orr_named_archetype_retain(const orr_named_archetype *archetype);
void orr_named_archetype_release(const orr_named_archetype *archetype);

const orr_send_rules *orr_send_rules_retain(const orr_send_rules *rules);

/* Whether two differ in nothing, their components' names included. */
bool orr_named_archetypes_equal(const orr_named_archetype *a, const orr_named_archetype *b);

/* Whether a record, or an archetype, has anything that release 1.0 could not store. */
bool orr_record_has_options(const orr_record *record);

static inline bool orr_named_archetype_has_options(const orr_named_archetype *archetype)
{
    return archetype->is_lasting || archetype->revision > 1;
}

#endif
