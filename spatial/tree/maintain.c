/* Following rows that move. Workers sweep the changed ranges a wave at a time, while one of them
 * moves the escapees of the wave before, in the order of their rows. */
#include "spatial/tree/box_tree.h"
#include "spatial/tree/journal.h"
#include "spatial/tree/notes.h"
#include "spatial/tree/pack.h"
#include "spatial/tree/rows.h"

enum {
    MAX_WAVE = 24, /* Ranges. The entries of two waves fit the scratch that a tree keeps. */
    SHARED_ROWS = 256 * ORR_PAGE_ROWS, /* Fewer do not repay waking the workers. */
    AHEAD = 8,                         /* Escapees between a prefetch and its use. */
    PACKED_PER_MOVE = 6,               /* Entries that are packed in the time of one far move. */
    PROOF_SHARE = 4,                   /* See foretells_packing(). */
    ESCAPE_PASSES = 30,
    ESCAPE_ROWS = 64
};

#define RECENT_DECAY 0.875

/* Whether the entry lies within half the leaf's own size of it. */
ORR_INLINE bool is_near(const orr_node_entry *leaf, const orr_node_entry *entry, size_t dimensions)
{
    float size = 0;
    float overhang = 0;
    for (size_t axis = 0; axis < dimensions; axis++) {
        size = ORR_MAX(leaf->max[axis] - leaf->min[axis], size);
        overhang = ORR_MAX(leaf->min[axis] - entry->min[axis], overhang);
        overhang = ORR_MAX(entry->max[axis] - leaf->max[axis], overhang);
    }
    return 2 * overhang <= size;
}

/* Rewrites an entry in its lane if that keeps it inside its branch and near its leaf. Branches
 * therefore hold their ground while entries pass through them, and only leaves smear until they are
 * packed again. */
ORR_INLINE bool move_in_lane_id(orr_rtree *tree, uint32_t lane_id, const orr_node_entry *entry,
                                size_t dimensions)
{
    const uint32_t leaf_lane_id = tree->links[lane_id / ORR_NODE_LANES].parent;
    if (ORR_LIKELY(leaf_lane_id != ORR_NOWHERE)) {
        orr_node_entry leaf = orr_lane_read(tree, leaf_lane_id, dimensions);
        const uint32_t branch_lane_id = tree->links[leaf_lane_id / ORR_NODE_LANES].parent;
        bool stays = is_near(&leaf, entry, dimensions);
        if (ORR_LIKELY(branch_lane_id != ORR_NOWHERE)) {
            const orr_node_entry branch = orr_lane_read(tree, branch_lane_id, dimensions);
            stays &= orr_node_entry_contains(&branch, entry, dimensions);
        }
        if (!stays) {
            return false;
        }
        orr_node_entry_include(&leaf, entry, dimensions);
        orr_lane_write(tree, leaf_lane_id, &leaf, dimensions);
    }
    orr_lane_write(tree, lane_id, entry, dimensions);
    orr_leaf_count_change(tree, lane_id / ORR_NODE_LANES, ORR_WEIGHT_ESCAPE);
    return true;
}

static void take_out(orr_rtree *tree, uint32_t location)
{
    uint32_t *lane_id = orr_row_lane_id(tree, location);
    if (*lane_id != ORR_NOWHERE) {
        orr_nodes_remove(tree, *lane_id);
        *lane_id = ORR_NOWHERE;
        tree->entries--;
    }
}

static void leave_out(orr_rtree *tree, uint32_t location, orr_rtree_report *report)
{
    if (report->invalid < ORR_NAMED_INVALID) {
        report->invalid_entities[report->invalid] = *orr_row_entity(tree, location);
    }
    report->invalid++;
    report->newly_invalid += *orr_row_lane_id(tree, location) != ORR_NOWHERE;
    take_out(tree, location);
}

