#include "txn/key_walk.h"

#include "txn/view_index.h"

/* Looking for a gap costs as much as passing several entries, and keeping one costs more. */
enum { HIDDEN_PER_LOOK = 4, FEWEST_HIDDEN_TO_KEEP = 2 * HIDDEN_PER_LOOK };

static uint32_t entry_width(const orr_key_walk *walk)
{
    return walk->index->entries.width;
}

/* Whether `a` comes before `b` in the walk's direction. */
ORR_INLINE bool precedes(const orr_key_walk *walk, const uint8_t *a, const uint8_t *b)
{
    return orr_btree_is_below(walk->descending ? b : a, walk->descending ? a : b,
                              entry_width(walk));
}

static const orr_btree *entries_of(const orr_key_walk *walk, const orr_key_layer *layer)
{
    return layer->overlay != NULL ? orr_private_keys(&layer->overlay->index)
                                  : &walk->index->entries;
}

static void seek(const orr_key_walk *walk, orr_key_layer *layer, const uint8_t *entry)
{
    layer->cursor =
        (walk->descending ? orr_btree_seek_back : orr_btree_seek)(entries_of(walk, layer), entry);
}

static bool is_own(const orr_key_walk *walk, const orr_key_layer *layer)
{
    return layer->overlay == &walk->own->layer;
}

static bool is_versioned(const orr_key_walk *walk)
{
    return walk->index->base.follows == ORR_FOLLOWS_COMMITS;
}

/* The lowest come first. Of equal entries only the last can then be seen, so a walk that gives way
 * and goes on at the next entry gives none twice. */
static void add_layers(orr_key_walk *walk, const orr_index_overlay *top)
{
    if (top != NULL) {
        add_layers(walk, top->below);
    }
    if (top == NULL || orr_private_keys(&top->index) != NULL) {
        walk->layers[walk->layer_count++].overlay = top;
    }
}

/* Catches up, and puts every layer at `entry`. */
static orr_status enter_at(orr_key_walk *walk, const uint8_t *entry)
{
    const orr_field_index *index = walk->index;
    ORR_TRY(orr_view_index(walk->slicer.txn, &index->base, &walk->top));
    walk->own = orr_own_overlay_of(walk->slicer.txn, &index->base);
    if (walk->own != NULL && !is_versioned(walk) && walk->own->gaps_changes != index->changes) {
        orr_gaps_clear(&walk->own->gaps);
        walk->own->gaps_changes = index->changes;
    }
    walk->layer_count = 0;
    add_layers(walk, walk->top);
    for (size_t at = 0; at < walk->layer_count; at++) {
        seek(walk, &walk->layers[at], entry);
    }
    return ORR_OK;
}

static orr_status begin(orr_key_walk *walk)
{
    ORR_TRY(enter_at(walk, walk->descending ? walk->high : walk->low));
    walk->changes = walk->index->changes;
    walk->is_spoiled = false;
    walk->hidden = walk->entry_count = 0;
    for (size_t at = 0; at < walk->layer_count; at++) {
        walk->entry_count += entries_of(walk, &walk->layers[at])->count;
    }
    return ORR_OK;
}

orr_status orr_key_walk_start(orr_key_walk *walk, orr_transaction *txn,
                              const orr_field_index *index, bool descending)
{
    walk->slicer = (orr_slicer){.txn = txn};
    walk->index = index;
    walk->descending = descending;
    return begin(walk);
}

orr_status orr_key_walk_restart(orr_key_walk *walk)
{
    walk->slicer.setbacks++;
    return begin(walk);
}

/* The layer that has the next entry, or NULL at the end. */
ORR_INLINE orr_key_layer *next_layer(orr_key_walk *walk)
{
    orr_key_layer *first = walk->layers;
    for (orr_key_layer *other = first + 1; other < walk->layers + walk->layer_count; other++) {
        if (other->cursor.key != NULL &&
            (first->cursor.key == NULL || precedes(walk, other->cursor.key, first->cursor.key))) {
            first = other;
        }
    }
    return first->cursor.key != NULL &&
                   precedes(walk, first->cursor.key, walk->descending ? walk->low : walk->high)
               ? first
               : NULL;
}

