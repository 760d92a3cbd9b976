/* The inside of an R-tree, for the files of this folder alone.
 *
 * A node is a run of planes, each one cache line of 16 lanes: the lower coordinates axis by axis,
 * the upper ones, the children and, in a tree that has them, the categories. A leaf's children are
 * keys. Slots are not kept dense, so that a removal moves nothing; an empty one has NaN for its
 * first coordinate, which fails every comparison.
 *
 * A leaf is at level 0, a twig at 1 and a district at 2. Boxes only grow, until their district is
 * packed again. A place is a node and a slot in it, as `node` * 16 + `slot`. */
#ifndef ORR_SPATIAL_TREE_NODES_H
#define ORR_SPATIAL_TREE_NODES_H

#include "spatial/shapes/solid.h"
#include "spatial/tree/search.h"

enum {
    ORR_SLOTS = 16,
    ORR_DISTRICT_LEVEL = 2,
    ORR_DISTRICT_ENTRIES = ORR_SLOTS * ORR_SLOTS * ORR_SLOTS,
    /* Each new level takes 8 times as many insertions as the last, so 2^64 cannot reach this. */
    ORR_MAX_HEIGHT = 24
};

#define ORR_NOWHERE UINT32_MAX

/* What a slot holds. Axes past the tree's dimensions are 0. */
typedef struct orr_entry {
    float min[3];
    uint32_t child;
    float max[3];
    uint32_t categories;
} orr_entry;

/* What only changes need to know of a node. It is kept apart, so that searches do not load it. */
typedef struct orr_node_link {
    uint32_t parent; /* A place; ORR_NOWHERE at the root. In a free node, the next free node. */
    uint16_t used;   /* A bit for each slot. */
    uint16_t wear;   /* Of a district: changes since it was packed. It saturates. */
} orr_node_link;

typedef struct orr_kernels orr_kernels;

struct orr_rtree {
    float *nodes;
    size_t node_floats;
    uint32_t root;   /* ORR_NOWHERE in an empty tree. */
    uint32_t height; /* 0 in an empty tree. */
    const orr_kernels *kernels;
    orr_shape_format format;
    bool is_dynamic;
    bool has_categories;
    float margin;

    const orr_pages *entities;
    const orr_pages *places;     /* The back-pointers. ORR_NOWHERE for a row that is left out. */
    const orr_pages *shapes;     /* As recorded. NULL where the leaves hold them exactly. */
    const orr_pages *fat_boxes;  /* Dynamic only: lower and then upper floats. NaN if left out. */
    const orr_pages *categories; /* Dynamic only: as recorded. */
    const orr_pages *turns;      /* As recorded, or NULL. */
    orr_shape_read_fn *read;
    orr_turn_read_fn *read_turns;
    void *context;

    orr_heap *heap;
    orr_pool *pool;
    orr_node_link *links;
    uint32_t node_capacity;
    uint32_t nodes_touched; /* Those from here on have never been used. */
    uint32_t node_count;
    uint32_t free_node;
    size_t rows;
    size_t entries; /* The rows that are not left out. */

    ORR_VEC(orr_entry) scratch;
    size_t bulk_inserts; /* Reserved rows for which `scratch` can hold a bulk load. */
    size_t spare_nodes;  /* What reserved updates may need after it. */
    int64_t credit;      /* Wear that no repacking has answered yet. */
    size_t repacked;     /* Entries, since the levels above the districts were packed. */

    uint64_t checked;
    uint64_t escaped;
    double recent_checked; /* These two decay with each pass. */
    double recent_escaped;
    uint32_t hasty_passes; /* In a row, in which most rows escaped. */
};

/* The work that is compiled for each vector path and number of dimensions. */
struct orr_kernels {
    void (*search[ORR_PROBE_SWEEP + 1])(orr_search *search, const orr_rtree *tree);
    void (*sort_ids)(uint64_t *ids, size_t count);

    /* The node of `level` that takes `entry` with the least growth. */
    uint32_t (*choose)(const orr_rtree *tree, const orr_entry *entry, uint32_t level);

    /* The entry that stands for `node` in its parent. */
    orr_entry (*summarise)(const orr_rtree *tree, uint32_t node);

    /* Sets the bit of each of `count` dense boxes of floats that is not valid or not within its fat
     * box. `escaped` comes zeroed. Also copies the boxes to `copy`, unless that is NULL. */
    void (*find_escapees)(const void *boxes, const float *fat_boxes, size_t count, void *copy,
                          uint8_t *escaped);
};

extern const orr_kernels orr_kernels_portable_2d, orr_kernels_portable_3d;
extern const orr_kernels orr_kernels_avx2_2d, orr_kernels_avx2_3d;
extern const orr_kernels orr_kernels_avx512_2d, orr_kernels_avx512_3d;

