/* A diff: a list of events with the values that they point to, shared by counted references.
 *
 * It is filled by one thread, and then only read. It owns nothing of the world, so it outlives a
 * migration. */
#ifndef ORR_ENGINE_EVENTS_DIFF_H
#define ORR_ENGINE_EVENTS_DIFF_H

#include "base/bytes.h"
#include "schema/schema.h"
#include "schema/value.h"

#include <orrery/events.h>

typedef ORR_VEC(orr_change_event) orr_change_event_list;

/* Where a diff that has ended waits to be used again. Zeroed, it is empty. */
typedef _Atomic(struct orr_diff *) orr_spare_diff;

typedef struct orr_diff {
    orr_change_event_list events;
    orr_bytes values;
    struct orr_diff *source; /* If not NULL, it has a reference to this, whose values it names. */
    orr_spare_diff *home;
    atomic_size_t references;
    uint64_t tick; /* Of its fence. */
} orr_diff;

/* An empty one, with one reference. `home` must outlive it. NULL if there is no memory. */
orr_diff *orr_diff_make(orr_heap *heap, orr_spare_diff *home);

orr_diff *orr_diff_retain(orr_diff *diff);

/* NULL is harmless. */
void orr_diff_release(orr_diff *diff);

void orr_spare_diff_free(orr_spare_diff *home);

/* The memory that a reference keeps in use. */
size_t orr_diff_bytes(const orr_diff *diff);

/* The bytes that a value takes among others. A list's items follow it. */
static inline size_t orr_diff_value_size(const orr_record *record, const void *value)
{
    const size_t items = record->item != NULL ? orr_list_at(value).count * record->item->size : 0;
    return ORR_ROUND_UP(record->size + items, sizeof(uint64_t));
}

/* Copies a value to where it has that many bytes. */
void orr_diff_copy_value(const orr_record *record, uint8_t *to, const void *value);

/* After such a copy has moved: points a list at its items again. */
void orr_diff_mend_value(const orr_record *record, uint8_t *value);

/* By the bytes, and for lists those of the items. */
bool orr_values_are_equal(const orr_record *record, const void *a, const void *b);

/* Copies in the values that its events point to, and leaves room for `extra` more bytes. */
orr_status orr_diff_seal(orr_heap *heap, orr_diff *diff, const orr_schema *schema, size_t extra);

#endif
