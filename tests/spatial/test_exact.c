/* The exact tests, against slow methods that share nothing with them. */
#include "spatial/shapes/exact.h"
#include "tests/support/test.h"

enum { MAX_TEST_PLANES = 5 + 6 };

static double whole(test_rng *rng, int low, int high)
{
    return low + (int)test_below(rng, (size_t)high - (size_t)low + 1);
}

/* With whole coordinates, so that touching is common and the slow methods are exact. */
static orr_solid some_solid(test_rng *rng, uint32_t kind, uint32_t dimensions)
{
    orr_solid solid = {.radius = kind == ORR_SHAPE_SPHERE ? whole(rng, 0, 5) : 0};
    for (size_t axis = 0; axis < dimensions; axis++) {
        solid.min[axis] = whole(rng, -6, 6);
        solid.max[axis] = solid.min[axis] + (kind == ORR_SHAPE_BOX ? whole(rng, 0, 5) : 0);
    }
    return solid;
}

static orr_solid scaled(orr_solid solid, double scale)
{
    for (size_t axis = 0; axis < 3; axis++) {
        solid.min[axis] *= scale;
        solid.max[axis] *= scale;
    }
    solid.radius *= scale;
    return solid;
}

static void some_direction(test_rng *rng, uint32_t dimensions, double direction[3])
{
    do {
        for (size_t axis = 0; axis < 3; axis++) {
            direction[axis] = axis < dimensions ? whole(rng, -4, 4) : 0;
        }
    } while (direction[0] == 0 && direction[1] == 0 && direction[2] == 0);
}

/* From a box that has moved for `time` to the solid; negative inside a sphere. */
static double clearance(const orr_solid *box, const double *direction, double time,
                        const orr_solid *solid)
{
    double sum = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        const double low = box->min[axis] + time * direction[axis];
        const double high = box->max[axis] + time * direction[axis];
        sum += pow(fmax(0, fmax(solid->min[axis] - high, low - solid->max[axis])), 2);
    }
    return sqrt(sum) - solid->radius;
}

static const double scales[] = {1, 0x1p-600, 0x1p600};

START_TEST(distances_are_to_the_nearest_point_at_any_scale)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    const uint32_t dimensions = 2 + (uint32_t)_i % 2;
    for (size_t round = 0; round < test_scale(3000); round++) {
        const orr_solid from = some_solid(&rng, test_below(&rng, 2), dimensions);
        const orr_solid solid = some_solid(&rng, (uint32_t)_i / 2, dimensions);
        const double scale = scales[round % 3];
        const orr_solid far_from = scaled(from, scale);
        const orr_solid far_solid = scaled(solid, scale);
        orr_probe probe;
        EXPECT_OK(orr_probe_box(&probe, dimensions, far_from.min, far_from.max));
        EXPECT(orr_exact_distance(&probe, &far_solid, dimensions) ==
               scale * fmax(0, clearance(&from, (double[3]){0}, 0, &solid)));
    }
}
END_TEST

/* Clearance is convex in time, so a ternary search finds its least. */
static double closest_time(const orr_solid *box, const double *direction, const orr_solid *solid)
{
    double early = 0;
    double late = 40;
    for (int round = 0; round < 90; round++) {
        const double a = early + (late - early) / 3;
        const double b = late - (late - early) / 3;
        if (clearance(box, direction, a, solid) <= clearance(box, direction, b, solid)) {
            late = b;
        } else {
            early = a;
        }
    }
    return late;
}

static void expect_contact(const orr_solid *box, const double *direction, const orr_solid *solid,
                           double time, const orr_contact *contact, double scale)
{
    const bool starts_inside = clearance(box, direction, 0, solid) <= 0;
    EXPECT(starts_inside == (time == 0));
    EXPECT(starts_inside || fabs(clearance(box, direction, time, solid)) < 1e-9);
    EXPECT(starts_inside || clearance(box, direction, time - 1e-5, solid) > 0);
    for (size_t axis = 0; axis < 3; axis++) {
        const double centre = (box->min[axis] + box->max[axis]) / 2 + time * direction[axis];
        EXPECT(fabs(contact->point[axis] / scale - centre) < 1e-9);
    }
    EXPECT(fabs(orr_length(contact->normal) - !starts_inside) < 1e-12);
    if (!starts_inside) {
        /* Only the true normal gains all of a step's length in clearance. */
        orr_solid lifted = *box;
        for (size_t axis = 0; axis < 3; axis++) {
            lifted.min[axis] += contact->normal[axis];
            lifted.max[axis] += contact->normal[axis];
        }
        EXPECT(fabs(clearance(&lifted, direction, time, solid) - 1) < 1e-6);
    }
}

START_TEST(rays_and_sweeps_stop_at_the_first_touch)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    const uint32_t dimensions = 2 + (uint32_t)_i % 2;
    size_t hits = 0;
    for (size_t round = 0; round < test_scale(4000); round++) {
        const orr_solid box = some_solid(&rng, test_below(&rng, 2), dimensions);
        const orr_solid solid = some_solid(&rng, (uint32_t)_i / 2, dimensions);
        const double scale = scales[round % 3];
        const orr_solid far_box = scaled(box, scale);
        const orr_solid far_solid = scaled(solid, scale);
        orr_solid way = {.radius = 0};
        some_direction(&rng, dimensions, way.min);
        const orr_solid far_way = scaled(way, scales[round / 3 % 3]);
        orr_probe probe;
        EXPECT_OK(orr_probe_sweep(&probe, dimensions, far_box.min, far_box.max, far_way.min, 1));
        double distance;
        orr_contact contact;
        const bool hit = orr_exact_sweep(&probe, &far_solid, &distance, &contact);
        EXPECT(hit ==
               (clearance(&box, way.min, closest_time(&box, way.min, &solid), &solid) < 1e-9));
        if (hit) {
            hits++;
            expect_contact(&box, way.min, &solid, distance / scale / orr_length(way.min), &contact,
                           scale);
        }
    }
    EXPECT(hits > 20);
}
END_TEST

