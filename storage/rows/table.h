/* A table: the rows of the entities that share one signature: a set of components, a lasting
 * archetype or none, and whether they are disabled.
 *
 * Rows are dense, in chunks of one size, so a row has both a position in its table and a location
 * in the world (its chunk, then its place there). Only the first chunk may be smaller, while it is
 * alone.
 *
 * The members down to `disabled` never change, and any thread may read them. */
#ifndef ORR_STORAGE_ROWS_TABLE_H
#define ORR_STORAGE_ROWS_TABLE_H

#include "base/bitset.h"
#include "schema/schema.h"
#include "storage/rows/column.h"

#include <orrery/common.h>

/* Chunks that share one allocation, with each column's pages side by side, so that an iteration
 * streams through memory as it would over a plain array. */
typedef struct orr_chunk_group {
    uint8_t *memory;
    size_t bytes;
    uint32_t chunk_count;
} orr_chunk_group;

typedef struct orr_table {
    uint32_t id;          /* From 1; part of the keys that its blocks are stored under. */
    uint32_t chunk_shift; /* A whole chunk has 1 << chunk_shift rows. */
    uint32_t component_count;
    uint32_t indexed_count;
    uint32_t column_count;
    uint32_t list_count;
    orr_component *components; /* Ascending. */
    orr_component *indexed;    /* Those that have an index of any kind. */
    orr_component *lists;
    orr_column **columns; /* The ids, then the components in order, then their side columns. */
    uint32_t *offsets;    /* Bytes of a row before each column, up to the first side column. */
    orr_bitset set;
    orr_archetype lasting; /* Or 0. */
    uint32_t disabled;     /* ORR_DISABLED_*, or 0. */

    size_t count;
    size_t capacity;
    orr_vec32 chunks; /* In row order, the empty ones at the end included. */
    ORR_VEC(orr_chunk_group) groups;
    uint64_t stamp;     /* Of the last change to its rows. */
    size_t stored_rows; /* As of the last checkpoint. */
    size_t arriving;    /* For a commit, to add up the rows that it needs. */
    bool listed;        /* It has had room for rows, and so is in the world's lists. */

    size_t counted_chunks; /* Its part of the world's count. */
    /* A table *turns* when it gains its first row or loses its last. The world lists those that
     * ever have, the latest first. */
    uint64_t turn;
    struct orr_table *turned_before;
    struct orr_table *turned_after;
} orr_table;

typedef ORR_VEC(orr_table *) orr_table_list;

typedef struct orr_chunk {
    orr_table *table;
    uint32_t position; /* Among its table's chunks. */
} orr_chunk;

/* The chunks of all tables, by id. Ids depend on history, so no result may be ordered by them. */
typedef struct orr_chunk_directory {
    ORR_VEC(orr_chunk) chunks;
    orr_vec32 free;       /* Has room for all. */
    size_t capacity;      /* Rows, in all of them. */
    size_t spent_entries; /* By columns whose direct lists are long for their pages. */
    bool has_been_sparse; /* Some column has. */
} orr_chunk_directory;

static inline bool orr_table_has(const orr_table *table, orr_component component)
{
    return orr_bitset_has(&table->set, component);
}

static inline orr_signature orr_table_signature(const orr_table *table)
{
    return (orr_signature){table->set, table->lasting, table->disabled};
}

static inline size_t orr_table_chunk_rows(const orr_table *table)
{
    return (size_t)1 << table->chunk_shift;
}

/* The chunks that have rows. */
static inline size_t orr_table_chunk_count(const orr_table *table)
{
    return (table->count + orr_table_chunk_rows(table) - 1) >> table->chunk_shift;
}

static inline uint32_t orr_table_location(const orr_table *table, size_t position)
{
    return orr_location(table->chunks.items[position >> table->chunk_shift],
                        (uint32_t)(position & (orr_table_chunk_rows(table) - 1)));
}

/* The rows from `position` to `end`, or to the end of the chunk if that comes first. */
static inline orr_row_range orr_table_range(const orr_table *table, size_t position, size_t end)
{
    const size_t chunk_end = (position | (orr_table_chunk_rows(table) - 1)) + 1;
    return (orr_row_range){orr_table_location(table, position),
                           (uint32_t)(ORR_MIN(end, chunk_end) - position)};
}

/* The rows of one of the chunks that have any. */
static inline orr_row_range orr_table_chunk(const orr_table *table, size_t chunk)
{
    return orr_table_range(table, chunk << table->chunk_shift, table->count);
}

/* Where `component`, which the table has, is in `components`. */
static inline uint32_t orr_table_position_of(const orr_table *table, orr_component component)
{
    uint32_t position = 0;
    while (table->components[position] != component) {
        position++;
    }
    return position;
}

/* Puts tables in an order that depends only on their signatures. */
void orr_tables_sort(orr_table_list *tables);

/* How many of the first `count` tables, which are in that order, come before `table`. */
size_t orr_tables_rank(const orr_table_list *tables, size_t count, orr_table *table);

/* Makes room for `extra` more rows. The first chunk may move; locations stay. Statuses: ORR_LIMIT.
 */
orr_status orr_table_reserve(orr_heap *heap, orr_chunk_directory *directory, orr_table *table,
                             size_t extra);

/* Gives back the chunks that the table is well clear of needing. */
void orr_table_trim(orr_chunk_directory *directory, orr_table *table);

/* Gives back more than that, if most of the table's room is unused, by moving its last pages.
 * Locations stay. With no memory it gives back less. */
void orr_table_shrink(orr_heap *heap, orr_chunk_directory *directory, orr_table *table);

void orr_table_free(orr_table *table);

/* Copies between an array and a column, from its byte `offset` in this table. */
void orr_table_write(const orr_table *table, const orr_column *column, size_t offset,
                     const void *bytes, size_t size);
void orr_table_read(const orr_table *table, const orr_column *column, size_t offset, void *bytes,
                    size_t size);

/* Gives the rows from `position` to `end` one value. */
void orr_table_fill(const orr_table *table, const orr_column *column, size_t position, size_t end,
                    const void *value);

#endif
