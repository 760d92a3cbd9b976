#include "txn/state/state.h"

#include "base/sort.h"
#include "spatial/past/past.h"
#include "storage/fenced.h"
#include "storage/rows/field_index.h"
#include "storage/rows/reference_index.h"

orr_status orr_state_create(const orr_state_config *config, const orr_schema *schema,
                            orr_state **state)
{
    orr_state *made = ORR_NEW(config->heap, orr_state);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    orr_world_init(&made->world, config->heap, orr_schema_retain(schema));
    made->config = *config;
    const orr_status status = orr_state_add_components(made, schema);
    if (status != ORR_OK) {
        orr_state_destroy(made);
        return status;
    }
    const orr_record *parent = schema->components[ORR_PARENT];
    made->parent_key = orr_key_of_field(parent->fields);
    made->may_dangle = true;
    made->child_lists = (orr_index){.kind = &orr_field_index_kind,
                                    .record = parent,
                                    .field = parent->fields,
                                    .key = &made->parent_key,
                                    .follows = ORR_FOLLOWS_COMMITS,
                                    .rows = ORR_ALL_ROWS};
    *state = made;
    return ORR_OK;
}

void orr_state_destroy(orr_state *state)
{
    if (state != NULL) {
        const orr_schema *schema = orr_world_schema(&state->world);
        orr_known_matrices_free(&state->known_matrices);
        ORR_VEC_FREE(&state->with_past);
        orr_world_free(&state->world);
        orr_schema_release(schema);
        orr_free(state);
    }
}

/* The one place that knows every kind of index. */
static orr_status add_indexes(orr_state *state, orr_component_data *component)
{
    orr_world *world = &state->world;
    const orr_record *record = component->record;
    ORR_EACH_KEY (key, record) {
        ORR_TRY(orr_field_index_add(world->heap, component, key, &world->ids));
    }
    for (uint32_t rule = 0; rule < record->rule_count; rule++) {
        ORR_TRY(orr_reference_index_add(world, component, record->ruled[rule]));
    }
    if (record->rule_count > 0) {
        world->has_rules = true;
        ORR_TRY(ORR_VEC_APPEND(world->heap, &world->ruled, record->id));
    }
    if (record->spatial != NULL) {
        ORR_TRY(orr_spatial_index_add(world, component, state->config.vector_path,
                                      state->config.pool, &state->trees[record->id]));
    }
    return ORR_OK;
}

orr_status orr_state_add_components(orr_state *state, const orr_schema *next)
{
    orr_world *world = &state->world;
    for (orr_component id = 1; id < next->component_limit; id++) {
        if (next->components[id] != NULL && world->components[id] == NULL) {
            if (next->components[id]->item != NULL && world->lists == NULL) {
                ORR_TRY(orr_list_pool_create(world->heap, &world->lists));
            }
            ORR_TRY(
                orr_component_create(world->heap, next->components[id], &world->components[id]));
            ORR_TRY(state->config.has_indexes ? add_indexes(state, world->components[id]) : ORR_OK);
            ORR_TRY(state->config.may_be_fenced ? orr_fenced_add(world->heap, world->components[id])
                                                : ORR_OK);
        }
    }
    return ORR_OK;
}

static bool is_lower(const orr_component *a, const orr_component *b)
{
    return *a < *b;
}

ORR_DEFINE_SORT(sort_components, orr_component, is_lower)

void orr_state_extend(orr_state *state, const orr_schema *next)
{
    /* So that rules are applied in an order that a reopening does not change. */
    sort_components(state->world.ruled.items, state->world.ruled.count);
    orr_schema_release(atomic_exchange(&state->world.schema, orr_schema_retain(next)));
}

void orr_state_prune_components(orr_state *state)
{
    orr_world *world = &state->world;
    while (world->ruled.count > 0 &&
           orr_schema_component(orr_world_schema(world),
                                world->ruled.items[world->ruled.count - 1]) == NULL) {
        world->ruled.count--;
    }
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
    ORR_ASSERT(!state->is_derived && state->config.has_indexes);
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS; id++) {
        ORR_EACH_INDEX_AND_TWIN (index, world->components[id]) {
            ORR_TRY(orr_index_rebuild(world->heap, world->components[id], index));
        }
    }
    state->is_derived = true;
    state->maintained = orr_world_stamp(world);
    return ORR_OK;
}

orr_status orr_state_keep_past(orr_state *state, orr_component component, uint32_t ticks,
                               double teleport_distance)
{
    orr_spatial_index *index;
    orr_vec32 *listed = &state->with_past;
    ORR_TRY(orr_state_tree(state, component, &index));
    ORR_TRY(ORR_VEC_RESERVE(state->world.heap, listed, ticks > 0));
    ORR_TRY(orr_spatial_keep_past(index, ticks, teleport_distance));
    listed->count = 0;
    for (orr_component id = 1; id <= ORR_MAX_COMPONENTS; id++) {
        if (state->trees[id] != NULL && orr_spatial_past(state->trees[id]) != NULL) {
            ORR_VEC_PUSH(listed, id);
        }
    }
    return ORR_OK;
}

orr_status orr_state_keep_pasts_as(orr_state *state, const orr_state *old)
{
    for (size_t at = 0; at < old->with_past.count; at++) {
        const orr_component id = old->with_past.items[at];
        const orr_past *past = orr_spatial_past(old->trees[id]);
        if (state->trees[id] != NULL) {
            ORR_TRY(orr_state_keep_past(state, id, past->ticks, past->teleport_distance));
        }
    }
    return ORR_OK;
}
