/* Random searches of a scene, made singly or many at once, and checked by brute force. */
#ifndef ORR_TESTS_SEARCHES_H
#define ORR_TESTS_SEARCHES_H

#include "tests/support/scene.h"

typedef enum search_kind {
    SEARCH_BOX,
    SEARCH_RADIUS,
    SEARCH_NEAREST,
    SEARCH_RAY, /* Along an axis. */
    SEARCH_KINDS
} search_kind;

/* More than it takes for a scene of up to 1,000 to be given a grid. */
enum { MOST_SEARCHES = 96 };

typedef struct searches {
    search_kind kind;
    size_t count;
    size_t dimensions;
    size_t k;
    double points[3 * MOST_SEARCHES];
    double vectors[3 * MOST_SEARCHES]; /* The boxes' maxes, or the rays' directions. */
    double reaches[MOST_SEARCHES];
    size_t starts[MOST_SEARCHES + 1];
} searches;

searches searches_pick(scene *world, search_kind kind);

orr_status searches_make(searches *asked, orr_txn *txn, const orr_filter *filter,
                         orr_results *results);
orr_status searches_make_one(const searches *asked, size_t number, orr_txn *txn,
                             const orr_filter *filter, orr_results *results);

/* The `results` are the whole of that search's answer. */
void searches_check_one(const scene *world, const searches *asked, size_t number,
                        const orr_filter *filter, const orr_results *results);

/* These make the searches, check them unless `world` is NULL, and give a hash of the hits in their
 * order. */
uint64_t searches_try_many(const scene *world, searches *asked, orr_txn *txn,
                           const orr_filter *filter);
uint64_t searches_try_singly(const scene *world, const searches *asked, orr_txn *txn,
                             const orr_filter *filter, orr_results *results);

#endif
