/* What a serializable transaction has asked of indexes, trees and queries.
 *
 * An answer rests on the entities that it leaves out as much as on those in it. So the question is
 * kept, and txn/phantoms.h puts it to the changes that were committed meanwhile. Reads by id are in
 * the transaction's `reads`. */
#ifndef ORR_TXN_PREDICATES_H
#define ORR_TXN_PREDICATES_H

#include "spatial/shapes/probe.h"
#include "spatial/spatial_index.h"

/* Which tables are wanted. */
typedef struct orr_match {
    const orr_named_archetype *named; /* Or NULL. */
    orr_bitset required;
    orr_bitset excluded;
    uint64_t passed_over; /* An orr_rows_wanted of those that are not, or 0. */
} orr_match;

static inline bool orr_match_accepts(const orr_match *match, const orr_table *table)
{
    return !orr_table_is_among(table, (orr_rows_wanted)match->passed_over) &&
           (match->named == NULL ||
            orr_named_archetype_matches(match->named, &table->set, table->lasting)) &&
           orr_bitset_contains(&table->set, &match->required) &&
           !orr_bitset_intersects(&table->set, &match->excluded);
}

static inline bool orr_match_equals(const orr_match *a, const orr_match *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

typedef struct orr_range_read {
    const orr_index *index;
    size_t ends; /* In the bytes: the entry below the range, and then the one above. */
} orr_range_read;

typedef struct orr_search_read {
    const orr_spatial_index *index;
    uint64_t rebuilds; /* Of the tree, before it was searched. */
    orr_probe probe;   /* It reaches only as far as the answer did. */
    size_t planes;     /* In the bytes. */
    uint32_t categories;
    orr_entity ignore;
    orr_entity last; /* If not ORR_NONE, a greater id would have come after the answer's end. */
    orr_match match;
} orr_search_read;

typedef struct orr_iteration_read {
    orr_match match;
    orr_bitset copied; /* The components whose values, or absence, it was given. */
} orr_iteration_read;

/* Zeroed, it is empty. */
typedef struct orr_predicates {
    ORR_VEC(orr_range_read) ranges;
    ORR_VEC(orr_search_read) searches;
    ORR_VEC(orr_iteration_read) iterations;
    orr_bytes bytes;
} orr_predicates;

static inline bool orr_predicates_are_empty(const orr_predicates *predicates)
{
    return predicates->ranges.count + predicates->searches.count + predicates->iterations.count ==
           0;
}

/* `low` and `high` are entries of the index, and are not themselves in the range. */
orr_status orr_predicates_add_range(orr_heap *heap, orr_predicates *predicates,
                                    const orr_index *index, const uint8_t *low,
                                    const uint8_t *high);

/* `filter` is NULL or has this release's size, and `results` are the search's answer. */
orr_status orr_predicates_add_search(orr_heap *heap, orr_predicates *predicates,
                                     const orr_spatial_index *index, uint64_t rebuilds,
                                     const orr_probe *probe, const orr_filter *filter,
                                     const orr_results *results);

orr_status orr_predicates_add_iteration(orr_heap *heap, orr_predicates *predicates,
                                        const orr_iteration_read *iteration);

/* Empties them, and keeps a little memory for their next use. */
void orr_predicates_clear(orr_predicates *predicates);

void orr_predicates_free(orr_predicates *predicates);

#endif
