#include "storage/rows/list.h"

/* A block this small is kept however little of it is used. */
enum { SMALL_BYTES = 64 };

/* A run of items that has moved is looked for by its first bytes. */
enum { NEEDLE_BYTES = 32 };

static orr_status allocate(orr_list_pool *pool, const orr_record *record, size_t count, size_t room,
                           orr_list *list)
{
    const size_t size = record->item->size;
    *list = (orr_list){count > 0 ? orr_block_allocate(pool, count * size, room * size) : NULL,
                       (uint32_t)count, (uint32_t)size};
    return list->items != NULL || count == 0 ? ORR_OK : ORR_NO_MEMORY;
}

orr_status orr_list_allocate(orr_list_pool *pool, const orr_record *record, size_t count,
                             orr_list *list)
{
    return allocate(pool, record, count, count, list);
}

static uint8_t *item_at(orr_list list, size_t position)
{
    return (uint8_t *)list.items + position * list.item_size;
}

/* The two may overlap, and either may be empty. */
static void move_items(orr_list to, size_t at, orr_list from, size_t first, size_t count)
{
    if (count > 0) {
        memmove(item_at(to, at), item_at(from, first), count * to.item_size);
    }
}

static void put_items(const orr_record *record, orr_list list, size_t at, orr_items items)
{
    if (items.count > 0) {
        memmove(item_at(list, at), items.bytes, items.count * list.item_size);
        orr_values_canonicalise(record->item, item_at(list, at), items.count);
    }
}

orr_status orr_list_make(orr_list_pool *pool, const orr_record *record, orr_items items,
                         orr_list *list)
{
    ORR_TRY(orr_list_allocate(pool, record, items.count, list));
    put_items(record, *list, 0, items);
    return ORR_OK;
}

orr_status orr_list_convert(orr_list_pool *pool, const orr_converter *converter, orr_entity entity,
                            const void *from, orr_list *list)
{
    ORR_TRY(orr_list_allocate(pool, converter->to, orr_converted_count(converter, from), list));
    const orr_status status =
        list->count > 0 ? orr_convert_items(converter, entity, from, (void *)list->items) : ORR_OK;
    if (status != ORR_OK) {
        orr_block_release(list->items);
    }
    return status;
}

orr_status orr_list_unshare(orr_list_pool *pool, const orr_record *record, orr_list *list)
{
    orr_list copy;
    if (list->count > 0 && orr_block_is_shared(list->items)) {
        ORR_TRY(orr_list_make(pool, record, orr_items_of(record, list), &copy));
        orr_block_release(list->items);
        *list = copy;
    }
    return ORR_OK;
}

/* Editing */

static bool splits_character(orr_list text, size_t at)
{
    return at < text.count && orr_is_continuation(*item_at(text, at));
}

static orr_status check_splice(const orr_record *record, orr_list old, orr_splice *splice)
{
    splice->at = splice->at == ORR_LIST_END ? old.count : splice->at;
    if (splice->at > old.count) {
        return ORR_FAIL(ORR_INVALID, "the %s has a length of %u, so no position %zu", record->name,
                        old.count, splice->at);
    }
    splice->removed = splice->removed == ORR_LIST_END ? old.count - splice->at : splice->removed;
    if (splice->removed > old.count - splice->at) {
        return ORR_FAIL(ORR_INVALID,
                        "the %s has a length of %u, so %zu cannot be removed from position %zu",
                        record->name, old.count, splice->removed, splice->at);
    }
    if (record->list == ORR_LIST_TEXT && (splits_character(old, splice->at) ||
                                          splits_character(old, splice->at + splice->removed))) {
        return ORR_FAIL(
            ORR_INVALID,
            "that would split a character of the %s, and leave text that is not valid UTF-8",
            record->name);
    }
    const size_t count = old.count - splice->removed + splice->items.count;
    return count <= record->list_max ? ORR_OK : orr_fail_list_full(record, count);
}

/* Whether the edit can be made in the old list's block. If so, the bytes are this thread's. */
static bool claim_block(orr_list old, bool is_own, const orr_splice *splice, size_t bytes)
{
    const size_t room = old.count > 0 ? orr_block_room(old.items) : 0;
    if (bytes == 0 || bytes > room || (bytes < room / 4 && room > SMALL_BYTES)) {
        return false;
    }
    atomic_uint *used = &orr_block_of(old.items)->used;
    const bool has_tail = splice->at + splice->removed < old.count;
    const bool is_aliased = (uintptr_t)splice->items.bytes - (uintptr_t)old.items < room;
    if (is_own && !(has_tail && is_aliased)) {
        atomic_store_explicit(used, (uint32_t)bytes, memory_order_relaxed);
        return true;
    }
    uint32_t end = (uint32_t)orr_list_bytes(old);
    return !has_tail &&
           (splice->items.count == 0 ||
            (splice->removed == 0 && atomic_compare_exchange_strong(used, &end, (uint32_t)bytes)));
}

