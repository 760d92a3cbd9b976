#include "engine/tick/schedule.h"

#include "base/sized.h"

#include <math.h>

/* Room for every other system's name. */
enum { MAX_CONSTRAINT_BYTES = ORR_MAX_SYSTEMS * (ORR_MAX_NAME + 2) };

void orr_scheduler_init(orr_scheduler *scheduler)
{
    pthread_mutex_init(&scheduler->mutex, NULL);
}

static void free_system(orr_system *system)
{
    for (uint32_t at = 0; at < system->batch_count; at++) {
        orr_batch_give_back(&system->query->owner->batches, system->batches[at]);
    }
    orr_free((void *)system->batches);
    orr_query_free(system->query);
    orr_free(system);
}

void orr_scheduler_free(orr_scheduler *scheduler)
{
    for (size_t at = 0; at < scheduler->by_name.count; at++) {
        free_system(scheduler->by_name.items[at]);
    }
    ORR_VEC_FREE(&scheduler->by_name);
    ORR_VEC_FREE(&scheduler->order);
    pthread_mutex_destroy(&scheduler->mutex);
}

static orr_status resolve(orr_scheduler *scheduler, bool is_final)
{
    const orr_status status = orr_systems_order(&scheduler->by_name, is_final, &scheduler->order);
    scheduler->is_resolved = status == ORR_OK && is_final;
    scheduler->may_name_absent &= !scheduler->is_resolved;
    return status;
}

/* On success the caller has the mutex. */
static orr_status lock_idle(orr_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    if (scheduler->is_running) {
        pthread_mutex_unlock(&scheduler->mutex);
        return ORR_FAIL(ORR_BUSY, "a frame is running");
    }
    return ORR_OK;
}

static orr_status unlock(orr_scheduler *scheduler, orr_status status)
{
    pthread_mutex_unlock(&scheduler->mutex);
    return status;
}

orr_status orr_scheduler_start(orr_scheduler *scheduler)
{
    ORR_TRY(lock_idle(scheduler));
    const orr_status status = scheduler->is_resolved ? ORR_OK : resolve(scheduler, true);
    scheduler->is_running = status == ORR_OK;
    return unlock(scheduler, status);
}

void orr_scheduler_stop(orr_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->is_running = false;
    pthread_mutex_unlock(&scheduler->mutex);
}

bool orr_scheduler_is_running(orr_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->mutex);
    const bool is_running = scheduler->is_running;
    pthread_mutex_unlock(&scheduler->mutex);
    return is_running;
}

static orr_status check_desc(const orr_system_desc *desc)
{
    const size_t length = desc->name != NULL ? strnlen(desc->name, ORR_MAX_NAME + 1) : 0;
    if (length == 0 || length > ORR_MAX_NAME || strcspn(desc->name, ORR_NAME_SEPARATORS) < length) {
        return ORR_FAIL(ORR_INVALID, "a system's name has 1 to %d bytes, and no space or comma",
                        ORR_MAX_NAME);
    }
    if (desc->group > ORR_GROUP_FRAME) {
        return ORR_FAIL(ORR_INVALID, "%s has the unknown group %u", desc->name, desc->group);
    }
    if (desc->chunk != NULL && desc->serial != NULL) {
        return ORR_FAIL(ORR_INVALID, "%s has both `chunk` and `serial`", desc->name);
    }
    if (desc->chunk == NULL && (desc->term_count > 0 || desc->archetype != 0)) {
        return ORR_FAIL(ORR_INVALID, "%s has a query, but no `chunk` to call", desc->name);
    }
    if (strnlen(desc->before, MAX_CONSTRAINT_BYTES) + strnlen(desc->after, MAX_CONSTRAINT_BYTES) >=
        MAX_CONSTRAINT_BYTES) {
        return ORR_FAIL(ORR_LIMIT, "the constraints of %s have %d bytes or more", desc->name,
                        MAX_CONSTRAINT_BYTES);
    }
    if (desc->flags != 0 && desc->chunk == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s has `flags`, which only a chunk system has", desc->name);
    }
    return orr_check_reserved(desc->reserved | desc->reserved2, desc->name);
}

