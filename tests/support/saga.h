/* An endless, seeded, mixed workload on the public API, with a model that can tell what a recovery
 * must give.
 *
 * A step is a commit, by transaction or command buffer, a rollback, an in-place write or a fence.
 * Every commit stamps its step on a versioned value, and every in-place write on an in-place one.
 * From those two stamps the model replays the one state that may go with them. */
#ifndef ORR_TESTS_SAGA_H
#define ORR_TESTS_SAGA_H

#include <orrery/orrery.h>

enum { SAGA_MAX_CAST = 1500, SAGA_MAX_BIRTHS = 1 << 16 };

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

typedef struct saga_character {
    bool is_alive;
    bool has_camp;
    uint32_t parent; /* 0 for none: the first character only carries the stamps. */
    Purse purse;
    Body body;
    Camp camp;
} saga_character;

/* Zeroed but for the first two, it is the model of a new database. */
typedef struct saga_model {
    uint32_t cast_size;
    bool never_fences;
    uint64_t step; /* The last one taken. */
    uint64_t tick;
    saga_character cast[SAGA_MAX_CAST];
} saga_model;

/* What a run has been told, kept where it outlives the run's process or can be seen by a thread. */
typedef struct saga_promises {
    _Atomic uint64_t started_step;
    _Atomic uint64_t committed_step;
    _Atomic uint64_t durable_step; /* Of a commit. */
    _Atomic uint64_t durable_tick; /* Of a fence. */
    _Atomic size_t birth_count;
    struct {
        orr_entity entity;
        uint64_t step;
    } births[SAGA_MAX_BIRTHS];
} saga_promises;

typedef struct saga {
    orr_db *db;
    orr_component purse;
    orr_component body;
    orr_component camp;
    orr_archetype character;
    bool is_async;
    uint64_t max_lag;
    uint64_t fences;         /* Since the opening. */
    saga_promises *promises; /* May be NULL. */
} saga;

/* Opens the database and registers the schema. `options` may leave the workers and the map at 0 for
 * small ones. On failure nothing stays open. */
orr_status saga_try_open(saga *run, const char *path, orr_options options, saga_promises *promises);
saga saga_open(const char *path, orr_options options, saga_promises *promises);

/* Takes the next step, in the database and, if that succeeds, in the model. */
orr_status saga_step(saga *run, saga_model *model);

/* Takes steps, which must succeed, up to `last`. */
void saga_run(saga *run, saga_model *model, uint64_t last);

/* Takes the next step in the model alone. True if it was an in-place write, kept or not. */
bool saga_replay_step(saga_model *model, bool keeps_in_place);

/* The entity that plays the character `who`, or ORR_NONE. */
orr_entity saga_find(const saga *run, orr_txn *txn, uint32_t who);

/* The entities, their values and links, and the unique index agree with the model. */
void saga_expect(const saga *run, const saga_model *model);

/* For a database just opened or refreshed, and the model as it was when the writing run began.
 * Moves the model to what was recovered, which must keep `promises` unless that is NULL. Then
 * expects all of the database, trees and ordered indexes too, to agree with it. */
void saga_expect_recovered(const saga *run, saga_model *model, const saga_promises *promises);

#endif
