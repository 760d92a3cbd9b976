/* orr_join(). Each task is a run of places in the grid, which it hands over in one batch or, if the
 * matches are many, in several. */
#include "engine/query/join_plan.h"

enum {
    TASK_PLACES = 512,
    BATCH_MATCHES = 4096,   /* A batch ends soon after it has so many. */
    BATCH_BYTES = 256 << 10 /* Of its columns, unless it has one row. */
};

typedef struct join_worker {
    _Alignas(ORR_CACHE_LINE) orr_batch *batch;
    orr_join_cursor cursor;
    uint8_t *columns;
} join_worker;

typedef struct join_run {
    orr_query_state *query;
    const orr_world *world;
    orr_join_plan plan;
    orr_join_fn *callback;
    void *context;
    orr_pool *pool;
    join_worker *workers;
    uint32_t worker_count;
    size_t batch_rows;
    size_t offsets[ORR_MAX_TERMS + 1];
    uint64_t optional; /* A bit for each such term. */
    atomic_bool is_stopped;
} join_run;

static bool has_column(const orr_bound_term *term)
{
    return !(term->flags & (ORR_BY_ID | ORR_WITHOUT));
}

static void lay_out_columns(join_run *run)
{
    const orr_query_state *query = run->query;
    size_t row_bytes = 1;
    for (uint32_t at = 0; at < query->term_count; at++) {
        row_bytes += has_column(&query->terms[at]) ? query->terms[at].column->size : 0;
        run->optional |= (uint64_t)((query->terms[at].flags & ORR_OPTIONAL) != 0) << at;
    }
    run->batch_rows = ORR_MIN(BATCH_BYTES / row_bytes + 1, TASK_PLACES);
    for (uint32_t at = 0; at < query->term_count; at++) {
        const size_t bytes =
            has_column(&query->terms[at]) ? query->terms[at].column->size * run->batch_rows : 0;
        run->offsets[at + 1] = run->offsets[at] + ORR_ROUND_UP(bytes, ORR_CACHE_LINE);
    }
}

/* The optional terms that the entity in a place has. */
static uint64_t options_of(const join_run *run, uint32_t place)
{
    const orr_table *table =
        orr_world_table_at(run->world, run->plan.join.own.grid->locations[place]);
    uint64_t present = 0;
    for (uint64_t rest = run->optional; rest != 0; rest &= rest - 1) {
        present |= orr_table_has(table, run->query->terms[__builtin_ctzll(rest)].component)
                       ? rest & -rest
                       : 0;
    }
    return present;
}

/* Brings to the front those that can share a batch with the first, and gives how many they are. */
static size_t group_alike(const join_run *run, uint32_t *places, size_t count)
{
    if (run->optional == 0) {
        return count;
    }
    const uint64_t wanted = options_of(run, places[0]);
    size_t alike = 1;
    for (size_t at = 1; at < count; at++) {
        const uint32_t place = places[at];
        if (options_of(run, place) == wanted) {
            places[at] = places[alike];
            places[alike++] = place;
        }
    }
    return alike;
}

/* `starts` has where each of the places' lists starts, and where the last ends. */
static void hand_over(join_run *run, join_worker *worker, size_t task, const uint32_t *places,
                      size_t count, uint32_t *starts)
{
    const orr_spatial_join *join = &run->plan.join;
    orr_batch *batch = worker->batch;
    uint32_t locations[TASK_PLACES];
    _Alignas(ORR_CACHE_LINE) orr_entity entities[TASK_PLACES];
    size_t rows = 0;
    for (size_t at = 0; at < count; at++) {
        const bool is_kept = !join->is_pairs || starts[at + 1] > starts[rows];
        locations[rows] = join->own.grid->locations[places[at]];
        entities[rows] = join->own.grid->entities[places[at]];
        starts[rows + 1] = starts[at + 1];
        rows += is_kept;
    }
    if (rows == 0) {
        return;
    }
    orr_picked picked = {locations, entities, rows, worker->columns, .offsets = run->offsets};
    const orr_matches matches = ORR_INIT(
        orr_matches, .starts = starts,
        .indexes = run->plan.filter.flags & ORR_COUNT_ONLY ? NULL : worker->cursor.matches.items,
        .entities = join->other.grid->entities, .values = run->plan.values);
    batch->picked = &picked;
    orr_batch_enter_chunk(batch, (orr_row_range){ORR_NO_LOCATION, (uint32_t)rows}, task);
    orr_clear_message();
    if (!run->callback(batch, &matches, run->context) || batch->failure.status != ORR_OK) {
        run->is_stopped = true;
    }
    batch->picked = NULL;
    batch->rows.count = 0;
    for (uint64_t rest = picked.written; rest != 0; rest &= rest - 1) {
        const size_t term = (size_t)__builtin_ctzll(rest);
        orr_picked_write_back(&picked, term, batch->terms[term].column, batch->stamp);
    }
}

