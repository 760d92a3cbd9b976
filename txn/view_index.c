#include "txn/view_index.h"

#include "txn/children.h"

static bool may_carry_others(const orr_transaction *txn, orr_entity entity)
{
    const orr_write_set *set = &txn->writes;
    return orr_map_find(&set->parents, entity) != NULL ||
           ((set->effects & ORR_WRITES_POSES) &&
            orr_links_first_child(&txn->state->world.links, orr_id_slot(entity)) != 0);
}

/* Once more descendants are met than `budget`, starting the overlay afresh is cheaper. */
static orr_status follow_descendants(orr_slicer *slicer, orr_own_overlay *own, orr_entity entity,
                                     size_t *budget)
{
    orr_transaction *txn = slicer->txn;
    orr_vec64 *list = &txn->scratch;
    list->count = 0;
    ORR_TRY(orr_view_children(txn, entity, *budget, list));
    for (size_t next = 0; next < list->count && list->count < *budget; next++) {
        ORR_TRY(orr_own_overlay_follow(slicer, own, list->items[next]));
        ORR_TRY(orr_view_children(txn, list->items[next], *budget, list));
    }
    own->is_started = list->count < *budget;
    *budget -= list->count;
    return ORR_OK;
}

/* In local space, a change to one entity also moves the shapes of its descendants. */
static orr_status follow_carried(orr_slicer *slicer, orr_own_overlay *own)
{
    const orr_vec64 *touched = &slicer->txn->writes.touched;
    size_t budget = own->layer.index.entities.count + 1;
    for (; own->touched_count < touched->count; own->touched_count++) {
        const orr_entity entity = touched->items[own->touched_count];
        ORR_TRY(orr_own_overlay_follow(slicer, own, entity));
        if (own->is_started && may_carry_others(slicer->txn, entity)) {
            ORR_TRY(follow_descendants(slicer, own, entity, &budget));
        }
    }
    return ORR_OK;
}

orr_status orr_view_index_overlaid(orr_transaction *txn, const orr_index *index,
                                   const orr_index_overlay **top)
{
    orr_slicer slicer = {.txn = txn};
    orr_own_overlay *own;
    ORR_TRY(orr_own_overlay_open(txn, index, &own));
    if (index->matrices != NULL) {
        ORR_TRY(follow_carried(&slicer, own));
    }
    return orr_own_overlay_catch_up(&slicer, own, top);
}
