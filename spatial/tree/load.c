/* Packing a whole tree, on the workers if it is large.
 *
 * The size of every subtree follows from the number of entries alone. So each task knows beforehand
 * which nodes are its own, and the tree comes out just as one thread would pack it. */
#include "spatial/tree/pack.h"
#include "spatial/tree/rows.h"

enum {
    SHARED_ENTRIES = 4 * ORR_SUBTREE_ENTRIES, /* Fewer do not repay waking the workers. */
    MAX_SHARES = 32
};

/* Ranges whose entries go to the scratch from `first` on. */
typedef struct share {
    const orr_row_range *ranges;
    size_t range_count;
    size_t first;
    size_t captured;
} share;

typedef struct capture {
    const orr_rtree *tree;
    share shares[MAX_SHARES];
} capture;

static orr_pool *pool_for(const orr_rtree *tree, size_t count)
{
    return count >= SHARED_ENTRIES ? tree->pool : NULL;
}

static void capture_share(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    capture *work = context;
    share *part = &work->shares[task];
    orr_node_entry *entries = work->tree->scratch.items + part->first;
    size_t captured = 0;
    for (size_t range = 0; range < part->range_count; range++) {
        captured += orr_rows_capture(work->tree, part->ranges[range], entries + captured);
    }
    part->captured = captured;
}

/* Adds the valid rows to the `kept` entries of the scratch, and gives how many it then holds. */
static size_t capture_rows(orr_rtree *tree, size_t kept, const orr_row_range *ranges,
                           size_t range_count)
{
    capture work = {.tree = tree};
    const size_t share_count = ORR_MIN(range_count, MAX_SHARES);
    size_t end = kept;
    for (size_t at = 0, done = 0; at < share_count; at++) {
        const size_t through = range_count * (at + 1) / share_count;
        work.shares[at] = (share){ranges + done, through - done, end, 0};
        for (; done < through; done++) {
            end += ranges[done].count;
        }
    }
    orr_pool_run(pool_for(tree, end - kept), share_count, capture_share, &work);
    for (const share *part = work.shares; part < work.shares + share_count; part++) {
        if (part->first > kept) {
            memmove(tree->scratch.items + kept, tree->scratch.items + part->first,
                    part->captured * sizeof(orr_node_entry));
        }
        kept += part->captured;
    }
    return kept;
}

/* The nodes that orr_pack_subtree() uses. The tiles of a run have two sizes, one entry apart. */
static size_t subtree_nodes(const orr_rtree *tree, size_t count, uint32_t level)
{
    if (level == 0) {
        return 1;
    }
    const size_t children = orr_pack_children(tree, count, level);
    const size_t larger = count % children;
    return 1 + (children - larger) * subtree_nodes(tree, count / children, level - 1) +
           larger * subtree_nodes(tree, count / children + 1, level - 1);
}

/* The root or one of its children. */
typedef struct branch {
    uint32_t node;
    size_t count;
    orr_run tiles[ORR_NODE_LANES];
    uint32_t nodes[ORR_NODE_LANES];
    orr_node_entry children[ORR_NODE_LANES];
} branch;

/* The root may have only two children, so the tasks are its grandchildren. */
typedef struct crown {
    orr_rtree *tree;
    uint32_t level;
    branch root;
    branch branches[ORR_NODE_LANES];
} crown;

/* Gives the first node after the branch's subtree. */
static uint32_t cut_branch(orr_rtree *tree, orr_run run, uint32_t level, uint32_t node, branch *out)
{
    out->node = orr_node_clear(tree, node++);
    out->count = orr_pack_children(tree, run.count, level);
    orr_tile(run, out->count, out->tiles);
    for (size_t tile = 0; tile < out->count; tile++) {
        out->nodes[tile] = node;
        node += (uint32_t)subtree_nodes(tree, out->tiles[tile].count, level - 1);
    }
    return node;
}

static void cut_child(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    crown *top = context;
    cut_branch(top->tree, top->root.tiles[task], top->level - 1, top->root.nodes[task],
               &top->branches[task]);
}

static void pack_grandchild(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    crown *top = context;
    branch *parent = &top->branches[task / ORR_NODE_LANES];
    const size_t tile = task % ORR_NODE_LANES;
    if (tile < parent->count) {
        uint32_t next = parent->nodes[tile];
        parent->children[tile] =
            orr_pack_subtree(top->tree, parent->tiles[tile], top->level - 2, 0, &next);
    }
}

static orr_node_entry fill_branch(orr_rtree *tree, const branch *which, uint32_t level)
{
    return orr_node_fill(tree, which->node, level, which->children, which->count);
}

/* As orr_pack_root(), into a tree that has no nodes. */
static ORR_NOINLINE void pack_shared(orr_rtree *tree, size_t count)
{
    crown top = {.tree = tree, .level = orr_pack_levels_below(tree, count)};
    tree->node_count = cut_branch(tree, orr_scratch_run(tree, count), top.level, 0, &top.root);
    tree->nodes_touched = tree->node_count;
    orr_pool_run(tree->pool, top.root.count, cut_child, &top);
    orr_pool_run(tree->pool, top.root.count * ORR_NODE_LANES, pack_grandchild, &top);
    for (size_t child = 0; child < top.root.count; child++) {
        top.root.children[child] = fill_branch(tree, &top.branches[child], top.level - 1);
    }
    tree->root = fill_branch(tree, &top.root, top.level).child;
    tree->height = top.level + 1;
    tree->clearance = orr_clearance(tree);
}

void orr_pack_all(orr_rtree *tree, size_t kept, const orr_row_range *ranges, size_t range_count)
{
    const size_t count = capture_rows(tree, kept, ranges, range_count);
    orr_nodes_reset(tree);
    if (orr_pool_workers(pool_for(tree, count)) > 1) {
        pack_shared(tree, count);
    } else if (count > 0) {
        orr_pack_root(tree, count, 0);
    }
    tree->entries = count;
    tree->repack_budget = 0;
    tree->repacked = 0;
}
