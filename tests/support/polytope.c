#include "tests/support/polytope.h"

#include <math.h>

enum { MOST_POINTS = 64, SECTIONS = 36, BISECTIONS = 36 };

/* Gives a ray, or a flat box, something to clip. */
#define THICKNESS 1e-10

static const int faces[6][4] = {{0, 1, 3, 2}, {4, 5, 7, 6}, {0, 1, 5, 4},
                                {2, 3, 7, 6}, {0, 2, 6, 4}, {1, 3, 7, 5}};

static int face_count(const polytope *shape)
{
    return shape->dimensions == 2 ? 1 : 6;
}

polytope polytope_of(int dimensions, const double *min, const double *max, double growth,
                     const orr_matrix *matrix)
{
    polytope made = {.dimensions = dimensions};
    for (int corner = 0; corner < 8; corner++) {
        for (int row = 0; row < dimensions; row++) {
            made.corners[corner][row] = matrix->m[12 + row];
            for (int axis = 0; axis < dimensions; axis++) {
                const double own = fmax(growth, (min[axis] - max[axis]) / 2);
                made.corners[corner][row] +=
                    matrix->m[4 * axis + row] *
                    (corner >> axis & 1 ? max[axis] + own : min[axis] - own);
            }
        }
    }
    return made;
}

static double height(const orr_plane *plane, const double point[3])
{
    return plane->normal[0] * point[0] + plane->normal[1] * point[1] + plane->normal[2] * point[2] +
           plane->offset + THICKNESS;
}

static int clip(double (*points)[3], int count, const orr_plane *plane)
{
    double kept[MOST_POINTS][3];
    int kept_count = 0;
    for (int at = 0; at < count; at++) {
        const double *from = points[at], *to = points[(at + 1) % count];
        const double a = height(plane, from), b = height(plane, to);
        EXPECT(kept_count + 2 <= MOST_POINTS);
        if (a >= 0) {
            memcpy(kept[kept_count++], from, sizeof kept[0]);
        }
        for (int axis = 0; (a >= 0) != (b >= 0) && axis < 3; axis++) {
            kept[kept_count][axis] = from[axis] + (to[axis] - from[axis]) * a / (a - b);
        }
        kept_count += (a >= 0) != (b >= 0);
    }
    memcpy(points, kept, (size_t)kept_count * sizeof kept[0]);
    return kept_count;
}

static double determinant(const double a[3], const double b[3], const double c[3])
{
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* By Cramer's rule. A flat one has no inside. */
static bool holds(const polytope *shape, const double point[3])
{
    double edges[3][3], offset[3];
    for (int at = 0; at < 9; at++) {
        edges[at / 3][at % 3] = shape->corners[1 << at / 3][at % 3] - shape->corners[0][at % 3];
        offset[at % 3] = point[at % 3] - shape->corners[0][at % 3];
    }
    const double volume = determinant(edges[0], edges[1], edges[2]);
    bool is_inside = volume != 0;
    for (int axis = 0; is_inside && axis < 3; axis++) {
        const double part =
            determinant(offset, edges[(axis + 1) % 3], edges[(axis + 2) % 3]) / volume;
        is_inside = part >= 0 && part <= 1;
    }
    return is_inside;
}

bool polytope_meets(const polytope *shape, const orr_plane *planes, size_t count,
                    const double within[3])
{
    for (int face = 0; face < face_count(shape); face++) {
        double points[MOST_POINTS][3];
        int left = 4;
        for (int at = 0; at < 4; at++) {
            memcpy(points[at], shape->corners[faces[face][at]], sizeof points[0]);
        }
        for (size_t at = 0; left > 0 && at < count; at++) {
            left = clip(points, left, &planes[at]);
        }
        if (left > 0) {
            return true;
        }
    }
    return holds(shape, within);
}

/* What a box sweeps out has its own faces, and those of its edges along the way. */
static bool meets_within(const polytope *shape, const double min[3], const double max[3],
                         const double direction[3], double length)
{
    orr_plane planes[12] = {{{0}, 0}};
    for (int at = 0; at < 12; at++) {
        const int axis = at / 4;
        const double sign = at % 2 ? -1 : 1;
        double *normal = planes[at].normal, along = 0;
        normal[axis] = at % 4 < 2 ? sign : 0;
        normal[(axis + 1) % 3] = at % 4 < 2 ? 0 : sign * direction[(axis + 2) % 3];
        normal[(axis + 2) % 3] = at % 4 < 2 ? 0 : -sign * direction[(axis + 1) % 3];
        for (int each = 0; each < 3; each++) {
            planes[at].offset -= fmin(normal[each] * min[each], normal[each] * max[each]);
            along += normal[each] * direction[each] * length;
        }
        planes[at].offset -= fmin(along, 0);
    }
    return polytope_meets(shape, planes, 12, min);
}

double polytope_sweep(const polytope *shape, const double min[3], const double max[3],
                      const double direction[3], double length)
{
    double clear = 0;
    if (!meets_within(shape, min, max, direction, length)) {
        return INFINITY;
    }
    for (int step = 0; length > 0 && step < BISECTIONS; step++) {
        const double middle = (clear + length) / 2;
        *(meets_within(shape, min, max, direction, middle) ? &length : &clear) = middle;
    }
    return clear;
}

typedef struct face_search {
    const double *corners[4];
    const double *min, *max;
    double at[2];
} face_search;

static double gap(const double min[3], const double max[3], const double point[3])
{
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        const double below = min[axis] - point[axis], above = point[axis] - max[axis];
        sum += below > 0 ? below * below : above > 0 ? above * above : 0;
    }
    return sqrt(sum);
}

/* The distance is convex over a face, so golden sections find its least on each of two axes. */
static double least_from(face_search *search, int axis)
{
    if (axis == 2) {
        double point[3];
        for (int each = 0; each < 3; each++) {
            const double start = search->corners[0][each];
            point[each] = start + search->at[0] * (search->corners[1][each] - start) +
                          search->at[1] * (search->corners[3][each] - start);
        }
        return gap(search->min, search->max, point);
    }
    double behind = 0, best = search->at[axis] = 0.6180339887, ahead = 1;
    double least = least_from(search, axis + 1);
    for (int step = 0; step < SECTIONS; step++) {
        const double tried = search->at[axis] = best + (behind - best) * 0.3819660113;
        const double distance = least_from(search, axis + 1);
        if (distance < least) {
            ahead = best;
            best = tried;
            least = distance;
        } else {
            behind = ahead;
            ahead = tried;
        }
    }
    return least;
}

double polytope_distance(const polytope *shape, const double min[3], const double max[3],
                         double reach)
{
    double radius = 0;
    for (int corner = 1; corner < 8; corner++) {
        radius = fmax(radius, gap(shape->corners[0], shape->corners[0], shape->corners[corner]));
    }
    if (gap(min, max, shape->corners[0]) > reach + radius) {
        return INFINITY;
    }
    double least = holds(shape, min) ? 0 : INFINITY;
    for (int face = 0; least > 0 && face < face_count(shape); face++) {
        face_search search = {.min = min, .max = max};
        for (int at = 0; at < 4; at++) {
            search.corners[at] = shape->corners[faces[face][at]];
        }
        least = fmin(least, least_from(&search, 0));
    }
    return least;
}
