/* Following rows that move. Workers sweep the changed ranges a wave at a time, while one of them
 * moves the escapees of the wave before, in the order of their rows. */
#include "spatial/tree/pack.h"
#include "spatial/tree/rows.h"

enum {
    MAX_WAVE = 24, /* Ranges. The entries of two waves fit the scratch that a tree keeps. */
    SHARED_ROWS = 256 * ORR_PAGE_ROWS, /* Fewer do not repay waking the workers. */
    AHEAD = 8,                         /* Escapees between a prefetch and its use. */
    HASTY_PASSES = 30,
    HASTY_ROWS = 64
};

#define RECENT_DECAY 0.875

/* Whether the entry lies within half the leaf's own size of it. */
ORR_INLINE bool is_near(const orr_entry *leaf, const orr_entry *entry, size_t dimensions)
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

/* Rewrites an entry in its slot if that keeps it inside its twig and near its leaf. Twigs therefore
 * hold their ground while entries pass through them, and only leaves smear until they are packed
 * again. */
ORR_INLINE bool move_in_place(orr_rtree *tree, uint32_t place, const orr_entry *entry,
                              size_t dimensions)
{
    const uint32_t leaf_place = tree->links[place / ORR_SLOTS].parent;
    if (ORR_LIKELY(leaf_place != ORR_NOWHERE)) {
        orr_entry leaf = orr_slot_read(tree, leaf_place, dimensions);
        if (!orr_entry_contains(&leaf, entry, dimensions)) {
            const uint32_t twig_place = tree->links[leaf_place / ORR_SLOTS].parent;
            if (twig_place != ORR_NOWHERE) {
                const orr_entry twig = orr_slot_read(tree, twig_place, dimensions);
                if (!orr_entry_contains(&twig, entry, dimensions)) {
                    return false;
                }
            }
            if (!is_near(&leaf, entry, dimensions)) {
                return false;
            }
            orr_entry_include(&leaf, entry, dimensions);
            orr_slot_write(tree, leaf_place, &leaf, dimensions);
        }
    }
    orr_slot_write(tree, place, entry, dimensions);
    orr_leaf_wear(tree, place / ORR_SLOTS, ORR_WEAR_ESCAPE);
    return true;
}

static void take_out(orr_rtree *tree, uint32_t key)
{
    uint32_t *place = orr_row_place(tree, key);
    if (*place != ORR_NOWHERE) {
        orr_nodes_remove(tree, *place);
        *place = ORR_NOWHERE;
        tree->entries--;
    }
}

static void leave_out(orr_rtree *tree, uint32_t key, orr_rtree_report *report)
{
    if (report->invalid < ORR_NAMED_INVALID) {
        report->invalid_entities[report->invalid] = *orr_row_entity(tree, key);
    }
    report->invalid++;
    report->newly_invalid += *orr_row_place(tree, key) != ORR_NOWHERE;
    take_out(tree, key);
}

/* The nodes for it are reserved. */
static void reinsert(orr_rtree *tree, const orr_entry *entry)
{
    take_out(tree, entry->child);
    orr_nodes_insert(tree, entry, 0);
    tree->entries++;
}

/* With no memory for a split, an entry stays in its slot, which costs only speed. One that has no
 * slot stays out, and loses its fat box so that the next pass tries again. */
static orr_status move_far(orr_rtree *tree, const orr_entry *entry)
{
    const orr_status status = orr_nodes_reserve(tree, tree->height + 1);
    const uint32_t place = *orr_row_place(tree, entry->child);
    if (ORR_LIKELY(status == ORR_OK)) {
        reinsert(tree, entry);
    } else if (place != ORR_NOWHERE) {
        orr_slot_write(tree, place, entry, tree->format.dimensions);
        orr_nodes_grow(tree, tree->links[place / ORR_SLOTS].parent, entry);
    } else {
        *orr_row_fat_box(tree, entry->child, tree->format.dimensions) = NAN;
    }
    return status;
}

ORR_INLINE void prefetch_box(const orr_rtree *tree, uint32_t place, size_t dimensions)
{
    const float *slot = orr_slot(tree, place);
    for (size_t plane = 0; plane < 2 * dimensions; plane++) {
        ORR_PREFETCH_WRITE(slot + plane * ORR_SLOTS);
    }
}

/* Moves the entries that can stay in their slots, and gathers the others at the front. Gives how
 * many those are. Each step waits for memory that the one before names, so they run as a pipeline.
 */