static orr_status join_places(join_run *run, join_worker *worker, size_t task)
{
    const orr_spatial_join *join = &run->plan.join;
    const uint32_t first = (uint32_t)(ORR_GRID_PADDING + task * TASK_PLACES);
    uint32_t places[TASK_PLACES];
    uint32_t starts[TASK_PLACES + 1];
    const size_t count =
        orr_join_candidates(join, first, ORR_MIN(first + TASK_PLACES, join->own.grid->end), places);
    starts[0] = 0;
    worker->cursor.last_count = 0;
    for (size_t done = 0, alike = 0; done < count && !run->is_stopped;) {
        alike += done == alike ? group_alike(run, places + done, count - done) : 0;
        size_t rows = ORR_MIN(alike - done, run->batch_rows);
        worker->cursor.matches.count = 0;
        ORR_TRY(
            orr_join_match(join, &worker->cursor, places + done, &rows, BATCH_MATCHES, starts + 1));
        hand_over(run, worker, task, places + done, rows, starts);
        done += rows;
    }
    return ORR_OK;
}

static void run_task(void *context, size_t task, uint32_t number)
{
    join_run *run = context;
    join_worker *worker = &run->workers[number];
    orr_gate_scope scope;
    if (run->is_stopped) {
        return;
    }
    orr_gate_scope_begin(&scope, &run->query->owner->locks->gate);
    const orr_status status = join_places(run, worker, task);
    orr_gate_scope_end(&scope);
    if (status != ORR_OK) {
        orr_failure_keep(&worker->batch->failure, status);
        run->is_stopped = true;
    }
}

/* The first batch is the query's own, which so counts as open. */
static orr_status start_workers(join_run *run, uint64_t stamp)
{
    orr_query_state *query = run->query;
    orr_queries *owner = query->owner;
    const uint32_t count = orr_pool_workers(run->pool);
    run->workers = ORR_NEW_ARRAY(owner->heap, join_worker, count);
    if (run->workers == NULL) {
        return ORR_NO_MEMORY;
    }
    for (; run->worker_count < count; run->worker_count++) {
        join_worker *worker = &run->workers[run->worker_count];
        worker->columns = orr_alloc(owner->heap, run->offsets[query->term_count]);
        if (worker->columns != NULL) {
            worker->batch = run->worker_count == 0 ? query->batch
                                                   : orr_batch_take(owner->heap, &owner->batches);
        }
        if (worker->batch == NULL) {
            orr_free(worker->columns);
            return ORR_NO_MEMORY;
        }
        orr_batch_start(worker->batch, query, "", owner->dt, stamp);
        worker->batch->worker = run->worker_count;
    }
    return ORR_OK;
}

static orr_status end_workers(join_run *run, orr_status status)
{
    orr_query_state *query = run->query;
    const orr_command_buffer *sibling = NULL;
    for (uint32_t at = 0; status == ORR_OK && at < run->worker_count; at++) {
        status = orr_failure_raise(&run->workers[at].batch->failure);
    }
    for (uint32_t at = 0; at < run->worker_count; at++) {
        join_worker *worker = &run->workers[at];
        orr_batch_hand_over(worker->batch, status == ORR_OK ? &query->iteration : NULL, &sibling);
        orr_batch_give_back(&query->owner->batches, at > 0 ? worker->batch : NULL);
        orr_join_cursor_free(&worker->cursor);
        orr_free(worker->columns);
    }
    orr_free(run->workers);
    return status;
}

/* Inside the iteration. */
static orr_status run_join(join_run *run)
{
    orr_query_state *query = run->query;
    orr_state *state = query->owner->versions->state;
    const uint64_t stamp = orr_world_stamp(&state->world);
    ORR_TRY(orr_query_bind(query));
    run->world = &state->world;
    run->pool = query->is_sequential || (run->plan.desc.flags & ORR_JOIN_IN_ORDER)
                    ? NULL
                    : state->config.pool;
    lay_out_columns(run);
    orr_status status = start_workers(run, stamp);
    if (status == ORR_OK) {
        status = orr_join_plan_complete(query, state->config.pool, &query->carried, &run->plan);
    }
    if (status == ORR_OK) {
        const size_t places = run->plan.join.own.grid->end - ORR_GRID_PADDING;
        orr_pool_run(run->pool, (places + TASK_PLACES - 1) / TASK_PLACES, run_task, run);
    }
    ORR_TRY(end_workers(run, status));
    query->last_run = run->is_stopped ? query->last_run : stamp;
    return ORR_OK;
}

orr_status orr_join(orr_query *handle, const orr_join_desc *desc, orr_join_fn *callback,
                    void *context)
{
    join_run run = {.callback = callback, .context = context};
    ORR_TRY(orr_query_resolve(handle, __func__, &run.query));
    ORR_REQUIRE(desc);
    ORR_REQUIRE(callback);
    orr_query_state *query = run.query;
    const orr_queries *owner = query->owner;
    ORR_TRY(orr_refuse_in_callback(owner->heap, NULL, __func__));
    if (orr_batch_is_open(query->batch)) {
        return ORR_FAIL(ORR_BUSY, "the query has a batch open already; close that one first");
    }
    orr_access access = query->access;
    ORR_TRY(orr_join_plan_read(query, desc, &run.plan, &access));
    query->iteration.access = access;
    orr_status status = orr_iteration_begin(&query->iteration, owner->locks, owner->durability);
    if (status == ORR_OK) {
        status = run_join(&run);
        orr_iteration_end(&query->iteration, owner->locks);
    }
    query->iteration.access = query->access;
    orr_join_plan_free(&run.plan);
    return status;
}
