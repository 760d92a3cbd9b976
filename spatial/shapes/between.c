#include "spatial/shapes/between.h"

/* Far above the rounding of a turned box's bounds, relative to its coordinates. */
#define PADDING 0x1p-40

/* It never leaves the range of its ends, and so gives a value that stays as it is. */
ORR_INLINE double blend(double from, double to, double fraction)
{
    const double blended = from * (1 - fraction) + to * fraction;
    const double least = ORR_MIN(from, to);
    const double most = ORR_MAX(from, to);
    return ORR_MIN(ORR_MAX(blended, least), most);
}

/* A turned box's own, which its rounded bounds would miss by a little. */
static void find_centre(orr_shape_format format, const orr_shape_step *step, size_t end,
                        double centre[3])
{
    if (step->obbs[end] != NULL) {
        orr_turned_box box;
        orr_turned_box_of(format, step->obbs[end], &box);
        memcpy(centre, box.centre, sizeof box.centre);
    } else {
        orr_shape_centre(format, step->shapes[end], centre);
    }
}

double orr_step_length(orr_shape_format format, const orr_shape_step *step)
{
    double from[3];
    double to[3];
    find_centre(format, step, 0, from);
    find_centre(format, step, 1, to);
    const double way[3] = {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
    return isfinite(way[0]) && isfinite(way[1]) && isfinite(way[2]) ? orr_length(way) : INFINITY;
}

/* Turning. Both kinds blend two quaternions and normalise the result, which takes no function whose
 * bits differ between machines. */

/* Turns one axis in the plane, by reflecting it in the line half way to where it is to be. */
static void turn_in_plane(const double from[3], const double to[3], double fraction, double axis[3])
{
    double middle[3] = {from[0] + to[0], from[1] + to[1], 0};
    double length = orr_length(middle);
    if (length < 0x1p-20) { /* A half turn goes anticlockwise. */
        middle[0] = -from[1];
        middle[1] = from[0];
        length = 1;
    }
    const double mirror[3] = {blend(from[0], middle[0] / length, fraction),
                              blend(from[1], middle[1] / length, fraction), 0};
    const double twice = 2 * orr_dot(from, mirror) / orr_dot(mirror, mirror);
    for (size_t at = 0; at < 3; at++) {
        axis[at] = twice * mirror[at] - from[at];
    }
}

/* The unit quaternion, as x, y, z and w, that takes the world's axes to a box's. */
static void find_rotation(const orr_turned_box *box, double rotation[4])
{
    const double(*axes)[3] = box->axes;
    const double volume = axes[0][0] * (axes[1][1] * axes[2][2] - axes[1][2] * axes[2][1]) +
                          axes[0][1] * (axes[1][2] * axes[2][0] - axes[1][0] * axes[2][2]) +
                          axes[0][2] * (axes[1][0] * axes[2][1] - axes[1][1] * axes[2][0]);
    /* A negative scale reverses every axis, which leaves a box as it is. */
    const double sign = volume < 0 ? -1 : 1;
    const double trace = sign * (axes[0][0] + axes[1][1] + axes[2][2]);
    double products[4][4]; /* Four times those of each two parts. */
    size_t largest = 3;
    products[3][3] = 1 + trace;
    for (size_t i = 0; i < 3; i++) {
        const size_t j = (i + 1) % 3;
        const size_t k = (i + 2) % 3;
        products[i][i] = 1 + 2 * sign * axes[i][i] - trace;
        products[i][j] = products[j][i] = sign * (axes[i][j] + axes[j][i]);
        products[i][3] = products[3][i] = sign * (axes[j][k] - axes[k][j]);
        largest = products[i][i] > products[largest][largest] ? i : largest;
    }
    const double *parts = products[largest];
    const double length = sqrt(orr_dot(parts, parts) + parts[3] * parts[3]);
    for (size_t at = 0; at < 4; at++) {
        rotation[at] = parts[at] / length;
    }
}

static void turn_in_space(const orr_turned_box ends[2], double fraction, double axes[3][3])
{
    double from[4];
    double to[4];
    double q[4];
    find_rotation(&ends[0], from);
    find_rotation(&ends[1], to);
    const double side = orr_dot(from, to) + from[3] * to[3] < 0 ? -1 : 1;
    for (size_t at = 0; at < 4; at++) {
        q[at] = blend(from[at], side * to[at], fraction);
    }
    const double scale = 2 / (orr_dot(q, q) + q[3] * q[3]);
    for (size_t i = 0; i < 3; i++) {
        const size_t j = (i + 1) % 3;
        const size_t k = (i + 2) % 3;
        axes[i][i] = 1 - scale * (q[j] * q[j] + q[k] * q[k]);
        axes[i][j] = scale * (q[i] * q[j] + q[k] * q[3]);
        axes[i][k] = scale * (q[i] * q[k] - q[j] * q[3]);
    }
}

/* Reads both boxes, and gives whether their axes differ. An axis that has been scaled to nothing
 * takes the direction that it has at the other end. */
static bool read_boxes(orr_shape_format format, const orr_shape_step *step, orr_turned_box ends[2])
{
    bool differ = false;
    orr_turned_box_of(format, step->obbs[0], &ends[0]);
    orr_turned_box_of(format, step->obbs[1], &ends[1]);
    for (size_t own = 0; own < format.dimensions; own++) {
        for (size_t end = 0; end < 2; end++) {
            if (orr_dot(ends[end].axes[own], ends[end].axes[own]) == 0) {
                memcpy(ends[end].axes[own], ends[1 - end].axes[own], sizeof ends->axes[own]);
            }
        }
        for (size_t axis = 0; axis < 3; axis++) {
            differ |= ends[0].axes[own][axis] != ends[1].axes[own][axis];
        }
    }
    return differ;
}

static void bound_turned(uint32_t dimensions, orr_body *body)
{
    const orr_turned_box *box = &body->box;
    for (size_t axis = 0; axis < dimensions; axis++) {
        double reach = 0;
        for (size_t own = 0; own < dimensions; own++) {
            reach += box->half[own] * fabs(box->axes[own][axis]);
        }
        reach += reach * PADDING + fabs(box->centre[axis]) * PADDING;
        body->solid.min[axis] = ORR_MAX(box->centre[axis] - reach, -DBL_MAX);
        body->solid.max[axis] = ORR_MIN(box->centre[axis] + reach, DBL_MAX);
    }
}

static void blend_boxes(orr_shape_format format, const orr_shape_step *step, double fraction,
                        orr_body *body)
{
    orr_turned_box ends[2];
    orr_turned_box *box = &body->box;
    const bool turns = read_boxes(format, step, ends);
    *box = ends[0];
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        box->centre[axis] = blend(ends[0].centre[axis], ends[1].centre[axis], fraction);
        box->half[axis] = blend(ends[0].half[axis], ends[1].half[axis], fraction);
    }
    body->is_turned =
        turns || orr_obb_slants(format, step->obbs[0]) || orr_obb_slants(format, step->obbs[1]);
    if (!turns) {
        return; /* Its bounds are then a blend too. */
    }
    if (format.dimensions == 3) {
        turn_in_space(ends, fraction, box->axes);
    }
    for (size_t own = 0; format.dimensions == 2 && own < 2; own++) {
        if (orr_dot(box->axes[own], box->axes[own]) > 0) {
            turn_in_plane(ends[0].axes[own], ends[1].axes[own], fraction, box->axes[own]);
        }
    }
    bound_turned(format.dimensions, body);
}

