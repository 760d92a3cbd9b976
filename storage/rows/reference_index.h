/* The index of a field that has an on_destroy rule: from each entity to those that refer to it.
 *
 * It is read as a field index on that field is, and has disabled rows too. But a row has one entry
 * for each entity that its field names, in any element or item, and none for ORR_NONE. Its side
 * column has the field as it was indexed, or for a list, a reference to that list. */
#ifndef ORR_STORAGE_ROWS_REFERENCE_INDEX_H
#define ORR_STORAGE_ROWS_REFERENCE_INDEX_H

#include "storage/rows/field_index.h"
#include "storage/rows/world.h"

orr_status orr_reference_index_add(orr_world *world, orr_component_data *component,
                                   const orr_field *field);

/* That of the record's rule number `rule`. */
static inline orr_field_index *orr_reference_index_of(const orr_component_data *component,
                                                      uint32_t rule)
{
    return (orr_field_index *)component->indexes.items[component->record->index_count + rule];
}

/* The least entry that could name `target`, or if `is_last` the greatest. */
void orr_reference_bound(orr_entity target, bool is_last, uint8_t entry[2 * sizeof(orr_entity)]);

/* Whether a row's references may differ from its entries. */
bool orr_reference_index_is_stale(const orr_field_index *index, uint32_t location);

/* Whether those that differ name an entity that is not alive. */
bool orr_reference_index_gains_dead(const orr_field_index *index, uint32_t location);

/* Follows one row to its value. A failure changes nothing. */
orr_status orr_reference_index_follow(orr_field_index *index, uint32_t location);

/* Whether a value's fields with rules name an entity that is not alive. */
bool orr_value_dangles(const orr_world *world, const orr_record *record, const void *value);

/* Clears those, in a row's own value. It tells no index. A failure changes nothing. */
orr_status orr_value_clear_dead(const orr_world *world, const orr_record *record, void *value);

#endif
