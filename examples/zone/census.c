/* The audit of players, items, chests and guilds. */
#include "zone.h"

#include <inttypes.h>

typedef struct census {
    const zone *world;
    size_t players, away, chests, guilds, faults;
    size_t members, referrers; /* As the players tell it, and as the guilds do. */
    uint64_t items, items_dropped;
} census;

typedef orr_status count_fn(census *totals, orr_txn *txn, orr_entity entity);

static orr_status count_each(census *totals, orr_txn *txn, orr_query_desc desc, count_fn *count)
{
    orr_query *query;
    orr_batch *batch = NULL;
    TRY(orr_query_create(totals->world->db, &desc, &query));
    orr_status status = orr_batch_open(query, txn, &batch);
    while (status == ORR_OK && orr_batch_next(batch)) {
        for (size_t row = 0; status == ORR_OK && row < orr_batch_count(batch); row++) {
            status = count(totals, txn, orr_batch_entities(batch)[row]);
        }
    }
    const orr_status closed = orr_batch_close(batch);
    orr_query_destroy(query);
    return status != ORR_OK ? status : closed;
}

static orr_status count_items(census *totals, orr_txn *txn, orr_entity holder)
{
    orr_list inventory;
    TRY(orr_get(txn, holder, totals->world->inventory, &inventory, sizeof inventory));
    for (size_t at = 0; at < inventory.count; at++) {
        totals->items += ((const Item *)inventory.items)[at].count;
    }
    return ORR_OK;
}

static orr_status count_player(census *totals, orr_txn *txn, orr_entity player)
{
    uint32_t disabled;
    orr_entity guild;
    TRY(orr_disabled_of(txn, player, &disabled));
    TRY(zone_guild_of(totals->world, txn, player, &guild));
    totals->players++;
    totals->away += disabled != 0;
    totals->members += guild != ORR_NONE;
    return count_items(totals, txn, player);
}

/* Each copy must refer to its own lantern, and not to the prefab's. */
static orr_status count_chest(census *totals, orr_txn *txn, orr_entity entity)
{
    Chest chest;
    orr_entity parent;
    TRY(orr_get(txn, entity, totals->world->chest, &chest, sizeof chest));
    TRY(orr_parent_of(txn, chest.lantern, &parent));
    totals->chests++;
    totals->faults += parent != entity;
    return count_items(totals, txn, entity);
}

static orr_status count_guild(census *totals, orr_txn *txn, orr_entity guild)
{
    size_t members;
    TRY(zone_count_members(totals->world, txn, guild, &members));
    totals->guilds++;
    totals->referrers += members;
    totals->faults += members == 0 || members > GUILD_SIZE;
    return ORR_OK;
}

static orr_status count_all(void *context, orr_txn *txn)
{
    census *totals = context;
    const zone *world = totals->world;
    const orr_term is_guild = {world->guild, ORR_READ};
    Depot depot;
    TRY(orr_get(txn, world->chest_depot, world->depot, &depot, sizeof depot));
    *totals = (census){.world = world, .items_dropped = depot.dropped * ITEMS_IN_CHEST};
    /* The first query asks for those who are away. The second leaves out the prefab. */
    TRY(count_each(
        totals, txn,
        ORR_INIT(orr_query_desc, .archetype = world->players, .flags = ORR_WITH_DISABLED),
        count_player));
    TRY(count_each(totals, txn, ORR_INIT(orr_query_desc, .archetype = world->chests), count_chest));
    return count_each(totals, txn, ORR_INIT(orr_query_desc, .terms = &is_guild, .term_count = 1),
                      count_guild);
}

orr_status zone_take_census(zone *world, bool *sound)
{
    census totals = {.world = world};
    size_t offline = 0;
    TRY(orr_transact(world->db, &ORR_INIT(orr_txn_options, .flags = ORR_TXN_READ_ONLY), count_all,
                     &totals, NULL));
    for (int at = 0; at < CLIENTS; at++) {
        offline += world->clients[at].view == NULL;
    }
    printf("census: %zu players, %zu of %zu away; %" PRIu64 " of %" PRIu64 " items, %zu chests; "
           "%zu of %zu members in %zu guilds; %zu faults\n",
           totals.players, totals.away, offline, totals.items, totals.items_dropped, totals.chests,
           totals.referrers, totals.members, totals.guilds, totals.faults);
    *sound = totals.players == CLIENTS && totals.away == offline &&
             totals.items == totals.items_dropped && totals.chests == CHESTS &&
             totals.referrers == totals.members && totals.faults == 0;
    return ORR_OK;
}
