#include "net/intake.h"

#include "base/sort.h"
#include "net/rounding.h"
#include "net/sets.h"

#include <orrery/list.h>
#include <orrery/pool.h>

/* Where the row's cell is, or belongs. */
static orr_cell **link_to(orr_mirror_row *row, uint32_t index)
{
    orr_cell **link = &row->cells;
    while (*link != NULL && (*link)->index < index) {
        link = &(*link)->next;
    }
    return link;
}

static void stamp_row(const orr_mirror *mirror, const orr_mirror_row *row)
{
    orr_news_stamp(&mirror->news, ORR_SLOT_OF(row->entity), mirror->round);
    orr_news_drop(&mirror->news, ORR_SLOT_OF(row->entity));
}

static orr_status set_list(const orr_mirror *mirror, orr_mirror_row *row, orr_cell *cell,
                           const orr_list *list)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    orr_bytes *held = (orr_bytes *)orr_cell_value(mirror, cell);
    const size_t size = (size_t)list->count * component->size;
    bool differs = size != held->count;
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, held, size));
    held->count = size;
    if (component->list != ORR_LIST_RECORDS && size > 0) {
        differs |= memcmp(held->items, list->items, size) != 0;
        memcpy(held->items, list->items, size);
    }
    for (size_t at = 0; at < component->fields.count; at++) {
        for (size_t offset = 0; offset < size; offset += component->size) {
            differs |= orr_copy_field(&component->fields.items[at], held->items + offset,
                                      (const uint8_t *)list->items + offset) > 0;
        }
    }
    orr_field_age *age = orr_cell_ages(mirror, cell);
    age->changed = differs ? mirror->round : age->changed;
    if (differs && !component->is_private) {
        stamp_row(mirror, row);
    }
    return ORR_OK;
}

/* Events */

static void turn(const orr_mirror *mirror, orr_mirror_row *row, orr_cell *cell, bool is_present)
{
    cell->turned = mirror->round;
    cell->is_present = is_present;
    if (!is_present) {
        orr_cell_free_items(mirror, cell);
    }
    if (!orr_sent_at(mirror, cell->index)->is_private) {
        stamp_row(mirror, row);
    }
}

static orr_status put_value(orr_mirror *mirror, orr_mirror_row *row, uint32_t index,
                            const void *value)
{
    const orr_sent_component *component = orr_sent_at(mirror, index);
    orr_cell **link = link_to(row, index);
    const bool is_new = *link == NULL || (*link)->index != index;
    ORR_TRY(is_new ? orr_mirror_add_cell(mirror, ORR_SLOT_OF(row->entity), link, index) : ORR_OK);
    orr_cell *cell = *link;
    if (!cell->is_present) {
        turn(mirror, row, cell, true);
    }
    if (component->list != 0) {
        return set_list(mirror, row, cell, value);
    }
    /* A removed cell keeps its value, so its travel also covers a client that missed the removal.
     */
    orr_set_unshared(mirror, ORR_SLOT_OF(row->entity), index, value);
    if (is_new) {
        memset(orr_cell_ages(mirror, cell), 0, component->fields.count * sizeof(orr_field_age));
    }
    return ORR_OK;
}

static void remove_value(const orr_mirror *mirror, orr_mirror_row *row, uint32_t index)
{
    orr_cell *cell = *link_to(row, index);
    if (cell != NULL && cell->index == index && cell->is_present) {
        turn(mirror, row, cell, false);
    }
}

static orr_status spawn(orr_mirror *mirror, orr_entity entity)
{
    const size_t slot = ORR_SLOT_OF(entity);
    ORR_TRY(orr_mirror_reach(mirror, slot));
    orr_mirror_row *row = &mirror->rows.items[slot];
    if (row->entity != entity) {
        orr_mirror_clear_row(mirror, row);
        row->entity = entity;
        stamp_row(mirror, row);
    }
    row->is_stale = false;
    return ORR_OK;
}

static orr_status apply_one(orr_mirror *mirror, const orr_change_event *event)
{
    const uint32_t index = mirror->layout->index_of[event->component];
    orr_mirror_row *row = orr_mirror_find(mirror, event->entity);
    if (row == NULL || event->kind == ORR_CHANGE_SPAWN) {
        return event->kind == ORR_CHANGE_SPAWN ? spawn(mirror, event->entity) : ORR_OK;
    }
    switch (event->kind) {
    case ORR_CHANGE_DESTROY:
        orr_mirror_clear_row(mirror, row);
        return ORR_OK;
    case ORR_CHANGE_REMOVE:
    case ORR_CHANGE_ENABLE:
        remove_value(mirror, row, index);
        return ORR_OK;
    default:
        return put_value(mirror, row, index, event->after);
    }
}

