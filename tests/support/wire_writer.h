/* Writes the messages of docs/wire-format.md by hand, and shares no code with either end. It needs
 * no test framework, so the fuzz targets use it too. */
#ifndef ORR_TESTS_WIRE_WRITER_H
#define ORR_TESTS_WIRE_WRITER_H

#include <stddef.h>
#include <stdint.h>

typedef struct wire_writer {
    size_t bits;
    uint8_t bytes[1 << 17];
} wire_writer;

void wire_bits(wire_writer *out, uint64_t value, uint32_t count);
void wire_bytes(wire_writer *out, const void *bytes, size_t size);

/* Appends what the words stand for, in the page's notation:
 *   10, 0, 11      bits, in the order in which they are read
 *   u16:7          an unsigned number of so many bits, or a negative one's low bits
 *   n:7 s:-7 g:7   a number, a signed and a gap
 *   id:0x100000007 an id
 *   f:1.5 d:1.5    an f32 and an f64
 *   'text          its length as a number, and its bytes
 *   pad            zeros up to a whole byte */
void wire_put(wire_writer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline size_t wire_size(const wire_writer *out)
{
    return (out->bits + 7) / 8;
}

uint32_t wire_crc(const void *bytes, size_t size);

/* Pads the message, and appends and returns its check. */
uint32_t wire_seal(wire_writer *out);

#endif
