#include "tests/cluster/site.h"

#include "tests/support/records.h"

#include <stdio.h>
#include <stdlib.h>

/* The cluster */

test_cluster *cluster_start(const test_postgres *server)
{
    test_cluster *cluster = calloc(1, sizeof *cluster);
    EXPECT(cluster != NULL);
    cluster->address = server != NULL ? server->address : postgres_shared();
    cluster->schema = sql_fresh_schema();
    return cluster;
}

void cluster_end(test_cluster *cluster)
{
    for (site *one = cluster->sites + cluster->count; one-- > cluster->sites;) {
        if (one->zone != NULL) {
            EXPECT_OK(orr_check(one->db, NULL, NULL));
            site_close(one);
        }
        proxy_stop(one->proxy);
        pthread_mutex_destroy(&one->mutex);
    }
    PQfinish(cluster->session);
    free(cluster);
}

PGconn *cluster_sql(test_cluster *cluster)
{
    if (cluster->session == NULL) {
        cluster->session = sql_connect(&cluster->address, cluster->schema.name);
    }
    return cluster->session;
}

static bool is_running(const site *one)
{
    return one->zone != NULL && one->state.role != ORR_ZONE_ENDED;
}

void cluster_poll(test_cluster *cluster)
{
    for (site *one = cluster->sites; one < cluster->sites + cluster->count; one++) {
        if (is_running(one)) {
            site_poll(one);
        }
    }
}

/* Outgoing parcels and receipts are the only disabled entities of this game. */
bool site_has_errands(const site *one)
{
    if (!is_running(one) || one->state.role != ORR_ZONE_WRITER) {
        return false;
    }
    size_t count = 0;
    for (orr_component id = orr_component_next(one->db, CARGO); id != 0;
         id = orr_component_next(one->db, id)) {
        orr_query *query;
        EXPECT_OK(orr_query_create(
            one->db, &ORR_INIT(orr_query_desc, TERMS({id, ORR_READ}), .flags = ORR_ONLY_DISABLED),
            &query));
        count += game_iterate(query, NULL, NULL, NULL);
        orr_query_destroy(query);
    }
    return count > 0;
}

void cluster_settle(test_cluster *cluster)
{
    for (site *one = cluster->sites; one < cluster->sites + cluster->count; one++) {
        POLL_UNTIL(cluster, !site_has_errands(one));
    }
    POLL_UNTIL(cluster, cluster_parcels(cluster) == 0);
    for (site *one = cluster->sites; one < cluster->sites + cluster->count; one++) {
        POLL_UNTIL(cluster, !site_has_errands(one));
        if (is_running(one) && one->state.role == ORR_ZONE_WRITER) {
            site_ship(one);
        }
    }
}

int64_t cluster_parcels(test_cluster *cluster)
{
    return sql_number(cluster_sql(cluster), "SELECT count(*) FROM parcels");
}

int64_t cluster_zone_id(test_cluster *cluster, const char *zone)
{
    return sql_number(cluster_sql(cluster), "SELECT id FROM zones WHERE name = '%s'", zone);
}

/* Sites */

static void note_log(void *context, uint32_t level, const char *message)
{
    site *one = context;
    pthread_mutex_lock(&one->mutex);
    game_note_log(&one->log, level, message);
    pthread_mutex_unlock(&one->mutex);
}

bool site_has_logged(site *one, const char *words)
{
    pthread_mutex_lock(&one->mutex);
    const bool has = strstr(one->log.text, words) != NULL;
    pthread_mutex_unlock(&one->mutex);
    return has;
}

static void note_arrival(void *context, const orr_arrival *arrival)
{
    site *one = context;
    one->arrivals++;
    one->newcomer = arrival->root;
}

site *site_new(test_cluster *cluster, const char *zone, const char *process, uint32_t flags)
{
    EXPECT(cluster->count < MAX_SITES);
    site *one = &cluster->sites[cluster->count++];
    char folder[128];
    snprintf(folder, sizeof folder, "%s-%s", cluster->schema.name, process);
    *one = (site){.proxy = proxy_start(&cluster->address), .state = ORR_INIT(orr_zone_state)};
    pthread_mutex_init(&one->mutex, NULL);
    one->options = ORR_INIT(orr_options, .flags = ORR_OPEN_ASYNC, .workers = 1, .log = note_log,
                            .log_context = one);
    one->desc =
        ORR_INIT(orr_zone_desc, .flags = flags, .connection = proxy_address(one->proxy)->connection,
                 .schema = cluster->schema.name, .name = zone, .process = process,
                 .folder = test_path(folder), .options = &one->options,
                 .lease_seconds = SHORT_LEASE, .arrived = note_arrival, .context = one);
    return one;
}

static void note_role(site *one)
{
    if (one->state.role == ORR_ZONE_WRITER && !one->has_registered && !one->has_own_schema) {
        EXPECT_OK(player_register(one->db, 0));
        one->has_registered = true;
    }
}

orr_status site_try_open(site *one)
{
    EXPECT(one->zone == NULL);
    one->status = orr_zone_open(&one->desc, &one->zone);
    EXPECT_EQ(one->status == ORR_OK, one->zone != NULL);
    if (one->status == ORR_OK) {
        one->db = orr_zone_db(one->zone);
        one->has_registered = false;
        EXPECT_OK(orr_zone_get_state(one->zone, &one->state));
        note_role(one);
    }
    return one->status;
}

site *site_open(site *one, uint32_t role)
{
    EXPECT_OK(site_try_open(one));
    EXPECT_EQ(one->state.role, role);
    if (role == ORR_ZONE_WRITER) {
        site_ship(one);
    }
    return one;
}

