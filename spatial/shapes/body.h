/* A shape as the exact tests take it: a solid, or a turned box with its bounds. */
#ifndef ORR_SPATIAL_SHAPES_BODY_H
#define ORR_SPATIAL_SHAPES_BODY_H

#include "spatial/shapes/exact_turned.h"

typedef struct orr_body {
    orr_solid solid; /* Only the bounds, if it is turned. */
    bool is_turned;
    orr_turned_box box;
} orr_body;

/* `shape` is in world space. `obb` is NULL, unless it is the bounds of a box in local space. */
ORR_INLINE void orr_body_of(orr_shape_format format, const void *shape, const void *obb,
                            orr_body *body)
{
    body->solid = orr_solid_of(format, shape);
    body->is_turned = obb != NULL && orr_obb_slants(format, obb);
    if (body->is_turned) {
        orr_turned_box_of(format, obb, &body->box);
    }
}

/* From a box, radius, around or nearest probe, with the same bits as a search of a tree. */
double orr_body_distance(const orr_body *body, const orr_probe *probe);

/* Whether any probe finds the body within its reach, and if it measures, how far away. Only a sweep
 * sets `contact`. It too has the bits of a search of a tree. */
bool orr_body_meets(const orr_body *body, const orr_probe *probe, double *distance,
                    orr_contact *contact);

/* Between the nearest points of two bodies. */
double orr_bodies_distance(const orr_body *a, const orr_body *b, uint32_t dimensions);

#endif
