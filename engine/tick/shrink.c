#include "engine/tick/shrink.h"

#include "engine/tick/fence.h"

/* A world with a lower peak has little to give back, unless it still has the slots of a large one.
 */
enum { LEAST_PEAK = 4096 };

/* A world that grows again has fewer than this when its slots turn direct. */
enum { MOST_SLOTS_PER_ENTITY = 16 };

/* A fence takes no further step once it has gone through this many bytes, or their worth. */
enum { BYTES_PER_FENCE = 4 << 20 };

/* What some pieces of work count for. */
enum { BYTES_PER_TABLE = 256, BYTES_PER_ROW = 32, BYTES_PER_CENSUS_SLICE = 4096 };

bool orr_shrink_is_due(orr_shrinker *shrinker, orr_world *world)
{
    const size_t recent = world->most_entities;
    world->most_entities = world->entity_count;
    shrinker->peak = ORR_MAX(shrinker->peak, recent);
    /* An opening, or a spawn after a large rollback, makes slots for entities that are gone. */
    const size_t slots = world->slots.direct.count;
    if (slots > shrinker->direct_slots && slots > MOST_SLOTS_PER_ENTITY * recent) {
        shrinker->peak = ORR_MAX(shrinker->peak, slots);
    }
    shrinker->direct_slots = slots;
    const bool has_much = shrinker->peak >= LEAST_PEAK ||
                          (slots >= ORR_LEAST_SPARSE_SLOTS && shrinker->peak > recent);
    if (has_much && recent <= shrinker->peak / 2) {
        *shrinker = (orr_shrinker){.peak = recent, .direct_slots = slots, .is_under_way = true};
    }
    return shrinker->is_under_way;
}

/* A step does the piece of its work at `position`, and adds what that cost to `*bytes`. It gives
 * whether there is another. */
typedef bool step_fn(orr_fence_state *fence, size_t position, size_t *bytes);

/* It comes first, so that no other step can move the fence in which a tree is packed. */
static bool shrink_indexes(orr_fence_state *fence, size_t position, size_t *bytes)
{
    orr_world *world = &fence->versions->state->world;
    ORR_EACH_INDEX_AND_TWIN (index, world->components[position]) {
        *bytes += index->kind->shrink != NULL ? index->kind->shrink(index) : 0;
    }
    return position + 1 < orr_world_schema(world)->component_limit;
}

static bool shrink_tables(orr_fence_state *fence, size_t position, size_t *bytes)
{
    orr_world *world = &fence->versions->state->world;
    if (position < world->tables.count) {
        orr_table *table = world->tables.items[position];
        orr_table_shrink(world->heap, &world->directory, table);
        *bytes += BYTES_PER_TABLE + BYTES_PER_ROW * table->count;
    }
    return position + 1 < world->tables.count;
}

/* Working memory is made again by whatever next needs it, at the world's new size. */
static bool free_scratch(orr_fence_state *fence, size_t position, size_t *bytes)
{
    (void)position, (void)bytes;
    orr_transform_pass_free(&fence->transforms);
    ORR_VEC_FREE(&fence->changed_rows);
    orr_applier_trim(&fence->versions->applier);
    orr_observers_trim(fence->observers);
    orr_subscribers_trim(fence->subscribers);
    orr_transactions_trim(fence->commands->transactions);
    orr_command_queue_trim(fence->commands);
    orr_durability_trim(fence->durability);
    return false;
}

/* The links of a dead parent are in use until the census of depths has seen them. */
static bool settle_links(orr_fence_state *fence, size_t position, size_t *bytes)
{
    (void)position;
    orr_world *world = &fence->versions->state->world;
    *bytes += BYTES_PER_CENSUS_SLICE;
    return !orr_links_settle(world->heap, &world->links);
}

static bool shrink_links(orr_fence_state *fence, size_t position, size_t *bytes)
{
    orr_world *world = &fence->versions->state->world;
    return orr_links_shrink(world->heap, &world->links, position, bytes);
}

static bool shrink_slots(orr_fence_state *fence, size_t position, size_t *bytes)
{
    (void)position;
    orr_world *world = &fence->versions->state->world;
    *bytes += orr_slots_shrink(world->heap, &world->slots, world->entity_count);
    return false;
}

static bool shrink_free_list(orr_fence_state *fence, size_t position, size_t *bytes)
{
    (void)position;
    orr_world *world = &fence->versions->state->world;
    *bytes += orr_ids_shrink(world->heap, &world->allocator);
    return false;
}

void orr_shrink(orr_fence_state *fence)
{
    static step_fn *const steps[] = {shrink_indexes, shrink_tables, free_scratch,    settle_links,
                                     shrink_links,   shrink_slots,  shrink_free_list};
    orr_shrinker *shrinker = &fence->shrinker;
    orr_heap *heap = fence->versions->state->world.heap;
    heap->is_shrinking = true;
    for (size_t bytes = 0; shrinker->is_under_way && bytes < BYTES_PER_FENCE;) {
        if (!steps[shrinker->step](fence, shrinker->position++, &bytes)) {
            shrinker->position = 0;
            shrinker->step = (shrinker->step + 1) % ORR_COUNT_OF(steps);
            shrinker->is_under_way = shrinker->step > 0;
        }
    }
    heap->is_shrinking = false;
}
