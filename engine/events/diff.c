#include "engine/events/diff.h"

/* A diff keeps its memory for its next use, unless that is far more than it has just needed. */
enum { KEPT_BYTES = 64 << 10, KEPT_FACTOR = 4 };

orr_diff *orr_diff_make(orr_heap *heap, orr_spare_diff *home)
{
    orr_diff *diff = atomic_exchange(home, NULL);
    diff = diff != NULL ? diff : ORR_NEW(heap, orr_diff);
    if (diff != NULL) {
        diff->home = home;
        diff->references = 1;
    }
    return diff;
}

orr_diff *orr_diff_retain(orr_diff *diff)
{
    diff->references++;
    return diff;
}

static void free_diff(orr_diff *diff)
{
    if (diff != NULL) {
        ORR_VEC_FREE(&diff->events);
        ORR_VEC_FREE(&diff->values);
        orr_free(diff);
    }
}

void orr_diff_release(orr_diff *diff)
{
    while (diff != NULL && --diff->references == 0) {
        orr_diff *source = diff->source;
        const size_t event_bytes = diff->events.count * sizeof(orr_change_event);
        ORR_VEC_RECYCLE(&diff->events, KEPT_BYTES + KEPT_FACTOR * event_bytes);
        ORR_VEC_RECYCLE(&diff->values, KEPT_BYTES + KEPT_FACTOR * diff->values.count);
        diff->source = NULL;
        free_diff(atomic_exchange(diff->home, diff));
        diff = source;
    }
}

void orr_spare_diff_free(orr_spare_diff *home)
{
    free_diff(atomic_exchange(home, NULL));
}

size_t orr_diff_bytes(const orr_diff *diff)
{
    size_t bytes = 0;
    for (; diff != NULL; diff = diff->source) {
        bytes +=
            sizeof *diff + diff->events.capacity * sizeof(orr_change_event) + diff->values.capacity;
    }
    return bytes;
}

void orr_diff_mend_value(const orr_record *record, uint8_t *value)
{
    orr_list *list = (orr_list *)value;
    if (record->item != NULL && list->count > 0) {
        list->items = list + 1;
    }
}

void orr_diff_copy_value(const orr_record *record, uint8_t *to, const void *value)
{
    orr_copy_value(to, value, record->size);
    if (record->item != NULL) {
        const orr_list list = orr_list_at(value);
        orr_copy_value(to + sizeof list, list.items, (size_t)list.count * record->item->size);
        orr_diff_mend_value(record, to);
    }
}

bool orr_values_are_equal(const orr_record *record, const void *a, const void *b)
{
    const orr_items first = orr_items_of(record, a);
    const orr_items second = orr_items_of(record, b);
    const size_t bytes = first.count * orr_record_layout(record)->size;
    return first.count == second.count && (bytes == 0 || first.bytes == second.bytes ||
                                           !orr_value_differs(first.bytes, second.bytes, bytes));
}

static size_t size_if_any(const orr_record *record, const void *value)
{
    return value != NULL ? orr_diff_value_size(record, value) : 0;
}

static const void *take_value(orr_diff *diff, const orr_record *record, const void *value)
{
    if (value == NULL) {
        return NULL;
    }
    uint8_t *copy = diff->values.items + diff->values.count;
    orr_diff_copy_value(record, copy, value);
    diff->values.count += orr_diff_value_size(record, value);
    return copy;
}

orr_status orr_diff_seal(orr_heap *heap, orr_diff *diff, const orr_schema *schema, size_t extra)
{
    size_t bytes = extra;
    for (size_t at = 0; at < diff->events.count; at++) {
        const orr_change_event *event = &diff->events.items[at];
        const orr_record *record = schema->components[event->component];
        bytes += size_if_any(record, event->before) + size_if_any(record, event->after);
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, &diff->values, bytes));
    for (size_t at = 0; at < diff->events.count; at++) {
        orr_change_event *event = &diff->events.items[at];
        const orr_record *record = schema->components[event->component];
        event->before = take_value(diff, record, event->before);
        event->after = take_value(diff, record, event->after);
    }
    return ORR_OK;
}
