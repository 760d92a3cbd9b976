/* What the world keeps for one component: its column, its side columns and its field indexes. */
#ifndef ORR_STORAGE_ROWS_COMPONENT_H
#define ORR_STORAGE_ROWS_COMPONENT_H

#include "storage/rows/field_index.h"
#include "storage/rows/table.h"

/* Side columns hold what an index knows of each row. They move with the row and are not stored. */
enum { ORR_TREE_SIDE_COLUMNS = 5 };

typedef struct orr_component_data {
    orr_column values;
    const orr_record *record;
    orr_field_index *indexes; /* One for each of the record's `indexed`. */
    orr_column *sides;
    uint32_t side_count;
    orr_table_list tables; /* The listed ones that have it. */
} orr_component_data;

/* Takes a reference to `record`. `ids` is the world's column of ids. */
orr_status orr_component_create(orr_heap *heap, const orr_record *record, const orr_column *ids,
                                orr_component_data **component);

/* NULL is harmless. */
void orr_component_destroy(orr_component_data *component);

/* Adds a side column for its tree, before any table has the component. */
orr_column *orr_component_add_side(orr_component_data *component, uint32_t size);

/* Lists in `rows` the chunks whose values may have changed after `stamp`; for 0, all that have
 * rows. */
orr_status orr_component_rows(orr_heap *heap, const orr_component_data *component, uint64_t stamp,
                              orr_key_ranges *rows);

/* The same, also where `other`, a column that those chunks need not have, may have changed. */
orr_status orr_component_rows_with(orr_heap *heap, const orr_component_data *component,
                                   const orr_column *other, uint64_t stamp, orr_key_ranges *rows);

/* Whether a column may have changed after `stamp`, in a chunk of a table that has it. */
static inline bool orr_chunk_changed(const orr_table *table, const orr_column *column,
                                     uint32_t chunk, uint64_t stamp)
{
    return column->stamps.items[chunk] > stamp || table->columns[0]->stamps.items[chunk] > stamp;
}

#endif
