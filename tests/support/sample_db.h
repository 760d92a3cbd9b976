/* A schema with every storage mode and kind of index, and short ways to use it that expect success.
 *
 * All of its components begin with one struct, so that a test can treat them alike. */
#ifndef ORR_TESTS_SAMPLE_DB_H
#define ORR_TESTS_SAMPLE_DB_H

#include "tests/support/readings.h"
#include "tests/support/test.h"

typedef struct sample_value {
    float at[2];
    int32_t amount;
    uint32_t category;
} sample_value;

/* Large enough that a hundred entities fill a chunk and several stored blocks. */
typedef struct sample_cargo {
    sample_value value;
    uint8_t hold[1000];
} sample_cargo;

enum {
    PURSE = ORR_PARENT + 1, /* Versioned, with `amount` ordered. */
    ACCOUNT,                /* Versioned, with `amount` unique. */
    SPOT,                   /* Versioned, with `at` in a dynamic tree. */
    SITE,                   /* Versioned, with `at` in a static tree. */
    CARGO,                  /* Versioned; a sample_cargo. */
    FLAG,                   /* A tag. */
    BODY,                   /* single_version, with `at` in a dynamic tree and `amount` ordered. */
    MOOD,                   /* Transient. */
    SAMPLE_COMPONENT_END
};

enum {
    TRADER = 1, /* Purse, Spot. */
    WALKER,     /* Body, Mood. */
    HAULER,     /* Purse, Site, Cargo, Body. */
    PLAYER,     /* Account. */
    SAMPLE_ARCHETYPE_END
};

/* Makes or opens the database, and registers the schema. `path` and `options` may be NULL. */
orr_db *sample_open(const char *path, const orr_options *options);

size_t sample_size(orr_component component);

orr_txn *sample_begin(orr_db *db, uint32_t flags);
void sample_commit(orr_txn *txn);

/* These stand for a value by its amount, and put it at x = amount. */
sample_value sample_value_of(int32_t amount);
int32_t sample_get(orr_txn *txn, orr_entity entity, orr_component component);
void sample_set(orr_txn *txn, orr_entity entity, orr_component component, int32_t amount);

/* Gives `amount` to each of the archetype's components but Cargo. */
orr_entity sample_spawn(orr_txn *txn, orr_archetype archetype, int32_t amount);

/* The same, each in a transaction of its own. */
int32_t sample_get_now(orr_db *db, orr_entity entity, orr_component component);
void sample_set_now(orr_db *db, orr_entity entity, orr_component component, int32_t amount);
orr_entity sample_spawn_now(orr_db *db, orr_archetype archetype, int32_t amount);
void sample_destroy_now(orr_db *db, orr_entity entity);

bool sample_is_alive(orr_txn *txn, orr_entity entity);

/* The first entity that an index has under `amount`, or ORR_NONE. */
orr_entity sample_holder_of(orr_txn *txn, orr_component component, int32_t amount);

/* A query of one term. */
orr_query *sample_query(orr_db *db, orr_component component, uint32_t flags);

/* The sum of the amounts in the first term of a query. `txn` may be NULL. */
int64_t sample_total(orr_query *query, orr_txn *txn);

/* How many entities a tree has from x = `low` to `high`. */
size_t sample_count_between(orr_txn *txn, orr_component component, double low, double high);

/* A hash of the ids of all entities, in the order of their rows. */
uint64_t sample_row_order(orr_db *db);

/* Checks the database, and closes it. */
void sample_close(orr_db *db);

#endif
