/* A record is up to three blocks: itself with its fields, the tables whose size follows from those,
 * and its keys. */
#include "schema/record.h"

#include "base/sized.h"
#include "schema/field.h"
#include "schema/keys.h"
#include "schema/name.h"
#include "schema/value.h"

#include <string.h>

static orr_status check_component(const orr_component_desc *desc)
{
    ORR_TRY(orr_name_check(ORR_NAME_COMPONENT, desc->name));
    if (orr_choice_word(ORR_CHOICE_STORAGE, desc->storage) == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: there is no storage mode %u", desc->name, desc->storage);
    }
    if (desc->field_count > ORR_MAX_FIELDS) {
        return ORR_FAIL(ORR_LIMIT, "%s has %zu fields, and the limit is %d", desc->name,
                        desc->field_count, ORR_MAX_FIELDS);
    }
    if (desc->field_count > 0 && desc->fields == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s has a field_count, but `fields` is NULL", desc->name);
    }
    if (desc->renamed_from != NULL) {
        ORR_TRY(orr_name_check(ORR_NAME_COMPONENT, desc->renamed_from));
    }
    return orr_check_reserved(desc->reserved, desc->name);
}

static orr_status check_against_earlier(const orr_record *record, const orr_field *field)
{
    for (const orr_field *other = record->fields; other < field; other++) {
        if (orr_names_collide(other->name, field->name)) {
            return ORR_FAIL(
                ORR_INVALID,
                "%s has the fields %s and %s, whose names must differ in more than case",
                record->name, other->name, field->name);
        }
        if (field->renamed_from[0] != '\0' &&
            strcmp(other->renamed_from, field->renamed_from) == 0) {
            return ORR_FAIL(ORR_INVALID, "%s.%s and %s.%s are both renamed from %s", record->name,
                            other->name, record->name, field->name, field->renamed_from);
        }
        if (other->spatial != 0 && field->spatial != 0) {
            return ORR_FAIL(ORR_INVALID, "%s may have one spatial field, but has %s and %s",
                            record->name, other->name, field->name);
        }
    }
    return ORR_OK;
}

static void note_field(orr_record *record, orr_field *field)
{
    if (field->spatial != 0) {
        record->spatial = field;
    }
    if (field->index != 0) {
        field->index_position = record->index_count++;
    }
    record->rule_count += field->on_destroy != 0;
    if (field->type == ORR_ENTITY) {
        record->entity_offset_count += field->count;
        record->has_entity_fields = true;
    }
    record->needs_admission |= field->spatial != 0 || field->type == ORR_STRING ||
                               field->type == ORR_BOOL ||
                               (field->index != 0 && orr_type_is_float(field->type));
    record->needs_canonicalising |= field->type == ORR_STRING;
}

static orr_status lay_out(orr_record *record, orr_field *fields, const orr_component_desc *desc)
{
    uint32_t end = 0;
    uint32_t filled = 0;
    uint32_t alignment = 1;
    for (uint32_t position = 0; position < record->field_count; position++) {
        orr_field *field = &fields[position];
        ORR_TRY(orr_field_read(desc, orr_sized_element(desc->fields, position), end, field));
        ORR_TRY(check_against_earlier(record, field));
        note_field(record, field);
        end = field->offset + field->size;
        filled += field->size;
        alignment = ORR_MAX(alignment, orr_type_of(field->type)->scalar_size);
    }
    record->size = ORR_ROUND_UP(end, alignment);
    record->needs_canonicalising |= filled != record->size;
    if (desc->size != 0 && desc->size != record->size) {
        return ORR_FAIL(ORR_INVALID,
                        "%s: the struct has %u bytes, but its fields take %u; list every member, "
                        "and do not pack or over-align the struct",
                        record->name, desc->size, record->size);
    }
    return ORR_OK;
}

static orr_status find_category(orr_record *record)
{
    if (record->spatial == NULL || record->spatial->category[0] == '\0') {
        return ORR_OK;
    }
    const orr_field *category = orr_record_field(record, record->spatial->category);
    if (category == NULL || category->type != ORR_U32 || category->count != 1) {
        return ORR_FAIL(ORR_INVALID, "%s.%s: the category %s must be a single u32 field of %s",
                        record->name, record->spatial->name, record->spatial->category,
                        record->name);
    }
    record->category = category;
    return ORR_OK;
}

