#include "engine/tick/transform.h"

/* A level below PARALLEL_JOBS takes less time than waking a worker. */
enum { PARALLEL_JOBS = 4096, JOBS_PER_TASK = 2048 };

/* Following a child list costs about as much for each child as a sweep does for SWEEP_SHARE rows.
 * The first sweep also makes the order and the cache, which a change to any row or link undoes. So
 * it waits until the lists have led to PATIENCE times as many rows as there are. */
enum { SWEEP_SHARE = 8, PATIENCE = 2 };

enum { CACHE_KEPT_PASSES = 64 };

typedef enum method {
    SEEDS_ONLY, /* Every child is a seed. */
    FOLLOW_LISTS,
    SWEEP
} method;

typedef struct runner {
    orr_transform_pass *pass;
    orr_world *world;
    const orr_column *locals;
    orr_column *matrices;
    const orr_column *parents;
    const orr_pose_kernels *kernels;
    uint64_t since;
    uint64_t stamp;
    method method;
    orr_transform_order *order;
    const orr_pose_job *jobs; /* Of the level. */
    size_t job_count;
    size_t queued_count; /* The first so many are from child lists, and in no order. */
    atomic_size_t computed;
} runner;

/* The rows that have transforms. */
typedef struct census {
    size_t rows;
    uint64_t reordered; /* The stamp of the last change to where they are, or to any link. */
} census;

static census take_census(const runner *run)
{
    const orr_table_list *tables = &run->world->components[ORR_LOCAL_TRANSFORM]->tables;
    census all = {0, run->parents->newest};
    for (size_t at = 0; at < tables->count; at++) {
        all.rows += tables->items[at]->count;
        all.reordered = ORR_MAX(all.reordered, tables->items[at]->stamp);
    }
    return all;
}

/* How far the changes will spread is not known yet, so this goes by the last pass, unless that had
 * far more seeds. Every method gives the same matrices. */
static method choose_method(const runner *run, census all, size_t seeds)
{
    const orr_transform_pass *pass = run->pass;
    if (seeds == all.rows || run->world->links.count == 0) {
        return SEEDS_ONLY;
    }
    const bool has_spread_far = pass->last_computed * SWEEP_SHARE >= all.rows;
    return pass->followed >= all.rows * PATIENCE && has_spread_far && seeds * 2 >= pass->last_seeds
               ? SWEEP
               : FOLLOW_LISTS;
}

/* While no row or link changes, the last order of all rows still holds. */
static orr_status order_all(const runner *run, census all)
{
    orr_transform_pass *pass = run->pass;
    const bool needs_depths = run->method == SWEEP;
    if (pass->all_ordered > all.reordered && (!needs_depths || pass->all.depths.count > 0)) {
        return ORR_OK;
    }
    pass->all_ordered = pass->cache.since = 0;
    ORR_TRY(orr_component_rows(run->world->heap, run->world->components[ORR_LOCAL_TRANSFORM],
                               run->parents, 0, &pass->all_chunks));
    ORR_TRY(orr_transform_order_make(&pass->all, run->world, &pass->all_chunks, needs_depths));
    pass->all_ordered = run->stamp;
    return ORR_OK;
}

static orr_status reserve_cache(const runner *run)
{
    orr_transform_cache *cache = &run->pass->cache;
    const size_t children = run->order->jobs.count - run->order->level_ends.items[0];
    cache->unused_passes = 0;
    ORR_TRY(ORR_VEC_RESERVE(run->world->heap, &cache->locals, children));
    return ORR_VEC_EXTEND(run->world->heap, &cache->outcomes,
                          run->matrices->pages.count << ORR_PAGE_SHIFT);
}

static void free_cache(orr_transform_cache *cache)
{
    ORR_VEC_FREE(&cache->locals);
    ORR_VEC_FREE(&cache->outcomes);
    ORR_VEC_FREE(&cache->reached.has);
    *cache = (orr_transform_cache){0};
}

/* Whether the transforms, the links or the rows of a chunk may have changed after `stamp`. */
static bool has_changed(const runner *run, uint32_t location, uint64_t stamp)
{
    const uint32_t chunk = orr_location_page(location);
    return orr_chunk_changed(orr_world_table_at(run->world, location), run->locals, chunk, stamp) ||
           (orr_column_page(run->parents, chunk) != NULL &&
            run->parents->stamps.items[chunk] > stamp);
}

/* Where a chunk's jobs end, in a level of an order, in which they lie together. */
static size_t chunk_end(const orr_pose_job *jobs, size_t first, size_t count)
{
    const uint32_t chunk = orr_location_page(jobs[first].location);
    size_t last = first;
    for (size_t step = 64; step > 0; step /= 8) {
        while (last + step < count && orr_location_page(jobs[last + step].location) == chunk) {
            last += step;
        }
    }
    return last + 1;
}

