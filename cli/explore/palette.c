#include "cli/explore/palette.h"

#include "cli/explore/members.h"
#include "cli/output/cells.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* Of 53 bits, so that a double holds it. */
static double hash_of(const void *bytes, size_t size)
{
    return (double)(XXH3_64bits(bytes, size) >> 11);
}

static double number_of(const value_type *type, const char *scalar)
{
    if (type->scalar == ORR_STRING) {
        return hash_of(scalar, strnlen(scalar, type->scalar_size));
    }
    if (is_real(type)) {
        return load_real(type, scalar);
    }
    const uint64_t bits = load_whole(type, scalar);
    if (type->scalar == ORR_ENTITY) {
        return bits != ORR_NONE ? hash_of(&bits, sizeof bits) : NAN;
    }
    return is_signed(type) ? (double)(int64_t)bits : (double)bits;
}

static void note_distinct(palette *colours, double number, const char *scalar)
{
    bool is_known = false;
    for (size_t at = 0; at < colours->distinct_count; at++) {
        is_known |= colours->distinct[at].number == number;
    }
    if (!is_known && colours->distinct_count++ < MOST_SWATCHES) {
        swatch *added = &colours->distinct[colours->distinct_count - 1];
        value_type single = colours->by->type;
        single.scalars = single.parts = 1;
        added->number = number;
        add_cell(&added->cell, &single, scalar);
    }
}

double palette_take(palette *colours, const void *value)
{
    if (value == NULL) {
        return NAN;
    }
    const field *by = colours->by;
    const char *scalar = scalar_at(&by->type, (const char *)value + by->desc.offset, colours->part);
    const double number = number_of(&by->type, scalar);
    if (!isfinite(number)) {
        return NAN;
    }
    if (colours->distinct_count <= MOST_SWATCHES) {
        note_distinct(colours, number, scalar);
    }
    colours->low = !colours->has_range || number < colours->low ? number : colours->low;
    colours->high = !colours->has_range || number > colours->high ? number : colours->high;
    colours->has_range = true;
    return number;
}

void palette_finish(palette *colours, buffer *json)
{
    open_member(json, "distinct", '[');
    for (size_t at = 0; at < least(colours->distinct_count, MOST_SWATCHES); at++) {
        swatch *each = &colours->distinct[at];
        open_member(json, NULL, '{');
        number_member(json, "number", each->number);
        start_member(json, "value");
        buffer_format(json, "%s}", each->cell.bytes);
        buffer_free(&each->cell);
    }
    buffer_add_char(json, ']');
    flag_member(json, "hasMore", colours->distinct_count > MOST_SWATCHES);
    number_member(json, "low", colours->has_range ? colours->low : NAN);
    number_member(json, "high", colours->has_range ? colours->high : NAN);
}
