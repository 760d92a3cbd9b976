#include "tests/cluster/chaos_game.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROCKS = 48, CARGO_BYTES = 9 << 20 };

static const char *const zone_names[CHAOS_ZONES] = {"harbour", "forest", "mine"};

typedef struct Player {
    uint32_t number;
    uint32_t deed;
    int64_t gold;
} Player;

/* The schema */

/* Each revision adds a pocket to the pack. A player's number is not unique, so that a second copy
 * would be let in, and found. */
static void register_schema(chaos_game *game)
{
    const orr_field_desc player[] = {ORR_FIELD(Player, number, ORR_U32, .index = ORR_INDEX_ORDERED),
                                     ORR_FIELD(Player, deed, ORR_U32),
                                     ORR_FIELD(Player, gold, ORR_I64)};
    orr_field_desc pockets[CHAOS_MAX_REVISION];
    char names[CHAOS_MAX_REVISION][24];
    uint32_t defaults[CHAOS_MAX_REVISION];
    game->revision = game->ledger->revision;
    for (uint32_t at = 0; at < game->revision; at++) {
        snprintf(names[at], sizeof names[at], "pocket_%u", at);
        defaults[at] = at + 1;
        pockets[at] = ORR_INIT(orr_field_desc, .type = ORR_U32, .name = names[at],
                               .default_value = &defaults[at]);
    }
    const orr_component_desc components[] = {
        ORR_COMPONENT(Player, player, .id = &game->player),
        ORR_INIT(orr_component_desc, .name = "Pack", .revision = game->revision, .fields = pockets,
                 .field_count = game->revision, .id = &game->pack),
        ORR_BYTES("Cargo", CARGO_BYTES, .id = &game->cargo)};
    EXPECT_OK(
        orr_register(orr_zone_db(game->zone),
                     &ORR_INIT(orr_schema_desc, .components = components, .component_count = 3)));
}

/* Deeds */

static Player player_of(const chaos_game *game, orr_txn *txn, orr_entity entity)
{
    Player player;
    EXPECT_OK(orr_get(txn, entity, game->player, &player, sizeof player));
    return player;
}

static chaos_deed *stage_deed(chaos_game *game, orr_txn *txn, orr_entity entity,
                              chaos_deed_kind kind, int64_t gain)
{
    Player player = player_of(game, txn, entity);
    player.gold += gain;
    player.deed = chaos_ledger_add(
        game->ledger,
        (chaos_deed){kind, player.number, player.deed, .zone = game->zone_number,
                     .target = game->zone_number, .epoch = game->epoch, .gold = player.gold});
    EXPECT_OK(orr_set(txn, entity, game->player, &player, sizeof player));
    game->deeds[game->deed_count++] = player.deed;
    return &game->ledger->deeds[player.deed];
}

static void note_commit(chaos_game *game, uint64_t sequence)
{
    for (size_t at = 0; at < game->deed_count; at++) {
        game->ledger->deeds[game->deeds[at]].sequence = sequence;
    }
    game->sequence = sequence;
}

static orr_txn *begin(chaos_game *game)
{
    orr_txn *txn;
    game->deed_count = 0;
    EXPECT_OK(orr_txn_begin(orr_zone_db(game->zone), NULL, &txn));
    return txn;
}

static void commit(chaos_game *game, orr_txn *txn)
{
    uint64_t sequence;
    EXPECT_OK(orr_txn_commit(txn, &sequence));
    note_commit(game, sequence);
}

/* The caller frees them. */
static orr_results find_all(orr_txn *txn, orr_component component, const char *field)
{
    orr_results found = ORR_INIT(orr_results);
    EXPECT_OK(orr_find_range(txn, component, field,
                             &ORR_INIT(orr_range, .flags = ORR_WITH_DISABLED), &found));
    return found;
}

/* Arrivals */

