#include "net/due.h"

#include "base/cpu.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { LANES = 8, MOST_GROUPS = 64 };

void orr_due_list_free(orr_due_list *list)
{
    ORR_VEC_FREE(&list->places);
    ORR_VEC_FREE(&list->slots);
}

static void note_tracked(orr_due_list *list, const orr_view *view, size_t place,
                         orr_due_range *range)
{
    range->has_doubts = true;
    if (list->tracked_count < ORR_FETCHED_ROWS) {
        list->tracked[list->tracked_count++] = &view->members.items[place];
    }
}

/* From `first` on. Every place is written, and the end moves on only past those that count. */
static void list_marked(const orr_mirror *mirror, const orr_view *view, size_t first,
                        uint32_t rounds, orr_due_list *list, orr_due_range *range)
{
    const orr_news news = mirror->news;
    const orr_vec32 slots = view->slots;
    const uint64_t round = mirror->round;
    const bool is_by_fresh = rounds == 1 && news.fresh.count > 0;
    size_t count = list->count;
    for (size_t place = first; place < slots.count; place++) {
        const bool is_tracked = slots.items[place] == ORR_TRACKED;
        const uint32_t slot = is_tracked ? 0 : slots.items[place];
        list->places.items[count] = (uint32_t)place;
        list->slots.items[count] = slot;
        const bool has_changed = is_by_fresh ? news.fresh.items[slot / 32] >> slot % 32 & 1
                                             : orr_news_age(&news, slot, round) < rounds;
        count += has_changed | is_tracked;
        if (ORR_UNLIKELY(is_tracked)) {
            note_tracked(list, view, place, range);
        }
    }
    list->count = count;
}

#if defined(__x86_64__)
/* The numbers of the bits that are set, a byte for each. */
ORR_TARGET_BMI ORR_INLINE uint64_t number_bits(uint32_t bits)
{
    static const uint32_t of_four[] = {0,     0,       1,       0x100,    2,     0x200,
                                       0x201, 0x20100, 3,       0x300,    0x301, 0x30100,
                                       0x302, 0x30200, 0x30201, 0x3020100};
    return of_four[bits % 16] | (uint64_t)(of_four[bits / 16] + 0x4040404)
                                    << 8 * __builtin_popcount(bits % 16);
}

ORR_TARGET_BMI ORR_INLINE uint32_t top_bits(__m256i lanes)
{
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

/* The four bytes at an offset, in every lane. */
ORR_TARGET_BMI ORR_INLINE __m256i spread(const uint8_t *bytes, uint32_t offset)
{
    int32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return _mm256_set1_epi32(word);
}

/* On some processors the instruction for this is three times slower. */
ORR_TARGET_BMI ORR_INLINE __m256i gather(const uint8_t *bytes, const uint32_t *offsets)
{
    __m256i pairs[LANES / 2];
#pragma GCC unroll 4
    for (size_t at = 0; at < LANES / 2; at++) {
        pairs[at] = _mm256_blend_epi32(spread(bytes, offsets[2 * at]),
                                       spread(bytes, offsets[2 * at + 1]), 0xaa);
    }
    return _mm256_blend_epi32(_mm256_blend_epi32(pairs[0], pairs[1], 0xcc),
                              _mm256_blend_epi32(pairs[2], pairs[3], 0xcc), 0xf0);
}

/* Of each slot's mark, or if `rounds` is 0, of its word of `fresh`. */
ORR_TARGET_BMI ORR_INLINE __m256i offsets_of(__m256i slots, uint32_t rounds)
{
    const __m256i in_step = _mm256_max_epi32(slots, _mm256_setzero_si256());
    return rounds == 0 ? _mm256_slli_epi32(_mm256_srli_epi32(in_step, 5), 2) : in_step;
}

/* The top bit of each lane tells whether its slot has changed in the last `rounds`, or for 0 in
 * this round. */
ORR_TARGET_BMI ORR_INLINE __m256i test_slots(const orr_news *news, __m256i slots,
                                             const uint32_t *offsets, uint64_t round,
                                             uint32_t rounds)
{
    if (rounds == 0) {
        return _mm256_sllv_epi32(gather((const uint8_t *)news->fresh.items, offsets),
                                 _mm256_andnot_si256(slots, _mm256_set1_epi32(31)));
    }
    const __m256i marks = gather(news->marks.items, offsets);
    const __m256i ages = _mm256_and_si256(
        _mm256_sub_epi32(_mm256_set1_epi32((uint8_t)round), marks), _mm256_set1_epi32(UINT8_MAX));
    return _mm256_sub_epi32(ages, _mm256_set1_epi32((int)rounds));
}

/* Of `groups` times LANES places from `first` on. The tests have a loop of their own, so that none
 * waits for the list's end. */
ORR_TARGET_BMI ORR_INLINE void list_groups(const orr_mirror *mirror, const orr_view *view,
                                           size_t first, size_t groups, uint32_t rounds,
                                           orr_due_list *list, orr_due_range *range)
{
    const __m256i *slots = (const __m256i *)(view->slots.items + first);
    uint32_t *places = list->places.items, *listed_slots = list->slots.items;
    const uint32_t *later = list->later != NULL ? list->later : view->slots.items;
    uint32_t offsets[MOST_GROUPS][LANES], listed[MOST_GROUPS];
    size_t count = list->count;
    for (size_t at = 0; at < groups; at++) {
        ORR_PREFETCH(later + first + at * LANES);
        _mm256_storeu_si256((__m256i *)offsets[at],
                            offsets_of(_mm256_loadu_si256(slots + at), rounds));
    }
    for (size_t at = 0; at < groups; at++) {
        const __m256i some = _mm256_loadu_si256(slots + at);
        listed[at] = top_bits(_mm256_or_si256(
            some, test_slots(&mirror->news, some, offsets[at], mirror->round, rounds)));
    }
    for (size_t at = 0; at < groups; at++, first += LANES) {
        const __m256i some = _mm256_loadu_si256(slots + at);
        const __m256i order =
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)number_bits(listed[at])));
        _mm256_storeu_si256((__m256i *)(places + count),
                            _mm256_add_epi32(order, _mm256_set1_epi32((int)first)));
        _mm256_storeu_si256(
            (__m256i *)(listed_slots + count),
            _mm256_permutevar8x32_epi32(_mm256_max_epi32(some, _mm256_setzero_si256()), order));
        count += (size_t)__builtin_popcount(listed[at]);
        for (uint32_t tracked = top_bits(some); ORR_UNLIKELY(tracked != 0);
             tracked &= tracked - 1) {
            note_tracked(list, view, first + (size_t)__builtin_ctz(tracked), range);
        }
    }
    list->count = count;
}