/* The nodes for it are reserved. */
static void reinsert(orr_rtree *tree, const orr_node_entry *entry)
{
    const uint32_t lane_id = *orr_row_lane_id(tree, entry->child);
    const orr_node_place home = orr_nodes_home(tree, lane_id, entry);
    take_out(tree, entry->child);
    orr_nodes_insert_below(tree, home, entry, 0);
    tree->entries++;
}

/* With no memory for a split, an entry stays in its lane, which costs only speed. One that has no
 * lane stays out, and loses its fat box so that the next pass tries again. */
static orr_status move_far(orr_rtree *tree, const orr_node_entry *entry)
{
    const orr_status status = orr_nodes_reserve(tree, tree->height + 1);
    const uint32_t lane_id = *orr_row_lane_id(tree, entry->child);
    if (ORR_LIKELY(status == ORR_OK)) {
        reinsert(tree, entry);
    } else if (lane_id != ORR_NOWHERE) {
        orr_lane_write(tree, lane_id, entry, tree->format.dimensions);
        orr_nodes_grow(tree, tree->links[lane_id / ORR_NODE_LANES].parent, entry);
    } else {
        *orr_row_fat_box(tree, entry->child, tree->format.dimensions) = NAN;
    }
    return status;
}

ORR_INLINE void prefetch_box(const orr_rtree *tree, uint32_t lane_id, size_t dimensions)
{
    const float *lane = orr_lane_floats(tree, lane_id);
    for (size_t plane = 0; plane < 2 * dimensions; plane++) {
        ORR_PREFETCH_WRITE(lane + plane * ORR_NODE_LANES);
    }
}

/* Moves the entries that can stay in their lanes, and gathers the others at the front. Gives how
 * many those are. Each step waits for memory that the one before names, so they run as a pipeline.
 */
ORR_INLINE size_t move_near(orr_rtree *tree, orr_node_entry *entries, size_t count,
                            size_t dimensions)
{
    uint32_t lane_ids[ORR_PAGE_ROWS];
    size_t far_count = 0;
    for (size_t step = 0; step < count + (size_t)2 * AHEAD; step++) {
        if (step < count) {
            const uint32_t lane_id = *orr_row_lane_id(tree, entries[step].child);
            lane_ids[step] = isnan(entries[step].min[0]) ? ORR_NOWHERE : lane_id;
            if (ORR_LIKELY(lane_id != ORR_NOWHERE)) {
                ORR_PREFETCH(&tree->links[lane_id / ORR_NODE_LANES]);
                prefetch_box(tree, lane_id, dimensions);
            }
        }
        size_t at = step - AHEAD;
        if (at < count && ORR_LIKELY(lane_ids[at] != ORR_NOWHERE && tree->height > 1)) {
            const uint32_t leaf_lane_id = tree->links[lane_ids[at] / ORR_NODE_LANES].parent;
            ORR_PREFETCH(&tree->links[leaf_lane_id / ORR_NODE_LANES]);
            prefetch_box(tree, leaf_lane_id, dimensions);
        }
        at -= AHEAD;
        if (at < count && (lane_ids[at] == ORR_NOWHERE ||
                           !move_in_lane_id(tree, lane_ids[at], &entries[at], dimensions))) {
            entries[far_count++] = entries[at];
        }
    }
    return far_count;
}

bool orr_rtree_update(orr_rtree *tree, uint32_t location)
{
    const orr_row_range row = {location, 1};
    orr_node_entry entry;
    tree->version++;
    if (!tree->is_dynamic) {
        orr_journal_fill(tree);
        take_out(tree, location);
        if (orr_rows_capture(tree, row, &entry) > 0) {
            reinsert(tree, &entry);
        }
        return true;
    }
    uint32_t escaped = 0;
    orr_notes_forget_rows(tree, &row, 1);
    if (orr_rows_sweep(tree, row, &entry, &escaped) > 0) {
        const uint32_t lane_id = *orr_row_lane_id(tree, location);
        if (isnan(entry.min[0])) {
            take_out(tree, location);
        } else if (lane_id == ORR_NOWHERE ||
                   !move_in_lane_id(tree, lane_id, &entry, tree->format.dimensions)) {
            reinsert(tree, &entry);
        }
    }
    tree->checked++;
    tree->escaped += escaped;
    tree->recent_checked++;
    tree->recent_escaped += escaped;
    return escaped > 0;
}

