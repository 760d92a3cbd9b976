#include "engine/tick/transform.h"

/* A level below PARALLEL_JOBS takes less time than waking a worker. */
enum { PARALLEL_JOBS = 4096, JOBS_PER_TASK = 2048 };

typedef struct runner {
    orr_transform_pass *pass;
    orr_world *world;
    const orr_column *locals;
    orr_column *matrices;
    const orr_column *parents;
    uint32_t vector_path;
    uint64_t since;
    uint64_t stamp;
    bool spreads; /* Some children are not among the seeds. */
    const orr_pose_job *jobs;
    size_t job_count;
} runner;

static orr_pose_job job_for(const runner *run, uint32_t location, uint32_t parent_slot)
{
    const uint32_t parent_location =
        parent_slot != 0 ? run->world->slots.items[parent_slot].location : ORR_NO_LOCATION;
    const bool has_matrix =
        orr_column_page(run->matrices, orr_location_page(parent_location)) != NULL;
    return (orr_pose_job){location, has_matrix ? parent_location : ORR_NO_LOCATION};
}

static orr_status reach_depth(const runner *run, uint32_t depth)
{
    ORR_TRY(ORR_VEC_EXTEND(run->world->heap, &run->pass->reached, (size_t)depth + 1));
    run->pass->depth_count += !run->pass->reached.items[depth];
    run->pass->reached.items[depth] = true;
    return ORR_OK;
}

/* A seed's level is its depth, unless its parent is an earlier row of its chunk: then it shares the
 * parent's. Families that were spawned together are so computed in one sweep of their memory, and
 * not in one for each generation. */
static orr_status assign_levels(const runner *run, orr_row_range chunk, uint32_t *levels)
{
    orr_world *world = run->world;
    const orr_entity *ids = orr_world_ids_at(world, chunk.first);
    const orr_entity *parents = orr_column_find(run->parents, chunk.first);
    uint32_t depths[ORR_PAGE_ROWS];
    for (uint32_t row = 0; row < chunk.count; row++) {
        const uint32_t above =
            parents != NULL ? world->slots.items[orr_id_slot(parents[row])].location - chunk.first
                            : row;
        if (above < row) {
            depths[row] = depths[above] + 1;
            levels[row] = levels[above];
        } else {
            levels[row] = depths[row] =
                parents != NULL ? orr_links_depth(&world->links, orr_id_slot(ids[row])) : 0;
        }
        ORR_TRY(reach_depth(run, depths[row]));
        ORR_TRY(ORR_VEC_EXTEND(world->heap, &run->pass->level_ends, (size_t)levels[row] + 1));
        run->pass->level_ends.items[levels[row]]++;
    }
    return ORR_OK;
}

/* Notes each seed's level, and counts the seeds of each. */
static orr_status count_levels(const runner *run)
{
    orr_transform_pass *pass = run->pass;
    pass->levels.count = pass->level_ends.count = pass->reached.count = pass->depth_count = 0;
    for (size_t at = 0; at < pass->chunks.count; at++) {
        const orr_row_range chunk = pass->chunks.items[at];
        ORR_TRY(ORR_VEC_RESERVE(run->world->heap, &pass->levels, chunk.count));
        ORR_TRY(assign_levels(run, chunk, pass->levels.items + pass->levels.count));
        pass->levels.count += chunk.count;
    }
    return ORR_OK;
}

static orr_status sort_seeds(const runner *run)
{
    orr_transform_pass *pass = run->pass;
    ORR_TRY(count_levels(run));
    pass->seeds.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(run->world->heap, &pass->seeds, pass->levels.count));
    for (size_t level = 0; level < pass->level_ends.count; level++) {
        const uint32_t count = pass->level_ends.items[level];
        pass->level_ends.items[level] = (uint32_t)pass->seeds.count;
        pass->seeds.count += count;
    }
    const uint32_t *level = pass->levels.items;
    for (size_t at = 0; at < pass->chunks.count; at++) {
        const orr_row_range chunk = pass->chunks.items[at];
        const orr_entity *parents = orr_column_find(run->parents, chunk.first);
        for (uint32_t row = 0; row < chunk.count; row++) {
            pass->seeds.items[pass->level_ends.items[*level++]++] =
                job_for(run, chunk.first + row, parents != NULL ? orr_id_slot(parents[row]) : 0);
        }
    }
    return ORR_OK;
}

/* Where everything moves at every tick, and no row or link does, the last order still holds. */
static orr_status find_seeds(runner *run)
{
    orr_transform_pass *pass = run->pass;
    const orr_component_data *transforms = run->world->components[ORR_LOCAL_TRANSFORM];
    size_t chunks = 0;
    uint64_t rows_changed = run->parents->newest;
    for (size_t at = 0; at < transforms->tables.count; at++) {
        chunks += orr_table_chunk_count(transforms->tables.items[at]);
        rows_changed = ORR_MAX(rows_changed, transforms->tables.items[at]->stamp);
    }
    const bool has_all = pass->chunks.count == chunks;
    run->spreads = !has_all && run->world->links.count > 0;
    if (!has_all || pass->all_seeded <= rows_changed) {
        pass->all_seeded = 0;
        ORR_TRY(sort_seeds(run));
        pass->all_seeded = has_all ? run->stamp : 0;
    }
    return ORR_OK;
}

/* A task never starts among the jobs of one chunk, which may depend on each other. */
static size_t task_start(const runner *run, size_t task)
{
    size_t at = ORR_MIN(task * JOBS_PER_TASK, run->job_count);
    while (at > 0 && at < run->job_count &&
           orr_location_page(run->jobs[at].location) ==
               orr_location_page(run->jobs[at - 1].location)) {
        at++;
    }
    return at;
}

