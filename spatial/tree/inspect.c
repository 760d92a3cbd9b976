/* Reading a tree other than by searching it: its rows and its invariants. */
#include "spatial/shapes/exact_turned.h"
#include "spatial/tree/notes.h"

#include <inttypes.h>

static orr_node_entry entry_at(const orr_rtree *tree, uint32_t lane_id)
{
    return orr_lane_read(tree, lane_id, tree->format.dimensions);
}

bool orr_rtree_indexed_shape(const orr_rtree *tree, uint32_t location, orr_world_shape *world_shape)
{
    const uint32_t lane_id = *orr_row_lane_id(tree, location);
    if (lane_id == ORR_NOWHERE) {
        return false;
    }
    const size_t size = tree->format.size;
    if (tree->shapes != NULL) {
        memcpy(world_shape->shape, orr_pages_at(tree->shapes, location, size), size);
    } else {
        for (size_t plane = 0; plane < ORR_MIN(size, sizeof world_shape->shape) / sizeof(float);
             plane++) {
            memcpy(world_shape->shape + plane * sizeof(float),
                   orr_lane_floats(tree, lane_id) + plane * ORR_NODE_LANES, sizeof(float));
        }
    }
    if (tree->obbs != NULL) {
        memcpy(world_shape->obb, orr_row_obb(tree, location), orr_obb_size(tree->format));
    }
    world_shape->category = tree->has_categories ? entry_at(tree, lane_id).categories : UINT32_MAX;
    return true;
}

bool orr_rtree_centre(const orr_rtree *tree, uint32_t location, double centre[3])
{
    orr_world_shape world_shape;
    if (*orr_row_lane_id(tree, location) == ORR_NOWHERE) {
        return false;
    }
    if (tree->shapes == NULL) {
        orr_rtree_indexed_shape(tree, location, &world_shape);
    }
    orr_shape_centre(tree->format,
                     tree->shapes != NULL ? orr_pages_at(tree->shapes, location, tree->format.size)
                                          : world_shape.shape,
                     centre);
    return true;
}

/* A box can turn into its mirror image and keep its bounds. */
static bool obb_has_changed(const orr_rtree *tree, uint32_t location, const void *indexed)
{
    uint8_t current[ORR_MAX_OBB_SIZE];
    orr_turned_box then;
    orr_turned_box now;
    tree->read_obbs(tree->context, (orr_row_range){location, 1}, current);
    if (!orr_obb_slants(tree->format, indexed) && !orr_obb_slants(tree->format, current)) {
        return false;
    }
    orr_turned_box_of(tree->format, indexed, &then);
    orr_turned_box_of(tree->format, current, &now);
    bool differs = false;
    for (size_t at = 0; at < 9; at++) {
        differs |= then.axes[at / 3][at % 3] * then.half[at / 3] !=
                   now.axes[at / 3][at % 3] * now.half[at / 3];
    }
    return differs;
}

orr_row_state orr_rtree_row_state(const orr_rtree *tree, uint32_t location)
{
    _Alignas(ORR_CACHE_LINE) uint8_t scratch[ORR_MAX_SHAPE_SIZE];
    const orr_shape_rows current = tree->read(tree->context, (orr_row_range){location, 1}, scratch);
    if (orr_shape_fault(tree->format, current.shapes) != NULL) {
        return ORR_ROW_INVALID;
    }
    orr_world_shape world_shape;
    if (!orr_rtree_indexed_shape(tree, location, &world_shape) ||
        (tree->has_categories &&
         memcmp(&world_shape.category, current.categories, sizeof(uint32_t)) != 0) ||
        (tree->obbs != NULL && obb_has_changed(tree, location, world_shape.obb))) {
        return ORR_ROW_STALE;
    }
    /* By value, since -0 is where 0 is. */
    const orr_solid then = orr_solid_of(tree->format, world_shape.shape);
    const orr_solid now = orr_solid_of(tree->format, current.shapes);
    bool same = then.radius == now.radius;
    for (size_t axis = 0; axis < 3; axis++) {
        same = same && then.min[axis] == now.min[axis] && then.max[axis] == now.max[axis];
    }
    return same ? ORR_ROW_CURRENT : ORR_ROW_STALE;
}

