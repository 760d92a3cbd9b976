/* The mirror: every entity's sent values as a client would have them, and when each last changed.
 *
 * It is made from a subscriber's events alone, so packets need no lock. Its time is the *round*:
 * the number of the update that makes packets, from 1. Between changes any thread may read it. */
#ifndef ORR_NET_MIRROR_H
#define ORR_NET_MIRROR_H

#include "base/float4.h"
#include "net/layout.h"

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

/* One component of one entity. It stays after a removal, to say when that was. An age for each
 * field follows it, or for a list one, and then the value: see orr_cell_value(). */
typedef struct orr_cell {
    struct orr_cell *next; /* The entity's, by index. */
    uint64_t turned;       /* When it was last added or removed. */
    uint32_t index;
    bool is_present;
    orr_field_age ages[];
} orr_cell;

enum { ORR_MARKED_ROUNDS = 128 };

/* One cache line. Zeroed, it has no entity. */
typedef struct orr_mirror_row {
    orr_entity entity;
    orr_cell *cells;
    uint64_t changed; /* When anything did that goes to all. */
    /* What changed in that round, as a record less its gap, for every client that needs just that.
     * With no bits, each client makes its own. */
    uint8_t shared[35]; /* With a writer's slack. */
    uint8_t shared_bits;
    uint16_t shared_index; /* Of its last part. */
    atomic_bool is_seen;   /* Some client has had a use for `shared`. */
    bool is_stale;         /* In a resynchronisation, it has not been heard of yet. */
} orr_mirror_row;

/* The cells of one component. */
typedef struct orr_cell_pool {
    ORR_VEC(uint8_t *) slabs;
    orr_cell *free;
    size_t cell_size;
    size_t value_offset;
} orr_cell_pool;

typedef struct orr_mirror {
    /* Fixed. */
    orr_heap *heap;
    const orr_layout *layout;
    uint32_t span;
    orr_cell_pool *pools; /* By index. */

    uint64_t round;      /* That changes are stamped with, and that packets are made for. */
    uint64_t span_start; /* The first round of its span. */
    uint64_t tick;       /* Of the fence that it shows. */
    uint64_t destroyed;  /* The last round in which any entity was. */
    /* These two are by slot. A mark is the low byte of a row's `changed`, or of some other round if
     * both are at least ORR_MARKED_ROUNDS ago. */
    ORR_VEC(orr_mirror_row) rows;
    orr_bytes marks;
} orr_mirror;

/* `mirror` is zeroed, and is then freed whatever the status. It is in round 1. */
orr_status orr_mirror_init(orr_mirror *mirror, orr_heap *heap, const orr_layout *layout,
                           uint32_t span);
void orr_mirror_free(orr_mirror *mirror);

/* Gives it a row for a slot. */
orr_status orr_mirror_reach(orr_mirror *mirror, size_t slot);

/* Puts a zeroed cell at a link of a row's list. */
orr_status orr_mirror_add_cell(orr_mirror *mirror, orr_cell **link, uint32_t index);

/* Empties a cell's list, if it is one. */
void orr_cell_free_items(const orr_mirror *mirror, orr_cell *cell);

/* Ends its entity, if it has one. */
void orr_mirror_clear_row(orr_mirror *mirror, orr_mirror_row *row);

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

/* In the component's own layout, with only its sent fields set. A list's is an orr_bytes. */
static inline uint8_t *orr_cell_value(const orr_mirror *mirror, const orr_cell *cell)
{
    return (uint8_t *)cell + mirror->pools[cell->index].value_offset;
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

/* Most stepped fields are up to four floats that are not many steps from zero. Those take one
 * vector. This gives such a field in steps, with zeros after it, or else false. */
ORR_INLINE bool orr_few_steps(const orr_sent_field *field, const uint8_t *scalars,
                              orr_float4 *steps)
{
    const float *at = (const float *)scalars;
    const uint32_t count = field->scalar_count;
    if (field->scalar != ORR_F32 || count > 4) {
        return false;
    }
    *steps =
        (orr_float4){at[0], count > 1 ? at[1] : 0, count > 2 ? at[2] : 0, count > 3 ? at[3] : 0} *
        (float)field->per_step;
    const orr_int4 fits = (*steps < orr_splat4(0x1p22f)) & (*steps > orr_splat4(-0x1p22f));
    uint64_t halves[2];
    memcpy(halves, &fits, sizeof halves);
    return (halves[0] & halves[1]) == UINT64_MAX;
}

#endif
