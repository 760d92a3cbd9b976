#include "spatial/tree/notes.h"

enum { FULL = (1 << ORR_NODE_LANES) - 1, HALF = ORR_NODE_LANES / 2 };

#define MAX_NODES (ORR_NOWHERE / ORR_NODE_LANES)

size_t orr_nodes_for_inserts(size_t count, size_t nodes, size_t height)
{
    if (count == 0) {
        return 0;
    }
    /* A split uses up 8 of the lanes that nodes hold beyond their first 8, and each insertion or
     * split adds at most one of those. Nor can an insertion split more than a node on each level.
     */
    const size_t new_levels = 2 + (size_t)(64 - __builtin_clzll(count)) / 3;
    const size_t by_lanes = (HALF * nodes + count) / (HALF - 1) + new_levels + height;
    return ORR_MIN(by_lanes, count * (height + new_levels));
}

orr_status orr_nodes_reserve(orr_rtree *tree, size_t extra)
{
    if (ORR_LIKELY(extra <= tree->node_capacity - tree->node_count)) {
        return ORR_OK;
    }
    if (extra > MAX_NODES - tree->node_count) {
        return ORR_FAIL(ORR_NO_MEMORY, "out of memory: a tree cannot have over %u nodes",
                        MAX_NODES);
    }
    const size_t grown = ORR_MIN((size_t)tree->node_capacity * 3 / 2, MAX_NODES);
    const size_t capacity = ORR_MAX(tree->node_count + extra, grown);
    orr_node_link *links = orr_realloc(tree->heap, tree->links, capacity * sizeof *links);
    if (links == NULL) {
        return ORR_NO_MEMORY;
    }
    tree->links = links;
    void *notes = orr_realloc(tree->heap, (void *)tree->notes->by_node, capacity);
    if (notes == NULL) {
        return ORR_NO_MEMORY;
    }
    tree->notes->by_node = notes;
    float *nodes =
        orr_realloc(tree->heap, tree->nodes, capacity * tree->node_floats * sizeof *nodes);
    if (nodes == NULL) {
        return ORR_NO_MEMORY;
    }
    tree->nodes = nodes;
    tree->reshapes++;
    tree->node_capacity = (uint32_t)capacity;
    return ORR_OK;
}

uint32_t orr_node_clear(orr_rtree *tree, uint32_t node)
{
    /* All ones is a NaN. */
    memset(orr_node(tree, node), 0xff, tree->node_floats * sizeof(float));
    tree->links[node] = (orr_node_link){.parent = ORR_NOWHERE};
    atomic_store_explicit(&tree->own_notes.by_node[node], 0, memory_order_relaxed);
    return node;
}

uint32_t orr_node_take(orr_rtree *tree)
{
    uint32_t node = tree->free_node;
    if (node != ORR_NOWHERE) {
        tree->free_node = tree->links[node].parent;
    } else {
        node = tree->nodes_touched++;
    }
    tree->node_count++;
    return orr_node_clear(tree, node);
}

void orr_node_release(orr_rtree *tree, uint32_t node)
{
    tree->links[node].parent = tree->free_node;
    tree->free_node = node;
    tree->node_count--;
    tree->reshapes++;
}

void orr_nodes_reset(orr_rtree *tree)
{
    tree->root = ORR_NOWHERE;
    tree->free_node = ORR_NOWHERE;
    tree->height = 0;
    tree->nodes_touched = 0;
    tree->node_count = 0;
    tree->reshapes++;
}

uint64_t orr_rtree_edition(const orr_rtree *tree)
{
    return tree->version + tree->reshapes;
}

ORR_INLINE void put(orr_rtree *tree, uint32_t lane_id, uint32_t level, const orr_node_entry *entry,
                    size_t dimensions)
{
    orr_lane_write(tree, lane_id, entry, dimensions);
    *orr_children(orr_lane_floats(tree, lane_id), dimensions) = entry->child;
    *(level == 0 ? orr_row_lane_id(tree, entry->child) : &tree->links[entry->child].parent) =
        lane_id;
}

ORR_INLINE orr_node_entry fill(orr_rtree *tree, uint32_t node, uint32_t level,
                               const orr_node_entry *entries, size_t count, size_t dimensions)
{
    orr_node_entry summary = entries[0];
    for (size_t lane = 0; lane < count; lane++) {
        const orr_node_entry entry = entries[lane];
        put(tree, orr_lane_id(node, lane), level, &entry, dimensions);
        orr_node_entry_include(&summary, &entry, dimensions);
    }
    tree->links[node].used = (uint16_t)((1u << count) - 1);
    summary.child = node;
    return summary;
}

