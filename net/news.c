#include "net/news.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

enum { WORD_SLOTS = 32 };

void orr_news_free(orr_news *news)
{
    ORR_VEC_FREE(&news->marks);
    ORR_VEC_FREE(&news->rounds);
    for (size_t at = 0; at < ORR_NEWS_WORDS; at++) {
        ORR_VEC_FREE(&news->words[at]);
    }
    ORR_VEC_FREE(&news->tallies);
    ORR_VEC_FREE(&news->seen);
    ORR_VEC_FREE(&news->fresh);
}

orr_status orr_news_reach(orr_heap *heap, orr_news *news, size_t slot, uint64_t round)
{
    const size_t had = news->marks.count, count = ORR_ROUND_UP(slot + sizeof(uint32_t), WORD_SLOTS);
    if (count <= had) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_EXTEND(heap, &news->rounds, count));
    for (size_t at = 0; at < ORR_NEWS_WORDS; at++) {
        ORR_TRY(ORR_VEC_EXTEND(heap, &news->words[at], count));
    }
    ORR_TRY(ORR_VEC_EXTEND(heap, &news->tallies, count));
    ORR_TRY(ORR_VEC_EXTEND(heap, &news->seen, count));
    ORR_TRY(ORR_VEC_EXTEND(heap, &news->marks, count));
    memset(news->marks.items + had, (uint8_t)(round - ORR_MARKED_ROUNDS), count - had);
    return ORR_OK;
}

/* A bit for each of WORD_SLOTS marks that is `mark`. */
static uint32_t find_marks(const uint8_t *marks, uint8_t mark)
{
    uint32_t bits = 0;
#if defined(__SSE2__)
    for (uint32_t at = 0; at < WORD_SLOTS; at += sizeof(__m128i)) {
        const __m128i some = _mm_loadu_si128((const __m128i *)(marks + at));
        bits |= (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_set1_epi8((char)mark))) << at;
    }
#else
    for (uint32_t at = 0; at < WORD_SLOTS; at++) {
        bits |= (uint32_t)(marks[at] == mark) << at;
    }
#endif
    return bits;
}

orr_status orr_news_index(orr_heap *heap, orr_news *news, uint64_t round, size_t look_ups)
{
    const size_t words = news->marks.count / WORD_SLOTS;
    news->fresh.count = 0;
    if (look_ups < 4 * words) {
        return ORR_OK;
    }
    ORR_TRY(ORR_VEC_RESERVE(heap, &news->fresh, words));
    news->fresh.count = words;
    for (size_t at = 0; at < words; at++) {
        news->fresh.items[at] = find_marks(news->marks.items + at * WORD_SLOTS, (uint8_t)round);
    }
    return ORR_OK;
}

/* Each round visits a share of the marks. It notes the rounds of those that are new since the last
 * visit, and renews the old ones, so that none comes round to look new. */
void orr_news_end_round(orr_news *news, uint64_t round)
{
    enum { SHARES = ORR_MARKED_ROUNDS / 2, BLOCK = 1024 };
    for (size_t first = round % SHARES * BLOCK; first < news->marks.count;
         first += (size_t)SHARES * BLOCK) {
        const size_t end = ORR_MIN(news->marks.count, first + BLOCK);
        for (size_t slot = first; slot < end; slot++) {
            const uint32_t age = orr_news_age(news, slot, round);
            if (age < SHARES) {
                news->rounds.items[slot] = round - age;
            } else if (age > ORR_MARKED_ROUNDS) {
                news->marks.items[slot] = (uint8_t)(round - ORR_MARKED_ROUNDS);
            }
        }
    }
}

/* With a writer's slack. */
typedef struct whole_record {
    uint64_t words[ORR_NEWS_WORDS + 2];
} whole_record;

static whole_record join(const orr_news *news, size_t slot)
{
    whole_record record = {{0}};
    for (size_t at = 0; 64 * at < ORR_LENGTH_BITS + orr_news_bits(news, slot); at++) {
        record.words[at] = news->words[at].items[slot];
    }
    return record;
}

void orr_put_news(orr_bit_writer *out, const orr_news *news, size_t slot)
{
    const whole_record record = join(news, slot);
    orr_put_bit_run(out, (const uint8_t *)record.words, ORR_LENGTH_BITS, orr_news_bits(news, slot));
}

void orr_news_add(const orr_news *news, size_t slot, const uint8_t *bytes, size_t bits)
{
    const size_t had = orr_news_bits(news, slot);
    if (had + bits > ORR_MOST_NEWS_BITS) {
        orr_news_drop(news, slot);
        return;
    }
    whole_record record = join(news, slot);
    orr_bit_writer out = orr_bits_into((uint8_t *)record.words, ORR_NEWS_WORDS * sizeof(uint64_t));
    orr_bits_resume(&out, ORR_LENGTH_BITS + had - 1); /* Over the bit that ends its parts. */
    orr_put_bit_run(&out, bytes, 0, bits);
    record.words[0] += bits;
    for (size_t at = 0; 64 * at < ORR_LENGTH_BITS + had + bits; at++) {
        news->words[at].items[slot] = record.words[at];
    }
}

void orr_news_replace(const orr_news *news, size_t slot, const uint8_t *bytes, size_t bits)
{
    news->words[0].items[slot] = ORR_EMPTY_UPDATE_BITS;
    news->tallies.items[slot].fields = ORR_UNCOUNTED;
    orr_news_add(news, slot, bytes, bits);
}
