/* A shape in the two forms that the tree computes with: exact in doubles, and bounded in floats. */
#ifndef ORR_SPATIAL_SHAPES_SOLID_H
#define ORR_SPATIAL_SHAPES_SOLID_H

#include "spatial/shapes/shape.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Everything within `radius` of a box. A sphere's box is its centre, and the others' radius is 0.
 * Axes past the shape's dimensions are 0. */
typedef struct orr_solid {
    double min[3];
    double max[3];
    double radius;
} orr_solid;

/* With the `format` a constant, the inline functions below lose all their branches on it. This runs
 * `call`, in which `fixed` is such a constant, equal to `format`. */
#define ORR_WITH_FIXED_FORMAT(format, call)                                                        \
    switch ((format).kind * 4 + ((format).dimensions - 2) * 2 + (format).is_double) {              \
        ORR_FORMAT_CASES_(ORR_SHAPE_POINT, call)                                                   \
        ORR_FORMAT_CASES_(ORR_SHAPE_BOX, call)                                                     \
        ORR_FORMAT_CASES_(ORR_SHAPE_SPHERE, call)                                                  \
    }
#define ORR_FORMAT_CASES_(kind, call)                                                              \
    ORR_FORMAT_CASE_(kind, 2, 0, call)                                                             \
    ORR_FORMAT_CASE_(kind, 2, 1, call)                                                             \
    ORR_FORMAT_CASE_(kind, 3, 0, call)                                                             \
    ORR_FORMAT_CASE_(kind, 3, 1, call)
#define ORR_FORMAT_CASE_(kind, dimensions, is_double, call)                                        \
    case (kind)*4 + ((dimensions)-2) * 2 + (is_double): {                                          \
        const orr_shape_format fixed = orr_shape_format_make(kind, dimensions, is_double);         \
        call;                                                                                      \
        break;                                                                                     \
    }

ORR_INLINE orr_shape_format orr_shape_format_make(uint32_t kind, uint32_t dimensions,
                                                  bool is_double)
{
    const uint32_t scalars =
        kind == ORR_SHAPE_BOX ? 2 * dimensions : dimensions + (kind == ORR_SHAPE_SPHERE);
    return (orr_shape_format){(uint8_t)kind, (uint8_t)dimensions, is_double,
                              (uint8_t)(scalars * (is_double ? 8 : 4))};
}

/* Whether a box of floats says all that there is to say about such a shape. */
ORR_INLINE bool orr_shape_fits_floats(orr_shape_format format)
{
    return !format.is_double && format.kind != ORR_SHAPE_SPHERE;
}

ORR_INLINE float orr_load_float(const void *value, size_t position)
{
    float scalar;
    memcpy(&scalar, (const uint8_t *)value + position * sizeof scalar, sizeof scalar);
    return scalar;
}

ORR_INLINE double orr_shape_scalar(orr_shape_format format, const void *value, size_t position)
{
    if (!format.is_double) {
        return orr_load_float(value, position);
    }
    double scalar;
    memcpy(&scalar, (const uint8_t *)value + position * sizeof scalar, sizeof scalar);
    return scalar;
}

/* The position of a value's first upper coordinate. */
ORR_INLINE size_t orr_shape_upper(orr_shape_format format)
{
    return format.kind == ORR_SHAPE_BOX ? format.dimensions : 0;
}

ORR_INLINE orr_solid orr_solid_of(orr_shape_format format, const void *value)
{
    orr_solid solid = {{0}, {0}, 0};
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        solid.min[axis] = orr_shape_scalar(format, value, axis);
        solid.max[axis] = orr_shape_scalar(format, value, orr_shape_upper(format) + axis);
    }
    if (format.kind == ORR_SHAPE_SPHERE) {
        solid.radius = orr_shape_scalar(format, value, format.dimensions);
    }
    return solid;
}

ORR_INLINE bool orr_solid_is_valid(const orr_solid *solid, uint32_t dimensions)
{
    bool valid = (solid->radius >= 0) & (solid->radius <= DBL_MAX);
    for (size_t axis = 0; axis < dimensions; axis++) {
        valid &= (solid->min[axis] >= -DBL_MAX) & (solid->min[axis] <= solid->max[axis]) &
                 (solid->max[axis] <= DBL_MAX);
    }
    return valid;
}

/* Whether a matrix, whose columns are `stride` floats apart, takes an axis to one that is slanted.
 * If not, a carried box is its own bounds. A quarter turn in floats is off by their rounding, and
 * that much does not count. */
ORR_INLINE bool orr_matrix_slants(const void *columns, size_t stride, size_t dimensions)
{
    bool slants = false;
    for (size_t column = 0; column < dimensions; column++) {
        const float x = fabsf(orr_load_float(columns, column * stride));
        const float y = fabsf(orr_load_float(columns, column * stride + 1));
        const float z = dimensions == 3 ? fabsf(orr_load_float(columns, column * stride + 2)) : 0;
        const float lesser = ORR_MIN(x, y);
        const float greater = ORR_MAX(x, y);
        const float second = dimensions == 3 ? ORR_MAX(lesser, ORR_MIN(greater, z)) : lesser;
        slants |= second > (dimensions == 3 ? ORR_MAX(greater, z) : greater) * 0x1p-22F;
    }
    return slants;
}

ORR_INLINE bool orr_obb_slants(orr_shape_format format, const void *obb)
{
    return orr_matrix_slants((const uint8_t *)obb + format.size, format.dimensions,
                             format.dimensions);
}

/* How far a sphere's bounds lie from its centre on one axis. The padding is far above the rounding
 * of any exact test, so that a sphere that passes one is never pruned by its bounds. */
ORR_INLINE double orr_sphere_extent(double centre, double radius)
{
    return radius + (fabs(centre) * 0x1p-40 + radius * 0x1p-40);
}

/* The greatest float that is not above `value`, which is not NaN. */
ORR_INLINE float orr_float_floor(double value)
{
    float rounded = (float)value;
    int32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    bits -= (rounded > value) * (bits < 0 ? -1 : 1);
    memcpy(&rounded, &bits, sizeof bits);
    return rounded;
}

ORR_INLINE float orr_float_ceiling(double value)
{
    return -orr_float_floor(-value);
}

/* Writes the lower and then the upper coordinates of a box of floats that contains the shape. They
 * are infinite only for a shape beyond the range of floats. Gives whether the shape is valid. */
ORR_INLINE bool orr_shape_bound(orr_shape_format format, const void *value, float *box)
{
    const size_t dimensions = format.dimensions;
    if (orr_shape_fits_floats(format)) {
        bool valid = true;
        for (size_t axis = 0; axis < dimensions; axis++) {
            const float low = orr_load_float(value, axis);
            const float high = orr_load_float(value, orr_shape_upper(format) + axis);
            valid &= (low >= -FLT_MAX) & (low <= high) & (high <= FLT_MAX);
            box[axis] = low;
            box[dimensions + axis] = high;
        }
        return valid;
    }
    const orr_solid solid = orr_solid_of(format, value);
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double extent =
            format.kind == ORR_SHAPE_SPHERE ? orr_sphere_extent(solid.min[axis], solid.radius) : 0;
        box[axis] = orr_float_floor(solid.min[axis] - extent);
        box[dimensions + axis] = orr_float_ceiling(solid.max[axis] + extent);
    }
    return orr_solid_is_valid(&solid, format.dimensions);
}

#endif
