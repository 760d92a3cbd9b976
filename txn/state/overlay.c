#include "txn/state/overlay.h"

#include "schema/value.h"
#include "txn/patch.h"

bool orr_overlay_is_needed(const orr_core *core, const orr_write_set *set)
{
    if (set->effects & ORR_WRITES_ROWS) {
        return false;
    }
    for (size_t at = 0; at < set->changes.count; at++) {
        ORR_EACH_STAGED (staged, set, &set->changes.items[at]) {
            if (core->readers[staged->component] > 0) {
                return true;
            }
        }
    }
    return !orr_write_set_is_empty(&core->overlay);
}

orr_status orr_overlay_reserve(orr_core *core, const orr_write_set *set)
{
    /* Each put asks for room of its own, beyond what those before it have used. */
    return orr_write_set_reserve(&core->overlay, set->changes.count + 1,
                                 set->values.count + sizeof(orr_staged));
}

/* Most writes leave a component's keys alone, and its indexes then need no patch. */
static void note_lagging_indexes(orr_core *core, orr_entity entity, const orr_record *record,
                                 const void *value)
{
    const void *indexed = orr_world_value(&core->state->world, entity, record->id);
    uint64_t *fields = &core->overlaid_fields[record->id];
    for (uint32_t at = 0; at < record->index_count; at++) {
        if (orr_field_differs(record->indexed[at], value, indexed)) {
            *fields |= orr_field_bit(record, record->indexed[at]);
        }
    }
    if (orr_field_differs(record->spatial, value, indexed) ||
        orr_field_differs(record->category, value, indexed)) {
        *fields |= orr_field_bit(record, record->spatial);
    }
}

static orr_status patch_changes(orr_heap *heap, orr_patch *patch, const orr_write_set *set)
{
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        const orr_staged *staged = orr_change_staged(set, change, patch->record->id);
        if (staged != NULL) {
            ORR_TRY(orr_patch_put(heap, patch, change->entity, staged + 1, NULL));
        }
    }
    return ORR_OK;
}

static orr_status patch_field(orr_core *core, const orr_record *record, const orr_field *field,
                              const orr_write_set *set)
{
    if (field == NULL || field->spatial == ORR_SPATIAL_STATIC ||
        !orr_core_index_lags(core, record, field)) {
        return ORR_OK;
    }
    orr_patch *patch = orr_patch_find(core->overlay_patches, field);
    if (patch != NULL) {
        return patch_changes(core->heap, patch, set);
    }
    patch = orr_patch_add(core, &core->overlay_patches, record, field);
    return patch != NULL ? patch_changes(core->heap, patch, &core->overlay) : ORR_NO_MEMORY;
}

static orr_status patch_lagging_indexes(orr_core *core, const orr_write_set *set)
{
    const orr_schema *schema = orr_world_schema(&core->state->world);
    ORR_BITSET_EACH (component, &core->overlaid) {
        const orr_record *record = schema->components[component];
        for (uint32_t at = 0; at < record->index_count; at++) {
            ORR_TRY(patch_field(core, record, record->indexed[at], set));
        }
        ORR_TRY(patch_field(core, record, record->spatial, set));
    }
    return ORR_OK;
}

void orr_overlay_publish(orr_core *core, const orr_write_set *set)
{
    const orr_schema *schema = orr_world_schema(&core->state->world);
    for (size_t at = 0; at < set->changes.count; at++) {
        const orr_change *change = &set->changes.items[at];
        orr_place place = {.entity = change->entity, .table = change->from};
        orr_write_set_find(&core->overlay, &place);
        ORR_EACH_STAGED (staged, set, change) {
            const orr_record *record = schema->components[staged->component];
            (void)orr_write_set_put(&core->overlay, &place, record, staged + 1);
            note_lagging_indexes(core, change->entity, record, staged + 1);
            orr_bitset_add(&core->overlaid, staged->component);
        }
    }
    /* The commit stands. Without these patches each transaction covers the overlay in its own. */
    if (patch_lagging_indexes(core, set) != ORR_OK) {
        orr_patches_free(&core->overlay_patches);
    }
}

orr_status orr_overlay_merge(orr_core *core)
{
    if (orr_write_set_is_empty(&core->overlay)) {
        return ORR_OK;
    }
    ORR_BITSET_EACH (component, &core->overlaid) {
        if (core->readers[component] > 0) {
            return ORR_OK;
        }
    }
    ORR_TRY(orr_apply_reserve(&core->applier, core->state, &core->overlay));
    orr_apply_publish(&core->applier, core->state, &core->overlay);
    orr_write_set_clear(&core->overlay);
    orr_patches_free(&core->overlay_patches);
    ORR_BITSET_EACH (component, &core->overlaid) {
        core->overlaid_fields[component] = 0;
    }
    core->overlaid = (orr_bitset){0};
    core->merged = core->sequence;
    return ORR_OK;
}
