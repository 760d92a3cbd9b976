/* The children are those of the world's list that no change hides, and those of an overlay on the
 * child lists. A list that turns out to be mostly hidden is not walked twice: the overlay adopts
 * the rest of it, and has a gap for that parent from then on. */
#include "txn/children.h"

#include "base/sort.h"
#include "storage/rows/field_index.h"
#include "txn/own_overlay.h"

enum { KEY_WIDTH = sizeof(orr_entity), ENTRY_WIDTH = 2 * sizeof(orr_entity) };

enum { FEWEST_HIDDEN_TO_ADOPT = 8 };

typedef struct walk {
    orr_slicer slicer;
    orr_entity parent;
    const orr_index_overlay *overlay;
    orr_vec64 *children;
    size_t first; /* This parent's, among those. */
    size_t limit;
    size_t hidden;
    bool adopts;
} walk;

static void entry_of(const walk *self, orr_entity child, uint8_t entry[ENTRY_WIDTH])
{
    orr_index_key_of_value(self->slicer.txn->state->child_lists.field, &self->parent, entry);
    orr_key_entry_set_entity(entry, KEY_WIDTH, child);
}

static bool was_adopted(const walk *self)
{
    const orr_transaction *txn = self->slicer.txn;
    const orr_own_overlay *own = orr_own_overlay_of(txn, &txn->state->child_lists);
    uint8_t entry[ENTRY_WIDTH];
    orr_gap gap;
    if (own == NULL || own->gaps.lows.count == 0) {
        return false;
    }
    entry_of(self, ORR_NONE, entry);
    return orr_gaps_find(&own->gaps, entry, &gap);
}

/* Only a parent that may have gained a child needs it. A lost child is seen in the write set. */
static bool needs_overlay(const walk *self)
{
    const orr_transaction *txn = self->slicer.txn;
    return orr_view_rows_are_behind(txn) ||
           orr_map_find(&txn->writes.parents, self->parent) != NULL;
}

static orr_status find_overlay(walk *self)
{
    orr_transaction *txn = self->slicer.txn;
    orr_own_overlay *own;
    ORR_TRY(orr_own_overlay_open(txn, &txn->state->child_lists, &own));
    ORR_TRY(orr_own_overlay_catch_up(&(orr_slicer){.txn = txn}, own, &self->overlay));
    /* A commit that changes a link is never deferred. */
    ORR_ASSERT(self->overlay == NULL || self->overlay->below == NULL);
    return ORR_OK;
}

static uint32_t first_stored(const orr_world *world, orr_entity parent)
{
    return world->links.count > 0 && orr_world_find(world, parent) != ORR_NO_LOCATION
               ? orr_links_first_child(&world->links, orr_id_slot(parent))
               : 0;
}

/* A child only ever moves to the head of a list, so none is missed by going on from one that is
 * still in it. Some may be met twice. */
static orr_status give_way(walk *self, uint32_t *slot)
{
    const orr_world *world = &self->slicer.txn->state->world;
    const orr_entity next = orr_slots_entity(&world->slots, *slot);
    ORR_TRY(orr_slicer_give_way(&self->slicer));
    ORR_TRY(needs_overlay(self) ? find_overlay(self) : ORR_OK);
    const orr_entity *parent = orr_world_value(world, next, ORR_PARENT);
    if (parent == NULL || *parent != self->parent) {
        self->slicer.setbacks++;
        *slot = first_stored(world, self->parent);
    }
    return ORR_OK;
}

static bool is_seen(const walk *self, orr_entity entity)
{
    const orr_transaction *txn = self->slicer.txn;
    orr_entity_ref child = {.entity = entity};
    return !orr_overlay_hides(self->overlay, NULL, entity) &&
           (!orr_write_set_find(&txn->writes, &child) ||
            orr_view_parent(txn, &child) == self->parent);
}

static bool is_mostly_hidden(const walk *self)
{
    return self->hidden >= FEWEST_HIDDEN_TO_ADOPT &&
           self->hidden > self->children->count - self->first;
}

static orr_status add_stored(walk *self)
{
    orr_transaction *txn = self->slicer.txn;
    const orr_world *world = &txn->state->world;
    const size_t links = world->links.count;
    for (uint32_t slot = first_stored(world, self->parent); slot != 0;) {
        if (self->children->count >= self->limit && !self->adopts) {
            self->adopts = is_mostly_hidden(self);
            if (!self->adopts) {
                break;
            }
        }
        const orr_entity child = orr_slots_entity(&world->slots, slot);
        if (is_seen(self, child)) {
            ORR_TRY(ORR_VEC_APPEND(txn->heap, self->children, child));
        } else {
            self->hidden++;
        }
        slot = orr_links_at(&world->links, slot)->next;
        if (slot != 0 && orr_slicer_count(&self->slicer, 1) &&
            orr_slicer_is_awaited(&self->slicer)) {
            orr_slicer_bound(&self->slicer, links);
            ORR_TRY(give_way(self, &slot));
        }
    }
    self->adopts |= is_mostly_hidden(self);
    return ORR_OK;
}

