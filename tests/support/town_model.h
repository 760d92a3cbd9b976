/* A model of a world of town_schema.h that is too simple to be wrong: an array of entities, which a
 * transaction copies whole. Every rule is a scan. It never calls the library. */
#ifndef ORR_TESTS_TOWN_MODEL_H
#define ORR_TESTS_TOWN_MODEL_H

#include "tests/support/town_schema.h"

enum { TOWN_CELLS = 32 };

/* A record counts as one item. What follows the items is zero. */
typedef struct town_value {
    uint64_t count;
    union {
        Link links[TOWN_MOST_LINKS + 1];
        uint8_t bytes[(TOWN_MOST_LINKS + 1) * sizeof(Link)];
    };
} town_value;

typedef struct town_cell {
    orr_entity id, parent;
    uint32_t lasting;  /* HERO, TWIN or 0. */
    uint32_t disabled; /* As orr_disabled_of() gives. */
    uint32_t has;      /* These two have a TOWN_BIT() for each component. */
    uint32_t staged;
    town_value values[TOWN_KINDS];
} town_cell;

typedef struct town_world {
    uint32_t revision;
    uint32_t count;
    uint64_t spawned;
    town_cell cells[TOWN_CELLS];
} town_world;

#define TOWN_BIT(component) (1u << ((component)-MARK))
#define TOWN_VALUE(cell, component) (&(cell)->values[(component)-MARK])
/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument. */
#define TOWN_EACH_CELL(cell, world)                                                                \
    for (town_cell *cell = (town_cell *)(world)->cells; (cell) < (world)->cells + (world)->count;  \
         (cell)++)
#define TOWN_EACH_COMPONENT(component)                                                             \
    for (orr_component component = MARK; (component) < TOWN_END; (component)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A new entity has an id from here up, until it is bound to the real one by the `rank` of its Mark.
 * Like a placeholder, that has the top bit set. */
#define TOWN_PROVISIONAL 0xfffe000000000000u

static inline bool town_is_bound(orr_entity id)
{
    return id >> 63 == 0;
}

typedef enum town_verb {
    TOWN_SPAWN,
    TOWN_DESTROY,
    TOWN_ADD,
    TOWN_REMOVE,
    TOWN_SET,
    TOWN_SPLICE,
    TOWN_REPARENT,
    TOWN_DISABLE,
    TOWN_ENABLE,
    TOWN_COPY,
    TOWN_REPACK, /* Packs, and unpacks at once. */
    TOWN_VERBS
} town_verb;

typedef struct town_op {
    town_verb verb;
    orr_entity entity, parent;
    orr_component component;
    uint32_t archetype, flags, outside, copies;
    size_t at, removed;
    town_value value; /* For a spawn, its Mark. */
} town_op;

/* A bit for each status that a call may be refused with. With none it must succeed. */
typedef uint32_t town_refusals;
#define TOWN_REFUSAL(status) (1u << (status))
#define TOWN_UNFIT 1u /* The model has no room, or the headers allow more than one outcome. */

typedef enum town_manner {
    TOWN_IN_TRANSACTION, /* The rules of in-place fields wait for the commit. */
    TOWN_IN_BODY,        /* Of a recorded transaction. */
    TOWN_IN_BUFFER       /* Adds are lenient. */
} town_manner;

void town_assign(town_world *to, const town_world *from);
town_cell *town_cell_of(const town_world *world, orr_entity id);
uint32_t town_archetype_of(const town_cell *cell);
bool town_refers(const town_cell *cell, orr_component component, orr_entity target);

/* After a refusal of either, throw the world away. */
town_refusals town_apply(town_world *world, const town_op *op, town_manner manner);
town_refusals town_apply_commit(town_world *world);

/* A refusal leaves the value as it was. */
town_refusals town_splice(town_value *value, const town_op *op, uint32_t revision);

void town_apply_migration(town_world *world);

/* Clears every field with a rule that holds a dead id, and tells whether there was one. */
bool town_clear_dead(town_world *world);

/* Whether the Marks tell the new entities apart, and no value refers to one that has gone again. */
bool town_can_bind(const town_world *world);
void town_rename(town_world *world, orr_entity from, orr_entity to);

/* Of all but transient values. A dead id in an in-place field with a rule counts as cleared. */
uint64_t town_digest(const town_world *world);

#endif
