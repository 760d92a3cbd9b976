/* A shape can reach inside every plane and still miss the region that they share, as beside a
 * frustum's edge. One that crosses several planes is therefore settled by finding the point of the
 * region nearest to its centre, taking the planes one at a time: when the best point so far is
 * outside the next plane, the new best lies on that plane, which is the same problem with one
 * dimension less. */
#include "spatial/shapes/exact.h"

/* Relative to the terms of a sum: what its rounding may hide. It makes touching count. */
#define TOLERANCE 0x1p-48
#define PARALLEL 0x1p-44

/* Planes with unit normals, about an origin at the shape's centre. */
typedef struct region {
    orr_plane planes[ORR_MAX_PLANES + 6];
    size_t count;
} region;

/* The points that lie on `fixed` planes, whose normals span `across`, an orthonormal set. `point`
 * is the one nearest to the origin. */
typedef struct flat {
    double point[3];
    double across[3][3];
    size_t fixed;
} flat;

static bool is_outside(const orr_plane *plane, const double point[3])
{
    const double size = fabs(point[0]) + fabs(point[1]) + fabs(point[2]) + fabs(plane->offset);
    return orr_dot(plane->normal, point) + plane->offset < -TOLERANCE * size;
}

/* Narrows `within` to its points on `plane`. False if it runs parallel. */
static bool narrow(flat *within, const orr_plane *plane)
{
    if (within->fixed == 3) {
        return false;
    }
    double *way = within->across[within->fixed];
    memcpy(way, plane->normal, sizeof plane->normal);
    for (size_t other = 0; other < within->fixed; other++) {
        const double shared = orr_dot(way, within->across[other]);
        for (size_t axis = 0; axis < 3; axis++) {
            way[axis] -= shared * within->across[other][axis];
        }
    }
    const double length = sqrt(orr_dot(way, way));
    if (length < PARALLEL) {
        return false;
    }
    const double travel = -(orr_dot(plane->normal, within->point) + plane->offset) / length;
    for (size_t axis = 0; axis < 3; axis++) {
        way[axis] /= length;
        within->point[axis] += travel * way[axis];
    }
    within->fixed++;
    return true;
}

/* The point of `within` nearest to the origin that is inside the first `count` planes, if any. */
static bool find_nearest(const orr_plane *planes, size_t count, const flat *within, double best[3])
{
    memcpy(best, within->point, sizeof within->point);
    for (size_t next = 0; next < count; next++) {
        if (is_outside(&planes[next], best)) {
            flat narrower = *within;
            if (!narrow(&narrower, &planes[next]) || !find_nearest(planes, next, &narrower, best)) {
                return false;
            }
        }
    }
    return true;
}

static void add_plane(region *shared, const orr_plane *plane, uint32_t dimensions,
                      const double centre[3])
{
    const double normal[3] = {plane->normal[0], plane->normal[1],
                              dimensions == 3 ? plane->normal[2] : 0};
    const double length = orr_length(normal);
    orr_plane *added = &shared->planes[shared->count++];
    added->offset = (orr_dot(normal, centre) + plane->offset) / length;
    for (size_t axis = 0; axis < 3; axis++) {
        added->normal[axis] = normal[axis] / length;
    }
}

static void add_faces(region *shared, const orr_solid *box, uint32_t dimensions,
                      const double centre[3])
{
    for (size_t axis = 0; axis < ORR_MIN(dimensions, 3); axis++) {
        orr_plane lower = {.offset = centre[axis] - box->min[axis]};
        orr_plane upper = {.offset = box->max[axis] - centre[axis]};
        lower.normal[axis] = 1;
        upper.normal[axis] = -1;
        shared->planes[shared->count++] = lower;
        shared->planes[shared->count++] = upper;
    }
}

/* The plane's value at the box's corner that is furthest inside, or outside. The kernels sum in the
 * same order, so that no box is judged better than one that contains it. */
static double at_corner(const orr_plane *plane, const orr_solid *box, uint32_t dimensions,
                        bool inside)
{
    double sum = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        const double weight = plane->normal[axis];
        if (weight != 0) {
            sum += weight * ((weight > 0) == inside ? box->max[axis] : box->min[axis]);
        }
    }
    return sum + plane->offset;
}

bool orr_exact_frustum(const orr_probe *probe, const orr_solid *solid)
{
    const orr_solid bounds = orr_solid_bounds(solid);
    const orr_plane *crossed[ORR_MAX_PLANES];
    size_t crossed_count = 0;
    for (size_t position = 0; position < probe->count; position++) {
        const orr_plane *plane = &probe->planes[position];
        if (at_corner(plane, &bounds, probe->dimensions, true) < 0) {
            return false;
        }
        if (at_corner(plane, &bounds, probe->dimensions, false) < 0) {
            crossed[crossed_count++] = plane;
        }
    }
    const bool is_sphere = solid->radius > 0;
    if (crossed_count == 0 || (crossed_count == 1 && !is_sphere)) {
        return true;
    }
    double centre[3];
    for (size_t axis = 0; axis < 3; axis++) {
        centre[axis] = solid->min[axis] / 2 + solid->max[axis] / 2;
    }
    region shared;
    shared.count = 0;
    for (size_t plane = 0; plane < crossed_count; plane++) {
        add_plane(&shared, crossed[plane], probe->dimensions, centre);
    }
    if (!is_sphere) {
        add_faces(&shared, solid, probe->dimensions, centre);
    }
    double nearest[3];
    return find_nearest(shared.planes, shared.count, &(flat){.fixed = 0}, nearest) &&
           (!is_sphere || orr_length(nearest) <= solid->radius * (1 + TOLERANCE));
}
