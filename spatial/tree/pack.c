#include "spatial/tree/pack.h"

/* Lanes that packing fills. The rest take insertions without a split. */
enum { STATIC_FILL = 15, DYNAMIC_FILL = 14 };

#define KEPT_SCRATCH ((size_t)2 << 20)

static size_t fill_of(const orr_rtree *tree)
{
    return tree->is_dynamic ? DYNAMIC_FILL : STATIC_FILL;
}

size_t orr_pack_capacity(const orr_rtree *tree, uint32_t levels_below)
{
    size_t capacity = fill_of(tree);
    while (levels_below-- > 0) {
        capacity *= fill_of(tree);
    }
    return capacity;
}

size_t orr_pack_children(const orr_rtree *tree, size_t count, uint32_t levels_below)
{
    const size_t capacity = orr_pack_capacity(tree, levels_below - 1);
    return (count + capacity - 1) / capacity;
}

uint32_t orr_pack_levels_below(const orr_rtree *tree, size_t count)
{
    uint32_t levels_below = 0;
    while (orr_pack_capacity(tree, levels_below) / fill_of(tree) * ORR_NODE_LANES < count) {
        levels_below++;
    }
    return levels_below;
}

size_t orr_nodes_for_packing(size_t count)
{
    /* Each node has at most one child more than its entries fill, which sums to under 1 in 12. */
    return count / 12 + 12;
}

orr_status orr_scratch_reserve(orr_rtree *tree, size_t count)
{
    if (tree->scratch.capacity / 2 >= count) {
        return ORR_OK;
    }
    ORR_VEC_FREE(&tree->scratch);
    return ORR_VEC_RESERVE(tree->heap, &tree->scratch, orr_array_size(count + count / 8, 2));
}

void orr_scratch_trim(orr_rtree *tree)
{
    tree->bulk_inserts = 0;
    ORR_VEC_RECYCLE(&tree->scratch, KEPT_SCRATCH);
}

orr_node_entry orr_pack(orr_rtree *tree, orr_run run, uint32_t level, uint32_t base, uint32_t *next)
{
    const uint32_t node = next != NULL ? orr_node_clear(tree, (*next)++) : orr_node_take(tree);
    if (level == base) {
        return orr_node_fill(tree, node, level, run.entries, run.count);
    }
    const size_t count = orr_pack_children(tree, run.count, level - base);
    orr_run tiles[ORR_NODE_LANES];
    orr_node_entry children[ORR_NODE_LANES];
    /* The back-pointers lie anywhere, and arrive while the branch is cut into leaves. */
    for (size_t at = 0; level == 1 && base == 0 && at < run.count; at++) {
        ORR_PREFETCH_WRITE(orr_row_lane_id(tree, run.entries[at].child));
    }
    orr_tile(run, count, tiles);
    for (size_t tile = 0; tile < count; tile++) {
        children[tile] = orr_pack(tree, tiles[tile], level - 1, base, next);
    }
    return orr_node_fill(tree, node, level, children, count);
}

void orr_pack_root(orr_rtree *tree, size_t count, uint32_t base)
{
    const uint32_t level = base + orr_pack_levels_below(tree, count);
    tree->root = orr_pack(tree, orr_scratch_run(tree, count), level, base, NULL).child;
    tree->height = level + 1;
    tree->repacked = 0;
    tree->clearance = orr_clearance(tree);
}

ORR_INLINE orr_node_entry *copy_lanes(const orr_rtree *tree, uint32_t node, orr_node_entry *out,
                                      size_t dimensions)
{
    ORR_EACH_BIT (lane, tree->links[node].used) {
        *out++ = orr_lane_read(tree, orr_lane_id(node, lane), dimensions);
    }
    return out;
}

orr_node_entry *orr_unpack(orr_rtree *tree, uint32_t node, uint32_t level, uint32_t base,
                           orr_node_entry *out)
{
    if (level == base) {
        out = tree->format.dimensions == 2 ? copy_lanes(tree, node, out, 2)
                                           : copy_lanes(tree, node, out, 3);
    } else {
        ORR_EACH_BIT (lane, tree->links[node].used) {
            const float *child = orr_node(tree, orr_child(tree, orr_lane_id(node, lane)));
            for (size_t plane = 0; plane < tree->node_floats; plane += ORR_NODE_LANES) {
                ORR_PREFETCH(child + plane);
            }
        }
        ORR_EACH_BIT (lane, tree->links[node].used) {
            out = orr_unpack(tree, orr_child(tree, orr_lane_id(node, lane)), level - 1, base, out);
        }
    }
    orr_node_release(tree, node);
    return out;
}

size_t orr_unpack_root(orr_rtree *tree, uint32_t base)
{
    if (tree->height == 0) {
        return 0;
    }
    orr_node_entry *first = tree->scratch.items;
    return (size_t)(orr_unpack(tree, tree->root, tree->height - 1, base, first) - first);
}
