/* List components: up to a stated number of records, bytes or UTF-8 text for each entity.
 *
 * A list's value is an orr_list, wherever a component has a value: in orr_get(), orr_set(),
 * orr_add(), orr_spawn_many(), command buffers and a batch's columns. It starts empty. The calls
 * here change a part of one.
 *
 * Items that are passed in are copied, and may be the list's own. `size` is their bytes, a multiple
 * of one item's. Positions and counts are in items, which for text are bytes.
 *
 * Items that are given out are read-only. From orr_get() they last until the transaction changes
 * that list, gets it again or ends. From a batch or its transaction they last until the next batch,
 * or until that list is changed in place.
 *
 * The thread rules and statuses of txn.h, commands.h and query.h apply.
 * Statuses: ORR_NO_COMPONENT; ORR_LIMIT past the list's maximum; ORR_INVALID for a position past
 * its end, an item that orr_set() would refuse, or text that would have a NUL or not be UTF-8. */
#ifndef ORRERY_LIST_H
#define ORRERY_LIST_H

#include <orrery/commands.h>

typedef struct orr_list {
    const void *items; /* Text does not end in a NUL. It may be NULL if `count` is 0. */
    uint32_t count;
    uint32_t item_size; /* Checked against the component's, unless `count` is 0. */
} orr_list;

/* ORR_LIST(items, 3) is the first three of a typed array, and ORR_LIST(text, strlen(text)) a text.
 */
#define ORR_LIST(array, how_many)                                                                  \
    ORR_VALUE_(orr_list, (array), ORR_CAST_(uint32_t, (how_many)), sizeof *(array))

/* As a position, the list's end. As a count, all from the position on. */
#define ORR_LIST_END SIZE_MAX

/* In a transaction. A splice takes out `removed` items from `at`, and puts others in their place.
 * Having edited an in-place list, it conflicts if anyone else has changed that since it last got
 * it, or else since the edit. */
ORR_API orr_status orr_list_append(orr_txn *txn, orr_entity entity, orr_component component,
                                   const void *items, size_t size);
ORR_API orr_status orr_list_insert(orr_txn *txn, orr_entity entity, orr_component component,
                                   size_t at, const void *items, size_t size);
ORR_API orr_status orr_list_remove(orr_txn *txn, orr_entity entity, orr_component component,
                                   size_t at, size_t removed);
ORR_API orr_status orr_list_splice(orr_txn *txn, orr_entity entity, orr_component component,
                                   size_t at, size_t removed, const void *items, size_t size);

/* In a command buffer. Each edits the list as playback finds it, and is skipped if it does not fit.
 * An append never conflicts, so those of many systems and commits all count. */
ORR_API orr_status orr_commands_list_append(orr_commands *commands, orr_entity entity,
                                            orr_component component, const void *items,
                                            size_t size);
ORR_API orr_status orr_commands_list_insert(orr_commands *commands, orr_entity entity,
                                            orr_component component, size_t at, const void *items,
                                            size_t size);
ORR_API orr_status orr_commands_list_remove(orr_commands *commands, orr_entity entity,
                                            orr_component component, size_t at, size_t removed);
ORR_API orr_status orr_commands_list_splice(orr_commands *commands, orr_entity entity,
                                            orr_component component, size_t at, size_t removed,
                                            const void *items, size_t size);

/* In place, through an ORR_WRITE term. `entity` is one of the batch's, or with ORR_BY_ID any. The
 * orr_list that the batch gave for it follows the change. A refusal does not fail the iteration,
 * unless it is ORR_UNDECLARED. */
ORR_API orr_status orr_batch_list_append(orr_batch *batch, size_t term, orr_entity entity,
                                         const void *items, size_t size);
ORR_API orr_status orr_batch_list_insert(orr_batch *batch, size_t term, orr_entity entity,
                                         size_t at, const void *items, size_t size);
ORR_API orr_status orr_batch_list_remove(orr_batch *batch, size_t term, orr_entity entity,
                                         size_t at, size_t removed);
ORR_API orr_status orr_batch_list_splice(orr_batch *batch, size_t term, orr_entity entity,
                                         size_t at, size_t removed, const void *items, size_t size);

/* Gives the items of a list of records or bytes, to overwrite in place, or NULL if it has none.
 * They may have moved, and last as others from the batch do. */
ORR_API orr_status orr_batch_list_write(orr_batch *batch, size_t term, orr_entity entity,
                                        void **items);

#endif
