/* Writing the bits of docs/wire-format.md into a buffer of fixed size.
 *
 * Nothing is checked as it goes. Past its limit a writer only overwrites the buffer's slack, and
 * orr_bits_overflowed() says so. Assigning an earlier copy of a writer takes back what followed. */
#ifndef ORR_NET_BITS_H
#define ORR_NET_BITS_H

#include "base/assert.h"
#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    ORR_WIRE_VERSION = 1,
    ORR_BITS_SLACK = 9, /* Bytes that a buffer has beyond its limit. */
    ORR_MOST_BITS = 56  /* In one put. */
};

typedef struct orr_bit_writer {
    uint8_t *start;
    uint8_t *at;
    uint8_t *stop;  /* The byte after the one at its limit. */
    uint64_t held;  /* The bits of the byte at `at`, */
    uint32_t count; /* fewer than 8. */
} orr_bit_writer;

static inline orr_bit_writer orr_bits_into(uint8_t *buffer, size_t limit)
{
    return (orr_bit_writer){buffer, buffer, buffer + limit + 1, 0, 0};
}

static inline size_t orr_bits_written(const orr_bit_writer *out)
{
    return (size_t)(out->at - out->start) * 8 + out->count;
}

static inline bool orr_bits_overflowed(const orr_bit_writer *out)
{
    return out->at + (out->count > 0) >= out->stop;
}

static inline uint32_t orr_bit_length(uint64_t value)
{
    return 63 - (uint32_t)__builtin_clzll(value | 1) + (value != 0);
}

static inline uint64_t orr_low_bits(uint64_t value, uint32_t width)
{
    return value & (((uint64_t)1 << width) - 1);
}

/* Makes a new writer go on after the first `bits` that its buffer has. */
static inline void orr_bits_resume(orr_bit_writer *out, size_t bits)
{
    out->at += bits / 8;
    out->count = bits % 8;
    out->held = orr_low_bits(*out->at, out->count);
}

/* For a caller that knows that they end before the writer's stop. */
ORR_INLINE void orr_put_bits_within(orr_bit_writer *out, uint64_t value, uint32_t width)
{
    ORR_ASSERT(width <= ORR_MOST_BITS && value >> width == 0);
    const uint64_t held = out->held | value << out->count;
    const uint32_t count = out->count + width;
    memcpy(out->at, &held, sizeof held);
    out->at += count / 8;
    out->held = held >> (count & ~7u);
    out->count = count % 8;
}

ORR_INLINE void orr_put_bits(orr_bit_writer *out, uint64_t value, uint32_t width)
{
    orr_put_bits_within(out, value, width);
    out->at = out->at < out->stop ? out->at : out->stop;
}

/* Copies `count` bits of any bytes, from bit `first` on. 7 more bytes may be read. */
static inline void orr_put_bit_run(orr_bit_writer *out, const uint8_t *bytes, size_t first,
                                   size_t count)
{
    for (size_t at = first; at < first + count && out->at < out->stop; at += ORR_MOST_BITS) {
        const uint32_t width = (uint32_t)ORR_MIN(first + count - at, (size_t)ORR_MOST_BITS);
        uint64_t word;
        memcpy(&word, bytes + at / 8, sizeof word);
        orr_put_bits(out, orr_low_bits(word >> at % 8, width), width);
    }
}

/* It reads no byte but those. */
static inline void orr_put_bytes(orr_bit_writer *out, const void *bytes, size_t size)
{
    const size_t last = ORR_MIN(size, (size_t)ORR_MOST_BITS / 8);
    uint64_t word = 0;
    orr_put_bit_run(out, bytes, 0, 8 * (size - last));
    if (last > 0) {
        memcpy(&word, (const uint8_t *)bytes + size - last, last);
        orr_put_bits(out, word, (uint32_t)last * 8);
    }
}

static inline void orr_put_number(orr_bit_writer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        orr_put_bits(out, (value & 0x7f) | 0x80, 8);
    }
    orr_put_bits(out, value, 8);
}

static inline void orr_put_signed(orr_bit_writer *out, int64_t value)
{
    orr_put_number(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

static inline void orr_put_id(orr_bit_writer *out, uint64_t entity)
{
    orr_put_number(out, entity & UINT32_MAX);
    orr_put_number(out, entity >> 32);
}

/* Some bits, the first of them lowest. */
typedef struct orr_word {
    uint64_t bits;
    uint32_t width;
} orr_word;

ORR_INLINE orr_word orr_gap_word(size_t gap)
{
    /* Most are short, and are looked up. */
#define ORR_TOP(n) (((n) > 1) + ((n) > 3) + ((n) > 7) + ((n) > 15) + ((n) > 31))
#define ORR_GAP(n)                                                                                 \
    {                                                                                              \
        ((n) % (1u << ORR_TOP(n)) * 2 + 1) << ORR_TOP(n), 2 * ORR_TOP(n) + 1                       \
    }
#define ORR_4_GAPS(n) ORR_GAP(n), ORR_GAP((n) + 1), ORR_GAP((n) + 2), ORR_GAP((n) + 3)
#define ORR_16_GAPS(n) ORR_4_GAPS(n), ORR_4_GAPS((n) + 4), ORR_4_GAPS((n) + 8), ORR_4_GAPS((n) + 12)
    static const struct {
        uint16_t bits, width;
    } words[] = {ORR_16_GAPS(0), ORR_16_GAPS(16), ORR_16_GAPS(32), ORR_16_GAPS(48)};
    if (ORR_LIKELY(gap < ORR_COUNT_OF(words))) {
        return (orr_word){words[gap].bits, words[gap].width};
    }
    const uint32_t top = orr_bit_length(gap) - 1;
    return (orr_word){(orr_low_bits(gap, top) * 2 + 1) << top, 2 * top + 1};
}

ORR_INLINE void orr_put_gap(orr_bit_writer *out, uint32_t gap)
{
    const orr_word word = orr_gap_word(gap);
    orr_put_bits(out, word.bits, word.width);
}

/* Gives the bytes so far. */
static inline size_t orr_put_padding(orr_bit_writer *out)
{
    orr_put_bits(out, 0, (8 - out->count) % 8);
    return (size_t)(out->at - out->start);
}

#endif
