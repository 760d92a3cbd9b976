#include "cli/model/value.h"

#include "cli/text/failure.h"
#include "cli/text/number.h"
#include "cli/text/unicode.h"
#include "cli/text/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow integer is a wide one's start");

value_type value_type_of(uint32_t type, size_t length, size_t count)
{
    orr_type_info info = ORR_INIT(orr_type_info, .scalars = 1);
    orr_type_describe(type, &info);
    return (value_type){.type = type,
                        .name = info.name,
                        .scalar = info.scalar,
                        .scalar_size = type == ORR_STRING ? length : info.size / info.scalars,
                        .parts = info.scalars,
                        .scalars = info.scalars * (count > 0 ? count : 1),
                        .dimensions = info.dimensions};
}

uint64_t largest_whole(const value_type *type)
{
    const bool has_sign_bit = is_signed(type) || type->scalar == ORR_ENTITY;
    return UINT64_MAX >> (64 - 8 * type->scalar_size + has_sign_bit);
}

uint64_t load_whole(const value_type *type, const void *scalar)
{
    uint64_t bits = 0;
    memcpy(&bits, scalar, type->scalar_size);
    return is_signed(type) && bits > largest_whole(type) ? bits | ~largest_whole(type) : bits;
}

void store_whole(const value_type *type, uint64_t bits, void *scalar)
{
    memcpy(scalar, &bits, type->scalar_size);
}

double load_real(const value_type *type, const void *scalar)
{
    if (type->scalar == ORR_F32) {
        float single;
        memcpy(&single, scalar, sizeof single);
        return single;
    }
    double number;
    memcpy(&number, scalar, sizeof number);
    return number;
}

void store_real(const value_type *type, double number, void *scalar)
{
    if (type->scalar == ORR_F32) {
        memcpy(scalar, &(float){(float)number}, sizeof(float));
    } else {
        memcpy(scalar, &number, sizeof number);
    }
}

void add_part_name(buffer *to, const value_type *type, size_t position, char separator)
{
    if (type->scalars > type->parts) {
        buffer_format(to, "%c%zu", separator, position / type->parts);
        separator = '_';
    }
    const size_t part = position % type->parts;
    if (type->type == ORR_MAT4F) {
        buffer_format(to, "%c%zu", separator, part);
    } else if (is_box(type)) {
        buffer_format(to, "%c%s_%c", separator, part < type->dimensions ? "min" : "max",
                      "xyz"[part % type->dimensions]);
    } else if (is_sphere(type) && part == type->dimensions) {
        buffer_format(to, "%cradius", separator);
    } else if (type->parts > 1) {
        buffer_format(to, "%c%c", separator, "xyzw"[part]);
    }
}

void add_scalar(buffer *to, const value_type *type, const void *scalar)
{
    if (type->scalar == ORR_STRING) {
        buffer_add(to, scalar, strnlen(scalar, type->scalar_size));
        return;
    }
    if (is_real(type)) {
        add_real(to, load_real(type, scalar), type->scalar == ORR_F32);
        return;
    }
    const uint64_t bits = load_whole(type, scalar);
    const bool negative = is_signed(type) && bits > INT64_MAX;
    if (type->scalar == ORR_BOOL) {
        buffer_add_text(to, bits != 0 ? "true" : "false");
    } else if (type->scalar != ORR_ENTITY || bits != ORR_NONE) {
        add_whole(to, negative, negative ? 0 - bits : bits);
    }
}

static void add_json_scalar(buffer *to, const value_type *type, const void *scalar)
{
    if (type->scalar == ORR_STRING) {
        add_json_string(to, scalar, strnlen(scalar, type->scalar_size));
    } else if (type->scalar == ORR_ENTITY && load_whole(type, scalar) == ORR_NONE) {
        buffer_add_text(to, "null");
    } else if (type->scalar == ORR_ENTITY ||
               (is_real(type) && !isfinite(load_real(type, scalar)))) {
        buffer_add_char(to, '"');
        add_scalar(to, type, scalar);
        buffer_add_char(to, '"');
    } else {
        add_scalar(to, type, scalar);
    }
}

