/* cluster_census CONNECTION ZONE...: loads each zone from PostgreSQL alone, and counts. It exits
 * with 1 unless every player is there once, with their dog, and all of the gold.
 *
 * The zones are not read at one moment, so close the borders first. */
#include "game.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ZONES = 16, MOST_PLAYERS = 2 * MOST_ZONES * PLAYERS_PER_ZONE };

typedef struct census {
    Player players[MOST_PLAYERS];
    size_t player_count, dog_count;
} census;

typedef struct zone_count {
    census *totals;
    orr_db *db;
    orr_component player, dog;
} zone_count;

static void count_parcel(void *count, const orr_parcel_info *parcel)
{
    (void)parcel;
    ++*(size_t *)count;
}

/* Those who have set out are in no zone yet. */
static orr_status await_arrivals(const char *connection)
{
    const double until = now() + 20;
    for (double quiet_since = now(); now() < quiet_since + 1; rest(0.05)) {
        size_t parcels = 0;
        TRY(orr_cluster_visit(
            connection, NULL,
            &ORR_INIT(orr_cluster_visitor, .parcel = count_parcel, .context = &parcels)));
        quiet_since = parcels > 0 ? now() : quiet_since;
        if (quiet_since > until) {
            return orr_fail(ORR_TIMED_OUT, "players are still under way: is a border open?");
        }
    }
    return ORR_OK;
}

/* A dog counts only with its own player. */
static orr_status count_player(const zone_count *zone, orr_txn *txn, orr_entity entity)
{
    census *totals = zone->totals;
    if (totals->player_count == MOST_PLAYERS) {
        return orr_fail(ORR_LIMIT, "there are far too many players");
    }
    TRY(orr_get(txn, entity, zone->player, &totals->players[totals->player_count++],
                sizeof(Player)));
    orr_entity child;
    orr_results children = ORR_INIT(orr_results, .entities = &child, .capacity = 1);
    TRY(orr_children_of(txn, entity, &children));
    Dog dog = {ORR_NONE};
    TRY(children.count > 0 ? orr_get(txn, child, zone->dog, &dog, sizeof dog) : ORR_OK);
    totals->dog_count += dog.owner == entity;
    return ORR_OK;
}

static orr_status count_players(void *context, orr_txn *txn)
{
    zone_count *zone = context;
    TRY(orr_component_find(zone->db, "Player", &zone->player));
    TRY(orr_component_find(zone->db, "Dog", &zone->dog));
    const orr_term term = {zone->player, ORR_READ};
    orr_query *query;
    orr_batch *batch = NULL;
    TRY(orr_query_create(zone->db, &ORR_INIT(orr_query_desc, .terms = &term, .term_count = 1),
                         &query));
    orr_status status = orr_batch_open(query, txn, &batch);
    while (status == ORR_OK && orr_batch_next(batch)) {
        for (size_t row = 0; status == ORR_OK && row < orr_batch_count(batch); row++) {
            status = count_player(zone, txn, orr_batch_entities(batch)[row]);
        }
    }
    const orr_status closed = orr_batch_close(batch);
    orr_query_destroy(query);
    return status != ORR_OK ? status : closed;
}

/* With no folder, the copy is a temporary one. */
static orr_status count_zone(census *totals, const char *connection, const char *name)
{
    orr_zone *zone;
    TRY(orr_zone_open(&ORR_INIT(orr_zone_desc, .flags = ORR_ZONE_FOLLOW_ONLY,
                                .connection = connection, .name = name, .process = "census"),
                      &zone));
    const size_t before = totals->player_count;
    zone_count count = {.totals = totals, .db = orr_zone_db(zone)};
    const orr_status status = orr_transact(count.db, NULL, count_players, &count, NULL);
    if (status == ORR_OK) {
        printf("%s has %zu players at tick %" PRIu64 "\n", name, totals->player_count - before,
               orr_current_tick(count.db));
    }
    const orr_status closed = orr_zone_close(zone);
    return status != ORR_OK ? status : closed;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const Player *)left)->name, ((const Player *)right)->name);
}

static bool is_all_there(census *totals, size_t born)
{
    qsort(totals->players, totals->player_count, sizeof(Player), compare_names);
    size_t twice = 0, trades = 0, crossings = 0;
    int64_t gold = 0;
    for (size_t at = 0; at < totals->player_count; at++) {
        const Player *player = &totals->players[at];
        twice += at > 0 && compare_names(player - 1, player) == 0;
        gold += player->gold;
        trades += player->trades;
        crossings += player->crossings;
    }
    const int64_t minted = (int64_t)born * STARTING_GOLD;
    printf("after %zu trades and %zu crossings: %zu of %zu players, %zu twice; %zu dogs; %" PRId64
           " of %" PRId64 " gold\n",
           trades, crossings, totals->player_count - twice, born, twice, totals->dog_count, gold,
           minted);
    return totals->player_count == born && twice == 0 && totals->dog_count == born &&
           gold == minted;
}

int main(int count, char **arguments)
{
    if (count < 3 || count > 2 + MOST_ZONES) {
        fprintf(stderr, "usage: cluster_census CONNECTION ZONE... (at most %d)\n", MOST_ZONES);
        return 2;
    }
    static census totals;
    orr_status status = await_arrivals(arguments[1]);
    for (int at = 2; status == ORR_OK && at < count; at++) {
        status = count_zone(&totals, arguments[1], arguments[at]);
    }
    if (status != ORR_OK) {
        fprintf(stderr, "census: %s: %s\n", orr_status_name(status), orr_error_message());
        return 1;
    }
    return is_all_there(&totals, (size_t)(count - 2) * PLAYERS_PER_ZONE) ? 0 : 1;
}
