#include "storage/rows/component.h"

orr_status orr_component_create(orr_heap *heap, const orr_record *record, const orr_column *ids,
                                orr_component_data **component)
{
    const size_t side_limit = record->index_count + (record->spatial ? ORR_TREE_SIDE_COLUMNS : 0);
    orr_component_data *made =
        orr_alloc_zeroed(heap, sizeof *made + side_limit * sizeof(orr_column) +
                                   record->index_count * sizeof(orr_field_index));
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->record = orr_record_retain(record);
    made->values.size = record->size;
    made->sides = (orr_column *)(made + 1);
    made->indexes = (orr_field_index *)(made->sides + side_limit);
    for (uint32_t at = 0; at < record->index_count; at++) {
        const orr_field *field = record->indexed[at];
        const uint32_t width = orr_index_key_width(field);
        made->indexes[at] = (orr_field_index){.field = field,
                                              .ids = ids,
                                              .values = &made->values,
                                              .keys = orr_component_add_side(made, width)};
        orr_btree_init(&made->indexes[at].entries, heap, width + (uint32_t)sizeof(orr_entity));
    }
    *component = made;
    return ORR_OK;
}

void orr_component_destroy(orr_component_data *component)
{
    if (component == NULL) {
        return;
    }
    for (uint32_t at = 0; at < component->record->index_count; at++) {
        orr_btree_clear(&component->indexes[at].entries);
    }
    for (uint32_t at = 0; at < component->side_count; at++) {
        orr_column_free(&component->sides[at]);
    }
    orr_column_free(&component->values);
    ORR_VEC_FREE(&component->tables);
    orr_record_release(component->record);
    orr_free(component);
}

orr_column *orr_component_add_side(orr_component_data *component, uint32_t size)
{
    orr_column *side = &component->sides[component->side_count++];
    side->size = size;
    return side;
}

orr_status orr_component_rows_with(orr_heap *heap, const orr_component_data *component,
                                   const orr_column *other, uint64_t stamp, orr_key_ranges *rows)
{
    rows->count = 0;
    if (component->values.newest <= stamp && other->newest <= stamp) {
        return ORR_OK;
    }
    for (size_t at = 0; at < component->tables.count; at++) {
        const orr_table *table = component->tables.items[at];
        const size_t chunks = orr_table_chunk_count(table);
        ORR_TRY(ORR_VEC_RESERVE(heap, rows, chunks));
        for (size_t chunk = 0; chunk < chunks; chunk++) {
            const uint32_t id = table->chunks.items[chunk];
            if (orr_chunk_changed(table, &component->values, id, stamp) ||
                (orr_column_page(other, id) != NULL && other->stamps.items[id] > stamp)) {
                ORR_VEC_PUSH(rows, orr_table_chunk(table, chunk));
            }
        }
    }
    return ORR_OK;
}

orr_status orr_component_rows(orr_heap *heap, const orr_component_data *component, uint64_t stamp,
                              orr_key_ranges *rows)
{
    return orr_component_rows_with(heap, component, &component->values, stamp, rows);
}
