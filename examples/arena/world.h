/* The server's world and the rules of the game. It knows nothing of the network. */
#ifndef ARENA_WORLD_H
#define ARENA_WORLD_H

#include "fail.h"
#include "game.h"

#include <orrery/orrery.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void must(orr_status status)
{
    if (status != ORR_OK) {
        fail(orr_error_message());
    }
}

#define BODY_STEP 0.01 /* Clients' bodies are at most half of this off. */

typedef struct world {
    orr_db *db;
    orr_component body, fighter, crate, motion;
    orr_archetype fighters, crates;
    float side;
    uint64_t random;
    orr_results found;

    uint64_t shots, late_shots, hits, hits_without_rewind, kills, crates_taken;
} world;

/* Makes an arena in memory, with room and crates for so many fighters. */
void world_open(world *arena, size_t fighters, uint64_t seed);
void world_close(world *arena);

orr_entity world_add_fighter(world *arena);

/* Stages what a player wishes, which may be anything at all, as far as the rules allow it. */
void world_obey(world *arena, orr_txn *txn, orr_entity fighter, const input *wish);

#endif
