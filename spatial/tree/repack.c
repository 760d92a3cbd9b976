/* Keeping a changing tree as good as a fresh one, a district at a time.
 *
 * Every change wears its district and earns the tree credit, which is spent on packing the most
 * worn district again. The cost is thus a fixed share of the changes, spread evenly among them. */
#include "spatial/tree/pack.h"

enum { TWO_DISTRICTS = 2 * ORR_DISTRICT_ENTRIES, MAX_PARTS = 3 };

/* The least affinity() at which two districts are cut apart afresh, or merged if they fit in one.
 */
#define TANGLED 0.12
#define ADJACENT (-0.3)

typedef struct survey {
    const orr_rtree *tree;
    size_t districts;
    uint32_t worn;    /* The most worn district. */
    uint32_t partner; /* The one to pack with it, or ORR_NOWHERE. */
    double best;
    bool is_local; /* Visit only what is near `worn_box`. */
    orr_entry worn_box;
} survey;

typedef void district_fn(survey *found, uint32_t district);

/* Whether no more than its own width lies between `box` and `other`. */
static bool is_beside(const orr_entry *box, const orr_entry *other)
{
    bool beside = true;
    for (size_t axis = 0; axis < 3; axis++) {
        const float width = box->max[axis] - box->min[axis];
        beside &= (other->min[axis] - box->max[axis] <= width) &
                  (box->min[axis] - other->max[axis] <= width);
    }
    return beside;
}

static void visit_districts(survey *found, uint32_t node, uint32_t level, district_fn *visit)
{
    ORR_EACH_BIT (slot, found->tree->links[node].used) {
        const uint32_t place = orr_place(node, slot);
        if (found->is_local) {
            const orr_entry box = orr_slot_read(found->tree, place, found->tree->format.dimensions);
            if (!is_beside(&found->worn_box, &box)) {
                continue;
            }
        }
        const uint32_t child = orr_child(found->tree, place);
        if (level - 1 == ORR_DISTRICT_LEVEL) {
            visit(found, child);
        } else {
            visit_districts(found, child, level - 1, visit);
        }
    }
}

static size_t twigs_of(const orr_rtree *tree, uint32_t district)
{
    return (size_t)__builtin_popcount(tree->links[district].used);
}

static void consider_wear(survey *found, uint32_t district)
{
    const double wear = found->tree->links[district].wear / (double)twigs_of(found->tree, district);
    if (found->districts++ == 0 || wear > found->best) {
        found->worn = district;
        found->best = wear;
    }
}

/* The volume that one box around both would save, over the volume of the larger. It is 0 for two
 * that tile it, and less as it takes in empty space. Axes on which both are flat do not count. */
static double affinity(const orr_entry *a, const orr_entry *b)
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

static void consider_partner(survey *found, uint32_t district)
{
    const orr_rtree *tree = found->tree;
    const size_t dimensions = tree->format.dimensions;
    const orr_entry other = orr_slot_read(tree, tree->links[district].parent, dimensions);
    const size_t twigs = twigs_of(tree, found->worn) + twigs_of(tree, district);
    const double excess = affinity(&found->worn_box, &other) -
                          (twigs < orr_pack_capacity(tree, 0) ? ADJACENT : TANGLED);
    if (district != found->worn && excess > found->best) {
        found->partner = district;
        found->best = excess;
    }
}

static survey survey_districts(const orr_rtree *tree)
{
    survey found = {.tree = tree, .partner = ORR_NOWHERE};
    visit_districts(&found, tree->root, tree->height - 1, consider_wear);
    found.best = 0;
    found.is_local = true;
    found.worn_box = orr_slot_read(tree, tree->links[found.worn].parent, tree->format.dimensions);
    visit_districts(&found, tree->root, tree->height - 1, consider_partner);
    return found;
}

