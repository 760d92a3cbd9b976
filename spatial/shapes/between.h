/* A shape part of the way from one of its values to the next.
 *
 * Coordinates and radii change at a steady rate. So do the centre and the sides of a box in local
 * space, which stays a box as it turns, by the shortest way. */
#ifndef ORR_SPATIAL_SHAPES_BETWEEN_H
#define ORR_SPATIAL_SHAPES_BETWEEN_H

#include "spatial/shapes/body.h"

/* Two valid shapes in world space, with their OBBs or NULL. */
typedef struct orr_shape_step {
    const void *shapes[2];
    const void *obbs[2];
} orr_shape_step;

/* How far the centre goes. */
double orr_step_length(orr_shape_format format, const orr_shape_step *step);

/* `fraction` is from 0 to 1. */
void orr_step_body(orr_shape_format format, const orr_shape_step *step, double fraction,
                   orr_body *body);

/* Whether it may take the body outside the box around its two shapes. */
static inline bool orr_step_may_turn(orr_shape_format format, const orr_shape_step *step)
{
    return step->obbs[0] != NULL &&
           memcmp((const uint8_t *)step->obbs[0] + format.size,
                  (const uint8_t *)step->obbs[1] + format.size,
                  sizeof(float) * format.dimensions * format.dimensions) != 0;
}

/* As orr_shape_bound(), for the body at every fraction. */
void orr_step_bound(orr_shape_format format, const orr_shape_step *step, float *box);

#endif
