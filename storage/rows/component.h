/* What the world keeps for one component: its column, its side columns and its indexes.
 * Guarded as the world is. */
#ifndef ORR_STORAGE_ROWS_COMPONENT_H
#define ORR_STORAGE_ROWS_COMPONENT_H

#include "storage/rows/index.h"
#include "storage/rows/table.h"

/* Lists are stored by the slots of their entities, so many to a group, and so stay put when rows
 * move. */
enum { ORR_LIST_GROUP_SHIFT = 8 };

typedef struct orr_list_group {
    uint32_t blocks : 31;     /* The last checkpoint has no more. */
    uint32_t has_changed : 1; /* Since then. */
} orr_list_group;

typedef struct orr_component_data {
    orr_column values;
    const orr_record *record;
    ORR_VEC(orr_index *)
    indexes; /* The field indexes and the rules', as the record lists them, then any other. */
    /* Side columns hold what an index knows of each row. They move with the row and are not stored.
     */
    ORR_VEC(orr_column *) sides;
    orr_column *fenced;        /* One of those, or NULL: see storage/fenced.h. */
    uint64_t written_in_place; /* The stamp of the last iteration that could write it. */
    uint64_t references_at; /* The stamp at which its rules' indexes last had every such write. */
    ORR_VEC(orr_list_group) list_groups; /* Of a list that is stored: for all of its rows' slots. */
    orr_table_list tables;               /* The listed ones that have it. */
    size_t disabled_tables;              /* Among those. */
    /* The entities whose values commits have written, for as long as this has room. Only the
     * shadow (engine/events/shadow.h) gives it any. */
    orr_vec64 written;
} orr_component_data;

/* An index of a component, which may be NULL, or NULL after its last. */
static inline orr_index *orr_component_index(const orr_component_data *component, size_t position)
{
    return component != NULL && position < component->indexes.count
               ? component->indexes.items[position]
               : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared. */
#define ORR_EACH_INDEX(index, component)                                                           \
    for (orr_index *index = orr_component_index((component), 0); index != NULL;                    \
         index = orr_component_index((component), index->position + 1))

/* The same with each one's twin after it. */
#define ORR_EACH_INDEX_AND_TWIN(index, component)                                                  \
    for (orr_index *index = orr_component_index((component), 0); index != NULL;                    \
         index = index->rows == ORR_ENABLED_ROWS && index->twin != NULL                            \
                     ? index->twin                                                                 \
                     : orr_component_index((component), index->position + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool orr_table_is_among(const orr_table *table, orr_rows_wanted rows)
{
    return rows & (table->disabled != 0 ? ORR_DISABLED_ROWS : ORR_ENABLED_ROWS);
}

/* Whether an index has the rows of a table, which may be NULL. */
static inline bool orr_index_covers(const orr_index *index, const orr_table *table)
{
    return table != NULL && orr_table_has(table, index->record->id) &&
           orr_table_is_among(table, index->rows);
}

/* Of an index and its twin, the one for a table that has the component. */
static inline orr_index *orr_index_for(orr_index *index, const orr_table *table)
{
    return ORR_LIKELY(orr_table_is_among(table, index->rows)) ? index : index->twin;
}

/* Takes a reference to `record`. The component has no indexes yet. */
orr_status orr_component_create(orr_heap *heap, const orr_record *record,
                                orr_component_data **component);

/* Destroys its indexes too. NULL is harmless. */
void orr_component_destroy(orr_component_data *component);

/* These three are for the maker of an index, before any table has the component. */

/* Allocates a zeroed struct of `size` bytes that begins with an orr_index. That is a copy of
 * `head`, with the component's own members filled in. From here on the component destroys it, also
 * if it is never completed. NULL if there is no memory. */
void *orr_component_add_index(orr_heap *heap, orr_component_data *component, orr_index head,
                              size_t size);

/* Likewise for the twin of an index, whose head it copies. That one then has only enabled rows. */
void *orr_component_add_twin(orr_heap *heap, orr_index *index, size_t size);

/* Adds a side column with `size` bytes in a row. NULL if there is no memory. */
orr_column *orr_component_add_side(orr_heap *heap, orr_component_data *component, uint32_t size);

/* Lists in `rows` the chunks in which the component's values, or `other`, may have changed after
 * `stamp`; for 0, all that have rows. Those chunks need not have `other`. */
orr_status orr_component_rows(orr_heap *heap, const orr_component_data *component,
                              const orr_column *other, uint64_t stamp, orr_row_ranges *rows);

/* The same for all that the entries of one of its indexes depend on, in the rows that it has. */
orr_status orr_index_rows(orr_heap *heap, const orr_component_data *component,
                          const orr_index *index, uint64_t stamp, orr_row_ranges *rows);

/* Fills one of its indexes afresh from the stored values. */
orr_status orr_index_rebuild(orr_heap *heap, const orr_component_data *component, orr_index *index);

/* Whether a column may have changed after `stamp`, in a chunk of a table that has it. */
static inline bool orr_chunk_changed(const orr_table *table, const orr_column *column,
                                     uint32_t chunk, uint64_t stamp)
{
    return *orr_column_stamp_of(column, chunk) > stamp ||
           table->columns[0]->stamps.items[chunk] > stamp;
}

#endif
