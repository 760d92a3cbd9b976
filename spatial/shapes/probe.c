#include "spatial/shapes/exact.h"

static orr_status refuse_null(const char *name)
{
    return ORR_FAIL(ORR_INVALID, "the search's %s is NULL", name);
}

static orr_status check_vector(const double *vector, uint32_t dimensions, const char *name)
{
    if (vector == NULL) {
        return refuse_null(name);
    }
    for (uint32_t axis = 0; axis < dimensions; axis++) {
        if (!isfinite(vector[axis])) {
            return ORR_FAIL(ORR_INVALID, "the search's %s has %s for %c", name,
                            isnan(vector[axis]) ? "a NaN" : "an infinite value", "xyz"[axis]);
        }
    }
    return ORR_OK;
}

/* `name` is that of a point, or NULL for a box. */
__attribute__((cold)) static orr_status refuse_box(uint32_t dimensions, const double *min,
                                                   const double *max, const char *name)
{
    ORR_TRY(check_vector(min, dimensions, name != NULL ? name : "min"));
    ORR_TRY(check_vector(max, dimensions, "max"));
    uint32_t axis = 0;
    while (min[axis] <= max[axis]) {
        axis++;
    }
    return ORR_FAIL(ORR_INVALID, "the search's box is inverted: on %c, min %g is above max %g",
                    "xyz"[axis], min[axis], max[axis]);
}

ORR_INLINE orr_status start(orr_probe *probe, orr_probe_kind kind, uint32_t dimensions,
                            const double *min, const double *max, const char *name)
{
    if (ORR_UNLIKELY(min == NULL || max == NULL)) {
        return refuse_null(name != NULL ? name : (min == NULL ? "min" : "max"));
    }
    probe->kind = kind;
    probe->dimensions = dimensions;
    probe->reach = 0;
    bool valid = true;
    for (size_t axis = 0; axis < 3; axis++) {
        const double low = axis < 2 || dimensions == 3 ? min[axis] : 0;
        const double high = axis < 2 || dimensions == 3 ? max[axis] : 0;
        valid &= (low >= -DBL_MAX) & (low <= high) & (high <= DBL_MAX);
        probe->min[axis] = low;
        probe->max[axis] = high;
    }
    return ORR_LIKELY(valid) ? ORR_OK : refuse_box(dimensions, min, max, name);
}

/* `most` is DBL_MAX, or INFINITY where that is allowed. */
static orr_status set_reach(double *reach, double value, double most, const char *name)
{
    if (ORR_UNLIKELY(!(value >= 0 && value <= most))) {
        return ORR_FAIL(ORR_INVALID, "the search's %s is %s", name,
                        isnan(value) ? "NaN" : (value < 0 ? "negative" : "infinite"));
    }
    *reach = fabs(value);
    return ORR_OK;
}

orr_status orr_probe_box(orr_probe *probe, uint32_t dimensions, const double *min,
                         const double *max)
{
    return start(probe, ORR_PROBE_BOX, dimensions, min, max, NULL);
}

orr_status orr_probe_radius(orr_probe *probe, uint32_t dimensions, const double *centre,
                            double radius)
{
    ORR_TRY(start(probe, ORR_PROBE_RADIUS, dimensions, centre, centre, "centre"));
    return set_reach(&probe->reach, radius, DBL_MAX, "radius");
}

orr_status orr_probe_around(orr_probe *probe, uint32_t dimensions, const double *min,
                            const double *max, double inner_radius, double outer_radius)
{
    ORR_TRY(start(probe, ORR_PROBE_AROUND, dimensions, min, max, NULL));
    ORR_TRY(set_reach(&probe->inner_reach, inner_radius, DBL_MAX, "inner radius"));
    ORR_TRY(set_reach(&probe->reach, outer_radius, DBL_MAX, "outer radius"));
    if (inner_radius > outer_radius) {
        return ORR_FAIL(ORR_INVALID, "the search's inner radius %g is above its outer radius %g",
                        inner_radius, outer_radius);
    }
    return ORR_OK;
}

orr_status orr_probe_nearest(orr_probe *probe, uint32_t dimensions, const double *point, size_t k,
                             double range)
{
    ORR_TRY(start(probe, ORR_PROBE_NEAREST, dimensions, point, point, "point"));
    probe->count = k;
    return set_reach(&probe->reach, range, INFINITY, "range");
}

static orr_status set_course(orr_probe *probe, const double *direction, double length)
{
    ORR_TRY(check_vector(direction, probe->dimensions, "direction"));
    double largest = 0;
    for (size_t axis = 0; axis < probe->dimensions; axis++) {
        largest = ORR_MAX(fabs(direction[axis]), largest);
    }
    if (largest == 0) {
        return ORR_FAIL(ORR_INVALID, "the search's direction is zero");
    }
    const double scale = orr_safe_scale(largest);
    for (size_t axis = 0; axis < 3; axis++) {
        probe->direction[axis] = axis < probe->dimensions ? direction[axis] * scale : 0;
    }
    probe->touch_slack = 0;
    probe->has_carried_shapes = false;
    probe->speed = orr_length(probe->direction);
    return set_reach(&probe->reach, length, INFINITY, "length");
}

orr_status orr_probe_ray(orr_probe *probe, uint32_t dimensions, const double *origin,
                         const double *direction, double length)
{
    ORR_TRY(start(probe, ORR_PROBE_SWEEP, dimensions, origin, origin, "origin"));
    return set_course(probe, direction, length);
}

orr_status orr_probe_sweep(orr_probe *probe, uint32_t dimensions, const double *min,
                           const double *max, const double *direction, double length)
{
    ORR_TRY(start(probe, ORR_PROBE_SWEEP, dimensions, min, max, NULL));
    return set_course(probe, direction, length);
}

static orr_status check_plane(const orr_plane *plane, uint32_t dimensions, size_t position)
{
    bool finite = isfinite(plane->offset);
    bool has_normal = false;
    for (size_t axis = 0; axis < dimensions; axis++) {
        finite = finite && isfinite(plane->normal[axis]);
        has_normal = has_normal || plane->normal[axis] != 0;
    }
    if (!finite || !has_normal) {
        return ORR_FAIL(ORR_INVALID, "the search's plane %zu has %s", position,
                        finite ? "a zero normal" : "a NaN or an infinite value");
    }
    return ORR_OK;
}

orr_status orr_probe_frustum(orr_probe *probe, uint32_t dimensions, const orr_plane *planes,
                             size_t plane_count)
{
    if (plane_count > ORR_MAX_PLANES) {
        return ORR_FAIL(ORR_LIMIT, "the search has %zu planes, and the limit is %d", plane_count,
                        ORR_MAX_PLANES);
    }
    if (planes == NULL && plane_count > 0) {
        return ORR_FAIL(ORR_INVALID, "the search's planes are NULL");
    }
    for (size_t position = 0; position < plane_count; position++) {
        ORR_TRY(check_plane(&planes[position], dimensions, position));
    }
    *probe = (orr_probe){.kind = ORR_PROBE_FRUSTUM,
                         .dimensions = dimensions,
                         .count = plane_count,
                         .planes = planes};
    return ORR_OK;
}
