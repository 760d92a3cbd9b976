/* Opening and closing a database, and wiring its parts together. */
#include "base/cpu.h"
#include "base/sized.h"
#include "engine/database.h"
#include "engine/start.h"
#include "engine/timings.h"
#include "txn/state/logging.h"

#include <math.h>
#include <stdlib.h>

#define MEBIBYTE ((uint64_t)1 << 20)

static orr_status read_options(const orr_options *theirs, const char *path, orr_options *ours)
{
    const uint32_t opposed = ORR_OPEN_CREATE | ORR_OPEN_READ_ONLY;
    ORR_TRY(ORR_SIZED_READ(orr_options, ours, theirs));
    ORR_TRY(orr_check_flags(ours->flags,
                            opposed | ORR_OPEN_FOLLOW | ORR_OPEN_ASYNC | ORR_OPEN_SKIP_INVALID,
                            "orr_options"));
    if ((ours->flags & opposed) == opposed ||
        (path == NULL && (ours->flags & ORR_OPEN_READ_ONLY))) {
        return ORR_FAIL(ORR_INVALID, "a database that is being made cannot be read-only");
    }
    if ((ours->flags & ORR_OPEN_FOLLOW) && (path == NULL || (ours->flags & opposed))) {
        return ORR_FAIL(ORR_INVALID, "a follower writes to a folder that orr_backup() has made, so "
                                     "it cannot be new, read-only or in memory");
    }
    if ((ours->allocate == NULL) != (ours->release == NULL)) {
        return ORR_FAIL(ORR_INVALID, "orr_options needs both `allocate` and `release`, or neither");
    }
    if (ours->pool != NULL && ours->workers != 0) {
        return ORR_FAIL(ORR_INVALID, "orr_options has both `pool` and `workers`; give the number "
                                     "of workers to the pool");
    }
    ours->workers = ours->pool != NULL ? orr_pool_workers(ours->pool) : ours->workers;
    ORR_TRY(orr_pool_choose_workers(&ours->workers));
    if (ours->max_lag < ORR_NO_LAG) {
        return ORR_FAIL(ORR_INVALID, "max_lag is %d; give a count, or ORR_NO_LAG", ours->max_lag);
    }
    if (!isfinite(ours->fixed_step) || ours->fixed_step < 0) {
        return ORR_FAIL(ORR_INVALID, "fixed_step is %g; give seconds above 0", ours->fixed_step);
    }
    ours->max_lag = ours->max_lag == ORR_NO_LAG ? 0 : ORR_MAX(ours->max_lag, 1);
    ours->max_steps = ours->max_steps ? ours->max_steps : 8;
    ours->fixed_step = ours->fixed_step > 0 ? ours->fixed_step : 1.0 / 30;
    ours->store_interval = ours->store_interval ? ours->store_interval : 1;
    ours->history_bytes = ours->history_bytes ? ours->history_bytes : 256 * MEBIBYTE;
    return orr_cpu_choose(ours->vector_path, &ours->vector_path);
}

