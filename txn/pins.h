/* The references that keep a transaction's lists in memory while its caller reads them. */
#ifndef ORR_TXN_PINS_H
#define ORR_TXN_PINS_H

#include "base/map.h"
#include "base/vec.h"
#include "storage/rows/list.h"

/* A committed list, as the transaction last saw it. */
typedef struct orr_seen_list {
    orr_entity entity;
    orr_component component;
    bool is_edited; /* It is in-place, and the commit must find it unchanged. */
    orr_list list;
} orr_seen_list;

typedef struct orr_batch_pin {
    const void *batch;
    const void *items;
} orr_batch_pin;

/* Zeroed, it has none. */
typedef struct orr_pins {
    ORR_VEC(orr_seen_list) seen;
    orr_map positions; /* In `seen`, by orr_aspect_code(). */
    bool has_edited;
    ORR_VEC(orr_batch_pin) batches;

} orr_pins;

static inline bool orr_pins_are_unused(const orr_pins *pins)
{
    return pins->seen.capacity + pins->batches.capacity == 0;
}

/* Takes a reference to a list that is given out, in place of the one that was given before. */
orr_status orr_pin_gotten(orr_heap *heap, orr_pins *pins, orr_seen_list seen);

/* The same before an edit, but one that was given out stays: the edit rests on that. `*seen` lasts
 * until the next call. */
orr_status orr_pin_for_edit(orr_heap *heap, orr_pins *pins, orr_seen_list now,
                            orr_seen_list **seen);

orr_status orr_pin_for_batch(orr_heap *heap, orr_pins *pins, const void *batch, orr_list list);
void orr_unpin_batch(orr_pins *pins, const void *batch);

/* Gives up all, and its memory. */
void orr_pins_free(orr_pins *pins);

#endif
