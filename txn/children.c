#include "txn/children.h"

#include "storage/rows/field_index.h"
#include "txn/own_overlay.h"

static orr_status add_overlaid_children(orr_heap *heap, const orr_private_index *index,
                                        orr_entity parent, size_t limit, orr_vec64 *children)
{
    const orr_btree *entries = orr_private_keys(index);
    uint8_t first[2 * sizeof(orr_entity)] = {0};
    if (entries == NULL) {
        return ORR_OK;
    }
    orr_index_key_of_value(index->shared->field, &parent, first);
    for (orr_btree_cursor at = orr_btree_seek(entries, first);
         at.key != NULL && memcmp(at.key, first, sizeof parent) == 0 && children->count < limit;
         orr_btree_next(&at)) {
        ORR_TRY(ORR_VEC_APPEND(heap, children, orr_key_entry_entity(at.key, sizeof parent)));
    }
    return ORR_OK;
}

orr_status orr_view_follow_links(orr_transaction *txn, orr_entity parent, size_t limit,
                                 orr_vec64 *children)
{
    const orr_world *world = &txn->state->world;
    const orr_write_set *set = &txn->writes;
    const uint32_t slot = world->links.count > 0 && orr_world_find(world, parent) != ORR_NO_LOCATION
                              ? orr_id_slot(parent)
                              : 0;
    const orr_index_overlay *overlay = NULL;
    /* Only a parent that may have gained a child needs the overlay. A lost child is seen below. */
    if (orr_view_rows_are_behind(txn) || orr_map_find(&set->parents, parent) != NULL) {
        orr_own_overlay *own;
        ORR_TRY(orr_own_overlay_open(txn, &txn->state->child_lists, &own));
        ORR_TRY(orr_own_overlay_catch_up(txn, own, &overlay));
    }
    if (overlay != NULL) {
        ORR_ASSERT(overlay->below == NULL); /* A commit that changes a link is never deferred. */
        ORR_TRY(add_overlaid_children(txn->heap, &overlay->index, parent, limit, children));
    }
    ORR_EACH_CHILD (child_slot, &world->links, slot) {
        orr_entity_ref child = {.entity = orr_slots_entity(&world->slots, child_slot)};
        if (children->count >= limit) {
            break;
        }
        if (!orr_overlay_hides(overlay, NULL, child.entity) &&
            (!orr_write_set_find(set, &child) || orr_view_parent(txn, &child) == parent)) {
            ORR_TRY(ORR_VEC_APPEND(txn->heap, children, child.entity));
        }
    }
    return ORR_OK;
}