static orr_status adopt(walk *self, orr_own_overlay *own)
{
    orr_heap *heap = self->slicer.txn->heap;
    uint8_t low[ENTRY_WIDTH];
    uint8_t high[ENTRY_WIDTH];
    orr_slicer_let_go(&self->slicer, self->children->count + own->layer.index.entities.count);
    for (size_t at = self->first; at < self->children->count; at++) {
        ORR_TRY(orr_private_index_put(heap, &own->layer.index, self->children->items[at],
                                      (orr_entry_source){.value = &self->parent}));
    }
    entry_of(self, ORR_NONE, low);
    entry_of(self, UINT64_MAX, high);
    return orr_gaps_add(heap, &own->gaps, ENTRY_WIDTH, (orr_gap){low, high});
}

static orr_status add_overlaid(walk *self)
{
    const orr_btree *entries = orr_private_keys(&self->overlay->index);
    orr_vec64 *children = self->children;
    uint8_t first[ENTRY_WIDTH];
    if (entries == NULL) {
        return ORR_OK;
    }
    entry_of(self, ORR_NONE, first);
    for (orr_btree_cursor at = orr_btree_seek(entries, first);
         at.key != NULL && memcmp(at.key, first, KEY_WIDTH) == 0 && children->count < self->limit;
         orr_btree_next(&at)) {
        orr_slicer_let_go(&self->slicer, children->count - self->first);
        ORR_TRY(ORR_VEC_APPEND(self->slicer.txn->heap, children,
                               orr_key_entry_entity(at.key, KEY_WIDTH)));
    }
    return ORR_OK;
}

static void drop_repeats(walk *self)
{
    orr_vec64 *children = self->children;
    size_t kept = self->first + 1;
    if (children->count <= kept) {
        return;
    }
    orr_slicer_let_go(&self->slicer, children->count - self->first);
    orr_sort_u64(children->items + self->first, children->count - self->first);
    for (size_t at = kept; at < children->count; at++) {
        if (children->items[at] != children->items[kept - 1]) {
            children->items[kept++] = children->items[at];
        }
    }
    children->count = kept;
}

static orr_status finish(walk *self)
{
    /* A child that moved while the walk gave way may be in both the list and the overlay. Repeats
     * stay in a list that is cut short, so that it is not taken for a whole one. */
    const bool may_repeat = self->slicer.has_given_way;
    ORR_TRY(self->overlay != NULL ? add_overlaid(self) : ORR_OK);
    if (self->children->count >= self->limit) {
        self->children->count = ORR_MAX(self->limit, self->first);
    } else if (may_repeat) {
        drop_repeats(self);
    }
    return ORR_OK;
}

static orr_status adopt_stored(walk *self)
{
    orr_transaction *txn = self->slicer.txn;
    orr_own_overlay *own;
    /* It must list the hidden ones too, so that it shows them again after a rollback. */
    ORR_TRY(find_overlay(self));
    ORR_TRY(orr_own_overlay_open(txn, &txn->state->child_lists, &own));
    ORR_TRY(orr_slicer_resume(&self->slicer, adopt(self, own)));
    /* An overlay that is in use will now give these too. */
    if (self->overlay != NULL) {
        self->children->count = self->first;
    }
    return ORR_OK;
}

orr_status orr_view_follow_links(orr_transaction *txn, orr_entity parent, size_t limit,
                                 orr_vec64 *children)
{
    /* By member, since zeroing it whole would cost as much as listing a few children. */
    walk self;
    self.slicer = (orr_slicer){.txn = txn};
    self.parent = parent;
    self.overlay = NULL;
    self.children = children;
    self.first = children->count;
    self.limit = limit;
    self.hidden = 0;
    self.adopts = false;
    const bool is_adopted = was_adopted(&self);
    ORR_TRY(is_adopted || needs_overlay(&self) ? find_overlay(&self) : ORR_OK);
    ORR_TRY(is_adopted ? ORR_OK : add_stored(&self));
    ORR_TRY(self.adopts ? adopt_stored(&self) : ORR_OK);
    return orr_slicer_resume(&self.slicer, finish(&self));
}
