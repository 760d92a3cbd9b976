#include "schema/convert.h"

#include "base/bytes.h"
#include "schema/field.h"
#include "schema/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every integer and float exactly");

struct orr_old_value {
    const orr_record *record;
    const uint8_t *bytes;
};

/* The binary digits that a scalar type holds exactly. */
static int precision_of(uint32_t scalar)
{
    if (orr_type_is_float(scalar)) {
        return scalar == ORR_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    }
    const int bits = scalar == ORR_BOOL ? 1 : 8 * (int)orr_type_of(scalar)->scalar_size;
    return orr_type_is_signed(scalar) ? bits - 1 : bits;
}

static bool holds_every(uint32_t to, uint32_t from)
{
    const bool keeps_kind =
        orr_type_is_float(to) ||
        (!orr_type_is_float(from) && (orr_type_is_signed(to) || !orr_type_is_signed(from)));
    return keeps_kind && precision_of(to) >= precision_of(from);
}

static bool are_related(uint32_t a, uint32_t b)
{
    const orr_geometry geometry = orr_type_of(a)->geometry;
    return a == b || (a <= ORR_F64 && b <= ORR_F64) ||
           (geometry != ORR_GEOMETRY_NONE && geometry == orr_type_of(b)->geometry);
}

static orr_fit fit_of(const orr_field *from, const orr_field *to)
{
    if (!are_related(from->type, to->type)) {
        return ORR_FIT_UNRELATED;
    }
    if (from->type == to->type && from->count == to->count && from->length == to->length) {
        return ORR_FIT_SAME;
    }
    const orr_type *before = orr_type_of(from->type);
    const orr_type *after = orr_type_of(to->type);
    const bool has_room = to->count >= from->count && to->length >= from->length &&
                          after->dimensions >= before->dimensions;
    return has_room && holds_every(after->scalar, before->scalar) ? ORR_FIT_WIDER
                                                                  : ORR_FIT_NARROWER;
}

/* A record may go on declaring a rename, for databases that are further behind. One that the
 * stored record declares too has been applied, even if another field has taken the old name. */
static const orr_field *renamed_source(const orr_record *from, const orr_field *field)
{
    const orr_field *namesake = orr_record_field(from, field->name);
    if (namesake != NULL && strcmp(namesake->renamed_from, field->renamed_from) == 0) {
        return NULL;
    }
    return orr_record_field(from, field->renamed_from);
}

static bool is_flat(const orr_record *record)
{
    return record->list == ORR_LIST_BYTES || record->list == ORR_LIST_TEXT;
}

/* A component that is one string can become a text, and the other way round. */
static bool frees_string(const orr_record *from, const orr_record *to)
{
    return to->list == ORR_LIST_TEXT && from->field_count == 1 && orr_field_is_text(from->fields);
}

static orr_fit fit_of_items(const orr_record *from, const orr_record *to)
{
    if (frees_string(from, to)) {
        return to->list_max >= from->size ? ORR_FIT_WIDER : ORR_FIT_NARROWER;
    }
    if (frees_string(to, from)) {
        return to->size >= from->list_max ? ORR_FIT_WIDER : ORR_FIT_NARROWER;
    }
    if (is_flat(from) != is_flat(to)) {
        return ORR_FIT_UNRELATED;
    }
    if (from->list == to->list && from->list_max == to->list_max) {
        return ORR_FIT_SAME;
    }
    return ORR_MAX(to->list_max, 1) >= from->list_max ? ORR_FIT_WIDER : ORR_FIT_NARROWER;
}

bool orr_converter_keeps(const orr_converter *converter, const orr_field *old)
{
    if (frees_string(converter->from, converter->to)) {
        return true;
    }
    for (uint32_t position = 0; position < orr_record_layout(converter->to)->field_count;
         position++) {
        if (converter->sources[position].field == old) {
            return true;
        }
    }
    return false;
}

orr_status orr_converter_make(orr_heap *heap, const orr_record *from, const orr_record *to,
                              orr_migrate_fn *callback, void *context, orr_converter **converter)
{
    orr_converter *made = orr_alloc_zeroed(heap, sizeof *made + orr_record_layout(to)->field_count *
                                                                    sizeof(orr_field_source));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    *made = (orr_converter){from, to, callback, context, fit_of_items(from, to)};
    from = orr_record_layout(from);
    to = orr_record_layout(to);
    /* Renames go first: each takes its old field away from a new one of that name. */
    for (uint32_t at = 0; at < to->field_count && to->revision > from->revision; at++) {
        made->sources[at].field = renamed_source(from, &to->fields[at]);
    }
    for (uint32_t at = 0; at < to->field_count; at++) {
        orr_field_source *source = &made->sources[at];
        const orr_field *namesake = orr_record_field(from, to->fields[at].name);
        if (source->field == NULL && !orr_converter_keeps(made, namesake)) {
            source->field = namesake;
        }
        if (source->field != NULL) {
            source->fit = fit_of(source->field, &to->fields[at]);
        }
    }
    *converter = made;
    return ORR_OK;
}

