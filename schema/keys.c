#include "schema/keys.h"

#include "base/sized.h"
#include "schema/name.h"
#include "schema/type.h"

#include <string.h>

orr_status orr_index_check_kind(uint32_t kind, uint32_t storage)
{
    if (kind == 0 || orr_choice_word(ORR_CHOICE_INDEX, kind) == NULL) {
        return ORR_FAIL(ORR_INVALID, "there is no kind of index %u", kind);
    }
    if (kind != ORR_INDEX_ORDERED && storage != ORR_VERSIONED) {
        return ORR_FAIL(ORR_INVALID, "a unique index needs a versioned component, because a write "
                                     "in place has no commit at which to refuse a duplicate");
    }
    return ORR_OK;
}

orr_status orr_index_check_field(const orr_field *field)
{
    if (field->type == ORR_BOOL || orr_type_of(field->type)->scalars > 1 || field->count > 1) {
        return ORR_FAIL(ORR_INVALID, "an index needs a single integer, float, string or entity");
    }
    if (field->size > ORR_MAX_KEY_LENGTH) {
        return ORR_FAIL(ORR_LIMIT, "an indexed string has at most %d bytes", ORR_MAX_KEY_LENGTH);
    }
    return ORR_OK;
}

const orr_key_spec *orr_record_key(const orr_record *record, const char *name)
{
    ORR_EACH_KEY (key, record) {
        if (strcmp(key->name, name) == 0) {
            return key;
        }
    }
    return NULL;
}

/* What the description of a declared index points to. */
typedef struct declared_names {
    const char *fields[ORR_MAX_INDEX_FIELDS];
    char name[ORR_MAX_NAME + 1];
} declared_names;

static orr_status add_field(orr_record *record, orr_key_spec *key, const char *name)
{
    ORR_TRY(orr_name_check(ORR_NAME_FIELD, name));
    orr_field *field = (orr_field *)orr_record_field(record, name);
    if (field == NULL) {
        return ORR_FAIL(ORR_INVALID, "there is no field %s", name);
    }
    for (uint32_t at = 0; at < key->field_count; at++) {
        if (key->fields[at] == field) {
            return ORR_FAIL(ORR_INVALID, "it lists %s twice", name);
        }
    }
    /* Alone a bool makes a poor index, but it is a good first part of one. */
    ORR_TRY(field->type == ORR_BOOL && field->count == 1 ? ORR_OK : orr_index_check_field(field));
    key->fields[key->field_count++] = field;
    key->width += field->size;
    field->is_in_key = true;
    record->needs_admission |= orr_type_is_float(field->type);
    return key->width <= ORR_MAX_KEY_LENGTH
               ? ORR_OK
               : ORR_FAIL(ORR_LIMIT, "its fields have over %d bytes", ORR_MAX_KEY_LENGTH);
}

static orr_status check_name(const orr_record *record, const char *name)
{
    bool collides = false;
    for (uint32_t at = 0; at < record->field_count; at++) {
        collides |= orr_names_collide(record->fields[at].name, name);
    }
    ORR_EACH_KEY (key, record) {
        collides |= orr_names_collide(key->name, name);
    }
    return collides ? ORR_FAIL(ORR_INVALID, "a field or another index has that name") : ORR_OK;
}

static orr_status read_declared(orr_record *record, orr_index_desc *desc, declared_names *names,
                                orr_key_spec *key)
{
    ORR_TRY(check_name(record, desc->name));
    ORR_TRY(orr_index_check_kind(desc->kind, record->storage));
    if (desc->field_count == 0 || desc->fields == NULL) {
        return ORR_FAIL(ORR_INVALID, "it has no fields");
    }
    if (desc->field_count > ORR_MAX_INDEX_FIELDS) {
        return ORR_FAIL(ORR_LIMIT, "an index has at most %d fields", ORR_MAX_INDEX_FIELDS);
    }
    orr_name_copy(names->name, desc->name);
    *key = (orr_key_spec){names->name, desc->kind, .position = record->index_count,
                          .is_declared = true};
    for (size_t at = 0; at < desc->field_count; at++) {
        ORR_TRY(add_field(record, key, desc->fields[at]));
        names->fields[at] = key->fields[at]->name;
    }
    desc->struct_size = sizeof *desc;
    desc->name = names->name;
    desc->fields = names->fields;
    return ORR_OK;
}

/* Otherwise a second destroy would give two entities one key, and could never be committed. */
static orr_status check_clearable(const orr_record *record, const orr_key_spec *key)
{
    const uint32_t first = key->kind == ORR_INDEX_UNIQUE_UNLESS_DEFAULT;
    for (uint32_t at = first; orr_key_is_unique(key) && at < key->field_count; at++) {
        if (key->fields[at]->on_destroy == ORR_ON_DESTROY_CLEAR) {
            return ORR_FAIL(ORR_INVALID,
                            "%s.%s is cleared on destroy, so it can be in a unique index only as "
                            "the first field of a unique_unless_default one",
                            record->name, key->fields[at]->name);
        }
    }
    return ORR_OK;
}

static orr_status add_declared(const orr_component_desc *desc, orr_record *record,
                               orr_key_spec *keys, orr_index_desc *descs)
{
    declared_names *names = (declared_names *)(descs + desc->index_count);
    for (size_t at = 0; at < desc->index_count; at++, record->index_count++) {
        ORR_TRY(ORR_SIZED_READ(orr_index_desc, &descs[at], orr_sized_element(desc->indexes, at)));
        if (orr_name_check(ORR_NAME_FIELD, descs[at].name) != ORR_OK) {
            return ORR_FAIL(ORR_INVALID, "an index of %s is named as a field is: %s", record->name,
                            orr_error_message());
        }
        const orr_status status =
            read_declared(record, &descs[at], &names[at], &keys[record->index_count]);
        if (status != ORR_OK) {
            return ORR_FAIL(status, "the index %s.%s: %s", record->name, descs[at].name,
                            orr_error_message());
        }
    }
    record->declared = desc->index_count > 0 ? descs : NULL;
    record->declared_count = (uint32_t)desc->index_count;
    return ORR_OK;
}

orr_status orr_keys_make(orr_heap *heap, const orr_component_desc *desc, orr_record *record)
{
    if (desc->index_count > ORR_MAX_INDEXES) {
        return ORR_FAIL(ORR_LIMIT, "%s has over %d indexes", record->name, ORR_MAX_INDEXES);
    }
    if (desc->index_count > 0 && desc->indexes == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s has an index_count, but `indexes` is NULL", record->name);
    }
    const size_t count = record->index_count + desc->index_count;
    if (count == 0) {
        return ORR_OK;
    }
    orr_key_spec *keys =
        orr_alloc_zeroed(heap, count * sizeof *keys + desc->index_count * (sizeof(orr_index_desc) +
                                                                           sizeof(declared_names)));
    if (keys == NULL) {
        return ORR_NO_MEMORY;
    }
    record->keys = keys;
    for (const orr_field *field = record->fields; field < record->fields + record->field_count;
         field++) {
        if (field->index != 0) {
            keys[field->index_position] = orr_key_of_field(field);
        }
    }
    ORR_TRY(add_declared(desc, record, keys, (orr_index_desc *)(keys + count)));
    ORR_EACH_KEY (key, record) {
        ORR_TRY(check_clearable(record, key));
        record->has_unique |= orr_key_is_unique(key);
    }
    return ORR_OK;
}
