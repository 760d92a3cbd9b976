#include "spatial/tree/notes.h"

/* A note is 0, or these and a lane. */
enum { KNOWN = ORR_NODE_LANES, PILE = 2 * ORR_NODE_LANES };

static uint8_t bits_of(const orr_rtree *tree, uint32_t node)
{
    return atomic_load_explicit(&tree->notes->by_node[node], memory_order_acquire);
}

orr_node_note orr_note_read(const orr_rtree *tree, orr_node_place place)
{
    const uint8_t bits = bits_of(tree, place.node);
    if (bits == 0) {
        return (orr_node_note){ORR_NOWHERE, false};
    }
    uint32_t lane_id = orr_lane_id(place.node, bits % ORR_NODE_LANES);
    for (; place.level > 0; place.level--) {
        const uint32_t child = orr_child(tree, lane_id);
        lane_id = orr_lane_id(child, bits_of(tree, child) % ORR_NODE_LANES);
    }
    return (orr_node_note){lane_id, bits & PILE};
}

static bool have_same_bytes(const orr_pages *pages, uint32_t a, uint32_t b, size_t size)
{
    return memcmp(orr_pages_at(pages, a, size), orr_pages_at(pages, b, size), size) == 0;
}

/* Of the rows in two lanes. */
static bool have_same_shape(const orr_rtree *tree, uint32_t a, uint32_t b)
{
    if (tree->shapes != NULL) {
        const uint32_t first = orr_child(tree, a);
        const uint32_t second = orr_child(tree, b);
        return have_same_bytes(tree->shapes, first, second, tree->format.size) &&
               (tree->obbs == NULL ||
                have_same_bytes(tree->obbs, first, second, orr_obb_size(tree->format)));
    }
    bool same = true;
    for (size_t plane = 0; plane < (size_t)2 * tree->format.dimensions; plane++) {
        same &= orr_lane_floats(tree, a)[plane * ORR_NODE_LANES] ==
                orr_lane_floats(tree, b)[plane * ORR_NODE_LANES];
    }
    return same;
}

/* Gives 0 if a child has no note. */
static uint8_t work_out(const orr_rtree *tree, orr_node_place place)
{
    orr_entity least = UINT64_MAX;
    uint32_t least_lane = 0;
    uint32_t first = ORR_NOWHERE;
    bool is_pile = true;
    ORR_EACH_BIT (lane, tree->links[place.node].used) {
        orr_node_note below = {orr_lane_id(place.node, lane), true};
        if (place.level > 0) {
            below = orr_note_read(tree,
                                  (orr_node_place){orr_child(tree, below.lowest), place.level - 1});
        }
        if (below.lowest == ORR_NOWHERE) {
            return 0;
        }
        const orr_entity entity = *orr_row_entity(tree, orr_child(tree, below.lowest));
        least_lane = entity < least ? (uint32_t)lane : least_lane;
        least = ORR_MIN(entity, least);
        first = first == ORR_NOWHERE ? below.lowest : first;
        is_pile = is_pile && below.is_pile && have_same_shape(tree, first, below.lowest);
    }
    return (uint8_t)(KNOWN | (is_pile ? PILE : 0) | least_lane);
}

void orr_note_make(const orr_rtree *tree, orr_node_place place)
{
    orr_node_notes *notes = tree->notes;
    const uint8_t bits = bits_of(tree, place.node) == 0 ? work_out(tree, place) : 0;
    if (bits != 0) {
        /* Tested first, since every search reads the cache lines of the tree's own members. */
        if (!atomic_load_explicit(&notes->are_in_use, memory_order_relaxed)) {
            atomic_store_explicit(&notes->are_in_use, true, memory_order_relaxed);
        }
        atomic_store_explicit(&notes->by_node[place.node], bits, memory_order_release);
    }
}

bool orr_note_is_true(const orr_rtree *tree, orr_node_place place)
{
    const uint8_t bits = bits_of(tree, place.node);
    return bits == 0 || bits == work_out(tree, place);
}

void orr_notes_forget_from(orr_rtree *tree, uint32_t node)
{
    while (bits_of(tree, node) != 0) {
        atomic_store_explicit(&tree->notes->by_node[node], 0, memory_order_relaxed);
        if (tree->links[node].parent == ORR_NOWHERE) {
            return;
        }
        node = tree->links[node].parent / ORR_NODE_LANES;
    }
}

void orr_notes_forget_rows(orr_rtree *tree, const orr_row_range *ranges, size_t range_count)
{
    orr_node_notes *notes = tree->notes;
    if (!atomic_load_explicit(&notes->are_in_use, memory_order_relaxed)) {
        return;
    }
    size_t rows = 0;
    for (size_t at = 0; at < range_count; at++) {
        rows += ranges[at].count;
    }
    /* So many rows are in most leaves. */
    if (rows >= tree->node_count) {
        memset((void *)notes->by_node, 0, tree->nodes_touched);
        atomic_store_explicit(&notes->are_in_use, false, memory_order_relaxed);
        return;
    }
    for (const orr_row_range *range = ranges; range < ranges + range_count; range++) {
        const uint32_t *lane_ids = orr_row_lane_id(tree, range->first);
        for (uint32_t row = 0; row < range->count; row++) {
            if (lane_ids[row] != ORR_NOWHERE) {
                orr_notes_forget_from(tree, lane_ids[row] / ORR_NODE_LANES);
            }
        }
    }
}
