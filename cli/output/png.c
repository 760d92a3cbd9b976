#include "cli/output/png.h"

#include "cli/text/memory.h"

static void add_big_endian(buffer *to, uint32_t number, int bytes)
{
    while (bytes-- > 0) {
        buffer_add_char(to, (char)(number >> 8 * bytes));
    }
}

static uint32_t crc32_of(const char *bytes, size_t length)
{
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < length; at++) {
        crc ^= (uint8_t)bytes[at];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1) * 0xedb88320u;
        }
    }
    return ~crc;
}

/* Empties `body`. */
static void add_chunk(buffer *to, const char *type, buffer *body)
{
    add_big_endian(to, (uint32_t)body->length, 4);
    const size_t start = to->length;
    buffer_add_text(to, type);
    buffer_add(to, buffer_text(body), body->length);
    add_big_endian(to, crc32_of(to->bytes + start, to->length - start), 4);
    buffer_cut(body, 0);
}

/* A zlib stream with a stored block for each row: its filter, none, and two pixels to a byte. */
static void add_rows(buffer *to, const uint8_t *pixels, size_t width, size_t height)
{
    enum { ADLER_MODULUS = 65521 };
    const uint16_t length = (uint16_t)(1 + (width + 1) / 2);
    const uint16_t swapped = (uint16_t)(length << 8 | length >> 8);
    uint32_t sum = 1, sum_of_sums = 0;
    add_big_endian(to, 0x7801, 2);
    for (size_t row = 0; row < height; row++, pixels += width) {
        buffer_add_char(to, row + 1 == height);
        add_big_endian(to, (uint32_t)swapped << 16 | (uint16_t)~swapped, 4);
        const size_t start = to->length;
        buffer_add_char(to, 0);
        for (size_t at = 0; at < width; at += 2) {
            buffer_add_char(to, (char)(pixels[at] << 4 | (at + 1 < width ? pixels[at + 1] : 0)));
        }
        for (size_t at = start; at < to->length; at++) {
            sum = (sum + (uint8_t)to->bytes[at]) % ADLER_MODULUS;
            sum_of_sums = (sum_of_sums + sum) % ADLER_MODULUS;
        }
    }
    add_big_endian(to, sum_of_sums << 16 | sum, 4);
}

static void write_base64(FILE *file, const buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes->length; at += 3) {
        const size_t count = least(bytes->length - at, 3);
        uint32_t group = 0;
        for (size_t each = 0; each < count; each++) {
            group |= (uint32_t)(uint8_t)bytes->bytes[at + each] << (16 - 8 * each);
        }
        for (size_t each = 0; each < 4; each++) {
            fputc(each <= count ? digits[group >> (18 - 6 * each) & 63] : '=', file);
        }
    }
}

void write_png_url(FILE *file, const uint8_t *pixels, size_t width, size_t height, uint32_t colour)
{
    buffer png = {0}, body = {0};
    buffer_add_text(&png, "\x89PNG\r\n\x1a\n");
    add_big_endian(&body, (uint32_t)width, 4);
    add_big_endian(&body, (uint32_t)height, 4);
    buffer_add(&body, "\4\3\0\0\0", 5); /* Four bits into a palette, and not interlaced. */
    add_chunk(&png, "IHDR", &body);
    for (int shade = 0; shade < PNG_SHADES; shade++) {
        add_big_endian(&body, colour, 3);
    }
    add_chunk(&png, "PLTE", &body);
    for (uint32_t shade = 0; shade < PNG_SHADES; shade++) {
        add_big_endian(&body, shade * 255 / (PNG_SHADES - 1), 1);
    }
    add_chunk(&png, "tRNS", &body);
    add_rows(&body, pixels, width, height);
    add_chunk(&png, "IDAT", &body);
    add_chunk(&png, "IEND", &body);
    fputs("data:image/png;base64,", file);
    write_base64(file, &png);
    buffer_free(&png);
    buffer_free(&body);
}