/* All but the last few places. Gives how many. */
ORR_TARGET_BMI static size_t list_most(const orr_mirror *mirror, const orr_view *view,
                                       uint32_t rounds, orr_due_list *list, orr_due_range *range)
{
    const size_t groups = view->slots.count / LANES;
    for (size_t at = 0; at < groups; at += MOST_GROUPS) {
        const size_t count = ORR_MIN(groups - at, (size_t)MOST_GROUPS);
        if (rounds == 1 && mirror->news.fresh.count > 0) {
            list_groups(mirror, view, at * LANES, count, 0, list, range);
        } else {
            list_groups(mirror, view, at * LANES, count, rounds, list, range);
        }
    }
    return groups * LANES;
}
#endif

orr_status orr_list_due(const orr_mirror *mirror, uint32_t vector_path, const orr_view *view,
                        uint64_t rounds, orr_due_list *list, orr_due_range *range)
{
    const size_t room = list->count + view->slots.count + ORR_DUE_AHEAD;
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &list->places, room));
    ORR_TRY(ORR_VEC_EXTEND(mirror->heap, &list->slots, room));
    const bool trusts_marks = rounds <= ORR_MARKED_ROUNDS;
    const uint32_t limit = trusts_marks ? (uint32_t)rounds : UINT8_MAX + 1;
    size_t done = 0;
    *range = (orr_due_range){list->count, .has_doubts = !trusts_marks};
#if defined(__x86_64__)
    done = vector_path != ORR_VECTOR_PORTABLE ? list_most(mirror, view, limit, list, range) : 0;
#endif
    (void)vector_path;
    list_marked(mirror, view, done, limit, list, range);
    range->count = list->count - range->first;
    return ORR_OK;
}

void orr_due_fetch_tracked(const orr_due_list *list, const orr_mirror *mirror)
{
    uint32_t slots[ORR_FETCHED_ROWS];
    size_t count = 0;
    for (size_t at = 0; at < list->tracked_count; at++) {
        ORR_TOUCH(list->tracked[at]);
        ORR_TOUCH(&list->tracked[at]->large.capacity);
    }
    for (size_t at = 0; at < list->tracked_count; at++) {
        const orr_member *member = list->tracked[at];
        const uint32_t slot = ORR_SLOT_OF(member->entity);
        slots[count] = slot < mirror->rows.count ? slot : 0;
        ORR_PREFETCH(&mirror->rows.items[slots[count]]);
        /* Most of the others only wait for an acknowledgement, and need no value. */
        const bool has_changed = orr_news_age(&mirror->news, slots[count], mirror->round) == 0;
        count += member->is_doubted | has_changed;
    }
    orr_mirror_fetch(mirror, slots, count);
}
