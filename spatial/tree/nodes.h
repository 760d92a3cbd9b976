/* The inside of an R-tree, for the files of this folder alone.
 *
 * A node is a run of planes, each one cache line of 16 lanes: the lower coordinates axis by axis,
 * the upper ones, the children and, in a tree that has them, the categories. A leaf's children are
 * locations. Lanes are not kept dense, so that a removal moves nothing; an empty one has NaN for
 * its first coordinate, which fails every comparison.
 *
 * A leaf is at level 0, a branch at 1, and a node at 2 is the top of a subtree: the unit of
 * repacking. Boxes only grow, until their subtree is
 * packed again. A lane id is a node and a lane in it, as `node` * 16 + `lane`. */
#ifndef ORR_SPATIAL_TREE_NODES_H
#define ORR_SPATIAL_TREE_NODES_H

#include "base/bitset.h"
#include "spatial/shapes/solid.h"
#include "spatial/tree/search.h"

enum {
    ORR_NODE_LANES = 16,
    ORR_SUBTREE_LEVEL = 2,
    ORR_SUBTREE_ENTRIES = ORR_NODE_LANES * ORR_NODE_LANES * ORR_NODE_LANES,
    /* Each new level takes 8 times as many insertions as the last, so 2^64 cannot reach this. */
    ORR_MAX_HEIGHT = 24
};

#define ORR_NOWHERE UINT32_MAX

/* What a lane holds. Axes past the tree's dimensions are 0. */
typedef struct orr_node_entry {
    float min[3];
    uint32_t child;
    float max[3];
    uint32_t categories;
} orr_node_entry;

typedef ORR_VEC(orr_node_entry) orr_node_entries;

/* What only changes need to know of a node. It is kept apart, so that searches do not load it. */
typedef struct orr_node_link {
    uint32_t parent;  /* A lane id; ORR_NOWHERE at the root. In a free node, the next free node. */
    uint16_t used;    /* A bit for each lane. */
    uint16_t changes; /* Of a subtree: their weight since it was packed. It saturates. */
} orr_node_link;

/* See spatial/tree/journal.h. */
typedef struct orr_journal {
    orr_move *moves;
    size_t capacity;
    atomic_size_t count;
} orr_journal;

/* See spatial/tree/notes.h. */
typedef struct orr_node_notes {
    _Atomic uint8_t *by_node;
    atomic_bool are_in_use; /* Or else all are 0. */
} orr_node_notes;

/* A node and its level. ORR_NOWHERE stands for whichever is the root. */
typedef struct orr_node_place {
    uint32_t node;
    uint32_t level;
} orr_node_place;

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
    double clearance; /* orr_clearance(), as of the last packing from the root. */

    const orr_pages *entities;
    const orr_pages *lane_ids;   /* The back-pointers. ORR_NOWHERE for a row that is left out. */
    const orr_pages *shapes;     /* As indexed. NULL where the leaves hold them exactly. */
    const orr_pages *fat_boxes;  /* Dynamic only: lower and then upper floats. NaN if left out. */
    const orr_pages *categories; /* Dynamic only: as indexed. */
    const orr_pages *obbs;       /* As indexed, or NULL. */
    orr_shape_read_fn *read;
    orr_obb_read_fn *read_obbs;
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

    orr_node_entries scratch;
    size_t bulk_inserts;   /* Reserved rows for which `scratch` can hold a bulk load. */
    size_t spare_nodes;    /* What reserved updates may need after it. */
    int64_t repack_budget; /* Changes that no repacking has answered yet. */
    size_t repacked;       /* Entries, since the levels above the subtrees were packed. */

    uint64_t version;
    uint64_t departures;
    orr_journal *journal; /* `own_journal`, which those with a const tree write too. */
    orr_journal own_journal;
    uint64_t reshapes;     /* Raised whenever a node is released, or all move in memory. */
    orr_node_notes *notes; /* `own_notes`, in the same way. */
    orr_node_notes own_notes;

    uint64_t checked;
    uint64_t escaped;
    double recent_checked; /* These two decay with each pass. */
    double recent_escaped;
    uint32_t escape_passes; /* In a row, in which most rows escaped. */
};

/* Takes some of the locations of one leaf. */
typedef void orr_candidates_fn(void *context, const uint32_t *locations, size_t count);

