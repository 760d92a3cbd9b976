/* The careful walk, which takes over a search when the kernels waste their work.
 *
 * The kernels pass over a node only by its box. That does not help where the rows are hidden, or
 * tie with the last hit. This walk also passes over a node by what the tree's notes and the
 * reader's memo say of it, and adds to both as it goes. It costs several times as much for each
 * node, and never reads a node that the kernels would not. */
#include "spatial/tree/hits.h"
#include "spatial/tree/memo.h"
#include "spatial/tree/notes.h"

typedef struct walk {
    orr_search *search;
    const orr_rtree *tree;
    orr_search_memo *memo; /* Or NULL. */
    bool uses_notes;
} walk;

/* A node that has still to be read, or passed over. */
typedef struct prospect {
    orr_outlook outlook;
    orr_node_place place;
} prospect;

/* The lanes of a node that may hold a hit, and a distance that none in each is nearer than. */
typedef struct screening {
    uint32_t lanes;
    double floors[ORR_NODE_LANES];
} screening;

static void screen(const walk *self, uint32_t node, screening *found)
{
    found->lanes = self->tree->kernels->screen(self->search, self->tree, node, found->floors);
}

/* Whether a hit that stands no better than this can change the answer. */
static bool matters(orr_search *search, orr_standing best)
{
    if (best.entity == UINT64_MAX || best.distance > search->horizon) {
        return false;
    }
    if (!search->keeps_best || search->matched < search->limit) {
        return true;
    }
    const double last = orr_probe_measures(search->probe) ? search->horizon : 0;
    return best.distance < last || best.entity < orr_hits_last(search);
}

static orr_outlook outlook_of(const walk *self, orr_node_place place, const screening *above,
                              size_t lane)
{
    const orr_rtree *tree = self->tree;
    orr_outlook known = {0};
    if (self->memo != NULL) {
        known = orr_memo_read(self->memo, place.node);
    }
    if (known.lowest == UINT64_MAX || !(above->lanes >> lane & 1)) {
        return (orr_outlook){ORR_NO_HIT, known.lowest};
    }
    double floor = above->floors[lane];
    if (self->uses_notes && known.best.entity == 0) {
        const orr_node_note note = orr_note_read(tree, place);
        orr_contact contact;
        if (note.lowest != ORR_NOWHERE) {
            const orr_entity lowest = *orr_row_entity(tree, orr_child(tree, note.lowest));
            known.lowest = ORR_MAX(lowest, known.lowest);
        }
        if (note.is_pile &&
            !tree->kernels->meets(self->search, tree, note.lowest, &floor, &contact)) {
            return (orr_outlook){ORR_NO_HIT, known.lowest};
        }
    }
    const orr_standing bound = {floor, known.lowest};
    return (orr_outlook){orr_stands_before(known.best, bound) ? bound : known.best, known.lowest};
}

static void include(orr_outlook *whole, const orr_outlook *part)
{
    whole->best = orr_stands_before(part->best, whole->best) ? part->best : whole->best;
    whole->lowest = ORR_MIN(part->lowest, whole->lowest);
}

static orr_outlook read_leaf(const walk *self, uint32_t leaf, const screening *rows)
{
    orr_search *search = self->search;
    const orr_rtree *tree = self->tree;
    orr_outlook whole = {ORR_NO_HIT, UINT64_MAX};
    ORR_EACH_BIT (lane, tree->links[leaf].used) {
        const uint32_t lane_id = orr_lane_id(leaf, lane);
        const uint32_t location = orr_child(tree, lane_id);
        const orr_entity entity = *orr_row_entity(tree, location);
        const orr_row_sight sight = self->memo != NULL
                                        ? search->host->sight_of(search->host_context, entity)
                                        : ORR_ROW_SEEN;
        if (sight == ORR_ROW_HIDDEN) {
            continue;
        }
        orr_standing hit = {0, entity};
        orr_contact contact;
        const bool meets = sight == ORR_ROW_SEEN && (rows->lanes >> lane & 1) &&
                           tree->kernels->meets(search, tree, lane_id, &hit.distance, &contact);
        include(&whole, &(orr_outlook){meets ? hit : ORR_NO_HIT, entity});
        if (meets && matters(search, hit)) {
            orr_hits_offer(search, tree, location, hit.distance,
                           search->probe->kind == ORR_PROBE_SWEEP ? &contact : NULL);
        }
        if (search->stopped) {
            break;
        }
    }
    return whole;
}

