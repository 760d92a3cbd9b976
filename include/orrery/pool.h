/* Workers that many databases share, on Orrery's threads or on the host's. */
#ifndef ORRERY_POOL_H
#define ORRERY_POOL_H

#include <orrery/database.h>

/* A task for the host. It helps whichever databases have work, and returns at once if none has.
 * Otherwise it returns after about a millisecond, or when the batch that it then runs ends. */
typedef void orr_work_fn(void *argument);

/* Asks the host to call `work(argument)` at most once, on any thread, at any time or never: no call
 * into a database waits for a task to start. Returns a ticket for `finish`, or NULL if the task has
 * run already or never will. It is called from any thread, several at once, with a database's locks
 * held, so it must neither call the library nor run other tasks. */
typedef void *orr_enqueue_fn(void *context, orr_work_fn *work, void *argument);

/* Returns once the ticket's task has returned or is sure never to start. It may run that task, or
 * any others, meanwhile. It is called once for each ticket: from a later task if this one has done
 * its work, and otherwise from orr_pool_destroy(). So a ticket can outlive its frame, but a pool
 * never holds more than four for each worker. */
typedef void orr_finish_fn(void *context, void *ticket);

typedef struct orr_pool_desc {
    uint32_t struct_size;
    /* The most threads on one job, with its caller. The pool has one fewer of its own, or as many
     * tasks with the host. Default: as in orr_options. */
    uint32_t workers;
    orr_enqueue_fn *enqueue; /* With both of these, the pool starts no thread. */
    orr_finish_fn *finish;
    void *context;
    orr_allocate_fn *allocate; /* For the pool itself, as in orr_options. */
    orr_release_fn *release;
    void *allocator_context;
} orr_pool_desc;

/* Makes a pool to give in `orr_options.pool`. `desc` may be NULL. Threads start when first needed.
 * Threads: any. The pool lasts until orr_pool_destroy(), and does not survive a fork().
 * Statuses: ORR_LIMIT. */
ORR_API orr_status orr_pool_create(const orr_pool_desc *desc, orr_pool **pool);

/* Ends the pool's threads, or finishes its tickets, and frees it. NULL is harmless.
 * Threads: any, but no orr_open() with this pool may be running or follow.
 * Statuses: ORR_BUSY, which leaves it as it was, while a database that was given it is open. */
ORR_API orr_status orr_pool_destroy(orr_pool *pool);

/* `worker` is below orr_stats.workers, and no two tasks of one call have the same at once. */
typedef void orr_task_fn(void *context, size_t task, uint32_t worker);

/* Runs tasks 0 to `count` - 1 on the database's workers, the caller among them, and returns when
 * all have ended. It takes no lock. A task must not call the library on the same database. Threads:
 * any. Statuses: ORR_ITERATING. */
ORR_API orr_status orr_run_tasks(orr_db *db, size_t count, orr_task_fn *task, void *context);

#endif
