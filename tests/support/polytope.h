/* A carried box as its corners and faces, and slow ways to ask about it that share nothing with the
 * library's: clipping polygons, bisection and golden sections. In 2D every z is 0. */
#ifndef ORR_TESTS_POLYTOPE_H
#define ORR_TESTS_POLYTOPE_H

#include "tests/support/test.h"

/* A corner's number has a bit for each local axis on which it is at the box's upper end. */
typedef struct polytope {
    int dimensions;
    double corners[8][3];
} polytope;

/* The local box from `min` to `max`, grown on each side by `growth`, through a matrix. A negative
 * growth stops at flat. */
polytope polytope_of(int dimensions, const double *min, const double *max, double growth,
                     const orr_matrix *matrix);

/* Whether it has a point inside all of the planes, as `within` is. */
bool polytope_meets(const polytope *shape, const orr_plane *planes, size_t count,
                    const double within[3]);

/* How far the box from `min` to `max` goes along a unit `direction` until it touches, or INFINITY
 * if that is beyond `length`. */
double polytope_sweep(const polytope *shape, const double min[3], const double max[3],
                      const double direction[3], double length);

/* From the box, or any distance beyond `reach` if it is further than that. */
double polytope_distance(const polytope *shape, const double min[3], const double max[3],
                         double reach);

#endif
