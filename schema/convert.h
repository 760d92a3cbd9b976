/* Turning the values of one revision of a component into those of a later one. */
#ifndef ORR_SCHEMA_CONVERT_H
#define ORR_SCHEMA_CONVERT_H

#include "schema/record.h"
#include "schema/value.h"

/* What becomes of a field's contents. */
typedef enum orr_fit {
    ORR_FIT_SAME,
    ORR_FIT_WIDER,    /* Every old value has an exact new one. */
    ORR_FIT_NARROWER, /* Numbers are clamped and rounded, and text and arrays cut short. */
    ORR_FIT_UNRELATED /* The field takes its default. */
} orr_fit;

typedef struct orr_field_source {
    const orr_field *field; /* In the old record, or NULL for a new field. */
    orr_fit fit;
} orr_field_source;

/* It borrows both records. */
typedef struct orr_converter {
    const orr_record *from;
    const orr_record *to;
    orr_migrate_fn *callback; /* May be NULL. */
    void *context;
    /* What becomes of the items, fields aside. A value that is no list counts as one item. */
    orr_fit fit;
    orr_field_source sources[]; /* One for each field of the layout of `to`. */
} orr_converter;

/* Free it with orr_free(). */
orr_status orr_converter_make(orr_heap *heap, const orr_record *from, const orr_record *to,
                              orr_migrate_fn *callback, void *context, orr_converter **converter);

/* Whether a field of the old record is the source of a new one. */
bool orr_converter_keeps(const orr_converter *converter, const orr_field *old);

/* Converts an array of values, of which neither is a list, into canonical, admitted ones. `to` is
 * aligned for the callback, and neither array is NULL, even for a tag. Statuses: ORR_INVALID,
 * naming the entity, or the callback's own. */
orr_status orr_convert(const orr_converter *converter, const orr_entity *entities, const void *from,
                       void *to, size_t count);

/* For any two records: how many items one value has afterwards. If `to` is no list, 1. */
size_t orr_converted_count(const orr_converter *converter, const void *from);

/* Makes those, as orr_convert() does. */
orr_status orr_convert_items(const orr_converter *converter, orr_entity entity, const void *from,
                             void *items);

#endif
