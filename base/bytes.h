/* Writing and reading little-endian records.
 *
 * Both sides remember a failure and then do nothing, so a run of calls needs one check at its end.
 */
#ifndef ORR_BASE_BYTES_H
#define ORR_BASE_BYTES_H

#include "base/vec.h"

#include <string.h>

typedef ORR_VEC(uint8_t) orr_bytes;

typedef struct orr_encoder {
    orr_heap *heap;
    orr_bytes *bytes; /* Appended to. */
    orr_status status;
} orr_encoder;

static inline void orr_put(orr_encoder *out, const void *data, size_t size)
{
    if (size > 0 && out->status == ORR_OK) {
        out->status = ORR_VEC_RESERVE(out->heap, out->bytes, size);
        if (out->status == ORR_OK) {
            memcpy(out->bytes->items + out->bytes->count, data, size);
            out->bytes->count += size;
        }
    }
}

static inline void orr_put_u16(orr_encoder *out, uint16_t value)
{
    orr_put(out, &value, sizeof value);
}

static inline void orr_put_u32(orr_encoder *out, uint32_t value)
{
    orr_put(out, &value, sizeof value);
}

static inline void orr_put_u64(orr_encoder *out, uint64_t value)
{
    orr_put(out, &value, sizeof value);
}

typedef struct orr_byte_reader {
    const uint8_t *at;
    size_t left;
    bool overrun; /* A read went past the end. */
} orr_byte_reader;

/* The next `size` bytes, unaligned, or NULL past the end. */
static inline const void *orr_take(orr_byte_reader *in, size_t size)
{
    if (in->overrun || size > in->left) {
        in->overrun = true;
        return NULL;
    }
    const uint8_t *data = in->at;
    in->at += size;
    in->left -= size;
    return data;
}

/* Copies the next `size` bytes out, or zeros past the end. */
static inline void orr_take_into(orr_byte_reader *in, void *out, size_t size)
{
    const void *data = orr_take(in, size);
    if (data != NULL) {
        memcpy(out, data, size);
    } else {
        memset(out, 0, size);
    }
}

static inline uint16_t orr_take_u16(orr_byte_reader *in)
{
    uint16_t value;
    orr_take_into(in, &value, sizeof value);
    return value;
}

static inline uint32_t orr_take_u32(orr_byte_reader *in)
{
    uint32_t value;
    orr_take_into(in, &value, sizeof value);
    return value;
}

static inline uint64_t orr_take_u64(orr_byte_reader *in)
{
    uint64_t value;
    orr_take_into(in, &value, sizeof value);
    return value;
}

/* memcpy() for one component value. Most are a few words, where the call into libc and its choice
 * of method cost more than the copy. Two fixed moves that may overlap cover each class of sizes. */
ORR_INLINE void orr_copy_value(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    if (size - 8 <= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size - 16 <= 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size == 4) {
        memcpy(out, in, 4);
    } else if (size > 0) {
        memcpy(out, in, size);
    }
}

/* memcmp() for one component value, likewise. */
ORR_INLINE bool orr_value_differs(const void *first, const void *second, size_t size)
{
    const uint8_t *a = first;
    const uint8_t *b = second;
    if (size - 8 <= 8) {
        return memcmp(a, b, 8) != 0 || memcmp(a + size - 8, b + size - 8, 8) != 0;
    }
    return size == 4 ? memcmp(a, b, 4) != 0 : memcmp(a, b, size) != 0;
}

/* A bit for each of up to 64 values that differs between two arrays. */
uint64_t orr_differing_rows(const void *first, const void *second, size_t size, size_t rows);

/* Fills an array with `count` copies of one value. */
static inline void orr_repeat_value(void *to, const void *value, size_t size, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        orr_copy_value((uint8_t *)to + at * size, value, size);
    }
}

/* Unsigned LEB128. */
static inline void orr_put_varint(orr_encoder *out, uint32_t value)
{
    uint8_t bytes[5];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[size++] = (uint8_t)(value | 0x80);
    }
    bytes[size++] = (uint8_t)value;
    orr_put(out, bytes, size);
}

/* One that does not fit in `bits` counts as an overrun. */
static inline uint64_t orr_take_varint_of(orr_byte_reader *in, uint32_t bits)
{
    uint64_t value = 0;
    uint8_t byte = 0x80;
    for (uint32_t shift = 0; shift < bits && (byte & 0x80); shift += 7) {
        orr_take_into(in, &byte, 1);
        value |= (uint64_t)(byte & 0x7f) << shift;
        in->overrun |= bits - shift <= 7 && byte >> (bits - shift) != 0;
    }
    return value;
}

static inline uint32_t orr_take_varint(orr_byte_reader *in)
{
    return (uint32_t)orr_take_varint_of(in, 32);
}

#endif
