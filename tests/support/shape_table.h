/* A table of shapes under an R-tree, kept as storage keeps one, and searches by brute force. */
#ifndef ORR_TESTS_SHAPE_TABLE_H
#define ORR_TESTS_SHAPE_TABLE_H

#include "spatial/shapes/solid.h"
#include "spatial/tree/search.h"
#include "spatial/tree/shape_set.h"
#include "tests/support/allocator.h"
#include "tests/support/test.h"

enum { SHAPE_TYPES = 12, SHAPE_COLUMNS = 1 + ORR_MAX_SIDE_COLUMNS };

typedef struct shape_row {
    uint8_t shape[ORR_MAX_SHAPE_SIZE];
    uint32_t category;
} shape_row;

/* Rows are dense, and a row's location is its position. */
typedef struct shape_table {
    test_allocator allocator;
    orr_heap heap; /* The tree's. */
    orr_rtree_config config;
    orr_rtree *tree;
    size_t count;
    size_t capacity;
    orr_entity spawned;
    shape_row *current;
    shape_row *recorded; /* What the tree should answer by. */
    bool reads_dense;    /* Hand the tree dense shapes in its scratch, not strided ones. */
    orr_pages columns[SHAPE_COLUMNS];
    uint32_t sizes[SHAPE_COLUMNS];
    uint32_t column_count;
} shape_table;

/* `wanted`, or the portable path if this CPU lacks it. */
uint32_t shape_path(uint32_t wanted);

/* A `vector_path` of 0 takes the best. */
shape_table *shape_table_create(orr_rtree_config config, size_t capacity);

/* Also checks that the tree gave all of its memory back. */
void shape_table_destroy(shape_table *table);

/* A point takes `min`, and a sphere `min` and `radius`. */
shape_row shape_row_of(orr_shape_format format, orr_solid solid, uint32_t category);

/* orr_shape_set_put(), for `size` bytes of a shape that is not turned. */
orr_status shape_set_put(orr_shape_set *set, orr_entity entity, const void *shape, size_t size,
                         uint32_t category);

orr_entity shape_table_entity(const shape_table *table, size_t location);

/* Adds a row that the tree does not know yet. Ids do not follow the order of rows. */
orr_entity shape_table_append(shape_table *table, shape_row row);

/* These make the tree's call for the rows from `first` on, or for all, and follow it in `recorded`.
 */
orr_status shape_table_insert(shape_table *table, size_t first);
orr_status shape_table_maintain(shape_table *table, orr_rtree_report *report);
orr_status shape_table_rebuild(shape_table *table);
orr_status shape_table_update(shape_table *table, size_t location);

/* Appends and inserts one row. */
orr_entity shape_table_add(shape_table *table, orr_solid solid);

/* Fills the place of a row that has left the tree with the last row. */
void shape_table_close_gap(shape_table *table, size_t location);
void shape_table_remove(shape_table *table, size_t location);

/* Gives the search's status. `visited` may be NULL. */
orr_status shape_table_search(const shape_table *table, const orr_probe *probe,
                              const orr_filter *filter, orr_results *results, size_t *visited);

typedef struct shape_hit {
    orr_entity entity;
    double distance;
    orr_contact contact;
} shape_hit;

/* Every hit among the recorded rows, by distance if the probe measures and then by id. */
size_t shape_table_scan(const shape_table *table, const orr_probe *probe, uint32_t categories,
                        shape_hit *hits);

/* Validates the tree, and checks that it answers as a scan does. Gives the number of hits. */
size_t shape_table_expect_scan(const shape_table *table, const orr_probe *probe);

/* Checks that the tree is valid and holds just the valid rows. Gives their number. */
size_t shape_table_expect_all(const shape_table *table);

#endif
