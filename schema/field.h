/* The rules for one field, for record.c. */
#ifndef ORR_SCHEMA_FIELD_H
#define ORR_SCHEMA_FIELD_H

#include "schema/record.h"

/* Validates the caller's description `theirs` of a field of `owner`, and places the field at the
 * first aligned offset from `end`. Its `default_value` is still the caller's, and may be NULL. */
orr_status orr_field_read(const orr_component_desc *owner, const void *theirs, uint32_t end,
                          orr_field *field);

/* Whether the default is given as text. */
static inline bool orr_field_is_text(const orr_field *field)
{
    return field->type == ORR_STRING && field->count == 1;
}

#endif