static orr_status give_query(orr_scheduler *scheduler, const orr_system_desc *desc,
                             orr_system *system)
{
    const orr_query_desc query =
        ORR_INIT(orr_query_desc, .archetype = desc->archetype, .terms = desc->terms,
                 .term_count = desc->term_count, .flags = desc->flags);
    ORR_TRY(orr_query_make(scheduler->queries, &query, &system->query));
    system->batches = ORR_NEW_ARRAY(scheduler->heap, orr_batch *, scheduler->workers);
    if (system->batches == NULL) {
        return ORR_NO_MEMORY;
    }
    for (; system->batch_count < scheduler->workers; system->batch_count++) {
        system->batches[system->batch_count] =
            orr_batch_take(scheduler->heap, &scheduler->queries->batches);
        if (system->batches[system->batch_count] == NULL) {
            return ORR_NO_MEMORY;
        }
    }
    return ORR_OK;
}

static orr_system *make_system(orr_heap *heap, const orr_system_desc *desc)
{
    const size_t before = strlen(desc->before) + 1;
    const size_t after = strlen(desc->after) + 1;
    orr_system *system = orr_alloc_zeroed(heap, sizeof *system + before + after);
    if (system != NULL) {
        memcpy(system->name, desc->name, strlen(desc->name) + 1);
        system->group = desc->group;
        system->chunk = desc->chunk;
        system->serial = desc->serial;
        system->context = desc->context;
        system->before = memcpy(system + 1, desc->before, before);
        system->after = memcpy((char *)(system + 1) + before, desc->after, after);
    }
    return system;
}

static void take_out(orr_scheduler *scheduler, uint32_t position)
{
    orr_system_list *by_name = &scheduler->by_name;
    for (by_name->count--; position < by_name->count; position++) {
        by_name->items[position] = by_name->items[position + 1];
    }
    scheduler->is_resolved = false;
    scheduler->may_name_absent = true;
}

/* A new cycle must both enter and leave the new system. If no other names it, that takes both kinds
 * of constraint. So most systems are added without ordering all the others again. */
static bool may_close_cycle(const orr_scheduler *scheduler, const orr_system *system)
{
    return scheduler->may_name_absent || (system->before[0] != '\0' && system->after[0] != '\0');
}

static orr_status put_in(orr_heap *heap, orr_scheduler *scheduler, orr_system *system)
{
    orr_system_list *by_name = &scheduler->by_name;
    uint32_t position;
    if (orr_systems_find(by_name, system->name, strlen(system->name), &position)) {
        return ORR_FAIL(ORR_EXISTS, "a system is named %s already", system->name);
    }
    if (by_name->count == ORR_MAX_SYSTEMS) {
        return ORR_FAIL(ORR_LIMIT, "a database has at most %d systems", ORR_MAX_SYSTEMS);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, by_name, 1));
    ORR_TRY(ORR_VEC_EXTEND(heap, &scheduler->order, by_name->count + 1));
    scheduler->may_name_absent |= !orr_systems_have_named(by_name, system);
    scheduler->is_resolved = false;
    orr_system **place = by_name->items + position;
    memmove((void *)(place + 1), (void *)place,
            (by_name->count++ - position) * ORR_VEC_ITEM_SIZE(by_name));
    *place = system;
    const orr_status status =
        may_close_cycle(scheduler, system) ? resolve(scheduler, false) : ORR_OK;
    if (status != ORR_OK) {
        take_out(scheduler, position);
    }
    return status;
}

static orr_status add_system(orr_scheduler *scheduler, const orr_system_desc *desc,
                             orr_system *system)
{
    if (desc->chunk != NULL) {
        ORR_TRY(give_query(scheduler, desc, system));
    }
    ORR_TRY(lock_idle(scheduler));
    return unlock(scheduler, put_in(scheduler->heap, scheduler, system));
}

