#include "spatial/shapes/exact_turned.h"

#include "spatial/shapes/slabs.h"

/* Gives the length that it had. A zero vector stays so. */
static double normalise(double vector[3])
{
    const double length = orr_length(vector);
    for (size_t axis = 0; length > 0 && axis < 3; axis++) {
        vector[axis] /= length;
    }
    return length;
}

static void cross(const double a[3], const double b[3], double product[3])
{
    for (size_t axis = 0; axis < 3; axis++) {
        product[axis] =
            a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3];
    }
}

ORR_INLINE void read_obb(orr_shape_format format, const void *obb, orr_turned_box *box)
{
    const size_t dimensions = format.dimensions;
    const void *columns = (const uint8_t *)obb + format.size;
    const orr_solid local = orr_solid_of(format, obb);
    *box = (orr_turned_box){.axes[2][2] = 1};
    for (size_t row = 0; row < dimensions; row++) {
        box->centre[row] = orr_load_float(columns, dimensions * dimensions + row);
    }
    for (size_t own = 0; own < dimensions; own++) {
        const double middle = local.min[own] / 2 + local.max[own] / 2;
        for (size_t row = 0; row < dimensions; row++) {
            box->axes[own][row] = orr_load_float(columns, own * dimensions + row);
            box->centre[row] += box->axes[own][row] * middle;
        }
        box->half[own] = (local.max[own] / 2 - local.min[own] / 2) * normalise(box->axes[own]);
    }
}

void orr_turned_box_of(orr_shape_format format, const void *obb, orr_turned_box *box)
{
    ORR_WITH_FIXED_FORMAT(format, read_obb(fixed, obb, box))
}

/* A probe's box, with the turned box's centre as the origin. */
typedef struct upright {
    double min[3];
    double max[3];
    bool is_point;
} upright;

static upright upright_of(const double min[3], const double max[3], const orr_turned_box *box)
{
    upright made = {.is_point = true};
    for (size_t axis = 0; axis < 3; axis++) {
        made.min[axis] = min[axis] - box->centre[axis];
        made.max[axis] = max[axis] - box->centre[axis];
        made.is_point &= min[axis] == max[axis];
    }
    return made;
}

/* How far the box reaches from its centre along a unit vector. */
static double reach_along(const orr_turned_box *box, const double normal[3])
{
    return box->half[0] * fabs(orr_dot(normal, box->axes[0])) +
           box->half[1] * fabs(orr_dot(normal, box->axes[1])) +
           box->half[2] * fabs(orr_dot(normal, box->axes[2]));
}

/* Adds the slab that is square to both `a` and `b`, unless they are parallel. */
static void add_slab(orr_slabs *slabs, const orr_turned_box *box, const upright *probe,
                     const double a[3], const double b[3])
{
    orr_slab *slab = &slabs->items[slabs->count];
    cross(a, b, slab->normal);
    if (normalise(slab->normal) == 0) {
        return;
    }
    double lowest = 0;
    double highest = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double part = slab->normal[axis];
        lowest += part * (part > 0 ? probe->min[axis] : probe->max[axis]);
        highest += part * (part > 0 ? probe->max[axis] : probe->min[axis]);
    }
    const double reach = reach_along(box, slab->normal);
    slab->low = -reach - highest;
    slab->high = reach - lowest;
    slabs->count++;
}