void add_json_value(buffer *to, const value_type *type, const void *value)
{
    for (size_t at = 0; at < type->scalars; at++) {
        if (type->scalars > 1) {
            buffer_add_char(to, at == 0 ? '[' : ',');
        }
        add_json_scalar(to, type, scalar_at(type, value, at));
    }
    if (type->scalars > 1) {
        buffer_add_char(to, ']');
    }
}

static bool parse_string(const value_type *type, const char *text, void *scalar)
{
    const size_t length = strlen(text);
    if (length > type->scalar_size) {
        return FAIL("%s has %zu bytes, and the field holds %zu", QUOTED(text), length,
                    type->scalar_size);
    }
    memset(scalar, 0, type->scalar_size);
    memcpy(scalar, text, length); /* NOLINT(bugprone-not-null-terminated-result): may be full. */
    return true;
}

static bool parse_bool(const value_type *type, const char *text, void *scalar)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "f", "t"};
    for (size_t at = 0; at < COUNT_OF(words); at++) {
        if (strcasecmp(text, words[at]) == 0) {
            store_whole(type, at % 2, scalar);
            return true;
        }
    }
    return FAIL("%s is not true or false", QUOTED(text));
}

static bool parse_integer(const value_type *type, const char *text, void *scalar)
{
    bool negative;
    uint64_t magnitude;
    TRY(parse_whole(text, &negative, &magnitude));
    const uint64_t highest = largest_whole(type), lowest = is_signed(type) ? highest + 1 : 0;
    if (magnitude > (negative ? lowest : highest)) {
        return FAIL("%s is outside the range of %s, %s%" PRIu64 " to %" PRIu64, QUOTED(text),
                    type->name, lowest > 0 ? "-" : "", lowest, highest);
    }
    store_whole(type, negative ? 0 - magnitude : magnitude, scalar);
    return true;
}

/* A command that ends in `as name;` succeeds, so its ';' is not dropped. */
static bool find_named(const name_map *names, const char *name, size_t *entity)
{
    buffer ended = {0};
    bool is_found = map_get(names, name, entity);
    if (!is_found) {
        buffer_format(&ended, "%s;", name);
        is_found = map_get(names, ended.bytes, entity);
    }
    buffer_free(&ended);
    return is_found;
}

bool parse_entity(const char *text, const name_map *names, orr_entity *entity)
{
    *entity = ORR_NONE;
    if (text[0] == '$' && names != NULL) {
        size_t named;
        if (!find_named(names, text + 1, &named)) {
            return FAIL("no entity is named %s; `spawn ... as NAME` gives a name", QUOTED(text));
        }
        *entity = named;
        return true;
    }
    if (strcmp(text, "none") == 0 || strcmp(text, "null") == 0) {
        return true;
    }
    const bool is_digits = text[strspn(text, "0123456789")] == '\0';
    return (is_digits && parse_count(text, entity) && *entity <= INT64_MAX) ||
           FAIL("%s is not an entity id", QUOTED(text));
}

bool parse_scalar(const value_type *type, const char *text, void *scalar)
{
    if (type->scalar == ORR_STRING) {
        return parse_string(type, text, scalar);
    }
    if (type->scalar == ORR_BOOL) {
        return parse_bool(type, text, scalar);
    }
    if (type->scalar == ORR_ENTITY) {
        orr_entity entity = ORR_NONE;
        TRY(text[0] == '\0' || parse_entity(text, NULL, &entity));
        store_whole(type, entity, scalar);
        return true;
    }
    if (is_real(type)) {
        double number;
        TRY(parse_real(text, type->scalar == ORR_F32, &number));
        store_real(type, number, scalar);
        return true;
    }
    return parse_integer(type, text, scalar);
}

