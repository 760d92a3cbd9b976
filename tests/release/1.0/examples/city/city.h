/* A city: buildings in a static tree, and traffic, turrets and people in a dynamic one. */
#ifndef CITY_H
#define CITY_H

#include <orrery/orrery.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const orr_status tried = (call);                                                           \
        if (tried != ORR_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { BLOCKS = 90, BLOCK_SIDE = 60, VEHICLES = 20000, WALKERS = 80000, PLAYERS = 200 };

/* Bits of Body.kind, which searches filter on inside the tree. */
enum { VEHICLE = 1, TURRET = 2, WALKER = 4, PLAYER = 8 };

typedef struct Building {
    float footprint[4];
} Building;

/* In local space, so that a turret is found where its vehicle has carried it. */
typedef struct Body {
    float box[4];
    uint32_t kind;
} Body;

/* Along the street from one junction to the next. */
typedef struct Route {
    int32_t junction[2];
    uint32_t heading; /* East, north, west, south. */
    float progress;
    float speed;
    float lane; /* Metres to the right of the street's middle. */
} Route;

typedef struct Turret {
    float reload;
} Turret;

typedef struct Flare {
    float at[2];
    float life;
} Flare;

/* Versioned: gold must never be lost or doubled. */
typedef struct Account {
    char name[16];
    int64_t gold;
} Account;

typedef struct city {
    orr_db *db;
    orr_component building, body, route, turret, flare, account;
    orr_archetype buildings, travellers, turrets, flares, players;
    orr_entity player_ids[PLAYERS];
    orr_observer *views[PLAYERS];
    uint64_t sightings;
    uint64_t gifts;
} city;

/* A well-mixed number from two, in place of random state that a restart would lose. */
static inline uint32_t city_random(uint64_t a, uint64_t b)
{
    uint64_t bits = (a * 0x9e3779b97f4a7c15u + b + 1) * 0xd1342543de82ef95u;
    bits = (bits ^ bits >> 31) * 0xd1342543de82ef95u;
    return (uint32_t)(bits >> 32);
}

/* Registers the schema, builds the city if it is new, and gives each player an area of interest. */
orr_status city_prepare(city *town);

orr_status city_add_systems(city *town);

orr_transform route_pose(const Route *route);

/* Picks a heading that stays inside the city. */
void route_turn(Route *route, uint32_t random);

#endif
