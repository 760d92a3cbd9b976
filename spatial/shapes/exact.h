/* The tests that decide whether a shape is a hit, in doubles and the same on every vector path. */
#ifndef ORR_SPATIAL_SHAPES_EXACT_H
#define ORR_SPATIAL_SHAPES_EXACT_H

#include "spatial/shapes/probe.h"
#include "spatial/shapes/solid.h"

ORR_INLINE double orr_dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* The length of a vector whose squares leave the range of doubles. */
double orr_extreme_length(double x, double y, double z);

ORR_INLINE double orr_length(const double vector[3])
{
    const double x = vector[0], y = vector[1], z = vector[2];
    const double squared = x * x + y * y + z * z;
    if (ORR_UNLIKELY(squared > 1e280 || (squared < 1e-280 && fabs(x) + fabs(y) + fabs(z) > 0))) {
        return orr_extreme_length(x, y, z);
    }
    return sqrt(squared);
}

/* From the probe's box or point to the nearest point of `solid`. */
ORR_INLINE double orr_exact_distance(const orr_probe *probe, const orr_solid *solid,
                                     uint32_t dimensions)
{
    double gaps[3] = {0, 0, 0};
    for (size_t axis = 0; axis < dimensions; axis++) {
        /* Clamping first leaves compilers no branch to make out of a comparison with zero. */
        const double above = ORR_MAX(solid->min[axis], probe->max[axis]) - probe->max[axis];
        const double below = probe->min[axis] - ORR_MIN(solid->max[axis], probe->min[axis]);
        gaps[axis] = above + below;
    }
    const double length = orr_length(gaps);
    return ORR_MAX(length, solid->radius) - solid->radius;
}

/* Whether a sweep meets `solid` at any distance, and if so where. */
bool orr_exact_sweep(const orr_probe *probe, const orr_solid *solid, double *distance,
                     orr_contact *contact);

/* Its two parts that serve any shape. Times are multiples of the probe's direction. */

/* When the moving box first touches `box`, and on which axis; 3 if it does from the start. */
bool orr_exact_meet_box(const orr_probe *probe, const orr_solid *box, double *time, size_t *face);

/* Sets where the moving box's centre is at `time`, and gives how far it has come. */
double orr_exact_advance(const orr_probe *probe, double time, double point[3]);

/* Whether `solid` has a point inside all of the probe's planes. */
bool orr_exact_frustum(const orr_probe *probe, const orr_solid *solid);

/* The box around `solid`, padded for a sphere. */
ORR_INLINE orr_solid orr_solid_bounds(const orr_solid *solid)
{
    orr_solid bounds = *solid;
    bounds.radius = 0;
    for (size_t axis = 0; solid->radius > 0 && axis < 3; axis++) {
        const double extent = orr_sphere_extent(solid->min[axis], solid->radius);
        bounds.min[axis] -= extent;
        bounds.max[axis] += extent;
    }
    return bounds;
}

/* A power of two that brings `magnitude` near 1, or 1 if it can be raised to the fourth power as it
 * is. Scaling by it loses nothing. */
double orr_safe_scale(double magnitude);

#endif
