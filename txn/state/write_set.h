/* A write set: changes in the form that one function applies, whether a transaction staged them,
 * command buffers were played into them or they were read from the log.
 *
 * New entities are rows in columns, grouped by table. Each existing entity that changes has one
 * entry, with a list of its new values. It checks no rule of the database; its users do.
 * No lock guards it: it belongs to its owner, a transaction or the deferred commits. */
#ifndef ORR_TXN_STATE_WRITE_SET_H
#define ORR_TXN_STATE_WRITE_SET_H

#include "storage/rows/world.h"

typedef struct orr_spawn_group {
    orr_table *table;
    size_t count;
    size_t capacity; /* A multiple of 8, which keeps every column aligned. */
    size_t mapped;   /* Rows from here on may be missing from the set's map. */
    uint8_t *memory; /* The ids and then each component, `capacity` rows of each. */
    size_t bytes;
} orr_spawn_group;

typedef struct orr_change {
    orr_entity entity;
    orr_table *from;
    orr_table *to;      /* NULL if it is destroyed. */
    size_t first_value; /* Offsets into the set's `values`; 0 ends the list. */
    uint32_t location;  /* Its row, while the set is applied. */
    bool has_moved;     /* To another table, even if it has come back. */
} orr_change;

/* Followed by the value's bytes. */
typedef struct orr_staged {
    size_t next;
    orr_component component;
    bool added; /* It enters its indexes afresh, even if `from` has the component. */
} orr_staged;

/* What a set may do. They are never cleared by a later change that undoes an earlier. */
enum {
    ORR_WRITES_ROWS = 1, /* More than versioned values, so no iteration may be open. */

    ORR_WRITES_POSES = 2, /* It moves entities that exist already. */
    ORR_WRITES_LISTS = 4, /* Of entities that exist already. */
    ORR_WRITES_DESTROYS = 8,
    ORR_WRITES_DISABLED = 16 /* It takes an entity into or out of a table of disabled ones. */
};

/* Something of an entity that can be read or written: a component, or one of the aspects that
 * txn/state/history.h names. */
typedef struct orr_aspect {
    orr_entity entity;
    uint32_t aspect;
} orr_aspect;

/* One step back towards a savepoint. The bytes that it restores are the last `size` saved. */
typedef struct orr_undo_step {
    enum {
        ORR_RESTORE_CHANGE,      /* The orr_change at `at`. */
        ORR_RESTORE_VALUES,      /* The bytes of `values` from `at`. */
        ORR_RESTORE_SPAWN_VALUE, /* In row `at` of a group. */
        ORR_RESTORE_SPAWN,       /* Row `at` of a group, which was taken out. */
        ORR_DROP_MOVED_SPAWN,    /* The last row of a group. */
        ORR_DROP_SPAWNS          /* Its last `at` rows. */
    } kind;
    uint32_t column;
    size_t group;
    size_t at;
    size_t size;
} orr_undo_step;

/* See txn/state/savepoint.h. */
typedef struct orr_savepoint {
    bool is_open;
    orr_status status; /* ORR_NO_MEMORY if a step could not be kept. */
    size_t changes;    /* The lengths of the set's arrays. */
    size_t values;
    size_t groups;
    size_t discarded_ids;
    size_t blocks;
    ORR_VEC(orr_undo_step) steps;
    orr_bytes saved;
    orr_vec32 superseded; /* Places in `blocks` that only the way back needs. */
    /* What has been staged since, some more than once. A spawn, a destroy or a change to
     * being disabled has the aspect 0. */
    ORR_VEC(orr_aspect) written;
} orr_savepoint;

/* Zeroed but for its heap, it is empty. */
typedef struct orr_write_set {
    orr_heap *heap;
    uint32_t effects;  /* ORR_WRITES_* */
    uint32_t destroys; /* It rises with each, and wraps round. */
    ORR_VEC(orr_change) changes;
    orr_bytes values;
    ORR_VEC(orr_spawn_group) spawned;
    size_t groups_kept; /* Entries of `spawned`, past its count too, that own their memory. */
    size_t last_group;  /* Of the newest spawn, which is the likeliest to be asked for. */
    /* Spawns are mapped only once one of them is asked for. At most so many are not, and they are
     * in this range of the groups. */
    size_t unmapped;
    size_t unmapped_first;
    size_t unmapped_end;
    orr_map entities;
    orr_map groups;
    orr_map parents;         /* Every entity that a staged link has named. */
    orr_vec64 discarded_ids; /* Spawned and destroyed again. */
    bool keeps_touched;      /* Whether to list each entity that changes, for private indexes. */
    orr_vec64 touched;
    /* A reference for each list that has been staged, or NULL where that has been given up. */
    ORR_VEC(const void *) blocks;
    orr_savepoint savepoint;
} orr_write_set;

/* An entity as it was found: its table, and in a set at most one of `spawned` and `change`. It
 * lasts until the set next changes through another ref. */
typedef struct orr_entity_ref {
    orr_entity entity;
    orr_table *table; /* NULL if the entity is not alive. */
    orr_spawn_group *spawned;
    size_t row;
    orr_change *change;
} orr_entity_ref;

static inline bool orr_write_set_is_empty(const orr_write_set *set)
{
    return set->changes.count + set->spawned.count == 0;
}

/* Column 0 is the ids, and column 1 the table's first component. */
static inline uint8_t *orr_spawned_column(const orr_spawn_group *spawned, uint32_t column)
{
    return spawned->memory + spawned->table->offsets[column] * spawned->capacity;
}

