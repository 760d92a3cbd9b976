/* Messages here leave out the field's name, which orr_field_read() puts in front. */
#include "schema/field.h"

#include "base/sized.h"
#include "schema/keys.h"
#include "schema/name.h"

#include <string.h>

/* Keeps a fat box finite in the tree's f32 coordinates. */
#define MAX_MARGIN 1e30

static orr_status measure(const orr_field_desc *desc, orr_field *field)
{
    const orr_type *type = orr_type_of(desc->type);
    if (type == NULL) {
        return ORR_FAIL(ORR_INVALID, "there is no field type %u", desc->type);
    }
    field->type = desc->type;
    field->count = ORR_MAX(desc->count, 1);
    uint32_t element_size = type->scalars * type->scalar_size;
    if (desc->type == ORR_STRING) {
        field->length = element_size = desc->length > 0 ? desc->length : desc->size / field->count;
        if (field->length == 0) {
            return ORR_FAIL(ORR_INVALID, "a string needs a length");
        }
    } else if (desc->length != 0) {
        return ORR_FAIL(ORR_INVALID, "only a string has a length; an array has a count");
    }
    if ((uint64_t)element_size * field->count > ORR_MAX_COMPONENT_SIZE) {
        return ORR_FAIL(ORR_LIMIT, "a component has at most %d bytes", ORR_MAX_COMPONENT_SIZE);
    }
    field->size = element_size * field->count;
    return ORR_OK;
}

static orr_status place(const orr_field_desc *desc, bool has_struct, uint32_t end, orr_field *field)
{
    const orr_type *type = orr_type_of(field->type);
    field->offset = ORR_ROUND_UP(end, type->scalar_size);
    if (field->offset + field->size > ORR_MAX_COMPONENT_SIZE) {
        return ORR_FAIL(ORR_LIMIT, "a component has at most %d bytes", ORR_MAX_COMPONENT_SIZE);
    }
    if (desc->size != field->size && (has_struct || desc->size != 0)) {
        return ORR_FAIL(ORR_INVALID, "the member has %u bytes, but %s with a count of %u takes %u",
                        desc->size, type->name, field->count, field->size);
    }
    if (desc->offset != field->offset && (has_struct || desc->offset != 0)) {
        return ORR_FAIL(ORR_INVALID,
                        "the member is at offset %u, but the record puts it at %u; list every "
                        "member in order, and do not pack or over-align the struct",
                        desc->offset, field->offset);
    }
    return ORR_OK;
}

static orr_status read_index(const orr_field_desc *desc, uint32_t storage, orr_field *field)
{
    field->index = desc->index;
    field->is_in_key = desc->index != 0;
    if (desc->index == 0) {
        return ORR_OK;
    }
    ORR_TRY(orr_index_check_kind(desc->index, storage));
    return orr_index_check_field(field);
}

static orr_status read_rule(const orr_field_desc *desc, orr_field *field)
{
    field->on_destroy = desc->on_destroy;
    if (desc->on_destroy == 0) {
        return ORR_OK;
    }
    if (orr_choice_word(ORR_CHOICE_RULE, desc->on_destroy) == NULL) {
        return ORR_FAIL(ORR_INVALID, "there is no on_destroy rule %u", desc->on_destroy);
    }
    if (field->type != ORR_ENTITY) {
        return ORR_FAIL(ORR_INVALID, "only an entity field has an on_destroy rule");
    }
    for (uint32_t at = 0; desc->default_value != NULL && at < field->size; at++) {
        if (((const uint8_t *)desc->default_value)[at] != 0) {
            return ORR_FAIL(ORR_INVALID,
                            "a field with an on_destroy rule has no entity as its default");
        }
    }
    return ORR_OK;
}

static orr_status read_spatial(const orr_field_desc *desc, uint32_t storage, orr_field *field)
{
    if (desc->spatial == 0) {
        return desc->space == 0 && desc->margin == 0 && desc->category == NULL
                   ? ORR_OK
                   : ORR_FAIL(ORR_INVALID, "only a spatial field has a margin, space or category");
    }
    if (orr_choice_word(ORR_CHOICE_SPATIAL, desc->spatial) == NULL ||
        orr_choice_word(ORR_CHOICE_SPACE, desc->space) == NULL) {
        return ORR_FAIL(ORR_INVALID, "the spatial mode %u or the space %u is unknown",
                        desc->spatial, desc->space);
    }
    if (orr_type_of(field->type)->geometry == ORR_GEOMETRY_NONE || field->count > 1) {
        return ORR_FAIL(ORR_INVALID, "a spatial field must be a single vec, aabb or sphere");
    }
    if (desc->space == ORR_SPACE_LOCAL && storage == ORR_VERSIONED) {
        return ORR_FAIL(ORR_INVALID,
                        "local space needs a single_version or transient component, because "
                        "transforms are not part of a snapshot");
    }
    if (!(desc->margin >= 0 && desc->margin <= MAX_MARGIN)) {
        return ORR_FAIL(ORR_INVALID, "the margin is %g, and must be from 0 to %g", desc->margin,
                        MAX_MARGIN);
    }
    if (desc->category != NULL) {
        ORR_TRY(orr_name_check(ORR_NAME_FIELD, desc->category));
    }
    field->spatial = desc->spatial;
    field->space = desc->space;
    field->margin = desc->margin == 0 ? 0 : desc->margin;
    orr_name_copy(field->category, desc->category);
    return ORR_OK;
}

static orr_status read_named(const orr_component_desc *owner, const orr_field_desc *desc,
                             uint32_t end, orr_field *field)
{
    ORR_TRY(measure(desc, field));
    ORR_TRY(place(desc, owner->size != 0, end, field));
    ORR_TRY(read_index(desc, owner->storage, field));
    ORR_TRY(read_spatial(desc, owner->storage, field));
    ORR_TRY(read_rule(desc, field));
    if (desc->renamed_from != NULL) {
        ORR_TRY(orr_name_check(ORR_NAME_FIELD, desc->renamed_from));
    }
    orr_name_copy(field->renamed_from, desc->renamed_from);
    field->default_value = desc->default_value;
    if (desc->default_value != NULL && orr_field_is_text(field) &&
        strnlen(desc->default_value, field->length + 1) > field->length) {
        return ORR_FAIL(ORR_INVALID, "the default is longer than the string's %u bytes",
                        field->length);
    }
    return ORR_OK;
}

orr_status orr_field_read(const orr_component_desc *owner, const void *theirs, uint32_t end,
                          orr_field *field)
{
    orr_field_desc desc;
    orr_status status = ORR_SIZED_READ(orr_field_desc, &desc, theirs);
    if (status == ORR_OK) {
        status = orr_name_check(ORR_NAME_FIELD, desc.name);
    }
    if (status != ORR_OK) {
        return ORR_FAIL(status, "%s: %s", owner->name, orr_error_message());
    }
    memset(field, 0, sizeof *field);
    orr_name_copy(field->name, desc.name);
    status = read_named(owner, &desc, end, field);
    if (status != ORR_OK) {
        return ORR_FAIL(status, "%s.%s: %s", owner->name, desc.name, orr_error_message());
    }
    return ORR_OK;
}
