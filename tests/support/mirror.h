/* A model of the realm that is too simple to be wrong: a transaction is a copy of the whole world.
 *
 * Entities live in numbered cells. A cell is used again only once no copy refers to it, so that one
 * number means one entity in all of them. The calls that take a transaction repeat an operation on
 * the database and on the model, and fail the test where the two differ. */
#ifndef ORR_TESTS_MIRROR_H
#define ORR_TESTS_MIRROR_H

#include "base/map.h"
#include "tests/support/realm.h"

enum { MIRROR_TXNS = 4, MIRROR_NO_CELL = -1 };

/* Sets of components have a bit for each id. Bit 0 is existence, or as a change, the set itself. */
#define MIRROR_BIT(component) (1u << (component))
enum { MIRROR_ALIVE = 1, MIRROR_CHILDREN = MIRROR_BIT(REALM_COMPONENT_END) };

typedef struct mirror_cell {
    uint32_t has;
    realm_value values[REALM_COMPONENT_END]; /* Parent's amount is a cell. */
    realm_value site_placed;                 /* What the indexes that lag answer by. */
    realm_value body_indexed;
} mirror_cell;

/* What one transaction has to do with one cell, as sets of components. */
typedef struct mirror_marks {
    uint32_t had; /* In its snapshot. */
    uint32_t written;
    uint32_t added;
    uint32_t read;
    uint32_t changed_since; /* By other commits. */
    uint32_t dropped_since;
    bool staged;
} mirror_marks;

typedef struct mirror_txn {
    orr_txn *real; /* NULL while it is not open. */
    uint32_t flags;
    uint32_t readable; /* The components whose values and indexes it may read. */
    bool has_changes;
    bool is_structural;
    mirror_cell *view;
    mirror_marks *marks;
} mirror_txn;

typedef struct mirror {
    orr_db *db;
    test_rng rng;
    int size;
    orr_entity *ids; /* By cell, the living or last one. */
    mirror_cell *cells;
    mirror_cell *candidate; /* For a commit. */
    mirror_txn txns[MIRROR_TXNS];
    mirror_txn iteration; /* An open batch's own. */
    orr_heap heap;
    orr_map cell_of; /* Every id ever given out. */
    orr_results results;
    size_t outcomes[ORR_UNSUPPORTED + 1]; /* Of commits with changes, by status. */
} mirror;

void mirror_init(mirror *model, int size, uint64_t stream);
void mirror_free(mirror *model);

static inline bool mirror_has(const mirror_cell *cell, orr_component component)
{
    return (cell->has & MIRROR_BIT(component)) != 0;
}

static inline bool mirror_is_in_place(orr_component component)
{
    return component == BODY || component == MOOD;
}

static inline int mirror_parent(const mirror_cell *cell)
{
    return mirror_has(cell, ORR_PARENT) ? cell->values[ORR_PARENT].amount : MIRROR_NO_CELL;
}

static inline bool mirror_is_iterating(const mirror *model)
{
    return model->iteration.real != NULL;
}

/* Coordinates are whole and amounts few, so that ties and duplicates are common. */
realm_value mirror_random_value(mirror *model);

/* The bytes of a value of any component. */
realm_cargo mirror_bytes(realm_value value);

/* The status of a call that needs `cell` to have `component`. */
orr_status mirror_presence(const mirror_cell *cell, orr_component component);

/* Makes `txn` a copy of the committed world, that stands for `real`. */
void mirror_begin(mirror *model, mirror_txn *txn, orr_txn *real, uint32_t flags);
void mirror_commit(mirror *model, mirror_txn *txn);
void mirror_rollback(mirror_txn *txn);

/* Spawns as many of `count` as there are free cells for. */
void mirror_spawn(mirror *model, mirror_txn *txn, orr_archetype archetype, size_t count);
void mirror_destroy(mirror *model, mirror_txn *txn, int cell, uint32_t flags);
void mirror_add(mirror *model, mirror_txn *txn, int cell, orr_component component);
void mirror_remove(mirror *model, mirror_txn *txn, int cell, orr_component component);
void mirror_set(mirror *model, mirror_txn *txn, int cell, orr_component component);
void mirror_reparent(mirror *model, mirror_txn *txn, int cell, int parent);

/* Reads, with random arguments where they need more. */
void mirror_get(mirror *model, mirror_txn *txn, int cell, orr_component component);
void mirror_get_structure(mirror *model, mirror_txn *txn, int cell);
void mirror_find(mirror *model, mirror_txn *txn, orr_component component);
void mirror_search(mirror *model, mirror_txn *txn, orr_component component);

/* Reads an open batch to its end. Its terms are `required`, `optional` and `without`, in order. */
void mirror_iterate(mirror *model, const mirror_txn *txn, orr_batch *batch, const orr_term *terms);

#endif
