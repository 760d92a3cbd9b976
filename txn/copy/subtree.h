/* A subtree, held apart from any world, from which copies are staged.
 *
 * Copying and packing gather one from what a transaction sees, and unpacking makes one from bytes.
 * Each node has a row: the values of its table, end to end and not aligned. */
#ifndef ORR_TXN_COPY_SUBTREE_H
#define ORR_TXN_COPY_SUBTREE_H

#include "txn/transaction.h"

#include <orrery/copy.h>

/* The value of the table's component number `column`. */
static inline uint8_t *orr_subtree_value(const orr_subtree *subtree, const orr_subtree_node *node,
                                         uint32_t column)
{
    return subtree->bytes.items + node->row + node->table->offsets[column + 1] - sizeof(orr_entity);
}

static inline size_t orr_row_bytes(const orr_table *table)
{
    return table->offsets[table->component_count + 1] - sizeof(orr_entity);
}

/* Adds a node, whose row the caller fills. `parent` is a position, and unused for the root. */
orr_status orr_subtree_add(orr_heap *heap, orr_subtree *subtree, orr_entity original,
                           orr_table *table, uint32_t parent);

/* Takes over the caller's reference to a list, also if it fails, and puts the list in `value`. */
orr_status orr_subtree_put_list(orr_heap *heap, orr_subtree *subtree, orr_list list,
                                uint8_t *value);

/* With no lock. Statuses: ORR_LIMIT past `most_entities`, ORR_UNDECLARED. */
orr_status orr_subtree_gather(orr_transaction *txn, orr_entity root, size_t most_entities,
                              orr_subtree *subtree);

/* Checks the caller's options, and copies them at this release's size. */
orr_status orr_copy_options_read(const orr_copy_options *theirs, orr_copy_options *ours);

/* With no lock: stages `count` copies, by options that have their `parent` and `outside` decided.
 * Their ids are left in the subtree's `ids`, the roots' first. */
orr_status orr_subtree_stage(orr_transaction *txn, orr_subtree *subtree, size_t count,
                             const orr_copy_options *options);

/* With no lock: gathers `root` and stages copies as orr_copy() does. */
orr_status orr_stage_copies(orr_transaction *txn, orr_subtree *subtree, orr_entity root,
                            size_t count, orr_copy_options options);

#endif
