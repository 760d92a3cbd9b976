/* One revision of one component: its validated layout, and what follows from it.
 *
 * A record never changes once it is made, so any thread may read it. Its fields are in the order
 * of their offsets, laid out as a C compiler would, and its defaults are canonical and admitted. */
#ifndef ORR_SCHEMA_RECORD_H
#define ORR_SCHEMA_RECORD_H

#include "base/heap.h"
#include "schema/type.h"

#include <orrery/hierarchy.h>
#include <orrery/list.h>

#include <string.h>

typedef struct orr_field {
    char name[ORR_MAX_NAME + 1];
    uint32_t type;
    uint32_t offset;
    uint32_t size;           /* Of the whole field, every element included. */
    uint32_t count;          /* At least 1. */
    uint32_t length;         /* Of one string; 0 for other types. */
    uint32_t index;          /* ORR_INDEX_*, or 0. An indexed field has a count of 1. */
    uint32_t index_position; /* If it is indexed, its place in the record's `keys`. */
    uint32_t spatial;        /* ORR_SPATIAL_*, or 0. A spatial field has a count of 1. */
    uint32_t space;
    uint32_t on_destroy; /* ORR_ON_DESTROY_*, or 0. */
    bool is_in_key;      /* Of any index. */
    double margin;
    const void *default_value;           /* Its bytes; a single string also has a NUL after them. */
    char category[ORR_MAX_NAME + 1];     /* Empty for none. */
    char renamed_from[ORR_MAX_NAME + 1]; /* Empty for none. */
} orr_field;

/* What a field index is ordered by: one field for a field's own, or those of an orr_index_desc. */
typedef struct orr_key_spec {
    const char *name;
    uint32_t kind;     /* ORR_INDEX_* */
    uint32_t width;    /* The sum of its fields' sizes. */
    uint32_t position; /* Among its component's indexes. */
    uint32_t field_count;
    bool is_declared; /* By an orr_index_desc. */
    const orr_field *fields[ORR_MAX_INDEX_FIELDS];
} orr_key_spec;

/* A list's own record has the size of an orr_list and no fields. Its `item` has the layout. */
typedef struct orr_record {
    orr_component id;
    uint32_t revision;
    uint32_t storage;
    uint32_t size; /* 0 for a tag. */
    uint32_t field_count;
    uint32_t index_count;
    uint32_t entity_offset_count;
    bool needs_admission;      /* orr_values_admit() can refuse a value. */
    bool needs_canonicalising; /* It has padding or strings. */
    bool has_entity_fields;    /* This and the rules are of the items too. */
    bool has_unique;
    bool is_pinned; /* Its id was asked for. */
    uint32_t list;  /* ORR_LIST_*, or 0. */
    uint32_t list_max;
    const struct orr_record
        *item; /* NULL unless it is a list. That of bytes or text has the size 1. */
    uint32_t rule_count;
    uint32_t declared_count;
    const orr_field *const *ruled;  /* The fields that have an on_destroy rule. */
    const orr_index_desc *declared; /* The last of `keys`, as they were described. */
    const orr_field *fields;
    const uint8_t *defaults;        /* A whole value, aligned to 8. Never NULL. */
    const orr_field *spatial;       /* Or NULL. */
    const orr_field *category;      /* The spatial field's, or NULL. */
    const orr_key_spec *keys;       /* `index_count` of them. */
    const uint32_t *entity_offsets; /* Of every entity id in a value, ascending. */
    char name[ORR_MAX_NAME + 1];
    char renamed_from[ORR_MAX_NAME + 1]; /* Empty for none. */
    atomic_bool
        has_callback; /* This process has registered it with a `migrate`. It alone changes. */
    atomic_size_t references;
} orr_record;

/* Validates `desc`, which has this release's size; its fields may have any stride. The record comes
 * with one reference. Statuses: ORR_INVALID, ORR_LIMIT, ORR_UNSUPPORTED. */
orr_status orr_record_make(orr_heap *heap, const orr_component_desc *desc, orr_component id,
                           const orr_record **record);

/* Both take NULL. */
const orr_record *orr_record_retain(const orr_record *record);
void orr_record_release(const orr_record *record);

/* The bytes of a value that reach the disk. */
static inline size_t orr_stored_size(const orr_record *record)
{
    return record->storage == ORR_TRANSIENT ? 0 : record->size;
}

/* The record that has the fields: a list's item, or else itself. */
static inline const orr_record *orr_record_layout(const orr_record *record)
{
    return record->item != NULL ? record->item : record;
}

/* That of an index on one field. */
static inline orr_key_spec orr_key_of_field(const orr_field *field)
{
    return (orr_key_spec){field->name, field->index,     field->size, field->index_position,
                          1,           .fields = {field}};
}

static inline bool orr_key_is_unique(const orr_key_spec *key)
{
    return key->kind != ORR_INDEX_ORDERED;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `key` is declared. */
#define ORR_EACH_KEY(key, record)                                                                  \
    for (const orr_key_spec *key = (record)->keys;                                                 \
         key != NULL && key < (record)->keys + (record)->index_count; key++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The field of exactly this name, or NULL. */
static inline const orr_field *orr_record_field(const orr_record *record, const char *name)
{
    for (uint32_t position = 0; position < record->field_count; position++) {
        if (strcmp(record->fields[position].name, name) == 0) {
            return &record->fields[position];
        }
    }
    return NULL;
}

/* The public descriptions, which point into the record. `fields` comes back NULL. Those
 * of a list are its item's. */
orr_component_desc orr_record_describe(const orr_record *record);
orr_field_desc orr_record_describe_field(const orr_record *record, size_t position);

#endif
