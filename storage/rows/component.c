#include "storage/rows/component.h"

#include "schema/schema.h"

orr_status orr_component_create(orr_heap *heap, const orr_record *record,
                                orr_component_data **component)
{
    orr_component_data *made = ORR_NEW(heap, orr_component_data);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->record = orr_record_retain(record);
    made->values.size = record->size;
    /* Trees and the transform pass index the lists of pages themselves. */
    made->values.may_be_sparse = record->spatial == NULL && record->id >= ORR_FIRST_OWN_COMPONENT;
    *component = made;
    return ORR_OK;
}

static void destroy_index(orr_index *index)
{
    if (index != NULL) {
        index->kind->destroy(index);
        orr_free(index);
    }
}

void orr_component_destroy(orr_component_data *component)
{
    if (component == NULL) {
        return;
    }
    for (size_t at = 0; at < component->indexes.count; at++) {
        destroy_index(component->indexes.items[at]->twin);
        destroy_index(component->indexes.items[at]);
    }
    for (size_t at = 0; at < component->sides.count; at++) {
        orr_column_free(component->sides.items[at]);
        orr_free(component->sides.items[at]);
    }
    ORR_VEC_FREE(&component->indexes);
    ORR_VEC_FREE(&component->sides);
    orr_column_free(&component->values);
    ORR_VEC_FREE(&component->tables);
    ORR_VEC_FREE(&component->list_groups);
    ORR_VEC_FREE(&component->written);
    orr_record_release(component->record);
    orr_free(component);
}

void *orr_component_add_index(orr_heap *heap, orr_component_data *component, orr_index head,
                              size_t size)
{
    ORR_ASSERT(component->tables.count == 0 && size >= sizeof head);
    orr_index *index = ORR_VEC_RESERVE(heap, &component->indexes, 1) == ORR_OK
                           ? orr_alloc_zeroed(heap, size)
                           : NULL;
    if (index != NULL) {
        *index = head;
        index->record = component->record;
        index->values = &component->values;
        index->position = (uint32_t)component->indexes.count;
        index->rows = ORR_ALL_ROWS;
        ORR_VEC_PUSH(&component->indexes, index);
    }
    return index;
}

void *orr_component_add_twin(orr_heap *heap, orr_index *index, size_t size)
{
    orr_index *twin = orr_alloc_zeroed(heap, size);
    if (twin != NULL) {
        *twin = *index;
        twin->rows = ORR_DISABLED_ROWS;
        twin->twin = index;
        index->rows = ORR_ENABLED_ROWS;
        index->twin = twin;
    }
    return twin;
}

orr_column *orr_component_add_side(orr_heap *heap, orr_component_data *component, uint32_t size)
{
    ORR_ASSERT(component->tables.count == 0);
    orr_column *side =
        ORR_VEC_RESERVE(heap, &component->sides, 1) == ORR_OK ? ORR_NEW(heap, orr_column) : NULL;
    if (side != NULL) {
        side->size = size;
        side->may_be_sparse = component->values.may_be_sparse;
        ORR_VEC_PUSH(&component->sides, side);
    }
    return side;
}

static orr_status list_rows(orr_heap *heap, const orr_component_data *component,
                            const orr_column *other, orr_rows_wanted wanted, uint64_t stamp,
                            orr_row_ranges *rows)
{
    rows->count = 0;
    if ((component->values.newest <= stamp && other->newest <= stamp) ||
        (wanted == ORR_DISABLED_ROWS && component->disabled_tables == 0)) {
        return ORR_OK;
    }
    for (size_t at = 0; at < component->tables.count; at++) {
        const orr_table *table = component->tables.items[at];
        const size_t chunks = orr_table_is_among(table, wanted) ? orr_table_chunk_count(table) : 0;
        ORR_TRY(ORR_VEC_RESERVE(heap, rows, chunks));
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            const uint32_t id = table->chunks.items[chunk];
            if (orr_chunk_changed(table, &component->values, id, stamp) ||
                (orr_column_page(other, id) != NULL && *orr_column_stamp_of(other, id) > stamp)) {
                ORR_VEC_PUSH(rows, orr_table_chunk(table, chunk));
            }
        }
    }
    return ORR_OK;
}

orr_status orr_component_rows(orr_heap *heap, const orr_component_data *component,
                              const orr_column *other, uint64_t stamp, orr_row_ranges *rows)
{
    return list_rows(heap, component, other, ORR_ALL_ROWS, stamp, rows);
}

orr_status orr_index_rows(orr_heap *heap, const orr_component_data *component,
                          const orr_index *index, uint64_t stamp, orr_row_ranges *rows)
{
    return list_rows(heap, component, index->matrices != NULL ? index->matrices : index->values,
                     index->rows, stamp, rows);
}

orr_status orr_index_rebuild(orr_heap *heap, const orr_component_data *component, orr_index *index)
{
    orr_row_ranges rows = {0};
    orr_status status = orr_index_rows(heap, component, index, 0, &rows);
    if (status == ORR_OK) {
        index->passes++;
        status = index->kind->rebuild(index, &rows);
    }
    ORR_VEC_FREE(&rows);
    return status;
}