void orr_box_tree_move(orr_rtree *tree, orr_node_entry *entries, size_t count)
{
    for (size_t first = 0; first < count; first += ORR_PAGE_ROWS) {
        const size_t size = ORR_MIN(count - first, ORR_PAGE_ROWS);
        const size_t far_count = tree->format.dimensions == 2
                                     ? move_near(tree, entries + first, size, 2)
                                     : move_near(tree, entries + first, size, 3);
        for (size_t at = 0; at < far_count; at++) {
            (void)move_far(tree, &entries[first + at]);
        }
    }
    (void)orr_repack(tree, count);
}

typedef struct wave {
    const orr_row_range *ranges;
    size_t count;
    orr_node_entry *entries; /* A stride of them for each range. */
    struct {
        uint32_t entries;
        uint32_t escaped;
    } found[MAX_WAVE];
} wave;

typedef struct pass {
    orr_rtree *tree;
    orr_rtree_report *report;
    size_t stride;
    wave *sweeping;
    const wave *moving;
    size_t rows;
    size_t far_moves;
    orr_node_entries packing; /* The scratch for packing the tree. */
    bool packs_all; /* The tree will be packed afresh, so entries only wait in their lanes. */
    orr_failure failure;
} pass;

/* Whether the pass, going on as it has begun, would cost more than packing the tree. Its first rows
 * may be a table of the only entities that jump. So where recent passes have had too few escapes
 * for that, it must first spend one part in PROOF_SHARE of what packing costs. */
static bool foretells_packing(const pass *work)
{
    const orr_rtree *tree = work->tree;
    const size_t break_even = tree->entries / PACKED_PER_MOVE;
    if (work->far_moves < ORR_SUBTREE_ENTRIES / 4 ||
        work->far_moves * work->rows / work->report->checked < break_even) {
        return false;
    }
    return work->far_moves >= break_even / PROOF_SHARE ||
           tree->recent_escaped * (double)work->rows >= tree->recent_checked * (double)break_even;
}

/* Gives true only once it has reserved the memory for packing. */
static bool should_pack_all(pass *work)
{
    orr_rtree *tree = work->tree;
    if (!foretells_packing(work)) {
        return false;
    }
    work->far_moves = 0;
    const size_t nodes = orr_nodes_for_packing(tree->rows);
    return ORR_VEC_RESERVE(tree->heap, &work->packing, orr_array_size(tree->rows, 2)) == ORR_OK &&
           orr_nodes_reserve(tree, nodes - ORR_MIN(nodes, tree->node_count)) == ORR_OK;
}

static void move_entries(pass *work, orr_node_entry *entries, size_t count)
{
    orr_rtree *tree = work->tree;
    const size_t dimensions = tree->format.dimensions;
    if (!work->packs_all) {
        count = dimensions == 2 ? move_near(tree, entries, count, 2)
                                : move_near(tree, entries, count, 3);
        work->far_moves += count;
    }
    for (const orr_node_entry *entry = entries; entry < entries + count; entry++) {
        const uint32_t lane_id = *orr_row_lane_id(tree, entry->child);
        if (isnan(entry->min[0])) {
            leave_out(tree, entry->child, work->report);
        } else if (work->packs_all && lane_id != ORR_NOWHERE) {
            orr_lane_write(tree, lane_id, entry, dimensions);
        } else {
            orr_failure_keep(&work->failure, move_far(tree, entry));
        }
    }
    work->packs_all = work->packs_all || should_pack_all(work);
}

