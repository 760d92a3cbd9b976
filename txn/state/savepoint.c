#include "txn/state/savepoint.h"

void orr_savepoint_open(orr_write_set *set)
{
    orr_savepoint *point = &set->savepoint;
    point->is_open = true;
    point->status = ORR_OK;
    point->changes = set->changes.count;
    point->values = set->values.count;
    point->groups = set->births.count;
    point->burnt = set->burnt.count;
    point->steps.count = point->saved.count = point->written.count = 0;
}

orr_status orr_savepoint_release(orr_write_set *set)
{
    set->savepoint.is_open = false;
    return set->savepoint.status == ORR_OK
               ? ORR_OK
               : ORR_FAIL(ORR_NO_MEMORY, "out of memory: could not keep a savepoint");
}

/* The last row filled the gap, and goes back to the end. */
static void restore_birth(orr_write_set *set, orr_births *births, size_t row, const uint8_t *saved)
{
    const size_t last = births->count++;
    for (uint32_t at = 0; at <= births->table->component_count; at++) {
        const uint32_t size = births->table->columns[at]->size;
        memmove(orr_births_cell(births, at, last), orr_births_cell(births, at, row), size);
        memcpy(orr_births_cell(births, at, row), saved, size);
        saved += size;
    }
    orr_write_set_map_birth(set, births, last);
    orr_write_set_map_birth(set, births, row);
}

static void drop_births(orr_write_set *set, orr_births *births, size_t count, bool burns_ids)
{
    for (size_t row = births->count - count; row < births->count; row++) {
        const orr_entity entity = orr_births_ids(births)[row];
        orr_map_remove(&set->entities, entity);
        if (burns_ids) {
            ORR_VEC_PUSH(&set->burnt, entity);
        }
    }
    births->count -= count;
    births->mapped = ORR_MIN(births->mapped, births->count);
}

static void take_step(orr_write_set *set, const orr_undo_step *step, bool burns_ids)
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
    case ORR_RESTORE_BIRTH_VALUE:
        orr_copy_value(orr_births_cell(&set->births.items[step->group], step->column, step->at),
                       bytes, step->size);
        break;
    case ORR_RESTORE_BIRTH:
        restore_birth(set, &set->births.items[step->group], step->at, saved->items + saved->count);
        break;
    default:
        drop_births(set, &set->births.items[step->group], step->at,
                    burns_ids && step->kind == ORR_DROP_SPAWNS);
    }
}

orr_status orr_savepoint_roll_back(orr_write_set *set, bool burns_ids)
{
    orr_savepoint *point = &set->savepoint;
    const size_t written = point->written.count;
    ORR_TRY(orr_savepoint_release(set));
    ORR_TRY(orr_map_reserve(set->heap, &set->entities, 2 * point->steps.count));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->burnt, burns_ids ? written : 0));
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &set->touched, set->keeps_touched ? written : 0));

    /* A spawn that was destroyed again comes back to life here, before its own step drops it. */
    set->burnt.count = point->burnt;
    while (point->steps.count > 0) {
        take_step(set, &point->steps.items[--point->steps.count], burns_ids);
    }
    while (set->changes.count > point->changes) {
        orr_map_remove(&set->entities, set->changes.items[--set->changes.count].entity);
    }
    while (set->births.count > point->groups) {
        orr_map_remove(&set->groups, set->births.items[--set->births.count].table->id);
    }
    set->values.count = point->values;
    set->last_group = 0;
    set->has_unmapped &= set->births.count > 0;
    for (size_t at = 0; set->keeps_touched && at < written; at++) {
        ORR_VEC_PUSH(&set->touched, point->written.items[at].entity);
    }
    return ORR_OK;
}