void orr_key_walk_let_go(orr_key_walk *walk)
{
    const orr_key_layer *layer = next_layer(walk);
    const uint8_t *end = walk->descending ? walk->low : walk->high;
    memcpy(walk->next, layer != NULL ? layer->cursor.key : end, entry_width(walk));
    orr_slicer_bound(&walk->slicer, walk->entry_count);
    orr_slicer_let_go(&walk->slicer, ORR_MANY_ITEMS);
}

/* What the transaction sees of a versioned index is as it was, though maybe in another layer. */
orr_status orr_key_walk_resume(orr_key_walk *walk, orr_status status)
{
    if (!walk->slicer.has_let_go) {
        return status;
    }
    ORR_TRY(orr_slicer_resume(&walk->slicer, status));
    ORR_TRY(enter_at(walk, walk->next));
    walk->is_spoiled = !is_versioned(walk) && walk->changes != walk->index->changes;
    return ORR_OK;
}

orr_status orr_key_walk_end(orr_key_walk *walk)
{
    const size_t hidden = walk->hidden;
    walk->hidden = 0;
    if (hidden < FEWEST_HIDDEN_TO_KEEP) {
        return ORR_OK;
    }
    const orr_gap gap = walk->descending ? (orr_gap){walk->last_hidden, walk->first_hidden}
                                         : (orr_gap){walk->first_hidden, walk->last_hidden};
    return orr_gaps_add(walk->slicer.txn->heap, &walk->own->gaps, entry_width(walk), gap);
}

static void pass_hidden(orr_key_walk *walk, const uint8_t *entry)
{
    orr_gap gap;
    if (walk->hidden++ == 0) {
        memcpy(walk->first_hidden, entry, entry_width(walk));
    }
    if (walk->hidden % HIDDEN_PER_LOOK == 0 && orr_gaps_find(&walk->own->gaps, entry, &gap) &&
        precedes(walk, entry, walk->descending ? gap.low : gap.high)) {
        entry = walk->descending ? gap.low : gap.high;
        for (size_t at = 0; at < walk->layer_count; at++) {
            if (!is_own(walk, &walk->layers[at])) {
                seek(walk, &walk->layers[at], entry);
            }
        }
    }
    memcpy(walk->last_hidden, entry, entry_width(walk));
}

orr_status orr_key_walk_next(orr_key_walk *walk, orr_entity *entity)
{
    for (;;) {
        if (orr_slicer_count(&walk->slicer, 1) && orr_slicer_is_awaited(&walk->slicer) &&
            !walk->is_spoiled) {
            orr_key_walk_let_go(walk);
            ORR_TRY(orr_key_walk_resume(walk, ORR_OK));
        }
        orr_key_layer *layer = walk->is_spoiled ? NULL : next_layer(walk);
        if (layer == NULL) {
            *entity = ORR_NONE;
            return ORR_OK;
        }
        walk->last = layer->cursor.key;
        *entity = orr_key_entry_entity(walk->last, entry_width(walk) - (uint32_t)sizeof *entity);
        (walk->descending ? orr_btree_previous : orr_btree_next)(&layer->cursor);
        if (!orr_overlay_hides(walk->top, layer->overlay, *entity)) {
            if (walk->hidden == 0 || is_own(walk, layer)) {
                return ORR_OK;
            }
            /* A lower layer may have had this very entry, which must stay out of the gap. */
            if (memcmp(walk->last_hidden, walk->last, entry_width(walk)) == 0) {
                orr_key_entry_set_entity(walk->last_hidden,
                                         entry_width(walk) - (uint32_t)sizeof *entity,
                                         walk->descending ? *entity + 1 : *entity - 1);
            }
            return orr_key_walk_end(walk);
        }
        pass_hidden(walk, walk->last);
    }
}
