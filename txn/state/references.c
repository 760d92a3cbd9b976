#include "txn/state/references.h"

#include "storage/rows/reference_index.h"

/* Unless any may be dead, only the references that are new are looked at. */
static bool has_dead(const orr_world *world, const orr_component_data *component, uint32_t location,
                     bool suspects_any)
{
    for (uint32_t rule = 0; !suspects_any && rule < component->record->rule_count; rule++) {
        if (orr_reference_index_gains_dead(orr_reference_index_of(component, rule), location)) {
            return true;
        }
    }
    return suspects_any &&
           orr_value_dangles(world, component->record, orr_column_at(&component->values, location));
}

/* Brings one row's references and their entries into agreement with the living. */
static orr_status mend_row(orr_world *world, orr_component_data *component, uint32_t location,
                           bool suspects_any)
{
    if (has_dead(world, component, location, suspects_any)) {
        void *value = orr_column_at(&component->values, location);
        const bool had_caught_up = component->written_in_place <= component->references_at;
        ORR_TRY(orr_value_clear_dead(world, component->record, value));
        component->written_in_place = orr_world_stamp(world);
        component->references_at =
            had_caught_up ? component->written_in_place : component->references_at;
        orr_column_stamp(&component->values, location, component->written_in_place);
    }
    for (uint32_t rule = 0; rule < component->record->rule_count; rule++) {
        ORR_TRY(orr_reference_index_follow(orr_reference_index_of(component, rule), location));
    }
    return ORR_OK;
}

static bool needs_mending(const orr_state *state, const orr_component_data *component,
                          uint32_t location)
{
    for (uint32_t rule = 0; rule < component->record->rule_count; rule++) {
        if (orr_reference_index_is_stale(orr_reference_index_of(component, rule), location)) {
            return true;
        }
    }
    return state->may_dangle && has_dead(&state->world, component, location, true);
}

/* Working memory. */
typedef struct follower {
    orr_row_ranges rows;
    orr_vec32 stale;
} follower;

static orr_status find_stale(follower *self, const orr_state *state,
                             const orr_component_data *component)
{
    orr_heap *heap = state->world.heap;
    self->stale.count = 0;
    ORR_TRY(orr_component_rows(heap, component, &component->values,
                               state->may_dangle ? 0 : component->references_at, &self->rows));
    for (size_t at = 0; at < self->rows.count; at++) {
        const orr_row_range range = self->rows.items[at];
        for (uint32_t location = range.first; location < range.first + range.count; location++) {
            ORR_TRY(needs_mending(state, component, location)
                        ? ORR_VEC_APPEND(heap, &self->stale, location)
                        : ORR_OK);
        }
    }
    return ORR_OK;
}

static orr_status follow_component(follower *self, orr_locks *locks, orr_component_data *component)
{
    orr_state *state = locks->versions->state;
    orr_status status = find_stale(self, state, component);
    if (status == ORR_OK && self->stale.count > 0) {
        orr_latch_upgrade(&locks->latch);
        for (size_t at = 0; status == ORR_OK && at < self->stale.count; at++) {
            status = mend_row(&state->world, component, self->stale.items[at], state->may_dangle);
        }
        orr_latch_downgrade(&locks->latch);
    }
    if (status == ORR_OK) {
        component->references_at = orr_world_stamp(&state->world);
    }
    return status;
}

orr_status orr_references_follow(orr_locks *locks)
{
    orr_state *state = locks->versions->state;
    follower self = {0};
    orr_status status = ORR_OK;
    for (size_t at = 0; status == ORR_OK && at < state->world.ruled.count; at++) {
        orr_component_data *component = state->world.components[state->world.ruled.items[at]];
        if (component->record->storage != ORR_VERSIONED &&
            (state->may_dangle || component->written_in_place > component->references_at)) {
            status = follow_component(&self, locks, component);
        }
    }
    state->may_dangle &= status != ORR_OK;
    ORR_VEC_FREE(&self.rows);
    ORR_VEC_FREE(&self.stale);
    return status;
}

/* Mending a referrer takes its entry out, so the first that is left is always the next. */
static orr_status clear_referrers(orr_world *world, orr_component_data *component,
                                  const orr_field_index *index, orr_entity target)
{
    uint8_t bound[2 * sizeof target];
    orr_reference_bound(target, false, bound);
    for (const uint8_t *entry; (entry = orr_btree_seek(&index->entries, bound).key) != NULL &&
                               memcmp(entry, bound, sizeof target) == 0;) {
        ORR_TRY(mend_row(world, component,
                         orr_world_find(world, orr_key_entry_entity(entry, sizeof target)), true));
    }
    return ORR_OK;
}

void orr_references_clear(orr_state *state, const orr_write_set *set)
{
    orr_world *world = &state->world;
    for (size_t at = 0; at < world->ruled.count; at++) {
        orr_component_data *component = world->components[world->ruled.items[at]];
        const uint32_t rules =
            component->record->storage != ORR_VERSIONED ? component->record->rule_count : 0;
        for (uint32_t rule = 0; rule < rules; rule++) {
            const orr_field_index *index = orr_reference_index_of(component, rule);
            for (size_t each = 0; index->entries.count > 0 && each < set->changes.count; each++) {
                const orr_change *change = &set->changes.items[each];
                state->may_dangle |=
                    change->to == NULL &&
                    clear_referrers(world, component, index, change->entity) != ORR_OK;
            }
        }
    }
}