static void read_node(const walk *self, prospect *node);

/* The order of a search that takes any hits must not depend on what has been learnt. */
static size_t next_of(const walk *self, const prospect *waiting, size_t count)
{
    size_t next = 0;
    for (size_t at = 1; self->search->keeps_best && at < count; at++) {
        next = orr_stands_before(waiting[at].outlook.best, waiting[next].outlook.best) ? at : next;
    }
    return next;
}

/* Reads those that matter, and leaves a better outlook in each. It may reorder them. */
static void read_nodes(const walk *self, prospect *nodes, size_t count)
{
    orr_search *search = self->search;
    for (prospect *first = nodes; first < nodes + count && !search->stopped; first++) {
        prospect *next = first + next_of(self, first, (size_t)(nodes + count - first));
        if (matters(search, next->outlook.best)) {
            const prospect chosen = *next;
            *next = *first;
            *first = chosen;
            read_node(self, first);
        } else if (search->keeps_best) {
            return;
        }
    }
}

static orr_outlook read_branch(const walk *self, orr_node_place place, const screening *lanes)
{
    prospect children[ORR_NODE_LANES];
    size_t count = 0;
    ORR_EACH_BIT (lane, self->tree->links[place.node].used) {
        const orr_node_place child = {orr_child(self->tree, orr_lane_id(place.node, lane)),
                                      place.level - 1};
        children[count++] = (prospect){outlook_of(self, child, lanes, lane), child};
    }
    read_nodes(self, children, count);
    orr_outlook whole = {ORR_NO_HIT, UINT64_MAX};
    for (size_t at = 0; at < count; at++) {
        include(&whole, &children[at].outlook);
    }
    return whole;
}

static void read_node(const walk *self, prospect *node)
{
    orr_search *search = self->search;
    const orr_node_place place = node->place;
    screening lanes;
    search->visited++;
    if (orr_search_is_due(search) && !orr_search_pause(search)) {
        return;
    }
    screen(self, place.node, &lanes);
    const orr_outlook found =
        place.level == 0 ? read_leaf(self, place.node, &lanes) : read_branch(self, place, &lanes);
    /* It has then seen only a part, and the tree may even have changed. */
    if (search->stopped) {
        return;
    }
    node->outlook = found;
    if (self->memo != NULL) {
        orr_memo_write(self->memo, place.node, &found);
    }
    if (self->uses_notes) {
        orr_note_make(self->tree, place);
    }
}

static walk start(orr_search *search, const orr_rtree *tree)
{
    return (walk){search, tree,
                  search->host != NULL ? search->host->memo(search->host_context, search) : NULL,
                  orr_search_uses_notes(search)};
}

void orr_walk_from(orr_search *search, const orr_rtree *tree, const orr_frontier *frontier)
{
    const walk self = start(search, tree);
    prospect nodes[ORR_MOST_WAITING];
    uint32_t screened = ORR_NOWHERE;
    screening lanes = {0};
    for (size_t at = 0; at < frontier->count; at++) {
        const orr_node_place place = frontier->places[at];
        const uint32_t parent = tree->links[place.node].parent;
        ORR_ASSERT(parent != ORR_NOWHERE);
        if (parent / ORR_NODE_LANES != screened) {
            screened = parent / ORR_NODE_LANES;
            screen(&self, screened, &lanes);
        }
        nodes[at] = (prospect){outlook_of(&self, place, &lanes, parent % ORR_NODE_LANES), place};
    }
    read_nodes(&self, nodes, frontier->count);
}

void orr_search_crowd(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit, void *context)
{
    if (orr_search_turn_to(search, tree, admit, context)) {
        const walk self = start(search, tree);
        read_node(&self, &(prospect){.place = {tree->root, tree->height - 1}});
    }
}