static bool parse_piece(const value_type *type, const char *piece, const name_map *names,
                        void *scalar)
{
    if (type->scalar != ORR_STRING && type->scalar != ORR_ENTITY) {
        return parse_scalar(type, piece, scalar);
    }
    if (type->scalar == ORR_STRING && piece[0] != '"') {
        return FAIL("text goes in double quotes, as in %s", QUOTED(piece));
    }
    buffer text = {0};
    orr_entity entity;
    bool ok = unquote(piece, &text);
    if (ok && type->scalar == ORR_STRING) {
        ok = parse_string(type, text.bytes, scalar);
    } else if (ok) {
        ok = parse_entity(text.bytes, names, &entity);
        store_whole(type, entity, scalar);
    }
    buffer_free(&text);
    return ok;
}

bool parse_value(const value_type *type, const char *text, const name_map *names, void *value)
{
    word_list pieces = {0};
    bool ok = split_commas(text, &pieces);
    if (ok && pieces.count != type->scalars) {
        ok = FAIL("%s is %zu value%s, not %zu%s", QUOTED(text), pieces.count,
                  pieces.count == 1 ? "" : "s", type->scalars,
                  pieces.count < type->scalars ? "; join them with commas and no spaces" : "");
    }
    for (size_t at = 0; ok && at < pieces.count; at++) {
        ok = parse_piece(type, pieces.items[at], names, (char *)value + at * type->scalar_size);
    }
    words_free(&pieces);
    return ok;
}

static bool parse_json_scalar(const value_type *type, const json_value *given,
                              const name_map *names, void *scalar)
{
    const bool is_entity = type->scalar == ORR_ENTITY;
    if (is_entity && json_is(given, JSON_FORM_NULL)) {
        store_whole(type, ORR_NONE, scalar);
        return true;
    }
    buffer text = {0};
    const bool ok =
        json_scalar_text(given, is_exact(type), &text) &&
        (is_entity && text.bytes[0] == '$' ? parse_piece(type, text.bytes, names, scalar)
                                           : parse_scalar(type, text.bytes, scalar));
    buffer_free(&text);
    return ok;
}

bool parse_json_value(const value_type *type, const json_value *given, const name_map *names,
                      void *value)
{
    if (type->scalars > 1 && json_count(given) != type->scalars) {
        return FAIL("must be a flat array of %zu values", type->scalars);
    }
    for (size_t at = 0; at < type->scalars; at++) {
        TRY(parse_json_scalar(type, type->scalars > 1 ? json_child(given, at) : given, names,
                              (char *)value + at * type->scalar_size));
    }
    return true;
}

bool check_bounds(const value_type *type, const void *value, size_t *position)
{
    for (size_t at = 0; at < type->parts; at++) {
        *position = at;
        const double number = load_real(type, scalar_at(type, value, at));
        if (!isfinite(number)) {
            return FAIL("%g is not a finite coordinate", number);
        }
        if (at >= type->dimensions && is_sphere(type) && number < 0) {
            return FAIL("the radius %g is negative", number);
        }
        if (at >= type->dimensions && is_box(type)) {
            const double low = load_real(type, scalar_at(type, value, at - type->dimensions));
            TRY(low <= number || FAIL("the maximum %.9g is below the minimum %.9g", number, low));
        }
    }
    return true;
}

bool values_equal(const value_type *type, const void *a, const void *b)
{
    for (size_t at = 0; at < type->scalars; at++) {
        const char *left = scalar_at(type, a, at), *right = scalar_at(type, b, at);
        const bool same = type->scalar == ORR_STRING ? strncmp(left, right, type->scalar_size) == 0
                          : is_real(type) ? load_real(type, left) == load_real(type, right)
                                          : memcmp(left, right, type->scalar_size) == 0;
        if (!same) {
            return false;
        }
    }
    return true;
}
