/* One process of the chaos test: the loop of a game server, which opens its zone again whenever
 * that ends. It fails at any status that the faults do not explain. */
#ifndef ORR_TESTS_CHAOS_SERVER_H
#define ORR_TESTS_CHAOS_SERVER_H

#include "tests/cluster/chaos_ledger.h"
#include "tests/cluster/sql.h"

#define CHAOS_LEASE 0.4 /* Seconds. */

/* Each waits until the server is the writer, but for the last. */
enum { ORDER_CHECKPOINT = 1, ORDER_CARGO = 2, ORDER_STEP_DOWN = 4, ORDER_EXIT = 8 };

/* A machine, on which one server runs after another. It is in shared memory. */
typedef struct chaos_node {
    /* These change only while no server runs. */
    uint32_t number;
    uint32_t zone;
    uint64_t seed;
    test_address address;
    test_schema schema;
    char folder[512];

    _Atomic uint32_t orders;
    atomic_bool dies_at_arrival;

    /* The server's. */
    atomic_bool is_opening;
    _Atomic uint64_t epoch; /* 0 unless it takes itself for the writer. */
    _Atomic uint64_t beats; /* Commits acknowledged as the writer, and hashes matched otherwise. */
} chaos_node;

/* Returns after ORDER_EXIT. */
void chaos_serve(chaos_ledger *ledger, chaos_node *node);

/* Prints a line with the time, in one piece. */
void chaos_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
