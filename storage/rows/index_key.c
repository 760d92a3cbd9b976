#include "storage/rows/index_key.h"

#include <string.h>

#include "schema/value.h"

static void key_of_text(const void *text, size_t used, size_t width, uint8_t *key)
{
    memcpy(key, text, used);
    memset(key + used, 0, width - used);
}

/* A number's bits at the top of a word, so that one rule serves every width. */
static uint64_t top_bits(const orr_field *field, const void *number)
{
    uint64_t bits = 0;
    memcpy(&bits, number, field->size);
    return bits << (64 - 8 * field->size);
}

#define SIGN_BIT ((uint64_t)1 << 63)

static bool is_nan(const orr_field *field, uint64_t bits)
{
    const uint64_t infinity = field->type == ORR_F32 ? 0x7f80000000000000u : 0x7ff0000000000000u;
    return orr_type_is_float(field->type) && (bits & ~SIGN_BIT) > infinity;
}

static void key_of_number(const orr_field *field, uint64_t bits, uint8_t *key)
{
    if (orr_type_is_signed(field->type)) {
        bits ^= SIGN_BIT;
    } else if (is_nan(field, bits)) {
        bits = UINT64_MAX;
    } else if (orr_type_is_float(field->type)) {
        bits = bits > SIGN_BIT ? ~bits : bits | SIGN_BIT;
    }
    bits = __builtin_bswap64(bits);
    memcpy(key, &bits, field->size);
}

void orr_index_key_of_value(const orr_field *field, const void *value, uint8_t *key)
{
    const char *bytes = (const char *)value + field->offset;
    if (field->type == ORR_STRING) {
        key_of_text(bytes, strnlen(bytes, field->size), field->size, key);
    } else {
        key_of_number(field, top_bits(field, bytes), key);
    }
}

orr_status orr_index_key_of_argument(const orr_record *record, const orr_field *field,
                                     const void *argument, size_t size, uint8_t *key, bool *beyond)
{
    *beyond = false;
    if (argument == NULL) {
        return ORR_FAIL(ORR_INVALID, "the key for %s.%s is NULL", record->name, field->name);
    }
    if (field->type == ORR_STRING) {
        const size_t used = strnlen(argument, ORR_MIN(size, (size_t)field->size + 1));
        *beyond = used > field->size;
        key_of_text(argument, ORR_MIN(used, field->size), field->size, key);
        return ORR_OK;
    }
    if (size != field->size) {
        return ORR_FAIL(ORR_INVALID, "%s.%s is %s, so its key has %u bytes, not %zu", record->name,
                        field->name, orr_type_of(field->type)->name, field->size, size);
    }
    const uint64_t bits = top_bits(field, argument);
    if (is_nan(field, bits)) {
        return ORR_FAIL(ORR_INVALID, "the key for %s.%s is NaN", record->name, field->name);
    }
    key_of_number(field, bits, key);
    return ORR_OK;
}

bool orr_key_differs(const orr_key_spec *spec, const void *a, const void *b)
{
    bool differs = false;
    for (uint32_t at = 0; at < spec->field_count; at++) {
        differs |= orr_field_differs(spec->fields[at], a, b);
    }
    return differs;
}

bool orr_key_is_exclusive(const orr_record *record, const orr_key_spec *spec, const uint8_t *key)
{
    if (spec->kind != ORR_INDEX_UNIQUE_UNLESS_DEFAULT) {
        return spec->kind == ORR_INDEX_UNIQUE;
    }
    uint8_t exempt[ORR_MAX_KEY_LENGTH];
    orr_index_key_of_value(spec->fields[0], record->defaults, exempt);
    return memcmp(key, exempt, spec->fields[0]->size) != 0;
}

orr_status orr_key_of_argument(const orr_record *record, const orr_key_spec *spec, uint32_t fields,
                               const void *argument, size_t size, uint8_t *key, uint32_t *width,
                               bool *beyond)
{
    *width = spec->is_declared ? 0 : spec->width;
    if (!spec->is_declared) {
        return orr_index_key_of_argument(record, spec->fields[0], argument, size, key, beyond);
    }
    if (size != record->size) {
        return ORR_FAIL(ORR_INVALID,
                        "a key for the index %s.%s is a whole value of %u bytes, not %zu",
                        record->name, spec->name, record->size, size);
    }
    for (uint32_t at = 0; at < fields; *width += spec->fields[at++]->size) {
        const orr_field *field = spec->fields[at];
        ORR_TRY(orr_index_key_of_argument(record, field, (const uint8_t *)argument + field->offset,
                                          field->size, key + *width, beyond));
    }
    return ORR_OK;
}
