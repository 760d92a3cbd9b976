/* Gathering a subtree. */
#include "txn/copy/subtree.h"

#include "txn/slicer.h"
#include "txn/stage.h"
#include "txn/view.h"

#include <inttypes.h>

orr_status orr_subtree_add(orr_heap *heap, orr_subtree *subtree, orr_entity original,
                           orr_table *table, uint32_t parent)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &subtree->bytes, orr_row_bytes(table) + 1));
    ORR_TRY(orr_map_set(heap, &subtree->positions, original, subtree->nodes.count));
    if (subtree->nodes.count > 0) {
        subtree->nodes.items[parent].has_children = true;
    }
    ORR_TRY(ORR_VEC_APPEND(
        heap, &subtree->nodes,
        (orr_subtree_node){original, table, NULL, subtree->bytes.count, parent, false}));
    subtree->bytes.count += orr_row_bytes(table);
    return ORR_OK;
}

orr_status orr_subtree_put_list(orr_heap *heap, orr_subtree *subtree, orr_list list, uint8_t *value)
{
    if (ORR_VEC_APPEND(heap, &subtree->blocks, list.items) != ORR_OK) {
        orr_block_release(list.items);
        return ORR_NO_MEMORY;
    }
    memcpy(value, &list, sizeof list);
    return ORR_OK;
}

static orr_status gather_value(orr_transaction *txn, orr_subtree *subtree,
                               const orr_entity_ref *ref, const orr_record *record, uint8_t *value)
{
    if (record->size == 0) {
        return ORR_OK;
    }
    ORR_TRY(record->id != ORR_PARENT && record->id != ORR_LOCAL_TO_WORLD
                ? orr_txn_may_read(txn, record->id)
                : ORR_OK);
    ORR_TRY(record->storage == ORR_VERSIONED ? orr_txn_note_read(txn, ref->entity, record->id)
                                             : ORR_OK);
    /* A new entity's world matrix is computed by its commit. */
    const void *seen =
        record->id != ORR_LOCAL_TO_WORLD ? orr_view_value(txn, ref, record->id) : record->defaults;
    if (record->item != NULL) {
        orr_block_retain(orr_list_at(seen).items);
        return orr_subtree_put_list(txn->heap, subtree, orr_list_at(seen), value);
    }
    orr_copy_value(value, seen, record->size);
    orr_values_canonicalise(record, value, 1);
    return ORR_OK;
}

static orr_status gather_node(orr_transaction *txn, orr_subtree *subtree, orr_entity entity)
{
    orr_entity_ref ref;
    ORR_TRY(orr_txn_note_read(txn, entity, ORR_STRUCTURE));
    ORR_TRY(orr_view_find(txn, entity, &ref));
    const uint64_t *parent = subtree->nodes.count > 0
                                 ? orr_map_find(&subtree->positions, orr_view_parent(txn, &ref))
                                 : NULL;
    ORR_TRY(orr_subtree_add(txn->heap, subtree, entity, ref.table,
                            parent != NULL ? (uint32_t)*parent : 0));
    const orr_subtree_node *node = &subtree->nodes.items[subtree->nodes.count - 1];
    for (uint32_t at = 0; at < ref.table->component_count; at++) {
        ORR_TRY(gather_value(txn, subtree, &ref,
                             txn->state->world.components[ref.table->components[at]]->record,
                             orr_subtree_value(subtree, node, at)));
    }
    return ORR_OK;
}

static orr_status gather(orr_transaction *txn, orr_entity root, size_t most_entities,
                         orr_subtree *subtree)
{
    orr_slicer slicer = {.txn = txn};
    const orr_vec64 *entities = &txn->scratch;
    ORR_TRY(orr_list_subtree(txn, root, most_entities + 1));
    if (entities->count > most_entities) {
        return ORR_FAIL(ORR_LIMIT, "the subtree of entity %" PRIu64 " has over %zu entities", root,
                        most_entities);
    }
    ORR_TRY(orr_txn_reserve_map(txn, &subtree->positions, entities->count));
    for (size_t at = 0; at < entities->count; at++) {
        ORR_TRY(gather_node(txn, subtree, entities->items[at]));
        ORR_TRY(orr_slicer_step(&slicer, 1));
    }
    return ORR_OK;
}

orr_status orr_subtree_gather(orr_transaction *txn, orr_entity root, size_t most_entities,
                              orr_subtree *subtree)
{
    ORR_TRY(orr_txn_enter(txn, ORR_ALL_VALUES));
    return orr_txn_leave(txn, gather(txn, root, most_entities, subtree));
}