static long double read_number(const orr_type *type, const uint8_t *bytes)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } number = {0};
    memcpy(&number, bytes, type->scalar_size);
    if (orr_type_is_float(type->scalar)) {
        return type->scalar == ORR_F32 ? number.f32 : number.f64;
    }
    const uint64_t sign = (uint64_t)1 << (8 * type->scalar_size - 1);
    if (orr_type_is_signed(type->scalar)) {
        return (long double)(int64_t)((number.bits ^ sign) - sign);
    }
    return (long double)number.bits;
}

static long double clamp(long double number, long double least, long double most)
{
    return number < least ? least : number > most ? most : number;
}

static uint64_t integer_bits(uint32_t scalar, long double number)
{
    if (isnan(number) || scalar == ORR_BOOL) {
        return islessgreater(number, 0) ? 1u : 0u;
    }
    const long double most = (long double)(UINT64_MAX >> (64 - precision_of(scalar)));
    return orr_type_is_signed(scalar) ? (uint64_t)(int64_t)clamp(number, -most - 1, most)
                                      : (uint64_t)clamp(number, 0, most);
}

static void write_number(const orr_type *type, long double number, uint8_t *bytes)
{
    if (type->scalar == ORR_F64) {
        memcpy(bytes, &(double){(double)number}, sizeof(double));
    } else if (type->scalar == ORR_F32) {
        const float rounded = (float)(isinf(number) ? number : clamp(number, -FLT_MAX, FLT_MAX));
        memcpy(bytes, &rounded, sizeof rounded);
    } else {
        const uint64_t bits = integer_bits(type->scalar, number);
        memcpy(bytes, &bits, type->scalar_size);
    }
}

/* Which number of a `from` becomes number `position` of a `to`: -1 for an axis that it lacks. */
static int source_scalar(const orr_type *from, const orr_type *to, uint32_t position)
{
    if (from->dimensions == to->dimensions) {
        return (int)position;
    }
    /* A sphere's radius is the first axis of a second corner. */
    const uint32_t corner = position / to->dimensions;
    const uint32_t axis = position % to->dimensions;
    return axis < from->dimensions ? (int)(corner * from->dimensions + axis) : -1;
}

static void convert_numbers(const orr_type *from, const uint8_t *in, const orr_type *to,
                            uint8_t *out)
{
    for (uint32_t position = 0; position < to->scalars; position++) {
        const int source = source_scalar(from, to, position);
        if (source >= 0) {
            write_number(to, read_number(from, in + (size_t)source * from->scalar_size),
                         out + (size_t)position * to->scalar_size);
        }
    }
}

/* How much of a text fits, in whole characters. */
static size_t cut_text(const uint8_t *text, size_t length, size_t room)
{
    while (length > room && room > 0 && orr_is_continuation(text[room])) {
        room--;
    }
    return ORR_MIN(length, room);
}

static void convert_text(const uint8_t *in, size_t in_length, uint8_t *out, size_t out_length)
{
    const size_t used = cut_text(in, strnlen((const char *)in, in_length), out_length);
    memcpy(out, in, used);
    memset(out + used, 0, out_length - used);
}

static void convert_field(const orr_field *from, const uint8_t *in, const orr_field *to,
                          uint8_t *out)
{
    const uint32_t count = ORR_MIN(from->count, to->count);
    if (from->type == to->type && from->length == to->length) {
        memcpy(out, in, ORR_MIN(from->size, to->size));
        return;
    }
    for (uint32_t element = 0; element < count; element++) {
        if (to->type == ORR_STRING) {
            convert_text(in, from->length, out, to->length);
        } else {
            convert_numbers(orr_type_of(from->type), in, orr_type_of(to->type), out);
        }
        in += from->size / from->count;
        out += to->size / to->count;
    }
}

static void convert_fields(const orr_converter *converter, const uint8_t *in, uint8_t *out)
{
    const orr_record *to = orr_record_layout(converter->to);
    memcpy(out, to->defaults, to->size);
    for (uint32_t position = 0; position < to->field_count; position++) {
        const orr_field_source *source = &converter->sources[position];
        if (source->field != NULL && source->fit != ORR_FIT_UNRELATED) {
            const orr_field *field = &to->fields[position];
            convert_field(source->field, in + source->field->offset, field, out + field->offset);
        }
    }
}

