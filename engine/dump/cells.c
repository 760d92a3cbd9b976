#include "engine/dump/cells.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* What the text "NaN" stands for. */
#define PLAIN_NAN_32 UINT64_C(0x7fc00000)
#define PLAIN_NAN_64 UINT64_C(0x7ff8000000000000)

uint32_t orr_field_scalar_count(const orr_field *field)
{
    return field->count * orr_type_of(field->type)->scalars;
}

orr_scalar orr_field_scalar(const orr_field *field, uint32_t position)
{
    const uint32_t size = field->size / orr_field_scalar_count(field);
    return (orr_scalar){field, position, orr_type_of(field->type)->scalar,
                        field->offset + position * size, size};
}

static bool is_64_unsigned(const orr_scalar *scalar)
{
    return scalar->type == ORR_U64 || scalar->type == ORR_ENTITY;
}

/* SQLite converts a cell to its column's type. That would round the digits of a large u64, and take
 * the sign from a negative zero. */
const char *orr_cell_declaration(const orr_scalar *scalar)
{
    if (is_64_unsigned(scalar) || orr_type_is_float(scalar->type)) {
        return "";
    }
    return scalar->type == ORR_STRING ? " TEXT" : " INTEGER";
}

static double real_of(uint64_t bits, size_t size)
{
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

static uint64_t plain_nan(size_t size)
{
    return size == sizeof(float) ? PLAIN_NAN_32 : PLAIN_NAN_64;
}

/* Writing */

int orr_cell_bind_bytes(sqlite3_stmt *statement, int parameter, orr_items bytes, bool may_be_text)
{
    /* SQLite would take a NULL pointer for NULL. */
    const char *start = bytes.count > 0 ? (const char *)bytes.bytes : "";
    const int size = (int)bytes.count;
    return may_be_text && orr_utf8_length((const uint8_t *)start, bytes.count) == bytes.count
               ? sqlite3_bind_text(statement, parameter, start, size, SQLITE_STATIC)
               : sqlite3_bind_blob(statement, parameter, start, size, SQLITE_STATIC);
}

static int bind_real(sqlite3_stmt *statement, int parameter, uint64_t bits, size_t size)
{
    const double real = real_of(bits, size);
    if (!isnan(real)) {
        return sqlite3_bind_double(statement, parameter, real);
    }
    /* SQLite would store NULL. */
    char text[32] = "NaN";
    if (bits != plain_nan(size)) {
        snprintf(text, sizeof text, "NaN:%" PRIx64, bits);
    }
    return sqlite3_bind_text(statement, parameter, text, -1, SQLITE_TRANSIENT);
}

int orr_cell_bind(sqlite3_stmt *statement, int parameter, const orr_scalar *scalar,
                  const uint8_t *value)
{
    const uint8_t *bytes = value + scalar->offset;
    if (scalar->type == ORR_STRING) {
        const orr_items text = {bytes, strnlen((const char *)bytes, scalar->size)};
        return orr_cell_bind_bytes(statement, parameter, text, true);
    }
    uint64_t bits = 0;
    memcpy(&bits, bytes, scalar->size);
    if (orr_type_is_float(scalar->type)) {
        return bind_real(statement, parameter, bits, scalar->size);
    }
    if (orr_type_is_signed(scalar->type)) {
        const uint64_t sign = UINT64_C(1) << (8 * scalar->size - 1);
        return sqlite3_bind_int64(statement, parameter, (int64_t)((bits ^ sign) - sign));
    }
    if (bits > INT64_MAX) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRIu64, bits);
        return sqlite3_bind_text(statement, parameter, digits, -1, SQLITE_TRANSIENT);
    }
    return bits == ORR_NONE && scalar->type == ORR_ENTITY
               ? sqlite3_bind_null(statement, parameter)
               : sqlite3_bind_int64(statement, parameter, (int64_t)bits);
}

/* Reading */

orr_status orr_cell_read_bytes(sqlite3_stmt *row, int column, size_t most, orr_items *bytes)
{
    const int kind = sqlite3_column_type(row, column);
    if (kind != SQLITE_TEXT && kind != SQLITE_BLOB) {
        return ORR_FAIL(ORR_INVALID, "must be a text or a blob");
    }
    bytes->bytes =
        kind == SQLITE_TEXT ? sqlite3_column_text(row, column) : sqlite3_column_blob(row, column);
    bytes->count = (size_t)sqlite3_column_bytes(row, column);
    if (bytes->bytes == NULL && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM) {
        return ORR_FAIL(ORR_NO_MEMORY, "SQLite is out of memory");
    }
    if (bytes->count > most) {
        return ORR_FAIL(ORR_INVALID, "has %zu bytes, and room for %zu", bytes->count, most);
    }
    return ORR_OK;
}