ORR_INLINE orr_solid blend_solids(orr_shape_format format, const orr_shape_step *step,
                                  double fraction)
{
    const orr_solid from = orr_solid_of(format, step->shapes[0]);
    const orr_solid to = orr_solid_of(format, step->shapes[1]);
    orr_solid solid = from;
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        solid.min[axis] = blend(from.min[axis], to.min[axis], fraction);
        solid.max[axis] = blend(from.max[axis], to.max[axis], fraction);
    }
    solid.radius = format.kind == ORR_SHAPE_SPHERE ? blend(from.radius, to.radius, fraction) : 0;
    return solid;
}

void orr_step_body(orr_shape_format format, const orr_shape_step *step, double fraction,
                   orr_body *body)
{
    ORR_WITH_FIXED_FORMAT(format, body->solid = blend_solids(fixed, step, fraction))
    body->is_turned = false;
    if (step->obbs[0] != NULL) {
        blend_boxes(format, step, fraction, body);
    }
}

/* Grows `box` to hold an OBB however it is turned. In 2D its axes may even be parallel. */
static void include_every_turn(orr_shape_format format, const void *obb, float *box)
{
    orr_turned_box turned;
    orr_turned_box_of(format, obb, &turned);
    const double radius =
        format.dimensions == 3 ? orr_length(turned.half) : turned.half[0] + turned.half[1];
    for (size_t axis = 0; axis < format.dimensions; axis++) {
        const double centre = turned.centre[axis];
        const double reach = radius + radius * (4 * PADDING) + fabs(centre) * (4 * PADDING);
        float *upper = box + format.dimensions;
        box[axis] = fminf(box[axis], orr_float_floor(centre - reach));
        upper[axis] = fmaxf(upper[axis], orr_float_ceiling(centre + reach));
    }
}

void orr_step_bound(orr_shape_format format, const orr_shape_step *step, float *box)
{
    const size_t dimensions = format.dimensions;
    float other[6];
    orr_shape_bound(format, step->shapes[0], box);
    orr_shape_bound(format, step->shapes[1], other);
    for (size_t axis = 0; axis < dimensions; axis++) {
        box[axis] = ORR_MIN(box[axis], other[axis]);
        box[dimensions + axis] = ORR_MAX(box[dimensions + axis], other[dimensions + axis]);
    }
    if (orr_step_may_turn(format, step)) {
        include_every_turn(format, step->obbs[0], box);
        include_every_turn(format, step->obbs[1], box);
    }
}
