#include "spatial/tree/survey.h"

enum { STEP_BRANCHES = 32 };

ORR_INLINE orr_node_entry entry_at(const orr_rtree *tree, uint32_t lane_id)
{
    return tree->format.dimensions == 2 ? orr_lane_read(tree, lane_id, 2)
                                        : orr_lane_read(tree, lane_id, 3);
}

/* Statistics */

static double shared_volume(const orr_rtree *tree, const orr_node_entry *a, const orr_node_entry *b)
{
    double volume = 1;
    for (size_t axis = 0; axis < tree->format.dimensions; axis++) {
        const double low = ORR_MAX(ORR_MAX(a->min[axis], b->min[axis]), -FLT_MAX);
        const double high = ORR_MIN(ORR_MIN(a->max[axis], b->max[axis]), FLT_MAX);
        volume *= ORR_MAX(high - low, 0);
    }
    return volume;
}

static void survey_branch(orr_tree_survey *survey, const orr_rtree *tree, uint32_t branch)
{
    orr_node_entry leaves[ORR_NODE_LANES];
    size_t count = 0;
    ORR_EACH_BIT (lane, tree->links[branch].used) {
        const orr_node_entry leaf = entry_at(tree, orr_lane_id(branch, lane));
        survey->entries += (size_t)__builtin_popcount(tree->links[leaf.child].used);
        survey->leaf_volume += shared_volume(tree, &leaf, &leaf);
        for (size_t earlier = 0; earlier < count; earlier++) {
            survey->shared_volume += shared_volume(tree, &leaf, &leaves[earlier]);
        }
        leaves[count++] = leaf;
    }
    survey->leaves += count;
}

/* False if it ran out of `branches` before the end of this node. */
static bool survey_node(orr_tree_survey *survey, const orr_rtree *tree, orr_node_place place,
                        size_t *branches)
{
    if (place.level == 1) {
        survey_branch(survey, tree, place.node);
        --*branches;
        return true;
    }
    uint8_t *lane = &survey->lanes[place.level];
    for (; *lane < ORR_NODE_LANES; ++*lane) {
        if (tree->links[place.node].used >> *lane & 1) {
            const orr_node_place child = {orr_child(tree, orr_lane_id(place.node, *lane)),
                                          place.level - 1};
            if (*branches == 0 || !survey_node(survey, tree, child, branches)) {
                return false;
            }
        }
    }
    *lane = 0;
    return true;
}

bool orr_survey_step(orr_tree_survey *survey, const orr_rtree *tree)
{
    size_t branches = STEP_BRANCHES;
    if (tree->height <= 1) {
        *survey = (orr_tree_survey){.leaves = tree->height, .entries = tree->entries};
        return false;
    }
    return !survey_node(survey, tree, (orr_node_place){tree->root, tree->height - 1}, &branches);
}

size_t orr_survey_memory(const orr_rtree *tree)
{
    const size_t node_size =
        tree->node_floats * sizeof(float) + sizeof *tree->links + sizeof *tree->notes->by_node;
    return tree->node_capacity * node_size + tree->scratch.capacity * sizeof(orr_node_entry);
}

void orr_survey_report(const orr_tree_survey *survey, const orr_rtree *tree, orr_tree_stats *stats)
{
    const size_t lanes = survey->leaves * ORR_NODE_LANES;
    *stats = (orr_tree_stats){
        .struct_size = sizeof *stats,
        .height = tree->height,
        .entries = tree->entries,
        .nodes = tree->node_count,
        .memory_bytes = sizeof *tree + orr_survey_memory(tree),
        .fill = lanes > 0 ? (double)survey->entries / (double)lanes : 0,
        .overlap = survey->leaf_volume > 0 ? survey->shared_volume / survey->leaf_volume : 0,
        .escape_rate = tree->recent_checked > 0 ? tree->recent_escaped / tree->recent_checked : 0,
        .checked = tree->checked,
        .escaped = tree->escaped,
    };
}

void orr_rtree_stats(const orr_rtree *tree, orr_tree_stats *stats)
{
    orr_tree_survey survey = {0};
    while (orr_survey_step(&survey, tree)) {
    }
    orr_survey_report(&survey, tree, stats);
}

/* Visits. A level counts as the callback does: 0 for a row. */

