/* The news: by slot, when each entity last changed in a way that goes to all, and what changed
 * then, as one record for every client that needs just that.
 *
 * This is all that most packets read of the world, so it is in arrays of its own, small enough to
 * stay in the cache from the intake to the last packet. Different threads may change different
 * slots. */
#ifndef ORR_NET_NEWS_H
#define ORR_NET_NEWS_H

#include "base/bytes.h"
#include "net/bits.h"

enum { ORR_MARKED_ROUNDS = 128 };

/* A record is an update, less its gap. It is kept in words: a byte with its length in bits, or 0
 * for no record, then those bits, then zeros. A word that it does not reach does not count. */
enum {
    ORR_NEWS_WORDS = 4,
    ORR_LENGTH_BITS = 8,
    ORR_MOST_NEWS_BITS = 64 * ORR_NEWS_WORDS - ORR_LENGTH_BITS
};

/* Tells how far back a record reaches. What moves mostly changes the same fields in each round, and
 * its newest record then also does for a client that has missed the ones before. */
typedef struct orr_news_tally {
    uint8_t fields;        /* In the record, or ORR_UNCOUNTED. */
    uint8_t lacking;       /* Of the fields of the change before, those that it does not have. */
    uint8_t interval;      /* In rounds since that change, or fewer. */
    uint8_t earlier_reach; /* That of the record of that change. */
} orr_news_tally;

enum { ORR_UNCOUNTED = UINT8_MAX }; /* More fields than a record can have. */

/* Zeroed, it is empty. */
typedef struct orr_news {
    /* A mark is the low byte of the round of the last change, or of some other round if both are at
     * least ORR_MARKED_ROUNDS ago. By then the round itself is in `rounds`. */
    orr_bytes marks;
    orr_vec64 rounds;
    orr_vec64 words[ORR_NEWS_WORDS];
    ORR_VEC(orr_news_tally) tallies;
    ORR_VEC(atomic_bool) seen; /* Some client has had a use for a record. */
    /* A bit for each slot that has changed in this round. Or empty. */
    orr_vec32 fresh;
} orr_news;

void orr_news_free(orr_news *news);

/* Gives it room for a slot, and for reading a word of marks from there. */
orr_status orr_news_reach(orr_heap *heap, orr_news *news, size_t slot, uint64_t round);

/* Fills `fresh`, if that repays itself when so many slots are looked up. */
orr_status orr_news_index(orr_heap *heap, orr_news *news, uint64_t round, size_t look_ups);

void orr_news_end_round(orr_news *news, uint64_t round);

/* Reading */

/* In rounds. From ORR_MARKED_ROUNDS on, it may be more. */
ORR_INLINE uint32_t orr_news_age(const orr_news *news, size_t slot, uint64_t round)
{
    return (uint8_t)(round - news->marks.items[slot]);
}

static inline uint64_t orr_news_last_change(const orr_news *news, size_t slot, uint64_t round)
{
    const uint32_t age = orr_news_age(news, slot, round);
    return age < ORR_MARKED_ROUNDS ? round - age : news->rounds.items[slot];
}

ORR_INLINE uint32_t orr_news_bits(const orr_news *news, size_t slot)
{
    return (uint8_t)news->words[0].items[slot];
}

/* A record has every change of so many rounds, up to and with its own. */
ORR_INLINE uint32_t orr_news_rounds(const orr_news_tally *tally)
{
    return tally->interval + (tally->earlier_reach & -(uint32_t)(tally->lacking == 0));
}

/* Copies a record that there is. */
void orr_put_news(orr_bit_writer *out, const orr_news *news, size_t slot);

/* Writing */

/* A record with no parts: the bit of an update, and the one that ends its parts. Both are 0. */
enum { ORR_EMPTY_UPDATE_BITS = 2 };

