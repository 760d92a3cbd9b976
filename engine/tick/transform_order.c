#include "engine/tick/transform_order.h"

/* Each product in a chain waits for the one before. So the rows of a window are taken a generation
 * at a time, which lets the products of several families overlap. */
enum { WINDOW_ROWS = 64 };

static const orr_entity *parents_of(const orr_world *world, orr_row_range chunk)
{
    return orr_column_find(&world->components[ORR_PARENT]->values, chunk.first);
}

static uint32_t location_of(const orr_world *world, orr_entity parent)
{
    return orr_slots_location(&world->slots, orr_id_slot(parent));
}

/* Notes each row's level and depth. */
static orr_status assign_levels(orr_transform_order *order, orr_world *world, orr_row_range chunk,
                                uint32_t *levels, uint32_t *depths)
{
    const orr_entity *ids = orr_world_ids_at(world, chunk.first);
    const orr_entity *parents = parents_of(world, chunk);
    for (uint32_t row = 0; row < chunk.count; row++) {
        const uint32_t above =
            parents != NULL ? location_of(world, parents[row]) - chunk.first : row;
        if (above < row) {
            depths[row] = depths[above] + 1;
            levels[row] = levels[above];
        } else {
            levels[row] = depths[row] =
                parents != NULL ? orr_links_depth(&world->links, orr_id_slot(ids[row])) : 0;
        }
        ORR_TRY(orr_depth_set_add(world->heap, &order->reached, depths[row]));
    }
    return ORR_OK;
}

static orr_status count_levels(orr_transform_order *order, orr_world *world,
                               const orr_row_ranges *chunks, bool keeps_depths)
{
    uint32_t passing[ORR_PAGE_ROWS];
    order->levels.count = order->depths.count = order->level_ends.count = 0;
    orr_depth_set_clear(&order->reached);
    for (size_t at = 0; at < chunks->count; at++) {
        const orr_row_range chunk = chunks->items[at];
        uint32_t *depths = passing;
        ORR_TRY(ORR_VEC_RESERVE(world->heap, &order->levels, chunk.count));
        if (keeps_depths) {
            ORR_TRY(ORR_VEC_RESERVE(world->heap, &order->depths, chunk.count));
            depths = order->depths.items + order->depths.count;
            order->depths.count += chunk.count;
        }
        ORR_TRY(
            assign_levels(order, world, chunk, order->levels.items + order->levels.count, depths));
        order->levels.count += chunk.count;
    }
    /* So that a change at the end of a long chain does not pay for all the levels above it. */
    const uint32_t first = keeps_depths ? 0 : order->reached.least;
    for (size_t row = 0; row < order->levels.count; row++) {
        const uint32_t level = order->levels.items[row] -= first;
        ORR_TRY(ORR_VEC_EXTEND(world->heap, &order->level_ends, (size_t)level + 1));
        order->level_ends.items[level]++;
    }
    return ORR_OK;
}

/* Puts the jobs of up to WINDOW_ROWS rows at the ends of their levels. */
static void place_window(orr_transform_order *order, const orr_world *world, orr_row_range window,
                         const uint32_t *levels)
{
    const orr_column *matrices = &world->components[ORR_LOCAL_TO_WORLD]->values;
    const orr_entity *parents = parents_of(world, window);
    uint32_t above[WINDOW_ROWS];
    uint8_t generations[WINDOW_ROWS];
    uint64_t members[WINDOW_ROWS] = {0}; /* For each generation, a bit for each of its rows. */
    uint64_t eldest = 0;
    for (uint32_t row = 0; row < window.count; row++) {
        const uint32_t parent =
            parents != NULL ? location_of(world, parents[row]) : ORR_NO_LOCATION;
        above[row] =
            orr_column_page(matrices, orr_location_page(parent)) != NULL ? parent : ORR_NO_LOCATION;
        if (parent - window.first < row) {
            generations[row] = (uint8_t)(generations[parent - window.first] + 1);
            members[generations[row]] |= (uint64_t)1 << row;
        } else {
            generations[row] = 0;
            eldest |= (uint64_t)1 << row;
        }
    }
    members[0] = eldest;
    for (size_t generation = 0; generation < WINDOW_ROWS && members[generation] != 0;
         generation++) {
        for (uint64_t left = members[generation]; left != 0; left &= left - 1) {
            const uint32_t row = (uint32_t)__builtin_ctzll(left);
            order->jobs.items[order->level_ends.items[levels[row]]++] =
                (orr_pose_job){window.first + row, above[row]};
        }
    }
}

orr_status orr_transform_order_make(orr_transform_order *order, orr_world *world,
                                    const orr_row_ranges *chunks, bool keeps_depths)
{
    ORR_TRY(count_levels(order, world, chunks, keeps_depths));
    order->jobs.count = 0;
    ORR_TRY(ORR_VEC_RESERVE(world->heap, &order->jobs, order->levels.count));
    for (size_t level = 0; level < order->level_ends.count; level++) {
        const uint32_t count = order->level_ends.items[level];
        order->level_ends.items[level] = (uint32_t)order->jobs.count;
        order->jobs.count += count;
    }
    const uint32_t *levels = order->levels.items;
    for (size_t at = 0; at < chunks->count; at++) {
        const orr_row_range chunk = chunks->items[at];
        for (uint32_t row = 0; row < chunk.count; row += WINDOW_ROWS) {
            const uint32_t count = ORR_MIN(chunk.count - row, (uint32_t)WINDOW_ROWS);
            place_window(order, world, (orr_row_range){chunk.first + row, count}, levels + row);
        }
        levels += chunk.count;
    }
    return ORR_OK;
}

void orr_transform_order_free(orr_transform_order *order)
{
    ORR_VEC_FREE(&order->jobs);
    ORR_VEC_FREE(&order->level_ends);
    ORR_VEC_FREE(&order->reached.has);
    order->reached.count = 0;
    ORR_VEC_FREE(&order->depths);
    ORR_VEC_FREE(&order->levels);
}
