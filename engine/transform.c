#include "engine/transform.h"

/* A level below PARALLEL_JOBS takes less time than waking a worker. */
enum { PARALLEL_JOBS = 4096, JOBS_PER_TASK = 1024 };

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

static orr_pose_job job_for(const runner *run, uint32_t key, uint32_t parent_slot)
{
    const uint32_t parent_key =
        parent_slot != 0 ? run->world->slots.items[parent_slot].key : ORR_NO_KEY;
    const bool has_matrix = orr_column_page(run->matrices, orr_key_page(parent_key)) != NULL;
    return (orr_pose_job){key, has_matrix ? parent_key : ORR_NO_KEY};
}

/* Notes each seed's depth, and counts the seeds of each level. */
static orr_status count_levels(const runner *run)
{
    orr_transform_pass *pass = run->pass;
    orr_world *world = run->world;
    pass->depths.count = pass->level_ends.count = 0;
    for (size_t at = 0; at < pass->chunks.count; at++) {
        const orr_key_range chunk = pass->chunks.items[at];
        const orr_entity *ids = orr_world_ids_at(world, chunk.first);
        const bool are_roots = orr_column_find(run->parents, chunk.first) == NULL;
        ORR_TRY(ORR_VEC_RESERVE(world->heap, &pass->depths, chunk.count));
        for (uint32_t row = 0; row < chunk.count; row++) {
            const uint32_t depth =
                are_roots ? 0 : orr_links_depth(&world->links, orr_id_slot(ids[row]));
            ORR_TRY(ORR_VEC_EXTEND(world->heap, &pass->level_ends, (size_t)depth + 1));
            pass->level_ends.items[depth]++;
            ORR_VEC_PUSH(&pass->depths, depth);
        }
    }
    return ORR_OK;
}

static orr_status sort_seeds(const runner *run)
{
    orr_transform_pass *pass = run->pass;
    ORR_TRY(count_levels(run));
    pass->seeds.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(run->world->heap, &pass->seeds, pass->depths.count));
    for (size_t level = 0; level < pass->level_ends.count; level++) {
        const uint32_t count = pass->level_ends.items[level];
        pass->level_ends.items[level] = (uint32_t)pass->seeds.count;
        pass->seeds.count += count;
    }
    const uint32_t *depth = pass->depths.items;
    for (size_t at = 0; at < pass->chunks.count; at++) {
        const orr_key_range chunk = pass->chunks.items[at];
        const orr_entity *parents = orr_column_find(run->parents, chunk.first);
        for (uint32_t row = 0; row < chunk.count; row++) {
            pass->seeds.items[pass->level_ends.items[*depth++]++] =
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

static void compute_jobs(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const runner *run = context;
    const size_t first = task * JOBS_PER_TASK;
    const size_t count = ORR_MIN(run->job_count - first, (size_t)JOBS_PER_TASK);
    const orr_pose_job *jobs = run->jobs + first;
    uint8_t *changed = run->pass->changed.items + first;
    uint64_t *stamps = run->matrices->stamps.items;
    orr_pose_update(run->vector_path, &run->locals->pages, &run->matrices->pages, jobs, count,
                    changed);
    uint32_t stamped = ORR_NO_KEY;
    for (size_t at = 0; at < count; at++) {
        if (ORR_UNLIKELY(orr_key_page(jobs[at].key) != stamped) && changed[at]) {
            stamped = orr_key_page(jobs[at].key);
            __atomic_store_n(&stamps[stamped], run->stamp, __ATOMIC_RELAXED);
        }
    }
}

static bool is_seed(const runner *run, uint32_t key)
{
    const uint32_t chunk = orr_key_page(key);
    return orr_chunk_changed(orr_world_table_at(run->world, key), run->locals, chunk, run->since) ||
           run->parents->stamps.items[chunk] > run->since;
}

static orr_status queue_children(const runner *run)
{
    const orr_world *world = run->world;
    for (size_t at = 0; at < run->job_count; at++) {
        const uint32_t key = run->jobs[at].key;
        if (!run->pass->changed.items[at]) {
            continue;
        }
        ORR_EACH_CHILD (child, &world->links, orr_id_slot(*orr_world_ids_at(world, key))) {
            const orr_pose_job job = {world->slots.items[child].key, key};
            if (orr_column_find(run->locals, job.key) != NULL && !is_seed(run, job.key)) {
                ORR_TRY(ORR_VEC_APPEND(world->heap, &run->pass->below, job));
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
    ORR_TRY(orr_component_rows_with(run->world->heap, run->world->components[ORR_LOCAL_TRANSFORM],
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
        stats->transform_levels += run->job_count > 0;
        stats->transform_barriers += is_parallel;
        stats->transforms_recomputed += run->job_count;
        if (run->spreads) {
            ORR_TRY(queue_children(run));
        }
    }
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
                  .vector_path = state->vector_path,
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
    ORR_VEC_FREE(&pass->depths);
    ORR_VEC_FREE(&pass->seeds);
    ORR_VEC_FREE(&pass->level_ends);
    ORR_VEC_FREE(&pass->level);
    ORR_VEC_FREE(&pass->below);
    ORR_VEC_FREE(&pass->changed);
    pass->all_seeded = 0;
}
