#include "txn/state/history.h"

void orr_history_init(orr_history *history, orr_heap *heap, uint64_t limit)
{
    limit = ORR_MIN(limit, ORR_MOST_UNDO_BYTES);
    history->heap = heap;
    history->most_bytes = limit - limit / 8 - limit / 16;
    orr_undo_log_init(&history->log, limit);
    orr_undo_index_init(&history->index, limit);
}

void orr_history_free(orr_history *history)
{
    orr_undo_lists_drop(&history->lists, UINT64_MAX);
    orr_undo_lists_release(&history->lists, SIZE_MAX);
    orr_undo_log_free(&history->log);
    orr_undo_index_free(&history->index);
}

/* Reading */

static orr_undo_search search_for(const orr_history *history, orr_entity entity, uint64_t sequence)
{
    return (orr_undo_search){&history->index, &history->log, entity, sequence};
}

const orr_undo *orr_history_newest(const orr_history *history, orr_entity entity, uint64_t sequence)
{
    const orr_undo_search search = search_for(history, entity, sequence);
    const uint64_t head = orr_undo_first_head(&search);
    return head != 0 ? orr_history_at(history, head) : NULL;
}

const orr_undo *orr_history_find(const orr_history *history, orr_entity entity,
                                 orr_component aspect, uint64_t sequence)
{
    const orr_undo_search search = search_for(history, entity, sequence);
    uint64_t oldest = UINT64_MAX;
    ORR_EACH_UNDO_HEAD (head, &search) {
        if (orr_history_at(history, head)->component == aspect) {
            const uint64_t own = orr_undo_oldest(&search, head);
            oldest = ORR_MIN(oldest, own);
        }
    }
    return oldest != UINT64_MAX ? orr_history_at(history, oldest) : NULL;
}

