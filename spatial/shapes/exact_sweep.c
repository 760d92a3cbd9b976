#include "spatial/shapes/exact_sweep.h"

#include "spatial/shapes/slabs.h"

double orr_safe_scale(double magnitude)
{
    if ((magnitude > 1e-30 && magnitude < 1e30) || magnitude == 0 || !isfinite(magnitude)) {
        return 1;
    }
    int exponent;
    frexp(magnitude, &exponent);
    return ldexp(1, -ORR_MIN(ORR_MAX(exponent, -1000), 1000));
}

double orr_extreme_length(double x, double y, double z)
{
    const double scale = orr_safe_scale(fmax(fabs(x), fmax(fabs(y), fabs(z))));
    x *= scale;
    y *= scale;
    z *= scale;
    return sqrt(x * x + y * y + z * z) / scale;
}

bool orr_exact_meet_box(const orr_probe *probe, const orr_solid *box, double *time, size_t *face)
{
    return orr_sweep_meet_box(probe, box, probe->dimensions, time, face);
}

/* Over a stretch of time in which no face of the moving box passes a sphere's centre, the vector
 * from the centre to the box's nearest point is `offset` + time * `step`. */
typedef struct stretch {
    double from;
    double until;
    double offset[3];
    double step[3];
} stretch;

static stretch stretch_from(const orr_probe *probe, const double *centre, double from)
{
    stretch part = {.from = from, .until = INFINITY};
    for (size_t axis = 0; axis < probe->dimensions; axis++) {
        const double step = probe->direction[axis];
        const double low = probe->min[axis] - centre[axis];
        const double high = probe->max[axis] - centre[axis];
        if (step == 0) {
            part.offset[axis] = ORR_MAX(low, 0) + ORR_MIN(high, 0);
            continue;
        }
        const double front = step > 0 ? high : low;
        const double back = step > 0 ? low : high;
        const double arrives = -front / step;
        const double departs = -back / step;
        if (from < arrives || from >= departs) {
            part.offset[axis] = from < arrives ? front : back;
            part.step[axis] = step;
        }
        if (low != high && from < departs) {
            part.until = fmin(part.until, from < arrives ? arrives : departs);
        }
    }
    return part;
}

static double largest(const double vector[3])
{
    return ORR_MAX(ORR_MAX(fabs(vector[0]), fabs(vector[1])), fabs(vector[2]));
}

/* The first time in the stretch at which its vector is no longer than `radius`. The discriminant is
 * taken through the cross product, which does not cancel for a sphere far away. */
static bool meet_in_stretch(const stretch *part, double radius, double *time)
{
    const double scale = orr_safe_scale(fmax(largest(part->offset), radius));
    const double pace = orr_safe_scale(largest(part->step));
    double squared_step = 0;
    double along = 0;
    double across = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const size_t next = (axis + 1) % 3;
        const double offset = part->offset[axis] * scale;
        const double step = part->step[axis] * pace;
        const double cross = offset * (part->step[next] * pace) - part->offset[next] * scale * step;
        squared_step += step * step;
        along -= offset * step;
        across += cross * cross;
    }
    if (squared_step == 0) {
        *time = part->from;
        return orr_length(part->offset) <= radius;
    }
    const double discriminant = squared_step * (radius * scale) * (radius * scale) - across;
    if (!(discriminant >= 0)) {
        return false;
    }
    const double first = (along - sqrt(discriminant)) / squared_step / scale * pace;
    const double last = (along + sqrt(discriminant)) / squared_step / scale * pace;
    *time = ORR_MAX(first, part->from);
    return first <= part->until && last >= part->from;
}

/* `time` comes in as when the sphere's bounds are met. */
static bool meet_sphere(const orr_probe *probe, const orr_solid *sphere, double *time,
                        double normal[3])
{
    if (orr_exact_distance(probe, sphere, probe->dimensions) == 0) {
        *time = 0;
        return true;
    }
    stretch part = stretch_from(probe, sphere->min, *time);
    while (!meet_in_stretch(&part, sphere->radius, time)) {
        if (part.until == INFINITY) {
            return false;
        }
        part = stretch_from(probe, sphere->min, part.until);
    }
    double outward[3];
    for (size_t axis = 0; axis < 3; axis++) {
        outward[axis] = part.offset[axis] + *time * part.step[axis];
    }
    /* Rounding can swallow a sphere that is tiny beside its distance. */
    const double length = orr_length(outward);
    const bool has_direction = length > 0 && isfinite(length);
    for (size_t axis = 0; axis < probe->dimensions; axis++) {
        normal[axis] =
            has_direction ? outward[axis] / length : -probe->direction[axis] / probe->speed;
    }
    return true;
}

/* It goes deeper into a sphere if it meets a smaller one, which it starts clear of. */
static bool moves_into_sphere(const orr_probe *probe, const orr_solid *sphere, double time,
                              double normal[3])
{
    double outward[3];
    double magnitude = sphere->radius;
    for (size_t axis = 0; axis < 3; axis++) {
        const double centre = sphere->min[axis];
        outward[axis] = ORR_MIN(ORR_MAX(centre, probe->min[axis]), probe->max[axis]) - centre;
        magnitude = fmax(magnitude, fabs(centre));
    }
    const double start = orr_length(outward);
    orr_solid inner = *sphere;
    inner.radius = fmin(sphere->radius, start);
    inner.radius -= fmin(magnitude * probe->touch_slack, inner.radius / 2);
    double later = time;
    if (start == 0 || !meet_sphere(probe, &inner, &later, (double[3]){0})) {
        return false;
    }
    for (size_t axis = 0; start <= sphere->radius && axis < 3; axis++) {
        normal[axis] = outward[axis] / start;
    }
    return true;
}

static bool moves_into_box(const orr_probe *probe, const orr_solid *box, double normal[3])
{
    orr_slabs slabs;
    double size = 0;
    for (slabs.count = 0; slabs.count < probe->dimensions; slabs.count++) {
        const size_t axis = slabs.count;
        slabs.items[axis] = (orr_slab){.low = box->min[axis] - probe->max[axis],
                                       .high = box->max[axis] - probe->min[axis]};
        slabs.items[axis].normal[axis] = 1;
        size += probe->has_carried_shapes ? box->max[axis] / 2 - box->min[axis] / 2 : 0;
    }
    return orr_slabs_moves_into(&slabs, probe, size, normal);
}

double orr_exact_advance(const orr_probe *probe, double time, double point[3])
{
    return orr_sweep_advance(probe, probe->dimensions, time, point);
}

static bool sweep_sphere(const orr_probe *probe, const orr_solid *sphere, double *distance,
                         orr_contact *contact)
{
    const orr_solid bounds = orr_solid_bounds(sphere);
    double time;
    size_t face;
    *contact = (orr_contact){{0}, {0}};
    if (!orr_exact_meet_box(probe, &bounds, &time, &face) ||
        !meet_sphere(probe, sphere, &time, contact->normal) ||
        (probe->touch_slack > 0 && !moves_into_sphere(probe, sphere, time, contact->normal))) {
        return false;
    }
    *distance = orr_exact_advance(probe, time, contact->point);
    return true;
}

bool orr_exact_sweep(const orr_probe *probe, const orr_solid *solid, double *distance,
                     orr_contact *contact)
{
    if (solid->radius > 0) {
        return sweep_sphere(probe, solid, distance, contact);
    }
    return orr_sweep_box(probe, solid, probe->dimensions, distance, contact) &&
           (probe->touch_slack == 0 || moves_into_box(probe, solid, contact->normal));
}
