#include "txn/state/conflict.h"

#include <inttypes.h>

static orr_status fail_changed(const orr_versions *versions, orr_entity entity,
                               orr_component aspect)
{
    const orr_world *world = &versions->state->world;
    if (orr_world_find(world, entity) == ORR_NO_LOCATION) {
        return ORR_FAIL(ORR_CONFLICT, "another transaction destroyed entity %" PRIu64, entity);
    }
    return ORR_FAIL(
        ORR_CONFLICT, "another transaction changed the %s of entity %" PRIu64 " first",
        aspect == ORR_STRUCTURE ? "components" : world->components[aspect]->record->name, entity);
}

orr_status orr_check_unchanged(const orr_versions *versions, const orr_snapshot *seen,
                               orr_entity entity, uint32_t aspect)
{
    if (seen->too_old) {
        return orr_fail_too_old();
    }
    return orr_history_changed(&versions->history, entity, aspect, seen->sequence)
               ? fail_changed(versions, entity, aspect & ~(uint32_t)ORR_PRESENCE)
               : ORR_OK;
}

orr_status orr_check_discardable(const orr_versions *versions, const orr_snapshot *seen,
                                 orr_entity entity)
{
    if (seen->too_old) {
        return orr_fail_too_old();
    }
    const orr_undo *undo = orr_history_newest(&versions->history, entity, seen->sequence);
    return undo != NULL ? fail_changed(versions, entity, undo->component) : ORR_OK;
}

static orr_status note_parent(const orr_versions *versions, orr_map *newest,
                              const orr_entity *parent, uint64_t sequence)
{
    return parent != NULL ? orr_map_set(versions->history.heap, newest, *parent, sequence) : ORR_OK;
}

static orr_status find_child_list_changes(const orr_versions *versions,
                                          orr_child_list_changes *changes)
{
    const orr_history *history = &versions->history;
    for (uint64_t at = orr_history_from(history, changes->oldest); at < orr_history_end(history);
         at += orr_history_at(history, at)->size) {
        const orr_undo *undo = orr_history_at(history, at);
        if (orr_undo_changes(undo, ORR_PARENT)) {
            const void *before = undo->component == ORR_PARENT ? undo + 1 : NULL;
            const void *now = orr_world_value(&versions->state->world, undo->entity, ORR_PARENT);
            ORR_TRY(note_parent(versions, &changes->newest, before, undo->sequence));
            ORR_TRY(note_parent(versions, &changes->newest, now, undo->sequence));
        }
    }
    changes->is_built = true;
    return ORR_OK;
}

orr_status orr_check_children(const orr_versions *versions, const orr_snapshot *seen,
                              orr_child_list_changes *changes, orr_entity parent)
{
    if (versions->history.last_structural <= seen->sequence) {
        return ORR_OK;
    }
    ORR_TRY(changes->is_built ? ORR_OK : find_child_list_changes(versions, changes));
    const uint64_t *sequence = orr_map_find(&changes->newest, parent);
    if (sequence != NULL && *sequence > seen->sequence) {
        return ORR_FAIL(ORR_CONFLICT, "another transaction changed the children of entity %" PRIu64,
                        parent);
    }
    return ORR_OK;
}