/* Gives each part what it may use. Nothing here can fail, so free_db() can always follow. */
static void wire_parts(orr_db *db)
{
    const orr_options *options = &db->options;
    orr_heap *heap = &db->heap;
    orr_versions_init(&db->versions, heap, options->history_bytes);
    orr_locks_init(&db->locks, &db->versions);
    db->durability = (orr_durability){
        .heap = heap,
        .logger = &db->logger,
        .pool = db->pool,
        .journal_limit = options->journal_bytes,
        .store_interval = options->store_interval,
        .read_only = (options->flags & (ORR_OPEN_READ_ONLY | ORR_OPEN_FOLLOW)) != 0,
        .commits_async = options->flags & ORR_OPEN_ASYNC};
    db->transactions = (orr_transactions){.heap = heap,
                                          .locks = &db->locks,
                                          .versions = &db->versions,
                                          .durability = &db->durability};
    db->commands = (orr_command_queue){.heap = heap,
                                       .logger = &db->logger,
                                       .locks = &db->locks,
                                       .versions = &db->versions,
                                       .durability = &db->durability,
                                       .transactions = &db->transactions,
                                       .skips_invalid = options->flags & ORR_OPEN_SKIP_INVALID};
    orr_command_queue_init(&db->commands);
    db->queries = (orr_queries){.heap = heap,
                                .locks = &db->locks,
                                .versions = &db->versions,
                                .durability = &db->durability,
                                .transactions = &db->transactions,
                                .commands = &db->commands,
                                .dt = (float)options->fixed_step};
    orr_queries_init(&db->queries);
    db->observers = (orr_observers){
        .heap = heap, .pool = db->pool, .locks = &db->locks, .versions = &db->versions};
    db->subscribers = (orr_subscribers){
        .heap = heap, .pool = db->pool, .locks = &db->locks, .versions = &db->versions};
    db->scheduler =
        (orr_scheduler){.heap = heap, .queries = &db->queries, .workers = options->workers};
    orr_scheduler_init(&db->scheduler);
    db->fence = (orr_fence_state){.logger = &db->logger,
                                  .locks = &db->locks,
                                  .versions = &db->versions,
                                  .durability = &db->durability,
                                  .commands = &db->commands,
                                  .observers = &db->observers,
                                  .subscribers = &db->subscribers,
                                  .max_lag = (uint64_t)options->max_lag};
    orr_tick_times_init(&db->fence.times);
    db->frames = (orr_frames){.db = db,
                              .heap = heap,
                              .pool = db->pool,
                              .locks = &db->locks,
                              .versions = &db->versions,
                              .durability = &db->durability,
                              .commands = &db->commands,
                              .scheduler = &db->scheduler,
                              .fence = &db->fence,
                              .fixed_step = options->fixed_step,
                              .max_steps = options->max_steps};
    db->schemas = (orr_schemas){.heap = heap, .mutex = PTHREAD_MUTEX_INITIALIZER};
    db->feeds = (orr_feeds){.heap = heap, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

/* The heap is part of the database, so the database itself comes straight from the hooks. */
static orr_db *allocate_db(const orr_options *options)
{
    orr_db *db = options->allocate != NULL
                     ? options->allocate(options->allocator_context, sizeof *db)
                     : aligned_alloc(ORR_CACHE_LINE, sizeof *db);
    if (db != NULL) {
        memset(db, 0, sizeof *db);
        db->options = *options;
        db->heap.allocate = options->allocate;
        db->heap.release = options->release;
        db->heap.context = options->allocator_context;
        db->logger = (orr_logger){options->log, options->log_context, &db->heap};
    }
    return db;
}

static orr_status take_pool(orr_db *db)
{
    if (db->options.pool == NULL) {
        return orr_pool_make(&db->heap, db->options.workers, &db->pool);
    }
    db->pool = db->options.pool;
    orr_pool_attach(db->pool);
    return ORR_OK;
}

static void give_up_pool(orr_db *db)
{
    if (db->options.pool == NULL) {
        orr_pool_free(db->pool);
    } else {
        orr_pool_detach(db->pool);
    }
}

/* Gives the store's health. */
static orr_status free_db(orr_db *db)
{
    orr_publisher_stop(&db->publisher);
    orr_teller_free(&db->teller);
    orr_replay_free(&db->replay);
    orr_reader_destroy(db->reader);
    orr_feeds_free(&db->feeds);
    orr_frames_free(&db->frames);
    orr_fence_forget(&db->fence);
    orr_scheduler_free(&db->scheduler);
    orr_subscribers_free(&db->subscribers);
    orr_observers_free(&db->observers);
    orr_queries_free(&db->queries);
    orr_command_queue_free(&db->commands);
    orr_transactions_free(&db->transactions);
    orr_fenced_changes_free(&db->durability.changes);
    orr_locks_free(&db->locks);
    orr_versions_free(&db->versions);
    orr_schemas_free(&db->schemas);
    give_up_pool(db);
    /* Last, because it gives up the writer's lock, and the next writer may then touch the catalog.
     */
    const orr_status status = orr_store_close(db->durability.store);
    if (db->options.release != NULL) {
        db->options.release(db->options.allocator_context, db, sizeof *db);
    } else {
        free(db);
    }
    return status;
}

/* Frees the database, and gives the first failure with its own message. */
static orr_status free_after(orr_db *db, orr_status status)
{
    orr_failure first = {0};
    orr_failure_keep(&first, status);
    orr_failure_keep(&first, free_db(db));
    return orr_failure_raise(&first);
}

orr_status orr_open(const char *path, const orr_options *options, orr_db **db)
{
    orr_options ours;
    ORR_REQUIRE(db);
    *db = NULL;
    ORR_TRY(read_options(options, path, &ours));
    orr_db *made = allocate_db(&ours);
    if (made == NULL) {
        return ORR_FAIL(ORR_NO_MEMORY, "out of memory: could not allocate the database");
    }
    const orr_status has_pool = take_pool(made);
    wire_parts(made);
    orr_status status = has_pool == ORR_OK ? orr_db_start(made, path) : has_pool;
    made->opened = orr_now();
    if (status == ORR_OK && orr_durability_writes(&made->durability)) {
        status = orr_publisher_start(&made->publisher, made->durability.store->folder.text,
                                     orr_db_take_reading, made);
    }
    if (status != ORR_OK) {
        return free_after(made, status);
    }
    *db = made;
    return ORR_OK;
}

static orr_status store_everything(orr_db *db)
{
    orr_durability *durability = &db->durability;
    orr_gate_request request;
    if (!orr_durability_writes(durability)) {
        return ORR_OK;
    }
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    orr_world *world = &db->versions.state->world;
    /* First, so that the stored list of free ids has those of unfinished spawns. */
    orr_transactions_abandon(&db->transactions);
    /* A follower's log is its leader's, and gets no record of its own. A sealed one has had it. */
    orr_status status =
        durability->read_only
            ? ORR_OK
            : orr_log_in_place(durability, world, ORR_RECORD_CLOSE, db->versions.tick, NULL);
    status = status == ORR_OK ? orr_durability_checkpoint(durability, world, true) : status;
    orr_locks_leave_sole(&db->locks, &request);
    return status;
}

static orr_status check_not_in_frame(orr_db *db, const char *action)
{
    if (orr_scheduler_is_running(&db->scheduler)) {
        return ORR_FAIL(ORR_ITERATING, "a system cannot %s its database; let the frame end",
                        action);
    }
    return ORR_OK;
}

static orr_status end_log(orr_db *db)
{
    orr_durability *durability = &db->durability;
    orr_gate_request request;
    ORR_TRY(orr_durability_check_writable(durability));
    ORR_TRY(orr_commands_sync(&db->commands, NULL));
    ORR_TRY(orr_locks_enter_sole(&db->locks, &request));
    const orr_status status = orr_log_in_place(durability, &db->versions.state->world,
                                               ORR_RECORD_CLOSE, db->versions.tick, NULL);
    if (status == ORR_OK) {
        /* In this order, so that nobody takes it for a follower. */
        durability->is_sealed = true;
        durability->read_only = true;
    }
    orr_locks_leave_sole(&db->locks, &request);
    return status;
}

orr_status orr_seal(orr_db *db)
{
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_db_check_has_log(db, __func__));
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    ORR_TRY(check_not_in_frame(db, "seal"));
    ORR_TRY(db->durability.is_sealed ? ORR_OK : end_log(db));
    return orr_durability_wait(&db->durability, ORR_EVERYTHING);
}

orr_status orr_close(orr_db *db)
{
    if (db == NULL) {
        return ORR_OK;
    }
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_gate_refuse_iterating(&db->locks.gate));
    if (orr_transactions_in_body(&db->transactions)) {
        return ORR_FAIL(ORR_INVALID, "the body of a transaction cannot close its database");
    }
    ORR_TRY(check_not_in_frame(db, "close"));
    /* The commands of closed iterations are promised to the next sync point, and this is the last.
     */
    orr_failure first = {0};
    orr_failure_keep(&first, orr_commands_sync(&db->commands, NULL));
    orr_failure_keep(&first, store_everything(db));
    return free_after(db, orr_failure_raise(&first));
}
