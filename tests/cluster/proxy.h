/* A bad network between PostgreSQL and its clients: a thread that passes on what comes to a Unix
 * socket of its own. It reads enough of the protocol to strike at one chosen request. */
#ifndef ORR_TESTS_PROXY_H
#define ORR_TESTS_PROXY_H

#include "tests/cluster/postgres.h"

typedef struct test_proxy test_proxy;

test_proxy *proxy_start(const test_address *server);
void proxy_stop(test_proxy *proxy);

/* For the clients. It lasts as long as the proxy. */
const test_address *proxy_address(const test_proxy *proxy);

typedef enum proxy_mode {
    PROXY_OPEN,
    PROXY_CUT,        /* Both ends see each connection close, new ones too. */
    PROXY_BLACK_HOLE, /* Bytes vanish, and neither end sees a close until the mode is left. */
    PROXY_STALL       /* Bytes and closes wait, and arrive when the mode is left. */
} proxy_mode;

/* It is in force when the call returns. */
void proxy_set(test_proxy *proxy, proxy_mode mode);

typedef enum proxy_fault {
    PROXY_NO_FAULT,
    PROXY_DROP_BEFORE, /* The connection closes, and the server never has the request. */
    PROXY_DROP_AFTER,  /* It closes when the server has answered, and the answer is lost. */
    /* Under these two the server hears no more of that connection, not even of its close, until
     * proxy_release(). Other connections go on. */
    PROXY_HOLD_BEFORE, /* The whole request waits. */
    PROXY_HOLD_SYNC    /* The statement runs, but its Sync waits: the backend keeps its locks. */
} proxy_fault;

/* Plans one fault, for the next request that runs a statement with `words` in its SQL, after `skip`
 * such requests have passed. "" is any statement. When it strikes, the mode becomes `then`.
 * PROXY_HOLD_SYNC does not see a simple query, which has no Sync. */
void proxy_plan(test_proxy *proxy, proxy_fault fault, const char *words, size_t skip,
                proxy_mode then);

/* Whether the planned fault has come. */
bool proxy_struck(test_proxy *proxy);

/* Delivers what was held. */
void proxy_release(test_proxy *proxy);

/* The connections that the server or a client still has open. */
size_t proxy_connections(test_proxy *proxy);

#endif