/* Marks a slot that has not changed in this round yet. Gives the tally of its next record. */
ORR_INLINE orr_news_tally orr_news_mark(const orr_news *news, size_t slot, uint64_t round)
{
    const orr_news_tally last = news->tallies.items[slot];
    const uint32_t age = orr_news_age(news, slot, round), reach = orr_news_rounds(&last);
    news->marks.items[slot] = (uint8_t)round;
    return (orr_news_tally){0, last.fields, (uint8_t)age,
                            (uint8_t)ORR_MIN(reach, (uint32_t)UINT8_MAX)};
}

/* Marks a slot as changed in this round. If it was not yet, its record starts afresh. */
ORR_INLINE void orr_news_stamp(const orr_news *news, size_t slot, uint64_t round)
{
    if (orr_news_age(news, slot, round) != 0) {
        news->tallies.items[slot] = orr_news_mark(news, slot, round);
        news->words[0].items[slot] = ORR_EMPTY_UPDATE_BITS;
    }
}

/* Leaves a slot with no record. */
ORR_INLINE void orr_news_drop(const orr_news *news, size_t slot)
{
    news->words[0].items[slot] = 0;
    news->tallies.items[slot].fields = ORR_UNCOUNTED;
}

/* Whether a slot that is stamped has a record that parts may be added to. */
ORR_INLINE bool orr_news_is_open(const orr_news *news, size_t slot)
{
    return news->tallies.items[slot].fields != ORR_UNCOUNTED;
}

/* For each field that is added to a record, with how many rounds ago it changed before. */
ORR_INLINE orr_news_tally orr_news_count(orr_news_tally tally, uint64_t age)
{
    tally.fields++;
    tally.lacking = (uint8_t)(tally.lacking - (age == tally.interval));
    return tally;
}

/* Adds bits to the parts of an open record, and drops it if they do not fit. 7 more bytes
 * may be read. */
void orr_news_add(const orr_news *news, size_t slot, const uint8_t *bytes, size_t bits);

/* The same for one word, in which the bits beyond `width` are 0. `first` is the record's first. */
ORR_INLINE void orr_news_add_word(const orr_news *news, size_t slot, uint64_t first, uint64_t word,
                                  uint32_t width)
{
    const uint32_t at = ORR_LENGTH_BITS + (uint8_t)first - 1u;
    if (at < 64) {
        news->words[0].items[slot] = first + width + (word << at);
        if (at + width >= 64) {
            news->words[1].items[slot] = word >> (64 - at);
        }
    } else if (ORR_LIKELY(at + width < 128)) {
        news->words[0].items[slot] = first + width;
        news->words[1].items[slot] |= word << (at - 64);
    } else {
        /* Through copies, so that the caller's can stay in registers. */
        const orr_news copy = *news;
        const uint64_t words[2] = {word, 0};
        orr_news_add(&copy, slot, (const uint8_t *)words, width);
    }
}

/* orr_news_stamp(), orr_news_count() and orr_news_add_word() in one, for a part with one field.
 * False, with nothing done, if the slot's record of this round is not open. */
ORR_INLINE bool orr_news_add_field(const orr_news *news, size_t slot, uint64_t round, uint64_t age,
                                   uint64_t word, uint32_t width)
{
    if (orr_news_age(news, slot, round) != 0) {
        news->tallies.items[slot] = orr_news_count(orr_news_mark(news, slot, round), age);
        orr_news_add_word(news, slot, ORR_EMPTY_UPDATE_BITS, word, width);
    } else if (orr_news_is_open(news, slot)) {
        news->tallies.items[slot] = orr_news_count(news->tallies.items[slot], age);
        orr_news_add_word(news, slot, news->words[0].items[slot], word, width);
    } else {
        return false;
    }
    return true;
}

/* Gives a slot that is stamped a record of all parts that changed in that round, which is not open.
 * Likewise. */
void orr_news_replace(const orr_news *news, size_t slot, const uint8_t *bytes, size_t bits);

#endif
