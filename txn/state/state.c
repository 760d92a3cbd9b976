#include "txn/state/state.h"

orr_status orr_state_create(orr_heap *heap, const orr_schema *schema, uint32_t vector_path,
                            orr_pool *pool, orr_state **state)
{
    orr_state *made = ORR_NEW(heap, orr_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_world_init(&made->world, heap, schema);
    made->vector_path = vector_path;
    made->pool = pool;
    const orr_status status = orr_state_add_components(made, schema);
    if (status != ORR_OK) {
        orr_state_destroy(made);
        return status;
    }
    *state = made;
    return ORR_OK;
}

void orr_state_destroy(orr_state *state)
{
    if (state != NULL) {
        for (size_t id = 0; id < ORR_COUNT_OF(state->trees); id++) {
            orr_spatial_index_destroy(state->trees[id]);
        }
        orr_world_free(&state->world);
        orr_free(state);
    }
}

orr_status orr_state_add_components(orr_state *state, const orr_schema *next)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id < next->component_limit; id++) {
        const orr_record *record = next->components[id];
        if (record == NULL || world->components[id] != NULL) {
            continue;
        }
        ORR_TRY(orr_component_create(world->heap, record, &world->ids, &world->components[id]));
        if (record->spatial != NULL) {
            ORR_TRY(orr_spatial_index_create(world, world->components[id], state->vector_path,
                                             state->pool, &state->trees[id]));
        }
    }
    return ORR_OK;
}

void orr_state_prune_components(orr_state *state)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS; id++) {
        if (orr_schema_component(orr_world_schema(world), id) == NULL) {
            orr_spatial_index_destroy(state->trees[id]);
            orr_component_destroy(world->components[id]);
            state->trees[id] = NULL;
            world->components[id] = NULL;
        }
    }
}

static orr_status build_indexes(orr_state *state, orr_component_data *component,
                                orr_key_ranges *rows)
{
    orr_heap *heap = state->world.heap;
    for (uint32_t at = 0; at < component->record->index_count; at++) {
        ORR_TRY(orr_component_rows(heap, component, 0, rows));
        ORR_TRY(orr_field_index_rebuild(&component->indexes[at], rows));
    }
    orr_spatial_index *index = state->trees[component->record->id];
    return index != NULL ? orr_spatial_index_rebuild(heap, index) : ORR_OK;
}

orr_status orr_state_build_indexes(orr_state *state)
{
    orr_key_ranges rows = {0};
    orr_status status = ORR_OK;
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS && status == ORR_OK; id++) {
        if (state->world.components[id] != NULL) {
            status = build_indexes(state, state->world.components[id], &rows);
        }
    }
    ORR_VEC_FREE(&rows);
    state->is_derived = status == ORR_OK;
    state->maintained = orr_world_stamp(&state->world);
    return status;
}
