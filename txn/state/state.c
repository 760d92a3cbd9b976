#include "txn/state/state.h"

#include "storage/rows/field_index.h"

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
    const orr_record *parent = schema->components[ORR_PARENT];
    made->child_lists = (orr_index){.kind = &orr_field_index_kind,
                                    .record = parent,
                                    .field = parent->fields,
                                    .follows = ORR_FOLLOWS_COMMITS};
    *state = made;
    return ORR_OK;
}

void orr_state_destroy(orr_state *state)
{
    if (state != NULL) {

        orr_world_free(&state->world);
        orr_free(state);
    }
}

/* The one place that knows every kind of index. */
static orr_status add_indexes(orr_state *state, orr_component_data *component)
{
    orr_world *world = &state->world;
    const orr_record *record = component->record;
    for (uint32_t at = 0; at < record->index_count; at++) {
        ORR_TRY(orr_field_index_add(world->heap, component, record->indexed[at], &world->ids));
    }
    if (record->spatial != NULL) {
        ORR_TRY(orr_spatial_index_add(world, component, state->vector_path, state->pool,
                                      &state->trees[record->id]));
    }
    return ORR_OK;
}

orr_status orr_state_add_components(orr_state *state, const orr_schema *next)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id < next->component_limit; id++) {
        if (next->components[id] != NULL && world->components[id] == NULL) {
            ORR_TRY(
                orr_component_create(world->heap, next->components[id], &world->components[id]));
            ORR_TRY(add_indexes(state, world->components[id]));
        }
    }
    return ORR_OK;
}

void orr_state_prune_components(orr_state *state)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS; id++) {
        if (orr_schema_component(orr_world_schema(world), id) == NULL) {

            orr_component_destroy(world->components[id]);
            state->trees[id] = NULL;
            world->components[id] = NULL;
        }
    }
}

orr_status orr_state_build_indexes(orr_state *state)
{
    orr_world *world = &state->world;
    ORR_ASSERT(!state->is_derived);
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS; id++) {
        ORR_EACH_INDEX (index, world->components[id]) {
            ORR_TRY(orr_index_rebuild(world->heap, world->components[id], index));
        }
    }
    state->is_derived = true;
    state->maintained = orr_world_stamp(world);
    return ORR_OK;
}
