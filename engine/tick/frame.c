#include "engine/tick/frame.h"

#include "base/cpu.h"
#include "base/sized.h"

#include <math.h>

/* Frames that add up to a whole step, but for rounding, make that step. */
#define STEP_TOLERANCE 1e-9

/* Handing out a task and timing it costs about a hundredth of this. */
#define TASK_SECONDS 20e-6

/* A stage that takes less than this gains less from the workers than it costs to wake them. */
#define LIGHT_STAGE_SECONDS 100e-6

/* A stage can seem several times heavier just because it is shared, and its data moves between
 * cores. So for a few runs in every so many, one that much heavier is tried as a light one. */
enum { TRIAL_PERIOD = 64, TRIAL_RUNS = 3, TRIAL_WEIGHT = 5 };

typedef struct span {
    orr_system *const *systems;
    size_t count;
} span;

static void note_run(orr_system *system, double seconds)
{
    const uint64_t runs = ORR_PEEK(system->runs);
    _Atomic double *slowest = &system->slowest_seconds[runs / ORR_TIMING_PERIOD % 2];
    if (runs % ORR_TIMING_PERIOD == 0 || seconds > ORR_PEEK(*slowest)) {
        ORR_POST(*slowest, seconds);
    }
    ORR_POST(system->runs, runs + 1);
    ORR_POST(system->last_seconds, seconds);
    ORR_POST(system->total_seconds, ORR_PEEK(system->total_seconds) + seconds);
}

static orr_status blame(const orr_system *system, orr_status status)
{
    if (status != ORR_OK) {
        orr_set_message("system %s: %s", system->name, orr_error_message());
    }
    return status;
}

/* How many of a system's `chunks` make one task, going by the time that its last run took. Each
 * worker still gets a task, in case this run takes longer. No result depends on the answer. */
static size_t chunks_per_task(const orr_system *system, size_t chunks)
{
    if (system->query->is_sequential || system->batch_count < 2) {
        return chunks;
    }
    const size_t share = (chunks + system->batch_count - 1) / system->batch_count;
    if (system->chunk_seconds * (double)share < TASK_SECONDS) {
        return system->chunk_seconds > 0 ? share : 1;
    }
    return 1 + (size_t)(TASK_SECONDS / system->chunk_seconds);
}

/* Appends what orr_query_next_chunk() would give. The systems before have pushed the tables out of
 * the cache, and without a filter the loop is short enough for those misses to overlap. */
static orr_status list_chunks(orr_heap *heap, const orr_query_state *query, orr_row_ranges *chunks)
{
    if (query->filters_changes) {
        orr_chunk_walk walk = {.since = query->last_run};
        for (orr_row_range rows; orr_query_next_chunk(query, &walk, &rows);) {
            ORR_TRY(ORR_VEC_APPEND(heap, chunks, rows));
        }
        return ORR_OK;
    }
    for (size_t at = 0; at < query->tables.count; at++) {
        ORR_PREFETCH(query->tables.items[at]);
        ORR_PREFETCH(query->tables.items[at]->chunks.items);
    }
    for (size_t at = 0; at < query->tables.count; at++) {
        const orr_table *table = query->tables.items[at];
        const size_t count = orr_table_chunk_count(table);
        ORR_TRY(ORR_VEC_RESERVE(heap, chunks, count));
        for (size_t chunk = 0; chunk < count; chunk++) {
            ORR_VEC_PUSH(chunks, orr_table_chunk(table, chunk));
        }
    }
    return ORR_OK;
}

static orr_status plan_system(orr_frames *frames, orr_system *system, double dt)
{
    orr_query_state *query = system->query;
    const uint64_t stamp = orr_world_stamp(&frames->versions->state->world);
    ORR_TRY(orr_query_bind(query));
    for (uint32_t at = 0; at < system->batch_count; at++) {
        orr_batch_start(system->batches[at], query, system->name, (float)dt, stamp);
        orr_batch_use_chunks(system->batches[at]);
        system->batches[at]->worker = at;
    }
    const size_t first = frames->chunks.count;
    ORR_TRY(list_chunks(frames->heap, query, &frames->chunks));
    const size_t chunks = system->chunk_count = frames->chunks.count - first;
    const size_t each = chunks_per_task(system, chunks);
    for (size_t index = 0; index < chunks; index += each) {
        const orr_system_task task = {system, first + index, ORR_MIN(each, chunks - index), index};
        ORR_TRY(ORR_VEC_APPEND(frames->heap, &frames->tasks, task));
    }
    return ORR_OK;
}

