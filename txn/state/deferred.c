#include "txn/state/deferred.h"

bool orr_deferred_is_needed(const orr_deferred *deferred, const orr_write_set *set)
{
    if (set->effects & ORR_WRITES_ROWS) {
        /* It has waited for all iterations, so nothing has kept the last merge from happening. */
        ORR_ASSERT(orr_write_set_is_empty(&deferred->values));
        return false;
    }
    for (size_t at = 0; deferred->iterations > 0 && at < set->changes.count; at++) {
        ORR_EACH_STAGED (staged, set, &set->changes.items[at]) {
            if (deferred->readers[staged->component] > 0) {
                return true;
            }
        }
    }
    return !orr_write_set_is_empty(&deferred->values);
}

orr_status orr_deferred_reserve(orr_deferred *deferred, const orr_write_set *set)
{
    ORR_TRY(ORR_VEC_RESERVE(set->heap, &deferred->values.blocks,
                            set->effects & ORR_WRITES_LISTS ? set->blocks.count + 1 : 0));
    /* Each put asks for room of its own, beyond what those before it have used. */
    return orr_write_set_reserve(&deferred->values, set->changes.count + 1,
                                 set->values.count + sizeof(orr_staged));
}

orr_index_overlay *orr_deferred_overlay(const orr_deferred *deferred, const orr_index *index)
{
    for (size_t at = 0; at < deferred->overlays.count; at++) {
        if (deferred->overlays.items[at].index.shared == index) {
            return &deferred->overlays.items[at];
        }
    }
    return NULL;
}

static void drop_overlays(orr_deferred *deferred)
{
    while (deferred->overlays.count > 0) {
        orr_private_index_free(&deferred->overlays.items[--deferred->overlays.count].index);
    }
}

/* Most writes leave a component's keys alone, and its indexes then need no overlay. */
static void note_lagging_indexes(orr_deferred *deferred, const orr_world *world, orr_entity entity,
                                 const orr_staged *staged)
{
    ORR_EACH_INDEX (index, world->components[staged->component]) {
        if (index->follows == ORR_FOLLOWS_COMMITS &&
            index->kind->differs(index, staged + 1,
                                 orr_world_value(world, entity, staged->component))) {
            deferred->lagging[staged->component] |= orr_index_bit(index);
        }
    }
}

/* A new overlay takes all the deferred values, and an old one only those of the last commit. */
static orr_status update_overlay(orr_deferred *deferred, const orr_index *index,
                                 const orr_write_set *set)
{
    orr_heap *heap = deferred->values.heap;
    if (orr_deferred_overlay(deferred, index) == NULL) {
        ORR_TRY(
            ORR_VEC_APPEND(heap, &deferred->overlays, (orr_index_overlay){.index.shared = index}));
        set = &deferred->values;
    }
    orr_index_overlay *overlay = orr_deferred_overlay(deferred, index);
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        const orr_staged *staged = orr_change_staged(set, change, index->record->id);
        if (staged != NULL && orr_index_covers(index, change->from)) {
            ORR_TRY(orr_private_index_put(heap, &overlay->index, change->entity,
                                          (orr_entry_source){.value = staged + 1}));
        }
    }
    return ORR_OK;
}

static orr_status update_overlays(orr_deferred *deferred, const orr_world *world,
                                  const orr_write_set *set)
{
    ORR_BITSET_EACH (component, &deferred->components) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[component]) {
            const bool has_rows = index->rows != ORR_DISABLED_ROWS ||
                                  world->components[component]->disabled_tables > 0;
            if (has_rows && index->follows == ORR_FOLLOWS_COMMITS &&
                orr_deferred_outdates(deferred, index)) {
                ORR_TRY(update_overlay(deferred, index, set));
            }
        }
    }
    return ORR_OK;
}

void orr_deferred_add(orr_deferred *deferred, const orr_world *world, const orr_write_set *set)
{
    ORR_ASSERT(!(set->effects & ORR_WRITES_ROWS));
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        orr_entity_ref ref = {.entity = change->entity, .table = change->from};
        orr_write_set_find(&deferred->values, &ref);
        ORR_EACH_STAGED (staged, set, change) {
            const orr_record *record = world->components[staged->component]->record;
            const orr_status status =
                orr_write_set_put(&deferred->values, &ref, record, staged + 1);
            ORR_ASSERT(status == ORR_OK);
            note_lagging_indexes(deferred, world, change->entity, staged);
            orr_bitset_add(&deferred->components, staged->component);
        }
    }
    /* The commit stands. Without these overlays, each transaction does their job in its own. */
    if (update_overlays(deferred, world, set) != ORR_OK) {
        drop_overlays(deferred);
    }
}

bool orr_deferred_is_read(const orr_deferred *deferred)
{
    ORR_BITSET_EACH (component, &deferred->components) {
        if (deferred->readers[component] > 0) {
            return true;
        }
    }
    return false;
}

orr_status orr_deferred_merge(orr_deferred *deferred, orr_applier *applier, orr_state *state,
                              uint64_t sequence)
{
    if (orr_deferred_is_read(deferred)) {
        return ORR_OK;
    }
    ORR_TRY(orr_apply_reserve(applier, state, &deferred->values));
    orr_apply_publish(applier, state, &deferred->values);
    orr_write_set_clear(&deferred->values);
    drop_overlays(deferred);
    ORR_BITSET_EACH (component, &deferred->components) {
        deferred->lagging[component] = 0;
    }
    deferred->components = (orr_bitset){0};
    deferred->merged = sequence;
    return ORR_OK;
}

void orr_deferred_free(orr_deferred *deferred)
{
    drop_overlays(deferred);
    ORR_VEC_FREE(&deferred->overlays);
    orr_write_set_free(&deferred->values);
}