/* The work that is compiled for each vector path and number of dimensions. */
struct orr_kernels {
    void (*search[ORR_PROBE_SWEEP + 1])(orr_search *search, const orr_rtree *tree);
    void (*search_candidates)(orr_search *search, const orr_rtree *tree, orr_candidates_fn *test,
                              void *context);
    void (*sort_ids)(uint64_t *ids, size_t count);

    /* The lanes of a node that may hold a hit within the probe's whole reach. Sets for each a
     * distance that no such hit is nearer than, which is 0 if the probe does not measure. */
    uint32_t (*screen)(const orr_search *search, const orr_rtree *tree, uint32_t node,
                       double floors[ORR_NODE_LANES]);

    /* Whether the shape in a leaf's lane is within that reach, and if so how far. */
    bool (*meets)(const orr_search *search, const orr_rtree *tree, uint32_t lane_id,
                  double *distance, orr_contact *contact);

    /* The node of `level`, below `top`, that takes `entry` with the least growth. */
    uint32_t (*choose)(const orr_rtree *tree, orr_node_place top, const orr_node_entry *entry,
                       uint32_t level);

    /* The entry that stands for `node` in its parent. */
    orr_node_entry (*summarise)(const orr_rtree *tree, uint32_t node);

    /* Sets the bit of each of `count` dense boxes of floats that is not valid or not within its fat
     * box. `escaped` comes zeroed. The second takes points. */
    void (*find_escapees)(const void *boxes, const float *fat_boxes, size_t count,
                          uint8_t *escaped);
    void (*find_escaped_points)(const void *points, const float *fat_boxes, size_t count,
                                uint8_t *escaped);
};

extern const orr_kernels orr_kernels_portable_2d, orr_kernels_portable_3d;
extern const orr_kernels orr_kernels_avx2_2d, orr_kernels_avx2_3d;
extern const orr_kernels orr_kernels_avx512_2d, orr_kernels_avx512_3d;
extern const orr_kernels orr_kernels_neon_2d, orr_kernels_neon_3d;

ORR_INLINE uint32_t orr_lane_id(uint32_t node, size_t lane)
{
    return node * ORR_NODE_LANES + (uint32_t)lane;
}

ORR_INLINE float *orr_node(const orr_rtree *tree, uint32_t node)
{
    return tree->nodes + node * tree->node_floats;
}

/* The first coordinate of a lane. Each of the others is ORR_NODE_LANES floats further on. */
ORR_INLINE float *orr_lane_floats(const orr_rtree *tree, uint32_t lane_id)
{
    return orr_node(tree, lane_id / ORR_NODE_LANES) + lane_id % ORR_NODE_LANES;
}

/* Of a node, or of a lane. The categories follow ORR_NODE_LANES further on. */
ORR_INLINE uint32_t *orr_children(const float *node, size_t dimensions)
{
    return (uint32_t *)(node + 2 * dimensions * ORR_NODE_LANES);
}

ORR_INLINE uint32_t orr_child(const orr_rtree *tree, uint32_t lane_id)
{
    return *orr_children(orr_lane_floats(tree, lane_id), tree->format.dimensions);
}

ORR_INLINE uint32_t *orr_row_lane_id(const orr_rtree *tree, uint32_t location)
{
    return orr_pages_at(tree->lane_ids, location, sizeof(uint32_t));
}

ORR_INLINE const orr_entity *orr_row_entity(const orr_rtree *tree, uint32_t location)
{
    return orr_pages_at(tree->entities, location, sizeof(orr_entity));
}

ORR_INLINE void *orr_row_obb(const orr_rtree *tree, uint32_t location)
{
    return orr_pages_at(tree->obbs, location, orr_obb_size(tree->format));
}

ORR_INLINE float *orr_row_fat_box(const orr_rtree *tree, uint32_t location, size_t dimensions)
{
    return orr_pages_at(tree->fat_boxes, location, 2 * dimensions * sizeof(float));
}

/* The `dimensions` of the functions below are the tree's, as a constant where speed matters. */

/* These two make an entry of lower and then upper floats. */
ORR_INLINE void orr_node_entry_write(orr_node_entry *entry, const float *box, size_t dimensions,
                                     uint32_t child, uint32_t categories)
{
    for (size_t axis = 0; axis < 3; axis++) {
        entry->min[axis] = axis < dimensions ? box[axis] : 0;
        entry->max[axis] = axis < dimensions ? box[dimensions + axis] : 0;
    }
    entry->child = child;
    entry->categories = categories;
}

