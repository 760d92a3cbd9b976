/* The mirror: every entity's sent values as a client would have them, and when each last changed.
 *
 * It is made from a subscriber's events alone, so packets need no lock. Its time is the *round*:
 * the number of the update that makes packets, from 1. Between changes any thread may read it. */
#ifndef ORR_NET_MIRROR_H
#define ORR_NET_MIRROR_H

#include "base/float4.h"
#include "net/layout.h"
#include "net/news.h"

#include <math.h>

/* A stepped number is sent as such only if it is fewer than this many steps from zero. */
#define ORR_MOST_STEPS 0x1p29
enum { ORR_FAR = 1 << 30 };

/* Rounds are cut into spans of one length. A field adds up how many steps its numbers have moved in
 * the span of its last change, and in the one before. Neither goes above ORR_FAR. */
typedef struct orr_field_age {
    uint64_t changed;
    uint32_t travel;
    uint32_t earlier_travel;
} orr_field_age;

/* One component of one entity. It stays after a removal, to say when that was. Its *body* is apart,
 * since a change needs no more than that: an age for each field, or for a list one, and the value.
 */
typedef struct orr_cell {
    struct orr_cell *next; /* The entity's, by index. */
    uint64_t turned;       /* When it was last added or removed. */
    uint32_t body;         /* Its number in its column. */
    uint16_t index;
    bool is_present;
} orr_cell;

/* Zeroed, it has no entity. */
typedef struct orr_mirror_row {
    orr_entity entity;
    orr_cell *cells;
    bool is_stale; /* In a resynchronisation, it has not been heard of yet. */
} orr_mirror_row;

enum { ORR_PAGE_SLOTS = 64 };

/* The bodies of one component. Their numbers are kept by slot, in pages, so that a rare component
 * takes little memory. No page and no body has the number 0. */
typedef struct orr_mirror_column {
    orr_bytes bodies;
    orr_vec32 pages;
    orr_vec32 numbers;
    size_t body_size;
    size_t value_offset;
    uint32_t free; /* A body, which starts with the number of the next. */
} orr_mirror_column;

typedef struct orr_mirror {
    /* Fixed. */
    orr_heap *heap;
    const orr_layout *layout;
    uint32_t span;
    orr_mirror_column *columns; /* By index. */

    uint64_t round;        /* That changes are stamped with, and that packets are made for. */
    uint64_t span_start;   /* The first round of its span. */
    uint64_t tick;         /* Of the fence that it shows. */
    uint64_t destroyed;    /* The last round in which any entity was. */
    bool has_taken_events; /* In this round. */
    bool owes_records;     /* Some slots were stamped, and their records left for later. */
    ORR_VEC(orr_mirror_row) rows; /* By slot. */
    orr_news news;
    ORR_VEC(orr_cell *) slabs;
    orr_cell *free_cells;
} orr_mirror;

/* `mirror` is zeroed, and is then freed whatever the status. It is in round 1. */
orr_status orr_mirror_init(orr_mirror *mirror, orr_heap *heap, const orr_layout *layout,
                           uint32_t span);
void orr_mirror_free(orr_mirror *mirror);

/* Gives it a row for a slot. */
orr_status orr_mirror_reach(orr_mirror *mirror, size_t slot);

/* Puts a zeroed cell at a link of a row's list. Other bodies of its column may move. */
orr_status orr_mirror_add_cell(orr_mirror *mirror, size_t slot, orr_cell **link, uint32_t index);

/* Empties a cell's list, if it is one. */
void orr_cell_free_items(const orr_mirror *mirror, orr_cell *cell);

/* Ends its entity, if it has one. */
void orr_mirror_clear_row(orr_mirror *mirror, orr_mirror_row *row);

/* Before the cells of up to ORR_FETCHED_ROWS slots are read: takes each step along their lists for
 * all of them at once. */
enum { ORR_FETCHED_ROWS = 64 };
void orr_mirror_fetch(const orr_mirror *mirror, const uint32_t *slots, size_t count);

void orr_mirror_next_round(orr_mirror *mirror);

static inline const orr_sent_component *orr_sent_at(const orr_mirror *mirror, uint32_t index)
{
    return &mirror->layout->components.items[index];
}

