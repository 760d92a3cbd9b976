#include "engine/tick/observers.h"

#include "base/callback.h"
#include "engine/tick/observer.h"
#include "spatial/tree/search.h"
#include "txn/filter.h"

enum { OBSERVERS_PER_TASK = 16 };

typedef struct orr_interest_worker {
    _Alignas(ORR_CACHE_LINE) orr_results hits;
    orr_vec64 left;
    orr_vec64 entered;
    uint64_t events;
    orr_failure failure;
} worker_state;

typedef struct updater {
    const orr_observers *observers;
    const orr_state *state;
    uint64_t since; /* 0 if anything may have changed. */
    uint64_t tick;
} updater;

/* A migration may have dropped a component, or its spatial field: the region is then empty. */
static bool find_origin(const orr_state *state, const orr_observer_desc *desc, double origin[3])
{
    const uint32_t location = orr_world_find(&state->world, desc->follow);
    const orr_component_data *component = state->world.components[desc->follow_component];
    const void *value = component != NULL ? orr_column_find(&component->values, location) : NULL;
    if (value == NULL) {
        return false;
    }
    if (desc->follow_component == ORR_LOCAL_TO_WORLD) {
        for (int axis = 0; axis < 3; axis++) {
            origin[axis] = ((const orr_matrix *)value)->m[12 + axis];
        }
        return true;
    }
    const orr_spatial_index *index = state->trees[desc->follow_component];
    return index != NULL && orr_rtree_centre(index->tree, location, origin);
}

typedef struct judge {
    const orr_filter *filter;
    const orr_world *world;
} judge;

/* A verdict cannot stop an observer's search, or its set would depend on the tree's shape. */
static orr_verdict admit(void *context, orr_entity entity, uint32_t location)
{
    const judge *self = context;
    const orr_verdict verdict =
        orr_filter_judge(self->filter, entity, orr_world_table_at(self->world, location));
    return verdict == ORR_KEEP || verdict == ORR_KEEP_AND_STOP ? ORR_KEEP : ORR_SKIP;
}

static orr_status search_region(const orr_state *state, const orr_observer_state *observer,
                                orr_results *hits)
{
    const orr_observer_desc *desc = &observer->desc;
    const orr_spatial_index *index = state->trees[desc->component];
    double origin[3] = {0};
    orr_probe probe;
    hits->count = 0;
    if (index == NULL || (desc->follow != ORR_NONE && !find_origin(state, desc, origin)) ||
        orr_observer_probe(desc, index->config.format.dimensions, origin, &probe) != ORR_OK) {
        return ORR_OK;
    }
    const orr_filter *filter = &observer->filter;
    judge self = {filter, &state->world};
    orr_search search;
    ORR_TRY(orr_search_begin(&search, state->world.heap, &probe, filter, hits));
    orr_search_tree(&search, index->tree, orr_filter_needs_judging(filter) ? admit : NULL, &self);
    return orr_search_end(&search);
}

/* Merges the hits with the old set. Leaves the new set in place of the hits, and gives its size. */
static size_t compare(const orr_vec64 *members, worker_state *worker)
{
    orr_entity *hits = worker->hits.entities;
    size_t kept = 0;
    size_t old = 0;
    for (size_t at = 0; at < worker->hits.count; at++) {
        const orr_entity entity = orr_around_entity(hits[at]);
        while (old < members->count && members->items[old] < entity) {
            ORR_VEC_PUSH(&worker->left, members->items[old++]);
        }
        if (old < members->count && members->items[old] == entity) {
            old++;
        } else if (orr_around_is_inner(hits[at])) {
            ORR_VEC_PUSH(&worker->entered, entity);
        } else {
            continue;
        }
        hits[kept++] = entity;
    }
    while (old < members->count) {
        ORR_VEC_PUSH(&worker->left, members->items[old++]);
    }
    return kept;
}

static void queue_events(orr_observer_state *observer, const orr_vec64 *entities, uint32_t kind)
{
    for (size_t at = 0; at < entities->count; at++) {
        ORR_VEC_PUSH(&observer->queued, (orr_event){entities->items[at], observer->tick, kind, 0});
    }
}

