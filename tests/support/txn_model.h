/* A model of the sample database that is too simple to be wrong: a transaction is a copy of the
 * whole world.
 *
 * Entities live in numbered cells. A cell is used again only once no copy refers to it, so that one
 * number means one entity in all of them. The calls that take a transaction repeat an operation on
 * the database and on the model, and fail the test where the two differ. */
#ifndef ORR_TESTS_TXN_MODEL_H
#define ORR_TESTS_TXN_MODEL_H

#include "base/map.h"
#include "tests/support/sample_db.h"

enum { MODEL_TXNS = 4, MODEL_NO_CELL = -1 };

/* Sets of components have a bit for each id. Bit 0 is existence, or as a change, the set itself. */
#define MODEL_BIT(component) (1u << (component))
enum { MODEL_ALIVE = 1, MODEL_CHILDREN = MODEL_BIT(SAMPLE_COMPONENT_END) };

typedef struct model_cell {
    uint32_t has;
    sample_value values[SAMPLE_COMPONENT_END]; /* Parent's amount is a cell. */
    sample_value site_placed;                  /* What the indexes that lag answer by. */
    sample_value body_indexed;
} model_cell;

/* What one transaction has to do with one cell, as sets of components. */
typedef struct model_marks {
    uint32_t had; /* In its snapshot. */
    uint32_t written;
    uint32_t added;
    uint32_t read;
    uint32_t changed_since; /* By other commits. */
    uint32_t dropped_since;
    bool staged;
} model_marks;

typedef struct model_txn {
    orr_txn *real; /* NULL while it is not open. */
    uint32_t flags;
    uint32_t readable; /* The components whose values and indexes it may read. */
    bool has_changes;
    bool is_structural;
    model_cell *view;
    model_marks *marks;
} model_txn;

typedef struct txn_model {
    orr_db *db;
    test_rng rng;
    int size;
    orr_entity *ids; /* By cell, the living or last one. */
    model_cell *cells;
    model_cell *candidate; /* For a commit. */
    model_txn txns[MODEL_TXNS];
    model_txn iteration; /* An open batch's own. */
    orr_heap heap;
    orr_map cell_of; /* Every id ever given out. */
    orr_results results;
    size_t outcomes[ORR_UNSUPPORTED + 1]; /* Of commits with changes, by status. */
} txn_model;

void model_init(txn_model *model, int size, uint64_t stream);
void model_free(txn_model *model);

static inline bool model_has(const model_cell *cell, orr_component component)
{
    return (cell->has & MODEL_BIT(component)) != 0;
}

static inline bool model_is_in_place(orr_component component)
{
    return component == BODY || component == MOOD;
}

static inline int model_parent(const model_cell *cell)
{
    return model_has(cell, ORR_PARENT) ? cell->values[ORR_PARENT].amount : MODEL_NO_CELL;
}

static inline bool model_is_iterating(const txn_model *model)
{
    return model->iteration.real != NULL;
}

/* Coordinates are whole and amounts few, so that ties and duplicates are common. */
sample_value model_random_value(txn_model *model);

/* The bytes of a value of any component. */
sample_cargo model_bytes(sample_value value);

/* The status of a call that needs `cell` to have `component`. */
orr_status model_presence(const model_cell *cell, orr_component component);

/* Makes `txn` a copy of the committed world, that stands for `real`. */
void model_begin(txn_model *model, model_txn *txn, orr_txn *real, uint32_t flags);
void model_commit(txn_model *model, model_txn *txn);
void model_rollback(model_txn *txn);

/* Spawns as many of `count` as there are free cells for. */
void model_spawn(txn_model *model, model_txn *txn, orr_archetype archetype, size_t count);
void model_destroy(txn_model *model, model_txn *txn, int cell, uint32_t flags);
void model_add(txn_model *model, model_txn *txn, int cell, orr_component component);
void model_remove(txn_model *model, model_txn *txn, int cell, orr_component component);
void model_set(txn_model *model, model_txn *txn, int cell, orr_component component);
void model_reparent(txn_model *model, model_txn *txn, int cell, int parent);

/* Reads, with random arguments where they need more. */
void model_get(txn_model *model, model_txn *txn, int cell, orr_component component);
void model_get_structure(txn_model *model, model_txn *txn, int cell);
void model_find(txn_model *model, model_txn *txn, orr_component component);
void model_search(txn_model *model, model_txn *txn, orr_component component);

/* Reads an open batch to its end. Its terms are `required`, `optional` and `without`, in order. */
void model_iterate(txn_model *model, const model_txn *txn, orr_batch *batch, const orr_term *terms);

#endif