/* `*clock` is the time, and moves on to when the task ends. */
static void run_task(orr_frames *frames, const orr_system_task *task, uint32_t worker,
                     double *clock)
{
    const orr_system *system = task->system;
    orr_batch *batch = system->batches[worker];
    orr_gate_scope scope;
    const double start = *clock;
    orr_gate_scope_begin(&scope, &frames->locks->gate);
    for (size_t at = 0; at < task->count && batch->failure.status == ORR_OK; at++) {
        orr_batch_enter_chunk(batch, frames->chunks.items[task->first + at], task->index + at);
        orr_clear_message();
        system->chunk(batch, system->context);
    }
    orr_gate_scope_end(&scope);
    *clock = orr_now();
    batch->seconds += *clock - start;
}

static void run_shared_task(void *context, size_t number, uint32_t worker)
{
    orr_frames *frames = context;
    double clock = orr_now();
    run_task(frames, &frames->tasks.items[frames->first_shared + number], worker, &clock);
}

/* Going by the last runs of its systems. */
static bool is_light(span stage, double most_seconds)
{
    double seconds = 0;
    for (size_t at = 0; at < stage.count; at++) {
        const orr_system *system = stage.systems[at];
        if (system->chunk_count > 0 && system->chunk_seconds == 0) {
            return false;
        }
        seconds += system->chunk_seconds * (double)system->chunk_count;
    }
    /* The systems of the suites are light, and must be tried on several workers too. */
    ORR_WHEN_CHECKED(seconds += stage.systems[0]->runs % 3 != 1);
    return seconds < most_seconds;
}

/* This thread runs a light stage by itself, for as long as it does turn out light. */
static void run_tasks(orr_frames *frames, span stage)
{
    const size_t count = frames->tasks.count;
    const bool is_trial = count > 0 && stage.systems[0]->runs % TRIAL_PERIOD < TRIAL_RUNS;
    const double light = LIGHT_STAGE_SECONDS * (is_trial ? TRIAL_WEIGHT : 1);
    size_t done = 0;
    if (is_light(stage, light)) {
        const double start = orr_now();
        for (double clock = start; done < count && clock - start < 2 * light; done++) {
            run_task(frames, &frames->tasks.items[done], 0, &clock);
        }
    }
    frames->first_shared = done;
    orr_pool_run(frames->pool, count - done, run_shared_task, frames);
}

static orr_status finish_system(orr_system *system)
{
    double seconds = 0;
    for (uint32_t at = 0; at < system->batch_count; at++) {
        ORR_TRY(orr_failure_raise(&system->batches[at]->failure));
        seconds += system->batches[at]->seconds;
    }
    if (system->chunk_count > 0) {
        system->chunk_seconds = seconds / (double)system->chunk_count;
    }
    note_run(system, seconds);
    return ORR_OK;
}

static orr_status run_stage(orr_frames *frames, span stage, double dt)
{
    frames->chunks.count = frames->tasks.count = 0;
    for (size_t at = 0; at < stage.count; at++) {
        ORR_TRY(blame(stage.systems[at], plan_system(frames, stage.systems[at], dt)));
    }
    run_tasks(frames, stage);
    for (size_t at = 0; at < stage.count; at++) {
        ORR_TRY(blame(stage.systems[at], finish_system(stage.systems[at])));
    }
    return ORR_OK;
}

/* `iteration` is NULL to drop them, and the system must then meet the same changed chunks again. */
static void hand_over_commands(const orr_system *system, const orr_iteration *iteration)
{
    const orr_command_buffer *sibling = NULL;
    if (iteration != NULL) {
        system->query->last_run = system->batches[0]->stamp;
    }
    for (uint32_t at = 0; at < system->batch_count; at++) {
        orr_batch_hand_over(system->batches[at], iteration, &sibling);
    }
}

