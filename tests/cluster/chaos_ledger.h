/* What the servers of the chaos test did and were told, in shared memory that outlives them.
 *
 * Each change to a player is a *deed*, written here before it is committed. It names the player's
 * deed before, and the player has the number of its last. So a player in a final world leads back
 * through exactly the deeds that lasted. A server may be killed at any instruction: nothing here
 * has a lock. */
#ifndef ORR_TESTS_CHAOS_LEDGER_H
#define ORR_TESTS_CHAOS_LEDGER_H

#include "tests/support/test.h"

#include <stdatomic.h>

enum {
    CHAOS_ZONES = 3,
    CHAOS_PLAYERS = 24,
    CHAOS_FIRST_GOLD = 1000,
    CHAOS_MAX_DEEDS = 1 << 20,
    CHAOS_MAX_EPOCHS = 4096,
    CHAOS_HASH_SLOTS = 1 << 16
};

typedef enum chaos_deed_kind { DEED_BIRTH, DEED_TRADE, DEED_LEAVE, DEED_ARRIVE } chaos_deed_kind;

typedef struct chaos_deed {
    chaos_deed_kind kind;
    uint32_t player;
    uint32_t previous; /* Deeds are numbered from 1. */
    uint32_t partner;  /* The other half of a trade. */
    uint32_t zone;
    uint32_t target; /* Where the player is afterwards, or is bound for. */
    uint64_t epoch;
    uint64_t sequence; /* Of its commit, or 0 if the server never learnt of one. */
    int64_t gold;      /* Afterwards. */
} chaos_deed;

/* One writer's epoch, by its own account. */
typedef struct chaos_tenure {
    atomic_bool is_taken;
    uint64_t first_sequence; /* These two are of the world that it started with. */
    uint64_t first_tick;
    atomic_bool has_begun;
    _Atomic uint64_t shipped_sequence; /* These two are the last that it was told were shipped. */
    _Atomic uint64_t shipped_tick;
} chaos_tenure;

/* What a long run must see. */
typedef enum chaos_event {
    SAW_TRADE,
    SAW_HAND_OVER,
    SAW_LOST_DEED,
    SAW_REFUSAL,
    SAW_HASH,
    SAW_MIGRATION,
    SAW_TAKE_OVER,
    SAW_OWN_LEASE,
    SAW_STEP_DOWN,
    SAW_LEASE_LOST,
    SAW_SET_ASIDE,
    SAW_GONE,
    SAW_SHELF_TURN,
    SAW_NEW_LINEAGE,
    SAW_LONG_BATCH,
    SAW_EVICTION,
    CHAOS_EVENTS
} chaos_event;

typedef struct chaos_ledger {
    _Atomic uint64_t events[CHAOS_EVENTS];
    _Atomic uint64_t acknowledgements[CHAOS_ZONES];
    _Atomic uint32_t revision; /* Of the schema that writers are to have. */
    _Atomic uint32_t deed_count;
    chaos_tenure tenures[CHAOS_ZONES][CHAOS_MAX_EPOCHS];
    _Atomic uint64_t hashes[CHAOS_HASH_SLOTS];
    chaos_deed deeds[CHAOS_MAX_DEEDS];
} chaos_ledger;

/* For a new cluster, while no server runs. The events go on counting. */
void chaos_ledger_reset(chaos_ledger *ledger);

/* Gives its number. */
uint32_t chaos_ledger_add(chaos_ledger *ledger, chaos_deed deed);

/* For a process that has just become the writer. It fails if another has had that epoch. */
chaos_tenure *chaos_ledger_begin(chaos_ledger *ledger, uint32_t zone, uint64_t epoch, orr_db *db);

void chaos_raise(_Atomic uint64_t *value, uint64_t least);

/* A writer notes its hash at its last record. A standby that stops at such a record must have the
 * same, and is told whether it was one. */
void chaos_ledger_note_hash(chaos_ledger *ledger, orr_db *db);
bool chaos_ledger_check_hash(chaos_ledger *ledger, orr_db *db);

/* A player, as a final world has it. */
typedef struct chaos_sighting {
    uint32_t zone;
    uint32_t deed;
    int64_t gold;
} chaos_sighting;

/* Fails unless the deeds that led to `players` make sense, and have all that were acknowledged. */
void chaos_ledger_check(chaos_ledger *ledger, const chaos_sighting players[CHAOS_PLAYERS]);

#endif
