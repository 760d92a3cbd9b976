/* The values of spatial fields: points, boxes and spheres, 2D or 3D, of floats or doubles.
 *
 * A value is the field's bytes, at any alignment. Only orr_shape_fault() and the transforms take
 * one that is not valid. */
#ifndef ORR_SPATIAL_SHAPES_SHAPE_H
#define ORR_SPATIAL_SHAPES_SHAPE_H

#include "base/compiler.h"

#include <orrery/schema.h>

enum { ORR_SHAPE_POINT, ORR_SHAPE_BOX, ORR_SHAPE_SPHERE };
enum { ORR_MAX_SHAPE_SIZE = 48, ORR_MAX_OBB_SIZE = ORR_MAX_SHAPE_SIZE + 48 };

typedef struct orr_shape_format {
    uint8_t kind; /* ORR_SHAPE_* */
    uint8_t dimensions;
    bool is_double;
    uint8_t size; /* Bytes in a value. */
} orr_shape_format;

/* `type` is an ORR_VEC*, ORR_AABB* or ORR_SPHERE*. Any other gives a `size` of 0. */
orr_shape_format orr_shape_format_of(uint32_t type);

/* NULL for a valid value, or else static words that finish "the field ...": "has a NaN". */
const char *orr_shape_fault(orr_shape_format format, const void *value);

/* In 2D the third coordinate is 0. */
void orr_shape_centre(orr_shape_format format, const void *value, double centre[3]);

/* Carries a value through a column-major matrix of uniform scale. A box becomes the bounds of the
 * carried box, rounded outward if it is turned, and a 2D shape lies in the plane z = 0. What is not
 * valid stays so. */
void orr_shape_transform(orr_shape_format format, const void *value, const float matrix[16],
                         void *out);

/* The same for `count` values `stride` bytes apart, each with the next 16 floats of `matrices`.
 * `out` is dense. */
void orr_shape_transform_rows(orr_shape_format format, const void *values, size_t stride,
                              const float *matrices, size_t count, void *out);

/* An OBB, or oriented bounding box, is all of a box that a matrix carries: the box in local space,
 * and then in floats the matrix's axes and its origin, as far as the box has dimensions. */
static inline size_t orr_obb_size(orr_shape_format format)
{
    return format.size + sizeof(float) * (format.dimensions + 1u) * format.dimensions;
}

/* Writes the dense OBBs of `count` boxes. NULL `matrices` stand for the identity. */
void orr_obb_rows(orr_shape_format format, const void *boxes, size_t stride, const float *matrices,
                  size_t count, void *out);

/* All that a tree answers by for one entity. */
typedef struct orr_world_shape {
    uint8_t shape[ORR_MAX_SHAPE_SIZE]; /* In world space. */
    uint8_t obb[ORR_MAX_OBB_SIZE];     /* In a tree that has OBBs. */
    uint32_t category;
} orr_world_shape;

#endif
