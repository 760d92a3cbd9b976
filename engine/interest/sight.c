#include "engine/interest/sight.h"

#include "spatial/grids.h"

/* A grid that would test more shapes than this is the wrong tool. */
enum { PATIENCE = 2048, PATIENCE_PER_MEMBER = 6 };

static orr_verdict admit(void *context, orr_entity entity, uint32_t location)
{
    const orr_sight *sight = context;
    return orr_filter_accepts(sight->filter, entity, orr_world_table_at(sight->world, location))
               ? ORR_KEEP
               : ORR_SKIP;
}

static bool needs_judging(const orr_sight *sight)
{
    const orr_filter *filter = sight->filter;
    return orr_filter_names_components(filter) || filter->callback != NULL ||
           (filter->ignore != ORR_NONE && sight->is_new);
}

static orr_status make_lists(const orr_sight *sight, orr_sight_memory *memory, size_t length,
                             orr_sighting *seen)
{
    ORR_TRY(ORR_VEC_RESERVE(sight->world->heap, &memory->indexes, 2 * (length + ORR_GRID_PADDING)));
    *seen = (orr_sighting){.inner = memory->indexes.items,
                           .outer = memory->indexes.items + length + ORR_GRID_PADDING,
                           .ignore = sight->filter->ignore};
    return ORR_OK;
}

static orr_status look_in_tree(const orr_sight *sight, orr_sight_memory *memory, orr_sighting *seen)
{
    orr_results *hits = &memory->results;
    orr_search search;
    ORR_TRY(orr_search_begin(&search, sight->world->heap, sight->region, sight->filter, hits));
    orr_search_tree(&search, sight->index->tree, needs_judging(sight) ? admit : NULL,
                    (void *)sight);
    ORR_TRY(orr_search_end(&search));
    ORR_TRY(make_lists(sight, memory, hits->count, seen));
    orr_entity *entities = hits->entities;
    size_t inner_count = 0;
    for (uint32_t at = 0; at < hits->count; at++) {
        seen->inner[inner_count] = seen->outer[at - inner_count] = at;
        inner_count += orr_around_is_inner(entities[at]);
        entities[at] = orr_around_entity(entities[at]);
    }
    seen->entities = entities;
    seen->inner_count = inner_count;
    seen->outer_count = hits->count - inner_count;
    return ORR_OK;
}

static size_t keep_accepted(const orr_sight *sight, uint32_t *places, size_t count)
{
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        const uint32_t place = places[at];
        places[kept] = place;
        kept += admit((void *)sight, sight->grid->entities[place], sight->grid->locations[place]) ==
                ORR_KEEP;
    }
    return kept;
}

orr_status orr_sight_look(const orr_sight *sight, orr_sight_memory *memory, orr_sighting *seen)
{
    if (sight->grid == NULL) {
        return look_in_tree(sight, memory, seen);
    }
    const size_t patience = PATIENCE + PATIENCE_PER_MEMBER * sight->expected;
    ORR_TRY(make_lists(sight, memory, patience, seen));
    orr_found found = {.patience = patience, .places = seen->inner, .outer_places = seen->outer};
    if (!orr_grid_find_probe(sight->index->tree, sight->grid, sight->region,
                             sight->filter->categories, &found)) {
        return look_in_tree(sight, memory, seen);
    }
    const bool judges = needs_judging(sight);
    seen->entities = sight->grid->entities;
    seen->inner_count = judges ? keep_accepted(sight, seen->inner, found.count) : found.count;
    seen->outer_count =
        judges ? keep_accepted(sight, seen->outer, found.outer_count) : found.outer_count;
    return ORR_OK;
}
