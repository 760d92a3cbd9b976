/* Joins: every entity's neighbours, or every pair that touches, found all at once on the workers.
 *
 * A join is an iteration over a query. Its batches are entities that lie near each other, and each
 * comes with their matches. It answers by the shapes that a search would, and as exactly. */
#ifndef ORRERY_JOIN_H
#define ORRERY_JOIN_H

#include <orrery/query.h>
#include <orrery/spatial.h>

enum {
    /* An entity's matches are the others whose shapes lie within `radius` of its shape's centre. */
    ORR_JOIN_NEIGHBOURS = 0,
    /* They are those whose shapes touch its shape, or come within `radius` of it. Within one
     * component each pair is given once. Entities with no match are left out of the batches. */
    ORR_JOIN_PAIRS = 1
};

enum {
    ORR_JOIN_IN_ORDER = 1 /* The batches come one at a time, in order, on the calling thread. */
};

typedef struct orr_join_desc {
    uint32_t struct_size;
    uint32_t kind;           /* ORR_JOIN_NEIGHBOURS or ORR_JOIN_PAIRS */
    orr_component component; /* Its spatial field gives the query's entities their shapes. */
    orr_component other;     /* The same for their matches. By default `component`. */
    double radius;
    /* For the matches, or NULL. A limit or an order applies to each entity's own list. The callback
     * is asked once about each entity of `other`, before any batch, and must not call the library.
     * Its flags say whether disabled entities are matches, and the query's whether they are rows.
     */
    const orr_filter *filter;
    /* If not 0, a match has this component, and its value comes with it. That is a copy from before
     * the first batch, so the join may also write the component. It may not be a list. */
    orr_component carried;
    uint32_t flags;            /* ORR_JOIN_IN_ORDER */
    const char *carried_field; /* Carries only this field, if it is not NULL. */
} orr_join_desc;

/* The matches of a batch's row are `indexes[at]`, for `at` from `starts[row]` to below
 * `starts[row + 1]`. Each is an index into `entities` and `values`. An entity is never its own
 * match.
 */
typedef struct orr_matches {
    uint32_t struct_size;
    uint32_t reserved;
    const uint32_t *starts;
    const uint32_t *indexes; /* NULL under ORR_COUNT_ONLY. */
    const orr_entity *entities;
    const void *values; /* Of the carried component or field, or NULL. */
} orr_matches;

/* Called for each batch, on several threads at once. The batch works as a chunk system's does, and
 * the matches last as long. Its columns are copies, stored when it ends.
 *
 * False stops the join. Batches that have begun still end, and their writes and commands stand.
 * Which those are is fixed only under ORR_JOIN_IN_ORDER. */
typedef bool orr_join_fn(orr_batch *batch, const orr_matches *matches, void *context);

/* Runs a join over the entities that match `query` and have a valid shape in `component`. The
 * batches, the order of the matches and the order of recorded commands depend only on the world,
 * and not on the workers, the CPU or a reopening. A query that has a component both by id and
 * written gets its batches in order. A written component is one column, or is only by id.
 *
 * It waits as orr_batch_open() does, and reads `component`, `other` and `carried`.
 * Threads: owner of the query. In a frame, call it from a serial system.
 * Statuses: ORR_INVALID for a radius that is negative, NaN or infinite, for fields that differ in
 * dimensions, or for a carried list; ORR_NOT_FOUND, and those of orr_batch_open() and
 * orr_batch_close(). */
ORR_API orr_status orr_join(orr_query *query, const orr_join_desc *desc, orr_join_fn *callback,
                            void *context);

#endif