static orr_status convert_value(const orr_converter *converter, orr_entity entity,
                                const uint8_t *in, uint8_t *out)
{
    const orr_record *to = orr_record_layout(converter->to);
    const orr_record *from = orr_record_layout(converter->from);
    convert_fields(converter, in, out);
    if (converter->callback != NULL) {
        const orr_old_value old = {from, in};
        const orr_status status = converter->callback(converter->context, entity, &old, out);
        if (status != ORR_OK) {
            return ORR_FAIL(status,
                            "the migration callback of %s gave %s for entity %" PRIu64 "%s%s",
                            to->name, orr_status_name(status), entity,
                            orr_error_message()[0] != '\0' ? ": " : "", orr_error_message());
        }
    }
    orr_values_canonicalise(to, out, 1);
    if (orr_values_admit(to, out, 1) == ORR_OK) {
        return ORR_OK;
    }
    /* A bad value that was written in place is no worse for being carried over, and must not keep a
     * server from starting. A versioned component never holds one. */
    if (to->storage != ORR_VERSIONED && orr_values_admit(from, in, 1) != ORR_OK) {
        orr_clear_message();
        return ORR_OK;
    }
    return ORR_FAIL(ORR_INVALID, "entity %" PRIu64 " cannot be migrated: %s", entity,
                    orr_error_message());
}

orr_status orr_convert(const orr_converter *converter, const orr_entity *entities, const void *from,
                       void *to, size_t count)
{
    /* So that a failing callback is not blamed for an older message. */
    orr_clear_message();
    for (size_t row = 0; row < count; row++) {
        ORR_TRY(convert_value(converter, entities[row],
                              (const uint8_t *)from + row * converter->from->size,
                              (uint8_t *)to + row * converter->to->size));
    }
    return ORR_OK;
}

/* The items that are carried over. */
static orr_items kept_items(const orr_converter *converter, const void *from)
{
    const orr_record *to = converter->to;
    orr_items items = orr_items_of(converter->from, from);
    if (converter->fit == ORR_FIT_UNRELATED || (converter->from->size == 0 && to->item != NULL)) {
        return (orr_items){NULL, 0};
    }
    if (frees_string(converter->from, to)) {
        items.count = strnlen(from, converter->from->size);
    }
    items.count = to->list == ORR_LIST_TEXT ? cut_text(items.bytes, items.count, to->list_max)
                                            : ORR_MIN(items.count, ORR_MAX(to->list_max, 1));
    return items;
}

size_t orr_converted_count(const orr_converter *converter, const void *from)
{
    return converter->to->item != NULL ? kept_items(converter, from).count : 1;
}

orr_status orr_convert_items(const orr_converter *converter, orr_entity entity, const void *from,
                             void *items)
{
    const orr_record *to = converter->to;
    orr_items kept = kept_items(converter, from);
    if (is_flat(to)) {
        orr_copy_value(items, kept.bytes, kept.count);
        return orr_items_admit(to, items, kept.count, &kept) == ORR_OK
                   ? ORR_OK
                   : ORR_FAIL(ORR_INVALID, "entity %" PRIu64 " cannot be migrated: %s", entity,
                              orr_error_message());
    }
    if (frees_string(to, converter->from)) {
        kept = orr_items_of(converter->from, from);
        convert_text(kept.count > 0 ? kept.bytes : to->defaults, kept.count, items, to->size);
        return ORR_OK;
    }
    if (to->item == NULL && kept.count == 0) {
        orr_copy_value(items, to->defaults, to->size);
    }
    orr_clear_message();
    for (size_t at = 0; at < kept.count; at++) {
        ORR_TRY(convert_value(converter, entity,
                              kept.bytes + at * orr_record_layout(converter->from)->size,
                              (uint8_t *)items + at * orr_record_layout(to)->size));
    }
    return ORR_OK;
}

uint32_t orr_old_revision(const orr_old_value *old)
{
    return old != NULL ? old->record->revision : 0;
}

orr_status orr_old_field(const orr_old_value *old, const char *name, void *out, size_t size)
{
    ORR_REQUIRE(old);
    ORR_REQUIRE(name);
    ORR_REQUIRE(out);
    const orr_record *record = old->record;
    const orr_field *field = orr_record_field(record, name);
    if (field == NULL) {
        return ORR_FAIL(ORR_NOT_FOUND, "revision %u of %s has no field %s", record->revision,
                        record->name, name);
    }
    if (size != field->size) {
        return ORR_FAIL(ORR_INVALID, "%s.%s has %u bytes in revision %u, not %zu", record->name,
                        name, field->size, record->revision, size);
    }
    memcpy(out, old->bytes + field->offset, size);
    return ORR_OK;
}
