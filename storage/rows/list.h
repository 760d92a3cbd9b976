/* Lists: making one, editing one, and storing how one differs from another.
 *
 * A list is an orr_list whose items are the start of a block, or NULL exactly if it is empty. Many
 * may share a block, and then none sees another's edits. Each call that gives a list gives a new
 * reference with it. `record` is the list component's. */
#ifndef ORR_STORAGE_ROWS_LIST_H
#define ORR_STORAGE_ROWS_LIST_H

#include "base/bytes.h"
#include "schema/convert.h"
#include "schema/value.h"
#include "storage/rows/list_pool.h"

static inline size_t orr_list_bytes(orr_list list)
{
    return (size_t)list.count * list.item_size;
}

/* Whether two are one without a look at their items. */
static inline bool orr_list_is_same(orr_list a, orr_list b)
{
    return a.items == b.items && a.count == b.count;
}

/* A list of `count` items, for the caller to fill. */
orr_status orr_list_allocate(orr_list_pool *pool, const orr_record *record, size_t count,
                             orr_list *list);

/* A canonical copy of any items. */
orr_status orr_list_make(orr_list_pool *pool, const orr_record *record, orr_items items,
                         orr_list *list);

/* The list that a value of an earlier revision becomes. Statuses: those of orr_convert(). */
orr_status orr_list_convert(orr_list_pool *pool, const orr_converter *converter, orr_entity entity,
                            const void *from, orr_list *list);

/* Makes `*list`, whose reference the caller has, one that no other shares. */
orr_status orr_list_unshare(orr_list_pool *pool, const orr_record *record, orr_list *list);

/* Takes out `removed` items from `at`, and puts `items` there. Both numbers may be ORR_LIST_END. */
typedef struct orr_splice {
    size_t at;
    size_t removed;
    orr_items items;
} orr_splice;

/* Gives `old` as a splice leaves it. The items are admitted, and may be its own. If `is_own`,
 * nobody else can see its block, which may be overwritten. Statuses: ORR_INVALID, ORR_LIMIT. */
orr_status orr_list_edit(orr_list_pool *pool, const orr_record *record, orr_list old, bool is_own,
                         orr_splice splice, orr_list *list);

/* Stores how `list` differs from `old`. docs/file-format.md has the layout. False if it does not.
 */
bool orr_put_list_change(orr_encoder *out, orr_list old, orr_list list);

/* The reverse, from any bytes. Statuses: ORR_CORRUPT. */
orr_status orr_take_list_change(orr_byte_reader *in, orr_list_pool *pool, const orr_record *record,
                                orr_list old, orr_list *list);

/* Steps over one. */
void orr_skip_list_change(orr_byte_reader *in, const orr_record *record);

#endif