ORR_INLINE size_t move_near(orr_rtree *tree, orr_entry *entries, size_t count, size_t dimensions)
{
    uint32_t places[ORR_PAGE_ROWS];
    size_t far_count = 0;
    for (size_t step = 0; step < count + (size_t)2 * AHEAD; step++) {
        if (step < count) {
            const uint32_t place = *orr_row_place(tree, entries[step].child);
            places[step] = isnan(entries[step].min[0]) ? ORR_NOWHERE : place;
            if (ORR_LIKELY(place != ORR_NOWHERE)) {
                ORR_PREFETCH(&tree->links[place / ORR_SLOTS]);
                prefetch_box(tree, place, dimensions);
            }
        }
        size_t at = step - AHEAD;
        if (at < count && ORR_LIKELY(places[at] != ORR_NOWHERE && tree->height > 1)) {
            const uint32_t leaf_place = tree->links[places[at] / ORR_SLOTS].parent;
            ORR_PREFETCH(&tree->links[leaf_place / ORR_SLOTS]);
            prefetch_box(tree, leaf_place, dimensions);
        }
        at -= AHEAD;
        if (at < count && (places[at] == ORR_NOWHERE ||
                           !move_in_place(tree, places[at], &entries[at], dimensions))) {
            entries[far_count++] = entries[at];
        }
    }
    return far_count;
}

static orr_status move_entries(orr_rtree *tree, orr_entry *entries, size_t count,
                               orr_rtree_report *report)
{
    const size_t far_count = tree->format.dimensions == 2 ? move_near(tree, entries, count, 2)
                                                          : move_near(tree, entries, count, 3);
    orr_status status = ORR_OK;
    for (size_t at = 0; at < far_count; at++) {
        if (isnan(entries[at].min[0])) {
            leave_out(tree, entries[at].child, report);
        } else if (move_far(tree, &entries[at]) != ORR_OK) {
            status = ORR_NO_MEMORY;
        }
    }
    return status;
}

bool orr_rtree_update(orr_rtree *tree, uint32_t key)
{
    const orr_key_range row = {key, 1};
    orr_entry entry;
    if (!tree->is_dynamic) {
        take_out(tree, key);
        if (orr_rows_capture(tree, row, &entry) > 0) {
            reinsert(tree, &entry);
        }
        return true;
    }
    uint32_t escaped = 0;
    if (orr_rows_sweep(tree, row, &entry, &escaped) > 0) {
        const uint32_t place = *orr_row_place(tree, key);
        if (isnan(entry.min[0])) {
            take_out(tree, key);
        } else if (place == ORR_NOWHERE ||
                   !move_in_place(tree, place, &entry, tree->format.dimensions)) {
            reinsert(tree, &entry);
        }
    }
    tree->checked++;
    tree->escaped += escaped;
    tree->recent_checked++;
    tree->recent_escaped += escaped;
    return escaped > 0;
}

typedef struct wave {
    const orr_key_range *ranges;
    size_t count;
    orr_entry *entries; /* A stride of them for each range. */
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
    orr_failure failure;
} pass;

static void move_wave(pass *work)
{
    const wave *swept = work->moving;
    for (size_t range = 0; range < swept->count; range++) {
        work->report->checked += swept->ranges[range].count;
        work->report->escaped += swept->found[range].escaped;
        orr_failure_keep(&work->failure,
                         move_entries(work->tree, swept->entries + range * work->stride,
                                      swept->found[range].entries, work->report));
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
static orr_status follow_ranges(orr_rtree *tree, const orr_key_range *ranges, size_t range_count,
                                orr_rtree_report *report)
{
    pass work = {.tree = tree, .report = report};
    size_t rows = 0;
    for (size_t range = 0; range < range_count; range++) {
        work.stride = ORR_MAX(work.stride, ranges[range].count);
        rows += ranges[range].count;
    }
    const bool is_shared = orr_pool_workers(tree->pool) > 1 && rows >= SHARED_ROWS;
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
    return orr_failure_raise(&work.failure);
}

static void count_pass(orr_rtree *tree, orr_rtree_report *report)
{
    tree->checked += report->checked;
    tree->escaped += report->escaped;
    tree->recent_checked = tree->recent_checked * RECENT_DECAY + (double)report->checked;
    tree->recent_escaped = tree->recent_escaped * RECENT_DECAY + (double)report->escaped;
    if (tree->hasty_passes < HASTY_PASSES && report->checked >= HASTY_ROWS) {
        tree->hasty_passes = report->escaped > report->checked / 2 ? tree->hasty_passes + 1 : 0;
        report->margin_too_small = tree->hasty_passes == HASTY_PASSES;
    }
}

orr_status orr_rtree_maintain(orr_rtree *tree, const orr_key_range *ranges, size_t range_count,
                              orr_rtree_report *report)
{
    *report = (orr_rtree_report){0};
    if (range_count == 0 || !tree->is_dynamic) {
        return ORR_OK;
    }
    orr_scratch_trim(tree);
    const orr_status status = follow_ranges(tree, ranges, range_count, report);
    count_pass(tree, report);
    return status == ORR_OK ? orr_repack(tree, report->escaped) : status;
}
