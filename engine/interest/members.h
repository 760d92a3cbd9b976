/* An observer's set, and how it differs from a new search.
 *
 * The set is in no order. Its members are marked in a table, each hit clears its mark, and
 * the marks that remain have left. So only the differences are ever sorted. */
#ifndef ORR_ENGINE_INTEREST_MEMBERS_H
#define ORR_ENGINE_INTEREST_MEMBERS_H

#include "base/bytes.h"
#include "storage/rows/ids.h"

/* Zeroed, it is empty. The generations follow the slots, and most fences never read them. */
typedef struct orr_members {
    uint32_t *slots;
    uint32_t count;
    uint32_t capacity;
} orr_members;

static inline orr_entity orr_member(const orr_members *members, size_t at)
{
    return orr_id_make(members->slots[members->capacity + at], members->slots[at]);
}

/* One thread's working memory. Zeroed, it is ready. */
typedef struct orr_difference {
    orr_vec64 left; /* These two are in id order. */
    orr_vec64 entered;
    orr_vec32 gaps;  /* Where those that left are in the set, rising. */
    orr_vec32 keys;  /* For each member, where its mark is. No hit has 0, so it is for any that must
                        leave. */
    orr_bytes marks; /* All 0 between comparisons. */
} orr_difference;

/* Makes room for marks below `key_limit`, and for `hits` entities to enter. Nothing can then fail
 * until the comparison ends. The caller sets the keys and their marks, clears the mark of each hit,
 * and lists those that enter. */
orr_status orr_difference_begin(orr_heap *heap, orr_difference *difference,
                                const orr_members *members, size_t key_limit, size_t hits);

/* Lists those that have left, given how many marks were `cleared`, and makes room in the set to
 * apply the difference. */
orr_status orr_difference_end(orr_heap *heap, orr_difference *difference, orr_members *members,
                              size_t cleared);

void orr_members_apply(orr_members *members, const orr_difference *difference);

void orr_difference_free(orr_difference *difference);

#endif
