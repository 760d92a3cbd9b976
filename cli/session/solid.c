#include "cli/session/solid.h"

#include "cli/text/failure.h"

#include <string.h>

const char *const PLANES[] = {"xy", "xz", "yz", NULL};

static inline double real_at(const char *value, bool is_double, size_t position)
{
    return is_double ? ((const double *)value)[position] : ((const float *)value)[position];
}

/* Along one axis of its own space. One that is inside out gets NaN for its centre. */
static inline double middle_of(double low, double high, double radius)
{
    return low <= high && radius >= 0 ? low / 2 + high / 2 : NAN;
}

static inline void place(const value_type *type, const char *value, solid *made)
{
    const bool is_double = type->scalar == ORR_F64, has_corners = is_box(type);
    const size_t dimensions = type->dimensions;
    made->radius = is_sphere(type) ? real_at(value, is_double, dimensions) : 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double low = real_at(value, is_double, axis);
        const double high = has_corners ? real_at(value, is_double, dimensions + axis) : low;
        made->half_edges[axis][axis] = high / 2 - low / 2;
        made->centre[axis] = middle_of(low, high, made->radius);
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

static inline solid make_solid(const component *of, const char *value, const orr_matrix *pose)
{
    solid made = {.radius = 0};
    if (of->spatial != NULL) {
        place(&of->spatial->type, value + of->spatial->desc.offset, &made);
    }
    if (pose != NULL) {
        carry(pose, &made);
    }
    return made;
}

/* With no pose, an axis needs only its own numbers. Each kind of shape has a loop to itself. */
static inline void span_axis(const component *of, bool is_double, const char *values, size_t count,
                             size_t axis, spans *made)
{
    const value_type *type = &of->spatial->type;
    const size_t size = of->desc.size, dimensions = type->dimensions;
    const char *value = values + of->spatial->desc.offset;
    double *centres = made->centres[axis], *reaches = made->reaches[axis];
    if (is_box(type)) {
        for (size_t at = 0; at < count; at++, value += size) {
            const double low = real_at(value, is_double, axis),
                         high = real_at(value, is_double, dimensions + axis);
            centres[at] = middle_of(low, high, 0);
            reaches[at] = high / 2 - low / 2;
        }
    } else if (is_sphere(type)) {
        for (size_t at = 0; at < count; at++, value += size) {
            reaches[at] = real_at(value, is_double, dimensions);
            centres[at] = reaches[at] >= 0 ? real_at(value, is_double, axis) : NAN;
        }
    } else {
        memset(reaches, 0, count * sizeof *reaches);
        for (size_t at = 0; at < count; at++, value += size) {
            centres[at] = real_at(value, is_double, axis);
        }
    }
}

void make_spans(const component *of, const void *values, const orr_matrix *poses, size_t count,
                spans *made)
{
    if (poses != NULL || of->spatial == NULL) {
        for (size_t at = 0; at < count; at++) {
            const solid body = make_solid(of, (const char *)values + at * of->desc.size,
                                          poses != NULL ? &poses[at] : NULL);
            for (int axis = 0; axis < 3; axis++) {
                made->centres[axis][at] = body.centre[axis];
                made->reaches[axis][at] = reach_of(&body, axis);
            }
        }
        return;
    }
    const value_type *type = &of->spatial->type;
    for (size_t axis = 0; axis < type->dimensions; axis++) {
        if (type->scalar == ORR_F64) {
            span_axis(of, true, values, count, axis, made);
        } else {
            span_axis(of, false, values, count, axis, made);
        }
    }
    if (type->dimensions == 2) {
        memset(made->centres[2], 0, count * sizeof(double));
        memset(made->reaches[2], 0, count * sizeof(double));
        if (is_sphere(type)) {
            memcpy(made->reaches[2], made->reaches[0], count * sizeof(double));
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
    *made = make_solid(of, value, status == ORR_OK ? &pose : NULL);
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
