#include "engine/tick/schedule.h"

#include "base/sized.h"
#include "engine/database.h"

_Static_assert(ORR_MAX_SYSTEMS <= ORR_BITSET_END, "a bitset holds any set of systems");

#define SEPARATORS " ,"

/* Room for every other system's name. */
enum { MAX_CONSTRAINT_BYTES = ORR_MAX_SYSTEMS * (ORR_MAX_NAME + 2) };

void orr_scheduler_init(orr_scheduler *scheduler)
{
    pthread_mutex_init(&scheduler->mutex, NULL);
}

static void free_system(orr_system *system)
{
    for (uint32_t at = 0; at < system->batch_count; at++) {
        orr_batch_give_back(&system->query->db->batches, system->batches[at]);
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
    ORR_VEC_FREE(&scheduler->chunks);
    ORR_VEC_FREE(&scheduler->tasks);
    pthread_mutex_destroy(&scheduler->mutex);
}

/* Where the system named by `length` bytes is, or would be. */
static bool find_system(const orr_system_list *by_name, const char *name, size_t length,
                        uint32_t *position)
{
    uint32_t low = 0;
    for (uint32_t high = (uint32_t)by_name->count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (strncmp(by_name->items[middle]->name, name, length) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *position = low;
    return low < by_name->count && strlen(by_name->items[low]->name) == length &&
           memcmp(by_name->items[low]->name, name, length) == 0;
}

/* Until a frame needs the order, a constraint may name a system that is not there yet. */
static orr_status add_edges(const orr_system_list *by_name, uint32_t own, bool is_before,
                            bool is_final)
{
    const orr_system *system = by_name->items[own];
    const char *names = is_before ? system->before : system->after;
    for (size_t length; *(names += strspn(names, SEPARATORS)) != '\0'; names += length) {
        uint32_t other;
        length = strcspn(names, SEPARATORS);
        if (find_system(by_name, names, length, &other) &&
            by_name->items[other]->group == system->group) {
            orr_bitset_add(&by_name->items[is_before ? own : other]->successors,
                           is_before ? other : own);
        } else if (is_final) {
            return ORR_FAIL(ORR_NOT_FOUND, "%s is to run %s %.*s, but its group has no such system",
                            system->name, is_before ? "before" : "after",
                            (int)ORR_MIN(length, ORR_MAX_NAME), names);
        }
    }
    return ORR_OK;
}

static uint32_t unsorted_predecessor(const orr_system_list *by_name, uint32_t position)
{
    uint32_t before = 0;
    while (by_name->items[before]->waiting_for == 0 ||
           !orr_bitset_has(&by_name->items[before]->successors, position)) {
        before++;
    }
    return before;
}

/* Each system that the sort left has a predecessor that it left, so going back ends in a cycle. */
static orr_status name_cycle(const orr_system_list *by_name)
{
    orr_bitset passed = {0};
    uint32_t start = 0;
    while (by_name->items[start]->waiting_for == 0) {
        start++;
    }
    for (; !orr_bitset_has(&passed, start); start = unsorted_predecessor(by_name, start)) {
        orr_bitset_add(&passed, start);
    }
    orr_set_message("the systems' constraints form a cycle: %s", by_name->items[start]->name);
    uint32_t at = start;
    do {
        at = unsorted_predecessor(by_name, at);
        orr_set_message("%s after %s", orr_error_message(), by_name->items[at]->name);
    } while (at != start);
    return ORR_CYCLE;
}

typedef struct stage_builder {
    uint32_t number;
    bool is_open; /* It has only chunk systems so far, and at least one. */
    orr_access access;
    orr_bitset successors;
} stage_builder;

static void assign_stage(stage_builder *stage, orr_system *system, uint32_t position)
{
    if (!stage->is_open || system->query == NULL || orr_bitset_has(&stage->successors, position) ||
        orr_access_conflicts(&stage->access, &system->query->access)) {
        *stage = (stage_builder){.number = stage->number + 1, .is_open = system->query != NULL};
    }
    system->stage = stage->number - 1;
    if (system->query != NULL) {
        orr_access_add(&stage->access, &system->query->access);
        orr_bitset_add_all(&stage->successors, &system->successors);
    }
}

static void sort_group(orr_scheduler *scheduler, uint32_t group)
{
    orr_system **systems = scheduler->by_name.items;
    stage_builder stage = {0};
    orr_bitset ready = {0};
    for (uint32_t at = 0; at < scheduler->by_name.count; at++) {
        if (systems[at]->group == group && systems[at]->waiting_for == 0) {
            orr_bitset_add(&ready, at);
        }
    }
    for (uint32_t next; (next = orr_bitset_next(&ready, 0)) != ORR_BITSET_END;) {
        orr_bitset_remove(&ready, next);
        ORR_VEC_PUSH(&scheduler->order, systems[next]);
        assign_stage(&stage, systems[next], next);
        ORR_BITSET_EACH (successor, &systems[next]->successors) {
            if (--systems[successor]->waiting_for == 0) {
                orr_bitset_add(&ready, successor);
            }
        }
    }
}

static orr_status resolve(orr_scheduler *scheduler, bool is_final)
{
    const orr_system_list *by_name = &scheduler->by_name;
    scheduler->is_resolved = false;
    for (uint32_t at = 0; at < by_name->count; at++) {
        by_name->items[at]->successors = (orr_bitset){0};
        by_name->items[at]->waiting_for = 0;
    }
    for (uint32_t at = 0; at < by_name->count; at++) {
        ORR_TRY(add_edges(by_name, at, true, is_final));
        ORR_TRY(add_edges(by_name, at, false, is_final));
    }
    for (uint32_t at = 0; at < by_name->count; at++) {
        ORR_BITSET_EACH (successor, &by_name->items[at]->successors) {
            by_name->items[successor]->waiting_for++;
        }
    }
    scheduler->order.count = 0;
    sort_group(scheduler, ORR_GROUP_FIXED);
    sort_group(scheduler, ORR_GROUP_FRAME);
    if (scheduler->order.count < by_name->count) {
        return name_cycle(by_name);
    }
    scheduler->is_resolved = is_final;
    return ORR_OK;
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
    if (length == 0 || length > ORR_MAX_NAME || strcspn(desc->name, SEPARATORS) < length) {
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
    return orr_check_reserved(desc->reserved, desc->name);
}

static orr_status give_query(orr_db *db, const orr_system_desc *desc, orr_system *system)
{
    const orr_query_desc query = ORR_INIT(orr_query_desc, .archetype = desc->archetype,
                                          .terms = desc->terms, .term_count = desc->term_count);
    ORR_TRY(orr_query_make(db, &query, &system->query));
    system->batches = ORR_NEW_ARRAY(&db->heap, orr_batch *, db->options.workers);
    if (system->batches == NULL) {
        return ORR_NO_MEMORY;
    }
    for (; system->batch_count < db->options.workers; system->batch_count++) {
        system->batches[system->batch_count] = orr_batch_take(&db->heap, &db->batches);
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
}

static orr_status put_in(orr_heap *heap, orr_scheduler *scheduler, orr_system *system)
{
    orr_system_list *by_name = &scheduler->by_name;
    uint32_t position;
    if (find_system(by_name, system->name, strlen(system->name), &position)) {
        return ORR_FAIL(ORR_EXISTS, "a system is named %s already", system->name);
    }
    if (by_name->count == ORR_MAX_SYSTEMS) {
        return ORR_FAIL(ORR_LIMIT, "a database has at most %d systems", ORR_MAX_SYSTEMS);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, by_name, 1));
    ORR_TRY(ORR_VEC_EXTEND(heap, &scheduler->order, by_name->count + 1));
    for (size_t at = by_name->count++; at > position; at--) {
        by_name->items[at] = by_name->items[at - 1];
    }
    by_name->items[position] = system;
    const orr_status status = resolve(scheduler, false);
    if (status != ORR_OK) {
        take_out(scheduler, position);
    }
    return status;
}

static orr_status add_system(orr_db *db, const orr_system_desc *desc, orr_system *system)
{
    if (desc->chunk != NULL) {
        ORR_TRY(give_query(db, desc, system));
    }
    ORR_TRY(lock_idle(&db->scheduler));
    return unlock(&db->scheduler, put_in(&db->heap, &db->scheduler, system));
}

orr_status orr_system_add(orr_db *db, const orr_system_desc *desc)
{
    orr_system_desc ours;
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(desc);
    ORR_TRY(ORR_SIZED_READ(orr_system_desc, &ours, desc));
    ours.before = ours.before != NULL ? ours.before : "";
    ours.after = ours.after != NULL ? ours.after : "";
    ORR_TRY(check_desc(&ours));
    orr_system *system = make_system(&db->heap, &ours);
    if (system == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_status status = add_system(db, &ours, system);
    if (status != ORR_OK) {
        free_system(system);
    }
    return status;
}

orr_status orr_system_remove(orr_db *db, const char *name)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(name);
    orr_scheduler *scheduler = &db->scheduler;
    uint32_t position;
    ORR_TRY(lock_idle(scheduler));
    if (!find_system(&scheduler->by_name, name, strlen(name), &position)) {
        return unlock(scheduler,
                      ORR_FAIL(ORR_NOT_FOUND, "no system is named %.*s", ORR_MAX_NAME, name));
    }
    free_system(scheduler->by_name.items[position]);
    take_out(scheduler, position);
    return unlock(scheduler, ORR_OK);
}

orr_status orr_visit_systems(orr_db *db, orr_system_info_fn *callback, void *context)
{
    ORR_REQUIRE_DB(db);
    ORR_REQUIRE(callback);
    orr_scheduler *scheduler = &db->scheduler;
    ORR_TRY(lock_idle(scheduler));
    const orr_status status = scheduler->is_resolved ? ORR_OK : resolve(scheduler, true);
    orr_callback_scope scope = {.heap = &db->heap, .name = "the callback of orr_visit_systems()"};
    orr_callback_enter(&scope);
    for (size_t at = 0; status == ORR_OK && at < scheduler->order.count; at++) {
        const orr_system *system = scheduler->order.items[at];
        const char *kind = system->chunk != NULL ? "chunk" : system->serial ? "serial" : "sync";
        callback(context, &ORR_INIT(orr_system_info, .group = system->group, .name = system->name,
                                    .kind = kind, .stage = system->stage, .runs = system->runs,
                                    .last_seconds = system->last_seconds,
                                    .total_seconds = system->total_seconds));
    }
    orr_callback_leave(&scope);
    return unlock(scheduler, status);
}
