#include "txn/state/savepoint.h"

void orr_savepoint_open(orr_write_set *set)
{
    orr_savepoint *point = &set->savepoint;
    ORR_ASSERT(!point->is_open);
    point->is_open = true;
    point->status = ORR_OK;
    point->changes = set->changes.count;
    point->values = set->values.count;
    point->groups = set->spawned.count;
    point->discarded_ids = set->discarded_ids.count;
    point->blocks = set->blocks.count;
    point->superseded.count = point->steps.count = point->saved.count = point->written.count = 0;
}

orr_status orr_savepoint_release(orr_write_set *set)
{
    ORR_ASSERT(set->savepoint.is_open);
    set->savepoint.is_open = false;
    for (orr_vec32 *places = &set->savepoint.superseded; places->count > 0;) {
        const void **block = &set->blocks.items[places->items[--places->count]];
        orr_block_release(*block);
        *block = NULL;
    }
    return set->savepoint.status == ORR_OK
               ? ORR_OK
               : ORR_FAIL(ORR_NO_MEMORY, "out of memory: could not keep a savepoint");
}

/* The last row filled the gap, and goes back to the end. */
static void restore_spawn(orr_write_set *set, orr_spawn_group *spawned, size_t row,
                          const uint8_t *saved)
{
    const size_t last = spawned->count++;
    for (uint32_t at = 0; at <= spawned->table->component_count; at++) {
        const uint32_t size = spawned->table->columns[at]->size;
        memmove(orr_spawned_cell(spawned, at, last), orr_spawned_cell(spawned, at, row), size);
        memcpy(orr_spawned_cell(spawned, at, row), saved, size);
        saved += size;
    }
    orr_write_set_map_spawn(set, spawned, last);
    orr_write_set_map_spawn(set, spawned, row);
}

static void drop_spawned(orr_write_set *set, orr_spawn_group *spawned, size_t count,
                         bool discards_ids)
{
    for (size_t row = spawned->count - count; row < spawned->count; row++) {
        const orr_entity entity = orr_spawned_ids(spawned)[row];
        orr_map_remove(&set->entities, entity);
        if (discards_ids) {
            ORR_VEC_PUSH(&set->discarded_ids, entity);
        }
    }
    spawned->count -= count;
    spawned->mapped = ORR_MIN(spawned->mapped, spawned->count);
}

static void take_step(orr_write_set *set, const orr_undo_step *step, bool discards_ids)
{
    orr_bytes *saved = &set->savepoint.saved;
    saved->count -= step->size;
    const uint8_t *bytes = step->size > 0 ? saved->items + saved->count : NULL;
    switch (step->kind) {
    case ORR_RESTORE_CHANGE:
        orr_copy_value(&set->changes.items[step->at], bytes, step->size);
        break;
    case ORR_RESTORE_VALUES:
        orr_copy_value(set->values.items + step->at, bytes, step->size);
        break;
    case ORR_RESTORE_SPAWN_VALUE:
        orr_copy_value(orr_spawned_cell(&set->spawned.items[step->group], step->column, step->at),
                       bytes, step->size);
        break;
    case ORR_RESTORE_SPAWN:
        restore_spawn(set, &set->spawned.items[step->group], step->at, saved->items + saved->count);
        break;
    default:
        drop_spawned(set, &set->spawned.items[step->group], step->at,
                     discards_ids && step->kind == ORR_DROP_SPAWNS);
    }
}

orr_status orr_savepoint_roll_back(orr_write_set *set, bool discards_ids)
{
    orr_savepoint *point = &set->savepoint;
    const size_t written = point->written.count;
    point->superseded.count = 0;
    ORR_TRY(orr_savepoint_release(set));
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, 2 * point->steps.count));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->discarded_ids, discards_ids ? written : 0));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->touched, set->keeps_touched ? written : 0));

    /* A spawn that was destroyed again comes back to life here, before its own step drops it. */
    set->discarded_ids.count = point->discarded_ids;
    while (point->steps.count > 0) {
        take_step(set, &point->steps.items[--point->steps.count], discards_ids);
    }
    ORR_ASSERT(point->saved.count == 0);
    while (set->changes.count > point->changes) {
        orr_map_remove(&set->entities, set->changes.items[--set->changes.count].entity);
    }
    while (set->spawned.count > point->groups) {
        orr_map_remove(&set->groups, set->spawned.items[--set->spawned.count].table->id);
    }
    set->values.count = point->values;
    orr_write_set_cut_blocks(set, point->blocks);
    set->last_group = 0;
    set->unmapped = set->spawned.count > 0 ? set->unmapped : 0;
    for (size_t at = 0; set->keeps_touched && at < written; at++) {
        ORR_VEC_PUSH(&set->touched, point->written.items[at].entity);
    }
    return ORR_OK;
}
