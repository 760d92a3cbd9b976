/* An endless, seeded, mixed workload on the public API, with a model that can tell what a recovery
 * must give.
 *
 * A step is a commit, by transaction or command buffer, a rollback, an in-place write or a fence.
 * Every commit stamps its step on a versioned value, and every in-place write on an in-place one.
 * From those two stamps the model replays the one state that may go with them. */
#ifndef ORR_TESTS_WORKLOAD_H
#define ORR_TESTS_WORKLOAD_H

#include <orrery/orrery.h>

enum { WORKLOAD_MAX_CHARACTERS = 1500, WORKLOAD_MAX_SPAWNS = 1 << 16 };

/* Versioned, with a unique index on `number`. */
typedef struct Purse {
    uint64_t number;
    int64_t gold;
    uint64_t step;
} Purse;

/* Single-version, with a dynamic tree and an ordered index. */
typedef struct Body {
    float place[2];
    uint64_t step;
} Body;

/* Versioned, with a tree. It comes and goes. */
typedef struct Camp {
    double place[2];
} Camp;

typedef struct workload_character {
    bool is_alive;
    bool has_camp;
    uint32_t parent; /* 0 for none: the first character only carries the stamps. */
    Purse purse;
    Body body;
    Camp camp;
} workload_character;

/* Zeroed but for the first two, it is the model of a new database. */
typedef struct workload_model {
    uint32_t character_count;
    bool never_fences;
    uint64_t step; /* The last one taken. */
    uint64_t tick;
    workload_character characters[WORKLOAD_MAX_CHARACTERS];
} workload_model;

/* What a run has been told, kept where it outlives the run's process or can be seen by a thread. */
typedef struct workload_promises {
    _Atomic uint64_t started_step;
    _Atomic uint64_t committed_step;
    _Atomic uint64_t durable_step; /* Of a commit. */
    _Atomic uint64_t durable_tick; /* Of a fence. */
    _Atomic size_t spawn_count;
    struct {
        orr_entity entity;
        uint64_t step;
    } spawns[WORKLOAD_MAX_SPAWNS];
} workload_promises;

typedef struct workload {
    orr_db *db;
    orr_component purse;
    orr_component body;
    orr_component camp;
    orr_archetype character;
    bool is_async;
    uint64_t max_lag;
    uint64_t fences;             /* Since the opening. */
    workload_promises *promises; /* May be NULL. */
} workload;

/* Opens the database and registers the schema. `options` may leave the workers at 0 for one. On
 * failure nothing stays open. */
orr_status workload_try_open(workload *run, const char *path, orr_options options,
                             workload_promises *promises);
workload workload_open(const char *path, orr_options options, workload_promises *promises);

/* Takes the next step, in the database and, if that succeeds, in the model. */
orr_status workload_step(workload *run, workload_model *model);

/* Takes steps, which must succeed, up to `last`. */
void workload_run(workload *run, workload_model *model, uint64_t last);

/* Takes the next step in the model alone. True if it was an in-place write, kept or not. */
bool workload_replay_step(workload_model *model, bool keeps_in_place);

/* The entity that plays the character `who`, or ORR_NONE. */
orr_entity workload_find(const workload *run, orr_txn *txn, uint32_t who);

/* The entities, their values and links, and the unique index agree with the model. */
void workload_expect(const workload *run, const workload_model *model);

/* For a database just opened or refreshed, and the model as it was when the writing run began.
 * Moves the model to what was recovered, which must keep `promises` unless that is NULL. Then
 * expects all of the database, trees and ordered indexes too, to agree with it. */
void workload_expect_recovered(const workload *run, workload_model *model,
                               const workload_promises *promises);

#endif
