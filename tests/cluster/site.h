/* Zones of a small game, for the suites. A site is what one server process would have: a folder, a
 * network of its own to PostgreSQL, and an open zone. Every call here fails the test unless it
 * succeeds or gives a status. */
#ifndef ORR_TESTS_SITE_H
#define ORR_TESTS_SITE_H

#include "tests/cluster/patience.h"
#include "tests/cluster/proxy.h"
#include "tests/cluster/sql.h"
#include "tests/support/game_db.h"

#include <orrery/cluster.h>
#include <pthread.h>

/* A busy machine can overrun a short lease at any time. So while a writer with a short one is meant
 * to stay, no other site may take over. */
#define SHORT_LEASE 0.25
#define LONG_LEASE 600.0

/* Words in the SQL that appends records and in that which reads them, for proxy_plan(). */
#define SQL_APPEND "INSERT INTO log_"
#define SQL_FETCH "SELECT first_record"

typedef struct site {
    orr_zone_desc desc; /* These three may be changed before it opens. */
    orr_options options;
    bool has_own_schema; /* Otherwise it registers the game's when it becomes the writer. */
    test_proxy *proxy;

    orr_zone *zone; /* NULL while it is closed. */
    orr_db *db;
    bool has_registered;
    orr_status status; /* These two are of the last poll. */
    orr_zone_state state;
    size_t arrivals;
    orr_entity newcomer; /* The last that arrived. */

    pthread_mutex_t mutex;
    game_notes log;
} site;

enum { MAX_SITES = 12 };

typedef struct test_cluster {
    test_address address;
    test_schema schema;
    PGconn *session;
    size_t count;
    site sites[MAX_SITES];
} test_cluster;

/* In a fresh schema. A NULL `server` is the shared one. */
test_cluster *cluster_start(const test_postgres *server);

/* Closes the sites that are open, each of which must be sound. */
void cluster_end(test_cluster *cluster);

/* A session in its schema. */
PGconn *cluster_sql(test_cluster *cluster);

/* Polls each site that is open and has not ended. */
void cluster_poll(test_cluster *cluster);

#define POLL_UNTIL(cluster, condition) AWAIT((cluster_poll(cluster), (condition)))

/* Polls until no parcel is under way, and the writers have shipped all that follows from that. */
void cluster_settle(test_cluster *cluster);

int64_t cluster_parcels(test_cluster *cluster);

/* The number of the zone that its tables' names have. */
int64_t cluster_zone_id(test_cluster *cluster, const char *zone);

/* A site that is not open yet, with a short lease. Its folder is named for the schema and
 * `process`. */
site *site_new(test_cluster *cluster, const char *zone, const char *process, uint32_t flags);

orr_status site_try_open(site *one);

/* Opens it, and expects it to have `role`. A writer's world is then in PostgreSQL. */
site *site_open(site *one, uint32_t role);

/* New and open: the writer of a new zone, and a standby that never takes over. */
site *site_writer(test_cluster *cluster, const char *zone, const char *process);
site *site_reader(test_cluster *cluster, const char *zone, const char *process);

/* A new site with a long lease that has become the writer, by waiting if it had to. */
site *site_successor(test_cluster *cluster, const char *zone, const char *process);

orr_status site_poll(site *one);

/* Steps down, unless the zone has ended, and closes. */
void site_close(site *one);

/* Closes a writer whose network is cut, so that PostgreSQL hears nothing of it. */
void site_abandon(site *one);

/* Waits until all that a writer has done is in PostgreSQL. */
void site_ship(site *writer);

/* Has the writer ship a checkpoint, and waits for it. */
void site_checkpoint(site *writer);

/* Ships, and polls the standby until it has it all. */
void site_catch_up(site *standby, site *writer);

/* Whether a writer still holds an outgoing parcel or a receipt. */
bool site_has_errands(const site *one);

bool site_has_logged(site *one, const char *words);

/* The path of `name` in its folder. */
const char *site_path(const site *one, const char *name);

/* The game. Its numbers are int32_t. */

enum {
    GOLD = 4, /* versioned */
    BADGE,    /* versioned, unique */
    HEAT,     /* single_version */
    FRIEND,   /* versioned; orr_entity. */
    CARGO     /* A list of bytes. */
};

/* `flags` are ORR_SCHEMA_*. */
orr_status player_register(orr_db *db, uint32_t flags);

/* Each of these is one transaction. A player has gold and heat. */
orr_entity player_spawn(orr_db *db, int32_t gold);
void player_set_gold(orr_db *db, orr_entity player, int32_t gold);
void player_hand_over(site *from, orr_entity player, const char *target);

/* Gives it `size` bytes of cargo that do not compress, in place of any that it has. */
void player_load(orr_db *db, orr_entity player, size_t size, test_rng *rng);

size_t player_count(orr_db *db);

/* The only player, or ORR_NONE if there is none. */
orr_entity player_only(orr_db *db);

#endif
