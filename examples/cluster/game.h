/* A small game of several zones. Players walk east and trade, each with a dog at heel. Whoever
 * reaches the border goes on in the next zone. */
#ifndef GAME_H
#define GAME_H

#include <orrery/cluster.h>
#include <orrery/orrery.h>
#include <time.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const orr_status tried = (call);                                                           \
        if (tried != ORR_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define TICK_SECONDS (1.0 / 30)

/* Each new zone starts with these. Nothing else makes or destroys a player or a coin. */
enum { PLAYERS_PER_ZONE = 100, STARTING_GOLD = 1000 };

typedef struct Player {
    char name[ORR_MAX_NAME + 8];
    int64_t gold;
    uint32_t trades, crossings;
} Player;

typedef struct Walker {
    float at[2];
    float speed;
} Walker;

/* Its player's child, so it crosses with them, and the reference is to their new id. */
typedef struct Dog {
    orr_entity owner;
} Dog;

typedef struct game {
    orr_zone *zone;
    const char *name;
    const char *next_zone; /* NULL while the border is closed. */
    orr_component player, walker, dog;
    orr_archetype players, dogs;
} game;

/* Registers the schema and the systems, and populates a zone that is new. Only a writer can. */
orr_status game_start(game *world);

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* For less than a second. */
static inline void rest(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = seconds > 0 ? (long)(seconds * 1e9) : 0}, NULL);
}

#endif
