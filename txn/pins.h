/* The references that keep a transaction's lists in memory while its caller reads them. */
#ifndef ORR_TXN_PINS_H
#define ORR_TXN_PINS_H

#include "base/map.h"
#include "base/vec.h"
#include "storage/rows/list.h"

/* A list that the transaction has edited, as it was in place. */
typedef struct orr_edited_list {
    orr_entity entity;
    orr_component component;
    orr_list list;
} orr_edited_list;

typedef struct orr_batch_pin {
    const void *batch;
    const void *items;
} orr_batch_pin;

/* Zeroed, it has none. */
typedef struct orr_pins {
    orr_map gotten; /* From a slot and a component to the items that were last given for it. */
    ORR_VEC(orr_batch_pin) batches;
    ORR_VEC(orr_edited_list) edited;
} orr_pins;

static inline bool orr_pins_are_unused(const orr_pins *pins)
{
    return pins->gotten.capacity + pins->batches.capacity + pins->edited.capacity == 0;
}

/* Each of these three takes a reference. The first gives up the one that it replaces. */
orr_status orr_pin_gotten(orr_heap *heap, orr_pins *pins, orr_entity entity,
                          orr_component component, orr_list list);
orr_status orr_pin_for_batch(orr_heap *heap, orr_pins *pins, const void *batch, orr_list list);
orr_status orr_pin_edited(orr_heap *heap, orr_pins *pins, orr_edited_list edited);

void orr_unpin_batch(orr_pins *pins, const void *batch);

/* Gives up all, and its memory. */
void orr_pins_free(orr_pins *pins);

#endif
