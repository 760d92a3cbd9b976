#include "spatial/shapes/slabs.h"

bool orr_slabs_overlap(const orr_slabs *slabs)
{
    for (size_t at = 0; at < slabs->count; at++) {
        if (slabs->items[at].low > 0 || slabs->items[at].high < 0) {
            return false;
        }
    }
    return true;
}

bool orr_slabs_meet(const orr_slabs *slabs, const orr_probe *probe, double *time, double normal[3])
{
    const orr_slab *entered = NULL;
    double enter = 0;
    double leave = INFINITY;
    for (const orr_slab *slab = slabs->items; slab < slabs->items + slabs->count; slab++) {
        const double step = orr_dot(slab->normal, probe->direction);
        if (step == 0) {
            if (slab->low > 0 || slab->high < 0) {
                return false;
            }
            continue;
        }
        const double first = (step > 0 ? slab->low : slab->high) / step;
        const double last = (step > 0 ? slab->high : slab->low) / step;
        entered = first > enter ? slab : entered;
        enter = ORR_MAX(first, enter);
        leave = ORR_MIN(last, leave);
    }
    const bool is_along = entered != NULL && orr_dot(entered->normal, probe->direction) > 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double part = entered != NULL ? entered->normal[axis] : 0;
        normal[axis] = is_along ? 0 - part : part;
    }
    *time = enter;
    return enter <= leave;
}

/* The depth of an overlap is the least over the slabs. So the sweep goes deeper exactly if it meets
 * the shape with every slab made thinner by the depth that it starts at. */
bool orr_slabs_moves_into(const orr_slabs *slabs, const orr_probe *probe, double size,
                          double normal[3])
{
    double depth = INFINITY;
    for (size_t at = 0; at < slabs->count; at++) {
        depth = fmin(depth, fmin(-slabs->items[at].low, slabs->items[at].high));
    }
    orr_slabs inner = *slabs;
    for (orr_slab *slab = inner.items; slab < inner.items + inner.count; slab++) {
        double magnitude = size;
        for (size_t axis = 0; axis < 3; axis++) {
            magnitude +=
                fabs(slab->normal[axis]) * fmax(fabs(probe->min[axis]), fabs(probe->max[axis]));
        }
        /* Never 0, which would leave a ray that starts at the origin touching. */
        const double slack = fmax(magnitude, 0x1p-500) * probe->touch_slack;
        const double inset = fmax(depth, 0) + slack;
        if (slab->low + inset <= slab->high - inset) {
            slab->low += inset;
            slab->high -= inset;
        } else if (slab->low <= slack && slab->high >= -slack) {
            return false; /* It starts in the middle, so either way is out. */
        } else {
            /* A wall with no thickness is moved into by crossing it. */
            slab->low = slab->high = slab->low / 2 + slab->high / 2;
        }
    }
    double time;
    return orr_slabs_meet(&inner, probe, &time, normal);
}
