/* Opening and closing, and the calls that pass a database's part on. */
#include "engine/database.h"

#include "base/cpu.h"
#include "base/sized.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define MEBIBYTE ((uint64_t)1 << 20)

static orr_status read_options(const orr_options *theirs, const char *path, orr_options *ours)
{
    const uint32_t opposed = ORR_OPEN_CREATE | ORR_OPEN_READ_ONLY;
    ORR_TRY(ORR_SIZED_READ(orr_options, ours, theirs));
    ORR_TRY(orr_check_flags(ours->flags, opposed | ORR_OPEN_ASYNC | ORR_OPEN_SKIP_INVALID,
                            "orr_options"));
    if ((ours->flags & opposed) == opposed ||
        (path == NULL && (ours->flags & ORR_OPEN_READ_ONLY))) {
        return ORR_FAIL(ORR_INVALID, "a database that is being made cannot be read-only");
    }
    if ((ours->allocate == NULL) != (ours->release == NULL)) {
        return ORR_FAIL(ORR_INVALID, "orr_options needs both `allocate` and `release`, or neither");
    }
    if (ours->workers > ORR_MAX_WORKERS) {
        return ORR_FAIL(ORR_LIMIT, "%u workers are more than %d", ours->workers, ORR_MAX_WORKERS);
    }
    if (ours->max_lag < ORR_NO_LAG) {
        return ORR_FAIL(ORR_INVALID, "max_lag is %d; give a count, or ORR_NO_LAG", ours->max_lag);
    }
    if (!isfinite(ours->fixed_step) || ours->fixed_step < 0) {
        return ORR_FAIL(ORR_INVALID, "fixed_step is %g; give seconds above 0", ours->fixed_step);
    }
    ours->workers = ours->workers ? ours->workers : ORR_MIN(orr_cpu_cores(), ORR_MAX_WORKERS);
    ours->max_lag = ours->max_lag == ORR_NO_LAG ? 0 : ORR_MAX(ours->max_lag, 1);
    ours->max_steps = ours->max_steps ? ours->max_steps : 8;
    ours->fixed_step = ours->fixed_step > 0 ? ours->fixed_step : 1.0 / 30;
    ours->journal_bytes = ours->journal_bytes ? ours->journal_bytes : 64 * MEBIBYTE;
    ours->history_bytes = ours->history_bytes ? ours->history_bytes : 256 * MEBIBYTE;
    return orr_cpu_choose(ours->vector_path, &ours->vector_path);
}

/* The heap is part of the database, so the database itself comes straight from the hooks. */
static orr_db *allocate_db(const orr_options *options)
{
    orr_db *db = options->allocate != NULL
                     ? options->allocate(options->allocator_context, sizeof *db)
                     : aligned_alloc(ORR_CACHE_LINE, sizeof *db);
    if (db == NULL) {
        return NULL;
    }
    memset(db, 0, sizeof *db);
    db->options = *options;
    db->heap.allocate = options->allocate;
    db->heap.release = options->release;
    db->heap.context = options->allocator_context;
    db->last_fence = ORR_INIT(orr_fence_stats);
    pthread_mutex_init(&db->schema_mutex, NULL);
    orr_core_init(&db->core, &db->heap, options->history_bytes);
    db->core.logger = (orr_logger){options->log, options->log_context, &db->heap};
    db->core.journal_limit = options->journal_bytes;
    db->core.read_only = options->flags & ORR_OPEN_READ_ONLY;
    db->core.commits_async = options->flags & ORR_OPEN_ASYNC;
    orr_command_queue_init(&db->commands, &db->core, options->flags & ORR_OPEN_SKIP_INVALID);
    pthread_mutex_init(&db->batches.mutex, NULL);
    orr_query_list_init(&db->queries);
    orr_scheduler_init(&db->scheduler);
    return db;
}

