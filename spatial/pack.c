#include "spatial/pack.h"

/* Slots that packing fills. The rest take insertions without a split. */
enum { STATIC_FILL = 15, DYNAMIC_FILL = 14 };

#define KEPT_SCRATCH ((size_t)2 << 20)

static size_t fill_of(const orr_rtree *tree)
{
    return tree->is_dynamic ? DYNAMIC_FILL : STATIC_FILL;
}

/* The entries that packing puts under a node with so many levels below it. */
static size_t capacity_of(const orr_rtree *tree, uint32_t levels_below)
{
    size_t capacity = fill_of(tree);
    while (levels_below-- > 0) {
        capacity *= fill_of(tree);
    }
    return capacity;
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

static orr_run scratch_run(const orr_rtree *tree, size_t count)
{
    return (orr_run){tree->scratch.items, tree->scratch.items + count, count};
}

/* Builds a subtree whose top is at `level` and whose nodes at `base` hold the run's entries. */
static orr_entry build(orr_rtree *tree, orr_run run, uint32_t level, uint32_t base)
{
    const uint32_t node = orr_node_take(tree);
    if (level == base) {
        orr_node_fill(tree, node, level, run.entries, run.count);
        return tree->kernels->summarise(tree, node);
    }
    const size_t capacity = capacity_of(tree, level - base - 1);
    const size_t count = (run.count + capacity - 1) / capacity;
    orr_run tiles[ORR_SLOTS];
    orr_entry children[ORR_SLOTS];
    orr_tile(run, count, tiles);
    for (size_t tile = 0; tile < count; tile++) {
        children[tile] = build(tree, tiles[tile], level - 1, base);
    }
    orr_node_fill(tree, node, level, children, count);
    return tree->kernels->summarise(tree, node);
}

static void build_root(orr_rtree *tree, size_t count, uint32_t base)
{
    uint32_t levels_below = 0;
    while (capacity_of(tree, levels_below) / fill_of(tree) * ORR_SLOTS < count) {
        levels_below++;
    }
    tree->root = build(tree, scratch_run(tree, count), base + levels_below, base).child;
    tree->height = base + levels_below + 1;
    tree->repacked = 0;
}

void orr_pack_all(orr_rtree *tree, size_t count)
{
    orr_nodes_reset(tree);
    if (count > 0) {
        build_root(tree, count, 0);
    }
    tree->entries = count;
    tree->credit = 0;
}

ORR_INLINE orr_entry *copy_slots(const orr_rtree *tree, uint32_t node, orr_entry *out,
                                 size_t dimensions)
{
    ORR_EACH_BIT (slot, tree->links[node].used) {
        *out++ = orr_slot_read(tree, orr_place(node, slot), dimensions);
    }
    return out;
}

/* Releases the nodes from `node` down to the level `base`, and copies out the entries there. */
static orr_entry *dismantle(orr_rtree *tree, uint32_t node, uint32_t level, uint32_t base,
                            orr_entry *out)
{
    if (level == base) {
        out = tree->format.dimensions == 2 ? copy_slots(tree, node, out, 2)
                                           : copy_slots(tree, node, out, 3);
    } else {
        ORR_EACH_BIT (slot, tree->links[node].used) {
            const float *child = orr_node(tree, orr_child(tree, orr_place(node, slot)));
            for (size_t plane = 0; plane < tree->node_floats; plane += ORR_SLOTS) {
                ORR_PREFETCH(child + plane);
            }
        }
        ORR_EACH_BIT (slot, tree->links[node].used) {
            out = dismantle(tree, orr_child(tree, orr_place(node, slot)), level - 1, base, out);
        }
    }
    orr_node_release(tree, node);
    return out;
}

static size_t dismantle_to_scratch(orr_rtree *tree, uint32_t node, uint32_t level, uint32_t base)
{
    return (size_t)(dismantle(tree, node, level, base, tree->scratch.items) - tree->scratch.items);
}

size_t orr_pack_gather(orr_rtree *tree)
{
    return tree->height == 0 ? 0 : dismantle_to_scratch(tree, tree->root, tree->height - 1, 0);
}

typedef struct survey {
    size_t districts;
    uint32_t most_worn;
    float most_wear; /* For each of its twigs. */
} survey;

static void survey_districts(const orr_rtree *tree, uint32_t node, uint32_t level, survey *found)
{
    const orr_node_link link = tree->links[node];
    if (level > ORR_DISTRICT_LEVEL) {
        ORR_EACH_BIT (slot, link.used) {
            survey_districts(tree, orr_child(tree, orr_place(node, slot)), level - 1, found);
        }
        return;
    }
    const float wear = (float)link.wear / (float)__builtin_popcount(link.used);
    if (found->districts++ == 0 || wear > found->most_wear) {
        found->most_worn = node;
        found->most_wear = wear;
    }
}

/* A district that has emptied out is handed to its neighbours, and one that has filled up becomes
 * two. The tree has others. Gives the number of its entries. */
static size_t repack_district(orr_rtree *tree, uint32_t district)
{
    const uint32_t place = tree->links[district].parent;
    const size_t count = dismantle_to_scratch(tree, district, ORR_DISTRICT_LEVEL, 0);
    const size_t capacity = capacity_of(tree, ORR_DISTRICT_LEVEL);
    if (count < capacity / 8) {
        orr_nodes_remove(tree, place);
        for (size_t at = 0; at < count; at++) {
            orr_nodes_insert(tree, &tree->scratch.items[at], 0);
        }
        return count;
    }
    const size_t parts = count > capacity / fill_of(tree) * ORR_SLOTS ? 2 : 1;
    orr_run tiles[2];
    orr_tile(scratch_run(tree, count), parts, tiles);
    const orr_entry packed = build(tree, tiles[0], ORR_DISTRICT_LEVEL, 0);
    *orr_children(orr_slot(tree, place), tree->format.dimensions) = packed.child;
    tree->links[packed.child].parent = place;
    orr_nodes_refit(tree, packed.child);
    if (parts == 2) {
        const orr_entry other = build(tree, tiles[1], ORR_DISTRICT_LEVEL, 0);
        orr_nodes_insert(tree, &other, ORR_DISTRICT_LEVEL + 1);
    }
    return count;
}

static orr_status repack_most_worn(orr_rtree *tree, size_t *packed)
{
    survey found = {0};
    survey_districts(tree, tree->root, tree->height - 1, &found);
    ORR_TRY(orr_scratch_reserve(tree, ORR_MAX(found.districts + 1, ORR_DISTRICT_ENTRIES)));
    ORR_TRY(orr_nodes_reserve(
        tree, orr_nodes_for_packing(ORR_DISTRICT_ENTRIES + found.districts) +
                  orr_nodes_for_inserts(ORR_DISTRICT_ENTRIES / 8, tree->node_count, tree->height)));
    if (tree->repacked >= tree->entries) {
        const uint32_t base = ORR_DISTRICT_LEVEL + 1;
        build_root(tree, dismantle_to_scratch(tree, tree->root, tree->height - 1, base), base);
    }
    *packed = repack_district(tree, found.most_worn);
    tree->repacked += *packed;
    tree->credit -= (int64_t)*packed * ORR_WEAR_PER_ENTRY;
    return ORR_OK;
}

orr_status orr_repack(orr_rtree *tree, size_t work)
{
    const size_t due = ORR_MIN(ORR_MAX(tree->entries, ORR_SLOTS), ORR_DISTRICT_ENTRIES);
    if (ORR_LIKELY(tree->credit < (int64_t)due * ORR_WEAR_PER_ENTRY)) {
        return ORR_OK;
    }
    if (tree->entries <= ORR_DISTRICT_ENTRIES) {
        ORR_TRY(orr_scratch_reserve(tree, tree->entries));
        ORR_TRY(orr_nodes_reserve(tree, orr_nodes_for_packing(tree->entries)));
        orr_pack_all(tree, orr_pack_gather(tree));
        return ORR_OK;
    }
    /* Once over the tree answers any amount of wear. */
    tree->credit = ORR_MIN(tree->credit, (int64_t)tree->entries * ORR_WEAR_PER_ENTRY);
    for (size_t done = 0; done <= work && tree->credit >= (int64_t)due * ORR_WEAR_PER_ENTRY;) {
        size_t packed;
        ORR_TRY(repack_most_worn(tree, &packed));
        done += packed;
    }
    return ORR_OK;
}