static void stamp_chunk(const runner *run, uint32_t location)
{
    __atomic_store_n(&run->matrices->stamps.items[orr_location_page(location)], run->stamp,
                     __ATOMIC_RELAXED);
}

/* Computes the matrices, and stamps the chunks in which any has changed. */
static void compute(const runner *run, const orr_pose_job *jobs, size_t count, uint8_t *changed)
{
    run->kernels->update(run->locals->pages, run->matrices->pages, jobs, count, changed);
    if (run->method == FOLLOW_LISTS) {
        uint32_t stamped = ORR_NO_LOCATION;
        for (size_t at = 0; at < count; at++) {
            if (orr_location_page(jobs[at].location) != stamped && changed[at]) {
                stamped = orr_location_page(jobs[at].location);
                stamp_chunk(run, jobs[at].location);
            }
        }
        return;
    }
    for (size_t first = 0, end; first < count; first = end) {
        end = chunk_end(jobs, first, count);
        if (memchr(changed + first, true, end - first) != NULL) {
            stamp_chunk(run, jobs[first].location);
        }
    }
}

/* Gives how many it has computed of the jobs that one chunk has in the level. */
static size_t sweep_chunk(const runner *run, const orr_pose_job *jobs, size_t count)
{
    const orr_transform_cache *cache = &run->pass->cache;
    uint8_t *outcomes = cache->outcomes.items;
    const uint32_t location = jobs[0].location;
    /* What changes in this pass will most likely change in the next, so it is not cached. */
    if (has_changed(run, location, run->since)) {
        uint8_t changed[ORR_PAGE_ROWS];
        compute(run, jobs, count, changed);
        for (size_t at = 0; at < count; at++) {
            outcomes[jobs[at].location] = changed[at] ? ORR_POSE_CHANGED : ORR_POSE_SAME;
        }
        return count;
    }
    const orr_pose_job *first_child = run->order->jobs.items + run->order->level_ends.items[0];
    if (jobs < first_child) {
        /* A table has only roots or none, so these are all the rows of their chunk. */
        memset(outcomes + location, ORR_POSE_SKIPPED, count);
        return 0;
    }
    orr_local_matrix *expanded = cache->locals.items + (jobs - first_child);
    if (has_changed(run, location, cache->since)) {
        run->kernels->expand(run->locals->pages, jobs, count, expanded);
    }
    const orr_pose_tally tally =
        run->kernels->propagate(expanded, run->matrices->pages, jobs, count, outcomes);
    if (tally.has_changed) {
        stamp_chunk(run, location);
    }
    return tally.computed;
}

static size_t sweep(const runner *run, const orr_pose_job *jobs, size_t count)
{
    size_t computed = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = chunk_end(jobs, first, count);
        computed += sweep_chunk(run, jobs + first, end - first);
    }
    return computed;
}

/* Finds the depths at which a sweep has computed anything. */
static orr_status find_swept_depths(const runner *run)
{
    const orr_row_ranges *chunks = &run->pass->all_chunks;
    orr_transform_cache *cache = &run->pass->cache;
    const uint32_t *depths = run->order->depths.items;
    orr_depth_set_clear(&cache->reached);
    for (size_t at = 0; at < chunks->count && cache->reached.count < run->order->reached.count;
         at++) {
        const orr_row_range chunk = chunks->items[at];
        for (uint32_t row = 0; row < chunk.count; row++) {
            if (cache->outcomes.items[chunk.first + row] != ORR_POSE_SKIPPED) {
                ORR_TRY(orr_depth_set_add(run->world->heap, &cache->reached, depths[row]));
            }
        }
        depths += chunk.count;
    }
    return ORR_OK;
}

/* A task never starts among the ordered jobs of one chunk, which may depend on each other. */
static size_t task_start(const runner *run, size_t task)
{
    const size_t at = ORR_MIN(task * JOBS_PER_TASK, run->job_count);
    return at > run->queued_count ? chunk_end(run->jobs, at - 1, run->job_count) : at;
}

static void run_task(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    runner *run = context;
    const size_t first = task_start(run, task);
    size_t count = task_start(run, task + 1) - first;
    if (run->method == SWEEP) {
        count = sweep(run, run->jobs + first, count);
    } else {
        compute(run, run->jobs + first, count, run->pass->changed.items + first);
    }
    atomic_fetch_add_explicit(&run->computed, count, memory_order_relaxed);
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
            const orr_pose_job job = {orr_slots_location(&world->slots, child), location};
            if (orr_column_find(run->locals, job.location) != NULL &&
                !has_changed(run, job.location, run->since)) {
                ORR_TRY(ORR_VEC_APPEND(world->heap, &run->pass->below, job));
                ORR_TRY(orr_depth_set_add(world->heap, &run->order->reached,
                                          orr_links_depth(&world->links, child)));
            }
        }
    }
    return ORR_OK;
}

