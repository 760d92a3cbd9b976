/* A 16-wide R-tree over the rows of a paged table, each named by its location (base/pages.h).
 *
 * The tree keeps some of its state per row, in side columns that the table's owner allocates,
 * uninitialised, and moves with the row. It answers by each row's shape and category as they were
 * last inserted, updated or maintained; a search never reads the current value.
 *
 * Invariants, checked by orr_rtree_validate():
 *   - all leaves are at one depth, and no node is empty;
 *   - a lane's box and categories contain those of everything below it;
 *   - a row's back-pointer names the one lane that holds its location, and a node's names its
 * parent's;
 *   - a row's indexed shape lies within its lane's box.
 * A row whose shape is not valid is left out of the tree, and can be passed to every call.
 *
 * Any number of threads may make the calls that take a const tree; the others, orr_rtree_reserve()
 * included, need exclusive access. A call that adds or moves entries may write the side columns of
 * any row, so every row must then be where its location says. */
#ifndef ORR_SPATIAL_TREE_RTREE_H
#define ORR_SPATIAL_TREE_RTREE_H

#include "base/pages.h"
#include "base/pool.h"
#include "spatial/shapes/shape.h"

#include <orrery/inspect.h>

enum { ORR_MAX_SIDE_COLUMNS = 5, ORR_NAMED_INVALID = 8 };

typedef struct orr_rtree orr_rtree;

/* The current values of a range of rows, from its first. Strides are in bytes. */
typedef struct orr_shape_rows {
    const void *shapes;
    size_t stride;
    const void *categories; /* A u32 for each row, if the tree has categories. */
    size_t category_stride;
} orr_shape_rows;

/* `scratch` has room for `range.count` dense shapes, for values that must be computed. Several
 * workers may call it at once. */
typedef orr_shape_rows orr_shape_read_fn(void *context, orr_row_range range, void *scratch);

/* Writes the dense OBBs of a range of rows. Several workers may call it at once. */
typedef void orr_obb_read_fn(void *context, orr_row_range range, void *obbs);

typedef struct orr_rtree_config {
    orr_shape_format format;
    bool is_dynamic;
    bool has_categories;  /* Without them, a row is in every category. */
    bool has_obbs;        /* Its shapes are the bounds of boxes that may be turned. */
    double margin;        /* Finite and not negative. A static tree ignores it. */
    uint32_t vector_path; /* An ORR_VECTOR_* that orr_cpu_has(). */
    orr_pool *pool;       /* For large loads and passes, or NULL. The tree comes out the same. */
} orr_rtree_config;

/* The table under a tree. What these point to must outlive the tree. */
typedef struct orr_rtree_table {
    const orr_pages *entities; /* An orr_entity for each row. */
    const orr_pages *sides[ORR_MAX_SIDE_COLUMNS];
    orr_shape_read_fn *read;
    orr_obb_read_fn *read_obbs; /* If the tree has OBBs. */
    void *context;
} orr_rtree_table;

/* Gives how many side columns such a tree needs, and sets the bytes in a row of each. */
uint32_t orr_rtree_side_columns(const orr_rtree_config *config,
                                uint32_t sizes[ORR_MAX_SIDE_COLUMNS]);

orr_status orr_rtree_create(orr_heap *heap, const orr_rtree_config *config,
                            const orr_rtree_table *table, orr_rtree **tree);

/* Does not touch the table. NULL is harmless. */
void orr_rtree_destroy(orr_rtree *tree);

/* Makes sure that `inserts` rows can be inserted and `updates` updated, among any removals, until
 * the next reservation, maintenance or rebuild. It also does the repacking that earlier changes
 * have earned, which is all that a tree without maintenance gets, so it is worth calling before
 * removals too. Answers never change. */
orr_status orr_rtree_reserve(orr_rtree *tree, size_t inserts, size_t updates);

/* Adds rows by their current values. Pass all of a commit's at once: a large batch is bulk loaded.
 */
void orr_rtree_insert(orr_rtree *tree, const orr_row_range *ranges, size_t range_count);