static orr_status admit(void *context, orr_txn *txn, const orr_arrival *arrival)
{
    chaos_game *game = context;
    if (test_below(&game->rng, 40) == 0) {
        game->ledger->events[SAW_REFUSAL]++;
        return ORR_USER;
    }
    const uint32_t left = player_of(game, txn, arrival->root).deed;
    EXPECT(arrival->message_size == sizeof left && *(const uint32_t *)arrival->message == left);
    EXPECT(strcmp(arrival->source, zone_names[game->ledger->deeds[left].zone]) == 0);
    game->deed_count = 0;
    stage_deed(game, txn, arrival->root, DEED_ARRIVE, 0);
    return ORR_OK;
}

static void arrived(void *context, const orr_arrival *arrival)
{
    chaos_game *game = context;
    note_commit(game, arrival->sequence);
    if (game->dies_at_arrival != NULL && *game->dies_at_arrival) {
        /* Shipped or not, the arrival is never settled by this process. */
        if (orr_zone_wait(game->zone, arrival->sequence, test_below(&game->rng, 2)) == ORR_OK) {
            chaos_raise(&game->tenure->shipped_sequence, arrival->sequence);
        }
        raise(SIGKILL);
    }
}

orr_status chaos_game_open(chaos_game *game, orr_zone_desc desc)
{
    desc.flags = ORR_ZONE_CREATE;
    desc.name = zone_names[game->zone_number];
    desc.admit = admit;
    desc.arrived = arrived;
    desc.context = game;
    return orr_zone_open(&desc, &game->zone);
}

/* Starting */

static orr_entity spawn_with(orr_txn *txn, orr_component component, const void *value, size_t size)
{
    orr_entity entity;
    EXPECT_OK(orr_spawn(txn, 0, &entity));
    EXPECT_OK(orr_add(txn, entity, component, value, size));
    return entity;
}

static void populate(chaos_game *game, orr_txn *txn)
{
    const orr_transform origin = ORR_TRANSFORM_AT(0, 0, 0);
    for (size_t rock = 0; rock < ROCKS; rock++) {
        spawn_with(txn, ORR_LOCAL_TRANSFORM, &origin, sizeof origin);
    }
    for (uint32_t number = game->zone_number; number < CHAOS_PLAYERS; number += CHAOS_ZONES) {
        const orr_entity player =
            spawn_with(txn, game->player, &(Player){.number = number}, sizeof(Player));
        EXPECT_OK(orr_add(txn, player, ORR_LOCAL_TRANSFORM, &origin, sizeof origin));
        EXPECT_OK(orr_reparent(txn, spawn_with(txn, game->pack, NULL, 0), player, 0));
        stage_deed(game, txn, player, DEED_BIRTH, CHAOS_FIRST_GOLD);
    }
}

/* By the epoch, so that two writers who go on from one record soon differ. */
static void drift(orr_batch *batch, void *context)
{
    const chaos_game *game = context;
    orr_transform *transforms = orr_batch_write(batch, 0);
    for (size_t at = 0; at < orr_batch_count(batch); at++) {
        transforms[at].position[at % 3] += 0.01f * (float)(game->epoch + at);
    }
}

void chaos_game_begin(chaos_game *game, uint64_t epoch)
{
    orr_db *db = orr_zone_db(game->zone);
    const orr_term moved = {ORR_LOCAL_TRANSFORM, ORR_WRITE};
    game->epoch = epoch;
    game->tenure = chaos_ledger_begin(game->ledger, game->zone_number, epoch, db);
    register_schema(game);
    EXPECT_OK(orr_system_add(db, &ORR_INIT(orr_system_desc, .name = "drift", .chunk = drift,
                                           .context = game, .terms = &moved, .term_count = 1)));
    /* The last two players never leave, so a world with none is new. */
    orr_txn *txn = begin(game);
    orr_results players = find_all(txn, game->player, "number");
    if (players.count == 0) {
        populate(game, txn);
    }
    orr_results_free(&players);
    commit(game, txn);
}

/* Playing */

static void trade(chaos_game *game, orr_txn *txn, orr_entity payer, orr_entity payee)
{
    const int64_t price = 1 + test_below(&game->rng, 50);
    chaos_deed *paid = stage_deed(game, txn, payer, DEED_TRADE, -price);
    chaos_deed *got = stage_deed(game, txn, payee, DEED_TRADE, price);
    paid->partner = game->deeds[1];
    got->partner = game->deeds[0];
}

