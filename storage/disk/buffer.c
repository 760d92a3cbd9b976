#include "storage/disk/buffer.h"

void orr_buffers_push(orr_buffers *list, orr_buffer *buffer)
{
    buffer->next = NULL;
    orr_buffers_join(list, &(orr_buffers){buffer, buffer});
}

orr_buffer *orr_buffers_pop(orr_buffers *list)
{
    orr_buffer *buffer = list->first;
    if (buffer != NULL) {
        *list = buffer->next != NULL ? (orr_buffers){buffer->next, list->last} : (orr_buffers){0};
    }
    return buffer;
}

void orr_buffers_join(orr_buffers *list, orr_buffers *other)
{
    if (other->first != NULL) {
        *(list->last != NULL ? &list->last->next : &list->first) = other->first;
        list->last = other->last;
        *other = (orr_buffers){0};
    }
}

void orr_buffers_free(orr_buffers *list)
{
    while (list->first != NULL) {
        orr_free(orr_buffers_pop(list));
    }
}

orr_buffer *orr_spares_take(orr_spares *spares, orr_heap *heap, size_t size)
{
    const size_t units = (size + ORR_BUFFER_UNIT - 1) / ORR_BUFFER_UNIT;
    orr_buffer *buffer = orr_buffers_pop(&spares->by_units[units]);
    if (buffer != NULL) {
        spares->bytes -= orr_buffer_footprint(buffer);
    } else if ((buffer = orr_alloc(heap, sizeof *buffer + units * ORR_BUFFER_UNIT)) == NULL) {
        return NULL;
    }
    *buffer = (orr_buffer){.size = size, .units = units};
    return buffer;
}

void orr_spares_keep(orr_spares *spares, orr_buffers *buffers)
{
    for (orr_buffer *buffer; (buffer = orr_buffers_pop(buffers)) != NULL;) {
        spares->bytes += orr_buffer_footprint(buffer);
        orr_buffers_push(&spares->by_units[buffer->units], buffer);
    }
}

void orr_spares_join(orr_spares *spares, orr_spares *other)
{
    for (size_t units = 0; units < ORR_BUFFER_SIZES; units++) {
        orr_buffers_join(&spares->by_units[units], &other->by_units[units]);
    }
    spares->bytes += other->bytes;
    other->bytes = 0;
}

void orr_spares_trim(orr_spares *spares, size_t bytes)
{
    for (size_t units = 0; units < ORR_BUFFER_SIZES && spares->bytes > bytes; units++) {
        orr_buffers *list = &spares->by_units[units];
        while (spares->bytes > bytes && list->first != NULL) {
            spares->bytes -= orr_buffer_footprint(list->first);
            orr_free(orr_buffers_pop(list));
        }
    }
}
