#include "spatial/tree/measure.h"

#include "spatial/tree/nodes.h"

const orr_pages *orr_rtree_float_shapes(const orr_rtree *tree)
{
    return orr_shape_fits_floats(tree->format) && tree->obbs == NULL ? tree->shapes : NULL;
}

ORR_INLINE void bound_rows(orr_shape_format format, const orr_rtree *tree, orr_row_range range,
                           float *box)
{
    const size_t floats = (size_t)2 * format.dimensions;
    const uint32_t *lane_ids = orr_row_lane_id(tree, range.first);
    for (uint32_t row = 0; row < range.count; row++, box += floats) {
        if (ORR_UNLIKELY(lane_ids[row] == ORR_NOWHERE)) {
            memset(box, 0xff, floats * sizeof *box);
        } else if (tree->shapes == NULL) {
            const float *lane = orr_lane_floats(tree, lane_ids[row]);
            for (size_t plane = 0; plane < floats; plane++) {
                box[plane] = lane[plane * ORR_NODE_LANES];
            }
        } else {
            orr_shape_bound(format, orr_pages_at(tree->shapes, range.first + row, format.size),
                            box);
            for (size_t plane = 0; plane < floats; plane++) {
                box[plane] = ORR_MIN(ORR_MAX(box[plane], -FLT_MAX), FLT_MAX);
            }
        }
    }
}

void orr_rtree_bounds(const orr_rtree *tree, orr_row_range range, float *boxes)
{
    ORR_WITH_FIXED_FORMAT(tree->format, bound_rows(fixed, tree, range, boxes))
}

uint32_t orr_rtree_category(const orr_rtree *tree, uint32_t location)
{
    if (tree->categories != NULL) {
        return *(const uint32_t *)orr_pages_at(tree->categories, location, sizeof(uint32_t));
    }
    return orr_lane_read(tree, *orr_row_lane_id(tree, location), tree->format.dimensions)
        .categories;
}

void orr_rtree_body(const orr_rtree *tree, uint32_t location, orr_body *body)
{
    const orr_shape_format format = tree->format;
    body->is_turned = tree->obbs != NULL && orr_obb_slants(format, orr_row_obb(tree, location));
    if (body->is_turned) {
        orr_turned_box_of(format, orr_row_obb(tree, location), &body->box);
    }
    if (tree->shapes != NULL) {
        const void *shape = orr_pages_at(tree->shapes, location, format.size);
        ORR_WITH_FIXED_FORMAT(format, body->solid = orr_solid_of(fixed, shape))
        return;
    }
    const orr_node_entry entry =
        orr_lane_read(tree, *orr_row_lane_id(tree, location), format.dimensions);
    body->solid = (orr_solid){
        {entry.min[0], entry.min[1], entry.min[2]}, {entry.max[0], entry.max[1], entry.max[2]}, 0};
}

double orr_body_distance(const orr_body *body, const orr_probe *probe)
{
    return body->is_turned ? orr_turned_distance(probe, &body->solid, &body->box)
                           : orr_exact_distance(probe, &body->solid, probe->dimensions);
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
