#include "txn/pins.h"

#include "storage/rows/slots.h"

orr_status orr_pin_for_edit(orr_heap *heap, orr_pins *pins, orr_seen_list now, orr_seen_list **seen)
{
    ORR_TRY(ORR_VEC_RESERVE(heap, &pins->seen, 1));
    ORR_TRY(orr_map_reserve(heap, &pins->positions, 1));
    uint64_t *number = orr_map_put(&pins->positions, orr_aspect_code(now.entity, now.component));
    if (*number == 0) {
        orr_block_retain(now.list.items);
        ORR_VEC_PUSH(&pins->seen, now);
        *number = pins->seen.count;
    }
    *seen = &pins->seen.items[*number - 1];
    return ORR_OK;
}

orr_status orr_pin_gotten(orr_heap *heap, orr_pins *pins, orr_seen_list seen)
{
    orr_seen_list *kept;
    ORR_TRY(orr_pin_for_edit(heap, pins, seen, &kept));
    orr_block_retain(seen.list.items);
    orr_block_release(kept->list.items);
    kept->list = seen.list;
    return ORR_OK;
}

orr_status orr_pin_for_batch(orr_heap *heap, orr_pins *pins, const void *batch, orr_list list)
{
    ORR_TRY(ORR_VEC_APPEND(heap, &pins->batches, (orr_batch_pin){batch, list.items}));
    orr_block_retain(list.items);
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
    for (size_t at = 0; at < pins->seen.count; at++) {
        orr_block_release(pins->seen.items[at].list.items);
    }
    for (size_t at = 0; at < pins->batches.count; at++) {
        orr_block_release(pins->batches.items[at].items);
    }
    ORR_VEC_FREE(&pins->seen);
    orr_map_free(&pins->positions);
    ORR_VEC_FREE(&pins->batches);
    pins->has_edited = false;
}
