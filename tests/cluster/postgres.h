/* PostgreSQL servers for the suites, which run under postgres.sh. Every call here fails the test
 * unless it succeeds. */
#ifndef ORR_TESTS_POSTGRES_H
#define ORR_TESTS_POSTGRES_H

#include "tests/support/test.h"

#include <sys/types.h>

enum { POSTGRES_PORT = 6543 }; /* Only a part of a socket's name. */

/* Where a client finds a server, or a proxy. */
typedef struct test_address {
    char folder[96]; /* Of the socket. */
    char connection[192];
} test_address;

/* The server of postgres.sh. Suites share it, so a test keeps to a schema of its own. */
test_address postgres_shared(void);

/* A new folder where nothing listens yet. postgres.sh removes it. */
test_address postgres_new_address(void);

/* A server for one test, which ends with the thread that started it, however that ends. It does not
 * flush, so it keeps its commits through a crash of its own but not of the machine. */
typedef struct test_postgres {
    test_address address;
    pid_t process; /* 0 while it is down. */
    pid_t thawer;  /* 0 unless it is frozen. */
} test_postgres;

/* These two return once it takes connections. */
test_postgres postgres_create(void);
void postgres_start(test_postgres *server);

/* These three take a server in any state. The first is a clean shutdown that ends the sessions, and
 * the second a SIGKILL to each of its processes. */
void postgres_stop(test_postgres *server);
void postgres_crash(test_postgres *server);
void postgres_destroy(test_postgres *server);

/* SIGSTOP and SIGCONT to each of its processes. Thawing one that is not frozen is harmless. */
void postgres_freeze(test_postgres *server);
void postgres_thaw(test_postgres *server);

#endif
