/* Exact spatial searches over the one tree of a component that has a spatial field.
 *
 * Points and directions have as many coordinates as the field: 2 or 3. Shapes are closed, so
 * touching counts. A distance is to a shape's nearest point or, along a ray, to where the ray
 * enters, and 0 from inside. Ties go to the lower id. `filter` may be NULL. A box in local space
 * is the turned box, and not its bounds.
 *
 * A versioned tree answers for the transaction's snapshot plus its own changes. A single_version
 * tree answers by the bounds of the last fence, and a static one by those it was given at first.
 *
 * Disabled entities are left out, unless the filter has ORR_WITH_DISABLED or ORR_ONLY_DISABLED. The
 * commit that disables or enables an entity places it by its current value.
 *
 * After many box or radius searches of one dynamic tree, a grid may answer in its place. The hits
 * are the same, but without ORR_ID_ORDER two identical searches may list them in different orders.
 * A search whose results can grow may allocate that grid; without memory for it, the tree answers.
 *
 * Threads: owner. Statuses: ORR_INVALID for a NaN, infinite or inverted argument, ORR_NOT_FOUND,
 * ORR_OVERFLOW, ORR_TOO_OLD, ORR_UNDECLARED, ORR_ITERATING, and ORR_GONE for a past tick. */
#ifndef ORRERY_SPATIAL_H
#define ORRERY_SPATIAL_H

#include <orrery/results.h>

typedef enum orr_verdict {
    ORR_SKIP = 0,
    ORR_KEEP = 1,
    ORR_SKIP_AND_STOP = 2,
    ORR_KEEP_AND_STOP = 3
} orr_verdict;

/* Judges an entity that passed every other test, in no set order. It may read through the search's
 * transaction and call nothing else; under a versioned tree, in-place values are refused. */
typedef orr_verdict orr_filter_fn(void *context, orr_entity entity);

enum {
    ORR_ID_ORDER = 1,   /* List the hits by id. */
    ORR_COUNT_ONLY = 2, /* Set `total`, and list and allocate nothing. */
    ORR_ANY_HITS = 4,   /* A ray or sweep takes hits as it finds them, not the nearest first. */
    /* A ray or sweep hits only what it moves into: not what it slides along, grazes or leaves. One
     * that it starts in contact with and presses into is a hit at 0, with that surface's normal.
     * One that ends in contact, and would go in if it were longer, is a hit at its end. */
    ORR_MOVES_INTO = 8
};

typedef struct orr_filter {
    uint32_t struct_size;
    uint32_t flags; /* ORR_ID_ORDER, ORR_COUNT_ONLY, ORR_ANY_HITS, ORR_MOVES_INTO, ORR_*_DISABLED */
    uint32_t categories; /* A hit's category field shares a bit with this. 0 takes all. */
    uint32_t reserved;
    size_t limit;                  /* Only so many hits, the first in order. 0 takes all. */
    const orr_component *required; /* A hit has all of these, */
    size_t required_count;
    const orr_component *excluded; /* and none of these. */
    size_t excluded_count;
    orr_filter_fn *callback;
    void *context;
    orr_entity ignore; /* Never a hit: the shooter, say, or the watcher. */
    uint64_t as_of;    /* A past tick to search: see <orrery/past.h>. 0 searches the present. */
    double fraction;   /* Of the way from that tick to the next, from 0 to below 1. */
} orr_filter;

/* What touches the box from `min` to `max`. */
ORR_API orr_status orr_search_box(orr_txn *txn, orr_component component, const double *min,
                                  const double *max, const orr_filter *filter,
                                  orr_results *results);

/* What lies within `radius` of `centre`. */
ORR_API orr_status orr_search_radius(orr_txn *txn, orr_component component, const double *centre,
                                     double radius, const orr_filter *filter, orr_results *results);

/* The `k` nearest within `range`, which may be INFINITY, nearest first. */
ORR_API orr_status orr_search_nearest(orr_txn *txn, orr_component component, const double *point,
                                      size_t k, double range, const orr_filter *filter,
                                      orr_results *results);

/* What a ray meets within `length`, which may be INFINITY, nearest first. `direction` need not be
 * of unit length. A `limit` of 1 gives the first hit, and with ORR_ANY_HITS any one hit. */
ORR_API orr_status orr_search_ray(orr_txn *txn, orr_component component, const double *origin,
                                  const double *direction, double length, const orr_filter *filter,
                                  orr_results *results);

/* As a ray, for the box from `min` to `max` moving along `direction`. */
ORR_API orr_status orr_search_sweep(orr_txn *txn, orr_component component, const double *min,
                                    const double *max, const double *direction, double length,
                                    const orr_filter *filter, orr_results *results);

/* Many searches of one kind and under one filter. As with single ones, another thread's fence may
 * come between two. Each array of points has the field's 2 or 3 coordinates for each of `count`
 * searches, end to end.
 *
 * The answers are put end to end too: search i has the hits from `starts[i]` to below
 * `starts[i + 1]`, so `starts` has room for `count` + 1. Under ORR_COUNT_ONLY and after
 * ORR_OVERFLOW they still count every hit. A limit, an order or a callback's stop applies to each
 * search. If one search is refused, its number is in the message, and there are no results. After
 * any failure but ORR_OVERFLOW, `starts` is all 0.
 *
 * Unlike single searches, these may allocate working memory whatever the results or the flags. */

ORR_API orr_status orr_search_box_many(orr_txn *txn, orr_component component, size_t count,
                                       const double *mins, const double *maxes,
                                       const orr_filter *filter, orr_results *results,
                                       size_t *starts);

ORR_API orr_status orr_search_radius_many(orr_txn *txn, orr_component component, size_t count,
                                          const double *centres, const double *radii,
                                          const orr_filter *filter, orr_results *results,
                                          size_t *starts);

ORR_API orr_status orr_search_nearest_many(orr_txn *txn, orr_component component, size_t count,
                                           const double *points, size_t k, const double *ranges,
                                           const orr_filter *filter, orr_results *results,
                                           size_t *starts);

ORR_API orr_status orr_search_ray_many(orr_txn *txn, orr_component component, size_t count,
                                       const double *origins, const double *directions,
                                       const double *lengths, const orr_filter *filter,
                                       orr_results *results, size_t *starts);

/* The half-space of the points p with dot(normal, p) + offset >= 0. In 2D, normal[2] is unused. */
typedef struct orr_plane {
    double normal[3];
    double offset;
} orr_plane;

#define ORR_MAX_PLANES 32

/* What has a point inside all of the planes: a view frustum or any other convex region. */
ORR_API orr_status orr_search_frustum(orr_txn *txn, orr_component component,
                                      const orr_plane *planes, size_t plane_count,
                                      const orr_filter *filter, orr_results *results);

/* Packs a component's tree again from the stored values, which places moved static entities.
 * Threads: exclusive. Statuses: ORR_NOT_FOUND. */
ORR_API orr_status orr_reindex(orr_db *db, orr_component component);

#endif