/* Packs a run into as many districts as it needs, in the places of old ones while those last. */
static void pack_districts(orr_rtree *tree, orr_run run, const uint32_t *places, size_t place_count)
{
    /* A district may take a twig more than packing would give it, rather than be cut in two. */
    const size_t most = orr_pack_capacity(tree, ORR_DISTRICT_LEVEL) +
                        orr_pack_capacity(tree, ORR_DISTRICT_LEVEL - 1);
    const size_t parts = (run.count + most - 1) / most;
    orr_run tiles[MAX_PARTS];
    orr_tile(run, parts, tiles);
    for (size_t part = 0; part < parts; part++) {
        const orr_entry packed = orr_pack(tree, tiles[part], ORR_DISTRICT_LEVEL, 0, NULL);
        if (part < place_count) {
            *orr_children(orr_slot(tree, places[part]), tree->format.dimensions) = packed.child;
            tree->links[packed.child].parent = places[part];
            orr_nodes_refit(tree, packed.child);
        } else {
            orr_nodes_insert(tree, &packed, ORR_DISTRICT_LEVEL + 1);
        }
    }
    if (parts < place_count) {
        orr_nodes_remove(tree, places[parts]);
    }
}

/* Gives the number of entries that it moved. */
static size_t repack_district(orr_rtree *tree, uint32_t district, uint32_t partner)
{
    uint32_t places[2] = {tree->links[district].parent};
    size_t place_count = 1;
    orr_entry *entries = tree->scratch.items;
    orr_entry *end = orr_unpack(tree, district, ORR_DISTRICT_LEVEL, 0, entries);
    if (partner != ORR_NOWHERE) {
        places[place_count++] = tree->links[partner].parent;
        end = orr_unpack(tree, partner, ORR_DISTRICT_LEVEL, 0, end);
    }
    const size_t count = (size_t)(end - entries);
    if (partner != ORR_NOWHERE || count > orr_pack_capacity(tree, ORR_DISTRICT_LEVEL - 1)) {
        pack_districts(tree, orr_scratch_run(tree, count), places, place_count);
        return count;
    }
    /* It has emptied out, and its neighbours take the rest. */
    orr_nodes_remove(tree, places[0]);
    for (size_t at = 0; at < count; at++) {
        orr_nodes_insert(tree, &entries[at], 0);
    }
    return count;
}

/* The tree has more entries than one district can hold, so it has several. */
static orr_status repack_most_worn(orr_rtree *tree, size_t *moved)
{
    const survey found = survey_districts(tree);
    const size_t most = ORR_MAX(found.districts, TWO_DISTRICTS);
    const size_t handed_on = orr_pack_capacity(tree, ORR_DISTRICT_LEVEL - 1);
    ORR_TRY(orr_scratch_reserve(tree, most));
    ORR_TRY(orr_nodes_reserve(
        tree, 2 * orr_nodes_for_packing(most) +
                  orr_nodes_for_inserts(handed_on, tree->node_count, tree->height)));
    /* The levels above are so small that they are packed whole, for a sixteenth of the work. */
    if (tree->repacked >= ORR_SLOTS * found.districts) {
        const uint32_t base = ORR_DISTRICT_LEVEL + 1;
        orr_pack_root(tree, orr_unpack_root(tree, base), base);
    }
    *moved = repack_district(tree, found.worn, found.partner);
    tree->repacked += *moved;
    tree->credit -= (int64_t)*moved * ORR_WEAR_PER_ENTRY;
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
        orr_pack_all(tree, orr_unpack_root(tree, 0), NULL, 0);
        return ORR_OK;
    }
    /* Twice over the tree answers any amount of wear. */
    tree->credit = ORR_MIN(tree->credit, 2 * (int64_t)tree->entries * ORR_WEAR_PER_ENTRY);
    for (size_t done = 0; done <= work && tree->credit >= (int64_t)due * ORR_WEAR_PER_ENTRY;) {
        size_t moved;
        ORR_TRY(repack_most_worn(tree, &moved));
        done += moved;
    }
    return ORR_OK;
}
