#include "base/bytes.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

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
    return bits >> (64 - rows) % 64;
}

#if defined(__SSE2__)
/* Which of the four words of a vector are equal. */
ORR_INLINE __m128 equal_words(const __m128i *a, const __m128i *b)
{
    return _mm_castsi128_ps(_mm_cmpeq_epi32(_mm_loadu_si128(a), _mm_loadu_si128(b)));
}

/* The same for pairs of the words of two vectors. */
ORR_INLINE __m128 both_of_pairs(__m128 low, __m128 high)
{
    return _mm_and_ps(_mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0)),
                      _mm_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1)));
}

/* And for four values of 1 to 4 words. */
ORR_INLINE __m128 equal_values(const __m128i *a, const __m128i *b, size_t words)
{
    const __m128 first = equal_words(a, b);
    if (words == 1) {
        return first;
    }
    const __m128 second = equal_words(a + 1, b + 1);
    if (words == 2) {
        return both_of_pairs(first, second);
    }
    const __m128 third = equal_words(a + 2, b + 2);
    if (words == 4) {
        return both_of_pairs(both_of_pairs(first, second),
                             both_of_pairs(third, equal_words(a + 3, b + 3)));
    }
    /* The three have the words of the values 0001, 1122 and 2333. */
    return _mm_and_ps(_mm_shuffle_ps(first, third, _MM_SHUFFLE(3, 0, 3, 0)),
                      both_of_pairs(_mm_shuffle_ps(first, second, _MM_SHUFFLE(1, 0, 2, 1)),
                                    _mm_shuffle_ps(second, third, _MM_SHUFFLE(2, 1, 3, 2))));
}

ORR_INLINE uint64_t compare_64_rows(const __m128i *a, const __m128i *b, size_t words)
{
    uint64_t equal = 0;
#pragma GCC unroll 16
    for (size_t at = 0; at < 16; at++) {
        equal |= (uint64_t)_mm_movemask_ps(equal_values(a + at * words, b + at * words, words))
                 << 4 * at;
    }
    return ~equal;
}
#endif

uint64_t orr_differing_rows(const void *first, const void *second, size_t size, size_t rows)
{
    /* The vector loop of libc passes over the many groups with no change. For single words it is
     * no faster than the one below. */
    if ((size != 4 || rows < 64) && memcmp(first, second, rows * size) == 0) {
        return 0;
    }
#if defined(__SSE2__)
    switch (rows == 64 ? size : 0) {
    case 4:
        return compare_64_rows(first, second, 1);
    case 8:
        return compare_64_rows(first, second, 2);
    case 12:
        return compare_64_rows(first, second, 3);
    case 16:
        return compare_64_rows(first, second, 4);
    default:
        break;
    }
#endif
    return size == 4               ? compare_rows(first, second, 4, rows, 4)
           : size < 4 || size > 32 ? compare_rows(first, second, size, rows, 0)
           : size < 8              ? compare_rows(first, second, size, rows, 4)
           : size <= 16            ? compare_rows(first, second, size, rows, 8)
                                   : compare_rows(first, second, size, rows, 16);
}
