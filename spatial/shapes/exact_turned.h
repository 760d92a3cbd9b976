/* The exact tests for a box that a matrix has carried out of line with the axes.
 *
 * Each is asked only about a box whose `bounds` have passed the same test, and never finds it
 * nearer than they are, so the tree's pruning stays right. The matrix is taken as it is: its axes
 * need not be square to each other, and in 2D they may even be parallel. */
#ifndef ORR_SPATIAL_SHAPES_EXACT_TURNED_H
#define ORR_SPATIAL_SHAPES_EXACT_TURNED_H

#include "spatial/shapes/exact.h"

/* The points `centre` + the sum of t * axes[i], for each t within half[i] of 0. */
typedef struct orr_turned_box {
    double centre[3];
    double axes[3][3]; /* Of unit length, or zero. In 2D the last is z, with no extent. */
    double half[3];
} orr_turned_box;

void orr_turned_box_of(orr_shape_format format, const void *obb, orr_turned_box *box);

/* As orr_exact_distance(). To a box probe it gives only 0 or INFINITY. */
double orr_turned_distance(const orr_probe *probe, const orr_solid *bounds,
                           const orr_turned_box *box);

/* Between two turned boxes. In 2D, two that have no area and lie on one line may seem to touch
 * where their bounds do not. */
double orr_turned_pair_distance(const orr_turned_box *a, const orr_turned_box *b,
                                uint32_t dimensions);

bool orr_turned_frustum(const orr_probe *probe, const orr_turned_box *box);

/* As orr_exact_sweep(), and tests the bounds itself. */
bool orr_turned_sweep(const orr_probe *probe, const orr_solid *bounds, const orr_turned_box *box,
                      double *distance, orr_contact *contact);

#endif
