#include "net/mirror.h"

#include <orrery/list.h>
#include <orrery/pool.h>

enum { SLAB_BYTES = 32 << 10, SETS_PER_TASK = 2048 };

static const orr_sent_component *component_at(const orr_mirror *mirror, uint32_t index)
{
    return &mirror->layout->components.items[index];
}

orr_status orr_mirror_init(orr_mirror *mirror, orr_heap *heap, const orr_layout *layout,
                           uint32_t span)
{
    *mirror = (orr_mirror){heap, layout, span, .round = 1, .span_start = 1};
    mirror->pools = ORR_NEW_ARRAY(heap, orr_cell_pool, layout->components.count);
    if (mirror->pools == NULL) {
        return ORR_NO_MEMORY;
    }
    for (uint32_t index = 0; index < layout->components.count; index++) {
        const orr_sent_component *component = component_at(mirror, index);
        const size_t size = component->list != 0 ? sizeof(orr_bytes) : component->size;
        const size_t ages = component->list != 0 ? 1 : component->fields.count;
        orr_cell_pool *pool = &mirror->pools[index];
        pool->value_offset = sizeof(orr_cell) + ages * sizeof(orr_field_age);
        pool->cell_size = pool->value_offset + ORR_ROUND_UP(size, sizeof(uint64_t));
    }
    /* Slot 0 is no entity's, and a client's empty places name it. */
    ORR_TRY(ORR_VEC_EXTEND(heap, &mirror->rows, 1));
    return ORR_VEC_EXTEND(heap, &mirror->marks, 1);
}

void orr_mirror_next_round(orr_mirror *mirror)
{
    if (++mirror->round == mirror->span_start + mirror->span) {
        mirror->span_start = mirror->round;
    }
}

/* Cells */

static orr_status add_slab(orr_heap *heap, orr_cell_pool *pool)
{
    const size_t count = ORR_MAX(SLAB_BYTES / pool->cell_size, (size_t)1);
    ORR_TRY(ORR_VEC_RESERVE(heap, &pool->slabs, 1));
    uint8_t *slab = orr_alloc(heap, count * pool->cell_size);
    if (slab == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&pool->slabs, slab);
    /* Backwards, so that entities which come in order get cells in order. */
    for (size_t at = count; at-- > 0;) {
        orr_cell *cell = (orr_cell *)(slab + at * pool->cell_size);
        cell->next = pool->free;
        pool->free = cell;
    }
    return ORR_OK;
}

/* Where the row's cell is, or belongs. */
ORR_INLINE orr_cell **link_to(orr_mirror_row *row, uint32_t index)
{
    orr_cell **link = &row->cells;
    while (*link != NULL && (*link)->index < index) {
        link = &(*link)->next;
    }
    return link;
}

static orr_status make_cell(orr_mirror *mirror, orr_cell **link, uint32_t index)
{
    orr_cell_pool *pool = &mirror->pools[index];
    ORR_TRY(pool->free == NULL ? add_slab(mirror->heap, pool) : ORR_OK);
    orr_cell *cell = pool->free;
    pool->free = cell->next;
    memset(cell, 0, pool->cell_size);
    cell->index = index;
    cell->next = *link;
    *link = cell;
    return ORR_OK;
}

static void free_items(const orr_mirror *mirror, orr_cell *cell)
{
    if (component_at(mirror, cell->index)->list != 0) {
        ORR_VEC_FREE((orr_bytes *)orr_cell_value(mirror, cell));
    }
}

static void clear_row(orr_mirror *mirror, orr_mirror_row *row)
{
    while (row->cells != NULL) {
        orr_cell *cell = row->cells;
        row->cells = cell->next;
        free_items(mirror, cell);
        cell->next = mirror->pools[cell->index].free;
        mirror->pools[cell->index].free = cell;
    }
    mirror->destroyed = row->entity != ORR_NONE ? mirror->round : mirror->destroyed;
    memset(row, 0, sizeof *row);
}