/* Gives the store's health. */
static orr_status free_db(orr_db *db)
{
    orr_scheduler_free(&db->scheduler);
    orr_observers_free(&db->observers);
    orr_query_list_free(&db->queries);
    orr_batch_pool_free(&db->batches);
    orr_command_queue_free(&db->commands);
    orr_transform_pass_free(&db->transforms);
    ORR_VEC_FREE(&db->changed_rows);
    orr_catalog_close(db->catalog);
    orr_core_free(&db->core);
    orr_pool_destroy(db->core.pool);
    for (size_t at = 0; at < db->schemas.count; at++) {
        orr_schema_release(db->schemas.items[at]);
    }
    ORR_VEC_FREE(&db->schemas);
    pthread_mutex_destroy(&db->schema_mutex);
    const orr_status status = orr_store_close(db->core.store);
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

static orr_status open_store(orr_db *db, const char *path)
{
    if (path == NULL) {
        return orr_uuid_generate(db->uuid);
    }
    const orr_store_options options = {db->options.flags, db->options.map_bytes,
                                       db->options.queue_bytes, db->core.logger};
    ORR_TRY(orr_catalog_check_folder(path));
    ORR_TRY(orr_store_open(&db->heap, path, &options, &db->core.store));
    memcpy(db->uuid, orr_store_uuid(db->core.store), sizeof db->uuid);
    return ORR_OK;
}

static orr_status open_catalog(orr_db *db, bool is_new)
{
    orr_catalog_options options = {.folder = db->core.store ? orr_store_path(db->core.store) : NULL,
                                   .format_version = ORR_FORMAT_VERSION,
                                   .read_only = db->core.read_only};
    bool rebuilt = false;
    memcpy(options.uuid, db->uuid, sizeof db->uuid);
    ORR_TRY(orr_catalog_open(&db->heap, &options, orr_db_schema(db), &db->catalog, &rebuilt));
    db->recovery.catalog_rebuilt = rebuilt && !is_new;
    if (db->recovery.catalog_rebuilt) {
        orr_log(&db->core.logger, ORR_LOG_WARNING, "the catalog was rebuilt from the data file");
    }
    return ORR_OK;
}

static orr_status start(orr_db *db, const char *path)
{
    orr_core *core = &db->core;
    orr_recovered recovered;
    ORR_TRY(orr_pool_create(&db->heap, db->options.workers, &core->pool));
    ORR_TRY(open_store(db, path));
    ORR_TRY(orr_db_recover(db, &recovered));
    orr_db_install(db, recovered.state, recovered.report.sequence, recovered.time);
    db->recovery = recovered.report;
    const bool is_new = core->state->world.stored.schema_generation == 0;
    ORR_TRY(open_catalog(db, is_new));
    if (core->store == NULL || core->read_only) {
        return ORR_OK;
    }
    /* This folds in a replayed journal, and marks the database as no longer closed. */
    ORR_TRY(orr_core_checkpoint(core, false, NULL));
    return is_new ? orr_store_wait(core->store, ORR_EVERYTHING) : ORR_OK;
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
    const orr_status status = start(made, path);
    if (status != ORR_OK) {
        return free_after(made, status);
    }
    *db = made;
    return ORR_OK;
}

static orr_status store_everything(orr_core *core)
{
    orr_turn turn;
    ORR_TRY(orr_core_enter(core, &turn));
    orr_status status = ORR_OK;
    if (core->store != NULL && !core->read_only) {
        orr_core_abandon_transactions(core);
        status = orr_core_checkpoint(core, true, NULL);
    }
    orr_core_leave(core, &turn);
    return status;
}

orr_status orr_close(orr_db *db)
{
    if (db == NULL) {
        return ORR_OK;
    }
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_gate_refuse_iterating(&db->core.gate));
    if (orr_core_is_transacting(&db->core)) {
        return ORR_FAIL(ORR_INVALID, "the body of a transaction cannot close its database");
    }
    if (orr_scheduler_is_running(&db->scheduler)) {
        return ORR_FAIL(ORR_ITERATING, "a system cannot close its database; let the frame end");
    }
    /* The commands of closed iterations are promised to the next sync point, and this is the last.
     */
    orr_failure first = {0};
    orr_failure_keep(&first, orr_commands_sync(&db->commands, NULL));
    orr_failure_keep(&first, store_everything(&db->core));
    return free_after(db, orr_failure_raise(&first));
}

orr_status orr_db_lock_schema(orr_db *db)
{
    if (pthread_mutex_trylock(&db->schema_mutex) != 0) {
        ORR_TRY(orr_gate_refuse_iterating(&db->core.gate));
        pthread_mutex_lock(&db->schema_mutex);
    }
    return ORR_OK;
}

orr_status orr_db_keep_schema(orr_db *db, const orr_schema *schema)
{
    ORR_TRY(ORR_VEC_APPEND(&db->heap, &db->schemas, schema));
    orr_schema_retain(schema);
    return ORR_OK;
}

orr_status orr_db_check_replaceable(orr_db *db, const char *action)
{
    if (db->core.history.snapshot_count + orr_command_queue_open(&db->commands) > 0) {
        return ORR_FAIL(ORR_BUSY, "cannot %s while a transaction or a command buffer is open",
                        action);
    }
    return ORR_OK;
}

void orr_db_install(orr_db *db, orr_state *state, uint64_t sequence, orr_timeline time)
{
    orr_transform_pass_free(&db->transforms);
    orr_core_install(&db->core, state, sequence, time);
    atomic_store_explicit(&db->schema, orr_world_schema(&state->world), memory_order_release);
}

uint64_t orr_durable_sequence(orr_db *db)
{
    if (db == NULL) {
        return 0;
    }
    const orr_core *core = &db->core;
    const uint64_t stored =
        core->store && !core->read_only ? orr_store_durable_sequence(core->store) : UINT64_MAX;
    /* A commit is journalled before it is published, so the disk can be one ahead. */
    const uint64_t published = core->sequence;
    return ORR_MIN(stored, published);
}

orr_status orr_wait_durable(orr_db *db, uint64_t sequence)
{
    ORR_REQUIRE_DB(db);
    const orr_core *core = &db->core;
    if (sequence != ORR_EVERYTHING && sequence > core->sequence) {
        return ORR_FAIL(ORR_INVALID, "no commit has the number %" PRIu64 " yet", sequence);
    }
    return core->store && !core->read_only ? orr_store_wait(core->store, sequence) : ORR_OK;
}

orr_status orr_health(orr_db *db)
{
    ORR_REQUIRE(db);
    return db->core.store != NULL ? orr_store_health(db->core.store) : ORR_OK;
}

orr_status orr_txn_begin(orr_db *db, const orr_txn_options *options, orr_txn **txn)
{
    ORR_REQUIRE(txn);
    *txn = NULL;
    ORR_REQUIRE_DB(db);
    return orr_core_begin(&db->core, options, txn);
}

orr_status orr_transact(orr_db *db, const orr_txn_options *options, orr_txn_fn *body, void *context,
                        uint64_t *sequence)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(body);
    return orr_core_transact(&db->core, options, body, context, sequence);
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
    orr_turn turn;
    ORR_REQUIRE_DB(db);
    ORR_TRY(orr_core_enter(&db->core, &turn));
    db->commands.on_skip = callback;
    db->commands.skip_context = context;
    orr_core_leave(&db->core, &turn);
    return ORR_OK;
}
