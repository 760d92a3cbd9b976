/* When a transaction's box and radius searches use a grid in place of the tree, and doing so.
 *
 * A grid costs about as much to build as it saves on one search for every ORR_ROWS_PER_SEARCH rows.
 * An ordinary transaction turns to it after so many searches of a tree that has not changed. A
 * batch's does so if its query's last run made so many, or if it has itself and is alone. A grid
 * lists hits in another order, and neither rule depends on what other threads do, so that order is
 * as repeatable as the tree's.
 *
 * A build gives way to commits and fences, and goes on unless they change the tree.
 *
 * A single search that only counts, or fills the caller's arrays, may not allocate. It uses only a
 * grid that was built for it before its batch began. */
#ifndef ORR_TXN_SEARCH_GRID_H
#define ORR_TXN_SEARCH_GRID_H

#include "base/bitset.h"
#include "spatial/grids.h"
#include "spatial/tree/search.h"

enum { ORR_ROWS_PER_SEARCH = 64, ORR_LEAST_SEARCHES = 64, ORR_TALLIES = 4 };

/* Where margins are wide, the tree has to read many shapes. Outside a batch, a search counts once
 * more for every so many. */
enum { ORR_MEASURED_PER_SEARCH = 24 };

/* Zeroed, it has counted nothing. */
typedef struct orr_search_tally {
    size_t made;     /* By a batch's transaction, in all trees, */
    size_t expected; /* and by all of those of the run before. */
    bool is_alone;   /* No other batch shares the run, so its own count may decide too. */
    bool has_failed; /* There was no memory for a grid, so it asks for no more. */
    /* A bit for each tree, modulo 64: those in which a batch has made searches that may not
     * allocate, and those that are ready for them. */
    uint64_t wanted;
    uint64_t prepared;
    struct {
        const orr_spatial_index *index; /* Only to be compared. */
        uint64_t version;
        size_t made;
    } trees[ORR_TALLIES];
} orr_search_tally;

/* Before a batch's run, builds the grids that were `wanted` in the run before. */
void orr_tally_prepare(orr_search_tally *tally, uint64_t wanted, const orr_bitset *declared,
                       orr_spatial_index *const *trees);

/* Box or radius searches. */
typedef struct orr_searches {
    size_t count;
    double reach; /* Roughly. */
    bool may_allocate;
} orr_searches;

/* Counts searches that are about to be made, and gives whether a grid should answer them. */
bool orr_tally_searches(orr_search_tally *tally, bool is_of_batch, const orr_spatial_index *index,
                        orr_searches coming);

/* As orr_search_tree(), for a box or radius search with no limit. False, with nothing done, if the
 * grid cannot answer. */
bool orr_search_grid(orr_search *search, const orr_rtree *tree, const orr_grid *grid,
                     orr_admit_fn *admit, void *context);

#endif
