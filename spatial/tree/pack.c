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

/* As orr_node_fill(), but leaves the rows' back-pointers to point_rows(). */
ORR_INLINE orr_node_entry fill_leaf(orr_rtree *tree, uint32_t leaf, orr_run run, size_t dimensions)
{
    uint32_t *children = orr_children(orr_node(tree, leaf), dimensions);
    orr_node_entry summary = run.entries[0];
    for (size_t lane = 0; lane < run.count; lane++) {
        const orr_node_entry entry = run.entries[lane];
        orr_lane_write(tree, orr_lane_id(leaf, lane), &entry, dimensions);
        children[lane] = entry.child;
        orr_node_entry_include(&summary, &entry, dimensions);
    }
    tree->links[leaf].used = (uint16_t)((1u << run.count) - 1);
    summary.child = leaf;
    return summary;
}

/* The back-pointers lie anywhere. In a loop that does nothing else, their cache misses overlap. */
static void point_rows(const orr_rtree *tree, uint32_t node, uint32_t level)
{
    const uint32_t *children = orr_children(orr_node(tree, node), tree->format.dimensions);
    const orr_pages lane_ids = *tree->lane_ids;
    ORR_EACH_BIT (lane, tree->links[node].used) {
        if (level > 0) {
            point_rows(tree, children[lane], level - 1);
        } else {
            *(uint32_t *)orr_pages_at(&lane_ids, children[lane], sizeof(uint32_t)) =
                orr_lane_id(node, lane);
        }
    }
}

static orr_node_entry pack_nodes(orr_rtree *tree, orr_run run, uint32_t level, uint32_t base,
                                 uint32_t *next)
{
    const uint32_t node = next != NULL ? orr_node_clear(tree, (*next)++) : orr_node_take(tree);
    if (level == 0) {
        return tree->format.dimensions == 2 ? fill_leaf(tree, node, run, 2)
                                            : fill_leaf(tree, node, run, 3);
    }
    if (level == base) {
        return orr_node_fill(tree, node, level, run.entries, run.count);
    }
    const size_t count = orr_pack_children(tree, run.count, level - base);
    orr_run tiles[ORR_NODE_LANES];
    orr_node_entry children[ORR_NODE_LANES];
    orr_tile(run, count, tiles);
    for (size_t tile = 0; tile < count; tile++) {
        children[tile] = pack_nodes(tree, tiles[tile], level - 1, base, next);
    }
    return orr_node_fill(tree, node, level, children, count);
}

orr_node_entry orr_pack_subtree(orr_rtree *tree, orr_run run, uint32_t level, uint32_t base,
                                uint32_t *next)
{
    const orr_node_entry top = pack_nodes(tree, run, level, base, next);
    if (base == 0) {
        point_rows(tree, top.child, level);
    }
    return top;
}

void orr_pack_root(orr_rtree *tree, size_t count, uint32_t base)
{
    const uint32_t level = base + orr_pack_levels_below(tree, count);
    tree->root = orr_pack_subtree(tree, orr_scratch_run(tree, count), level, base, NULL).child;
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

orr_node_entry *orr_unpack_subtree(orr_rtree *tree, uint32_t node, uint32_t level, uint32_t base,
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
            out = orr_unpack_subtree(tree, orr_child(tree, orr_lane_id(node, lane)), level - 1,
                                     base, out);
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
    return (size_t)(orr_unpack_subtree(tree, tree->root, tree->height - 1, base, first) - first);
}