/* `texts` is zeroed room for a terminated copy of each string, since one may fill its field. */
static void copy_defaults(const orr_record *record, orr_field *fields, uint8_t *value,
                          uint8_t *texts)
{
    for (orr_field *field = fields; field < fields + record->field_count; field++) {
        const void *given = field->default_value;
        uint8_t *place = value + field->offset;
        if (given != NULL) {
            const size_t size =
                orr_field_is_text(field) ? strnlen(given, field->size) : field->size;
            memcpy(place, given, size);
        }
        field->default_value = place;
        if (orr_field_is_text(field)) {
            field->default_value = memcpy(texts, place, field->size);
            texts += field->size + 1;
        }
    }
    orr_values_canonicalise(record, value, 1);
}

static orr_status make_tables(orr_heap *heap, orr_record *record, orr_field *fields)
{
    const size_t ruled_at = ORR_ROUND_UP((size_t)record->size, sizeof(void *));
    const size_t offsets_at = ruled_at + record->rule_count * sizeof(void *);
    const size_t texts_at = offsets_at + record->entity_offset_count * sizeof(uint32_t);
    uint8_t *block = orr_alloc_zeroed(heap, texts_at + record->size + record->field_count + 1);
    if (block == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_field **ruled = (const orr_field **)(block + ruled_at);
    uint32_t *offsets = (uint32_t *)(block + offsets_at);
    record->defaults = block;
    record->ruled = ruled;
    record->entity_offsets = offsets;
    for (const orr_field *field = fields; field < fields + record->field_count; field++) {
        if (field->on_destroy != 0) {
            *ruled++ = field;
        }
        for (uint32_t element = 0; field->type == ORR_ENTITY && element < field->count; element++) {
            *offsets++ = field->offset + element * (uint32_t)sizeof(orr_entity);
        }
    }
    copy_defaults(record, fields, block, block + texts_at);
    return ORR_OK;
}

static orr_status fill(orr_heap *heap, orr_record *record, const orr_component_desc *desc)
{
    orr_field *fields = (orr_field *)(record + 1);
    record->fields = fields;
    ORR_TRY(lay_out(record, fields, desc));
    ORR_TRY(find_category(record));
    ORR_TRY(orr_keys_make(heap, desc, record));
    ORR_TRY(make_tables(heap, record, fields));
    if (orr_values_admit(record, record->defaults, 1) != ORR_OK) {
        return ORR_FAIL(ORR_INVALID, "the default of %s", orr_error_message());
    }
    return ORR_OK;
}

static orr_record *start(orr_heap *heap, const orr_component_desc *desc, orr_component id,
                         size_t field_count)
{
    orr_record *made = orr_alloc_zeroed(heap, sizeof *made + field_count * sizeof(orr_field));
    if (made != NULL) {
        atomic_init(&made->references, 1);
        orr_name_copy(made->name, desc->name);
        orr_name_copy(made->renamed_from, desc->renamed_from);
        made->id = id;
        atomic_init(&made->has_callback, desc->migrate != NULL);
        made->is_pinned = desc->number != 0;
        made->revision = ORR_MAX(desc->revision, 1);
        made->storage = desc->storage;
        made->field_count = (uint32_t)field_count;
        made->needs_admission = id == ORR_LOCAL_TRANSFORM;
    }
    return made;
}

static orr_status check_list(const orr_record *record, const orr_component_desc *desc)
{
    if (orr_choice_word(ORR_CHOICE_LIST, record->list) == NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: there is no kind of list %u", record->name, record->list);
    }
    if (desc->list_max == 0) {
        return ORR_FAIL(ORR_INVALID, "the list %s needs a maximum above 0", record->name);
    }
    if ((record->list == ORR_LIST_RECORDS) != (desc->field_count > 0)) {
        return ORR_FAIL(ORR_INVALID,
                        "%s: a list of records needs fields, and one of bytes or text has none",
                        record->name);
    }
    return ORR_OK;
}

static orr_status fill_item(orr_heap *heap, const orr_record *list, orr_record *item,
                            const orr_component_desc *desc)
{
    orr_component_desc layout = *desc;
    /* A description of bytes or text may have the size of one item, as it is given out. */
    layout.size = list->list != ORR_LIST_RECORDS && desc->size == 1 ? 0 : desc->size;
    ORR_TRY(fill(heap, item, &layout));
    item->size = ORR_MAX(item->size, 1);
    if (item->index_count > 0 || item->spatial != NULL) {
        return ORR_FAIL(ORR_INVALID, "%s: the items of a list can have no index or tree",
                        list->name);
    }
    if ((uint64_t)desc->list_max * item->size > ORR_MAX_LIST_BYTES) {
        return ORR_FAIL(ORR_LIMIT,
                        "%s: %u items of %u bytes are over the %d bytes that a list may have",
                        list->name, desc->list_max, item->size, ORR_MAX_LIST_BYTES);
    }
    return ORR_OK;
}

static orr_status fill_list(orr_heap *heap, orr_record *record, const orr_component_desc *desc)
{
    record->list = desc->list != 0 ? desc->list : ORR_LIST_RECORDS;
    ORR_TRY(check_list(record, desc));
    orr_record *item = start(heap, desc, record->id, desc->field_count);
    orr_list *empty = ORR_NEW(heap, orr_list);
    record->item = item;
    record->defaults = (const uint8_t *)empty;
    if (item == NULL || empty == NULL) {
        return ORR_NO_MEMORY;
    }
    ORR_TRY(fill_item(heap, record, item, desc));
    empty->item_size = item->size;
    record->list_max = desc->list_max;
    record->size = sizeof(orr_list);
    record->needs_admission = true;
    record->has_entity_fields = item->has_entity_fields;
    record->rule_count = item->rule_count;
    record->ruled = item->ruled;
    return ORR_OK;
}

orr_status orr_record_make(orr_heap *heap, const orr_component_desc *desc, orr_component id,
                           const orr_record **record)
{
    ORR_TRY(check_component(desc));
    const bool is_list = desc->list != 0 || desc->list_max != 0;
    orr_record *made = start(heap, desc, id, is_list ? 0 : desc->field_count);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    const orr_status status = is_list ? fill_list(heap, made, desc) : fill(heap, made, desc);
    if (status != ORR_OK) {
        orr_record_release(made);
        return status;
    }
    *record = made;
    return ORR_OK;
}

const orr_record *orr_record_retain(const orr_record *record)
{
    if (record != NULL) {
        atomic_fetch_add(&((orr_record *)record)->references, 1);
    }
    return record;
}

void orr_record_release(const orr_record *record)
{
    orr_record *owned = (orr_record *)record;
    if (owned != NULL && atomic_fetch_sub(&owned->references, 1) == 1) {
        orr_record_release(owned->item);
        orr_free((void *)owned->keys);
        orr_free((void *)owned->defaults);
        orr_free(owned);
    }
}

orr_component_desc orr_record_describe(const orr_record *record)
{
    const orr_record *layout = orr_record_layout(record);
    return ORR_INIT(orr_component_desc, .revision = record->revision, .name = record->name,
                    .storage = record->storage, .size = layout->size,
                    .field_count = layout->field_count, .list = record->list,
                    .list_max = record->list_max,
                    .renamed_from = record->renamed_from[0] != '\0' ? record->renamed_from : NULL,
                    .indexes = record->declared, .index_count = record->declared_count,
                    .number = record->is_pinned ? record->id : 0);
}

orr_field_desc orr_record_describe_field(const orr_record *record, size_t position)
{
    const orr_field *field = &orr_record_layout(record)->fields[position];
    return (orr_field_desc){
        .struct_size = sizeof(orr_field_desc),
        .type = field->type,
        .name = field->name,
        .offset = field->offset,
        .size = field->size,
        .length = field->length,
        .count = field->count,
        .default_value = field->default_value,
        .renamed_from = field->renamed_from[0] != '\0' ? field->renamed_from : NULL,
        .index = field->index,
        .spatial = field->spatial,
        .space = field->space,
        .margin = field->margin,
        .category = field == record->spatial && record->category != NULL ? field->category : NULL,
        .on_destroy = field->on_destroy,
    };
}
