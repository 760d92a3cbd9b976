/* A host with threads and a queue of tasks of its own, and a look at the process's threads. */
#ifndef ORR_TESTS_HOST_H
#define ORR_TESTS_HOST_H

#include "tests/support/test.h"

typedef enum host_manner {
    HOST_WAITS,       /* Its `finish` sleeps until one of its threads has run the task. */
    HOST_HELPS,       /* Its `finish` runs whatever is queued meanwhile. */
    HOST_CANCELS,     /* Its `finish` drops a task that has not started. */
    HOST_IS_LAZY,     /* It runs the pool's tasks only in `finish`. */
    HOST_RUNS_INLINE, /* It runs them in `enqueue`, and gives a ticket for every second one. */
    HOST_REFUSES,     /* It never runs them. */
    HOST_MANNERS
} host_manner;

typedef struct test_host test_host;

test_host *host_start(host_manner manner, size_t threads);

/* Expects every ticket to have been finished. */
void host_stop(test_host *host);

/* A pool on the host. */
orr_pool *host_pool(test_host *host, uint32_t workers);

/* Queues a task of the host's own, and waits for one without running any. */
void *host_submit(test_host *host, orr_work_fn *work, void *argument);
void host_await(test_host *host, void *ticket);

/* The most tickets that its pool has held at once. */
size_t host_most_tickets(test_host *host);

/* Counts the process's threads whose names start with `prefix`, and may run on `cores` cores unless
 * that is 0. */
size_t test_count_threads(const char *prefix, int cores);

/* Moves every thread of the process to one core. */
void test_pin_all_threads(size_t core);

#endif