static bool show(const orr_tree_tour *tour, uint32_t level, const orr_node_entry *entry,
                 orr_entity entity)
{
    const double min[3] = {entry->min[0], entry->min[1], entry->min[2]};
    const double max[3] = {entry->max[0], entry->max[1], entry->max[2]};
    return tour->callback(tour->context, level, min, max, entity);
}

static void start_copying(orr_tree_tour *tour, const orr_rtree *tree)
{
    const size_t most = tree->entries + tree->node_count;
    tour->should_leave = NULL;
    tour->dimensions = tree->format.dimensions;
    tour->is_copying =
        ORR_VEC_RESERVE(tour->heap, &tour->levels, most) == ORR_OK &&
        ORR_VEC_RESERVE(tour->heap, &tour->entities, most) == ORR_OK &&
        ORR_VEC_RESERVE(tour->heap, &tour->boxes, most * 2 * tour->dimensions) == ORR_OK;
}

/* A row's entity is left as its location. */
static void copy(orr_tree_tour *tour, const orr_rtree *tree, const orr_node_entry *entry,
                 uint32_t level)
{
    float *box = tour->boxes.items + tour->boxes.count;
    for (size_t axis = 0; axis < tour->dimensions; axis++) {
        box[2 * axis] = entry->min[axis];
        box[2 * axis + 1] = entry->max[axis];
    }
    tour->boxes.count += 2 * tour->dimensions;
    ORR_VEC_PUSH(&tour->entities, entry->child);
    ORR_VEC_PUSH(&tour->levels, (uint8_t)level);
    ORR_EACH_BIT (lane, level > 1 ? tree->links[entry->child].used : 0) {
        const float *node = orr_node(tree, orr_child(tree, orr_lane_id(entry->child, lane)));
        for (size_t plane = 0; plane < tree->node_floats; plane += ORR_NODE_LANES) {
            ORR_PREFETCH(node + plane);
        }
    }
}

/* The ids lie anywhere. In a loop that does nothing else, their cache misses overlap. */
static void copy_entities(orr_tree_tour *tour, const orr_rtree *tree)
{
    const uint8_t *levels = tour->levels.items;
    uint64_t *entities = tour->entities.items;
    for (size_t at = 0; at < tour->levels.count; at++) {
        entities[at] = levels[at] == 0 ? *orr_row_entity(tree, (uint32_t)entities[at]) : ORR_NONE;
    }
}

static void tour_entry(orr_tree_tour *tour, const orr_rtree *tree, const orr_node_entry *entry,
                       uint32_t level)
{
    if (tour->should_leave != NULL && tour->should_leave(tour->host)) {
        start_copying(tour, tree);
    }
    if (tour->is_copying) {
        copy(tour, tree, entry, level);
    } else if (!show(tour, level, entry,
                     level == 0 ? *orr_row_entity(tree, entry->child) : ORR_NONE)) {
        return;
    }
    ORR_EACH_BIT (lane, level > 0 ? tree->links[entry->child].used : 0) {
        const orr_node_entry child = entry_at(tree, orr_lane_id(entry->child, lane));
        tour_entry(tour, tree, &child, level - 1);
    }
}

void orr_tour_begin(orr_tree_tour *tour, const orr_rtree *tree)
{
    if (tree->height > 0) {
        const orr_node_entry root = tree->kernels->summarise(tree, tree->root);
        tour_entry(tour, tree, &root, tree->height);
        copy_entities(tour, tree);
    }
}

void orr_tour_end(orr_tree_tour *tour)
{
    uint32_t lowest_shown = 0; /* Anything lower is inside what the callback has passed over. */
    for (size_t at = 0; at < tour->levels.count; at++) {
        const uint32_t level = tour->levels.items[at];
        if (level >= lowest_shown) {
            const float *box = tour->boxes.items + at * 2 * tour->dimensions;
            orr_node_entry entry = {0};
            for (size_t axis = 0; axis < tour->dimensions; axis++) {
                entry.min[axis] = box[2 * axis];
                entry.max[axis] = box[2 * axis + 1];
            }
            lowest_shown = show(tour, level, &entry, tour->entities.items[at]) ? 0 : level;
        }
    }
    ORR_VEC_FREE(&tour->levels);
    ORR_VEC_FREE(&tour->entities);
    ORR_VEC_FREE(&tour->boxes);
}

void orr_rtree_visit(const orr_rtree *tree, orr_node_fn *callback, void *context)
{
    orr_tour_begin(&(orr_tree_tour){.callback = callback, .context = context}, tree);
}