orr_node_entry orr_node_fill(orr_rtree *tree, uint32_t node, uint32_t level,
                             const orr_node_entry *entries, size_t count)
{
    return tree->format.dimensions == 2 ? fill(tree, node, level, entries, count, 2)
                                        : fill(tree, node, level, entries, count, 3);
}

static void put_in_free_lane(orr_rtree *tree, uint32_t node, uint32_t level,
                             const orr_node_entry *entry)
{
    const uint32_t lane = (uint32_t)__builtin_ctz(~(uint32_t)tree->links[node].used);
    tree->links[node].used |= (uint16_t)(1u << lane);
    put(tree, orr_lane_id(node, lane), level, entry, tree->format.dimensions);
}

static void clear_lane(orr_rtree *tree, uint32_t lane_id)
{
    *orr_lane_floats(tree, lane_id) = NAN;
    tree->links[lane_id / ORR_NODE_LANES].used &= (uint16_t) ~(1u << lane_id % ORR_NODE_LANES);
}

ORR_INLINE bool lane_contains_in(size_t dimensions, const orr_rtree *tree, uint32_t lane_id,
                                 const orr_node_entry *entry)
{
    const orr_node_entry box = orr_lane_read(tree, lane_id, dimensions);
    return orr_node_entry_contains(&box, entry, dimensions);
}

ORR_INLINE bool lane_contains(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry)
{
    return tree->format.dimensions == 2 ? lane_contains_in(2, tree, lane_id, entry)
                                        : lane_contains_in(3, tree, lane_id, entry);
}

ORR_INLINE void grow(orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry,
                     size_t dimensions)
{
    for (; lane_id != ORR_NOWHERE; lane_id = tree->links[lane_id / ORR_NODE_LANES].parent) {
        orr_node_entry box = orr_lane_read(tree, lane_id, dimensions);
        if (orr_node_entry_contains(&box, entry, dimensions)) {
            return;
        }
        orr_node_entry_include(&box, entry, dimensions);
        orr_lane_write(tree, lane_id, &box, dimensions);
    }
}

void orr_nodes_grow(orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry)
{
    tree->format.dimensions == 2 ? grow(tree, lane_id, entry, 2) : grow(tree, lane_id, entry, 3);
}

void orr_nodes_refit(orr_rtree *tree, uint32_t node)
{
    for (uint32_t lane_id; (lane_id = tree->links[node].parent) != ORR_NOWHERE;
         node = lane_id / ORR_NODE_LANES) {
        const orr_node_entry box = tree->kernels->summarise(tree, node);
        orr_notes_forget(tree, lane_id / ORR_NODE_LANES);
        orr_lane_write(tree, lane_id, &box, tree->format.dimensions);
    }
}

/* Twice the centre, and never NaN. */
static float position_of(float min, float max)
{
    return ORR_MAX(min, -FLT_MAX / 2) + ORR_MIN(max, FLT_MAX / 2);
}

/* Sets `positions` to those of a full node's lanes on the axis where they spread widest. */
static size_t widest_axis(const orr_rtree *tree, uint32_t node, float positions[ORR_NODE_LANES])
{
    const size_t dimensions = tree->format.dimensions;
    const float *planes = orr_node(tree, node);
    size_t widest = 0;
    float widest_spread = -1;
    for (size_t axis = 0; axis < dimensions; axis++) {
        float along[ORR_NODE_LANES];
        float least = INFINITY;
        float most = -INFINITY;
        for (size_t lane = 0; lane < ORR_NODE_LANES; lane++) {
            along[lane] = position_of(planes[axis * ORR_NODE_LANES + lane],
                                      planes[(dimensions + axis) * ORR_NODE_LANES + lane]);
            least = ORR_MIN(least, along[lane]);
            most = ORR_MAX(most, along[lane]);
        }
        if (axis == 0 || most - least > widest_spread) {
            widest = axis;
            widest_spread = most - least;
            memcpy(positions, along, sizeof along);
        }
    }
    return widest;
}