/* Follows one row to its current value. Gives whether it had left its fat box. */
bool orr_rtree_update(orr_rtree *tree, uint32_t location);

/* Call these while the rows' side columns are still at their locations. They need no reservation,
 * and touch no other row. */
void orr_rtree_remove(orr_rtree *tree, uint32_t location);
void orr_rtree_remove_many(orr_rtree *tree, const uint32_t *locations, size_t count);

/* A row has moved, side columns and all, to `location`. Touches no other row. */
void orr_rtree_relocate(orr_rtree *tree, uint32_t location);

typedef struct orr_rtree_report {
    uint64_t checked;
    uint64_t escaped;
    uint64_t invalid;       /* Checked rows that are out of the tree for their shape, */
    uint64_t newly_invalid; /* and those of them that were in it until now. */
    orr_entity invalid_entities[ORR_NAMED_INVALID]; /* The first of the `invalid`. */
    /* Set once in a tree's life, when most rows have escaped pass after pass. */
    bool margin_too_small;
} orr_rtree_report;

/* Follows the rows of `ranges`, which do not overlap, to their current values in a dynamic tree,
 * and repacks a little. After ORR_NO_MEMORY the tree is sound, and the same call finishes the job.
 */
orr_status orr_rtree_maintain(orr_rtree *tree, const orr_row_range *ranges, size_t range_count,
                              orr_rtree_report *report);

/* Forgets every row, and packs those of `ranges` by their current values; their side columns may be
 * uninitialised. On failure nothing has changed. */
orr_status orr_rtree_rebuild(orr_rtree *tree, const orr_row_range *ranges, size_t range_count);

/* Frees its working memory, and most of the rest if it has lost most of its rows. That ends a
 * reservation. Answers never change. Gives its cost, in bytes copied. */
size_t orr_rtree_shrink(orr_rtree *tree);

typedef enum orr_row_state {
    ORR_ROW_CURRENT,
    ORR_ROW_STALE,  /* The tree answers by another shape or category than the current one. */
    ORR_ROW_INVALID /* The current shape is not valid. */
} orr_row_state;

orr_row_state orr_rtree_row_state(const orr_rtree *tree, uint32_t location);

/* The centre of the shape that a row answers by. False if the row is out of the tree. */
bool orr_rtree_centre(const orr_rtree *tree, uint32_t location, double centre[3]);

/* Copies out what a row answers by. False if it is out of the tree. */
bool orr_rtree_indexed_shape(const orr_rtree *tree, uint32_t location,
                             orr_world_shape *world_shape);

/* The bounds of one row before a change and after it: lower and then upper floats, with a NaN
 * first where it was not in the tree. A change that is not of place is a leaving and an arrival. */
typedef struct orr_move {
    float before[6];
    float after[6];
} orr_move;

/* Forgets the moves so far, and lists the next ones while they are fewer than `capacity`. With 0,
 * and after a failure, it lists none. */
orr_status orr_rtree_start_journal(orr_rtree *tree, size_t capacity);

/* The moves since, in no order, or NULL if there were too many. */
const orr_move *orr_rtree_journal(const orr_rtree *tree, size_t *count);

/* Counters that any change to what a search finds, and any row that is removed or relocated,
 * raise. */
uint64_t orr_rtree_version(const orr_rtree *tree);
uint64_t orr_rtree_departures(const orr_rtree *tree);

/* A counter that those changes raise, and also any that moves nodes without changing an answer. */
uint64_t orr_rtree_edition(const orr_rtree *tree);

/* Rows inserted and not removed, those left out for their shape included. */
size_t orr_rtree_rows(const orr_rtree *tree);

/* ORR_CORRUPT, with a message, if an invariant does not hold. */
orr_status orr_rtree_validate(const orr_rtree *tree);

/* Each in one go: see spatial/tree/survey.h. */
void orr_rtree_stats(const orr_rtree *tree, orr_tree_stats *stats);
void orr_rtree_visit(const orr_rtree *tree, orr_node_fn *callback, void *context);

#endif