/* Joins the level's seeds to the children that the level above has queued. */
static orr_status gather_level(runner *run, size_t depth)
{
    orr_transform_pass *pass = run->pass;
    const orr_vec32 *ends = &run->order->level_ends;
    const size_t last = ends->count - 1;
    const size_t start = depth > 0 ? ends->items[ORR_MIN(depth - 1, last)] : 0;
    run->jobs = run->order->jobs.items + start;
    run->job_count = ends->items[ORR_MIN(depth, last)] - start;
    run->queued_count = pass->below.count;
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
    return run->method == SWEEP ? ORR_OK
                                : ORR_VEC_RESERVE(run->world->heap, &pass->changed, run->job_count);
}

static orr_status run_levels(runner *run, orr_pool *pool, orr_fence_stats *stats)
{
    orr_transform_pass *pass = run->pass;
    run->matrices->newest = run->stamp;
    pass->below.count = 0;
    for (size_t depth = 0; depth < run->order->level_ends.count || pass->below.count > 0; depth++) {
        ORR_TRY(gather_level(run, depth));
        const bool is_parallel = run->job_count >= PARALLEL_JOBS && orr_pool_workers(pool) > 1;
        orr_pool_run(is_parallel ? pool : NULL,
                     (run->job_count + JOBS_PER_TASK - 1) / JOBS_PER_TASK, run_task, run);
        stats->transform_barriers += is_parallel;
        if (run->method == FOLLOW_LISTS) {
            ORR_TRY(queue_children(run));
        }
    }
    return ORR_OK;
}

/* Chooses the method, and makes what it needs. */
static orr_status prepare(runner *run, census all, size_t seeds)
{
    orr_transform_pass *pass = run->pass;
    run->method = choose_method(run, all, seeds);
    if (run->method != SWEEP && seeds < all.rows) {
        run->order = &pass->seeds;
        return orr_transform_order_make(run->order, run->world, &pass->chunks, false);
    }
    run->order = &pass->all;
    ORR_TRY(order_all(run, all));
    return run->method == SWEEP ? reserve_cache(run) : ORR_OK;
}

static orr_status run_pass(runner *run, orr_pool *pool, orr_fence_stats *stats)
{
    orr_transform_pass *pass = run->pass;
    ORR_TRY(orr_component_rows(run->world->heap, run->world->components[ORR_LOCAL_TRANSFORM],
                               run->parents, run->since, &pass->chunks));
    size_t seeds = 0;
    for (size_t at = 0; at < pass->chunks.count; at++) {
        seeds += pass->chunks.items[at].count;
    }
    if (seeds == 0) {
        return ORR_OK;
    }
    const census all = take_census(run);
    if (all.reordered > run->since) {
        pass->followed = 0;
    }
    ORR_TRY(prepare(run, all, seeds));
    ORR_TRY(run_levels(run, pool, stats));

    pass->last_seeds = seeds;
    pass->last_computed = run->computed;
    pass->followed += pass->last_computed - seeds;
    const orr_depth_set *reached = &run->order->reached;
    if (run->method == SWEEP) {
        pass->cache.since = run->since;
        if (pass->last_computed < all.rows) {
            ORR_TRY(find_swept_depths(run));
            reached = &pass->cache.reached;
        }
    }
    stats->transform_levels += reached->count;
    stats->transforms_recomputed += pass->last_computed;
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
                  .kernels = orr_pose_kernels_for(state->config.vector_path),
                  .since = state->transformed,
                  .stamp = orr_world_stamp(world)};
    if (++pass->cache.unused_passes > CACHE_KEPT_PASSES) {
        free_cache(&pass->cache);
    }
    const orr_status status = run_pass(&run, pool, stats);
    state->transformed = status == ORR_OK ? run.stamp : 0;
    world->poses_stale = status != ORR_OK;
    return status;
}

void orr_transform_pass_free(orr_transform_pass *pass)
{
    ORR_VEC_FREE(&pass->chunks);
    orr_transform_order_free(&pass->seeds);
    ORR_VEC_FREE(&pass->level);
    ORR_VEC_FREE(&pass->below);
    ORR_VEC_FREE(&pass->changed);
    ORR_VEC_FREE(&pass->all_chunks);
    orr_transform_order_free(&pass->all);
    free_cache(&pass->cache);
    *pass = (orr_transform_pass){0};
}
