/* Chests, which are copies of a prefab, and the inventories that their items go to. */
#include "zone.h"

#include <string.h>

static orr_status drop_chest(const zone *world, orr_txn *txn)
{
    Depot depot;
    Chest chest;
    orr_entity copy;
    TRY(orr_get(txn, world->chest_depot, world->depot, &depot, sizeof depot));
    TRY(orr_copy(txn, depot.prefab, 1, &ORR_INIT(orr_copy_options, .flags = ORR_COPY_ENABLE),
                 &copy));
    TRY(zone_scatter(txn, copy));
    /* The copy has the prefab's potions. It gets one gem besides, whose colour its lantern shows.
     */
    const Item gem = {FIRST_GEM + zone_random(copy, 2) % GEM_KINDS, 1};
    TRY(orr_list_append(txn, copy, world->inventory, &gem, sizeof gem));
    TRY(orr_get(txn, copy, world->chest, &chest, sizeof chest));
    TRY(orr_set(txn, chest.lantern, world->lantern, &(Lantern){gem.kind}, sizeof(Lantern)));
    depot.dropped++;
    return orr_set(txn, world->chest_depot, world->depot, &depot, sizeof depot);
}

/* A prefab is an ordinary subtree that is disabled, so no player can see or loot it. */
static orr_status make_prefab(const zone *world, orr_txn *txn, orr_entity *prefab)
{
    const Item potions[] = {{POTION, ITEMS_IN_CHEST - 1}};
    const orr_transform on_top = ORR_TRANSFORM_AT(0, 0, 1);
    Chest chest;
    TRY(orr_spawn(txn, world->chests, prefab));
    TRY(orr_spawn(txn, world->lanterns, &chest.lantern));
    TRY(orr_reparent(txn, chest.lantern, *prefab, 0));
    TRY(orr_set(txn, chest.lantern, ORR_LOCAL_TRANSFORM, &on_top, sizeof on_top));
    TRY(orr_set(txn, *prefab, world->chest, &chest, sizeof chest));
    TRY(orr_set(txn, *prefab, world->body, &(Body){{0, 0, 1}, CHEST}, sizeof(Body)));
    TRY(orr_set(txn, *prefab, world->inventory, &ORR_LIST(potions, 1), sizeof(orr_list)));
    return orr_disable(txn, *prefab);
}

static orr_status find_or_stock_depot(void *context, orr_txn *txn)
{
    zone *world = context;
    Depot depot = {.name = "chests"};
    TRY(orr_find(txn, world->depot, "name", depot.name, strlen(depot.name), &world->chest_depot));
    if (world->chest_depot != ORR_NONE) {
        return ORR_OK;
    }
    TRY(make_prefab(world, txn, &depot.prefab));
    TRY(orr_spawn(txn, 0, &world->chest_depot));
    TRY(orr_add(txn, world->chest_depot, world->depot, &depot, sizeof depot));
    for (int count = 0; count < CHESTS; count++) {
        TRY(drop_chest(world, txn));
    }
    return ORR_OK;
}

orr_status zone_stock(zone *world)
{
    return zone_transact(world, find_or_stock_depot, world);
}

/* Adds to the player's stack of that kind, or starts one. */
static orr_status stow(const zone *world, orr_txn *txn, orr_entity player, Item item)
{
    orr_list inventory;
    TRY(orr_get(txn, player, world->inventory, &inventory, sizeof inventory));
    const Item *held = inventory.items;
    for (size_t at = 0; at < inventory.count; at++) {
        if (held[at].kind == item.kind) {
            item.count += held[at].count;
            return orr_list_splice(txn, player, world->inventory, at, 1, &item, sizeof item);
        }
    }
    return orr_list_append(txn, player, world->inventory, &item, sizeof item);
}

orr_status zone_loot(const zone *world, orr_txn *txn, orr_entity player, orr_entity chest)
{
    orr_list contents;
    TRY(orr_get(txn, chest, world->inventory, &contents, sizeof contents));
    for (size_t at = 0; at < contents.count; at++) {
        TRY(stow(world, txn, player, ((const Item *)contents.items)[at]));
    }
    TRY(orr_destroy(txn, chest, 0)); /* Its lantern goes with it. */
    return drop_chest(world, txn);
}