/* What is wrong with the row in a leaf's lane, or NULL. */
static const char *row_fault(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry)
{
    const uint32_t location = entry->child;
    const size_t dimensions = tree->format.dimensions;
    if (*orr_row_lane_id(tree, location) != lane_id) {
        return "does not point back at its slot";
    }
    orr_world_shape world_shape;
    float box[6] = {0};
    if (!orr_rtree_indexed_shape(tree, location, &world_shape) ||
        !orr_shape_bound(tree->format, world_shape.shape, box)) {
        return "is recorded with a shape that is not valid";
    }
    const float *fat_box = tree->is_dynamic ? orr_row_fat_box(tree, location, dimensions) : box;
    for (size_t axis = 0; axis < dimensions; axis++) {
        if (box[axis] < entry->min[axis] || box[dimensions + axis] > entry->max[axis]) {
            return "lies outside its slot's box";
        }
        if (fat_box[axis] != entry->min[axis] || fat_box[dimensions + axis] != entry->max[axis]) {
            return "has another box than its slot";
        }
    }
    if (tree->categories != NULL &&
        *(const uint32_t *)orr_pages_at(tree->categories, location, sizeof(uint32_t)) !=
            world_shape.category) {
        return "has another category than its slot";
    }
    return NULL;
}

static orr_status validate_row(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry)
{
    const size_t page = orr_location_page(entry->child);
    if (page >= tree->lane_ids->count || tree->lane_ids->items[page] == NULL) {
        return ORR_FAIL(ORR_CORRUPT, "the tree holds key %u, which has no row", entry->child);
    }
    const char *fault = row_fault(tree, lane_id, entry);
    if (fault != NULL) {
        return ORR_FAIL(ORR_CORRUPT, "in the tree, entity %" PRIu64 " %s",
                        *orr_row_entity(tree, entry->child), fault);
    }
    return ORR_OK;
}

typedef struct census {
    size_t nodes;
    size_t entries;
} census;

static orr_status validate_node(const orr_rtree *tree, uint32_t node, uint32_t level,
                                uint32_t parent, census *seen)
{
    if (node >= tree->nodes_touched || tree->links[node].parent != parent ||
        tree->links[node].used == 0) {
        return ORR_FAIL(ORR_CORRUPT, "tree node %u is empty, or not linked to its parent", node);
    }
    seen->nodes++;
    for (size_t lane = 0; lane < ORR_NODE_LANES; lane++) {
        const uint32_t lane_id = orr_lane_id(node, lane);
        const orr_node_entry entry = entry_at(tree, lane_id);
        const bool is_used = tree->links[node].used >> lane & 1;
        const orr_node_entry bounds = parent != ORR_NOWHERE ? entry_at(tree, parent) : entry;
        if (is_used ? !orr_node_entry_contains(&bounds, &entry, 3) : !isnan(entry.min[0])) {
            return ORR_FAIL(ORR_CORRUPT, "slot %zu of tree node %u is %s", lane, node,
                            is_used ? "outside the node's box" : "free but has a box");
        }
        if (is_used) {
            seen->entries += level == 0;
            ORR_TRY(level == 0 ? validate_row(tree, lane_id, &entry)
                               : validate_node(tree, entry.child, level - 1, lane_id, seen));
        }
    }
    if (!orr_note_is_true(tree, (orr_node_place){node, level})) {
        return ORR_FAIL(ORR_CORRUPT, "tree node %u has a note that is out of date", node);
    }
    return ORR_OK;
}

orr_status orr_rtree_validate(const orr_rtree *tree)
{
    census seen = {0};
    if (tree->height > 0) {
        ORR_TRY(validate_node(tree, tree->root, tree->height - 1, ORR_NOWHERE, &seen));
    }
    if (seen.nodes != tree->node_count || seen.entries != tree->entries ||
        tree->entries > tree->rows || tree->nodes_touched > tree->node_capacity) {
        return ORR_FAIL(ORR_CORRUPT,
                        "the tree has %zu nodes and %zu entries, but counts %u and %zu", seen.nodes,
                        seen.entries, tree->node_count, tree->entries);
    }
    return ORR_OK;
}