/* NULL unless the entity is there. */
static inline orr_mirror_row *orr_mirror_find(const orr_mirror *mirror, orr_entity entity)
{
    const uint32_t slot = ORR_SLOT_OF(entity);
    return slot < mirror->rows.count && mirror->rows.items[slot].entity == entity
               ? &mirror->rows.items[slot]
               : NULL;
}

/* Whether the travels cover every change after a round. */
static inline bool orr_mirror_is_recent(const orr_mirror *mirror, uint64_t round)
{
    return round + 1 + mirror->span >= mirror->span_start;
}

/* Where the number of a slot's body is. The slot has had a cell in this column. */
ORR_INLINE uint32_t *orr_body_number(const orr_mirror_column *column, size_t slot)
{
    return &column->numbers
                .items[(size_t)column->pages.items[slot / ORR_PAGE_SLOTS] * ORR_PAGE_SLOTS +
                       slot % ORR_PAGE_SLOTS];
}

/* A body, which starts with its ages. */
ORR_INLINE orr_field_age *orr_body_at(const orr_mirror_column *column, uint32_t number)
{
    return (orr_field_age *)(column->bodies.items + number * column->body_size);
}

/* In the component's own layout, with only its sent fields set. A list's is an orr_bytes. */
ORR_INLINE uint8_t *orr_body_value(const orr_mirror_column *column, const orr_field_age *ages)
{
    return (uint8_t *)ages + column->value_offset;
}

static inline orr_field_age *orr_cell_ages(const orr_mirror *mirror, const orr_cell *cell)
{
    return orr_body_at(&mirror->columns[cell->index], cell->body);
}

static inline uint8_t *orr_cell_value(const orr_mirror *mirror, const orr_cell *cell)
{
    return orr_body_value(&mirror->columns[cell->index], orr_cell_ages(mirror, cell));
}

/* Of its value, or of its list's items. */
static inline size_t orr_cell_bytes(const orr_mirror *mirror, const orr_cell *cell)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    return component->list != 0 ? ((const orr_bytes *)orr_cell_value(mirror, cell))->count
                                : component->size;
}

/* NULL if the entity is not there, or never had the component. */
static inline const orr_cell *orr_mirror_cell(const orr_mirror *mirror, orr_entity entity,
                                              uint32_t index)
{
    const orr_mirror_row *row = orr_mirror_find(mirror, entity);
    const orr_cell *cell = row != NULL ? row->cells : NULL;
    while (cell != NULL && cell->index != index) {
        cell = cell->next;
    }
    return cell;
}

/* One of a stepped field's numbers, in steps. */
ORR_INLINE double orr_steps_at(const orr_sent_field *field, const uint8_t *scalars, size_t at)
{
    return field->per_step * (field->scalar == ORR_F32 ? ((const float *)scalars)[at]
                                                       : ((const double *)scalars)[at]);
}

/* Most stepped fields are up to four floats that are not many steps from zero, and take one vector.
 */
static inline bool orr_is_few(const orr_sent_field *field)
{
    return field->is_stepped && field->scalar == ORR_F32 && field->scalar_count <= 4;
}

/* Whether every lane is nearer to zero than `limit`. */
ORR_INLINE bool orr_all_within(orr_float4 numbers, float limit)
{
    const orr_int4 holds = (orr_float4)((orr_int4)numbers & INT32_MAX) < orr_splat4(limit);
#if defined(__SSE2__)
    return _mm_movemask_ps((orr_float4)holds) == 15;
#else
    return (holds[0] & holds[1] & holds[2] & holds[3]) != 0;
#endif
}

/* Gives such a field of `count` floats in steps, with zeros after it, or false for too many. */
ORR_INLINE bool orr_few_steps(const uint8_t *scalars, uint32_t count, float per_step,
                              orr_float4 *steps)
{
    const float *at = (const float *)scalars;
    *steps =
        (orr_float4){at[0], count > 1 ? at[1] : 0, count > 2 ? at[2] : 0, count > 3 ? at[3] : 0} *
        per_step;
    return orr_all_within(*steps, 0x1p22f);
}

#endif
