#include "net/mirror.h"

/* A component's slabs double in size, up to what one huge page holds. */
enum { FIRST_SLAB_BYTES = 8 << 10, MOST_DOUBLINGS = 8, SLAB_HEAD_BYTES = ORR_CACHE_LINE };

orr_status orr_mirror_reach(orr_mirror *mirror, size_t slot)
{
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &mirror->marks, slot + 1));
    return ORR_VEC_EXTEND(mirror->heap, &mirror->rows, slot + 1);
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
        const orr_sent_component *component = orr_sent_at(mirror, index);
        const size_t size = component->list != 0 ? sizeof(orr_bytes) : component->size;
        const size_t ages = component->list != 0 ? 1 : component->fields.count;
        orr_cell_pool *pool = &mirror->pools[index];
        pool->value_offset = sizeof(orr_cell) + ages * sizeof(orr_field_age);
        pool->cell_size = pool->value_offset + ORR_ROUND_UP(size, sizeof(uint64_t));
    }
    /* Slot 0 is no entity's, and a client's empty places name it. */
    ORR_TRY(orr_mirror_reach(mirror, 0));
    mirror->marks.items[0] = ORR_MARKED_ROUNDS;
    return ORR_OK;
}

/* Each round renews a share of the old marks, so that none comes round to look new. */
static void renew_marks(const orr_mirror *mirror)
{
    enum { SHARES = ORR_MARKED_ROUNDS / 2, BLOCK = 1024 };
    const uint8_t now = (uint8_t)mirror->round;
    for (size_t first = mirror->round % SHARES * BLOCK; first < mirror->marks.count;
         first += (size_t)SHARES * BLOCK) {
        uint8_t *marks = mirror->marks.items + first;
        const size_t count = ORR_MIN(mirror->marks.count - first, (size_t)BLOCK);
        for (size_t at = 0; at < count; at++) {
            marks[at] = (uint8_t)(now - ORR_MIN((uint8_t)(now - marks[at]), ORR_MARKED_ROUNDS));
        }
    }
}

void orr_mirror_next_round(orr_mirror *mirror)
{
    renew_marks(mirror);
    if (++mirror->round == mirror->span_start + mirror->span) {
        mirror->span_start = mirror->round;
    }
}

static orr_status add_slab(orr_heap *heap, orr_cell_pool *pool)
{
    const size_t bytes =
        ((size_t)FIRST_SLAB_BYTES << ORR_MIN(pool->slabs.count, (size_t)MOST_DOUBLINGS)) -
        SLAB_HEAD_BYTES;
    const size_t count = ORR_MAX(bytes / pool->cell_size, (size_t)1);
    ORR_TRY(ORR_VEC_RESERVE(heap, &pool->slabs, 1));
    uint8_t *slab = orr_alloc(heap, ORR_MAX(bytes, pool->cell_size));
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

orr_status orr_mirror_add_cell(orr_mirror *mirror, orr_cell **link, uint32_t index)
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
        cell->next = mirror->pools[cell->index].free;
        mirror->pools[cell->index].free = cell;
    }
    mirror->destroyed = row->entity != ORR_NONE ? mirror->round : mirror->destroyed;
    memset(row, 0, sizeof *row);
}

void orr_mirror_free(orr_mirror *mirror)
{
    for (size_t slot = 0; slot < mirror->rows.count; slot++) {
        orr_mirror_clear_row(mirror, &mirror->rows.items[slot]);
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
