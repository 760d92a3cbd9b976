/* Seeded random steps over the whole data model, each taken in a database and in town_model.h. The
 * test fails where the two differ. */
#ifndef ORR_TESTS_TOWN_H
#define ORR_TESTS_TOWN_H

#include "tests/support/allocator.h"
#include "tests/support/test.h"
#include "tests/support/town_model.h"

/* It is large, so make it static. Entities that have no Mark are left alone. */
typedef struct town {
    orr_db *db;
    orr_archetype archetypes[TOWN_ARCHETYPES];
    test_rng rng;
    /* If not NULL, a step may fail for memory or disk, and then leaves the model as it was. The
     * allocator is the database's, and is kept from failing while a step looks at its results. */
    test_allocator *faults;
    orr_entity past[16]; /* Some ids, of which many are dead. */
    uint64_t changes;    /* Steps that another transaction might conflict with. */
    bool is_fenced;      /* No in-place value has changed since the last fence. */
    size_t taken[TOWN_VERBS], refused[TOWN_VERBS];
    town_refusals refused_commits;
    town_world now;
    town_world stored; /* What a crash would leave. */
    town_world view;   /* Of the transaction or buffer under way. */
    town_world after;  /* That, after the operation that was last chosen. */
    town_world scratch;
} town;

/* Makes the model of what `db` holds, with revision 0 if it lacks the schema. Gives whether it has
 * dead ids that the next fence must clear, which the model has done already. */
bool town_attach(town *run, orr_db *db, uint64_t stream);

/* Steps. Each gives ORR_OK unless it meets a fault. */

orr_status town_transact(town *run);
orr_status town_play(town *run);
orr_status town_write_in_place(town *run);
orr_status town_fence(town *run);
orr_status town_migrate(town *run); /* The first time, it adds the records. */

/* The same in parts, for a caller that must know the outcome before the call that stores it. */

/* Stages operations that are sure to commit, and moves the model on as if they had. */
void town_stage(town *run, orr_txn *txn, size_t count);
void town_note_stored(town *run);
void town_note_migration(town *run);
orr_status town_catch_up_schema(town *run);

/* One operation in a transaction that stays open beside other steps. It must then conflict, or do
 * what it would if it were staged at its commit. */
typedef struct town_rival {
    orr_txn *txn;
    town_op op;
    uint64_t changes;
} town_rival;

void town_start_rival(town *run, town_rival *rival, uint32_t flags);
orr_status town_commit_rival(town *run, town_rival *rival);

/* Choosing: town_choose.c */

/* A value, or the items and the place of a splice, for `op->component`. */
void town_choose_value(town *run, const town_world *world, town_manner manner, town_op *op);

/* An operation on `run->view`. If it gives no refusal, `run->after` is the outcome. With
 * `must_commit`, that has no repeated key and breaks no rule. */
town_refusals town_choose(town *run, town_manner manner, bool must_commit, town_op *op);

/* Reading: town_read.c */

/* `bytes` is what the library gives as a value of the component. */
town_value town_value_from(orr_component component, const void *bytes);
void town_expect_value(const town_cell *cell, orr_component component, const void *bytes);

/* Lists the entities that have a Mark, and gives how many. */
size_t town_list(orr_db *db, orr_txn *txn, orr_entity entities[TOWN_CELLS]);
void town_read(orr_db *db, town_world *world);

typedef enum town_depth {
    TOWN_VERSIONED, /* All that an old snapshot keeps. */
    TOWN_IN_PLACE,  /* In-place values too. */
    TOWN_FENCED     /* And their indexes. */
} town_depth;

/* Every value, and a few queries, ranges and look-ups, as `txn` sees them. */
void town_expect_in(const town *run, orr_txn *txn, const town_world *world, town_depth depth);

/* The same for the committed world, and an iteration over its own columns. */
void town_expect(const town *run);

/* The digest of what a database holds. */
uint64_t town_digest_of(orr_db *db);

#endif
