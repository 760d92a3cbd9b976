#include "net/parts.h"

#include "base/utf8.h"

/* The choices, lowest bit first. */
enum { PATCH = 0, WHOLE = 1, REMOVE = 3 };

enum { RAW_WIDTH = 31 };

static bool has_field_news(const orr_sent_field *field, const orr_field_age *age, orr_need need)
{
    return age->changed > need.since && (need.is_owner || !field->is_private);
}

ORR_INLINE bool has_news(const orr_sent_component *component, const orr_cell *cell, orr_need need)
{
    if (component->is_private && !need.is_owner) {
        return false;
    }
    if (cell->turned > need.since || !cell->is_present) {
        return cell->turned > need.since && (cell->is_present || need.since > 0);
    }
    if (component->list != 0) {
        return cell->ages[0].changed > need.since;
    }
    bool has_any = false;
    for (size_t at = 0; at < component->fields.count; at++) {
        has_any |= has_field_news(&component->fields.items[at], &cell->ages[at], need);
    }
    return has_any;
}

bool orr_cell_has_news(const orr_mirror *mirror, const orr_cell *cell, orr_need need)
{
    return has_news(orr_sent_at(mirror, cell->index), cell, need);
}

/* What was written in place was never checked, so a bool may be above 1 and a string not UTF-8. */
static void put_scalar(orr_bit_writer *out, const orr_sent_field *field, const uint8_t *scalar)
{
    uint64_t bits = 0;
    if (field->scalar == ORR_STRING) {
        const size_t length = orr_utf8_length(scalar, field->scalar_size);
        orr_put_number(out, length);
        orr_put_bytes(out, scalar, length);
        return;
    }
    memcpy(&bits, scalar, field->scalar_size);
    switch (field->scalar) {
    case ORR_BOOL:
        orr_put_bits(out, bits != 0, 1);
        break;
    case ORR_I16:
        orr_put_signed(out, (int16_t)bits);
        break;
    case ORR_I32:
        orr_put_signed(out, (int32_t)bits);
        break;
    case ORR_I64:
        orr_put_signed(out, (int64_t)bits);
        break;
    case ORR_U16:
    case ORR_U32:
    case ORR_U64:
        orr_put_number(out, bits);
        break;
    case ORR_ENTITY:
        orr_put_id(out, bits);
        break;
    default:
        orr_put_bytes(out, scalar, field->scalar_size);
    }
}

/* The bits that any of a stepped field's numbers needs, or RAW_WIDTH. */
static uint32_t full_width(const orr_sent_field *field, const uint8_t *scalars)
{
    uint32_t any = 0, magnitudes = 0;
    for (size_t at = 0; at < field->scalar_count; at++) {
        const double steps = orr_steps_at(field, scalars, at);
        if (!(fabs(steps) < ORR_MOST_STEPS)) {
            return RAW_WIDTH;
        }
        const int32_t whole = (int32_t)steps;
        any |= (uint32_t)whole;
        magnitudes |= (uint32_t)(whole < 0 ? ~whole : whole);
    }
    return any != 0 ? orr_bit_length(magnitudes) + 1 : 0;
}

/* Gives the width that it has chosen. No value that the client may hold is more than `travel` steps
 * from the present one. */
ORR_INLINE uint32_t put_width(orr_bit_writer *out, uint32_t far_width, uint32_t travel)
{
    const uint32_t near_width = orr_bit_length(travel) + 1;
    const bool is_near = near_width < far_width && far_width != RAW_WIDTH;
    const uint32_t width = is_near ? near_width : far_width;
    orr_put_bits(out, width << 1 | is_near, 6);
    return width;
}

static void put_stepped(orr_bit_writer *out, const orr_sent_field *field, const uint8_t *scalars,
                        uint32_t travel)
{
    const uint32_t width = put_width(out, full_width(field, scalars), travel);
    if (width == RAW_WIDTH) {
        orr_put_bytes(out, scalars, (size_t)field->scalar_count * field->scalar_size);
        return;
    }
    for (size_t at = 0; at < field->scalar_count; at++) {
        orr_put_bits(out, orr_low_bits((uint32_t)(int32_t)orr_steps_at(field, scalars, at), width),
                     width);
    }
}

/* The same for a field that orr_few_steps() takes. Two of its numbers fit in one put. */
ORR_INLINE void put_few(orr_bit_writer *out, uint32_t count, orr_float4 steps, uint32_t travel)
{
    const orr_int4 whole = __builtin_convertvector(steps, orr_int4);
    const orr_int4 signs_folded = (whole ^ whole >> 31) + (whole ^ whole >> 31) - (whole != 0);
    const uint32_t width = put_width(out,
                                     orr_bit_length((uint32_t)(signs_folded[0] | signs_folded[1] |
                                                               signs_folded[2] | signs_folded[3])),
                                     travel);
    const orr_int4 low = whole & (int32_t)((1u << width) - 1);
    orr_put_bits(out, (uint32_t)low[0] | (uint64_t)low[1] << width, ORR_MIN(count, 2u) * width);
    if (count > 2) {
        orr_put_bits(out, (uint32_t)low[2] | (uint64_t)low[3] << width, (count - 2) * width);
    }
}

