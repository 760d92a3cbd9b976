/* A set of the numbers below 1,024. A zeroed one is empty. */
#ifndef ORR_BASE_BITSET_H
#define ORR_BASE_BITSET_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { ORR_BITSET_WORDS = 16, ORR_BITSET_END = ORR_BITSET_WORDS * 64 };

typedef struct orr_bitset {
    uint64_t words[ORR_BITSET_WORDS];
} orr_bitset;

static inline bool orr_bitset_has(const orr_bitset *set, uint32_t member)
{
    return (set->words[member / 64] >> (member % 64)) & 1;
}

static inline void orr_bitset_add(orr_bitset *set, uint32_t member)
{
    set->words[member / 64] |= (uint64_t)1 << (member % 64);
}

static inline void orr_bitset_remove(orr_bitset *set, uint32_t member)
{
    set->words[member / 64] &= ~((uint64_t)1 << (member % 64));
}

static inline void orr_bitset_add_all(orr_bitset *set, const orr_bitset *other)
{
    for (int word = 0; word < ORR_BITSET_WORDS; word++) {
        set->words[word] |= other->words[word];
    }
}

static inline bool orr_bitset_equal(const orr_bitset *a, const orr_bitset *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool orr_bitset_intersects(const orr_bitset *a, const orr_bitset *b)
{
    uint64_t shared = 0;
    for (int word = 0; word < ORR_BITSET_WORDS; word++) {
        shared |= a->words[word] & b->words[word];
    }
    return shared != 0;
}

static inline bool orr_bitset_contains(const orr_bitset *set, const orr_bitset *subset)
{
    uint64_t missing = 0;
    for (int word = 0; word < ORR_BITSET_WORDS; word++) {
        missing |= subset->words[word] & ~set->words[word];
    }
    return missing == 0;
}

/* The least member that is `from` or above, or ORR_BITSET_END. */
static inline uint32_t orr_bitset_next(const orr_bitset *set, uint32_t from)
{
    while (from < ORR_BITSET_END) {
        const uint64_t rest = set->words[from / 64] >> (from % 64);
        if (rest != 0) {
            return from + (uint32_t)__builtin_ctzll(rest);
        }
        from = (from / 64 + 1) * 64;
    }
    return ORR_BITSET_END;
}

/* The numbers of the bits that are set in one word, from the lowest. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `bit` is declared. */
#define ORR_EACH_BIT(bit, mask)                                                                    \
    for (uint64_t bit##_rest = (mask), bit;                                                        \
         bit##_rest != 0 && (bit = (uint64_t)__builtin_ctzll(bit##_rest), true);                   \
         bit##_rest &= bit##_rest - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NOLINTBEGIN(bugprone-macro-parentheses): `member` is declared. */
#define ORR_BITSET_EACH(member, set)                                                               \
    for (uint32_t member = orr_bitset_next((set), 0); member < ORR_BITSET_END;                     \
         member = orr_bitset_next((set), member + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
