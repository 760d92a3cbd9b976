#include "txn/state/history.h"

/* Positions start above 0, which ends a chain. */
enum { FIRST_POSITION = 8, KEPT_BYTES = 1 << 20 };

void orr_history_init(orr_history *history, orr_heap *heap, uint64_t limit)
{
    *history = (orr_history){
        .heap = heap, .limit = limit, .base = FIRST_POSITION, .front = FIRST_POSITION};
}

void orr_history_free(orr_history *history)
{
    ORR_VEC_FREE(&history->log);
    orr_map_free(&history->newest);
}

void orr_history_open(orr_history *history, orr_snapshot *snapshot, uint64_t sequence)
{
    *snapshot = (orr_snapshot){
        .sequence = sequence,
        .position = sequence < history->last_logged ? history->front : orr_history_end(history),
        .older = history->youngest,
        .too_old = sequence < history->complete_from};
    history->snapshot_count++;
    if (snapshot->too_old) {
        return;
    }
    while (snapshot->older != NULL && snapshot->older->sequence > sequence) {
        snapshot->newer = snapshot->older;
        snapshot->older = snapshot->older->older;
    }
    *(snapshot->older != NULL ? &snapshot->older->newer : &history->oldest) = snapshot;
    *(snapshot->newer != NULL ? &snapshot->newer->older : &history->youngest) = snapshot;
}

static void unlink_snapshot(orr_history *history, const orr_snapshot *snapshot)
{
    *(snapshot->older != NULL ? &snapshot->older->newer : &history->oldest) = snapshot->newer;
    *(snapshot->newer != NULL ? &snapshot->newer->older : &history->youngest) = snapshot->older;
}

void orr_history_close(orr_history *history, orr_snapshot *snapshot)
{
    ORR_ASSERT(history->snapshot_count > 0);
    history->snapshot_count--;
    if (!snapshot->too_old) {
        unlink_snapshot(history, snapshot);
    }
}

/* The entry at `position`, if it is still there and is of a commit after `sequence`. */
static const orr_undo *undo_after(const orr_history *history, uint64_t position, uint64_t sequence)
{
    const orr_undo *undo = position >= history->front ? orr_history_at(history, position) : NULL;
    return undo != NULL && undo->sequence > sequence ? undo : NULL;
}

const orr_undo *orr_history_newest(const orr_history *history, orr_entity entity, uint64_t sequence)
{
    const uint64_t *position = orr_map_find(&history->newest, entity);
    return position != NULL ? undo_after(history, *position, sequence) : NULL;
}

const orr_undo *orr_history_find(const orr_history *history, orr_entity entity,
                                 orr_component aspect, uint64_t sequence)
{
    const orr_undo *oldest = NULL;
    for (const orr_undo *undo = orr_history_newest(history, entity, sequence); undo != NULL;
         undo = undo_after(history, undo->older, sequence)) {
        oldest = undo->component == aspect ? undo : oldest;
    }
    return oldest;
}

const orr_undo *orr_history_find_last(const orr_history *history, orr_entity entity,
                                      orr_component component, uint64_t sequence)
{
    const orr_undo *undo = orr_history_newest(history, entity, sequence);
    while (undo != NULL && undo->component != component) {
        undo = undo_after(history, undo->older, sequence);
    }
    return undo;
}

bool orr_undo_changes(const orr_undo *undo, orr_component aspect)
{
    const orr_undo_tables *tables = (const orr_undo_tables *)(undo + 1);
    const orr_component component = aspect & ~(uint32_t)ORR_PRESENCE;
    if (undo->component != ORR_STRUCTURE) {
        return undo->component == component && (aspect == component || undo->dropped);
    }
    return aspect == ORR_STRUCTURE || tables->before == NULL || tables->after == NULL ||
           orr_table_has(tables->before, component) != orr_table_has(tables->after, component);
}

bool orr_history_changed(const orr_history *history, orr_entity entity, orr_component aspect,
                         uint64_t sequence)
{
    for (const orr_undo *undo = orr_history_newest(history, entity, sequence); undo != NULL;
         undo = undo_after(history, undo->older, sequence)) {
        if (orr_undo_changes(undo, aspect)) {
            return true;
        }
    }
    return false;
}

typedef struct logger {
    orr_history *history;
    const orr_world *world;
    const orr_write_set *deferred;
    uint64_t sequence;
    uint64_t horizon; /* No snapshot is, or will be opened, between this and `sequence`. */
} logger;