static orr_status edit(orr_list_pool *pool, const orr_record *record, orr_list old, bool is_own,
                       const orr_splice *splice, orr_list *list)
{
    const size_t tail = old.count - splice->at - splice->removed;
    const size_t count = splice->at + splice->items.count + tail;
    if (claim_block(old, is_own, splice, count * old.item_size)) {
        *list = (orr_list){old.items, (uint32_t)count, old.item_size};
        orr_block_retain(list->items);
    } else {
        /* One that is growing is likely to go on. */
        const bool grows = count > old.count && splice->removed < old.count;
        ORR_TRY(allocate(pool, record, count,
                         grows ? ORR_MIN(count + count / 2, record->list_max) : count, list));
        move_items(*list, 0, old, 0, splice->at);
    }
    move_items(*list, count - tail, old, old.count - tail, tail);
    put_items(record, *list, splice->at, splice->items);
    return ORR_OK;
}

orr_status orr_list_edit(orr_list_pool *pool, const orr_record *record, orr_list old, bool is_own,
                         orr_splice splice, orr_list *list)
{
    ORR_TRY(check_splice(record, old, &splice));
    return edit(pool, record, old, is_own, &splice, list);
}

/* Changes */

/* The new list is the first `front` of the old, `moved` more from `source`, `items`, and its last
 * `back`. So a queue that drops its head and gains a tail costs only the tail. */
typedef struct list_change {
    uint32_t front;
    uint32_t back;
    uint32_t moved;
    uint32_t source;
    orr_items items;
} list_change;

/* How many of at most `most` items are equal, from those given on, or back from just before them.
 */
static uint32_t count_equal(const uint8_t *a, const uint8_t *b, size_t size, size_t most,
                            bool goes_back)
{
    size_t equal = 0;
    for (size_t step = ORR_MAX(256 / size, 1); equal < most;) {
        step = ORR_MIN(step, most - equal);
        const ptrdiff_t offset =
            goes_back ? -(ptrdiff_t)((equal + step) * size) : (ptrdiff_t)(equal * size);
        if (memcmp(a + offset, b + offset, step * size) == 0) {
            equal += step;
        } else if (step > 1) {
            step /= 2;
        } else {
            break;
        }
    }
    return (uint32_t)equal;
}

static void find_moved(orr_list old, orr_list list, list_change *change)
{
    const size_t size = list.item_size;
    const size_t end = old.count - change->back;
    const size_t wanted = list.count - change->back - change->front;
    const size_t needle = ORR_MIN((NEEDLE_BYTES + size - 1) / size, wanted);
    const uint8_t *first = item_at(list, change->front);
    for (size_t at = change->front + 1; needle > 0 && at + needle <= end; at++) {
        if (*item_at(old, at) == *first && memcmp(item_at(old, at), first, needle * size) == 0) {
            change->source = (uint32_t)at;
            change->moved =
                count_equal(item_at(old, at), first, size, ORR_MIN(end - at, wanted), false);
            return;
        }
    }
}

bool orr_put_list_change(orr_encoder *out, orr_list old, orr_list list)
{
    const uint32_t shorter = ORR_MIN(old.count, list.count);
    list_change change = {.front = shorter};
    if (shorter > 0 && old.items != list.items) {
        change.front = count_equal(old.items, list.items, list.item_size, shorter, false);
        change.back = count_equal(item_at(old, old.count), item_at(list, list.count),
                                  list.item_size, shorter - change.front, true);
        find_moved(old, list, &change);
    }
    const uint32_t fresh = list.count - change.front - change.back - change.moved;
    orr_put_varint(out, change.front);
    orr_put_varint(out, change.back);
    orr_put_varint(out, change.moved);
    if (change.moved > 0) {
        orr_put_varint(out, change.source);
    }
    orr_put_varint(out, fresh);
    if (fresh > 0) {
        orr_put(out, item_at(list, change.front + change.moved), (size_t)fresh * list.item_size);
    }
    return change.front < ORR_MAX(old.count, list.count);
}

static list_change take_change(orr_byte_reader *in, const orr_record *record)
{
    list_change change = {.front = orr_take_varint(in)};
    change.back = orr_take_varint(in);
    change.moved = orr_take_varint(in);
    change.source = change.moved > 0 ? orr_take_varint(in) : 0;
    change.items.count = orr_take_varint(in);
    change.items.bytes = orr_take(in, change.items.count * record->item->size);
    return change;
}

void orr_skip_list_change(orr_byte_reader *in, const orr_record *record)
{
    take_change(in, record);
}

orr_status orr_take_list_change(orr_byte_reader *in, orr_list_pool *pool, const orr_record *record,
                                orr_list old, orr_list *list)
{
    const list_change change = take_change(in, record);
    const size_t kept = (size_t)change.front + change.back;
    const size_t count = kept + change.moved + change.items.count;
    if (in->overrun || kept > old.count || (size_t)change.source + change.moved > old.count ||
        count > record->list_max) {
        return ORR_FAIL(ORR_CORRUPT, "a change to a %s is cut short, or does not fit the list",
                        record->name);
    }
    if (change.moved == 0) {
        return edit(pool, record, old, false,
                    &(orr_splice){change.front, old.count - kept, change.items}, list);
    }
    ORR_TRY(orr_list_allocate(pool, record, count, list));
    move_items(*list, 0, old, 0, change.front);
    move_items(*list, change.front, old, change.source, change.moved);
    put_items(record, *list, (size_t)change.front + change.moved, change.items);
    move_items(*list, count - change.back, old, old.count - change.back, change.back);
    return ORR_OK;
}
