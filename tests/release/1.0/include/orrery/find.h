/* Look-ups by value, through a field's unique or ordered index.
 *
 * A key is a value of the field's type with its `size`; for a string, the text and its length. A
 * versioned index answers for the transaction's snapshot plus its own changes, and a single_version
 * one by the values of the last fence.
 *
 * Threads: owner. Statuses: ORR_NOT_FOUND, ORR_INVALID for a field with no index, ORR_OVERFLOW,
 * ORR_TOO_OLD, ORR_UNDECLARED. */
#ifndef ORRERY_FIND_H
#define ORRERY_FIND_H

#include <orrery/results.h>

/* Gives the entity whose `field` equals `key`: the one of lowest id, or ORR_NONE with ORR_OK. */
ORR_API orr_status orr_find(orr_txn *txn, orr_component component, const char *field,
                            const void *key, size_t size, orr_entity *entity);

enum {
    ORR_ABOVE_LOW = 1,  /* Leave out keys equal to `low`. */
    ORR_BELOW_HIGH = 2, /* Leave out keys equal to `high`. */
    ORR_DESCENDING = 4
};

typedef struct orr_range {
    uint32_t struct_size;
    uint32_t flags;  /* ORR_ABOVE_LOW, ORR_BELOW_HIGH, ORR_DESCENDING */
    const void *low; /* NULL for no bound. */
    size_t low_size;
    const void *high; /* NULL for no bound. */
    size_t high_size;
    size_t limit; /* Only the first so many. 0 takes all. */
} orr_range;

/* Lists the entities whose `field` lies in `range`, by key and then by id. Strings are ordered by
 * their bytes. A NULL range takes all. */
ORR_API orr_status orr_find_range(orr_txn *txn, orr_component component, const char *field,
                                  const orr_range *range, orr_results *results);

#endif
