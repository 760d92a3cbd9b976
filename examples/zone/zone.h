/* A zone server whose clients are simulated. It is built twice: `zone`, and with ZONE_NEXT
 * `zone_next`, the release after it, in which Account has changed. */
#ifndef ZONE_H
#define ZONE_H

#include <orrery/orrery.h>
#include <stdatomic.h>
#include <stdio.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const orr_status tried = (call);                                                           \
        if (tried != ORR_OK) {                                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { CLIENTS = 64, VEHICLES = 16, HALF_SIDE = 50, STARTING_GOLD = 1000, BOUNTY = 5 };

/* Bits of Body.kind, which searches filter on inside the tree. */
enum { PLAYER = 1, VEHICLE = 2 };

typedef struct Account {
    char name[24];
#ifdef ZONE_NEXT
    int64_t gold;
    bool founder; /* Had an account before this release. */
#else
    int32_t gold;
#endif
} Account;

/* One line of the ledger, committed together with the two balances that it changes. */
typedef struct Trade {
    orr_entity payer, payee;
    int32_t gold;
} Trade;

/* In local space, so that a rider is found where the vehicle has carried it. */
typedef struct Body {
    float circle[3];
    uint32_t kind;
} Body;

typedef struct Motion {
    float velocity[2];
} Motion;

typedef struct Fighter {
    float reload;
    uint32_t wounds;
} Fighter;

/* Transient: after a restart its `life` is 0, so the first tick clears it away. */
typedef struct Shot {
    orr_entity shooter;
    double at[2];
    double direction[2];
    float life;
} Shot;

typedef struct client {
    orr_entity player;
    orr_observer *view;
    size_t in_view;
} client;

typedef struct zone {
    orr_db *db;
    orr_component account, trade, body, motion, fighter, shot;
    orr_archetype players, vehicles, trades, shots;
    client clients[CLIENTS];
    size_t new_accounts, mounts, dismounts, hits, confirmed;
    FILE *receipts; /* What the clients were told. It stands for their own memory of it. */
    atomic_bool closing;
} zone;

/* A well-mixed number from two, in place of random state that a restart would lose. */
static inline uint32_t zone_random(uint64_t a, uint64_t b)
{
    uint64_t bits = (a * 0x9e3779b97f4a7c15u + b + 1) * 0xd1342543de82ef95u;
    bits = (bits ^ bits >> 31) * 0xd1342543de82ef95u;
    return (uint32_t)(bits >> 32);
}

/* Registers the schema, which migrates what an earlier release stored. */
orr_status zone_register(zone *world);

/* Parks the vehicles in a new zone, and logs every client in. */
orr_status zone_admit(zone *world);

/* A serial system: sends each client what it sees, and applies what it asks for. */
orr_status zone_serve_clients(orr_db *db, double dt, void *context);

orr_status zone_add_systems(zone *world);

/* Records that a player who was hit pays the shooter, if they can. */
orr_status zone_record_bounty(const zone *world, orr_commands *commands, orr_entity victim,
                              orr_entity shooter);

/* Trades, on a thread of its own, until `closing`. */
orr_status zone_trade(zone *world);

/* Prints, and says, whether every receipt is in the ledger and all of the gold is there. */
orr_status zone_audit(zone *world, bool *sound);

#endif