static void compute_jobs(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const runner *run = context;
    const size_t first = task_start(run, task);
    const size_t count = task_start(run, task + 1) - first;
    const orr_pose_job *jobs = run->jobs + first;
    uint8_t *changed = run->pass->changed.items + first;
    uint64_t *stamps = run->matrices->stamps.items;
    orr_pose_update(run->vector_path, &run->locals->pages, &run->matrices->pages, jobs, count,
                    changed);
    uint32_t stamped = ORR_NO_LOCATION;
    for (size_t at = 0; at < count; at++) {
        if (ORR_UNLIKELY(orr_location_page(jobs[at].location) != stamped) && changed[at]) {
            stamped = orr_location_page(jobs[at].location);
            __atomic_store_n(&stamps[stamped], run->stamp, __ATOMIC_RELAXED);
        }
    }
}

static bool is_seed(const runner *run, uint32_t location)
{
    const uint32_t chunk = orr_location_page(location);
    return orr_chunk_changed(orr_world_table_at(run->world, location), run->locals, chunk,
                             run->since) ||
           run->parents->stamps.items[chunk] > run->since;
}

static orr_status queue_children(const runner *run)
{
    orr_world *world = run->world;
    for (size_t at = 0; at < run->job_count; at++) {
        const uint32_t location = run->jobs[at].location;
        if (!run->pass->changed.items[at]) {
            continue;
        }
        ORR_EACH_CHILD (child, &world->links, orr_id_slot(*orr_world_ids_at(world, location))) {
            const orr_pose_job job = {world->slots.items[child].location, location};
            if (orr_column_find(run->locals, job.location) != NULL && !is_seed(run, job.location)) {
                ORR_TRY(ORR_VEC_APPEND(world->heap, &run->pass->below, job));
                ORR_TRY(reach_depth(run, orr_links_depth(&world->links, child)));
            }
        }
    }
    return ORR_OK;
}

/* Joins the level's seeds to the children that the level above has queued. */
static orr_status gather_level(runner *run, size_t depth)
{
    orr_transform_pass *pass = run->pass;
    const size_t last = pass->level_ends.count - 1;
    const size_t start = depth > 0 ? pass->level_ends.items[ORR_MIN(depth - 1, last)] : 0;
    run->jobs = pass->seeds.items + start;
    run->job_count = pass->level_ends.items[ORR_MIN(depth, last)] - start;
    if (pass->below.count > 0) {
        ORR_TRY(ORR_VEC_RESERVE(run->world->heap, &pass->below, run->job_count));
        memcpy(pass->below.items + pass->below.count, run->jobs,
               run->job_count * sizeof *run->jobs);
        const orr_transform_jobs spare = pass->level;
        pass->level = pass->below;
        run->jobs = pass->level.items;
        run->job_count += pass->level.count;
        pass->below = spare;
        pass->below.count = 0;
    }
    return ORR_VEC_RESERVE(run->world->heap, &pass->changed, run->job_count);
}

static orr_status run_levels(runner *run, orr_pool *pool, orr_fence_stats *stats)
{
    orr_transform_pass *pass = run->pass;
    ORR_TRY(orr_component_rows(run->world->heap, run->world->components[ORR_LOCAL_TRANSFORM],
                               run->parents, run->since, &pass->chunks));
    if (pass->chunks.count == 0) {
        return ORR_OK;
    }
    ORR_TRY(find_seeds(run));
    run->matrices->newest = run->stamp;
    pass->below.count = 0;
    for (size_t depth = 0; depth < pass->level_ends.count || pass->below.count > 0; depth++) {
        ORR_TRY(gather_level(run, depth));
        const bool is_parallel = run->job_count >= PARALLEL_JOBS && orr_pool_workers(pool) > 1;
        orr_pool_run(is_parallel ? pool : NULL,
                     (run->job_count + JOBS_PER_TASK - 1) / JOBS_PER_TASK, compute_jobs, run);
        stats->transform_barriers += is_parallel;
        stats->transforms_recomputed += run->job_count;
        if (run->spreads) {
            ORR_TRY(queue_children(run));
        }
    }
    stats->transform_levels += pass->depth_count;
    return ORR_OK;
}

orr_status orr_transform_run(orr_transform_pass *pass, orr_state *state, orr_pool *pool,
                             orr_fence_stats *stats)
{
    orr_world *world = &state->world;
    runner run = {.pass = pass,
                  .world = world,
                  .locals = &world->components[ORR_LOCAL_TRANSFORM]->values,
                  .matrices = &world->components[ORR_LOCAL_TO_WORLD]->values,
                  .parents = &world->components[ORR_PARENT]->values,
                  .vector_path = state->config.vector_path,
                  .since = state->transformed,
                  .stamp = orr_world_stamp(world)};
    const orr_status status = run_levels(&run, pool, stats);
    state->transformed = status == ORR_OK ? run.stamp : 0;
    world->poses_stale = status != ORR_OK;
    return status;
}

void orr_transform_pass_free(orr_transform_pass *pass)
{
    ORR_VEC_FREE(&pass->chunks);
    ORR_VEC_FREE(&pass->levels);
    ORR_VEC_FREE(&pass->reached);
    ORR_VEC_FREE(&pass->seeds);
    ORR_VEC_FREE(&pass->level_ends);
    ORR_VEC_FREE(&pass->level);
    ORR_VEC_FREE(&pass->below);
    ORR_VEC_FREE(&pass->changed);
    pass->all_seeded = 0;
}
