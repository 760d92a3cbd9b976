#include "spatial/shapes/solid.h"

orr_shape_format orr_shape_format_of(uint32_t type)
{
    if (type < ORR_VEC2F || type > ORR_SPHERE3D) {
        return (orr_shape_format){0};
    }
    /* Each kind has four types in a row: 2F, 3F, 2D, 3D. */
    const uint32_t position = type - ORR_VEC2F;
    return orr_shape_format_make(position / 4, 2 + position % 2, position % 4 >= 2);
}

static const char *name_fault(orr_shape_format format, const void *value)
{
    const size_t scalars = format.size / (format.is_double ? sizeof(double) : sizeof(float));
    for (size_t position = 0; position < scalars; position++) {
        const double scalar = orr_shape_scalar(format, value, position);
        if (!isfinite(scalar)) {
            return isnan(scalar) ? "has a NaN" : "has an infinite coordinate";
        }
    }
    return format.kind == ORR_SHAPE_BOX ? "is inverted: its min is above its max"
                                        : "has a negative radius";
}

ORR_INLINE bool is_valid(orr_shape_format format, const void *value)
{
    const orr_solid solid = orr_solid_of(format, value);
    return orr_solid_is_valid(&solid, format.dimensions);
}

const char *orr_shape_fault(orr_shape_format format, const void *value)
{
    bool valid = false;
    ORR_WITH_FIXED_FORMAT(format, valid = is_valid(fixed, value))
    return ORR_LIKELY(valid) ? NULL : name_fault(format, value);
}

void orr_shape_centre(orr_shape_format format, const void *value, double centre[3])
{
    orr_solid solid = {{0}, {0}, 0};
    ORR_WITH_FIXED_FORMAT(format, solid = orr_solid_of(fixed, value))
    for (size_t axis = 0; axis < 3; axis++) {
        centre[axis] = solid.min[axis] == solid.max[axis]
                           ? solid.min[axis]
                           : solid.min[axis] / 2 + solid.max[axis] / 2;
    }
}

ORR_INLINE void store_scalar(orr_shape_format format, uint8_t *out, size_t position, double scalar)
{
    if (format.is_double) {
        memcpy(out + position * sizeof scalar, &scalar, sizeof scalar);
    } else {
        const float narrow = (float)scalar;
        memcpy(out + position * sizeof narrow, &narrow, sizeof narrow);
    }
}

ORR_INLINE void transform(orr_shape_format format, const void *value, const float *matrix,
                          uint8_t *out)
{
    const orr_solid solid = orr_solid_of(format, value);
    if (ORR_UNLIKELY(!orr_solid_is_valid(&solid, format.dimensions))) {
        memmove(out, value, format.size);
        return;
    }
    const bool rounds_outward = format.kind == ORR_SHAPE_BOX && !format.is_double &&
                                orr_matrix_slants(matrix, 4, format.dimensions);
    for (size_t row = 0; row < format.dimensions; row++) {
        double low = matrix[12 + row];
        double high = low;
        for (size_t column = 0; column < format.dimensions; column++) {
            const double from_min = matrix[4 * column + row] * solid.min[column];
            const double from_max = matrix[4 * column + row] * solid.max[column];
            low += ORR_MIN(from_min, from_max);
            high += ORR_MAX(from_min, from_max);
        }
        if (rounds_outward) {
            low = orr_float_floor(low);
            high = orr_float_ceiling(high);
        }
        store_scalar(format, out, row, low);
        store_scalar(format, out, orr_shape_upper(format) + row, high);
    }
    if (format.kind == ORR_SHAPE_SPHERE) {
        const double x = matrix[0], y = matrix[1], z = matrix[2];
        store_scalar(format, out, format.dimensions, solid.radius * sqrt(x * x + y * y + z * z));
    }
}

ORR_INLINE void transform_rows(orr_shape_format format, const uint8_t *values, size_t stride,
                               const float *matrices, size_t count, uint8_t *out)
{
    for (size_t row = 0; row < count; row++) {
        transform(format, values + row * stride, matrices + row * 16, out + row * format.size);
    }
}

void orr_shape_transform_rows(orr_shape_format format, const void *values, size_t stride,
                              const float *matrices, size_t count, void *out)
{
    ORR_WITH_FIXED_FORMAT(format, transform_rows(fixed, values, stride, matrices, count, out))
}

void orr_shape_transform(orr_shape_format format, const void *value, const float matrix[16],
                         void *out)
{
    orr_shape_transform_rows(format, value, 0, matrix, 1, out);
}

ORR_INLINE void obb_rows(orr_shape_format format, const uint8_t *boxes, size_t stride,
                         const float *matrices, size_t count, uint8_t *out)
{
    static const float identity[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
    const size_t column_size = format.dimensions * sizeof(float);
    for (size_t row = 0; row < count; row++) {
        const float *matrix = matrices != NULL ? matrices + row * 16 : identity;
        memcpy(out, boxes + row * stride, format.size);
        out += format.size;
        for (size_t column = 0; column <= format.dimensions; column++, out += column_size) {
            memcpy(out, matrix + 4 * (column < format.dimensions ? column : 3), column_size);
        }
    }
}

void orr_obb_rows(orr_shape_format format, const void *boxes, size_t stride, const float *matrices,
                  size_t count, void *out)
{
    ORR_WITH_FIXED_FORMAT(format, obb_rows(fixed, boxes, stride, matrices, count, out))
}