/* Runs of sets */

enum { BLOCK_EVENTS = 1024 };

typedef struct run_finder {
    const orr_change_events *events;
    ORR_VEC(bool) is_run; /* For each whole block of events. The workers find this out. */
    ORR_VEC(orr_set_run) runs;
} run_finder;

static bool is_set_of(const orr_change_event *event, orr_component id)
{
    return event->kind == ORR_CHANGE_SET && event->component == id;
}

static void check_block(void *context, size_t block, uint32_t worker)
{
    (void)worker;
    const run_finder *finder = context;
    const orr_change_event *events = finder->events->events + block * BLOCK_EVENTS;
    size_t count = 0;
    while (count < BLOCK_EVENTS && is_set_of(&events[count], events->component)) {
        count++;
    }
    finder->is_run.items[block] = count == BLOCK_EVENTS;
}

static orr_set_run sets_at(const orr_mirror *mirror, const run_finder *finder, size_t first)
{
    const orr_change_event *events = finder->events->events;
    const orr_component id = events[first].component;
    const uint32_t index = mirror->layout->index_of[id];
    const size_t end = orr_sent_at(mirror, index)->list == 0 ? finder->events->count : first;
    size_t at = first;
    while (at < end && is_set_of(&events[at], id)) {
        const size_t block = at / BLOCK_EVENTS;
        at = block < finder->is_run.count && finder->is_run.items[block]
                 ? (block + 1) * BLOCK_EVENTS
                 : at + 1;
    }
    return (orr_set_run){events + first, at - first, index};
}

static bool has_lower_index(const orr_set_run *a, const orr_set_run *b)
{
    return a->index < b->index;
}

ORR_DEFINE_SORT(sort_runs, orr_set_run, has_lower_index)

/* The sets come last, in the order that a record has its parts in. */
static orr_status apply_all(orr_mirror *mirror, orr_db *db, uint32_t vector_path,
                            run_finder *finder)
{
    const orr_change_events *events = finder->events;
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &finder->is_run, events->count / BLOCK_EVENTS));
    ORR_TRY(finder->is_run.count > 0 ? orr_run_tasks(db, finder->is_run.count, check_block, finder)
                                     : ORR_OK);
    for (size_t at = 0; at < events->count;) {
        const orr_set_run run = sets_at(mirror, finder, at);
        if (run.count > 0) {
            ORR_TRY(ORR_VEC_APPEND(mirror->heap, &finder->runs, run));
            at += run.count;
        } else {
            ORR_TRY(apply_one(mirror, &events->events[at++]));
        }
    }
    sort_runs(finder->runs.items, finder->runs.count);
    for (size_t at = 0; at < finder->runs.count; at++) {
        ORR_TRY(orr_apply_sets(mirror, db, vector_path, finder->runs.items[at]));
    }
    return ORR_OK;
}

/* Every value then counts as removed, until an event adds it again. */
static void doubt_everything(orr_mirror *mirror)
{
    for (size_t slot = 0; slot < mirror->rows.count; slot++) {
        orr_mirror_row *row = &mirror->rows.items[slot];
        row->is_stale = row->entity != ORR_NONE;
        for (orr_cell *cell = row->cells; cell != NULL; cell = cell->next) {
            remove_value(mirror, row, cell->index);
        }
    }
}

orr_status orr_mirror_take_events(orr_mirror *mirror, orr_db *db, uint32_t vector_path,
                                  const orr_change_events *events)
{
    if (events->resynchronise) {
        doubt_everything(mirror);
    }
    /* A record is put together from the events of one fence. Where a round has more, it is written
     * once they are all in. */
    mirror->owes_records |= events->count > 0 && (events->has_more || mirror->has_taken_events);
    mirror->has_taken_events |= events->count > 0;
    run_finder finder = {events, {0}, {0}};
    const orr_status status = apply_all(mirror, db, vector_path, &finder);
    ORR_VEC_FREE(&finder.is_run);
    ORR_VEC_FREE(&finder.runs);
    ORR_TRY(status);
    for (size_t slot = 0; events->resynchronise && slot < mirror->rows.count; slot++) {
        if (mirror->rows.items[slot].is_stale) {
            orr_mirror_clear_row(mirror, &mirror->rows.items[slot]);
        }
    }
    if (mirror->owes_records && !events->has_more) {
        ORR_TRY(orr_share_changed_rows(mirror, db));
        mirror->owes_records = false;
    }
    mirror->tick = ORR_MAX(mirror->tick, events->tick);
    return ORR_OK;
}
