/* Turning the entities of a join into questions for the other side's grid. */
#ifndef ORR_SPATIAL_JOIN_AIMS_H
#define ORR_SPATIAL_JOIN_AIMS_H

#include "spatial/join.h"

enum {
    ORR_LEAST_HUDDLE = 4,
    ORR_HUDDLE_STRIPS = 5 /* How far its points may lie apart. */
};

/* Whether the own grid's floats are the very shapes, or centres, that ask. */
static inline bool orr_join_aims_exactly(const orr_spatial_join *join)
{
    return !join->own.grid->is_rough && (join->is_pairs || !join->own.grid->has_boxes);
}

/* The entity's own place in the other grid, or 0 if it has none there. */
ORR_INLINE uint32_t orr_join_place_among_others(const orr_spatial_join *join, uint32_t place)
{
    if (join->own.grid == join->other.grid) {
        return place;
    }
    const uint32_t location = join->own.grid->locations[place];
    const orr_join_side *other = &join->other;
    const bool has_place = other->twin_tree != NULL
                               ? orr_column_find(other->index->base.values, location) != NULL
                               : orr_spatial_has_row(other->index, location);
    return has_place ? orr_grid_place(other->grid, location) : 0;
}

/* Gives how many aims it has made. It stops after one that lies beyond what a grid can be asked,
 * and sets `tame` to how many come before that. */
ORR_INLINE size_t orr_join_aim(const orr_spatial_join *join, bool is_point, size_t dimensions,
                               const uint32_t *places, size_t count, orr_aim *restrict aims,
                               size_t *tame)
{
    const orr_grid *grid = join->own.grid;
    const float reach = (float)join->radius;
    const uint32_t after = join->is_symmetric ? 0 : UINT32_MAX;
    for (size_t at = 0; at < count; at++) {
        const uint32_t place = places[at];
        orr_float4 min = {0, 0, 0, 0};
        orr_float4 max = {0, 0, 0, 0};
        float magnitude = 0;
        for (size_t axis = 0; axis < dimensions; axis++) {
            min[axis] = grid->lower[axis][place];
            max[axis] = grid->upper[axis][place];
            magnitude += ORR_MAX(-grid->lower[axis][place], grid->upper[axis][place]);
        }
        aims[at].min = is_point ? min * 0.5F + max * 0.5F : min;
        aims[at].max = is_point ? aims[at].min : max;
        aims[at].before = place | after;
        aims[at].except = orr_join_place_among_others(join, place);
        if (ORR_UNLIKELY(!orr_aim_reach(&aims[at], reach, magnitude * 0x1p-21F))) {
            *tame = at;
            return at + 1;
        }
    }
    return *tame = count;
}

/* Takes the first of `count` entities and those after it that lie close, and aims at all that they
 * can reach. False if they are too few, or too far out. */
ORR_INLINE bool orr_join_huddle_up(const orr_spatial_join *join, size_t dimensions,
                                   const uint32_t *places, size_t count,
                                   orr_huddle *restrict huddle, orr_aim *aim)
{
    const orr_grid *grid = join->own.grid;
    const float widest = ORR_HUDDLE_STRIPS / grid->levels->scale[1];
    float min[3] = {FLT_MAX, FLT_MAX, dimensions == 3 ? FLT_MAX : 0};
    float max[3] = {-FLT_MAX, -FLT_MAX, dimensions == 3 ? -FLT_MAX : 0};
    float magnitude = 0;
    size_t at = 0;
    for (; at < ORR_MIN(count, ORR_STEP_PLACES); at++) {
        bool is_close = true;
        for (size_t axis = 0; axis < dimensions; axis++) {
            const float low = grid->lower[axis][places[at]];
            const float high = grid->upper[axis][places[at]];
            huddle->points[axis][at] = low * 0.5F + high * 0.5F;
            is_close &= fabsf(huddle->points[axis][at] - huddle->points[axis][0]) <= widest;
            magnitude = ORR_MAX(ORR_MAX(-low, high), magnitude);
        }
        if (!is_close) {
            break;
        }
        for (size_t axis = 0; axis < dimensions; axis++) {
            min[axis] = ORR_MIN(huddle->points[axis][at], min[axis]);
            max[axis] = ORR_MAX(huddle->points[axis][at], max[axis]);
        }
        huddle->excepts[at] = orr_join_place_among_others(join, places[at]);
    }
    huddle->count = at;
    aim->min = (orr_float4){min[0], min[1], min[2], 0};
    aim->max = (orr_float4){max[0], max[1], max[2], 0};
    aim->before = UINT32_MAX;
    aim->except = 0;
    const bool is_tame = orr_aim_reach(aim, (float)join->radius, magnitude * 0x1p-20F);
    huddle->reach = aim->outer;
    aim->outer.must = INFINITY;
    return is_tame && at >= ORR_LEAST_HUDDLE;
}

#endif