static ORR_NOINLINE void put_any(orr_bit_writer *out, const orr_sent_field *field,
                                 const uint8_t *scalars, uint32_t travel)
{
    if (field->is_stepped) {
        put_stepped(out, field, scalars, travel);
    }
    for (size_t at = 0; !field->is_stepped && at < field->scalar_count; at++) {
        put_scalar(out, field, scalars + at * field->scalar_size);
    }
}

ORR_INLINE void put_field(orr_bit_writer *out, const orr_sent_field *field, const uint8_t *value,
                          uint32_t travel)
{
    orr_float4 steps;
    if (field->is_stepped && orr_few_steps(field, value + field->offset, &steps)) {
        put_few(out, field->scalar_count, steps, travel);
    } else {
        /* Through a copy, so that the caller's writer can stay in registers. */
        orr_bit_writer copy = *out;
        put_any(&copy, field, value + field->offset, travel);
        *out = copy;
    }
}

static void put_list(orr_bit_writer *out, const orr_sent_component *component,
                     const orr_bytes *items)
{
    orr_put_number(out, items->count / component->size);
    if (component->list != ORR_LIST_RECORDS) {
        orr_put_bytes(out, items->items, items->count);
        return;
    }
    for (size_t offset = 0; offset < items->count && !orr_bits_overflowed(out);
         offset += component->size) {
        for (size_t at = 0; at < component->fields.count; at++) {
            put_field(out, &component->fields.items[at], items->items + offset, ORR_FAR);
        }
    }
}

ORR_INLINE void put_head(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                         uint32_t choice)
{
    const uint32_t bits = mirror->layout->index_bits;
    orr_put_bits(out, 1 | cell->index << 1 | choice << (1 + bits),
                 bits + (choice == PATCH ? 2 : 3));
}

void orr_put_whole_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                        bool is_owner)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    put_head(out, mirror, cell, cell->is_present ? WHOLE : REMOVE);
    if (cell->is_present && component->list != 0) {
        put_list(out, component, (const orr_bytes *)orr_cell_value(mirror, cell));
        return;
    }
    for (size_t at = 0; cell->is_present && at < component->fields.count; at++) {
        const orr_sent_field *field = &component->fields.items[at];
        const bool is_sent = is_owner || !field->is_private;
        orr_put_bits(out, is_sent, 1);
        if (is_sent) {
            put_field(out, field, orr_cell_value(mirror, cell), ORR_FAR);
        }
    }
}

ORR_INLINE void put_part(orr_bit_writer *out, const orr_mirror *mirror,
                         const orr_sent_component *component, const orr_cell *cell, orr_need need)
{
    if (ORR_UNLIKELY(cell->turned > need.since || component->list != 0)) {
        orr_bit_writer copy = *out;
        orr_put_whole_part(&copy, mirror, cell, need.is_owner);
        *out = copy;
        return;
    }
    put_head(out, mirror, cell, PATCH);
    for (size_t at = 0; at < component->fields.count; at++) {
        const orr_field_age *age = &cell->ages[at];
        const bool is_sent = has_field_news(&component->fields.items[at], age, need);
        orr_put_bits(out, is_sent, 1);
        if (is_sent) {
            put_field(out, &component->fields.items[at], orr_cell_value(mirror, cell),
                      need.is_near ? age->travel + age->earlier_travel : ORR_FAR);
        }
    }
}

void orr_put_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                  orr_need need)
{
    orr_bit_writer copy = *out;
    put_part(&copy, mirror, orr_sent_at(mirror, cell->index), cell, need);
    *out = copy;
}

void orr_put_update(orr_bit_writer *out, const orr_mirror *mirror, const orr_mirror_row *row,
                    orr_need need)
{
    orr_bit_writer copy = *out;
    orr_put_bits(&copy, ORR_UPDATE, 1);
    for (const orr_cell *cell = row->cells; cell != NULL; cell = cell->next) {
        const orr_sent_component *component = orr_sent_at(mirror, cell->index);
        if (has_news(component, cell, need)) {
            put_part(&copy, mirror, component, cell, need);
        }
    }
    orr_put_bits(&copy, 0, 1);
    *out = copy;
}

void orr_share_part(const orr_mirror *mirror, orr_mirror_row *row, const orr_cell *cell,
                    size_t bits)
{
    orr_bit_writer out = orr_bits_into(row->shared, sizeof row->shared - ORR_BITS_SLACK);
    if (bits == 0) {
        orr_put_bits(&out, ORR_UPDATE, 1);
    } else {
        orr_bits_resume(&out, bits - 1); /* Over the bit that ends its parts. */
    }
    put_part(&out, mirror, orr_sent_at(mirror, cell->index), cell,
             (orr_need){mirror->round - 1, .is_near = true});
    orr_put_bits(&out, 0, 1);
    row->shared_bits = orr_bits_overflowed(&out) ? 0 : (uint8_t)orr_bits_written(&out);
    row->shared_index = (uint16_t)cell->index;
}

void orr_share_all_parts(const orr_mirror *mirror, orr_mirror_row *row)
{
    orr_bit_writer out = orr_bits_into(row->shared, sizeof row->shared - ORR_BITS_SLACK);
    orr_put_update(&out, mirror, row, (orr_need){mirror->round - 1, .is_near = true});
    row->shared_bits = orr_bits_overflowed(&out) ? 0 : (uint8_t)orr_bits_written(&out);
    row->shared_index = UINT16_MAX;
}