/* The box's own faces come first, in the order of its axes. */
static void find_slabs(const orr_turned_box *box, const upright *probe, uint32_t dimensions,
                       orr_slabs *slabs)
{
    static const double world[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    slabs->count = 0;
    for (size_t own = 0; own < dimensions; own++) {
        add_slab(slabs, box, probe, box->axes[(own + 1) % 3], box->axes[(own + 2) % 3]);
    }
    if (probe->is_point && dimensions == 3) {
        return;
    }
    for (size_t axis = 0; axis < dimensions; axis++) {
        add_slab(slabs, box, probe, world[(axis + 1) % 3], world[(axis + 2) % 3]);
    }
    for (size_t pair = 0; dimensions == 3 && pair < 9; pair++) {
        add_slab(slabs, box, probe, box->axes[pair / 3], world[pair % 3]);
    }
}

/* Distances */

/* From `probe` to the point at `time` on a line. Gives how fast that grows along the line. */
static double gap_at(const upright *probe, const double middle[3], const double along[3],
                     double time, double gap[3])
{
    for (size_t axis = 0; axis < 3; axis++) {
        const double point = middle[axis] + time * along[axis];
        gap[axis] = point - ORR_MIN(ORR_MAX(point, probe->min[axis]), probe->max[axis]);
    }
    return orr_dot(gap, along);
}

/* That growth rises along an edge, in straight pieces that bend where it passes a face of the
 * probe. The nearest point is where it crosses zero. */
static double distance_to_edge(const upright *probe, const double middle[3], const double along[3],
                               double half)
{
    double gap[3];
    double times[2] = {-half, half};
    double slopes[2];
    slopes[0] = gap_at(probe, middle, along, -half, gap);
    if (slopes[0] >= 0) {
        return orr_length(gap);
    }
    slopes[1] = gap_at(probe, middle, along, half, gap);
    if (slopes[1] <= 0) {
        return orr_length(gap);
    }
    for (size_t face = 0; !probe->is_point && face < 6; face++) {
        const size_t axis = face / 2;
        const double plane = face % 2 ? probe->max[axis] : probe->min[axis];
        const double time = along[axis] != 0 ? (plane - middle[axis]) / along[axis] : half;
        if (time > times[0] && time < times[1]) {
            const double slope = gap_at(probe, middle, along, time, gap);
            times[slope >= 0] = time;
            slopes[slope >= 0] = slope;
        }
    }
    const double part = slopes[0] / (slopes[0] - slopes[1]);
    gap_at(probe, middle, along, times[0] * (1 - part) + times[1] * part, gap);
    return orr_length(gap);
}

/* An edge reaches `half` along a unit vector to either side of its middle. */
typedef struct edge {
    double middle[3]; /* From the box's centre. */
    const double *along;
    double half;
} edge;

enum { MAX_EDGES = 12 };

static size_t list_edges(const orr_turned_box *box, uint32_t dimensions, edge edges[MAX_EDGES])
{
    size_t count = 0;
    for (size_t own = 0; own < dimensions; own++) {
        const size_t next = (own + 1) % dimensions;
        const size_t last = 3 - own - next;
        for (size_t side = 0; side < (dimensions == 3 ? 4 : 2); side++, count++) {
            edges[count] = (edge){.along = box->axes[own], .half = box->half[own]};
            for (size_t axis = 0; axis < 3; axis++) {
                edges[count].middle[axis] =
                    (side & 1 ? box->half[next] : -box->half[next]) * box->axes[next][axis] +
                    (side & 2 ? box->half[last] : -box->half[last]) * box->axes[last][axis];
            }
        }
    }
    return count;
}

static double distance_to_edges(const upright *probe, const orr_turned_box *box,
                                uint32_t dimensions)
{
    edge edges[MAX_EDGES];
    double least = INFINITY;
    for (size_t at = list_edges(box, dimensions, edges); at-- > 0;) {
        const double distance =
            distance_to_edge(probe, edges[at].middle, edges[at].along, edges[at].half);
        least = ORR_MIN(distance, least);
    }
    return least;
}

/* From a point to the face that it lies squarely over, or INFINITY if there is none. */
static double distance_to_faces(const double point[3], const orr_turned_box *box,
                                const orr_slab faces[3])
{
    double reaches[3];
    double heights[3];
    for (size_t own = 0; own < 3; own++) {
        reaches[own] = reach_along(box, faces[own].normal);
        heights[own] = orr_dot(faces[own].normal, point);
    }
    for (size_t own = 0; own < 3; own++) {
        const double above = fabs(heights[own]) - reaches[own];
        bool is_over = above > 0;
        for (size_t other = (own + 1) % 3; is_over && other != own; other = (other + 1) % 3) {
            const double lean = orr_dot(faces[other].normal, faces[own].normal);
            is_over = fabs(heights[other] - copysign(above, heights[own]) * lean) <= reaches[other];
        }
        if (is_over) {
            return above;
        }
    }
    return INFINITY;
}

/* Two boxes that are apart are nearest at an edge of the turned one, or else at a corner of the
 * other that lies over a face. */
double orr_turned_distance(const orr_probe *probe, const orr_solid *bounds,
                           const orr_turned_box *box)
{
    /* Only the part of the probe nearest to the bounds matters, and a vast one would drown the
     * rest. */
    double min[3];
    double max[3];
    for (size_t axis = 0; axis < 3; axis++) {
        min[axis] = ORR_MIN(ORR_MAX(bounds->min[axis], probe->min[axis]), probe->max[axis]);
        max[axis] = ORR_MIN(ORR_MAX(bounds->max[axis], probe->min[axis]), probe->max[axis]);
    }
    const upright near = upright_of(min, max, box);
    const double to_bounds = orr_exact_distance(probe, bounds, probe->dimensions);
    orr_slabs slabs;
    find_slabs(box, &near, probe->dimensions, &slabs);
    if (orr_slabs_overlap(&slabs)) {
        return to_bounds;
    }
    if (probe->kind == ORR_PROBE_BOX) {
        return INFINITY;
    }
    double least = INFINITY;
    const size_t corners = probe->dimensions == 2 || slabs.count < 3 ? 0 : near.is_point ? 1 : 8;
    for (size_t corner = 0; corner < corners; corner++) {
        const double point[3] = {corner & 1 ? near.max[0] : near.min[0],
                                 corner & 2 ? near.max[1] : near.min[1],
                                 corner & 4 ? near.max[2] : near.min[2]};
        const double distance = distance_to_faces(point, box, slabs.items);
        least = ORR_MIN(distance, least);
    }
    if (least == INFINITY || !near.is_point) {
        const double distance = distance_to_edges(&near, box, probe->dimensions);
        least = ORR_MIN(distance, least);
    }
    return ORR_MAX(least, to_bounds);
}

/* Two turned boxes. `apart` leads from the centre of `a` to that of `b`. */

static bool separates(const orr_turned_box *a, const orr_turned_box *b, const double apart[3],
                      const double one[3], const double other[3])
{
    double normal[3];
    cross(one, other, normal);
    return normalise(normal) > 0 &&
           fabs(orr_dot(normal, apart)) > reach_along(a, normal) + reach_along(b, normal);
}

static bool are_apart(const orr_turned_box *a, const orr_turned_box *b, const double apart[3],
                      uint32_t dimensions)
{
    bool found = false;
    for (size_t own = 0; own < dimensions; own++) {
        found = found || separates(a, b, apart, a->axes[(own + 1) % 3], a->axes[(own + 2) % 3]) ||
                separates(a, b, apart, b->axes[(own + 1) % 3], b->axes[(own + 2) % 3]);
    }
    for (size_t pair = 0; dimensions == 3 && pair < 9; pair++) {
        found = found || separates(a, b, apart, a->axes[pair / 3], b->axes[pair % 3]);
    }
    return found;
}

static double within(double value, double half)
{
    return ORR_MIN(ORR_MAX(value, -half), half);
}

/* Takes the point of `a` nearest to the line of `b`, then the point of `b` nearest to that, and
 * then the point of `a` nearest to that. */
static double distance_between_edges(const edge *a, const edge *b, const double apart[3])
{
    double gap[3];
    for (size_t axis = 0; axis < 3; axis++) {
        gap[axis] = apart[axis] + b->middle[axis] - a->middle[axis];
    }
    const double lean = orr_dot(a->along, b->along);
    const double on_a = orr_dot(gap, a->along);
    const double on_b = orr_dot(gap, b->along);
    const double slant = 1 - lean * lean;
    const double first = slant > 0 ? within((on_a - lean * on_b) / slant, a->half) : 0;
    const double along_b = within(first * lean - on_b, b->half);
    const double along_a = within(on_a + along_b * lean, a->half);
    for (size_t axis = 0; axis < 3; axis++) {
        gap[axis] += along_b * b->along[axis] - along_a * a->along[axis];
    }
    return orr_length(gap);
}

/* From the corners of `b` to the faces of `a` that they lie over, in 3D. */
static double distance_from_corners(const orr_turned_box *a, const orr_turned_box *b)
{
    orr_slabs faces;
    find_slabs(a, &(upright){.is_point = true}, 3, &faces);
    double least = INFINITY;
    for (size_t corner = 0; faces.count == 3 && corner < 8; corner++) {
        double point[3];
        for (size_t axis = 0; axis < 3; axis++) {
            point[axis] = b->centre[axis] - a->centre[axis];
            for (size_t own = 0; own < 3; own++) {
                point[axis] +=
                    (corner >> own & 1 ? b->half[own] : -b->half[own]) * b->axes[own][axis];
            }
        }
        least = fmin(distance_to_faces(point, a, faces.items), least);
    }
    return least;
}

double orr_turned_pair_distance(const orr_turned_box *a, const orr_turned_box *b,
                                uint32_t dimensions)
{
    const double apart[3] = {b->centre[0] - a->centre[0], b->centre[1] - a->centre[1],
                             b->centre[2] - a->centre[2]};
    if (!are_apart(a, b, apart, dimensions)) {
        return 0;
    }
    edge edges[2][MAX_EDGES];
    const size_t count = list_edges(a, dimensions, edges[0]);
    list_edges(b, dimensions, edges[1]);
    double least =
        dimensions == 3 ? fmin(distance_from_corners(a, b), distance_from_corners(b, a)) : INFINITY;
    for (size_t one = 0; one < count; one++) {
        for (size_t other = 0; other < count; other++) {
            least = fmin(distance_between_edges(&edges[0][one], &edges[1][other], apart), least);
        }
    }
    return least;
}

/* Along its own axes the box is upright, and the planes are still planes. */
bool orr_turned_frustum(const orr_probe *probe, const orr_turned_box *box)
{
    orr_plane planes[ORR_MAX_PLANES];
    for (size_t at = 0; at < probe->count; at++) {
        const orr_plane *given = &probe->planes[at];
        const double normal[3] = {given->normal[0], given->normal[1],
                                  probe->dimensions == 3 ? given->normal[2] : 0};
        planes[at].offset = orr_dot(normal, box->centre) + given->offset;
        for (size_t own = 0; own < 3; own++) {
            planes[at].normal[own] = orr_dot(normal, box->axes[own]);
        }
    }
    orr_probe local = *probe;
    local.planes = planes;
    const double *half = box->half;
    return orr_exact_frustum(
        &local, &(orr_solid){{-half[0], -half[1], -half[2]}, {half[0], half[1], half[2]}, 0});
}

bool orr_turned_sweep(const orr_probe *probe, const orr_solid *bounds, const orr_turned_box *box,
                      double *distance, orr_contact *contact)
{
    double bounds_time;
    double time;
    size_t face;
    if (!orr_exact_meet_box(probe, bounds, &bounds_time, &face)) {
        return false;
    }
    const upright moving = upright_of(probe->min, probe->max, box);
    const double size = box->half[0] + box->half[1] + box->half[2];
    orr_slabs slabs;
    find_slabs(box, &moving, probe->dimensions, &slabs);
    if (!orr_slabs_meet(&slabs, probe, &time, contact->normal) ||
        (probe->touch_slack > 0 && !orr_slabs_moves_into(&slabs, probe, size, contact->normal))) {
        return false;
    }
    *distance = orr_exact_advance(probe, ORR_MAX(time, bounds_time), contact->point);
    return true;
}
