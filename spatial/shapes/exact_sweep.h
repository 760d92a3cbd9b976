/* The sweep against a box, inline so that a kernel can compile it for its dimensions.
 *
 * Times are multiples of the probe's direction as given. Dividing by it, where multiplying by a
 * unit vector's reciprocal would round twice, keeps a ray through a corner a hit. */
#ifndef ORR_SPATIAL_SHAPES_EXACT_SWEEP_H
#define ORR_SPATIAL_SHAPES_EXACT_SWEEP_H

#include "spatial/shapes/exact.h"

enum { ORR_NO_FACE = 3 };

/* As orr_exact_meet_box(). */
ORR_INLINE bool orr_sweep_meet_box(const orr_probe *probe, const orr_solid *box, size_t dimensions,
                                   double *time, size_t *face)
{
    double enter = 0;
    double leave = INFINITY;
    *face = ORR_NO_FACE;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double to_min = box->min[axis] - probe->max[axis];
        const double to_max = box->max[axis] - probe->min[axis];
        const double step = probe->direction[axis];
        if (step == 0) {
            if (to_min > 0 || to_max < 0) {
                return false;
            }
            continue;
        }
        const double one = to_min / step;
        const double other = to_max / step;
        const double first = ORR_MIN(one, other);
        const double last = ORR_MAX(one, other);
        /* As arithmetic, since a branch on it would be mispredicted half the time. */
        *face += (axis - *face) * (first > enter);
        enter = ORR_MAX(first, enter);
        leave = ORR_MIN(last, leave);
    }
    *time = enter;
    return enter <= leave;
}

/* As orr_exact_advance(). */
ORR_INLINE double orr_sweep_advance(const orr_probe *probe, size_t dimensions, double time,
                                    double point[3])
{
    point[2] = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double centre = probe->min[axis] + (probe->max[axis] / 2 - probe->min[axis] / 2);
        point[axis] = centre + time * probe->direction[axis];
    }
    return time * probe->speed;
}

/* As orr_exact_sweep(), for a solid with no radius and a probe with no `touch_slack`. */
ORR_INLINE bool orr_sweep_box(const orr_probe *probe, const orr_solid *box, size_t dimensions,
                              double *distance, orr_contact *contact)
{
    double time;
    size_t face;
    if (!orr_sweep_meet_box(probe, box, dimensions, &time, &face)) {
        return false;
    }
    for (size_t axis = 0; axis < 3; axis++) {
        contact->normal[axis] = (face == axis) * (1 - 2 * (probe->direction[axis] > 0));
    }
    *distance = orr_sweep_advance(probe, dimensions, time, contact->point);
    return true;
}

#endif
