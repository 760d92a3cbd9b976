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

const uint8_t *orr_rtree_rows_as_indexed(const orr_rtree *tree, orr_row_range range,
                                         uint8_t *scratch)
{
    const size_t size = tree->format.size;
    if (tree->shapes != NULL && tree->obbs == NULL) {
        return orr_pages_at(tree->shapes, range.first, size);
    }
    uint8_t *rows = scratch;
    const size_t obb_size = tree->obbs != NULL ? orr_obb_size(tree->format) : 0;
    for (uint32_t row = 0; row < range.count; row++, rows += size + obb_size) {
        orr_world_shape indexed;
        if (orr_rtree_indexed_shape(tree, range.first + row, &indexed)) {
            memcpy(rows, indexed.shape, size);
            memcpy(rows + size, indexed.obb, obb_size);
        } else {
            memset(rows, 0xff, size + obb_size);
        }
    }
    return scratch;
}

void orr_rtree_categories(const orr_rtree *tree, orr_row_range range, uint32_t *categories)
{
    if (tree->categories != NULL) {
        memcpy(categories, orr_pages_at(tree->categories, range.first, sizeof *categories),
               range.count * sizeof *categories);
        return;
    }
    for (uint32_t row = 0; row < range.count; row++) {
        const uint32_t location = range.first + row;
        categories[row] = tree->has_categories && *orr_row_lane_id(tree, location) != ORR_NOWHERE
                              ? orr_rtree_category(tree, location)
                              : UINT32_MAX;
    }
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
    if (tree->shapes != NULL) {
        const void *shape = orr_pages_at(tree->shapes, location, format.size);
        const void *obb = tree->obbs != NULL ? orr_row_obb(tree, location) : NULL;
        ORR_WITH_FIXED_FORMAT(format, orr_body_of(fixed, shape, obb, body))
        return;
    }
    const orr_node_entry entry =
        orr_lane_read(tree, *orr_row_lane_id(tree, location), format.dimensions);
    body->is_turned = false;
    body->solid = (orr_solid){
        {entry.min[0], entry.min[1], entry.min[2]}, {entry.max[0], entry.max[1], entry.max[2]}, 0};
}

float orr_rtree_leaf_width(const orr_rtree *tree, uint32_t location)
{
    const uint32_t above = tree->links[*orr_row_lane_id(tree, location) / ORR_NODE_LANES].parent;
    if (above == ORR_NOWHERE) {
        return INFINITY;
    }
    const orr_node_entry leaf = orr_lane_read(tree, above, tree->format.dimensions);
    float width = 0;
    for (size_t axis = 0; axis < 3; axis++) {
        width = ORR_MAX(leaf.max[axis] - leaf.min[axis], width);
    }
    return width;
}
