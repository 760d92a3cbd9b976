#include "net/parts.h"

#include "base/utf8.h"

static bool has_field_news(const orr_sent_field *field, const orr_field_age *age, orr_need need)
{
    return age->changed > need.since && (need.is_owner || !field->is_private);
}

bool orr_cell_has_news(const orr_mirror *mirror, const orr_cell *cell, orr_need need)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    const orr_field_age *ages = orr_cell_ages(mirror, cell);
    if (component->is_private && !need.is_owner) {
        return false;
    }
    if (cell->turned > need.since || !cell->is_present) {
        return cell->turned > need.since && (cell->is_present || need.since > 0);
    }
    if (component->list != 0) {
        return ages[0].changed > need.since;
    }
    bool has_any = false;
    for (size_t at = 0; at < component->fields.count; at++) {
        has_any |= has_field_news(&component->fields.items[at], &ages[at], need);
    }
    return has_any;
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

/* The bits that any of a stepped field's numbers needs, or ORR_RAW_WIDTH. */
static uint32_t full_width(const orr_sent_field *field, const uint8_t *scalars)
{
    uint32_t folded = 0;
    for (size_t at = 0; at < field->scalar_count; at++) {
        const double steps = orr_steps_at(field, scalars, at);
        if (!(fabs(steps) < ORR_MOST_STEPS)) {
            return ORR_RAW_WIDTH;
        }
        folded |= orr_fold_sign((int32_t)steps);
    }
    return orr_bit_length(folded);
}

/* Gives the width that it has chosen. No value that the client may hold is more than `travel` steps
 * from the present one. */
ORR_INLINE uint32_t put_width(orr_bit_writer *out, uint32_t far_width, uint32_t travel)
{
    const uint32_t choice = orr_choose_width(
        far_width, far_width != ORR_RAW_WIDTH ? orr_bit_length(travel) + 1 : far_width);
    orr_put_bits(out, choice, ORR_WIDTH_BITS);
    return choice >> 1;
}

static void put_stepped(orr_bit_writer *out, const orr_sent_field *field, const uint8_t *scalars,
                        uint32_t travel)
{
    const uint32_t width = put_width(out, full_width(field, scalars), travel);
    if (width == ORR_RAW_WIDTH) {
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
    const uint32_t folded = orr_fold_sign(whole[0]) | orr_fold_sign(whole[1]) |
                            orr_fold_sign(whole[2]) | orr_fold_sign(whole[3]);
    const uint32_t width = put_width(out, orr_bit_length(folded), travel);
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
    if (orr_is_few(field) &&
        orr_few_steps(value + field->offset, field->scalar_count, field->few.per_step, &steps)) {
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

ORR_INLINE void put_head(orr_bit_writer *out, const orr_mirror *mirror, uint32_t index,
                         uint32_t choice)
{
    const orr_word head = orr_part_head(mirror->layout, index, choice);
    orr_put_bits(out, head.bits, head.width);
}

void orr_put_whole_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                        bool is_owner)
{
    const orr_sent_component *component = orr_sent_at(mirror, cell->index);
    put_head(out, mirror, cell->index, cell->is_present ? ORR_WHOLE : ORR_REMOVE);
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

void orr_put_patch(orr_bit_writer *out, const orr_mirror *mirror, uint32_t index,
                   const orr_field_age *ages, orr_need need)
{
    const orr_sent_component *component = orr_sent_at(mirror, index);
    const uint8_t *value = orr_body_value(&mirror->columns[index], ages);
    orr_bit_writer copy = *out;
    put_head(&copy, mirror, index, ORR_PATCH);
    for (size_t at = 0; at < component->fields.count; at++) {
        const bool is_sent = has_field_news(&component->fields.items[at], &ages[at], need);
        orr_put_bits(&copy, is_sent, 1);
        if (is_sent) {
            put_field(&copy, &component->fields.items[at], value,
                      need.is_near ? ages[at].travel + ages[at].earlier_travel : ORR_FAR);
        }
    }
    *out = copy;
}

void orr_put_part(orr_bit_writer *out, const orr_mirror *mirror, const orr_cell *cell,
                  orr_need need)
{
    if (cell->turned > need.since || orr_sent_at(mirror, cell->index)->list != 0) {
        orr_put_whole_part(out, mirror, cell, need.is_owner);
    } else {
        orr_put_patch(out, mirror, cell->index, orr_cell_ages(mirror, cell), need);
    }
}

void orr_put_parts(orr_bit_writer *out, const orr_mirror *mirror, const orr_mirror_row *row,
                   orr_need need)
{
    for (const orr_cell *cell = row->cells; cell != NULL; cell = cell->next) {
        if (orr_cell_has_news(mirror, cell, need)) {
            orr_put_part(out, mirror, cell, need);
        }
    }
}
