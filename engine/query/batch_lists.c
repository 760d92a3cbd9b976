/* Editing lists in place, through a batch. */
#include "engine/query/query.h"
#include "txn/values.h"

#include <inttypes.h>

/* One entity's list. */
typedef struct edited {
    const orr_record *record;
    orr_column *column;
    uint32_t location;
    orr_list *cell;
    orr_list *copy; /* The one that a join's batch has given out, or NULL. */
} edited;

/* A join's rows are from anywhere. Callers go through them in order, so the search starts at the
 * last that was found. */
static bool find_picked(orr_picked *rows, size_t term, orr_entity entity, edited *list)
{
    for (size_t tried = 0; tried < rows->count; tried++) {
        const size_t row = (rows->last_found + tried) % rows->count;
        if (rows->entities[row] == entity) {
            rows->last_found = row;
            list->copy = rows->copied >> term & 1
                             ? (orr_list *)(rows->memory + rows->offsets[term]) + row
                             : NULL;
            return true;
        }
    }
    return false;
}

static bool is_in_batch(orr_batch *batch, size_t term, orr_entity entity, edited *list)
{
    return batch->picked != NULL
               ? find_picked(batch->picked, term, entity, list)
               : batch->rows.count > 0 &&
                     orr_location_page(list->location) == orr_location_page(batch->rows.first);
}

static orr_status find_list(orr_batch *batch, size_t term, orr_entity entity, edited *list)
{
    if (!orr_batch_is_open(batch)) {
        return ORR_FAIL(ORR_INVALID, "the batch is NULL, or has ended");
    }
    if (term >= batch->query->term_count || !(batch->terms[term].flags & ORR_WRITE)) {
        orr_batch_undeclared(batch, term, "written", "ORR_WRITE");
        return ORR_UNDECLARED;
    }
    const orr_world *world = &batch->direct.state->world;
    *list =
        (edited){.column = batch->terms[term].column, .location = orr_world_find(world, entity)};
    ORR_TRY(orr_find_list(orr_world_schema(world), batch->terms[term].component, &list->record));
    if (list->location == ORR_NO_LOCATION) {
        return ORR_FAIL(ORR_NO_ENTITY, "entity %" PRIu64 " is not alive", entity);
    }
    if (!(batch->terms[term].flags & ORR_BY_ID) && !is_in_batch(batch, term, entity, list)) {
        orr_batch_undeclared(batch, term, "written for an entity of another batch", "ORR_BY_ID");
        return ORR_UNDECLARED;
    }
    list->cell = orr_column_find(list->column, list->location);
    return list->cell != NULL ? ORR_OK
                              : ORR_FAIL(ORR_NO_COMPONENT, "entity %" PRIu64 " has no %s", entity,
                                         list->record->name);
}

/* A join's other workers stamp the same page, and with the same stamp. */
static void note_written(const orr_batch *batch, const edited *list)
{
    __atomic_store_n(orr_column_stamp_of(list->column, orr_location_page(list->location)),
                     batch->stamp, __ATOMIC_RELAXED);
    if (list->copy != NULL) {
        *list->copy = *list->cell;
    }
}

orr_status orr_batch_list_splice(orr_batch *batch, size_t term, orr_entity entity, size_t at,
                                 size_t removed, const void *items, size_t size)
{
    edited list;
    orr_list next;
    orr_splice splice = {.at = at, .removed = removed};
    ORR_TRY(find_list(batch, term, entity, &list));
    ORR_TRY(orr_items_admit(list.record, items, size, &splice.items));
    ORR_TRY(orr_refuse_placeholders(list.record, splice.items));
    const orr_list old = *list.cell;
    ORR_TRY(orr_list_edit(batch->direct.state->world.lists, list.record, old,
                          old.count > 0 && !orr_block_is_shared(old.items), splice, &next));
    orr_block_release(old.items);
    *list.cell = next;
    note_written(batch, &list);
    return ORR_OK;
}

orr_status orr_batch_list_append(orr_batch *batch, size_t term, orr_entity entity,
                                 const void *items, size_t size)
{
    return orr_batch_list_splice(batch, term, entity, ORR_LIST_END, 0, items, size);
}

orr_status orr_batch_list_insert(orr_batch *batch, size_t term, orr_entity entity, size_t at,
                                 const void *items, size_t size)
{
    return orr_batch_list_splice(batch, term, entity, at, 0, items, size);
}

orr_status orr_batch_list_remove(orr_batch *batch, size_t term, orr_entity entity, size_t at,
                                 size_t removed)
{
    return orr_batch_list_splice(batch, term, entity, at, removed, NULL, 0);
}

orr_status orr_batch_list_write(orr_batch *batch, size_t term, orr_entity entity, void **items)
{
    edited list;
    ORR_REQUIRE(items);
    *items = NULL;
    ORR_TRY(find_list(batch, term, entity, &list));
    if (list.record->list == ORR_LIST_TEXT) {
        return ORR_FAIL(ORR_INVALID, "%s is text, which must stay UTF-8; splice it instead",
                        list.record->name);
    }
    ORR_TRY(orr_list_unshare(batch->direct.state->world.lists, list.record, list.cell));
    note_written(batch, &list);
    *items = (void *)list.cell->items;
    return ORR_OK;
}