/* NOLINTBEGIN(bugprone-macro-parentheses): `bit` is declared. */
#define ORR_EACH_BIT(bit, mask)                                                                    \
    for (uint64_t bit##_rest = (mask), bit;                                                        \
         bit##_rest != 0 && (bit = (uint64_t)__builtin_ctzll(bit##_rest), true);                   \
         bit##_rest &= bit##_rest - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

ORR_INLINE uint32_t orr_place(uint32_t node, size_t slot)
{
    return node * ORR_SLOTS + (uint32_t)slot;
}

ORR_INLINE float *orr_node(const orr_rtree *tree, uint32_t node)
{
    return tree->nodes + node * tree->node_floats;
}

/* The first coordinate of a place. Each of the others is ORR_SLOTS floats further on. */
ORR_INLINE float *orr_slot(const orr_rtree *tree, uint32_t place)
{
    return orr_node(tree, place / ORR_SLOTS) + place % ORR_SLOTS;
}

/* Of a node, or of a slot. The categories follow ORR_SLOTS further on. */
ORR_INLINE uint32_t *orr_children(const float *node, size_t dimensions)
{
    return (uint32_t *)(node + 2 * dimensions * ORR_SLOTS);
}

ORR_INLINE uint32_t orr_child(const orr_rtree *tree, uint32_t place)
{
    return *orr_children(orr_slot(tree, place), tree->format.dimensions);
}

ORR_INLINE uint32_t *orr_row_place(const orr_rtree *tree, uint32_t key)
{
    return orr_pages_at(tree->places, key, sizeof(uint32_t));
}

ORR_INLINE const orr_entity *orr_row_entity(const orr_rtree *tree, uint32_t key)
{
    return orr_pages_at(tree->entities, key, sizeof(orr_entity));
}

ORR_INLINE void *orr_row_turn(const orr_rtree *tree, uint32_t key)
{
    return orr_pages_at(tree->turns, key, orr_turn_size(tree->format));
}

ORR_INLINE float *orr_row_fat_box(const orr_rtree *tree, uint32_t key, size_t dimensions)
{
    return orr_pages_at(tree->fat_boxes, key, 2 * dimensions * sizeof(float));
}

/* The `dimensions` of the functions below are the tree's, as a constant where speed matters. */

ORR_INLINE orr_entry orr_slot_read(const orr_rtree *tree, uint32_t place, size_t dimensions)
{
    const float *slot = orr_slot(tree, place);
    const uint32_t *child = orr_children(slot, dimensions);
    orr_entry entry = {.child = *child,
                       .categories = tree->has_categories ? child[ORR_SLOTS] : UINT32_MAX};
    for (size_t axis = 0; axis < dimensions; axis++) {
        entry.min[axis] = slot[axis * ORR_SLOTS];
        entry.max[axis] = slot[(dimensions + axis) * ORR_SLOTS];
    }
    return entry;
}

/* Writes all of an entry but its child. */
ORR_INLINE void orr_slot_write(const orr_rtree *tree, uint32_t place, const orr_entry *entry,
                               size_t dimensions)
{
    float *slot = orr_slot(tree, place);
    for (size_t axis = 0; axis < dimensions; axis++) {
        slot[axis * ORR_SLOTS] = entry->min[axis];
        slot[(dimensions + axis) * ORR_SLOTS] = entry->max[axis];
    }
    if (tree->has_categories) {
        orr_children(slot, dimensions)[ORR_SLOTS] = entry->categories;
    }
}

ORR_INLINE bool orr_entry_contains(const orr_entry *outer, const orr_entry *inner,
                                   size_t dimensions)
{
    bool contains = (inner->categories & ~outer->categories) == 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        contains &= (outer->min[axis] <= inner->min[axis]) & (inner->max[axis] <= outer->max[axis]);
    }
    return contains;
}

ORR_INLINE void orr_entry_include(orr_entry *outer, const orr_entry *inner, size_t dimensions)
{
    outer->categories |= inner->categories;
    for (size_t axis = 0; axis < dimensions; axis++) {
        outer->min[axis] = ORR_MIN(outer->min[axis], inner->min[axis]);
        outer->max[axis] = ORR_MAX(outer->max[axis], inner->max[axis]);
    }
}

/* Wear, in the units of one escape. A district is worth packing again at ORR_WEAR_PER_ENTRY for
 * each of its entries. */
enum {
    ORR_WEAR_ESCAPE = 1,
    ORR_WEAR_REMOVAL = 12,
    ORR_WEAR_INSERTION = 12,
    ORR_WEAR_PER_ENTRY = 6
};

ORR_INLINE void orr_leaf_wear(orr_rtree *tree, uint32_t leaf, uint32_t wear)
{
    tree->credit += wear;
    if (tree->height > ORR_DISTRICT_LEVEL) {
        const uint32_t twig = tree->links[leaf].parent / ORR_SLOTS;
        orr_node_link *district = &tree->links[tree->links[twig].parent / ORR_SLOTS];
        district->wear = (uint16_t)ORR_MIN(district->wear + wear, UINT16_MAX);
    }
}

/* The most nodes that `count` calls of orr_nodes_insert() can take, from a tree of that many nodes
 * and levels. */
size_t orr_nodes_for_inserts(size_t count, size_t nodes, size_t height);

/* Makes sure that `extra` more nodes can be taken. Pointers into nodes do not survive it. */
orr_status orr_nodes_reserve(orr_rtree *tree, size_t extra);

/* Leaves a node empty and with no parent, and gives it back. Touches no other node. */
uint32_t orr_node_clear(orr_rtree *tree, uint32_t node);

/* An empty node with no parent, out of the reservation. */
uint32_t orr_node_take(orr_rtree *tree);
void orr_node_release(orr_rtree *tree, uint32_t node);

/* Releases every node. */
void orr_nodes_reset(orr_rtree *tree);

/* Fills an empty node of `level`, and points the children back at it. Gives the entry that stands
 * for it. */
orr_entry orr_node_fill(orr_rtree *tree, uint32_t node, uint32_t level, const orr_entry *entries,
                        size_t count);

/* Adds an entry to the best node of `level`, which the tree has unless it is empty. */
void orr_nodes_insert(orr_rtree *tree, const orr_entry *entry, uint32_t level);

/* Empties a slot, and releases the nodes that this leaves empty. */
void orr_nodes_remove(orr_rtree *tree, uint32_t place);

/* Grows the boxes from `place` up to the root to contain `entry`. */
void orr_nodes_grow(orr_rtree *tree, uint32_t place, const orr_entry *entry);

/* Makes the boxes above `node` as tight as their children allow. */
void orr_nodes_refit(orr_rtree *tree, uint32_t node);

#endif