void orr_mirror_free(orr_mirror *mirror)
{
    for (size_t slot = 0; slot < mirror->rows.count; slot++) {
        clear_row(mirror, &mirror->rows.items[slot]);
    }
    for (size_t index = 0; mirror->pools != NULL && index < mirror->layout->components.count;
         index++) {
        orr_cell_pool *pool = &mirror->pools[index];
        while (pool->slabs.count > 0) {
            orr_free(pool->slabs.items[--pool->slabs.count]);
        }
        ORR_VEC_FREE(&pool->slabs);
    }
    orr_free(mirror->pools);
    ORR_VEC_FREE(&mirror->rows);
    ORR_VEC_FREE(&mirror->marks);
}

/* Values */

/* Rounds a number into `*held`, and gives how many steps that has moved it. A number that is too
 * large, or none, is kept as it is. */
ORR_INLINE uint32_t round_number(const orr_sent_field *field, double number, uint8_t *held,
                                 size_t at)
{
    const double old = orr_steps_at(field, held, at);
    const double exact = number * field->per_step;
    /* The sum has no bits left for a fraction. Unlike rint() it needs no call, and never gives -0.
     */
    const double steps = (exact + 0x1.8p52) - 0x1.8p52;
    const bool is_near = fabs(steps) < ORR_MOST_STEPS;
    const double rounded = is_near ? steps * field->step : number;
    bool differs;
    if (field->scalar == ORR_F32) {
        const float narrow = (float)rounded;
        differs = orr_value_differs(held + at * sizeof narrow, &narrow, sizeof narrow);
        ((float *)held)[at] = narrow;
    } else {
        differs = orr_value_differs(held + at * sizeof rounded, &rounded, sizeof rounded);
        ((double *)held)[at] = rounded;
    }
    if (ORR_LIKELY(is_near && fabs(old) < ORR_MOST_STEPS)) {
        return (uint32_t)fabs(steps - old);
    }
    return differs ? ORR_FAR : 0;
}

/* A quaternion may have any length, and a short one would round to nothing. */
static double lengthening(const float *parts)
{
    double square = 0;
    for (size_t at = 0; at < 4; at++) {
        square += (double)parts[at] * parts[at];
    }
    return square > 0 && square < 0.25 ? 1 / sqrt(square) : 1;
}

/* Brings one field of `held` up to `value`. Gives 0 if it stays the same, and otherwise how far it
 * has moved. */
ORR_INLINE uint32_t copy_field(const orr_sent_field *field, uint8_t *held, const uint8_t *value)
{
    held += field->offset;
    value += field->offset;
    if (!field->is_stepped) {
        const size_t size = (size_t)field->scalar_count * field->scalar_size;
        const bool differs = orr_value_differs(held, value, size);
        orr_copy_value(held, value, size);
        return differs;
    }
    uint32_t moved = 0;
    double scale = 1;
    for (size_t at = 0; at < field->scalar_count; at++) {
        if (field->type == ORR_QUATF && at % 4 == 0) {
            scale = lengthening((const float *)value + at);
        }
        const double number = field->scalar == ORR_F32 ? ((const float *)value)[at] * scale
                                                       : ((const double *)value)[at];
        const uint32_t steps = round_number(field, number, held, at);
        moved = ORR_MAX(moved, steps);
    }
    return moved;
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
    mirror->marks.items[row - mirror->rows.items] = (uint8_t)mirror->round;
}

ORR_INLINE void set_fields(const orr_mirror *mirror, orr_mirror_row *row, orr_cell *cell,
                           const uint8_t *value)
{
    const orr_sent_component *component = component_at(mirror, cell->index);
    uint8_t *held = orr_cell_value(mirror, cell);
    bool tells_all = false;
    for (size_t at = 0; at < component->fields.count; at++) {
        const uint32_t moved = copy_field(&component->fields.items[at], held, value);
        if (moved > 0) {
            add_travel(mirror, &cell->ages[at], moved);
            tells_all |= !component->fields.items[at].is_private;
        }
    }
    if (tells_all) {
        stamp_row(mirror, row);
    }
}