static orr_status update_observer(const updater *update, orr_observer_state *observer,
                                  worker_state *worker)
{
    orr_heap *heap = update->state->world.heap;
    orr_vec64 *members = &observer->members;
    worker->left.count = worker->entered.count = 0;
    ORR_TRY(search_region(update->state, observer, &worker->hits));
    ORR_TRY(ORR_VEC_RESERVE(heap, &worker->left, members->count));
    ORR_TRY(ORR_VEC_RESERVE(heap, &worker->entered, worker->hits.count));
    const size_t count = compare(members, worker);
    const size_t events = worker->left.count + worker->entered.count;
    if (events == 0) {
        return ORR_OK;
    }
    const bool drops =
        observer->has_dropped || observer->queued.count + events > observer->desc.max_events;
    ORR_TRY(ORR_VEC_RESERVE(heap, members, worker->entered.count));
    ORR_TRY(drops ? ORR_OK : ORR_VEC_RESERVE(heap, &observer->queued, events));
    observer->tick = update->tick;
    observer->has_dropped = drops;
    if (drops) {
        observer->queued.count = 0;
    } else {
        queue_events(observer, &worker->left, ORR_LEFT);
        queue_events(observer, &worker->entered, ORR_ENTERED);
    }
    if (count > 0) {
        memcpy(members->items, worker->hits.entities, count * sizeof(orr_entity));
    }
    members->count = count;
    worker->events += events;
    return ORR_OK;
}

static bool may_have_changed(const updater *update, orr_component component)
{
    const orr_spatial_index *index = update->state->trees[component];
    const orr_component_data *data = update->state->world.components[component];
    return (data != NULL && data->values.newest > update->since) ||
           (index != NULL && index->base.matrices != NULL &&
            index->base.matrices->newest > update->since);
}

static bool must_search(const updater *update, const orr_observer_state *observer)
{
    return update->since == 0 || observer->is_new || observer->filter.callback != NULL ||
           may_have_changed(update, observer->desc.component) ||
           may_have_changed(update, observer->desc.follow_component);
}

static void update_some(void *context, size_t task, uint32_t worker_number)
{
    const updater *update = context;
    const orr_observers *observers = update->observers;
    worker_state *worker = &observers->workers[worker_number];
    const size_t end = ORR_MIN((task + 1) * OBSERVERS_PER_TASK, observers->all.count);
    orr_callback_scope scope = {.heap = update->state->world.heap, .name = "an observer's filter"};
    orr_callback_enter(&scope);
    for (size_t at = task * OBSERVERS_PER_TASK; at < end; at++) {
        orr_observer_state *observer = observers->all.items[at];
        if (must_search(update, observer)) {
            const orr_status status = update_observer(update, observer, worker);
            orr_failure_keep(&worker->failure, status);
            observer->is_new = status != ORR_OK;
        }
    }
    orr_callback_leave(&scope);
}

static orr_status make_workers(orr_observers *observers)
{
    const uint32_t count = orr_pool_workers(observers->pool);
    observers->workers = ORR_NEW_ARRAY(observers->heap, worker_state, count);
    if (observers->workers == NULL) {
        return ORR_NO_MEMORY;
    }
    observers->worker_count = count;
    for (uint32_t at = 0; at < count; at++) {
        observers->workers[at].hits = ORR_INIT(orr_results);
    }
    return ORR_OK;
}

orr_status orr_observers_update(orr_observers *observers, uint64_t *events)
{
    ORR_ASSERT(orr_latch_is_locked(observers->latch));
    if (observers->all.count == 0) {
        return ORR_OK;
    }
    if (observers->workers == NULL) {
        ORR_TRY(make_workers(observers));
    }
    const orr_versions *versions = observers->versions;
    updater update = {observers, versions->state,
                      observers->epoch == versions->epoch ? observers->stamp : 0,
                      versions->tick + 1};
    orr_pool_run(observers->pool,
                 (observers->all.count + OBSERVERS_PER_TASK - 1) / OBSERVERS_PER_TASK, update_some,
                 &update);
    observers->epoch = versions->epoch;
    observers->stamp = orr_world_stamp(&versions->state->world);
    orr_status status = ORR_OK;
    for (uint32_t at = 0; at < observers->worker_count; at++) {
        worker_state *worker = &observers->workers[at];
        status = status != ORR_OK ? status : orr_failure_raise(&worker->failure);
        *events += worker->events;
        worker->events = 0;
        worker->failure.status = ORR_OK;
    }
    return status;
}

void orr_observers_free(orr_observers *observers)
{
    for (size_t at = 0; at < observers->all.count; at++) {
        orr_observer_free(observers->all.items[at]);
    }
    for (uint32_t at = 0; at < observers->worker_count; at++) {
        orr_results_free(&observers->workers[at].hits);
        ORR_VEC_FREE(&observers->workers[at].left);
        ORR_VEC_FREE(&observers->workers[at].entered);
    }
    ORR_VEC_FREE(&observers->all);
    orr_handle_table_free(&observers->handles);
    orr_free(observers->workers);
}