/* One iteration covers the segment, so its systems all see the same rows and versioned values. */
static orr_status run_segment(orr_frames *frames, span segment, double dt)
{
    orr_iteration iteration = {0};
    for (size_t at = 0; at < segment.count; at++) {
        orr_access_add(&iteration.access, &segment.systems[at]->query->access);
    }
    ORR_TRY(orr_iteration_begin(&iteration, frames->locks, frames->durability));
    orr_status status = ORR_OK;
    for (size_t first = 0, end = 0; first < segment.count && status == ORR_OK; first = end) {
        while (end < segment.count &&
               segment.systems[end]->stage == segment.systems[first]->stage) {
            end++;
        }
        status = run_stage(frames, (span){segment.systems + first, end - first}, dt);
    }
    for (size_t at = 0; at < segment.count; at++) {
        hand_over_commands(segment.systems[at], status == ORR_OK ? &iteration : NULL);
    }
    orr_iteration_end(&iteration, frames->locks);
    return status;
}

static orr_status run_alone(orr_frames *frames, orr_system *system, double dt)
{
    double start = orr_now();
    ORR_TRY(orr_commands_sync(frames->commands, NULL));
    if (system->serial != NULL) {
        start = orr_now();
        orr_clear_message();
        ORR_TRY(blame(system, orr_callback_gave(system->serial(frames->db, dt, system->context))));
        ORR_TRY(blame(system, orr_gate_refuse_iterating(&frames->locks->gate)));
    }
    note_run(system, orr_now() - start);
    return ORR_OK;
}

static orr_status run_group(orr_frames *frames, uint32_t group, double dt)
{
    orr_system *const *systems = frames->scheduler->order.items;
    const size_t count = frames->scheduler->order.count;
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (systems[first]->group != group) {
            continue;
        }
        if (systems[first]->chunk == NULL) {
            ORR_TRY(run_alone(frames, systems[first], dt));
            continue;
        }
        while (end < count && systems[end]->group == group && systems[end]->chunk != NULL) {
            end++;
        }
        ORR_TRY(run_segment(frames, (span){systems + first, end - first}, dt));
    }
    return ORR_OK;
}

/* A tick whose fence has failed has run its systems already, and lacks only that fence. */
static orr_status run_tick(orr_frames *frames, double step)
{
    const uint64_t ending = frames->versions->tick + 1;
    const double start = orr_now();
    if (frames->systems_ran_for != ending) {
        ORR_TRY(run_group(frames, ORR_GROUP_FIXED, step));
        frames->systems_ran_for = ending;
    }
    return orr_fence_run(frames->fence, orr_now() - start, NULL);
}

static orr_status run_frame(orr_frames *frames, double dt, orr_frame_stats *stats)
{
    const double step = frames->fixed_step;
    double *unspent = &frames->unspent_seconds;
    *unspent += dt;
    const double due = floor(*unspent / step + STEP_TOLERANCE);
    if (due > frames->max_steps) {
        const double kept = frames->max_steps * step + fmod(*unspent + STEP_TOLERANCE * step, step);
        stats->dropped_seconds = *unspent - kept;
        *unspent = kept;
    }
    for (; stats->steps < ORR_MIN(due, frames->max_steps); stats->steps++) {
        ORR_TRY(run_tick(frames, step));
        *unspent -= step;
    }
    stats->fraction = fmin(fmax(*unspent / step, 0), 1 - STEP_TOLERANCE);
    ORR_TRY(run_group(frames, ORR_GROUP_FRAME, dt));
    return orr_commands_sync(frames->commands, NULL);
}

orr_status orr_frames_run(orr_frames *frames, double dt, orr_frame_stats *stats)
{
    orr_frame_stats ours = ORR_INIT(orr_frame_stats);
    if (!isfinite(dt) || dt < 0) {
        return ORR_FAIL(ORR_INVALID, "dt is %g; give the seconds since the last frame", dt);
    }
    ORR_TRY(orr_sized_check(stats, "orr_frame_stats"));
    ORR_TRY(orr_gate_refuse_iterating(&frames->locks->gate));
    ORR_TRY(orr_durability_check_writable(frames->durability));
    ORR_TRY(orr_scheduler_start(frames->scheduler));
    const orr_status status = run_frame(frames, dt, &ours);
    orr_scheduler_stop(frames->scheduler);
    ORR_TRY(status);
    return stats != NULL ? ORR_SIZED_WRITE(orr_frame_stats, stats, &ours) : ORR_OK;
}

void orr_frames_free(orr_frames *frames)
{
    ORR_VEC_FREE(&frames->chunks);
    ORR_VEC_FREE(&frames->tasks);
}