static orr_status append(const logger *log, orr_undo undo, const void *bytes, size_t size)
{
    orr_history *history = log->history;
    undo.sequence = log->sequence;
    undo.size = (uint32_t)(sizeof undo + ORR_ROUND_UP(size, 8u));
    ORR_TRY(ORR_VEC_RESERVE(history->heap, &history->log, undo.size));
    ORR_TRY(orr_map_reserve(history->heap, &history->newest, 1));
    uint64_t *newest = orr_map_put(&history->newest, undo.entity);
    undo.older = *newest;
    *newest = orr_history_end(history);
    orr_undo *stored = (orr_undo *)(history->log.items + history->log.count);
    *stored = undo;
    orr_copy_value(stored + 1, bytes, size);
    history->log.count += undo.size;
    return ORR_OK;
}

static orr_status log_structure(const logger *log, orr_entity entity, orr_table *before,
                                orr_table *after)
{
    const orr_undo_tables tables = {before, after};
    return append(log, (orr_undo){.entity = entity}, &tables, sizeof tables);
}

static orr_status log_value(const logger *log, orr_entity entity, orr_component component,
                            bool dropped)
{
    /* A snapshot uses only the oldest entry after it, so one since the horizon serves them all. */
    if (!dropped && orr_history_find_last(log->history, entity, component, log->horizon) != NULL) {
        return ORR_OK;
    }
    const void *value = orr_write_set_look_up(log->deferred, entity, component);
    return append(
        log, (orr_undo){.entity = entity, .component = (uint16_t)component, .dropped = dropped},
        value != NULL ? value : orr_world_value(log->world, entity, component),
        log->world->components[component]->values.size);
}

static orr_status log_change(const logger *log, const orr_write_set *set, const orr_change *change)
{
    if (change->to != change->from) {
        ORR_TRY(log_structure(log, change->entity, change->from, change->to));
    }
    for (uint32_t at = 0; (set->effects & ORR_WRITES_ROWS) && at < change->from->component_count;
         at++) {
        if (orr_change_drops(set, change, change->from->components[at])) {
            ORR_TRY(log_value(log, change->entity, change->from->components[at], true));
        }
    }
    ORR_EACH_STAGED (staged, set, change) {
        if (!staged->added &&
            log->world->components[staged->component]->record->storage == ORR_VERSIONED) {
            ORR_TRY(log_value(log, change->entity, staged->component, false));
        }
    }
    return ORR_OK;
}

orr_status orr_history_log(orr_history *history, const orr_world *world,
                           const orr_write_set *deferred, uint64_t merged, const orr_write_set *set,
                           uint64_t sequence)
{
    const orr_snapshot *youngest = history->youngest;
    while (youngest != NULL && youngest->leaving) {
        youngest = youngest->older;
    }
    if (youngest == NULL) {
        return ORR_OK;
    }
    const logger log = {history, world, deferred, sequence, ORR_MAX(youngest->sequence, merged)};
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_TRY(log_change(&log, set, &set->changes.items[at]));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        for (size_t row = 0; row < spawned->count; row++) {
            ORR_TRY(log_structure(&log, orr_spawned_ids(spawned)[row], NULL, spawned->table));
        }
    }
    history->last_logged = sequence;
    if (set->effects & ORR_WRITES_ROWS) {
        history->last_structural = sequence;
    }
    return ORR_OK;
}

void orr_history_retract(orr_history *history, uint64_t position)
{
    for (uint64_t at = position; at < orr_history_end(history);) {
        const orr_undo *undo = orr_history_at(history, at);
        if (undo->older < history->front) {
            orr_map_remove(&history->newest, undo->entity);
        } else if (undo->older < position) {
            *orr_map_put(&history->newest, undo->entity) = undo->older;
        }
        at += undo->size;
    }
    history->log.count = position - history->base;
}

bool orr_history_can_trim(const orr_history *history)
{
    return orr_history_bytes(history) > 0 &&
           (history->oldest == NULL ||
            orr_history_at(history, history->front)->sequence <= history->oldest->sequence);
}

static void drop_unneeded(orr_history *history)
{
    while (orr_history_can_trim(history)) {
        const orr_undo *undo = orr_history_at(history, history->front);
        if (*orr_map_find(&history->newest, undo->entity) == history->front) {
            orr_map_remove(&history->newest, undo->entity);
        }
        history->front += undo->size;
    }
}

void orr_history_trim(orr_history *history, uint64_t sequence)
{
    drop_unneeded(history);
    while (orr_history_bytes(history) > history->limit) {
        ORR_ASSERT(history->oldest != NULL); /* With no snapshot, nothing is kept. */
        history->oldest->too_old = true;
        unlink_snapshot(history, history->oldest);
        drop_unneeded(history);
    }
    history->complete_from = history->oldest != NULL ? history->oldest->sequence : sequence;
    const size_t kept = orr_history_bytes(history);
    if (kept < history->front - history->base) {
        memmove(history->log.items, orr_history_at(history, history->front), kept);
        history->log.count = kept;
        history->base = history->front;
        if (kept == 0 && history->log.capacity > KEPT_BYTES) {
            orr_history_free(history);
        }
    }
}
