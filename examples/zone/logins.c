/* Logging in and out. A player who is away is disabled: no system moves them and no search or
 * observer finds them, but they keep their id, name, gold, inventory and guild. */
#include "zone.h"

#include <string.h>

/* What a transaction's body is given, and what it did. It may run again, so it counts nothing. */
typedef struct login {
    const zone *world;
    const char *name;
    orr_entity player;
    bool is_new;
} login;

static orr_status spawn_body(const zone *world, orr_txn *txn, orr_archetype archetype, Body body,
                             orr_entity *entity)
{
    TRY(orr_spawn(txn, archetype, entity));
    TRY(zone_scatter(txn, *entity));
    return orr_set(txn, *entity, world->body, &body, sizeof body);
}

static orr_status park_vehicles(void *context, orr_txn *txn)
{
    const zone *world = context;
    orr_results parked = ORR_INIT(orr_results);
    const orr_filter filter = ORR_INIT(orr_filter, .categories = VEHICLE, .flags = ORR_COUNT_ONLY);
    TRY(orr_search_radius(txn, world->body, (double[]){0, 0}, 4 * HALF_SIDE, &filter, &parked));
    for (size_t count = parked.total; count < VEHICLES; count++) {
        orr_entity vehicle;
        TRY(spawn_body(world, txn, world->vehicles, (Body){{0, 0, 2}, VEHICLE}, &vehicle));
    }
    return ORR_OK;
}

static orr_status enable_or_spawn(void *context, orr_txn *txn)
{
    login *entry = context;
    const zone *world = entry->world;
    /* A unique key finds its entity even while that is disabled. */
    TRY(orr_find(txn, world->account, "name", entry->name, strlen(entry->name), &entry->player));
    entry->is_new = entry->player == ORR_NONE;
    if (!entry->is_new) {
        return orr_enable(txn, entry->player);
    }
    Account account = {.gold = STARTING_GOLD};
    snprintf(account.name, sizeof account.name, "%s", entry->name);
    TRY(spawn_body(world, txn, world->players, (Body){{0, 0, 0.5f}, PLAYER}, &entry->player));
    return orr_set(txn, entry->player, world->account, &account, sizeof account);
}

orr_status zone_log_in(zone *world, client *user)
{
    login entry = {.world = world, .name = user->name};
    TRY(zone_transact(world, enable_or_spawn, &entry));
    world->new_accounts += entry.is_new;
    /* The trading thread reads this, so only the first login, before it starts, writes it. */
    if (user->player == ORR_NONE) {
        user->player = entry.player;
    }
    /* The gap between the radii keeps an entity at the edge from flickering in and out. */
    return orr_observer_create(world->db,
                               &ORR_INIT(orr_observer_desc, .component = world->body,
                                         .follow = entry.player, .enter_radius = 20,
                                         .leave_radius = 24),
                               &user->view);
}

static orr_status disable_player(void *user, orr_txn *txn)
{
    return orr_disable(txn, ((const client *)user)->player);
}

orr_status zone_log_out(zone *world, client *user)
{
    TRY(zone_transact(world, disable_player, user));
    orr_observer_destroy(user->view);
    user->view = NULL;
    user->in_view = 0;
    return ORR_OK;
}

orr_status zone_admit(zone *world)
{
    TRY(zone_transact(world, park_vehicles, world));
    for (int at = 0; at < CLIENTS; at++) {
        client *user = &world->clients[at];
        snprintf(user->name, sizeof user->name, "player%d", at);
        TRY(zone_log_in(world, user));
    }
    return orr_wait_durable(world->db, ORR_EVERYTHING); /* One wait for all of the logins. */
}
