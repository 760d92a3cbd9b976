#include "txn/pins.h"

#include "storage/rows/slots.h"

static const void *items_in(uint64_t value)
{
    return (const void *)(uintptr_t)value;
}

orr_status orr_pin_gotten(orr_heap *heap, orr_pins *pins, orr_entity entity,
                          orr_component component, orr_list list)
{
    if (list.items != NULL) {
        ORR_TRY(orr_map_reserve(heap, &pins->gotten, 1));
        uint64_t *pin = orr_map_put(&pins->gotten, orr_aspect_code(entity, component));
        orr_block_retain(list.items);
        orr_block_release(items_in(*pin));
        *pin = (uintptr_t)list.items;
    }
    return ORR_OK;
}

orr_status orr_pin_for_batch(orr_heap *heap, orr_pins *pins, const void *batch, orr_list list)
{
    ORR_TRY(ORR_VEC_APPEND(heap, &pins->batches, (orr_batch_pin){batch, list.items}));
    orr_block_retain(list.items);
    return ORR_OK;
}

orr_status orr_pin_edited(orr_heap *heap, orr_pins *pins, orr_edited_list edited)
{
    ORR_TRY(ORR_VEC_APPEND(heap, &pins->edited, edited));
    orr_block_retain(edited.list.items);
    return ORR_OK;
}

void orr_unpin_batch(orr_pins *pins, const void *batch)
{
    size_t kept = 0;
    for (size_t at = 0; at < pins->batches.count; at++) {
        const orr_batch_pin pin = pins->batches.items[at];
        if (pin.batch == batch) {
            orr_block_release(pin.items);
        } else {
            pins->batches.items[kept++] = pin;
        }
    }
    pins->batches.count = kept;
}

void orr_pins_free(orr_pins *pins)
{
    for (size_t at = 0; at < pins->gotten.capacity; at++) {
        orr_block_release(pins->gotten.slots[at].key != 0 ? items_in(pins->gotten.slots[at].value)
                                                          : NULL);
    }
    for (size_t at = 0; at < pins->batches.count; at++) {
        orr_block_release(pins->batches.items[at].items);
    }
    for (size_t at = 0; at < pins->edited.count; at++) {
        orr_block_release(pins->edited.items[at].list.items);
    }
    orr_map_free(&pins->gotten);
    ORR_VEC_FREE(&pins->batches);
    ORR_VEC_FREE(&pins->edited);
}
