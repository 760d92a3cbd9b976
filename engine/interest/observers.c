/* The observers' pass of the fence. The workers first find which observers are due, because they or
 * something near their edges has moved. Each of those then searches, and compares. */
#include "engine/interest/observers.h"

#include "base/callback.h"
#include "engine/interest/moves.h"
#include "engine/interest/observer.h"
#include "engine/interest/sight.h"

enum { CHECKED_PER_TASK = 512, UPDATED_PER_TASK = 32 };

/* Rough costs in nanoseconds. They choose between the tree and a grid, and change no event. */
enum { SAVED_PER_SEARCH = 400, SAVED_PER_MEMBER = 12, GRID_COST = 5000, GRID_COST_PER_ROW = 7 };

typedef struct orr_watched {
    orr_component component;
    bool is_twin; /* It is the tree of the disabled rows. */
    size_t observer_count;
    double reach;        /* The mean of theirs, in octaves, so that a few vast ones do not count. */
    uint64_t departures; /* The tree's, as of the last update. */
    orr_moves moves;

    /* For one update. */
    const orr_spatial_index *index; /* NULL if a migration has taken the spatial field. */
    const orr_grid *grid;
    const orr_vec32 *places_by_slot;
    size_t saving;
    bool has_departures;
} watched_tree;

typedef struct orr_interest_worker {
    _Alignas(ORR_CACHE_LINE) orr_sight_memory sight;
    uint64_t events;
    orr_failure failure;
} worker_state;

typedef struct updater {
    orr_observers *observers;
    const orr_state *state;
    uint64_t since; /* 0 if anything may have changed. */
    uint64_t tick;
} updater;

/* Which trees are watched */

/* NULL if a migration has taken the spatial field. */
static const orr_spatial_index *index_of(const orr_state *state, const watched_tree *tree)
{
    const orr_spatial_index *index = state->trees[tree->component];
    return index != NULL && tree->is_twin ? orr_spatial_twin(index) : index;
}

/* The second tree of an observer of all rows, if that has any. */
static const orr_rtree *twin_tree_of(const orr_observers *observers, const orr_interest *interest)
{
    const orr_spatial_index *twin = interest->rows == ORR_ALL_ROWS
                                        ? observers->watched.items[interest->watched_twin].index
                                        : NULL;
    return twin != NULL && orr_rtree_rows(twin->tree) > 0 ? twin->tree : NULL;
}

static void forget_watched(orr_observers *observers, const orr_state *state)
{
    for (size_t at = 0; at < observers->watched.count; at++) {
        watched_tree *tree = &observers->watched.items[at];
        if (tree->observer_count == 0 && state != NULL && index_of(state, tree) != NULL) {
            (void)orr_rtree_start_journal(index_of(state, tree)->tree, 0);
        }
        if (tree->observer_count == 0 || state == NULL) {
            orr_moves_free(&tree->moves);
            *tree = (watched_tree){.component = tree->component, .is_twin = tree->is_twin};
        }
    }
}

/* Counts an observer of one twin, and gives where that is in the list. */
static orr_status watch(orr_observers *observers, const orr_interest *interest, bool is_twin,
                        uint16_t *position)
{
    const watched_tree *all = observers->watched.items;
    uint16_t at = 0;
    while (at < observers->watched.count &&
           (all[at].component != interest->component || all[at].is_twin != is_twin)) {
        at++;
    }
    ORR_TRY(ORR_VEC_EXTEND(observers->heap, &observers->watched, (size_t)at + 1));
    watched_tree *tree = &observers->watched.items[at];
    const double *half = interest->half_size;
    const double reach = interest->leave_radius + ORR_MAX(ORR_MAX(half[0], half[1]), half[2]);
    tree->component = interest->component;
    tree->is_twin = is_twin;
    tree->observer_count++;
    tree->reach += log2(ORR_MIN(ORR_MAX(reach, 0x1p-10), ORR_ASK_LIMIT));
    *position = at;
    return ORR_OK;
}

static orr_status count_observer(orr_observers *observers, orr_interest *interest)
{
    ORR_TRY(watch(observers, interest, interest->rows == ORR_DISABLED_ROWS, &interest->watched));
    if (interest->rows == ORR_ALL_ROWS) {
        ORR_TRY(watch(observers, interest, true, &interest->watched_twin));
    }
    orr_bitset_add(&observers->inputs, interest->component);
    orr_bitset_add(&observers->inputs, interest->follow_component);
    observers->any_calls_back |= interest->calls_back;
    return ORR_OK;
}

