/* A pool of workers that run the tasks of one loop at a time.
 *
 * The caller is worker 0, so a pool of one has no thread. The others start when they are first
 * needed and sleep when idle. */
#ifndef ORR_BASE_POOL_H
#define ORR_BASE_POOL_H

#include "base/heap.h"

enum { ORR_MAX_WORKERS = 256 };

typedef struct orr_pool orr_pool;

/* No two tasks of a loop run with the same `worker` at once. */
typedef void orr_task_fn(void *context, size_t task, uint32_t worker);

orr_status orr_pool_create(orr_heap *heap, uint32_t workers, orr_pool **pool);
void orr_pool_destroy(orr_pool *pool);

/* A NULL pool has one. */
uint32_t orr_pool_workers(const orr_pool *pool);

/* Runs tasks 0 to `count` - 1, started in that order, and returns when all have ended. Each runs in
 * the caller's floating-point mode. If the pool is NULL or is running another loop, the caller runs
 * them all. */
void orr_pool_run(orr_pool *pool, size_t count, orr_task_fn *task, void *context);

#endif
