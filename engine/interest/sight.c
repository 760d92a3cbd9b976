#include "engine/interest/sight.h"

/* A grid that would take more steps than it is usually given, and one more for every so many
 * members, is the wrong tool. */
enum { MEMBERS_PER_STEP = 3 };

static bool accepts(const orr_sight *sight, orr_entity entity, uint32_t location)
{
    return orr_filter_accepts(sight->filter, entity, orr_world_table_at(sight->world, location));
}

/* In the tree, the marks are by slot. */

static orr_verdict admit(void *context, orr_entity entity, uint32_t location)
{
    return accepts(context, entity, location) ? ORR_KEEP : ORR_SKIP;
}

static orr_status search_tree(const orr_sight *sight, orr_results *hits)
{
    orr_search search;
    hits->count = 0;
    if (sight->region == NULL) {
        return ORR_OK;
    }
    ORR_TRY(orr_search_begin(&search, sight->world->heap, sight->region, sight->filter, hits));
    orr_admit_fn *judge = orr_filter_needs_judging(sight->filter) ? admit : NULL;
    orr_search_tree(&search, sight->index->tree, judge, (void *)sight);
    if (sight->twin_tree != NULL) {
        orr_search_tree(&search, sight->twin_tree, judge, (void *)sight);
    }
    return orr_search_end(&search);
}

static orr_status compare_in_tree(const orr_sight *sight, orr_members *members,
                                  orr_sight_memory *memory)
{
    const orr_world *world = sight->world;
    orr_difference *difference = &memory->difference;
    ORR_TRY(search_tree(sight, &memory->results));
    const orr_entity *hits = memory->results.entities;
    const size_t hit_count = memory->results.count;
    ORR_TRY(orr_difference_begin(world->heap, difference, members, world->slots.limit, hit_count));
    uint32_t *restrict keys = difference->keys.items;
    uint8_t *restrict marks = difference->marks.items;
    const orr_members own = *members;
    for (size_t at = 0; at < own.count; at++) {
        const bool is_dead =
            sight->doubts_members && orr_world_find(world, orr_member(&own, at)) == ORR_NO_LOCATION;
        keys[at] = is_dead ? 0 : own.slots[at];
        marks[keys[at]] = 1;
    }
    size_t cleared = 0;
    for (size_t at = 0; at < hit_count; at++) {
        const orr_entity entity = orr_around_entity(hits[at]);
        const uint8_t mark = marks[orr_id_slot(entity)];
        marks[orr_id_slot(entity)] = 0;
        cleared += mark;
        if (ORR_UNLIKELY(mark < orr_around_is_inner(hits[at]))) {
            ORR_VEC_PUSH(&difference->entered, entity);
        }
    }
    return orr_difference_end(world->heap, difference, members, cleared);
}

/* In a grid, they are by place, so the kernel reads and clears them as it goes. */

static uint32_t place_if_sound(const orr_sight *sight, orr_entity member)
{
    const uint32_t location = orr_world_find(sight->world, member);
    const bool is_sound =
        orr_spatial_has_row(sight->index, location) && accepts(sight, member, location);
    return is_sound ? sight->places_by_slot->items[orr_id_slot(member)] : 0;
}

static void mark_places(const orr_sight *sight, const orr_members members,
                        orr_difference *difference)
{
    const uint32_t *places = sight->places_by_slot->items;
    uint32_t *restrict keys = difference->keys.items;
    uint8_t *restrict marks = difference->marks.items;
    if (sight->doubts_members) {
        for (size_t at = 0; at < members.count; at++) {
            keys[at] = place_if_sound(sight, orr_member(&members, at));
            marks[keys[at]] = 1;
        }
        return;
    }
#pragma GCC unroll 4
    for (size_t at = 0; at < members.count; at++) {
        const uint32_t place = places[members.slots[at]];
        keys[at] = place;
        marks[place] = 1;
    }
}

/* A filter's callback must be asked about every hit, which only the tree's search does. */
orr_status orr_sight_compare(const orr_sight *sight, orr_members *members, orr_sight_memory *memory)
{
    const orr_grid *grid = sight->grid;
    if (grid == NULL || sight->region == NULL || sight->filter->callback != NULL) {
        return compare_in_tree(sight, members, memory);
    }
    orr_heap *heap = sight->world->heap;
    orr_difference *difference = &memory->difference;
    const size_t patience = ORR_PATIENCE + members->count / MEMBERS_PER_STEP;
    ORR_TRY(ORR_VEC_RESERVE(heap, &memory->places, patience * ORR_STEP_PLACES));
    ORR_TRY(ORR_VEC_RESERVE(heap, &memory->steps, patience + ORR_SPARE_STEPS));
    ORR_TRY(orr_difference_begin(heap, difference, members, (size_t)grid->end + ORR_GRID_PADDING,
                                 patience * ORR_STEP_PLACES));
    mark_places(sight, *members, difference);
    uint32_t count;
    orr_found found = {patience, memory->steps.items,     memory->places.items,
                       &count,   difference->marks.items, 0};
    if (!orr_grid_find_probe(sight->index->tree, grid, sight->region, sight->filter->categories,
                             &found)) {
        for (size_t at = 0; at < members->count; at++) {
            difference->marks.items[difference->keys.items[at]] = 0;
        }
        return compare_in_tree(sight, members, memory);
    }
    for (size_t at = 0; at < count; at++) {
        const uint32_t location = grid->locations[found.places[at]];
        const orr_entity entity = *orr_world_ids_at(sight->world, location);
        if (accepts(sight, entity, location)) {
            ORR_VEC_PUSH(&difference->entered, entity);
        }
    }
    return orr_difference_end(heap, difference, members, found.cleared);
}

void orr_sight_memory_free(orr_sight_memory *memory)
{
    orr_results_free(&memory->results);
    ORR_VEC_FREE(&memory->places);
    ORR_VEC_FREE(&memory->steps);
    orr_difference_free(&memory->difference);
}