static orr_status take_census(orr_observers *observers, const orr_state *state)
{
    observers->inputs = (orr_bitset){0};
    observers->any_calls_back = false;
    for (size_t at = 0; at < observers->watched.count; at++) {
        observers->watched.items[at].observer_count = 0;
        observers->watched.items[at].reach = 0;
    }
    for (size_t at = 0; at < observers->all.count; at++) {
        ORR_TRY(count_observer(observers, &observers->all.items[at]));
    }
    for (size_t at = 0; at < observers->watched.count; at++) {
        watched_tree *tree = &observers->watched.items[at];
        tree->reach = exp2(tree->reach / (double)ORR_MAX(tree->observer_count, 1));
    }
    forget_watched(observers, state);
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

static bool is_all_still(const updater *update)
{
    const orr_observers *observers = update->observers;
    bool is_still = update->since != 0 && !observers->has_news && !observers->any_calls_back;
    ORR_BITSET_EACH (component, &observers->inputs) {
        is_still = is_still && !may_have_changed(update, component);
    }
    return is_still;
}

/* Which observers are due */

/* A migration may have dropped a component, or its spatial field: the region is then empty, as it
 * is around a disabled entity. */
static bool find_origin(const orr_state *state, const orr_interest *interest, double origin[3])
{
    const uint32_t location = orr_world_find(&state->world, interest->follow);
    const orr_component_data *component = state->world.components[interest->follow_component];
    const void *value = component != NULL ? orr_column_find(&component->values, location) : NULL;
    if (value == NULL || orr_world_table_at(&state->world, location)->disabled != 0) {
        return false;
    }
    if (interest->follow_component == ORR_LOCAL_TO_WORLD) {
        for (int axis = 0; axis < 3; axis++) {
            origin[axis] = ((const orr_matrix *)value)->m[12 + axis];
        }
        return true;
    }
    const orr_spatial_index *index = state->trees[interest->follow_component];
    return index != NULL && orr_rtree_centre(index->tree, location, origin);
}

static bool find_region(const orr_interest *interest, const watched_tree *tree, orr_probe *region)
{
    if (!interest->has_origin || tree->index == NULL) {
        return false;
    }
    *region = orr_interest_region(interest, tree->index->config.format.dimensions);
    /* All else was checked when it was made. */
    bool is_finite = true;
    for (size_t axis = 0; axis < 3; axis++) {
        is_finite &= (region->min[axis] >= -DBL_MAX) & (region->max[axis] <= DBL_MAX);
    }
    return is_finite || orr_interest_probe(interest, region->dimensions, region) == ORR_OK;
}

/* Brings its origin up to date. Gives whether it must search, whatever the moves around it. */
static bool has_changed(const updater *update, orr_interest *interest)
{
    double origin[3] = {0, 0, 0};
    const bool has_origin =
        interest->follow == ORR_NONE || find_origin(update->state, interest, origin);
    bool has_moved = has_origin != interest->has_origin;
    for (size_t axis = 0; axis < 3; axis++) {
        has_moved |= origin[axis] != interest->origin[axis];
        interest->origin[axis] = origin[axis];
    }
    interest->has_origin = has_origin;
    return has_moved || interest->is_new || interest->calls_back || update->since == 0;
}

ORR_INLINE void prefetch_interest(const orr_interest *interest)
{
    for (size_t offset = 0; offset < sizeof *interest + ORR_CACHE_LINE; offset += ORR_CACHE_LINE) {
        ORR_PREFETCH((const uint8_t *)interest + ORR_MIN(offset, sizeof *interest - 1));
    }
}

static void check_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const updater *update = context;
    const orr_observers *observers = update->observers;
    const size_t end = ORR_MIN((task + 1) * CHECKED_PER_TASK, observers->all.count);
    orr_lookouts still, still_in_twins;
    still.count = still_in_twins.count = 0;
    for (size_t at = task * CHECKED_PER_TASK; at < end; at++) {
        orr_interest *interest = &observers->all.items[at];
        prefetch_interest(&observers->all.items[ORR_MIN(at + 8, end - 1)]);
        const watched_tree *tree = &observers->watched.items[interest->watched];
        uint32_t *is_due = &observers->due.items[at];
        *is_due = has_changed(update, interest);
        if (!*is_due && interest->has_origin && tree->index != NULL) {
            orr_lookouts_add(&still, &tree->moves, interest, is_due);
            if (interest->rows == ORR_ALL_ROWS && !*is_due) {
                orr_lookouts_add(&still_in_twins,
                                 &observers->watched.items[interest->watched_twin].moves, interest,
                                 is_due);
            }
        }
    }
    orr_lookouts_ask(&still);
    orr_lookouts_ask(&still_in_twins);
}

