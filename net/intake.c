#include "net/intake.h"

#include "base/sort.h"
#include "net/parts.h"
#include "net/rounding.h"

#include <orrery/list.h>
#include <orrery/pool.h>

enum { SETS_PER_TASK = 2048 };

/* Where the row's cell is, or belongs. */
ORR_INLINE orr_cell **link_to(orr_mirror_row *row, uint32_t index)
{
    orr_cell **link = &row->cells;
    while (*link != NULL && (*link)->index < index) {
        link = &(*link)->next;
    }
    return link;
}

ORR_INLINE void add_travel(const orr_mirror *mirror, orr_field_age *age, uint32_t moved)
{
    if (age->changed < mirror->span_start) {
        age->earlier_travel = age->changed + mirror->span >= mirror->span_start ? age->travel : 0;
        age->travel = 0;
    }
    age->travel = ORR_MIN(age->travel + moved, (uint32_t)ORR_FAR);
    age->changed = mirror->round;
}

ORR_INLINE void stamp_row(const orr_mirror *mirror, orr_mirror_row *row)
{
    row->changed = mirror->round;
    row->shared_bits = 0;
    mirror->marks.items[ORR_SLOT_OF(row->entity)] = (uint8_t)mirror->round;
}

/* Gives whether anything has changed that goes to all. */
ORR_INLINE bool set_fields(const orr_mirror *mirror, orr_cell *cell, const uint8_t *value)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    uint8_t *held = orr_cell_value(mirror, cell);
    bool tells_all = false;
    for (size_t at = 0; at < component->fields.count; at++) {
        const uint32_t moved = orr_copy_field(&component->fields.items[at], held, value);
        if (moved > 0) {
            add_travel(mirror, &cell->ages[at], moved);
            tells_all |= !component->fields.items[at].is_private;
        }
    }
    return tells_all;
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
    cell->ages[0].changed = differs ? mirror->round : cell->ages[0].changed;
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
    ORR_TRY(is_new ? orr_mirror_add_cell(mirror, link, index) : ORR_OK);
    orr_cell *cell = *link;
    if (!cell->is_present) {
        turn(mirror, row, cell, true);
    }
    if (component->list != 0) {
        return set_list(mirror, row, cell, value);
    }
    /* A removed cell keeps its value, so its travel also covers a client that missed the removal.
     */
    if (set_fields(mirror, cell, value)) {
        stamp_row(mirror, row);
    }
    if (is_new) {
        memset(cell->ages, 0, component->fields.count * sizeof(orr_field_age));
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

/* Sets of one component that is no list. They are of different rows, and need no memory. */
typedef struct set_run {
    const orr_mirror *mirror;
    const orr_change_event *events;
    size_t count;
    uint32_t index;
} set_run;

typedef ORR_VEC(set_run) set_runs;

static set_run sets_at(const orr_mirror *mirror, const orr_change_events *events, size_t first)
{
    const orr_component id = events->events[first].component;
    set_run run = {mirror, events->events + first, 0, mirror->layout->index_of[id]};
    const size_t most = orr_sent_at(mirror, run.index)->list == 0 ? events->count - first : 0;
    while (run.count < most && run.events[run.count].kind == ORR_CHANGE_SET &&
           run.events[run.count].component == id) {
        run.count++;
    }
    return run;
}

/* The shared record is written while the value is at hand. Mostly, that only adds to its end. */
ORR_INLINE void set_and_share(const orr_mirror *mirror, orr_mirror_row *row, orr_cell *cell,
                              const void *value)
{
    if (!set_fields(mirror, cell, value)) {
        return;
    }
    const bool is_first = row->changed != mirror->round;
    const size_t bits = is_first ? 0 : row->shared_bits;
    stamp_row(mirror, row);
    if (ORR_PEEK(row->is_seen) && (is_first || (bits > 0 && row->shared_index < cell->index))) {
        orr_share_part(mirror, row, cell, bits);
    } else if (ORR_PEEK(row->is_seen)) {
        orr_share_all_parts(mirror, row);
    }
}

/* Each step of the way to a cell needs the one before, so they are fetched in stages. */
static void set_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const set_run *run = context;
    const orr_change_event *events = run->events;
    orr_mirror_row *rows = run->mirror->rows.items;
    const size_t last = ORR_MIN((task + 1) * SETS_PER_TASK, run->count) - 1;
    for (size_t at = task * SETS_PER_TASK; at <= last; at++) {
        ORR_PREFETCH_WRITE(&rows[ORR_SLOT_OF(events[ORR_MIN(at + 18, last)].entity)]);
        const uint8_t *first =
            (uint8_t *)rows[ORR_SLOT_OF(events[ORR_MIN(at + 12, last)].entity)].cells;
        ORR_PREFETCH_WRITE(first);
        ORR_PREFETCH_WRITE(first + ORR_CACHE_LINE - 8);
        const orr_cell *near = rows[ORR_SLOT_OF(events[ORR_MIN(at + 6, last)].entity)].cells;
        if (near->index != run->index) {
            ORR_PREFETCH_WRITE(near->next);
            ORR_PREFETCH_WRITE((uint8_t *)near->next + ORR_CACHE_LINE - 8);
        }
        orr_mirror_row *row = &rows[ORR_SLOT_OF(events[at].entity)];
        ORR_ASSERT(row->entity == events[at].entity);
        set_and_share(run->mirror, row, *link_to(row, run->index), events[at].after);
    }
}

static bool has_lower_index(const set_run *a, const set_run *b)
{
    return a->index < b->index;
}

ORR_DEFINE_SORT(sort_runs, set_run, has_lower_index)

/* The sets come last, in the order that a record has its parts in. */
static orr_status apply_all(orr_mirror *mirror, orr_db *db, const orr_change_events *events,
                            set_runs *runs)
{
    for (size_t at = 0; at < events->count;) {
        const set_run run = sets_at(mirror, events, at);
        if (run.count > 0) {
            ORR_TRY(ORR_VEC_APPEND(mirror->heap, runs, run));
            at += run.count;
        } else {
            ORR_TRY(apply_one(mirror, &events->events[at++]));
        }
    }
    sort_runs(runs->items, runs->count);
    for (size_t at = 0; at < runs->count; at++) {
        set_run *run = &runs->items[at];
        ORR_TRY(orr_run_tasks(db, (run->count + SETS_PER_TASK - 1) / SETS_PER_TASK, set_some, run));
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

orr_status orr_mirror_take_events(orr_mirror *mirror, orr_db *db, const orr_change_events *events)
{
    if (events->resynchronise) {
        doubt_everything(mirror);
    }
    set_runs runs = {0};
    const orr_status status = apply_all(mirror, db, events, &runs);
    ORR_VEC_FREE(&runs);
    ORR_TRY(status);
    for (size_t slot = 0; events->resynchronise && slot < mirror->rows.count; slot++) {
        if (mirror->rows.items[slot].is_stale) {
            orr_mirror_clear_row(mirror, &mirror->rows.items[slot]);
        }
    }
    mirror->tick = ORR_MAX(mirror->tick, events->tick);
    return ORR_OK;
}