static void move_wave(pass *work)
{
    const wave *swept = work->moving;
    for (size_t range = 0; range < swept->count; range++) {
        work->report->checked += swept->ranges[range].count;
        work->report->escaped += swept->found[range].escaped;
        move_entries(work, swept->entries + range * work->stride, swept->found[range].entries);
    }
}

static void run_task(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    pass *work = context;
    if (task == 0) {
        move_wave(work);
        return;
    }
    wave *next = work->sweeping;
    const size_t range = task - 1;
    uint32_t escaped = 0;
    next->found[range].entries = (uint32_t)orr_rows_sweep(
        work->tree, next->ranges[range], next->entries + range * work->stride, &escaped);
    next->found[range].escaped = escaped;
}

/* Goes on to the end after a failure, since a row that has been swept must be moved. */
static orr_status follow_ranges(orr_rtree *tree, const orr_row_range *ranges, size_t range_count,
                                orr_rtree_report *report)
{
    pass work = {.tree = tree, .report = report};
    for (size_t range = 0; range < range_count; range++) {
        work.stride = ORR_MAX(work.stride, ranges[range].count);
        work.rows += ranges[range].count;
    }
    const bool is_shared = orr_pool_workers(tree->pool) > 1 && work.rows >= SHARED_ROWS;
    const size_t width = is_shared ? MAX_WAVE : 1;
    ORR_TRY(orr_scratch_reserve(tree, width * work.stride + 1));
    wave waves[2] = {{.entries = tree->scratch.items},
                     {.entries = tree->scratch.items + width * work.stride}};
    size_t done = 0;
    for (size_t turn = 0; turn == 0 || work.sweeping->count > 0; turn++) {
        work.sweeping = &waves[turn % 2];
        work.moving = &waves[1 - turn % 2];
        work.sweeping->ranges = ranges + done;
        work.sweeping->count = ORR_MIN(width, range_count - done);
        done += work.sweeping->count;
        orr_pool_run(is_shared ? tree->pool : NULL, 1 + work.sweeping->count, run_task, &work);
    }
    if (work.packs_all) {
        ORR_VEC_FREE(&tree->scratch);
        tree->scratch = work.packing;
        orr_pack_all(tree, orr_unpack_root(tree, 0), NULL, 0);
        orr_scratch_trim(tree);
    } else {
        ORR_VEC_FREE(&work.packing);
    }
    return orr_failure_raise(&work.failure);
}

static void count_pass(orr_rtree *tree, orr_rtree_report *report)
{
    tree->checked += report->checked;
    tree->escaped += report->escaped;
    tree->recent_checked = tree->recent_checked * RECENT_DECAY + (double)report->checked;
    tree->recent_escaped = tree->recent_escaped * RECENT_DECAY + (double)report->escaped;
    if (tree->escape_passes < ESCAPE_PASSES && report->checked >= ESCAPE_ROWS) {
        tree->escape_passes = report->escaped > report->checked / 2 ? tree->escape_passes + 1 : 0;
        report->margin_too_small = tree->escape_passes == ESCAPE_PASSES;
    }
}

orr_status orr_rtree_maintain(orr_rtree *tree, const orr_row_range *ranges, size_t range_count,
                              orr_rtree_report *report)
{
    *report = (orr_rtree_report){0};
    if (range_count == 0 || !tree->is_dynamic) {
        return ORR_OK;
    }
    orr_scratch_trim(tree);
    orr_notes_forget_rows(tree, ranges, range_count);
    const size_t noted = tree->journal->count;
    const orr_status status = follow_ranges(tree, ranges, range_count, report);
    if (status != ORR_OK) {
        orr_journal_fill(tree);
    }
    tree->version += !orr_journal_is_open(tree) || tree->journal->count != noted;
    count_pass(tree, report);
    return status == ORR_OK ? orr_repack(tree, report->escaped) : status;
}