orr_status orr_scheduler_add(orr_scheduler *scheduler, const orr_system_desc *desc)
{
    orr_system_desc ours;
    ORR_TRY(ORR_SIZED_READ(orr_system_desc, &ours, desc));
    ours.before = ours.before != NULL ? ours.before : "";
    ours.after = ours.after != NULL ? ours.after : "";
    ORR_TRY(check_desc(&ours));
    orr_system *system = make_system(scheduler->heap, &ours);
    if (system == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_status status = add_system(scheduler, &ours, system);
    if (status != ORR_OK) {
        free_system(system);
    }
    return status;
}

orr_status orr_scheduler_remove(orr_scheduler *scheduler, const char *name)
{
    uint32_t position;
    ORR_TRY(lock_idle(scheduler));
    if (!orr_systems_find(&scheduler->by_name, name, strlen(name), &position)) {
        return unlock(scheduler,
                      ORR_FAIL(ORR_NOT_FOUND, "no system is named %.*s", ORR_MAX_NAME, name));
    }
    free_system(scheduler->by_name.items[position]);
    take_out(scheduler, position);
    return unlock(scheduler, ORR_OK);
}

static double slowest_run(const orr_system *system)
{
    return fmax(system->slowest_seconds[0], system->slowest_seconds[1]);
}

uint32_t orr_scheduler_read_times(orr_scheduler *scheduler, orr_system_times times[ORR_MAX_SYSTEMS])
{
    pthread_mutex_lock(&scheduler->mutex);
    const size_t count = scheduler->by_name.count;
    for (size_t at = 0; at < count; at++) {
        const orr_system *system = scheduler->by_name.items[at];
        times[at] = (orr_system_times){"", (double)system->runs, system->total_seconds,
                                       system->last_seconds, slowest_run(system)};
        memcpy(times[at].name, system->name, sizeof system->name);
    }
    pthread_mutex_unlock(&scheduler->mutex);
    return (uint32_t)count;
}

typedef struct description {
    orr_system_info info;
    char name[ORR_MAX_NAME + 1];
} description;

typedef ORR_VEC(description) description_list;

static void describe(const orr_system *system, description *copy)
{
    const char *kind = system->chunk != NULL ? "chunk" : system->serial ? "serial" : "sync";
    memcpy(copy->name, system->name, sizeof copy->name);
    copy->info =
        ORR_INIT(orr_system_info, .group = system->group, .name = copy->name, .kind = kind,
                 .stage = system->stage, .runs = system->runs, .last_seconds = system->last_seconds,
                 .total_seconds = system->total_seconds, .slowest_seconds = slowest_run(system));
}

/* With the mutex. While a frame runs, the order is resolved and stays so. */
static orr_status describe_all(orr_scheduler *scheduler, description_list *all)
{
    ORR_TRY(scheduler->is_resolved ? ORR_OK : resolve(scheduler, true));
    ORR_TRY(ORR_VEC_EXTEND(scheduler->heap, all, scheduler->order.count));
    for (size_t at = 0; at < all->count; at++) {
        describe(scheduler->order.items[at], &all->items[at]);
    }
    return ORR_OK;
}

/* The callback gets copies, so that it keeps no frame from starting. */
orr_status orr_scheduler_visit(orr_scheduler *scheduler, orr_system_info_fn *callback,
                               void *context)
{
    description_list all = {0};
    pthread_mutex_lock(&scheduler->mutex);
    ORR_TRY(unlock(scheduler, describe_all(scheduler, &all)));
    orr_callback_scope scope = {.heap = scheduler->heap,
                                .name = "the callback of orr_visit_systems()"};
    orr_callback_enter(&scope);
    for (size_t at = 0; at < all.count; at++) {
        callback(context, &all.items[at].info);
    }
    orr_callback_leave(&scope);
    ORR_VEC_FREE(&all);
    return ORR_OK;
}
