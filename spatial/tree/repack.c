/* Keeping a changing tree as good as a fresh one, a subtree at a time.
 *
 * Each subtree counts its changes, and each change adds to the repack budget. The budget is spent
 * on packing the worst subtree again. The cost is thus a fixed share of the changes, spread evenly
 * among them. */
#include "spatial/tree/pack.h"

enum { TWO_SUBTREES = 2 * ORR_SUBTREE_ENTRIES, MAX_PARTS = 3 };

/* The least affinity() at which two subtrees are cut apart afresh, or merged if they fit in one.
 */
#define TANGLED 0.12
#define ADJACENT (-0.3)

typedef struct survey {
    const orr_rtree *tree;
    size_t subtrees;
    uint32_t worst;   /* The subtree with the most changes. */
    uint32_t partner; /* The one to pack with it, or ORR_NOWHERE. */
    double best;
    bool is_local; /* Visit only what is near `worst_box`. */
    orr_node_entry worst_box;
} survey;

typedef void subtree_fn(survey *found, uint32_t subtree);

/* Whether no more than its own width lies between `box` and `other`. */
static bool is_beside(const orr_node_entry *box, const orr_node_entry *other)
{
    bool beside = true;
    for (size_t axis = 0; axis < 3; axis++) {
        const float width = box->max[axis] - box->min[axis];
        beside &= (other->min[axis] - box->max[axis] <= width) &
                  (box->min[axis] - other->max[axis] <= width);
    }
    return beside;
}

static void visit_subtrees(survey *found, uint32_t node, uint32_t level, subtree_fn *visit)
{
    ORR_EACH_BIT (lane, found->tree->links[node].used) {
        const uint32_t lane_id = orr_lane_id(node, lane);
        if (found->is_local) {
            const orr_node_entry box =
                orr_lane_read(found->tree, lane_id, found->tree->format.dimensions);
            if (!is_beside(&found->worst_box, &box)) {
                continue;
            }
        }
        const uint32_t child = orr_child(found->tree, lane_id);
        if (level - 1 == ORR_SUBTREE_LEVEL) {
            visit(found, child);
        } else {
            visit_subtrees(found, child, level - 1, visit);
        }
    }
}

static size_t branches_of(const orr_rtree *tree, uint32_t subtree)
{
    return (size_t)__builtin_popcount(tree->links[subtree].used);
}

static void consider_changes(survey *found, uint32_t subtree)
{
    const double changes =
        found->tree->links[subtree].changes / (double)branches_of(found->tree, subtree);
    if (found->subtrees++ == 0 || changes > found->best) {
        found->worst = subtree;
        found->best = changes;
    }
}

/* The volume that one box around both would save, over the volume of the larger. It is 0 for two
 * that tile it, and less as it takes in empty space. Axes on which both are flat do not count. */
static double affinity(const orr_node_entry *a, const orr_node_entry *b)
{
    double share_a = 1;
    double share_b = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        const double both =
            (double)ORR_MAX(a->max[axis], b->max[axis]) - ORR_MIN(a->min[axis], b->min[axis]);
        if (both > 0) {
            share_a *= ((double)a->max[axis] - a->min[axis]) / both;
            share_b *= ((double)b->max[axis] - b->min[axis]) / both;
        }
    }
    return (share_a + share_b - 1) / ORR_MAX(ORR_MAX(share_a, share_b), DBL_MIN);
}

static void consider_partner(survey *found, uint32_t subtree)
{
    const orr_rtree *tree = found->tree;
    const size_t dimensions = tree->format.dimensions;
    const orr_node_entry other = orr_lane_read(tree, tree->links[subtree].parent, dimensions);
    const size_t branches = branches_of(tree, found->worst) + branches_of(tree, subtree);
    const double excess = affinity(&found->worst_box, &other) -
                          (branches < orr_pack_capacity(tree, 0) ? ADJACENT : TANGLED);
    if (subtree != found->worst && excess > found->best) {
        found->partner = subtree;
        found->best = excess;
    }
}

static survey survey_subtrees(const orr_rtree *tree)
{
    survey found = {.tree = tree, .partner = ORR_NOWHERE};
    visit_subtrees(&found, tree->root, tree->height - 1, consider_changes);
    found.best = 0;
    found.is_local = true;
    found.worst_box = orr_lane_read(tree, tree->links[found.worst].parent, tree->format.dimensions);
    visit_subtrees(&found, tree->root, tree->height - 1, consider_partner);
    return found;
}

