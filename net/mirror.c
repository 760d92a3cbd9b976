#include "net/mirror.h"

/* The slabs of cells double in size, up to what one huge page holds. */
enum { FIRST_SLAB_BYTES = 8 << 10, MOST_DOUBLINGS = 8, SLAB_HEAD_BYTES = ORR_CACHE_LINE };

orr_status orr_mirror_reach(orr_mirror *mirror, size_t slot)
{
    ORR_TRY(orr_news_reach(mirror->heap, &mirror->news, slot, mirror->round));
    return ORR_VEC_EXTEND(mirror->heap, &mirror->rows, slot + 1);
}

orr_status orr_mirror_init(orr_mirror *mirror, orr_heap *heap, const orr_layout *layout,
                           uint32_t span)
{
    *mirror = (orr_mirror){heap, layout, span, .round = 1, .span_start = 1};
    mirror->columns = ORR_NEW_ARRAY(heap, orr_mirror_column, layout->components.count);
    if (mirror->columns == NULL) {
        return ORR_NO_MEMORY;
    }
    for (uint32_t index = 0; index < layout->components.count; index++) {
        const orr_sent_component *component = orr_sent_at(mirror, index);
        const size_t size = component->list != 0 ? sizeof(orr_bytes) : component->size;
        const size_t ages = component->list != 0 ? 1 : component->fields.count;
        orr_mirror_column *column = &mirror->columns[index];
        column->value_offset = ages * sizeof(orr_field_age);
        column->body_size =
            column->value_offset + ORR_ROUND_UP(ORR_MAX(size, (size_t)1), sizeof(uint64_t));
    }
    /* Slot 0 is no entity's, and a client's empty places name it. */
    return orr_mirror_reach(mirror, 0);
}

void orr_mirror_fetch(const orr_mirror *mirror, const uint32_t *slots, size_t count)
{
    enum { MOST_STEPS = 4 };
    const orr_cell *cells[ORR_FETCHED_ROWS];
    for (size_t at = 0; at < count; at++) {
        cells[at] = mirror->rows.items[slots[at]].cells;
    }
    for (size_t step = 0; step < MOST_STEPS; step++) {
        for (size_t at = 0; at < count; at++) {
            if (cells[at] != NULL) {
                ORR_PREFETCH(orr_cell_ages(mirror, cells[at]));
                cells[at] = cells[at]->next;
            }
        }
    }
}

void orr_mirror_next_round(orr_mirror *mirror)
{
    orr_news_end_round(&mirror->news, mirror->round);
    mirror->has_taken_events = false;
    if (++mirror->round == mirror->span_start + mirror->span) {
        mirror->span_start = mirror->round;
    }
}

static orr_status add_slab(orr_mirror *mirror)
{
    const size_t bytes =
        ((size_t)FIRST_SLAB_BYTES << ORR_MIN(mirror->slabs.count, (size_t)MOST_DOUBLINGS)) -
        SLAB_HEAD_BYTES;
    ORR_TRY(ORR_VEC_RESERVE(mirror->heap, &mirror->slabs, 1));
    orr_cell *slab = orr_alloc(mirror->heap, bytes);
    if (slab == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_VEC_PUSH(&mirror->slabs, slab);
    /* Backwards, so that entities which come in order get cells in order. */
    for (size_t at = bytes / sizeof *slab; at-- > 0;) {
        slab[at].next = mirror->free_cells;
        mirror->free_cells = &slab[at];
    }
    return ORR_OK;
}

static orr_status reach_page(orr_heap *heap, orr_mirror_column *column, size_t page)
{
    ORR_TRY(ORR_VEC_EXTEND(heap, &column->pages, page + 1));
    if (column->pages.items[page] == 0) {
        const size_t number = ORR_MAX(column->numbers.count / ORR_PAGE_SLOTS, (size_t)1);
        ORR_TRY(ORR_VEC_EXTEND(heap, &column->numbers, (number + 1) * ORR_PAGE_SLOTS));
        column->pages.items[page] = (uint32_t)number;
    }
    return ORR_OK;
}

/* A zeroed one. */
static orr_status take_body(orr_heap *heap, orr_mirror_column *column, uint32_t *number)
{
    if (column->free == 0) {
        *number = (uint32_t)ORR_MAX(column->bodies.count / column->body_size, (size_t)1);
        return ORR_VEC_EXTEND(heap, &column->bodies, ((size_t)*number + 1) * column->body_size);
    }
    *number = column->free;
    memcpy(&column->free, orr_body_at(column, *number), sizeof column->free);
    memset(orr_body_at(column, *number), 0, column->body_size);
    return ORR_OK;
}

orr_status orr_mirror_add_cell(orr_mirror *mirror, size_t slot, orr_cell **link, uint32_t index)
{
    orr_mirror_column *column = &mirror->columns[index];
    uint32_t body;
    ORR_TRY(mirror->free_cells == NULL ? add_slab(mirror) : ORR_OK);
    ORR_TRY(reach_page(mirror->heap, column, slot / ORR_PAGE_SLOTS));
    ORR_TRY(take_body(mirror->heap, column, &body));
    *orr_body_number(column, slot) = body;
    orr_cell *cell = mirror->free_cells;
    mirror->free_cells = cell->next;
    *cell = (orr_cell){*link, .body = body, .index = (uint16_t)index};
    *link = cell;
    return ORR_OK;
}

void orr_cell_free_items(const orr_mirror *mirror, orr_cell *cell)
{
    if (orr_sent_at(mirror, cell->index)->list != 0) {
        ORR_VEC_FREE((orr_bytes *)orr_cell_value(mirror, cell));
    }
}

void orr_mirror_clear_row(orr_mirror *mirror, orr_mirror_row *row)
{
    while (row->cells != NULL) {
        orr_cell *cell = row->cells;
        row->cells = cell->next;
        orr_cell_free_items(mirror, cell);
        orr_mirror_column *column = &mirror->columns[cell->index];
        memcpy(orr_cell_ages(mirror, cell), &column->free, sizeof column->free);
        column->free = cell->body;
        cell->next = mirror->free_cells;
        mirror->free_cells = cell;
    }
    ORR_POST(mirror->news.seen.items[row - mirror->rows.items], false);
    mirror->destroyed = row->entity != ORR_NONE ? mirror->round : mirror->destroyed;
    memset(row, 0, sizeof *row);
}

void orr_mirror_free(orr_mirror *mirror)
{
    for (size_t slot = 0; slot < mirror->rows.count; slot++) {
        orr_mirror_clear_row(mirror, &mirror->rows.items[slot]);
    }
    for (size_t index = 0; mirror->columns != NULL && index < mirror->layout->components.count;
         index++) {
        ORR_VEC_FREE(&mirror->columns[index].bodies);
        ORR_VEC_FREE(&mirror->columns[index].pages);
        ORR_VEC_FREE(&mirror->columns[index].numbers);
    }
    while (mirror->slabs.count > 0) {
        orr_free(mirror->slabs.items[--mirror->slabs.count]);
    }
    orr_free(mirror->columns);
    ORR_VEC_FREE(&mirror->slabs);
    ORR_VEC_FREE(&mirror->rows);
    orr_news_free(&mirror->news);
}
