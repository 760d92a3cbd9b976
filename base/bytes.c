#include "base/bytes.h"

/* Of `load` bytes: 4, 8 or 16. */
ORR_INLINE uint64_t difference(const uint8_t *a, const uint8_t *b, size_t load)
{
    uint32_t halves[2];
    uint64_t words[4];
    if (load == 4) {
        memcpy(&halves[0], a, 4);
        memcpy(&halves[1], b, 4);
        return halves[0] ^ halves[1];
    }
    memcpy(&words[0], a, 8);
    memcpy(&words[1], b, 8);
    memcpy(&words[2], a + load - 8, 8);
    memcpy(&words[3], b + load - 8, 8);
    return (words[0] ^ words[1]) | (words[2] ^ words[3]);
}

/* Two loads that may overlap cover a value, with no branch that depends on it. 0 is for memcmp().
 */
ORR_INLINE uint64_t compare_rows(const uint8_t *a, const uint8_t *b, size_t size, size_t rows,
                                 size_t load)
{
    uint64_t bits = 0;
    for (size_t row = 0; row < rows; row++, a += size, b += size) {
        const bool differs =
            load > 0
                ? (difference(a, b, load) | difference(a + size - load, b + size - load, load)) != 0
                : memcmp(a, b, size) != 0;
        bits = bits >> 1 | (uint64_t)differs << 63;
    }
    return bits >> (64 - rows);
}

uint64_t orr_differing_rows(const void *first, const void *second, size_t size, size_t rows)
{
    /* The vector loop of libc passes over the many groups with no change. */
    if (memcmp(first, second, rows * size) == 0) {
        return 0;
    }
    return size == 4               ? compare_rows(first, second, 4, rows, 4)
           : size < 4 || size > 32 ? compare_rows(first, second, size, rows, 0)
           : size < 8              ? compare_rows(first, second, size, rows, 4)
           : size <= 16            ? compare_rows(first, second, size, rows, 8)
                                   : compare_rows(first, second, size, rows, 16);
}
