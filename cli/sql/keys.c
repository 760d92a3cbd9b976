#include "cli/sql/keys.h"

#include "cli/model/list.h"
#include "cli/sql/sql.h"
#include "cli/text/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { U64_DIGITS = 20 };

const char *sql_declared_type(const value_type *type)
{
    if (type->item != NULL) {
        return type->item->desc.list == ORR_LIST_BYTES ? "BLOB" : "TEXT";
    }
    switch (type->scalar) {
    case ORR_STRING:
        return "TEXT";
    case ORR_ENTITY:
        return SQL_ENTITY;
    case ORR_BOOL:
        return SQL_BOOL;
    case ORR_U64:
        return SQL_U64;
    default:
        return is_real(type) ? "REAL" : "INTEGER";
    }
}

/* Whether a text could be what sql_result() makes of a u64. */
static bool is_large_number(const char *text, size_t length)
{
    bool is_large = length == U64_DIGITS || (length == U64_DIGITS - 1 && text[0] == '9');
    for (size_t at = 0; is_large && at < length; at++) {
        is_large = text[at] >= '0' && text[at] <= '9';
    }
    return is_large;
}

static int compare_bytes(const char *a, size_t a_length, const char *b, size_t b_length)
{
    const int order = memcmp(a, b, least(a_length, b_length));
    return order != 0 ? order : (a_length > b_length) - (a_length < b_length);
}

/* As bytes, but a large number that lacks a digit is compared as if it started with a zero. A UNION
 * may bring other texts here, and they keep their order. */
static int compare_large_numbers(void *context, int a_length, const void *a, int b_length,
                                 const void *b)
{
    (void)context;
    const char *texts[2] = {a, b};
    size_t lengths[2] = {(size_t)a_length, (size_t)b_length};
    char padded[2][U64_DIGITS] = {"0", "0"};
    for (int side = 0; side < 2; side++) {
        if (lengths[side] == U64_DIGITS - 1 && is_large_number(texts[side], lengths[side])) {
            memcpy(padded[side] + 1, texts[side], lengths[side]++);
            texts[side] = padded[side];
        }
    }
    const int order = compare_bytes(texts[0], lengths[0], texts[1], lengths[1]);
    return order != 0 ? order : a_length - b_length;
}

int sql_add_collation(sqlite3 *sql)
{
    return sqlite3_create_collation(sql, SQL_U64_ORDER, SQLITE_UTF8, NULL, compare_large_numbers);
}

void sql_result_json(sqlite3_context *context, const value_type *type, const void *value)
{
    buffer made = {0};
    add_json_value(&made, type, value);
    sqlite3_result_text64(context, made.bytes, made.length, free, SQLITE_UTF8);
}

static void list_result(sqlite3_context *context, const component *item, const orr_list *list)
{
    buffer made = {0};
    buffer_cut(&made, 0);
    if (item->desc.list == ORR_LIST_BYTES) {
        buffer_add(&made, list->items, list->count);
        sqlite3_result_blob64(context, made.bytes, made.length, free);
    } else {
        add_list(&made, item, list);
        sqlite3_result_text64(context, made.bytes, made.length, free, SQLITE_UTF8);
    }
}

void sql_result(sqlite3_context *context, const value_type *type, const void *scalar)
{
    if (type->item != NULL) {
        list_result(context, type->item, scalar);
    } else if (type->scalar == ORR_STRING) {
        const size_t length = strnlen(scalar, type->scalar_size);
        sqlite3_result_text(context, allocated(strndup(scalar, length)), (int)length, free);
    } else if (is_real(type)) {
        const double number = load_real(type, scalar);
        sqlite3_result_double(context,
                              type->scalar == ORR_F32 ? widen_as_printed((float)number) : number);
    } else {
        const uint64_t bits = load_whole(type, scalar);
        if (type->scalar == ORR_U64 && bits > INT64_MAX) {
            sqlite3_result_text(context,
                                allocated(sqlite3_mprintf("%llu", (unsigned long long)bits)), -1,
                                sqlite3_free);
        } else if (type->scalar != ORR_ENTITY || bits != ORR_NONE) {
            sqlite3_result_int64(context, (int64_t)bits);
        }
    }
}

/* Converts a copy, since the statement may use the value again as text. One from
 * sqlite3_value_dup() will not do: it has no connection, and from SQLite 3.52 converting needs one.
 */
static int read_number(sqlite3_stmt *echo, sqlite3_value *value, int64_t *whole, double *real)
{
    if (sqlite3_value_type(value) == SQLITE_TEXT) {
        sqlite3_reset(echo);
        const bool is_copied =
            sqlite3_bind_value(echo, 1, value) == SQLITE_OK && sqlite3_step(echo) == SQLITE_ROW;
        value = is_copied ? sqlite3_column_value(echo, 0) : NULL;
    }
    const int type = value != NULL ? sqlite3_value_numeric_type(value) : SQLITE_NULL;
    const bool is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT;
    *whole = is_number ? sqlite3_value_int64(value) : 0;
    *real = is_number ? sqlite3_value_double(value) : 0;
    sqlite3_reset(echo);
    return type;
}

static uint64_t whole_bound(const value_type *type, int kind, int64_t whole, double real,
                            bool is_upper)
{
    const uint64_t highest = largest_whole(type);
    if (kind == SQLITE_FLOAT) {
        /* One step outward covers the integers that round to this double. */
        real = nextafter(real, is_upper ? INFINITY : -INFINITY);
        if (real >= 0x1p63) {
            return real < (double)highest ? (uint64_t)real
                   : is_upper             ? highest
                                          : highest & ~0xfffull;
        }
        whole = real <= -0x1p63 ? INT64_MIN : (int64_t)real;
    }
    if (whole >= 0) {
        return (uint64_t)whole < highest ? (uint64_t)whole : highest;
    }
    const int64_t lowest = is_signed(type) ? -(int64_t)highest - 1 : 0;
    return (uint64_t)(whole > lowest ? whole : lowest);
}

bool sql_bound(sqlite3_stmt *echo, const value_type *type, sqlite3_value *value, bool is_upper,
               void *key)
{
    if (type->scalar == ORR_STRING) {
        TRY(sqlite3_value_type(value) == SQLITE_TEXT);
        const char *text = allocated((void *)sqlite3_value_text(value));
        /* It may be a u64, which is compared with a text as a number. */
        TRY(!is_large_number(text, strlen(text)));
        /* No stored key lies between a text and the part of it that the field could hold. */
        memset(key, 0, type->scalar_size);
        memcpy(key, text, strnlen(text, type->scalar_size));
        return true;
    }
    int64_t whole;
    double real;
    const int kind = read_number(echo, value, &whole, &real);
    TRY(kind == SQLITE_INTEGER || kind == SQLITE_FLOAT);
    if (is_real(type)) {
        TRY(type->scalar == ORR_F64 || fabs(real) <= FLT_MAX);
        store_real(type, real, key);
    } else {
        store_whole(type, whole_bound(type, kind, whole, real, is_upper), key);
    }
    return true;
}

orr_entity sql_entity(sqlite3_stmt *echo, sqlite3_value *value)
{
    int64_t whole;
    double real;
    const int kind = read_number(echo, value, &whole, &real);
    return (kind == SQLITE_INTEGER || kind == SQLITE_FLOAT) && whole > 0 ? (orr_entity)whole
                                                                         : ORR_NONE;
}
