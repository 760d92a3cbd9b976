/* The rules for a component's field indexes. */
#ifndef ORR_SCHEMA_KEYS_H
#define ORR_SCHEMA_KEYS_H

#include "schema/record.h"

/* Refuses an index of this kind in this storage mode. The message leaves out the names. */
orr_status orr_index_check_kind(uint32_t kind, uint32_t storage);

/* Likewise for a field that cannot be part of an index. */
orr_status orr_index_check_field(const orr_field *field);

/* Gives a record that has its fields the `keys` of those and of `desc`, in one block. */
orr_status orr_keys_make(orr_heap *heap, const orr_component_desc *desc, orr_record *record);

/* The index of exactly this name, or NULL. */
const orr_key_spec *orr_record_key(const orr_record *record, const char *name);

/* For a reader of stored records: the most indexes that one can describe. */
typedef struct orr_index_room {
    orr_index_desc descs[ORR_MAX_INDEXES];
    const char *fields[ORR_MAX_INDEXES][ORR_MAX_INDEX_FIELDS];
} orr_index_room;

#endif
