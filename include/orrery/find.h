/* Look-ups by value, through an index: a field's own, or one over several fields.
 *
 * A key is a value of the field's type with its `size`; for a string, the text and its length. For
 * an orr_index_desc it is a whole value of the component, of which only the index's fields are
 * read. A versioned index answers for the transaction's snapshot plus its own changes, and a
 * single_version one by the values of the last fence.
 *
 * Threads: owner. Statuses: ORR_NOT_FOUND, ORR_INVALID for a field with no index, ORR_OVERFLOW,
 * ORR_TOO_OLD, ORR_UNDECLARED. */
#ifndef ORRERY_FIND_H
#define ORRERY_FIND_H

#include <orrery/results.h>

/* Gives the entity whose `field` equals `key`: the one of lowest id, or ORR_NONE with ORR_OK. A
 * unique key names its entity as an id does, so that one is found even if it is disabled. */
ORR_API orr_status orr_find(orr_txn *txn, orr_component component, const char *field,
                            const void *key, size_t size, orr_entity *entity);

enum {
    ORR_ABOVE_LOW = 1,  /* Leave out keys equal to `low`. */
    ORR_BELOW_HIGH = 2, /* Leave out keys equal to `high`. */
    ORR_DESCENDING = 4
};

/* How far a range has been read. Zeroed, it is at the start. It holds the last key and id, and no
 * snapshot, so the next page may be read in any later transaction. An entity whose key has not
 * changed meanwhile is in exactly one page. */
typedef struct orr_paging {
    uint32_t is_at_end; /* Out: 1 if the last page was short of its limit. */
    uint32_t reserved;
    uint64_t position[47]; /* The library's own. */
} orr_paging;

typedef struct orr_range {
    uint32_t struct_size;
    uint32_t flags;  /* ORR_ABOVE_LOW, ORR_BELOW_HIGH, ORR_DESCENDING, ORR_*_DISABLED */
    const void *low; /* NULL for no bound. */
    size_t low_size;
    const void *high; /* NULL for no bound. */
    size_t high_size;
    size_t limit; /* Only the first so many. 0 takes all. */
    /* If not NULL, the list starts after it, and on success it moves to the last that is listed. */
    orr_paging *paging;
    /* For an orr_index_desc: the bounds are of only so many of its first fields. Default: all. */
    uint32_t key_fields;
    uint32_t reserved;
} orr_range;

/* Lists the entities whose `field` lies in `range`, by key and then by id. Strings are ordered by
 * their bytes. A NULL range takes all. */
ORR_API orr_status orr_find_range(orr_txn *txn, orr_component component, const char *field,
                                  const orr_range *range, orr_results *results);

/* Lists, once each and in id order, the entities that refer to `target` by a field that has an
 * on_destroy rule, disabled ones too. `component` may be 0 for all, and `field` NULL for all of a
 * component's. A write in place counts from the next fence or destroy.
 * Statuses: also ORR_INVALID if what is named has no rule. */
ORR_API orr_status orr_referrers(orr_txn *txn, orr_entity target, orr_component component,
                                 const char *field, orr_results *results);

#endif
