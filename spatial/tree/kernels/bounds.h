/* A probe in floats, tested against the 16 boxes of a node at once.
 *
 * These tests only ever err towards a closer look: every rounding is outward, or is covered by
 * SLACK, and an overflow or underflow prunes less. The answer is then decided by
 * spatial/shapes/exact.h.
 */
#ifndef ORR_SPATIAL_TREE_KERNELS_BOUNDS_H
#define ORR_SPATIAL_TREE_KERNELS_BOUNDS_H

#include "spatial/shapes/exact_turned.h"
#include "spatial/tree/kernels/lanes.h"

#define SLACK 0x1p-20

typedef struct float_box {
    float min[DIMENSIONS];
    float max[DIMENSIONS];
} float_box;

/* The least box of floats that contains the probe's. */
KERNEL float_box outer_box(const orr_probe *probe)
{
    float_box box;
    EACH_AXIS (axis) {
        box.min[axis] = orr_float_floor(probe->min[axis]);
        box.max[axis] = orr_float_ceiling(probe->max[axis]);
    }
    return box;
}

/* A float compares with this box exactly as it does with the probe's. It may be inverted. */
KERNEL float_box inner_box(const orr_probe *probe)
{
    float_box box;
    EACH_AXIS (axis) {
        box.min[axis] = orr_float_ceiling(probe->min[axis]);
        box.max[axis] = orr_float_floor(probe->max[axis]);
    }
    return box;
}

/* No squared distance computed in floats is above this if the true one is within `distance`. */
KERNEL float square_above(double distance)
{
    return (float)(distance * distance * (1 + SLACK) + FLT_MIN);
}

/* One that is not above this is truly within `distance`. */
KERNEL float square_below(double distance)
{
    const double square = distance * distance * (1 - SLACK) - FLT_MIN;
    return (float)ORR_MIN(square, FLT_MAX / 2);
}

/* The squared distance from `box` to each lane's nearest point. */
KERNEL floats squared_gap(const float *node, size_t part, const float_box *box)
{
    floats sum = {0};
    EACH_AXIS (axis) {
        const floats gap = greater(greater(lower(node, axis, part) - box->max[axis],
                                           box->min[axis] - upper(node, axis, part)),
                                   splat(0));
        sum = axis == 0 ? gap * gap : sum + gap * gap;
    }
    return sum;
}

/* The same to its furthest point. */
KERNEL floats squared_span(const float *node, size_t part, const float_box *box)
{
    floats sum = {0};
    EACH_AXIS (axis) {
        const floats span = greater(greater(upper(node, axis, part) - box->max[axis],
                                            box->min[axis] - lower(node, axis, part)),
                                    splat(0));
        sum = axis == 0 ? span * span : sum + span * span;
    }
    return sum;
}

/* A moving box. On each axis it meets one plane of a node first and leaves by the other. */
typedef struct course {
    size_t near_plane[DIMENSIONS];
    size_t far_plane[DIMENSIONS];
    float front[DIMENSIONS];
    float back[DIMENSIONS];
    float early[DIMENSIONS]; /* Distance along the course for each unit of the axis: too little, */
    float late[DIMENSIONS];  /* and too much. */
} course;

KERNEL course course_of(const orr_probe *probe)
{
    const float_box box = outer_box(probe);
    course made;
    EACH_AXIS (axis) {
        const double step = probe->direction[axis];
        const size_t falls = signbit(step) != 0;
        const float faces[2] = {box.min[axis], box.max[axis]};
        const double rate = probe->speed * (1 / fabs(step));
        const double early = rate * (1 - SLACK);
        made.near_plane[axis] = axis + falls * DIMENSIONS;
        made.far_plane[axis] = axis + (1 - falls) * DIMENSIONS;
        made.front[axis] = faces[1 - falls];
        made.back[axis] = faces[falls];
        made.early[axis] = (float)copysign(ORR_MIN(early, FLT_MAX), step);
        made.late[axis] = (float)copysign(rate * (1 + SLACK), step);
    }
    return made;
}

/* Sets where the course enters each lane, and gives where it leaves, or else `end`. A course that
 * runs in a lane's face computes 0 times infinity, and that NaN is passed over. */
KERNEL floats crossing(const float *node, size_t part, const course *path, float end, floats *entry)
{
    floats first = splat(0);
    floats last = splat(end);
    EACH_AXIS (axis) {
        const floats to_near = lower(node, path->near_plane[axis], part) - path->front[axis];
        const floats to_far = lower(node, path->far_plane[axis], part) - path->back[axis];
        first = greater(to_near * path->early[axis], first);
        last = lesser(to_far * path->late[axis], last);
    }
    *entry = first;
    return last;
}

/* Sets where the course enters each lane, and gives all ones where it does. */
KERNEL ints enters(const float *node, size_t part, const course *path, floats *entry)
{
    const floats last = crossing(node, part, path, INFINITY, entry);
    return *entry <= last;
}

/* The shape that a row answers by, in a tree that keeps copies. */
KERNEL orr_solid indexed_solid(const orr_rtree *tree, uint32_t location)
{
    orr_shape_format format = tree->format;
    format.dimensions = DIMENSIONS;
    return orr_solid_of(format, orr_pages_at(tree->shapes, location, format.size));
}

/* The same in any tree, for the row in a leaf's lane. */
KERNEL orr_solid solid_at(const orr_rtree *tree, const float *lane)
{
    if (tree->shapes != NULL) {
        return indexed_solid(tree, *orr_children(lane, DIMENSIONS));
    }
    orr_solid solid = {{0}, {0}, 0};
    EACH_AXIS (axis) {
        solid.min[axis] = lane[axis * ORR_NODE_LANES];
        solid.max[axis] = lane[(DIMENSIONS + axis) * ORR_NODE_LANES];
    }
    return solid;
}

/* Whether a row's shape is a turned box, of which its solid is only the bounds. */
KERNEL bool is_turned(const orr_rtree *tree, uint32_t location, orr_turned_box *box)
{
    orr_shape_format format = tree->format;
    format.dimensions = DIMENSIONS;
    if (ORR_LIKELY(tree->obbs == NULL) || !orr_obb_slants(format, orr_row_obb(tree, location))) {
        return false;
    }
    orr_turned_box_of(format, orr_row_obb(tree, location), box);
    return true;
}

/* The distance to a row's shape, or any beyond `reach` if it is further than that. */
KERNEL double row_distance(const orr_probe *probe, const orr_rtree *tree, uint32_t location,
                           const orr_solid *solid, double reach)
{
    const double distance = orr_exact_distance(probe, solid, DIMENSIONS);
    orr_turned_box box;
    if (ORR_UNLIKELY(tree->obbs != NULL) && distance <= reach && is_turned(tree, location, &box)) {
        const orr_solid bounds = *solid; /* So that `solid` can stay in registers. */
        return orr_turned_distance(probe, &bounds, &box);
    }
    return distance;
}

KERNEL void prefetch_row(const orr_rtree *tree, uint32_t location)
{
    ORR_PREFETCH(orr_row_entity(tree, location));
    if (tree->shapes != NULL) {
        ORR_PREFETCH(orr_pages_at(tree->shapes, location, tree->format.size));
        if (ORR_UNLIKELY(tree->obbs != NULL)) {
            ORR_PREFETCH((const uint8_t *)orr_row_obb(tree, location) + tree->format.size);
        }
    }
}

#endif