static inline void *orr_spawned_cell(const orr_spawn_group *spawned, uint32_t column, size_t row)
{
    return orr_spawned_column(spawned, column) + row * spawned->table->columns[column]->size;
}

static inline orr_entity *orr_spawned_ids(const orr_spawn_group *spawned)
{
    return (orr_entity *)spawned->memory;
}

/* The values of a component that the table has. */
static inline void *orr_spawned_values(const orr_spawn_group *spawned, orr_component component)
{
    return orr_spawned_column(spawned, 1 + orr_table_position_of(spawned->table, component));
}

static inline orr_staged *orr_staged_at(const orr_write_set *set, size_t offset)
{
    return offset != 0 ? (orr_staged *)(set->values.items + offset) - 1 : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `staged` is declared. */
#define ORR_EACH_STAGED(staged, set, change)                                                       \
    for (orr_staged *staged = orr_staged_at((set), (change)->first_value); staged != NULL;         \
         staged = orr_staged_at((set), staged->next))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline orr_staged *orr_change_staged(const orr_write_set *set, const orr_change *change,
                                            orr_component component)
{
    ORR_EACH_STAGED (staged, set, change) {
        if (staged->component == component) {
            return staged;
        }
    }
    return NULL;
}

/* Whether the entity gains `component`, or loses it. If it is removed and added again, both. */
static inline bool orr_change_adds(const orr_write_set *set, const orr_change *change,
                                   orr_component component)
{
    const orr_staged *staged = orr_change_staged(set, change, component);
    return staged != NULL && staged->added;
}

static inline bool orr_change_drops(const orr_write_set *set, const orr_change *change,
                                    orr_component component)
{
    return orr_table_has(change->from, component) &&
           (change->to == NULL || !orr_table_has(change->to, component) ||
            orr_change_adds(set, change, component));
}

/* The same of an index, which an entity also leaves or enters by being disabled or enabled. */
static inline bool orr_change_leaves(const orr_write_set *set, const orr_change *change,
                                     const orr_index *index)
{
    return orr_index_covers(index, change->from) &&
           (!orr_index_covers(index, change->to) ||
            orr_change_adds(set, change, index->record->id));
}

static inline bool orr_change_enters(const orr_write_set *set, const orr_change *change,
                                     const orr_index *index)
{
    return orr_index_covers(index, change->to) && (!orr_index_covers(index, change->from) ||
                                                   orr_change_adds(set, change, index->record->id));
}

/* Finds the entity of `ref` among the changes, the mapped spawns and the newest spawn. */
bool orr_write_set_find(const orr_write_set *set, orr_entity_ref *ref);

/* Maps one spawn, for which there is room, to the row that it is in now. */
void orr_write_set_map_spawn(orr_write_set *set, const orr_spawn_group *spawned, size_t row);

/* Maps every spawn. */
orr_status orr_write_set_map_spawned(orr_write_set *set);

/* The staged value of an entity whose table has `component`, or NULL. */
void *orr_write_set_value(const orr_write_set *set, const orr_entity_ref *ref,
                          orr_component component);

/* The same by id, in a set that has no spawns. */
static inline const void *orr_write_set_look_up(const orr_write_set *set, orr_entity entity,
                                                orr_component component)
{
    const uint64_t *position = orr_map_find(&set->entities, entity);
    const orr_staged *staged =
        position ? orr_change_staged(set, &set->changes.items[*position], component) : NULL;
    return staged != NULL ? staged + 1 : NULL;
}

/* Each of the calls below changes nothing when it fails. */

/* Makes room for `count` spawns after the group's last, for the caller to fill, ids and all. */
orr_status orr_write_set_reserve_spawned(orr_write_set *set, orr_table *table, size_t count,
                                         orr_spawn_group **spawned);

/* Counts those in, as new entities. */
void orr_write_set_add_spawned(orr_write_set *set, orr_spawn_group *spawned, size_t count);

/* Makes room to write `bytes` in `values` values, of as many entities. */
orr_status orr_write_set_reserve(orr_write_set *set, size_t values, size_t bytes);

/* Makes room to put one list in place of one that is staged. */
orr_status orr_write_set_reserve_overwrite(orr_write_set *set);

/* Takes a reference to a list that its caller is putting into one of the set's rows. */
orr_status orr_write_set_hold(orr_write_set *set, orr_list list);

/* Whether nothing but one staged value, and no savepoint, can see the block of that value. */
bool orr_write_set_owns(const orr_write_set *set, orr_list list);

/* Gives up the references from place `count` on. */
void orr_write_set_cut_blocks(orr_write_set *set, size_t count);

/* These take the ref of a living entity, in the set or not, and keep it up to date. */

/* Stages the value of a component that it has. `value` is NULL for the defaults. A list is one
 * of the world's pool, to which the set takes its own reference. */
orr_status orr_write_set_put(orr_write_set *set, orr_entity_ref *ref, const orr_record *record,
                             const void *value);

/* Moves it to another table, where the components that it gains have their defaults. */
orr_status orr_write_set_move(orr_write_set *set, orr_entity_ref *ref, const orr_schema *schema,
                              orr_table *table);

orr_status orr_write_set_destroy(orr_write_set *set, orr_entity_ref *ref);

/* Empties the set, and keeps a little memory for its next use. */
void orr_write_set_clear(orr_write_set *set);

void orr_write_set_free(orr_write_set *set);

#endif