static orr_status find_due(updater *update)
{
    orr_observers *observers = update->observers;
    for (size_t at = 0; at < observers->watched.count; at++) {
        watched_tree *tree = &observers->watched.items[at];
        tree->index = tree->observer_count > 0 ? index_of(update->state, tree) : NULL;
        tree->grid = NULL;
        tree->saving = 0;
        tree->has_departures = update->since == 0 || tree->index == NULL ||
                               orr_rtree_departures(tree->index->tree) != tree->departures;
        ORR_TRY(tree->index != NULL ? orr_moves_read(&tree->moves, tree->index, tree->reach)
                                    : ORR_OK);
    }
    observers->due.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(observers->heap, &observers->due, observers->all.count));
    orr_pool_run(observers->pool, (observers->all.count + CHECKED_PER_TASK - 1) / CHECKED_PER_TASK,
                 check_some, update);
    for (uint32_t at = 0; at < observers->all.count; at++) {
        if (observers->due.items[at]) {
            const orr_interest *interest = &observers->all.items[at];
            observers->watched.items[interest->watched].saving +=
                interest->calls_back || twin_tree_of(observers, interest) != NULL
                    ? 0
                    : SAVED_PER_SEARCH + (size_t)SAVED_PER_MEMBER * interest->members.count;
            ORR_VEC_PUSH(&observers->due, at);
        }
    }
    return ORR_OK;
}

static orr_status make_grids(orr_observers *observers)
{
    for (size_t at = 0; at < observers->watched.count; at++) {
        watched_tree *tree = &observers->watched.items[at];
        if (tree->index != NULL &&
            tree->saving > GRID_COST + GRID_COST_PER_ROW * orr_rtree_rows(tree->index->tree)) {
            ORR_TRY(orr_spatial_grid_by_slot(tree->index, tree->reach, observers->pool, &tree->grid,
                                             &tree->places_by_slot));
        }
    }
    return ORR_OK;
}

/* Brings together those that are near each other, which read and mark the same memory. */
static orr_status order_due(orr_observers *observers)
{
    const size_t count = observers->due.count;
    uint32_t next[ORR_DISTRICTS + 1] = {0};
    ORR_TRY(ORR_VEC_RESERVE(observers->heap, &observers->due, 2 * count));
    uint32_t *due = observers->due.items;
    uint32_t *unsorted = memcpy(due + count, due, count * sizeof *due);
    uint32_t *buckets = unsorted + count;
    for (size_t at = 0; at < count; at++) {
        const orr_interest *interest = &observers->all.items[due[at]];
        const orr_grid *grid = observers->watched.items[interest->watched].grid;
        const double *origin = interest->follow != ORR_NONE ? interest->origin : interest->centre;
        buckets[at] = grid != NULL ? orr_grid_district(grid, origin) : 0;
        next[buckets[at] + 1]++;
    }
    for (size_t bucket = 0; bucket < ORR_DISTRICTS; bucket++) {
        next[bucket + 1] += next[bucket];
    }
    for (size_t at = 0; at < count; at++) {
        due[next[buckets[at]]++] = unsorted[at];
    }
    return ORR_OK;
}

/* Their events */

static orr_status update_observer(const updater *update, orr_interest *interest,
                                  worker_state *worker)
{
    static const orr_filter no_filter = {.struct_size = sizeof(orr_filter)};
    const orr_world *world = &update->state->world;
    const watched_tree *tree = &update->observers->watched.items[interest->watched];
    const orr_difference *difference = &worker->sight.difference;
    const orr_rtree *twin_tree = twin_tree_of(update->observers, interest);
    const bool has_left_twin =
        interest->rows == ORR_ALL_ROWS &&
        update->observers->watched.items[interest->watched_twin].has_departures;
    orr_probe region;
    const orr_sight sight = {
        .world = world,
        .index = tree->index,
        .twin_tree = twin_tree,
        .grid = twin_tree == NULL ? tree->grid : NULL,
        .places_by_slot = tree->places_by_slot,
        .region = find_region(interest, tree, &region) ? &region : NULL,
        .filter = interest->has_filter ? &interest->observer->filter : &no_filter,
        .doubts_members = tree->has_departures || has_left_twin || interest->is_new};
    ORR_TRY(orr_sight_compare(&sight, &interest->members, &worker->sight));
    const size_t events = difference->left.count + difference->entered.count;
    if (events > 0) {
        ORR_TRY(orr_observer_queue(interest->observer, difference, update->tick));
        orr_members_apply(&interest->members, difference);
        worker->events += events;
    }
    interest->is_new = false;
    return ORR_OK;
}

