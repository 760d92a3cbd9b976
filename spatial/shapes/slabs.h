/* Two convex shapes overlap if their shadows do on each of a few separating axes. A slab says, for
 * one such axis, how far a probe may be moved along it and still overlap a shape. */
#ifndef ORR_SPATIAL_SHAPES_SLABS_H
#define ORR_SPATIAL_SHAPES_SLABS_H

#include "spatial/shapes/exact.h"

typedef struct orr_slab {
    double normal[3]; /* Of unit length. */
    double low;       /* They overlap on it while the probe is moved from this far */
    double high;      /* to this far. */
} orr_slab;

/* Two boxes have three faces each, and nine pairs of edges. Ties go to the earlier slab. */
typedef struct orr_slabs {
    size_t count;
    orr_slab items[15];
} orr_slabs;

bool orr_slabs_overlap(const orr_slabs *slabs);

/* Whether a sweep meets the shape, when, in multiples of its direction, and with which normal: zero
 * if it does from the start. */
bool orr_slabs_meet(const orr_slabs *slabs, const orr_probe *probe, double *time, double normal[3]);

/* Whether a sweep goes deeper into the shape than it starts, by more than the rounding of the
 * probe's coordinates and of the shape's `size`. If so, sets the normal of the face that it enters
 * by. */
bool orr_slabs_moves_into(const orr_slabs *slabs, const orr_probe *probe, double size,
                          double normal[3]);

#endif
