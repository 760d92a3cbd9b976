/* Where an entity is, in the world's coordinates, for plots and the explorer's map.
 *
 * A layer is a spatial component, or LocalTransform, which stands for a point at each pose. */
#ifndef CLI_SESSION_SOLID_H
#define CLI_SESSION_SOLID_H

#include "cli/model/layout.h"

#include <math.h>

/* Ends with NULL. Each names the axis that goes across, and the one that goes up. */
extern const char *const PLANES[];
enum { PLANE_XY, PLANE_XZ, PLANE_YZ };

/* Some worlds have y up and some z. Up is the one along which the world is flatter. */
static inline size_t plane_from_above(double y_extent, double z_extent)
{
    return z_extent > 2 * y_extent ? PLANE_XZ : PLANE_XY;
}

/* A point, a sphere or a box, which may be turned. What it does not have is 0, as is z in 2D. */
typedef struct solid {
    double centre[3];
    double radius;
    double half_edges[3][3];
} solid;

typedef struct bounds {
    double min[3], max[3];
} bounds;

static inline bool is_layer(const component *of)
{
    return of->spatial != NULL || of->id == ORR_LOCAL_TRANSFORM;
}

/* Whether an entity's LocalToWorld, if it has one, carries its shape. */
static inline bool is_posed(const component *of)
{
    return of->spatial == NULL || of->spatial->desc.space == ORR_SPACE_LOCAL;
}

/* Few enough to stay in the first cache. */
enum { MOST_SPANS = 256 };

/* Some solids' centres along each axis, and their reach_of(). */
typedef struct spans {
    double centres[3][MOST_SPANS], reaches[3][MOST_SPANS];
} spans;

/* From a column of the layer's values. `poses` may be NULL. */
void make_spans(const component *of, const void *values, const orr_matrix *poses, size_t count,
                spans *made);

/* For an entity that has the layer's component. */
bool read_solid(orr_txn *txn, const component *of, orr_entity entity, solid *made);

/* From the centre to the bounds, along one axis. */
static inline double reach_of(const solid *body, int axis)
{
    return body->radius + fabs(body->half_edges[0][axis]) + fabs(body->half_edges[1][axis]) +
           fabs(body->half_edges[2][axis]);
}

bounds bounds_of(const solid *body);

/* False for what was written in place with NaN, infinite or inverted bounds. */
bool is_drawable(const bounds *shape);

#endif
