/* Bringing a field of the mirror up to its true value, rounded as a client would have it. */
#ifndef ORR_NET_ROUNDING_H
#define ORR_NET_ROUNDING_H

#include "net/mirror.h"

/* Rounds a number into `*held`, and gives how many steps that has moved it. A number that is too
 * large, or none, is kept as it is. */
ORR_INLINE uint32_t orr_round_number(const orr_sent_field *field, double number, uint8_t *held,
                                     size_t at)
{
    const double old = orr_steps_at(field, held, at);
    const double exact = number * field->per_step;
    /* The sum has no bits left for a fraction. Unlike rint() it needs no call, and never gives -0.
     */
    const double steps = (exact + 0x1.8p52) - 0x1.8p52;
    const bool is_near = fabs(steps) < ORR_MOST_STEPS;
    const double rounded = is_near ? steps * field->step : number;
    bool differs;
    if (field->scalar == ORR_F32) {
        const float narrow = (float)rounded;
        differs = memcmp(held + at * sizeof narrow, (const uint8_t *)&narrow, sizeof narrow) != 0;
        ((float *)held)[at] = narrow;
    } else {
        differs =
            memcmp(held + at * sizeof rounded, (const uint8_t *)&rounded, sizeof rounded) != 0;
        ((double *)held)[at] = rounded;
    }
    if (ORR_LIKELY(is_near && fabs(old) < ORR_MOST_STEPS)) {
        return (uint32_t)fabs(steps - old);
    }
    return differs ? ORR_FAR : 0;
}

/* A quaternion may have any length, and a short one would round to nothing. */
static inline double orr_lengthening(const float *parts)
{
    double square = 0;
    for (size_t at = 0; at < 4; at++) {
        square += (double)parts[at] * parts[at];
    }
    return square > 0 && square < 0.25 ? 1 / sqrt(square) : 1;
}

/* As the loop below, for a field of `count` floats that orr_is_few(). Gives its new steps too.
 * False, with nothing done, if it needs that loop. */
ORR_INLINE bool orr_round_few(const orr_few_field *field, uint32_t count, uint8_t *held,
                              const uint8_t *value, orr_int4 *whole, uint32_t *moved)
{
    orr_float4 exact, old;
    if (ORR_UNLIKELY(!orr_few_steps(value, count, field->per_step, &exact) ||
                     !orr_few_steps(held, count, field->per_step, &old))) {
        return false;
    }
    /* A quaternion with a part of a half or more is not short. */
    if (count == 4 && field->is_quaternion && orr_all_within(exact, field->per_step / 2) &&
        orr_lengthening((const float *)value) != 1) {
        return false;
    }
    const orr_float4 steps = (exact + 0x1.8p23f) - 0x1.8p23f;
    const orr_float4 rounded = steps * field->step;
    const orr_float4 moves = orr_greater4(steps - old, old - steps);
    const orr_float4 halves =
        orr_greater4(moves, (orr_float4){moves[2], moves[3], moves[0], moves[1]});
#pragma GCC unroll 4
    for (uint32_t at = 0; at < 4; at++) {
        if (at < count) {
            ((float *)held)[at] = rounded[at];
        }
    }
    *whole = __builtin_convertvector(steps, orr_int4);
    *moved = (uint32_t)(int32_t)orr_greater4(
        halves, (orr_float4){halves[1], halves[0], halves[3], halves[2]})[0];
    return true;
}

/* Brings one field of `held` up to `value`. Gives 0 if it stays the same, and otherwise how far it
 * has moved. */
ORR_INLINE uint32_t orr_copy_field(const orr_sent_field *field, uint8_t *held, const uint8_t *value)
{
    held += field->offset;
    value += field->offset;
    if (!field->is_stepped) {
        const size_t size = (size_t)field->scalar_count * field->scalar_size;
        const bool differs = orr_value_differs(held, value, size);
        orr_copy_value(held, value, size);
        return differs;
    }
    orr_int4 whole;
    uint32_t moved = 0;
    if (ORR_LIKELY(orr_is_few(field) &&
                   orr_round_few(&field->few, field->scalar_count, held, value, &whole, &moved))) {
        return moved;
    }
    double scale = 1;
    for (size_t at = 0; at < field->scalar_count; at++) {
        if (field->type == ORR_QUATF && at % 4 == 0) {
            scale = orr_lengthening((const float *)value + at);
        }
        const double number = field->scalar == ORR_F32 ? ((const float *)value)[at] * scale
                                                       : ((const double *)value)[at];
        const uint32_t steps = orr_round_number(field, number, held, at);
        moved = ORR_MAX(moved, steps);
    }
    return moved;
}

#endif