/* Packs a run into as many subtrees as it needs, in the places of old ones while those last. */
static void pack_subtrees(orr_rtree *tree, orr_run run, const uint32_t *lane_ids,
                          size_t lane_id_count)
{
    /* A subtree may take a branch more than packing would give it, rather than be cut in two. */
    const size_t most =
        orr_pack_capacity(tree, ORR_SUBTREE_LEVEL) + orr_pack_capacity(tree, ORR_SUBTREE_LEVEL - 1);
    const size_t parts = (run.count + most - 1) / most;
    orr_run tiles[MAX_PARTS];
    orr_tile(run, parts, tiles);
    for (size_t part = 0; part < parts; part++) {
        const orr_node_entry packed =
            orr_pack_subtree(tree, tiles[part], ORR_SUBTREE_LEVEL, 0, NULL);
        if (part < lane_id_count) {
            *orr_children(orr_lane_floats(tree, lane_ids[part]), tree->format.dimensions) =
                packed.child;
            tree->links[packed.child].parent = lane_ids[part];
            orr_nodes_refit(tree, packed.child);
        } else {
            orr_nodes_insert(tree, &packed, ORR_SUBTREE_LEVEL + 1);
        }
    }
    if (parts < lane_id_count) {
        orr_nodes_remove(tree, lane_ids[parts]);
    }
}

/* Gives the number of entries that it moved. */
static size_t repack_subtree(orr_rtree *tree, uint32_t subtree, uint32_t partner)
{
    uint32_t lane_ids[2] = {tree->links[subtree].parent};
    size_t lane_id_count = 1;
    orr_node_entry *entries = tree->scratch.items;
    orr_node_entry *end = orr_unpack_subtree(tree, subtree, ORR_SUBTREE_LEVEL, 0, entries);
    if (partner != ORR_NOWHERE) {
        lane_ids[lane_id_count++] = tree->links[partner].parent;
        end = orr_unpack_subtree(tree, partner, ORR_SUBTREE_LEVEL, 0, end);
    }
    const size_t count = (size_t)(end - entries);
    if (partner != ORR_NOWHERE || count > orr_pack_capacity(tree, ORR_SUBTREE_LEVEL - 1)) {
        pack_subtrees(tree, orr_scratch_run(tree, count), lane_ids, lane_id_count);
        return count;
    }
    /* It has emptied out, and its neighbours take the rest. */
    orr_nodes_remove(tree, lane_ids[0]);
    for (size_t at = 0; at < count; at++) {
        orr_nodes_insert(tree, &entries[at], 0);
    }
    return count;
}

/* The tree has more entries than one subtree can hold, so it has several. */
static orr_status repack_worst(orr_rtree *tree, size_t *moved)
{
    const survey found = survey_subtrees(tree);
    const size_t most = ORR_MAX(found.subtrees, TWO_SUBTREES);
    const size_t handed_on = orr_pack_capacity(tree, ORR_SUBTREE_LEVEL - 1);
    ORR_TRY(orr_scratch_reserve(tree, most));
    ORR_TRY(orr_nodes_reserve(
        tree, 2 * orr_nodes_for_packing(most) +
                  orr_nodes_for_inserts(handed_on, tree->node_count, tree->height)));
    /* The levels above are so small that they are packed whole, for a sixteenth of the work. */
    if (tree->repacked >= ORR_NODE_LANES * found.subtrees) {
        const uint32_t base = ORR_SUBTREE_LEVEL + 1;
        orr_pack_root(tree, orr_unpack_root(tree, base), base);
    }
    *moved = repack_subtree(tree, found.worst, found.partner);
    tree->repacked += *moved;
    tree->repack_budget -= (int64_t)*moved * ORR_CHANGES_PER_ENTRY;
    return ORR_OK;
}

orr_status orr_repack(orr_rtree *tree, size_t work)
{
    const size_t due = ORR_MIN(ORR_MAX(tree->entries, ORR_NODE_LANES), ORR_SUBTREE_ENTRIES);
    if (ORR_LIKELY(tree->repack_budget < (int64_t)due * ORR_CHANGES_PER_ENTRY)) {
        return ORR_OK;
    }
    if (tree->entries <= ORR_SUBTREE_ENTRIES) {
        ORR_TRY(orr_scratch_reserve(tree, tree->entries));
        ORR_TRY(orr_nodes_reserve(tree, orr_nodes_for_packing(tree->entries)));
        orr_pack_all(tree, orr_unpack_root(tree, 0), NULL, 0);
        return ORR_OK;
    }
    /* Twice over the tree answers any number of changes. */
    tree->repack_budget =
        ORR_MIN(tree->repack_budget, 2 * (int64_t)tree->entries * ORR_CHANGES_PER_ENTRY);
    for (size_t done = 0;
         done <= work && tree->repack_budget >= (int64_t)due * ORR_CHANGES_PER_ENTRY;) {
        size_t moved;
        ORR_TRY(repack_worst(tree, &moved));
        done += moved;
    }
    return ORR_OK;
}