site *site_writer(test_cluster *cluster, const char *zone, const char *process)
{
    return site_open(site_new(cluster, zone, process, ORR_ZONE_CREATE), ORR_ZONE_WRITER);
}

site *site_reader(test_cluster *cluster, const char *zone, const char *process)
{
    return site_open(site_new(cluster, zone, process, ORR_ZONE_FOLLOW_ONLY), ORR_ZONE_STANDBY);
}

site *site_successor(test_cluster *cluster, const char *zone, const char *process)
{
    site *one = site_new(cluster, zone, process, 0);
    one->desc.lease_seconds = LONG_LEASE;
    EXPECT_OK(site_try_open(one));
    UNTIL (one->state.role == ORR_ZONE_WRITER) {
        EXPECT_OK(site_poll(one));
    }
    return one;
}

orr_status site_poll(site *one)
{
    one->status = orr_zone_poll(one->zone, 0, &one->state);
    if (one->status == ORR_OK) {
        note_role(one);
    }
    return one->status;
}

static orr_status close_zone(site *one)
{
    const orr_status status = orr_zone_close(one->zone);
    one->zone = NULL;
    one->db = NULL;
    return status;
}

/* Closing alone would wait for only a short lease. */
void site_close(site *one)
{
    EXPECT_OK(orr_zone_get_state(one->zone, &one->state));
    if (one->state.role != ORR_ZONE_ENDED) {
        EXPECT_OK(orr_zone_step_down(one->zone, PATIENCE));
    }
    EXPECT_OK(close_zone(one));
}

void site_abandon(site *one)
{
    proxy_set(one->proxy, PROXY_CUT);
    EXPECT_STATUS(close_zone(one), ORR_TIMED_OUT);
    proxy_set(one->proxy, PROXY_OPEN);
}

void site_ship(site *writer)
{
    EXPECT_OK(orr_zone_wait(writer->zone, ORR_EVERYTHING, PATIENCE));
}

void site_checkpoint(site *writer)
{
    site_ship(writer);
    EXPECT_OK(site_poll(writer));
    const uint64_t before = writer->state.checkpoints;
    EXPECT_OK(orr_zone_checkpoint(writer->zone));
    UNTIL (writer->state.checkpoints > before) {
        EXPECT_OK(site_poll(writer));
    }
}

static uint64_t last_record(const site *one)
{
    orr_position position;
    EXPECT_OK(orr_get_position(one->db, &position));
    return position.record;
}

void site_catch_up(site *standby, site *writer)
{
    site_ship(writer);
    EXPECT_OK(orr_wait_durable(writer->db, ORR_EVERYTHING));
    UNTIL (last_record(standby) == last_record(writer)) {
        EXPECT_OK(site_poll(standby));
    }
}

const char *site_path(const site *one, const char *name)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", strrchr(one->desc.folder, '/') + 1, name);
    return test_path(path);
}

/* The game */

orr_status player_register(orr_db *db, uint32_t flags)
{
    return orr_register(
        db, SCHEMA(.flags = flags,
                   RECORDS(RECORD("Gold", .number = GOLD, FIELDS(FIELD("coins", ORR_I32))),
                           RECORD("Badge", .number = BADGE,
                                  FIELDS(FIELD("number", ORR_I32, .index = ORR_INDEX_UNIQUE))),
                           RECORD("Heat", .number = HEAT, .storage = ORR_SINGLE_VERSION,
                                  FIELDS(FIELD("degrees", ORR_I32))),
                           RECORD("Friend", .number = FRIEND, FIELDS(FIELD("who", ORR_ENTITY))),
                           ORR_BYTES("Cargo", ORR_MAX_LIST_BYTES, .number = CARGO))));
}

orr_entity player_spawn(orr_db *db, int32_t gold)
{
    orr_entity player;
    orr_txn *txn = game_begin(db);
    EXPECT_OK(orr_spawn(txn, 0, &player));
    EXPECT_OK(orr_add(txn, player, GOLD, &gold, sizeof gold));
    EXPECT_OK(orr_add(txn, player, HEAT, NULL, 0));
    game_commit(txn);
    return player;
}

void player_set_gold(orr_db *db, orr_entity player, int32_t gold)
{
    game_write(db, WRITE_TRANSACTION, player, GOLD, &gold);
}

void player_hand_over(site *from, orr_entity player, const char *target)
{
    orr_txn *txn = game_begin(from->db);
    EXPECT_OK(orr_zone_hand_over(from->zone, txn, player, target, NULL, 0));
    game_commit(txn);
}

void player_load(orr_db *db, orr_entity player, size_t size, test_rng *rng)
{
    uint64_t *words = malloc(size + sizeof *words);
    EXPECT(words != NULL);
    for (size_t at = 0; at <= size / sizeof *words; at++) {
        words[at] = test_random(rng);
    }
    const orr_list cargo = {words, (uint32_t)size, 1};
    const bool has_cargo = game_has(db, player, CARGO);
    orr_txn *txn = game_begin(db);
    EXPECT_OK((has_cargo ? orr_set : orr_add)(txn, player, CARGO, &cargo, sizeof cargo));
    game_commit(txn);
    free(words);
}

static void note_last(orr_batch *batch, void *last)
{
    *(orr_entity *)last = orr_batch_entities(batch)[0];
}

static size_t visit_players(orr_db *db, orr_entity *last)
{
    orr_query *query = QUERY(db, {GOLD, ORR_READ});
    const size_t count = game_iterate(query, NULL, note_last, last);
    orr_query_destroy(query);
    return count;
}

size_t player_count(orr_db *db)
{
    return visit_players(db, &(orr_entity){ORR_NONE});
}

orr_entity player_only(orr_db *db)
{
    orr_entity player = ORR_NONE;
    EXPECT(visit_players(db, &player) <= 1);
    return player;
}
