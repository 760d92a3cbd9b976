/* One search: a probe, run over any number of trees and shape sets, into one orr_results.
 *
 *     orr_search search;
 *     ORR_TRY(orr_search_begin(&search, heap, &probe, filter, results));
 *     orr_search_tree(&search, tree, admit, context);
 *     return orr_search_end(&search);
 *
 * It applies the filter's flags, limit and categories. The rest of the filter is for the caller's
 * `admit`. It works inside the results' own arrays, and allocates only to grow those.
 *
 * The kernels begin every search. If they waste their work, spatial/tree/walk.c ends it.
 *
 * A nearest, ray or sweep search chooses its hits by distance and then id, and ORR_ID_ORDER only
 * changes how those are listed. Any other takes the lowest ids under ORR_ID_ORDER. */
#ifndef ORR_SPATIAL_TREE_SEARCH_H
#define ORR_SPATIAL_TREE_SEARCH_H

#include "base/pause.h"
#include "spatial/shapes/probe.h"
#include "spatial/tree/rtree.h"

/* Judges a row that passed every other test, at most once in a search and in no set order. */
typedef orr_verdict orr_admit_fn(void *context, orr_entity entity, uint32_t location);

typedef struct orr_search orr_search;
typedef struct orr_search_memo orr_search_memo;

typedef enum orr_row_sight {
    ORR_ROW_SEEN,
    ORR_ROW_RULED_OUT, /* Under the components that this search's filter names. */
    ORR_ROW_HIDDEN     /* From every search. */
} orr_row_sight;

/* What a long search asks of its caller. */
typedef struct orr_search_host {
    orr_pause_fn *pause; /* Its status becomes the search's. */
    /* Its memo of the tree, begun, or NULL if it hides none of the rows; and with a memo,
     * what it may remember of a row. */
    orr_search_memo *(*memo)(void *context, const orr_search *search);
    orr_row_sight (*sight_of)(void *context, orr_entity entity);
} orr_search_host;

/* Lives on the caller's stack. Callers use only the members before `probe`. */
struct orr_search {
    size_t visited;          /* Nodes tested so far. */
    size_t measured;         /* Rows whose fat boxes did not settle whether they are in a region. */
    double offered_distance; /* These two are of the row that `admit` is judging. */
    const orr_contact *offered_contact;
    const orr_search_host *host; /* NULL, unless the caller sets it and its context. */
    void *host_context;

    const orr_probe *probe;
    orr_results *results;
    orr_heap *heap;
    orr_admit_fn *admit;
    void *context;
    const struct orr_kernels *kernels; /* Of the last tree searched. */
    size_t limit;                      /* SIZE_MAX for none. */
    size_t room;                       /* How many hits may be listed. */
    size_t matched;                    /* May pass `limit`. */
    size_t hidden;                     /* Of this tree: the rows that its caller hides, */
    size_t waste;      /* and a score for all that were read and proved no better. */
    size_t checkpoint; /* It looks up from its work when `visited` and `waste` add up to this. */
    double horizon;    /* No hit further than this can change the answer. */
    uint32_t flags;
    uint32_t categories;
    orr_status status;
    bool keeps_best; /* A later hit may displace an earlier one. */
    bool is_heap;    /* The listed hits are a heap with the worst on top. */
    bool stopped;
    bool shows_ties; /* The filter's callback sees every row that ties with the last hit. */
};

/* `filter` is NULL or has this release's size. `probe` and `results` must last until the end. A
 * search that has begun holds nothing, and may be abandoned. */
orr_status orr_search_begin(orr_search *search, orr_heap *heap, const orr_probe *probe,
                            const orr_filter *filter, orr_results *results);

/* `admit` may be NULL. The tree has the probe's dimensions. */
void orr_search_tree(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit, void *context);

/* A row that is hidden, or ties with the last hit, scores this. One that is only further than its
 * box is common in a healthy tree, and scores 1. */
enum { ORR_SURE_WASTE = 4 };

/* For the `admit` of a search that has a host, when it skips a row that it does not see. */
static inline void orr_search_count_hidden(orr_search *search)
{
    search->hidden++;
    search->waste += ORR_SURE_WASTE;
}

/* As orr_search_tree(), for an ordered search with a limit that is likely to meet very many ties.
 */
void orr_search_crowd(orr_search *search, const orr_rtree *tree, orr_admit_fn *admit,
                      void *context);

/* The same for one row alone. */
void orr_search_row(orr_search *search, const orr_rtree *tree, uint32_t location,
                    orr_admit_fn *admit, void *context);

/* For a caller whose `admit` skipped a row in order to judge it later. Tells whether the row can
 * still change the answer, and then takes it as if `admit` had given `verdict`. */
static inline bool orr_search_wants(const orr_search *search, double distance)
{
    return !search->stopped && distance <= search->horizon;
}

void orr_search_settle(orr_search *search, orr_verdict verdict, orr_entity entity, double distance,
                       const orr_contact *contact);

/* Orders and counts the results. It reads no tree. Statuses: ORR_OVERFLOW, ORR_NO_MEMORY. */
orr_status orr_search_end(orr_search *search);

#endif
