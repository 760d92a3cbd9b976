#include "cli/session/solid.h"

#include "cli/text/failure.h"

const char *const PLANES[] = {"xy", "xz", "yz", NULL};

static inline double real_at(const char *value, bool is_double, size_t position)
{
    return is_double ? ((const double *)value)[position] : ((const float *)value)[position];
}

/* In its own space. One that is inside out gets NaN for its centre. */
static inline void place(const value_type *type, const char *value, solid *made)
{
    const bool is_double = type->scalar == ORR_F64, has_corners = is_box(type);
    const size_t dimensions = type->dimensions;
    made->radius = is_sphere(type) ? real_at(value, is_double, dimensions) : 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double low = real_at(value, is_double, axis);
        const double high = has_corners ? real_at(value, is_double, dimensions + axis) : low;
        made->half_edges[axis][axis] = high / 2 - low / 2;
        made->centre[axis] = low <= high && made->radius >= 0 ? low / 2 + high / 2 : NAN;
    }
}

static inline void carry(const orr_matrix *pose, solid *body)
{
    const float *m = pose->m;
    const double x = body->centre[0], y = body->centre[1], z = body->centre[2];
    for (int edge = 0; edge < 3; edge++) {
        const double half = body->half_edges[edge][edge];
        for (int axis = 0; axis < 3; axis++) {
            body->half_edges[edge][axis] = m[4 * edge + axis] * half;
        }
        body->centre[edge] = m[12 + edge] + m[edge] * x + m[4 + edge] * y + m[8 + edge] * z;
    }
    if (body->radius > 0) {
        body->radius *= sqrt((double)m[0] * m[0] + (double)m[1] * m[1] + (double)m[2] * m[2]);
    }
}

void make_solids(const component *of, const void *values, const orr_matrix *poses, size_t count,
                 solid *solids)
{
    const field *spatial = of->spatial;
    const value_type type = spatial != NULL ? spatial->type : (value_type){0};
    const char *value = (const char *)values + (spatial != NULL ? spatial->desc.offset : 0);
    for (size_t at = 0; at < count; at++) {
        solids[at] = (solid){.radius = 0};
        place(&type, value + at * of->desc.size, &solids[at]);
        if (poses != NULL) {
            carry(&poses[at], &solids[at]);
        }
    }
}

bool read_solid(orr_txn *txn, const component *of, orr_entity entity, solid *made)
{
    _Alignas(max_align_t) char value[ORR_MAX_COMPONENT_SIZE];
    orr_matrix pose;
    TRY(succeeded(orr_get(txn, entity, of->id, value, of->desc.size)));
    const orr_status status = is_posed(of)
                                  ? orr_get(txn, entity, ORR_LOCAL_TO_WORLD, &pose, sizeof pose)
                                  : ORR_NO_COMPONENT;
    TRY(status == ORR_NO_COMPONENT || succeeded(status));
    make_solids(of, value, status == ORR_OK ? &pose : NULL, 1, made);
    return true;
}

bounds bounds_of(const solid *body)
{
    bounds made;
    for (int axis = 0; axis < 3; axis++) {
        made.min[axis] = body->centre[axis] - reach_of(body, axis);
        made.max[axis] = body->centre[axis] + reach_of(body, axis);
    }
    return made;
}

bool is_drawable(const bounds *shape)
{
    bool ok = true;
    for (int axis = 0; axis < 3; axis++) {
        ok &= isfinite(shape->min[axis]) && isfinite(shape->max[axis]);
    }
    return ok;
}
