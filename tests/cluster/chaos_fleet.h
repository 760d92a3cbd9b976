/* The machines of the chaos test: a PostgreSQL server, and game servers that each reach it through
 * a proxy of their own. Any call fails the test if it finds that a game server has failed. */
#ifndef ORR_TESTS_CHAOS_FLEET_H
#define ORR_TESTS_CHAOS_FLEET_H

#include "tests/cluster/chaos_server.h"
#include "tests/cluster/proxy.h"

enum { CHAOS_NODES = 8 }; /* So two zones have three, and one has two. */

typedef struct chaos_machine {
    chaos_node *node;
    test_proxy *proxy;
    bool is_running;
    bool is_frozen;
    bool is_cut_off;
} chaos_machine;

typedef struct chaos_fleet {
    chaos_ledger *ledger;
    test_postgres postgres;
    long log_offset; /* How much of PostgreSQL's log has been read. */
    test_schema schema;
    chaos_machine machines[CHAOS_NODES];
    test_rng rng;
    pid_t launcher;
    int to_launcher;
} chaos_fleet;

/* Before the process has any thread. */
void chaos_fleet_create(chaos_fleet *fleet);
void chaos_fleet_destroy(chaos_fleet *fleet);

/* With no server running: a new schema, an empty ledger and empty folders. */
void chaos_fleet_renew(chaos_fleet *fleet);

/* These four are harmless for a machine that is so already. The last also loses the folder. */
void chaos_fleet_start(chaos_fleet *fleet, chaos_machine *machine);
void chaos_fleet_freeze(chaos_fleet *fleet, chaos_machine *machine, bool is_frozen);
void chaos_fleet_kill(chaos_fleet *fleet, chaos_machine *machine);
void chaos_fleet_wipe(chaos_fleet *fleet, chaos_machine *machine);

/* Notes the servers that have ended by themselves. */
void chaos_fleet_watch(chaos_fleet *fleet);

/* Whether its server runs, and a new connection would reach PostgreSQL. */
bool chaos_fleet_can_work(const chaos_fleet *fleet, const chaos_machine *machine);

void chaos_fleet_stop_postgres(chaos_fleet *fleet);

/* Ends every fault, and delivers what the proxies hold. */
void chaos_fleet_heal(chaos_fleet *fleet);

/* Some servers close and the others are killed. It returns once PostgreSQL has heard their last. */
void chaos_fleet_halt(chaos_fleet *fleet);

#endif
