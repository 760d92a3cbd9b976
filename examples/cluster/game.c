/* The game's rules. Only cross() knows that there are other zones. */
#include "game.h"

#include <math.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { SIDE = 100, CROSSINGS_PER_TICK = 16 };

static orr_status register_schema(game *world, orr_db *db)
{
    const orr_field_desc player[] = {
        ORR_FIELD(Player, name, ORR_STRING), ORR_FIELD(Player, gold, ORR_I64),
        ORR_FIELD(Player, trades, ORR_U32), ORR_FIELD(Player, crossings, ORR_U32)};
    const orr_field_desc walker[] = {
        ORR_FIELD(Walker, at, ORR_VEC2F, .spatial = ORR_SPATIAL_DYNAMIC, .margin = 2),
        ORR_FIELD(Walker, speed, ORR_F32)};
    const orr_field_desc dog[] = {ORR_FIELD(Dog, owner, ORR_ENTITY)};
    const orr_component_desc components[] = {
        ORR_COMPONENT(Player, player, .id = &world->player),
        ORR_COMPONENT(Walker, walker, .storage = ORR_SINGLE_VERSION, .id = &world->walker),
        ORR_COMPONENT(Dog, dog, .id = &world->dog)};
    const orr_archetype_desc archetypes[] = {
        ORR_ARCHETYPE("Traveller", &world->players, "Player", "Walker"),
        ORR_ARCHETYPE("Pet", &world->dogs, "Dog")};
    return orr_register(db,
                        &ORR_INIT(orr_schema_desc, .components = components,
                                  .component_count = COUNT_OF(components), .archetypes = archetypes,
                                  .archetype_count = COUNT_OF(archetypes)));
}

static orr_status populate(void *context, orr_txn *txn)
{
    const game *world = context;
    for (int number = 0; number < PLAYERS_PER_ZONE; number++) {
        Player player = {.gold = STARTING_GOLD};
        snprintf(player.name, sizeof player.name, "%s-%d", world->name, number);
        const Walker walker = {{(float)(number * 37 % SIDE), (float)(number % SIDE)},
                               (float)(8 + number % 13)};
        orr_entity owner, dog;
        TRY(orr_spawn(txn, world->players, &owner));
        TRY(orr_set(txn, owner, world->player, &player, sizeof player));
        TRY(orr_set(txn, owner, world->walker, &walker, sizeof walker));
        TRY(orr_spawn(txn, world->dogs, &dog));
        TRY(orr_set(txn, dog, world->dog, &(Dog){owner}, sizeof(Dog)));
        TRY(orr_reparent(txn, dog, owner, 0));
    }
    return ORR_OK;
}

static void walk(orr_batch *batch, void *context)
{
    (void)context;
    Walker *walkers = orr_batch_write(batch, 0);
    for (size_t row = 0, rows = orr_batch_count(batch); row < rows; row++) {
        Walker *walker = &walkers[row];
        walker->at[0] = fminf(walker->at[0] + walker->speed * orr_batch_dt(batch), SIDE);
    }
}

/* Of the two who are nearest to a wandering spot, one pays the other a tenth of their gold. */
static orr_status trade(void *context, orr_txn *txn)
{
    const game *world = context;
    const uint64_t tick = orr_current_tick(orr_zone_db(world->zone));
    const double spot[] = {(double)(tick * 61 % SIDE), (double)(tick * 17 % SIDE)};
    orr_entity pair[2];
    double distances[2];
    orr_results near =
        ORR_INIT(orr_results, .entities = pair, .distances = distances, .capacity = 2);
    TRY(orr_search_nearest(txn, world->walker, spot, 2, INFINITY, NULL, &near));
    if (near.count < 2) {
        return ORR_OK;
    }
    Player payer, payee;
    TRY(orr_get(txn, pair[0], world->player, &payer, sizeof payer));
    TRY(orr_get(txn, pair[1], world->player, &payee, sizeof payee));
    const int64_t price = payer.gold / 10;
    payer.gold -= price;
    payee.gold += price;
    payer.trades++;
    TRY(orr_set(txn, pair[0], world->player, &payer, sizeof payer));
    return orr_set(txn, pair[1], world->player, &payee, sizeof payee);
}

/* The parcel has what the transaction sees, so the player arrives at the west edge. From the commit
 * on, the rest is the library's work, whichever process dies. */
static orr_status cross(const game *world, orr_txn *txn, orr_entity entity)
{
    Player player;
    Walker walker;
    TRY(orr_get(txn, entity, world->player, &player, sizeof player));
    TRY(orr_get(txn, entity, world->walker, &walker, sizeof walker));
    player.crossings++;
    walker.at[0] = 0;
    TRY(orr_set(txn, entity, world->player, &player, sizeof player));
    TRY(orr_set(txn, entity, world->walker, &walker, sizeof walker));
    return orr_zone_hand_over(world->zone, txn, entity, world->next_zone, NULL, 0);
}

static orr_status clear_border(void *context, orr_txn *txn)
{
    const game *world = context;
    orr_entity waiting[CROSSINGS_PER_TICK];
    orr_results found = ORR_INIT(orr_results, .entities = waiting, .capacity = COUNT_OF(waiting));
    TRY(orr_search_box(txn, world->walker, (double[]){SIDE, 0}, (double[]){SIDE, SIDE},
                       &ORR_INIT(orr_filter, .limit = COUNT_OF(waiting)), &found));
    for (size_t at = 0; at < found.count; at++) {
        TRY(cross(world, txn, waiting[at]));
    }
    return ORR_OK;
}

/* The tick waits for neither the disk nor PostgreSQL. A server with clients would confirm a trade
 * once the zone's `shipped_sequence` has reached that of its commit. */
static orr_status trade_and_cross(orr_db *db, double dt, void *context)
{
    (void)dt;
    const game *world = context;
    const orr_txn_options options = ORR_INIT(orr_txn_options, .flags = ORR_TXN_ASYNC);
    TRY(orr_transact(db, &options, trade, context, NULL));
    return world->next_zone ? orr_transact(db, &options, clear_border, context, NULL) : ORR_OK;
}

orr_status game_start(game *world)
{
    orr_db *db = orr_zone_db(world->zone);
    TRY(register_schema(world, db));
    /* A world with no players may just have seen them all leave. A new one has had no tick. */
    orr_stats stats = ORR_INIT(orr_stats);
    TRY(orr_get_stats(db, &stats));
    if (stats.tick == 0 && stats.entities == 0) {
        TRY(orr_transact(db, NULL, populate, world, NULL));
    }
    TRY(orr_system_add(db,
                       &ORR_INIT(orr_system_desc, .name = "walk", .chunk = walk,
                                 .terms = &(orr_term){world->walker, ORR_WRITE}, .term_count = 1)));
    return orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "trade_and_cross", .after = "walk",
                                        .serial = trade_and_cross, .context = world));
}