static double dot(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void cross(const double *a, const double *b, double *out)
{
    for (size_t axis = 0; axis < 3; axis++) {
        out[axis] = a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3];
    }
}

/* Whether three planes meet in one point that is inside all of `planes` and, unless `radius` is
 * negative, within it of the origin. Everything stays whole, scaled by the determinant. */
static bool meet_inside(const orr_plane three[3], const orr_plane *planes, size_t count,
                        double radius)
{
    double point[3] = {0};
    double determinant = 0;
    for (size_t which = 0; which < 3; which++) {
        double edge[3];
        cross(three[(which + 1) % 3].normal, three[(which + 2) % 3].normal, edge);
        determinant = dot(three[which].normal, edge);
        for (size_t axis = 0; axis < 3; axis++) {
            point[axis] -= three[which].offset * edge[axis];
        }
    }
    bool inside =
        determinant != 0 && (radius < 0 || dot(point, point) <= pow(radius * determinant, 2));
    for (size_t at = 0; inside && at < count; at++) {
        inside =
            (dot(planes[at].normal, point) + planes[at].offset * determinant) * determinant >= 0;
    }
    return inside;
}

/* A bounded region that has any point has a corner. */
static bool has_corner(const orr_plane *planes, size_t count, double radius)
{
    for (size_t a = 0; a < count; a++) {
        for (size_t b = 0; b < a; b++) {
            for (size_t c = 0; c < b; c++) {
                if (meet_inside((orr_plane[]){planes[a], planes[b], planes[c]}, planes, count,
                                radius)) {
                    return true;
                }
            }
        }
    }
    return false;
}

/* The nearest point of a region is the origin, or on a face, an edge or a corner. */
static bool comes_within(const orr_plane *planes, size_t count, double radius)
{
    const orr_plane axes[3] = {{{1, 0, 0}, 0}, {{0, 1, 0}, 0}, {{0, 0, 1}, 0}};
    bool found = meet_inside(axes, planes, count, radius) || has_corner(planes, count, radius);
    for (size_t a = 0; a < count; a++) {
        orr_plane three[3] = {planes[a]};
        for (size_t axis = 0; axis < 3; axis++) {
            cross(planes[a].normal, axes[axis].normal, three[1].normal);
            cross(planes[a].normal, three[1].normal, three[2].normal);
            found = found || meet_inside(three, planes, count, radius);
        }
        for (size_t b = 0; b < a; b++) {
            three[1] = planes[b];
            cross(planes[a].normal, planes[b].normal, three[2].normal);
            found = found || meet_inside(three, planes, count, radius);
        }
    }
    return found;
}

static bool shares_a_point(const orr_plane *given, size_t count, const orr_solid *solid)
{
    orr_plane planes[MAX_TEST_PLANES] = {0};
    for (size_t at = 0; at < count; at++) {
        planes[at] = given[at];
        planes[at].offset += dot(given[at].normal, solid->min);
    }
    if (solid->radius > 0) {
        return comes_within(planes, count, solid->radius);
    }
    for (size_t axis = 0; axis < 3; axis++) {
        planes[count++].normal[axis] = 1;
        planes[count].normal[axis] = -1;
        planes[count++].offset = solid->max[axis] - solid->min[axis];
    }
    return has_corner(planes, count, -1);
}

START_TEST(a_frustum_takes_only_shapes_with_a_point_inside_all_planes)
{
    test_rng rng = test_rng_start((uint64_t)_i);
    const uint32_t dimensions = 2 + (uint32_t)_i % 2;
    size_t beside_an_edge = 0;
    for (size_t round = 0; round < test_scale(12000); round++) {
        const orr_solid solid = some_solid(&rng, (uint32_t)_i / 2, dimensions);
        const double scale = scales[round % 3];
        const orr_solid far_solid = scaled(solid, scale);
        const size_t count = 1 + test_below(&rng, 5);
        orr_plane planes[5];
        orr_plane far_planes[5];
        bool reaches_each = true;
        for (size_t at = 0; at < count; at++) {
            some_direction(&rng, dimensions, planes[at].normal);
            planes[at].offset = whole(&rng, -10, 6) - dot(planes[at].normal, solid.min);
            far_planes[at] = planes[at];
            far_planes[at].offset *= scale;
            reaches_each = reaches_each && shares_a_point(&planes[at], 1, &solid);
        }
        orr_probe probe;
        EXPECT_OK(orr_probe_frustum(&probe, dimensions, far_planes, count));
        const bool expected = reaches_each && shares_a_point(planes, count, &solid);
        EXPECT_MSG(orr_exact_frustum(&probe, &far_solid) == expected, "round %zu should be %d",
                   round, expected);
        beside_an_edge += reaches_each && !expected;
    }
    EXPECT(_i / 2 == ORR_SHAPE_POINT || beside_an_edge > 100);
}
END_TEST

void test_register(void)
{
    test_add_loop(distances_are_to_the_nearest_point_at_any_scale, 6);
    test_add_loop(rays_and_sweeps_stop_at_the_first_touch, 6);
    test_add_loop(a_frustum_takes_only_shapes_with_a_point_inside_all_planes, 6);
}