static orr_status read_string(sqlite3_stmt *row, int column, size_t size, uint8_t *out)
{
    orr_items text;
    ORR_TRY(orr_cell_read_bytes(row, column, size, &text));
    memset(out, 0, size);
    if (text.count == 0) {
        return ORR_OK;
    }
    memcpy(out, text.bytes, text.count);
    return memchr(out, 0, text.count) == NULL ? ORR_OK : ORR_FAIL(ORR_INVALID, "has a NUL in it");
}

/* Digits and nothing else, which fit in 64 bits. */
static bool parse_digits(orr_items text, uint64_t base, uint64_t *number)
{
    static const char digits[] = "0123456789abcdef";
    *number = 0;
    for (size_t at = 0; at < text.count; at++) {
        const char *digit = memchr(digits, text.bytes[at], base);
        if (digit == NULL || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, (uint64_t)(digit - digits), number)) {
            return false;
        }
    }
    return text.count > 0;
}

static bool parse_nan(orr_items text, size_t size, uint64_t *bits)
{
    const size_t word = strlen("NaN");
    *bits = plain_nan(size);
    if (text.count < word || memcmp(text.bytes, "NaN", word) != 0) {
        return false;
    }
    return text.count == word ||
           (text.bytes[word] == ':' && text.count == word + 1 + 2 * size &&
            parse_digits((orr_items){text.bytes + word + 1, 2 * size}, 16, bits) &&
            isnan(real_of(*bits, size)));
}

static orr_status read_real(sqlite3_stmt *row, int column, size_t size, uint64_t *bits)
{
    const int kind = sqlite3_column_type(row, column);
    if (kind != SQLITE_FLOAT && kind != SQLITE_INTEGER) {
        orr_items text = {0};
        ORR_TRY(kind == SQLITE_TEXT ? orr_cell_read_bytes(row, column, SIZE_MAX, &text) : ORR_OK);
        return parse_nan(text, size, bits) ? ORR_OK
                                           : ORR_FAIL(ORR_INVALID, "must be a number, or 'NaN'");
    }
    const double wide = sqlite3_column_double(row, column);
    if (size == sizeof wide) {
        memcpy(bits, &wide, sizeof wide);
        return ORR_OK;
    }
    const float narrow = (float)wide;
    memcpy(bits, &narrow, sizeof narrow);
    return isinf(narrow) && !isinf(wide) ? ORR_FAIL(ORR_INVALID, "is too large for an f32")
                                         : ORR_OK;
}

static orr_status read_integer(sqlite3_stmt *row, int column, const orr_scalar *scalar,
                               uint64_t *bits)
{
    const int kind = sqlite3_column_type(row, column);
    const bool is_signed = orr_type_is_signed(scalar->type);
    const uint64_t most = UINT64_MAX >> (64 - 8 * scalar->size + is_signed);
    const int64_t least = is_signed ? -(int64_t)most - 1 : 0;
    bool is_valid = kind == SQLITE_NULL && scalar->type == ORR_ENTITY;
    if (kind == SQLITE_INTEGER) {
        const int64_t number = sqlite3_column_int64(row, column);
        *bits = (uint64_t)number;
        is_valid = number >= least && (number < 0 || *bits <= most);
    } else if (kind == SQLITE_TEXT && is_64_unsigned(scalar)) {
        orr_items text;
        ORR_TRY(orr_cell_read_bytes(row, column, SIZE_MAX, &text));
        is_valid = parse_digits(text, 10, bits);
    }
    if (!is_valid) {
        /* A bool's other values are refused later, unless they were written in place. */
        return ORR_FAIL(ORR_INVALID, "must be an integer from %" PRId64 " to %" PRIu64 "%s", least,
                        scalar->type == ORR_BOOL ? 1 : most,
                        is_64_unsigned(scalar) ? ", in quotes from 2^63 on" : "");
    }
    return ORR_OK;
}

orr_status orr_cell_read(sqlite3_stmt *row, int column, const orr_scalar *scalar, uint8_t *value)
{
    if (scalar->type == ORR_STRING) {
        return read_string(row, column, scalar->size, value + scalar->offset);
    }
    uint64_t bits = 0;
    ORR_TRY(orr_type_is_float(scalar->type) ? read_real(row, column, scalar->size, &bits)
                                            : read_integer(row, column, scalar, &bits));
    memcpy(value + scalar->offset, &bits, scalar->size);
    return ORR_OK;
}
