/* The public calls that start from a database, and pass on to the one part that does the work. */
#include "base/sized.h"
#include "engine/database.h"
#include "engine/interest/observer.h"
#include "txn/transact.h"

#include <inttypes.h>

/* Durability */

uint64_t orr_durable_sequence(orr_db *db)
{
    if (db == NULL) {
        return 0;
    }
    const uint64_t stored = orr_durability_writes(&db->durability)
                                ? db->durability.store->writer.durable_sequence
                                : UINT64_MAX;
    /* A commit is queued before it is published, so the disk can be one ahead. */
    const uint64_t published = db->versions.sequence;
    return ORR_MIN(stored, published);
}

orr_status orr_wait_durable(orr_db *db, uint64_t sequence)
{
    ORR_REQUIRE_DB(db);
    if (sequence != ORR_EVERYTHING && sequence > db->versions.sequence) {
        return ORR_FAIL(ORR_INVALID, "no commit has the number %" PRIu64 " yet", sequence);
    }
    return orr_durability_wait(&db->durability, sequence);
}

orr_status orr_health(orr_db *db)
{
    ORR_REQUIRE(db);
    return db->durability.store != NULL ? orr_store_health(db->durability.store) : ORR_OK;
}

/* Transactions and command buffers */

orr_status orr_txn_begin(orr_db *db, const orr_txn_options *options, orr_txn **txn)
{
    ORR_REQUIRE(txn);
    *txn = NULL;
    ORR_REQUIRE_DB(db);
    return orr_transactions_begin(&db->transactions, options, txn);
}

orr_status orr_transact(orr_db *db, const orr_txn_options *options, orr_txn_fn *body, void *context,
                        uint64_t *sequence)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(body);
    return orr_transactions_run(&db->transactions, options, body, context, sequence);
}

orr_status orr_commands_begin(orr_db *db, orr_commands **commands)
{
    ORR_REQUIRE(commands);
    *commands = NULL;
    ORR_REQUIRE_DB(db);
    return orr_commands_open_own(&db->commands, commands);
}

orr_status orr_sync(orr_db *db, orr_playback *playback)
{
    ORR_REQUIRE_DB(db);
    return orr_commands_sync(&db->commands, playback);
}

orr_status orr_on_skip(orr_db *db, orr_skip_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    return orr_commands_on_skip(&db->commands, callback, context);
}

/* Queries and the tick */

orr_status orr_query_create(orr_db *db, const orr_query_desc *desc, orr_query **query)
{
    ORR_REQUIRE(query);
    *query = NULL;
    ORR_REQUIRE(db);
    ORR_REQUIRE(desc);
    ORR_TRY(orr_refuse_in_hook(&db->heap, __func__));
    return orr_queries_create(&db->queries, desc, query);
}

orr_status orr_observer_create(orr_db *db, const orr_observer_desc *desc, orr_observer **observer)
{
    ORR_REQUIRE(observer);
    *observer = NULL;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(desc);
    ORR_TRY(orr_observers_create(&db->observers, desc, observer));
    if (db->options.flags & ORR_OPEN_READ_ONLY) {
        orr_log(&db->logger, ORR_LOG_WARNING,
                "an observer of a read-only handle reports nothing, since that has no fences");
    }
    return ORR_OK;
}

orr_status orr_subscriber_create(orr_db *db, const orr_subscriber_desc *desc,
                                 orr_subscriber **subscriber)
{
    ORR_REQUIRE(subscriber);
    *subscriber = NULL;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(desc);
    return orr_subscribers_create(&db->subscribers, desc, subscriber);
}

typedef struct callers_loop {
    orr_heap *heap;
    orr_task_fn *task;
    void *context;
} callers_loop;

static void run_callers_task(void *context, size_t task, uint32_t worker)
{
    const callers_loop *loop = context;
    orr_callback_scope scope = {.heap = loop->heap, .name = "a task"};
    orr_callback_enter(&scope);
    loop->task(loop->context, task, worker);
    orr_callback_leave(&scope);
}

orr_status orr_run_tasks(orr_db *db, size_t count, orr_task_fn *task, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(task);
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    orr_pool_run(db->pool, count, run_callers_task, &(callers_loop){&db->heap, task, context});
    return ORR_OK;
}

orr_status orr_system_add(orr_db *db, const orr_system_desc *desc)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(desc);
    return orr_scheduler_add(&db->scheduler, desc);
}

orr_status orr_system_remove(orr_db *db, const char *name)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(name);
    return orr_scheduler_remove(&db->scheduler, name);
}

orr_status orr_visit_systems(orr_db *db, orr_system_info_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    return orr_scheduler_visit(&db->scheduler, callback, context);
}

orr_status orr_frame(orr_db *db, double dt, orr_frame_stats *stats)
{
    ORR_REQUIRE_DB(db);
    return orr_frames_run(&db->frames, dt, stats);
}

orr_status orr_fence(orr_db *db, orr_fence_stats *stats)
{
    ORR_REQUIRE_DB(db);
    return orr_fence_run(&db->fence, 0, stats);
}

uint64_t orr_current_tick(orr_db *db)
{
    return db != NULL ? db->versions.tick : 0;
}

orr_status orr_reindex(orr_db *db, orr_component component)
{
    orr_gate_request request;
    orr_spatial_index *index;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_locks_enter(&db->locks, &request));
    orr_state *state = db->versions.state;
    orr_status status = orr_state_tree(state, component, &index);
    if (status == ORR_OK) {
        status = orr_index_rebuild(&db->heap, index->component, &index->base);
        orr_observers_invalidate(&db->observers);
    }
    if (status == ORR_OK) {
        status = orr_index_rebuild(&db->heap, index->component, index->base.twin);
    }
    orr_locks_leave(&db->locks, &request);
    return status;
}