static void leave(chaos_game *game, orr_txn *txn, orr_entity player)
{
    chaos_deed *deed = stage_deed(game, txn, player, DEED_LEAVE, 0);
    deed->target = (deed->zone + 1 + test_below(&game->rng, CHAOS_ZONES - 1)) % CHAOS_ZONES;
    EXPECT_OK(orr_zone_hand_over(game->zone, txn, player, zone_names[deed->target], game->deeds,
                                 sizeof *game->deeds));
}

static void act(chaos_game *game)
{
    orr_txn *txn = begin(game);
    orr_results players = find_all(txn, game->player, "number");
    EXPECT(players.count >= 2);
    const size_t first = test_below(&game->rng, players.count);
    const size_t second = (first + 1 + test_below(&game->rng, players.count - 1)) % players.count;
    /* The fewer are here, the fewer leave, so some are left to cross late in an outage. */
    if (test_below(&game->rng, 40) < players.count - 2) {
        leave(game, txn, players.entities[first]);
    } else {
        trade(game, txn, players.entities[first], players.entities[second]);
    }
    orr_results_free(&players);
    commit(game, txn);
}

void chaos_game_tick(chaos_game *game)
{
    orr_db *db = orr_zone_db(game->zone);
    if (game->revision < game->ledger->revision) {
        register_schema(game);
        game->ledger->events[SAW_MIGRATION]++;
    }
    for (size_t left = 1 + test_below(&game->rng, 2); left > 0; left--) {
        act(game);
    }
    EXPECT_OK(orr_frame(db, 1.0 / 30, NULL));
    game->tick = orr_current_tick(db);
}

void chaos_game_load_cargo(chaos_game *game)
{
    uint8_t *bytes = calloc(CARGO_BYTES, 1);
    EXPECT(bytes != NULL);
    const orr_list list = ORR_LIST(bytes, CARGO_BYTES);
    orr_txn *txn = begin(game);
    const orr_entity cargo = spawn_with(txn, game->cargo, &list, sizeof list);
    commit(game, txn);
    free(bytes);
    txn = begin(game);
    EXPECT_OK(orr_destroy(txn, cargo, 0));
    commit(game, txn);
}

/* Counting */

size_t chaos_game_outgoing(chaos_game *game)
{
    orr_component outgoing;
    EXPECT_OK(orr_component_find(orr_zone_db(game->zone), "orrery.cluster.Outgoing", &outgoing));
    orr_txn *txn = begin(game);
    orr_results parcels = find_all(txn, outgoing, "target");
    const size_t count = parcels.count;
    orr_results_free(&parcels);
    orr_txn_rollback(txn);
    return count;
}

static void check_pack(const chaos_game *game, orr_txn *txn, orr_entity player)
{
    orr_results children = ORR_INIT(orr_results);
    uint32_t pockets[CHAOS_MAX_REVISION];
    EXPECT_OK(orr_children_of(txn, player, &children));
    EXPECT_EQ(children.count, 1);
    EXPECT_OK(
        orr_get(txn, children.entities[0], game->pack, pockets, game->revision * sizeof *pockets));
    for (uint32_t at = 0; at < game->revision; at++) {
        EXPECT_EQ(pockets[at], at + 1);
    }
    orr_results_free(&children);
}

void chaos_game_sight(chaos_game *game, chaos_sighting players[CHAOS_PLAYERS])
{
    orr_txn *txn = begin(game);
    orr_results found = find_all(txn, game->player, "number");
    for (size_t at = 0; at < found.count; at++) {
        const Player player = player_of(game, txn, found.entities[at]);
        EXPECT_MSG(players[player.number].deed == 0, "player %u is in zone %u and in zone %u",
                   player.number, players[player.number].zone, game->zone_number);
        players[player.number] = (chaos_sighting){game->zone_number, player.deed, player.gold};
        check_pack(game, txn, found.entities[at]);
    }
    orr_results_free(&found);
    orr_txn_rollback(txn);
}
