#include "spatial/shapes/body.h"

double orr_body_distance(const orr_body *body, const orr_probe *probe)
{
    return body->is_turned ? orr_turned_distance(probe, &body->solid, &body->box)
                           : orr_exact_distance(probe, &body->solid, probe->dimensions);
}

bool orr_body_meets(const orr_body *body, const orr_probe *probe, double *distance,
                    orr_contact *contact)
{
    *distance = 0;
    if (probe->kind == ORR_PROBE_SWEEP) {
        return (body->is_turned
                    ? orr_turned_sweep(probe, &body->solid, &body->box, distance, contact)
                    : orr_exact_sweep(probe, &body->solid, distance, contact)) &&
               *distance <= probe->reach;
    }
    if (probe->kind == ORR_PROBE_FRUSTUM) {
        return orr_exact_frustum(probe, &body->solid) &&
               (!body->is_turned || orr_turned_frustum(probe, &body->box));
    }
    double apart = orr_exact_distance(probe, &body->solid, probe->dimensions);
    if (body->is_turned && apart <= probe->reach) {
        apart = orr_turned_distance(probe, &body->solid, &body->box);
    }
    *distance = orr_probe_measures(probe) ? apart : 0;
    return apart <= probe->reach;
}

double orr_bodies_distance(const orr_body *a, const orr_body *b, uint32_t dimensions)
{
    if (a->is_turned && !b->is_turned) {
        return orr_bodies_distance(b, a, dimensions);
    }
    orr_probe probe = {.kind = ORR_PROBE_AROUND, .dimensions = dimensions};
    orr_solid core = b->solid;
    memcpy(probe.min, a->solid.min, sizeof probe.min);
    memcpy(probe.max, a->solid.max, sizeof probe.max);
    core.radius = 0;
    double distance = orr_exact_distance(&probe, &core, dimensions);
    if (b->is_turned) {
        const double turned = a->is_turned ? orr_turned_pair_distance(&a->box, &b->box, dimensions)
                                           : orr_turned_distance(&probe, &core, &b->box);
        distance = ORR_MAX(turned, distance);
    }
    /* Added first, so that the answer is the same from either side. */
    const double radii = a->solid.radius + b->solid.radius;
    return distance > radii ? distance - radii : 0;
}
