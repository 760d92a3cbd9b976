#include "base/pool.h"

#include "base/cores.h"
#include "base/host_helpers.h"
#include "base/own_helpers.h"
#include "base/sized.h"

struct orr_pool {
    orr_loops loops;
    orr_heap *heap;
    uint32_t workers;
    atomic_size_t databases;
    orr_own_helpers *own; /* One of these two is NULL. */
    orr_host_helpers *hosts;
};

orr_status orr_pool_choose_workers(uint32_t *workers)
{
    if (*workers > ORR_MAX_WORKERS) {
        return ORR_FAIL(ORR_LIMIT, "%u workers are more than %d", *workers, ORR_MAX_WORKERS);
    }
    if (*workers == 0) {
        const uint32_t cores = orr_cores_usable("");
        *workers = ORR_MIN(cores, ORR_MAX_WORKERS);
    }
    return ORR_OK;
}

static orr_status make_pool(orr_heap *heap, const orr_pool_desc *desc, orr_pool **pool)
{
    orr_pool *made = ORR_NEW(heap, orr_pool);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->heap = heap;
    made->workers = desc->workers;
    orr_loops_init(&made->loops, desc->workers > 1 && desc->workers <= orr_cores_usable(""));
    if (desc->enqueue != NULL) {
        made->hosts = orr_host_helpers_create(heap, &made->loops, desc);
    } else {
        made->own = orr_own_helpers_create(heap, &made->loops, desc->workers - 1);
    }
    if (made->own == NULL && made->hosts == NULL) {
        orr_pool_free(made);
        return ORR_NO_MEMORY;
    }
    *pool = made;
    return ORR_OK;
}

orr_status orr_pool_make(orr_heap *heap, uint32_t workers, orr_pool **pool)
{
    return make_pool(heap, &(orr_pool_desc){.workers = workers}, pool);
}

void orr_pool_free(orr_pool *pool)
{
    if (pool != NULL) {
        orr_own_helpers_destroy(pool->own);
        orr_host_helpers_destroy(pool->hosts);
        orr_loops_free(&pool->loops);
        orr_free(pool);
    }
}

uint32_t orr_pool_workers(const orr_pool *pool)
{
    return pool != NULL ? pool->workers : 1;
}

void orr_pool_run(orr_pool *pool, size_t count, orr_task_fn *task, void *context)
{
    if (count < 2 || orr_pool_workers(pool) < 2) {
        for (size_t at = 0; at < count; at++) {
            task(context, at, 0);
        }
        return;
    }
    orr_loop loop = {.task = task, .context = context, .count = count};
    pthread_mutex_lock(&pool->loops.mutex);
    orr_loops_open(&pool->loops, &loop);
    if (pool->own != NULL) {
        orr_own_helpers_call(pool->own);
    } else {
        orr_host_helpers_call(pool->hosts, count - 1);
    }
    pthread_mutex_unlock(&pool->loops.mutex);
    orr_loops_complete(&pool->loops, &loop);
}

/* Pools that databases share */

static orr_status read_desc(const orr_pool_desc *theirs, orr_pool_desc *ours)
{
    ORR_TRY(ORR_SIZED_READ(orr_pool_desc, ours, theirs));
    if ((ours->enqueue == NULL) != (ours->finish == NULL)) {
        return ORR_FAIL(ORR_INVALID, "orr_pool_desc needs both `enqueue` and `finish`, or neither");
    }
    return orr_pool_choose_workers(&ours->workers);
}

orr_status orr_pool_create(const orr_pool_desc *desc, orr_pool **pool)
{
    orr_pool_desc ours;
    ORR_REQUIRE(pool);
    *pool = NULL;
    ORR_TRY(read_desc(desc, &ours));
    orr_heap *heap;
    ORR_TRY(orr_heap_create(ours.allocate, ours.release, ours.allocator_context, "orr_pool_desc",
                            &heap));
    const orr_status status = make_pool(heap, &ours, pool);
    if (status != ORR_OK) {
        orr_heap_destroy(heap);
    }
    return status;
}

orr_status orr_pool_destroy(orr_pool *pool)
{
    if (pool == NULL) {
        return ORR_OK;
    }
    const size_t databases = pool->databases;
    if (databases > 0) {
        return ORR_FAIL(ORR_BUSY, "the pool is in use by %zu open database%s; close %s first",
                        databases, databases > 1 ? "s" : "", databases > 1 ? "them" : "it");
    }
    orr_heap *heap = pool->heap;
    orr_pool_free(pool);
    orr_heap_destroy(heap);
    return ORR_OK;
}

void orr_pool_attach(orr_pool *pool)
{
    pool->databases++;
}

void orr_pool_detach(orr_pool *pool)
{
    pool->databases--;
}
