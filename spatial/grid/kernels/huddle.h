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
 * infinitely far. */
KERNEL void copy_near(const orr_grid *grid, const orr_huddle *huddle, contents held)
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

/* One point of a huddle. */
typedef struct huddler {
    floats point[DIMENSIONS];
    ints except;
    floats may;
    floats must;
} huddler;

/* Gives the lanes of a part that may be hits, and sets those of them that are not sure to be. */
KERNEL verdicts test_near(const huddler *self, const float *block, const uint32_t *near,
                          size_t part, contents held, verdicts *unsure)
{
    floats nearest = {0};
    floats furthest = {0};
    EACH_AXIS (axis) {
        const floats point = self->point[axis];
        const floats low = lower(block, axis, part);
        const floats high = held == POINTS_FROM_POINT ? low : upper(block, axis, part);
        const floats gap =
            (held == POINTS_FROM_POINT ? low : lesser(greater(point, low), high)) - point;
        const floats span = greater(high - point, point - low);
        nearest = axis == 0 ? gap * gap : nearest + gap * gap;
        furthest = axis == 0 ? span * span : furthest + span * span;
    }
    const verdicts hits =
        differ((ints)load(near + part * VECTOR_WIDTH), self->except) & ordered(nearest, self->may);
    *unsure = hits & ~ordered(held == BOUNDS ? furthest : nearest, self->must);
    return hits;
}

/* Appends a point's hits. Unless it `measures`, it takes all that may be hits, and sets `doubts` if
 * any is not sure to be. */
KERNEL size_t list_near(const orr_ask *ask, const orr_huddle *huddle, const huddler *self,
                        size_t aim, uint32_t *places, size_t count, contents held, bool measures,
                        bool *doubts)
{
    const size_t block_floats =
        (size_t)(held == POINTS_FROM_POINT ? 1 : 2) * DIMENSIONS * ORR_STEP_PLACES;
    const float *block = huddle->planes;
    verdicts any_unsure = {0};
    for (const uint32_t *near = huddle->near, *end = near + huddle->near_count; near < end;
         block += block_floats, near += ORR_STEP_PLACES) {
        EACH_PART (part) {
            verdicts unsure;
            uint32_t hits = mask_of(test_near(self, block, near, part, held, &unsure));
            any_unsure |= unsure;
            if (measures && mask_of(unsure) != 0) {
                hits &= ~measure_near(ask, aim, near + part * VECTOR_WIDTH, mask_of(unsure));
            }
            count = append_part(places, count, near + part * VECTOR_WIDTH, hits);
        }
    }
    *doubts = !measures && mask_of(any_unsure) != 0;
    return count;
}

KERNEL void answer_huddle(const orr_grid *grid, const orr_ask *ask, const orr_huddle *huddle,
                          uint32_t *places, uint32_t *ends, contents held)
{
    copy_near(grid, huddle, held);
    huddler self = {.may = splat(huddle->reach.may), .must = splat(huddle->reach.must)};
    for (size_t aim = 0, count = 0; aim < huddle->count; aim++) {
        self.except = (int32_t)huddle->excepts[aim] + (ints){0};
        EACH_AXIS (axis) {
            self.point[axis] = splat(huddle->points[axis][aim]);
        }
        bool doubts;
        const size_t end =
            list_near(ask, huddle, &self, aim, places, count, held, held == BOUNDS, &doubts);
        count = ORR_UNLIKELY(doubts)
                    ? list_near(ask, huddle, &self, aim, places, count, held, true, &doubts)
                    : end;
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
