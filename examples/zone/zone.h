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
enum { CHESTS = 16, ITEMS_IN_CHEST = 3, GUILD_NAMES = 12, GUILD_SIZE = 4 };

/* Bits of Body.kind, which searches filter on inside the tree. */
enum { PLAYER = 1, VEHICLE = 2, CHEST = 4 };

/* Item.kind. An inventory has room for one stack of each. */
enum { POTION = 0, FIRST_GEM = 1, GEM_KINDS = 7, ITEM_KINDS = FIRST_GEM + GEM_KINDS };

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

/* One stack of an Inventory, which is a list of these. Players and chests have one. */
typedef struct Item {
    uint32_t kind, count;
} Item;

/* The lantern is the chest's child, so a copy of the chest refers to the copy of the lantern. */
typedef struct Chest {
    orr_entity lantern;
} Chest;

typedef struct Lantern {
    uint32_t colour;
} Lantern;

/* Names a prefab, so that it is found after a restart, and counts its copies. */
typedef struct Depot {
    char name[16];
    orr_entity prefab;
    uint64_t dropped;
} Depot;

typedef struct Guild {
    char name[24];
    orr_entity leader;
} Guild;

typedef struct Member {
    orr_entity guild; /* ORR_NONE once that is disbanded. */
} Member;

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
    char name[24];
    orr_entity player;
    orr_observer *view; /* NULL while logged out. */
    size_t in_view;
} client;

/* What came of a client's input. */
typedef enum deed {
    NOTHING,
    MOUNTED,
    DISMOUNTED,
    LOOTED,
    JOINED,
    DISBANDED,
    LOGGED_OUT,
    CAME_BACK,
    DEED_KINDS
} deed;

typedef struct zone {
    orr_db *db;
    orr_component account, trade, body, motion, fighter, shot;
    orr_component inventory, chest, lantern, depot, guild, member;
    orr_archetype players, vehicles, trades, shots, chests, lanterns;
    orr_entity chest_depot;
    client clients[CLIENTS];
    size_t new_accounts, hits, confirmed, deeds[DEED_KINDS];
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

/* Puts an entity somewhere in the zone. */
static inline orr_status zone_scatter(orr_txn *txn, orr_entity entity)
{
    const float x = (float)(zone_random(entity, 0) % (2 * HALF_SIDE)) - HALF_SIDE;
    const float y = (float)(zone_random(entity, 1) % (2 * HALF_SIDE)) - HALF_SIDE;
    return orr_set(txn, entity, ORR_LOCAL_TRANSFORM, &ORR_TRANSFORM_AT(x, y, 0),
                   sizeof(orr_transform));
}

/* By default a commit waits for the disk, which a tick has no time for. */
static inline orr_status zone_transact(const zone *world, orr_txn_fn *body, void *context)
{
    return orr_transact(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC), body,
                        context, NULL);
}

/* Registers the schema, which migrates what an earlier release stored. */
orr_status zone_register(zone *world);

/* Parks the vehicles in a new zone, and logs every client in. */
orr_status zone_admit(zone *world);

/* The first login under a name makes its player. */
orr_status zone_log_in(zone *world, client *user);
orr_status zone_log_out(zone *world, client *user);

/* Finds the depot. In a zone that has none, makes it, its prefab and the first chests. */
orr_status zone_stock(zone *world);

/* Moves a chest's items to the player, and drops another chest elsewhere. */
orr_status zone_loot(const zone *world, orr_txn *txn, orr_entity player, orr_entity chest);

/* A player with no guild joins or founds one, and a leader disbands theirs. */
orr_status zone_visit_guild(const zone *world, orr_txn *txn, orr_entity player, deed *done);

/* Gives ORR_NONE for a player who is in none. */
orr_status zone_guild_of(const zone *world, orr_txn *txn, orr_entity player, orr_entity *guild);

/* Those who are logged out count too. */
orr_status zone_count_members(const zone *world, orr_txn *txn, orr_entity guild, size_t *count);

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

/* The same of whether every player and item is there, each chest is whole, exactly the logged-out
 * are disabled, and every member's guild exists and has room for them. */
orr_status zone_take_census(zone *world, bool *sound);

#endif
