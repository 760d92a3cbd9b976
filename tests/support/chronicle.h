/* A seeded run of everything that reaches the log, and a model of the world after each record.
 *
 * The model is an array of entities, each with its in-place value as it is and as it was last
 * stored. A step notes what the world will be before it makes a record, so the notes outlast a
 * crash. Under `has_town`, each step also changes the entities of town.h, in the same record. */
#ifndef ORR_TESTS_CHRONICLE_H
#define ORR_TESTS_CHRONICLE_H

#include "tests/support/test.h"

enum { CHRONICLE_ENTITIES = 300, CHRONICLE_RECORDS = 4096 };

typedef enum chronicle_activity {
    CHRONICLE_OPENING,
    CHRONICLE_UPGRADE,
    CHRONICLE_COMMIT,
    CHRONICLE_IN_PLACE,
    CHRONICLE_FENCE,
    CHRONICLE_SCHEMA,
    CHRONICLE_MIGRATION,
    CHRONICLE_COMPACTION,
    CHRONICLE_CLOSE,
    CHRONICLE_ACTIVITIES
} chronicle_activity;

/* The world as of one record. */
typedef struct chronicle_entry {
    chronicle_activity activity; /* That made it. */
    uint64_t sequence;
    uint64_t tick;
    uint64_t digest;
    uint64_t hash; /* The live world's, if the record is a fence or a close. */
} chronicle_entry;

/* Zeroed, they are those of a new database. They may be in memory that a child shares. */
typedef struct chronicle_notes {
    _Atomic uint64_t started; /* These two are numbers of records. */
    _Atomic uint64_t acknowledged;
    _Atomic chronicle_activity activity;
    uint64_t strangers; /* Entities that the folder had before the first run. */
    bool has_town;
    void (*tell)(const struct chronicle_notes *notes); /* Of a change to the above. May be NULL. */
    chronicle_entry entries[CHRONICLE_RECORDS];        /* The last so many. */
} chronicle_notes;

static inline const chronicle_entry *chronicle_entry_of(const chronicle_notes *notes,
                                                        uint64_t record)
{
    return &notes->entries[record % CHRONICLE_RECORDS];
}

/* In place, with a dynamic tree and an ordered index. */
typedef struct chronicle_body {
    float at[2];
    int32_t heat;
} chronicle_body;

typedef struct chronicle_entity {
    orr_entity id;
    orr_entity parent;
    int64_t gold; /* Versioned, beside a place in a static tree that follows from it. */
    chronicle_body body;
    chronicle_body stored_body;
    bool has_mood; /* Transient, with a tree. */
} chronicle_entity;

typedef struct chronicle {
    orr_db *db;
    orr_options options;
    chronicle_notes *notes;
    test_rng rng;
    uint64_t record;
    uint64_t sequence;
    uint32_t revision;
    bool has_dead_ids; /* From a crash. The next fence clears them, and so changes the hash. */
    orr_component purse, body, mood;
    orr_archetype person;
    size_t count;
    chronicle_entity entities[CHRONICLE_ENTITIES];
} chronicle;

/* Opens or makes the database for writing. The notes must be of the folder's history, and
 * `acknowledged` its last record. `stream` chooses the steps. */
void chronicle_open(chronicle *run, const char *path, orr_options options, chronicle_notes *notes,
                    uint64_t stream);

/* Goes on with a handle that has just been promoted, at the record after `acknowledged`. */
void chronicle_adopt(chronicle *run, orr_db *db, chronicle_notes *notes, uint64_t stream);

void chronicle_step(chronicle *run);

/* One step of a given kind, from CHRONICLE_COMMIT on. */
void chronicle_do(chronicle *run, chronicle_activity activity);

/* Expects a database that has no unstored values to be as the notes say after `record`, trees and
 * indexes too. */
void chronicle_expect(orr_db *db, const chronicle_notes *notes, uint64_t record);

/* Opens a folder read-only after a crash, expects it to be as of an acknowledged record or a later
 * one, and gives which. */
uint64_t chronicle_expect_recovered(const char *path, const chronicle_notes *notes,
                                    uint64_t acknowledged);

#endif
