/* An observer's set, and how it differs from a new search.
 *
 * The set is in no order. Its members are marked in a table by slot, each hit clears its mark, and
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

/* A search's hits, as indexes into `entities`. */
typedef struct orr_sighting {
    const orr_entity *entities;
    uint32_t *inner; /* Near enough to enter. */
    size_t inner_count;
    uint32_t *outer; /* Only near enough to stay. */
    size_t outer_count;
    orr_entity ignore; /* It is no member, and does not enter. */
} orr_sighting;

/* One thread's working memory. Zeroed, it is ready. */
typedef struct orr_difference {
    orr_vec64 left; /* These two are in id order. */
    orr_vec64 entered;
    orr_vec32 gaps;  /* Where those that left are in the set, rising. */
    orr_bytes marks; /* By slot. All 0 between calls. */
} orr_difference;

/* Finds the difference, and makes room in the set to apply it. `slots` are the world's.
 * `may_be_dead` says that a member's slot may have gone to another entity. */
orr_status orr_members_compare(orr_heap *heap, orr_members *members, const orr_sighting *seen,
                               const orr_slots *slots, bool may_be_dead,
                               orr_difference *difference);

void orr_members_apply(orr_members *members, const orr_difference *difference);

void orr_difference_free(orr_difference *difference);

#endif
