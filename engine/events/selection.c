#include "engine/events/selection.h"

bool orr_selection_takes_all(const orr_selection *selection, const orr_comparison *comparison)
{
    return comparison->displaced.count == 0 &&
           orr_bitset_contains(&selection->components, &comparison->shadow->components);
}

/* These four have room for what they add. */

static void tell(orr_diff *diff, orr_entity entity, uint32_t kind)
{
    ORR_VEC_PUSH(&diff->events, (orr_change_event){.entity = entity, .kind = kind});
}

static void tell_values(const orr_selection *selection, const orr_diff *source, size_t first,
                        size_t end, orr_diff *diff)
{
    orr_change_event *out = diff->events.items;
    size_t count = diff->events.count;
    for (size_t at = first; at < end; at++) {
        out[count] = source->events.items[at];
        count += orr_bitset_has(&selection->components, out[count].component);
    }
    diff->events.count = count;
}

static void tell_destroy(const orr_selection *selection, const orr_displaced *one, orr_diff *diff)
{
    if (one->to == NULL &&
        (selection->has_every_entity ||
         orr_bitset_intersects(&one->from->table->set, &selection->components))) {
        tell(diff, one->entity, ORR_CHANGE_DESTROY);
    }
}

/* `from` is NULL for a new entity. */
static void tell_arrival(orr_entity entity, const orr_table *from, const orr_table *to,
                         orr_diff *diff)
{
    if (from == NULL) {
        tell(diff, entity, ORR_CHANGE_SPAWN);
    }
    if ((from != NULL && from->disabled != 0) != (to->disabled != 0)) {
        tell(diff, entity, to->disabled != 0 ? ORR_CHANGE_DISABLE : ORR_CHANGE_ENABLE);
    }
}

orr_status orr_select_changes(const orr_selection *selection, const orr_comparison *comparison,
                              orr_diff *diff)
{
    const size_t count = comparison->displaced.count;
    orr_diff *source = comparison->diff;
    ORR_TRY(ORR_VEC_RESERVE(comparison->shadow->world->heap, &diff->events,
                            source->events.count + 2 * count));
    diff->source = orr_diff_retain(source);
    diff->tick = source->tick;
    tell_values(selection, source, 0, comparison->removals, diff);
    for (size_t at = 0; at < count; at++) {
        tell_destroy(selection, &comparison->displaced.items[at], diff);
    }
    for (size_t at = 0; selection->has_every_entity && at < count; at++) {
        const orr_displaced *one = &comparison->displaced.items[at];
        if (one->to != NULL) {
            tell_arrival(one->entity, one->from != NULL ? one->from->table : NULL, one->to, diff);
        }
    }
    tell_values(selection, source, comparison->removals, source->events.count, diff);
    return ORR_OK;
}

static orr_status tell_spawns(orr_heap *heap, const orr_shadow_table *table, orr_diff *diff)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &diff->events, 2 * table->count));
    for (size_t position = 0; position < table->count; position++) {
        tell_arrival(table->ids[position], NULL, table->table, diff);
    }
    return ORR_OK;
}

static orr_status tell_adds(orr_heap *heap, const orr_selection *selection,
                            const orr_shadow_table *table, orr_diff *diff)
{
    for (uint32_t at = 0; at < table->column_count; at++) {
        const orr_shadow_column *column = &table->columns[at];
        const orr_component id = column->component->record->id;
        const size_t count = orr_bitset_has(&selection->components, id) ? table->count : 0;
        ORR_TRY(ORR_VEC_RESERVE(heap, &diff->events, count));
        for (size_t position = 0; position < count; position++) {
            ORR_VEC_PUSH(&diff->events,
                         (orr_change_event){table->ids[position], id, ORR_CHANGE_ADD, NULL,
                                            orr_shadow_value(column, position)});
        }
    }
    return ORR_OK;
}

orr_status orr_select_everything(const orr_selection *selection, const orr_shadow *shadow,
                                 orr_diff *diff)
{
    const orr_world *world = shadow->world;
    /* In the world's order, since the ids of tables depend on which thread first asked for each. */
    for (size_t at = 0; selection->has_every_entity && at < shadow->tables_seen; at++) {
        ORR_TRY(tell_spawns(world->heap, orr_shadow_of(shadow, world->tables.items[at]), diff));
    }
    for (size_t at = 0; at < shadow->tables_seen; at++) {
        const orr_shadow_table *table = orr_shadow_of(shadow, world->tables.items[at]);
        ORR_TRY(table != NULL ? tell_adds(world->heap, selection, table, diff) : ORR_OK);
    }
    return orr_diff_seal(world->heap, diff, orr_world_schema(world), 0);
}