static orr_status set_list(const orr_mirror *mirror, orr_mirror_row *row, orr_cell *cell,
                           const orr_list *list)
{
    const orr_sent_component *component = component_at(mirror, cell->index);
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
            differs |= copy_field(&component->fields.items[at], held->items + offset,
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
        free_items(mirror, cell);
    }
    if (!component_at(mirror, cell->index)->is_private) {
        stamp_row(mirror, row);
    }
}

static orr_status put_value(orr_mirror *mirror, orr_mirror_row *row, uint32_t index,
                            const void *value)
{
    const orr_sent_component *component = component_at(mirror, index);
    orr_cell **link = link_to(row, index);
    const bool is_new = *link == NULL || (*link)->index != index;
    ORR_TRY(is_new ? make_cell(mirror, link, index) : ORR_OK);
    orr_cell *cell = *link;
    if (!cell->is_present) {
        turn(mirror, row, cell, true);
    }
    if (component->list != 0) {
        return set_list(mirror, row, cell, value);
    }
    /* A removed cell keeps its value, so its travel also covers a client that missed the removal.
     */
    set_fields(mirror, row, cell, value);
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
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &mirror->marks, slot + 1));
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &mirror->rows, slot + 1));
    orr_mirror_row *row = &mirror->rows.items[slot];
    if (row->entity != entity) {
        clear_row(mirror, row);
        row->entity = entity;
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
        clear_row(mirror, row);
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
} set_run;

static set_run sets_at(const orr_mirror *mirror, const orr_change_events *events, size_t first)
{
    set_run run = {mirror, events->events + first, 0};
    const orr_component id = run.events->component;
    const size_t most =
        component_at(mirror, mirror->layout->index_of[id])->list == 0 ? events->count - first : 0;
    while (run.count < most && run.events[run.count].kind == ORR_CHANGE_SET &&
           run.events[run.count].component == id) {
        run.count++;
    }
    return run;
}

static void set_some(void *context, size_t task, uint32_t worker)
{
    (void)worker;
    const set_run *run = context;
    const orr_mirror *mirror = run->mirror;
    const uint32_t index = mirror->layout->index_of[run->events->component];
    const size_t end = ORR_MIN((task + 1) * SETS_PER_TASK, run->count);
    for (size_t at = task * SETS_PER_TASK; at < end; at++) {
        const orr_change_event *events = run->events;
        ORR_PREFETCH_WRITE(
            &mirror->rows.items[ORR_SLOT_OF(events[ORR_MIN(at + 16, end - 1)].entity)]);
        ORR_PREFETCH_WRITE(
            mirror->rows.items[ORR_SLOT_OF(events[ORR_MIN(at + 8, end - 1)].entity)].cells);
        orr_mirror_row *row = &mirror->rows.items[ORR_SLOT_OF(events[at].entity)];
        ORR_ASSERT(row->entity == events[at].entity);
        set_fields(mirror, row, *link_to(row, index), events[at].after);
    }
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

orr_status orr_mirror_apply(orr_mirror *mirror, orr_db *db, const orr_change_events *events)
{
    if (events->resynchronise) {
        doubt_everything(mirror);
    }
    for (size_t at = 0; at < events->count;) {
        set_run run = sets_at(mirror, events, at);
        ORR_TRY(run.count > 0 ? orr_run_tasks(db, (run.count + SETS_PER_TASK - 1) / SETS_PER_TASK,
                                              set_some, &run)
                              : apply_one(mirror, &events->events[at]));
        at += ORR_MAX(run.count, (size_t)1);
    }
    for (size_t slot = 0; events->resynchronise && slot < mirror->rows.count; slot++) {
        if (mirror->rows.items[slot].is_stale) {
            clear_row(mirror, &mirror->rows.items[slot]);
        }
    }
    mirror->tick = ORR_MAX(mirror->tick, events->tick);
    return ORR_OK;
}
