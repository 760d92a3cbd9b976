/* Round questions from points that lie close together. */
#ifndef ORR_SPATIAL_GRID_KERNELS_HUDDLE_H
#define ORR_SPATIAL_GRID_KERNELS_HUDDLE_H

#include "spatial/grid/kernels/find.h"

KERNEL verdicts differ(ints a, ints b)
{
#if VECTOR_WIDTH == 16
    return _mm512_cmpneq_epi32_mask((__m512i)a, (__m512i)b);
#else
    return a != b;
#endif
}

/* Lays the near shapes out as a tree's nodes are. It is padded with place 0, which is
 * infinitely far. Gives its end. */
KERNEL const float *copy_near(const orr_grid *grid, const orr_huddle *huddle, contents held)
{
    const size_t planes = held == POINTS_FROM_POINT ? DIMENSIONS : 2 * DIMENSIONS;
    const size_t count = huddle->near_count;
    const float *from[2 * DIMENSIONS];
    EACH_AXIS (axis) {
        from[axis] = grid->lower[axis];
        from[DIMENSIONS + axis] = grid->upper[axis];
    }
    memset(huddle->near + count, 0, ORR_STEP_PLACES * sizeof *huddle->near);
    float *block = huddle->planes;
    for (size_t first = 0; first < count;
         first += ORR_STEP_PLACES, block += planes * ORR_STEP_PLACES) {
        const uint32_t *near = huddle->near + first;
#pragma GCC unroll 4
        for (size_t lane = 0; lane < ORR_STEP_PLACES; lane++) {
            const size_t place = near[lane];
#pragma GCC unroll 6
            for (size_t plane = 0; plane < planes; plane++) {
                block[plane * ORR_STEP_PLACES + lane] = from[plane][place];
            }
        }
    }
    return block;
}

static ORR_NOINLINE uint32_t measure_near(const orr_ask *ask, size_t aim, const uint32_t *near,
                                          uint32_t unsure)
{
    uint32_t beyond = 0;
    ORR_EACH_BIT (lane, unsure) {
        beyond |= (uint32_t)(ask->measure(ask->context, aim, near[lane]) == ORR_BEYOND) << lane;
    }
    return beyond;
}

KERNEL void answer_huddle(const orr_grid *grid, const orr_ask *ask, const orr_huddle *huddle,
                          uint32_t *places, uint32_t *ends, contents held)
{
    const size_t block_floats =
        (size_t)(held == POINTS_FROM_POINT ? 1 : 2) * DIMENSIONS * ORR_STEP_PLACES;
    const float *end = copy_near(grid, huddle, held);
    const floats may = splat(huddle->reach.may);
    const floats must = splat(huddle->reach.must);
    size_t count = 0;
    for (size_t aim = 0; aim < huddle->count; aim++) {
        const ints except = (int32_t)huddle->excepts[aim] + (ints){0};
        const uint32_t *near = huddle->near;
        floats point[DIMENSIONS];
        EACH_AXIS (axis) {
            point[axis] = splat(huddle->points[axis][aim]);
        }
        for (const float *block = huddle->planes; block < end;
             block += block_floats, near += ORR_STEP_PLACES) {
            uint32_t hits = 0;
            uint32_t sure = 0;
            EACH_PART (part) {
                floats nearest = {0};
                floats furthest = {0};
                EACH_AXIS (axis) {
                    const floats low = lower(block, axis, part);
                    const floats high = held == POINTS_FROM_POINT ? low : upper(block, axis, part);
                    const floats gap =
                        (held == POINTS_FROM_POINT ? low
                                                   : lesser(greater(point[axis], low), high)) -
                        point[axis];
                    const floats span = greater(high - point[axis], point[axis] - low);
                    nearest = axis == 0 ? gap * gap : nearest + gap * gap;
                    furthest = axis == 0 ? span * span : furthest + span * span;
                }
                const verdicts is_other = differ((ints)load(near + part * VECTOR_WIDTH), except);
                hits |= mask_of(is_other & ordered(nearest, may)) << part * VECTOR_WIDTH;
                sure |= at_most(held == BOUNDS ? furthest : nearest, must) << part * VECTOR_WIDTH;
            }
            if (ORR_UNLIKELY(hits & ~sure)) {
                hits &= ~measure_near(ask, aim, near, hits & ~sure);
            }
            count = append_lanes(places, count, near, hits);
        }
        ends[aim] = (uint32_t)count;
    }
}

static TARGET void find_huddled(const orr_grid *grid, const orr_ask *ask, const orr_huddle *huddle,
                                uint32_t *places, uint32_t *ends)
{
    if (grid->is_rough) {
        answer_huddle(grid, ask, huddle, places, ends, BOUNDS);
    } else if (grid->has_boxes) {
        answer_huddle(grid, ask, huddle, places, ends, EXACT);
    } else {
        answer_huddle(grid, ask, huddle, places, ends, POINTS_FROM_POINT);
    }
}

#endif
