/* What a search looks for, with its arguments checked.
 *
 * Each maker reads `dimensions` coordinates from its vectors, and gives ORR_INVALID with a message
 * for one that is NULL, NaN, infinite or inverted. */
#ifndef ORR_SPATIAL_SHAPES_PROBE_H
#define ORR_SPATIAL_SHAPES_PROBE_H

#include "base/error.h"

#include <orrery/spatial.h>

typedef enum orr_probe_kind {
    ORR_PROBE_BOX,
    ORR_PROBE_RADIUS,
    ORR_PROBE_AROUND,
    ORR_PROBE_FRUSTUM,
    ORR_PROBE_NEAREST,
    ORR_PROBE_SWEEP /* A ray is the sweep of a point. */
} orr_probe_kind;

/* Only the members that its kind uses are set. */
typedef struct orr_probe {
    orr_probe_kind kind;
    uint32_t dimensions;
    double min[3]; /* The box, or twice the point. */
    double max[3];
    double reach; /* The radius, range or length. */
    double inner_reach;
    double direction[3]; /* As given, or scaled by a power of two, so that grazing stays exact. */
    double speed;        /* The length of `direction`. */
    /* If not 0, a sweep hits only what it moves into, by more than this part of its coordinates. */
    double touch_slack;
    bool has_carried_shapes; /* Their faces are as uncertain as they are large, which counts too. */
    size_t count;            /* Of neighbours or planes. */
    const orr_plane *planes;
} orr_probe;

static inline bool orr_probe_measures(const orr_probe *probe)
{
    return probe->kind >= ORR_PROBE_NEAREST;
}

/* Whether, under a filter's `flags`, a limit keeps the first hits of an order and not just any. */
static inline bool orr_probe_is_ordered(const orr_probe *probe, uint32_t flags)
{
    return orr_probe_measures(probe) ? !(probe->kind == ORR_PROBE_SWEEP && (flags & ORR_ANY_HITS))
                                     : flags & ORR_ID_ORDER;
}

orr_status orr_probe_box(orr_probe *probe, uint32_t dimensions, const double *min,
                         const double *max);
orr_status orr_probe_radius(orr_probe *probe, uint32_t dimensions, const double *centre,
                            double radius);

/* A `k` of 0 finds nothing. */
orr_status orr_probe_nearest(orr_probe *probe, uint32_t dimensions, const double *point, size_t k,
                             double range);
orr_status orr_probe_ray(orr_probe *probe, uint32_t dimensions, const double *origin,
                         const double *direction, double length);
orr_status orr_probe_sweep(orr_probe *probe, uint32_t dimensions, const double *min,
                           const double *max, const double *direction, double length);

/* `planes` must last as long as the probe. ORR_LIMIT past ORR_MAX_PLANES. */
orr_status orr_probe_frustum(orr_probe *probe, uint32_t dimensions, const orr_plane *planes,
                             size_t plane_count);

/* What lies within `outer_radius` of a box. Its results are not ids but marked hits, which sort as
 * their ids do and are read with the two functions below. */
orr_status orr_probe_around(orr_probe *probe, uint32_t dimensions, const double *min,
                            const double *max, double inner_radius, double outer_radius);

static inline orr_entity orr_around_entity(uint64_t hit)
{
    return hit >> 1;
}

/* Whether the hit is also within `inner_radius`. */
static inline bool orr_around_is_inner(uint64_t hit)
{
    return hit & 1;
}

#endif
