/* The chaos test's game. Players with a pack trade gold and cross between zones, while rocks drift
 * in place. Every change to a player goes into the ledger. */
#ifndef ORR_TESTS_CHAOS_GAME_H
#define ORR_TESTS_CHAOS_GAME_H

#include "tests/cluster/chaos_ledger.h"

#include <orrery/cluster.h>

enum { CHAOS_MAX_REVISION = 64 };

/* One opening of a zone. The caller fills in the first four. */
typedef struct chaos_game {
    chaos_ledger *ledger;
    uint32_t zone_number;
    test_rng rng;
    atomic_bool *dies_at_arrival; /* While it is set, an arrival kills the process. May be NULL. */

    orr_zone *zone;
    uint64_t epoch;
    chaos_tenure *tenure; /* NULL until it has begun as the writer. */
    uint32_t revision;
    orr_component player, pack, cargo;
    uint32_t deeds[CHAOS_PLAYERS]; /* Of the transaction that is under way. */
    size_t deed_count;
    _Atomic uint64_t sequence; /* Of the last commit. */
    _Atomic uint64_t tick;     /* That the last fence started. */
} chaos_game;

/* Opens the zone by `desc`, which needs no flags, name or callbacks. */
orr_status chaos_game_open(chaos_game *game, orr_zone_desc desc);

/* Once it is the writer, and before the next poll. It fills a world that is still empty. */
void chaos_game_begin(chaos_game *game, uint64_t epoch);

/* Migrates if the ledger says so, trades, perhaps hands a player over, and runs a frame. */
void chaos_game_tick(chaos_game *game);

/* Makes a commit that is too long for one row of PostgreSQL's, and another that undoes it. */
void chaos_game_load_cargo(chaos_game *game);

/* The parcels that the world still has. */
size_t chaos_game_outgoing(chaos_game *game);

/* Fills in the players that are here, whose `deed` must still be 0. */
void chaos_game_sight(chaos_game *game, chaos_sighting players[CHAOS_PLAYERS]);

#endif