/* Moves the upper half of a full node to a new one, which it gives, and adds `entry` to either. */
static uint32_t split(orr_rtree *tree, uint32_t node, uint32_t level, const orr_node_entry *entry)
{
    float positions[ORR_NODE_LANES] = {0};
    const size_t axis = widest_axis(tree, node, positions);
    uint32_t by_rank[ORR_NODE_LANES];
    for (uint32_t lane = 0; lane < ORR_NODE_LANES; lane++) {
        uint32_t rank = 0;
        for (uint32_t other = 0; other < ORR_NODE_LANES; other++) {
            rank += (uint32_t)((positions[other] < positions[lane]) |
                               ((positions[other] == positions[lane]) & (other < lane)));
        }
        by_rank[rank] = lane;
    }
    orr_node_entry moved[HALF];
    for (size_t rank = 0; rank < HALF; rank++) {
        const uint32_t lane_id = orr_lane_id(node, by_rank[HALF + rank]);
        moved[rank] = orr_lane_read(tree, lane_id, tree->format.dimensions);
        clear_lane(tree, lane_id);
    }
    const uint32_t sibling = orr_node_take(tree);
    orr_node_fill(tree, sibling, level, moved, HALF);
    tree->links[node].changes /= 2;
    tree->links[sibling].changes = tree->links[node].changes;
    const float divide = positions[by_rank[HALF - 1]] / 2 + positions[by_rank[HALF]] / 2;
    const bool is_lower = position_of(entry->min[axis], entry->max[axis]) < divide;
    put_in_free_lane(tree, is_lower ? node : sibling, level, entry);
    return sibling;
}

static void add_root(orr_rtree *tree, const orr_node_entry *entries, size_t count)
{
    tree->root = orr_node_take(tree);
    orr_node_fill(tree, tree->root, tree->height++, entries, count);
}

orr_node_place orr_nodes_home(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry)
{
    const uint32_t leaf = lane_id / ORR_NODE_LANES;
    if (lane_id != ORR_NOWHERE && tree->links[leaf].used != 1U << lane_id % ORR_NODE_LANES) {
        for (orr_node_place at = {leaf, 0}; (lane_id = tree->links[at.node].parent) != ORR_NOWHERE;
             at = (orr_node_place){lane_id / ORR_NODE_LANES, at.level + 1}) {
            if (at.level >= ORR_SUBTREE_LEVEL && lane_contains(tree, lane_id, entry)) {
                return at;
            }
        }
    }
    return (orr_node_place){ORR_NOWHERE, 0};
}

void orr_nodes_insert_below(orr_rtree *tree, orr_node_place top, const orr_node_entry *entry,
                            uint32_t level)
{
    if (tree->root == ORR_NOWHERE) {
        add_root(tree, entry, 1);
        return;
    }
    top = top.node != ORR_NOWHERE ? top : (orr_node_place){tree->root, tree->height - 1};
    uint32_t node = tree->kernels->choose(tree, top, entry, level);
    orr_notes_forget(tree, node);
    orr_nodes_grow(tree, tree->links[node].parent, entry);
    if (level == 0) {
        orr_leaf_count_change(tree, node, ORR_WEIGHT_INSERTION);
    }
    orr_node_entry pending = *entry;
    for (; tree->links[node].used == FULL; level++) {
        const uint32_t sibling = split(tree, node, level, &pending);
        const orr_node_entry halves[2] = {tree->kernels->summarise(tree, node),
                                          tree->kernels->summarise(tree, sibling)};
        const uint32_t lane_id = tree->links[node].parent;
        if (lane_id == ORR_NOWHERE) {
            add_root(tree, halves, 2);
            return;
        }
        orr_lane_write(tree, lane_id, &halves[0], tree->format.dimensions);
        pending = halves[1];
        node = lane_id / ORR_NODE_LANES;
    }
    put_in_free_lane(tree, node, level, &pending);
}

void orr_nodes_remove(orr_rtree *tree, uint32_t lane_id)
{
    orr_notes_forget(tree, lane_id / ORR_NODE_LANES);
    while (lane_id != ORR_NOWHERE) {
        const uint32_t node = lane_id / ORR_NODE_LANES;
        clear_lane(tree, lane_id);
        if (ORR_LIKELY(tree->links[node].used != 0)) {
            return;
        }
        lane_id = tree->links[node].parent;
        orr_node_release(tree, node);
    }
    orr_nodes_reset(tree);
}