const orr_undo *orr_history_find_last(const orr_history *history, orr_entity entity,
                                      orr_component component, uint64_t sequence)
{
    const orr_undo_search search = search_for(history, entity, sequence);
    ORR_EACH_UNDO_HEAD (head, &search) {
        if (orr_history_at(history, head)->component == component) {
            return orr_history_at(history, head);
        }
    }
    return NULL;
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

/* The losing of a component has an entry of its own. So where there is none, the oldest and the
 * newest of an entity's tables tell whether it has gained one. */
bool orr_history_changed(const orr_history *history, orr_entity entity, orr_component aspect,
                         uint64_t sequence)
{
    const orr_undo_search search = search_for(history, entity, sequence);
    const orr_component component = aspect & ~(uint32_t)ORR_PRESENCE;
    ORR_EACH_UNDO_HEAD (head, &search) {
        const orr_undo *newest = orr_history_at(history, head);
        if (orr_undo_changes(newest, aspect)) {
            return true;
        }
        if (newest->component == ORR_STRUCTURE) {
            const orr_undo *oldest = orr_history_at(history, orr_undo_oldest(&search, head));
            const orr_table *before = ((const orr_undo_tables *)(oldest + 1))->before;
            const orr_table *after = ((const orr_undo_tables *)(newest + 1))->after;
            if (before == NULL ||
                orr_table_has(before, component) != orr_table_has(after, component)) {
                return true;
            }
        }
    }
    return false;
}

/* Dropping */

/* Releasing so many lists takes about as long as freeing one of the log's blocks. */
enum { LISTS_PER_BLOCK = 4096 };

/* `oldest` is NULL if no snapshot needs anything, and `sequence` is then the newest commit. */
static void drop_before(orr_history *history, const orr_snapshot *oldest, uint64_t sequence)
{
    orr_undo_log_drop(&history->log, oldest != NULL ? oldest->position : history->log.end);
    orr_undo_lists_drop(&history->lists, history->log.front);
    sequence = oldest != NULL ? oldest->sequence : sequence;
    history->complete_from = ORR_MAX(history->complete_from, sequence);
}

orr_spare *orr_history_trim(orr_history *history, uint64_t sequence, size_t most_blocks)
{
    drop_before(history, orr_snapshots_oldest_staying(&history->snapshots), sequence);
    orr_undo_lists_release(&history->lists, orr_array_size(most_blocks, LISTS_PER_BLOCK));
    orr_undo_index_shrink(history->heap, &history->index, &history->log);
    return orr_undo_log_take_spares(&history->log, most_blocks);
}

/* Logging */

typedef struct logger {
    orr_history *history;
    const orr_world *world;
    const orr_write_set *deferred;
    uint64_t sequence;
    uint64_t horizon; /* No snapshot is, or will be opened, between this and `sequence`. */
} logger;

static bool has_room(const orr_history *history, size_t size)
{
    return orr_undo_log_bytes(&history->log) + history->log.overhang +
               orr_undo_lists_bytes(&history->lists) + size <=
           history->most_bytes;
}

/* Before the memory is taken, so that the limit is never passed. */
static ORR_NOINLINE void make_room(const logger *log, size_t size)
{
    orr_history *history = log->history;
    orr_snapshots *snapshots = &history->snapshots;
    while (orr_snapshots_oldest_staying(snapshots) != NULL) {
        orr_snapshot *oldest = orr_snapshots_oldest(snapshots);
        drop_before(history, oldest, 0);
        history->draft = orr_history_from(history, history->draft);
        if (has_room(history, size)) {
            return;
        }
        orr_snapshots_expire(snapshots, oldest);
    }
    orr_history_retract(history);
}

/* `kept` is what the entry keeps in use beside itself. */
static orr_status append(const logger *log, orr_undo undo, const void *bytes, size_t size,
                         size_t kept)
{
    orr_history *history = log->history;
    const size_t whole = sizeof undo + ORR_ROUND_UP(size, 8u);
    if (ORR_UNLIKELY(!has_room(history, whole + kept)) && history->is_drafted) {
        make_room(log, whole + kept);
    }
    if (ORR_UNLIKELY(!history->is_drafted)) {
        return ORR_OK;
    }
    orr_undo *stored = orr_undo_log_add(history->heap, &history->log, whole);
    if (stored == NULL) {
        return ORR_NO_MEMORY;
    }
    undo.sequence = log->sequence;
    undo.size = whole & 0x7fff;
    *stored = undo;
    orr_copy_value(stored + 1, bytes, size);
    return ORR_OK;
}

static orr_status log_structure(const logger *log, orr_entity entity, orr_table *before,
                                orr_table *after)
{
    const orr_undo_tables tables = {before, after};
    return append(log, (orr_undo){.entity = entity}, &tables, sizeof tables, 0);
}

/* `next` replaces the value, or is NULL if that is dropped. */
static orr_status log_value(const logger *log, orr_entity entity, orr_component component,
                            const void *next)
{
    orr_history *history = log->history;
    const orr_record *record = log->world->components[component]->record;
    /* A snapshot uses only the oldest entry after it, so one since the horizon serves them all. */
    const orr_undo *serving =
        next != NULL ? orr_history_find_last(history, entity, component, log->horizon) : NULL;
    if (serving != NULL && record->item == NULL) {
        return ORR_OK;
    }
    const orr_undo undo = {
        .entity = entity, .component = component & ORR_MAX_COMPONENTS, .dropped = next == NULL};
    const void *value = orr_write_set_look_up(log->deferred, entity, component);
    value = value != NULL ? value : orr_world_value(log->world, entity, component);
    const void *items = record->item != NULL ? orr_list_at(value).items : NULL;
    /* A block costs nothing while the list goes on using it. The commit that leaves it to the
     * history counts it, with an entry even if none is needed. */
    const size_t kept = items != NULL && (next == NULL || orr_list_at(next).items != items)
                            ? orr_block_room(items)
                            : 0;
    if (serving != NULL && (kept == 0 || orr_list_at(serving + 1).items != items)) {
        return ORR_OK;
    }
    ORR_TRY(
        append(log, undo, value, record->size, items != NULL ? kept + sizeof(orr_undo_list) : 0));
    return history->is_drafted && items != NULL
               ? orr_undo_lists_add(history->heap, &history->lists,
                                    history->log.end - sizeof undo - record->size, items, kept)
               : ORR_OK;
}

static orr_status log_change(const logger *log, const orr_write_set *set, const orr_change *change)
{
    if (change->to != change->from) {
        ORR_TRY(log_structure(log, change->entity, change->from, change->to));
    }
    for (uint32_t at = 0; (set->effects & ORR_WRITES_ROWS) && at < change->from->component_count;
         at++) {
        if (orr_change_drops(set, change, change->from->components[at])) {
            ORR_TRY(log_value(log, change->entity, change->from->components[at], NULL));
        }
    }
    ORR_EACH_STAGED (staged, set, change) {
        if (!staged->added &&
            log->world->components[staged->component]->record->storage == ORR_VERSIONED) {
            ORR_TRY(log_value(log, change->entity, staged->component, staged + 1));
        }
    }
    return ORR_OK;
}

orr_status orr_history_log(orr_history *history, const orr_world *world,
                           const orr_write_set *deferred, uint64_t merged, const orr_write_set *set,
                           uint64_t sequence)
{
    const orr_snapshot *youngest = orr_snapshots_youngest_staying(&history->snapshots);
    history->draft = history->log.end;
    history->is_drafted = youngest != NULL;
    if (youngest == NULL) {
        return ORR_OK;
    }
    const logger log = {history, world, deferred, sequence, ORR_MAX(youngest->sequence, merged)};
    for (size_t at = 0; at < set->changes.count && history->is_drafted; at++) {
        ORR_TRY(log_change(&log, set, &set->changes.items[at]));
    }
    for (size_t group = 0; group < set->spawned.count; group++) {
        const orr_spawn_group *spawned = &set->spawned.items[group];
        for (size_t row = 0; row < spawned->count && history->is_drafted; row++) {
            ORR_TRY(log_structure(&log, orr_spawned_ids(spawned)[row], NULL, spawned->table));
        }
    }
    return history->log.end > history->draft
               ? orr_undo_index_reserve(history->heap, &history->index, &history->log)
               : ORR_OK;
}

void orr_history_publish(orr_history *history, const orr_write_set *set, uint64_t sequence)
{
    if (!history->is_drafted) {
        history->complete_from = sequence;
        return;
    }
    if (history->log.end > history->draft) {
        orr_undo_index_add(&history->index, &history->log, history->draft);
    }
    history->last_logged = sequence;
    if (set->effects & ORR_WRITES_ROWS) {
        history->last_structural = sequence;
    }
}

void orr_history_retract(orr_history *history)
{
    orr_undo_log_cut(&history->log, history->draft);
    orr_undo_lists_cut(&history->lists, history->draft);
    history->is_drafted = false;
}