/* Each step needs memory that the one before names. */
ORR_INLINE void prefetch_after(const orr_observers *observers, size_t at)
{
    const size_t last = observers->due.count - 1;
    const uint32_t *due = observers->due.items;
    const orr_interest *next = &observers->all.items[due[ORR_MIN(at + 1, last)]];
    prefetch_interest(&observers->all.items[due[ORR_MIN(at + 3, last)]]);
    /* Another worker may be changing the members of the next task's first. */
    if ((at + 1) % UPDATED_PER_TASK != 0) {
        ORR_PREFETCH(next->observer);
        for (size_t member = 0; member < ORR_MIN(next->members.count, 384); member += 16) {
            ORR_PREFETCH(next->members.slots + member);
        }
    }
}

static void update_some(void *context, size_t task, uint32_t worker_number)
{
    const updater *update = context;
    const orr_observers *observers = update->observers;
    worker_state *worker = &observers->workers[worker_number];
    const size_t end = ORR_MIN((task + 1) * UPDATED_PER_TASK, observers->due.count);
    orr_callback_scope scope = {.heap = observers->heap, .name = "an observer's filter"};
    orr_callback_enter(&scope);
    for (size_t at = task * UPDATED_PER_TASK; at < end; at++) {
        prefetch_after(observers, at);
        orr_interest *interest = &observers->all.items[observers->due.items[at]];
        const orr_status status = update_observer(update, interest, worker);
        if (ORR_UNLIKELY(status != ORR_OK)) {
            orr_failure_keep(&worker->failure, status);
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
        observers->workers[at].sight.results = ORR_INIT(orr_results);
    }
    return ORR_OK;
}

static void free_workers(orr_observers *observers)
{
    for (uint32_t at = 0; at < observers->worker_count; at++) {
        orr_sight_memory_free(&observers->workers[at].sight);
    }
    orr_free(observers->workers);
    observers->workers = NULL;
    observers->worker_count = 0;
}

/* All but the handles, once there is no observer. */
static void free_lists(orr_observers *observers)
{
    free_workers(observers);
    ORR_VEC_FREE(&observers->due);
    ORR_VEC_FREE(&observers->all);
    ORR_VEC_FREE(&observers->watched);
}

static orr_status update_due(updater *update, uint64_t *events)
{
    orr_observers *observers = update->observers;
    ORR_TRY(observers->workers == NULL ? make_workers(observers) : ORR_OK);
    ORR_TRY(find_due(update));
    ORR_TRY(make_grids(observers));
    ORR_TRY(observers->due.count > UPDATED_PER_TASK ? order_due(observers) : ORR_OK);
    orr_pool_run(observers->pool, (observers->due.count + UPDATED_PER_TASK - 1) / UPDATED_PER_TASK,
                 update_some, update);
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

orr_status orr_observers_update(orr_observers *observers, uint64_t *events)
{
    ORR_ASSERT(orr_latch_is_held(&observers->locks->latch));
    const orr_versions *versions = observers->versions;
    updater update = {observers, versions->state,
                      observers->epoch == versions->epoch ? observers->stamp : 0,
                      versions->tick + 1};
    ORR_TRY(observers->has_news ? take_census(observers, update.state) : ORR_OK);
    if (observers->all.count == 0) {
        observers->has_news = false;
        free_lists(observers);
        return ORR_OK;
    }
    if (is_all_still(&update)) {
        return ORR_OK;
    }
    /* If this fails, the next has every observer search. */
    orr_observers_invalidate(observers);
    ORR_TRY(update_due(&update, events));
    for (size_t at = 0; at < observers->watched.count; at++) {
        watched_tree *tree = &observers->watched.items[at];
        if (tree->index != NULL) {
            tree->departures = orr_rtree_departures(tree->index->tree);
            orr_moves_start(tree->index);
        }
    }
    observers->has_news = false;
    observers->epoch = versions->epoch;
    observers->stamp = orr_world_stamp(&versions->state->world);
    return ORR_OK;
}

void orr_observers_trim(orr_observers *observers)
{
    free_workers(observers);
    for (size_t at = 0; at < observers->watched.count; at++) {
        orr_moves_free(&observers->watched.items[at].moves);
        observers->watched.items[at].moves = (orr_moves){0};
    }
    for (size_t at = 0; at < observers->all.count; at++) {
        orr_observer_trim(observers->all.items[at].observer);
    }
}

void orr_observers_free(orr_observers *observers)
{
    for (size_t at = 0; at < observers->all.count; at++) {
        orr_free(observers->all.items[at].members.slots);
        orr_observer_free(observers->all.items[at].observer);
    }
    forget_watched(observers, NULL);
    free_lists(observers);
    orr_handle_table_free(&observers->handles);
}
