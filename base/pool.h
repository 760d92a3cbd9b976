/* A pool of workers that run the tasks of loops, for any number of callers at once.
 *
 * A loop's caller is its worker 0, so a pool of one has no helper. The helpers are the pool's own
 * threads or the host's tasks. */
#ifndef ORR_BASE_POOL_H
#define ORR_BASE_POOL_H

#include "base/heap.h"

#include <orrery/pool.h>

enum { ORR_MAX_WORKERS = 256 };

/* Checks a caller's number of workers, and turns 0 into the default. Statuses: ORR_LIMIT. */
orr_status orr_pool_choose_workers(uint32_t *workers);

/* A pool with threads of its own, for one owner. */
orr_status orr_pool_make(orr_heap *heap, uint32_t workers, orr_pool **pool);

/* NULL is harmless. */
void orr_pool_free(orr_pool *pool);

/* Count the databases that use a pool from orr_pool_create(). */
void orr_pool_attach(orr_pool *pool);
void orr_pool_detach(orr_pool *pool);

/* A NULL pool has one. */
uint32_t orr_pool_workers(const orr_pool *pool);

/* Runs tasks 0 to `count` - 1, started in that order, and returns when all have ended. Each runs in
 * the caller's floating-point mode. If the pool is NULL or no helper comes, the caller runs them
 * all. */
void orr_pool_run(orr_pool *pool, size_t count, orr_task_fn *task, void *context);

#endif