ORR_INLINE orr_node_entry orr_node_entry_of(const float *box, size_t dimensions, uint32_t child,
                                            uint32_t categories)
{
    orr_node_entry entry;
    orr_node_entry_write(&entry, box, dimensions, child, categories);
    return entry;
}

ORR_INLINE orr_node_entry orr_lane_read(const orr_rtree *tree, uint32_t lane_id, size_t dimensions)
{
    const float *lane = orr_lane_floats(tree, lane_id);
    const uint32_t *child = orr_children(lane, dimensions);
    orr_node_entry entry = {
        .child = *child, .categories = tree->has_categories ? child[ORR_NODE_LANES] : UINT32_MAX};
    for (size_t axis = 0; axis < dimensions; axis++) {
        entry.min[axis] = lane[axis * ORR_NODE_LANES];
        entry.max[axis] = lane[(dimensions + axis) * ORR_NODE_LANES];
    }
    return entry;
}

/* Writes all of an entry but its child. */
ORR_INLINE void orr_lane_write(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry,
                               size_t dimensions)
{
    float *lane = orr_lane_floats(tree, lane_id);
    for (size_t axis = 0; axis < dimensions; axis++) {
        lane[axis * ORR_NODE_LANES] = entry->min[axis];
        lane[(dimensions + axis) * ORR_NODE_LANES] = entry->max[axis];
    }
    if (tree->has_categories) {
        orr_children(lane, dimensions)[ORR_NODE_LANES] = entry->categories;
    }
}

ORR_INLINE bool orr_node_entry_contains(const orr_node_entry *outer, const orr_node_entry *inner,
                                        size_t dimensions)
{
    bool contains = (inner->categories & ~outer->categories) == 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        contains &= (outer->min[axis] <= inner->min[axis]) & (inner->max[axis] <= outer->max[axis]);
    }
    return contains;
}

ORR_INLINE void orr_node_entry_include(orr_node_entry *outer, const orr_node_entry *inner,
                                       size_t dimensions)
{
    outer->categories |= inner->categories;
    for (size_t axis = 0; axis < dimensions; axis++) {
        outer->min[axis] = ORR_MIN(outer->min[axis], inner->min[axis]);
        outer->max[axis] = ORR_MAX(outer->max[axis], inner->max[axis]);
    }
}

/* What each kind of change counts for. A subtree is worth packing again
 * at ORR_CHANGES_PER_ENTRY for each of its entries. */
enum {
    ORR_WEIGHT_ESCAPE = 2,
    ORR_WEIGHT_REMOVAL = 12,
    ORR_WEIGHT_INSERTION = 12,
    ORR_CHANGES_PER_ENTRY = 6
};

ORR_INLINE void orr_leaf_count_change(orr_rtree *tree, uint32_t leaf, uint32_t changes)
{
    tree->repack_budget += changes;
    if (tree->height > ORR_SUBTREE_LEVEL) {
        const uint32_t branch = tree->links[leaf].parent / ORR_NODE_LANES;
        orr_node_link *subtree = &tree->links[tree->links[branch].parent / ORR_NODE_LANES];
        subtree->changes = (uint16_t)ORR_MIN(subtree->changes + changes, UINT16_MAX);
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
orr_node_entry orr_node_fill(orr_rtree *tree, uint32_t node, uint32_t level,
                             const orr_node_entry *entries, size_t count);

/* Adds an entry to the best node of `level`, which the tree has unless it is empty. */
void orr_nodes_insert_below(orr_rtree *tree, orr_node_place top, const orr_node_entry *entry,
                            uint32_t level);

static inline void orr_nodes_insert(orr_rtree *tree, const orr_node_entry *entry, uint32_t level)
{
    orr_nodes_insert_below(tree, (orr_node_place){ORR_NOWHERE, 0}, entry, level);
}

/* Where to look for a new leaf for the row in `lane_id`, which may be ORR_NOWHERE: the lowest
 * subtree or higher node above it that contains `entry`, and that outlasts the row's removal. */
orr_node_place orr_nodes_home(const orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry);

/* Empties a lane, and releases the nodes that this leaves empty. */
void orr_nodes_remove(orr_rtree *tree, uint32_t lane_id);

/* Grows the boxes from `lane_id` up to the root to contain `entry`. */
void orr_nodes_grow(orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry);

/* Makes the boxes above `node` as tight as their children allow. */
void orr_nodes_refit(orr_rtree *tree, uint32_t node);

#endif
