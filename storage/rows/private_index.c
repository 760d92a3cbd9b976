#include "storage/rows/private_index.h"

orr_status orr_private_index_put(orr_heap *heap, orr_private_index *index, orr_entity entity,
                                 orr_entry_source source)
{
    const orr_index_kind *kind = index->shared->kind;
    if (index->entries == NULL) {
        ORR_TRY(kind->private_entries.create(heap, index->shared, &index->entries));
    }
    ORR_TRY(orr_map_reserve(heap, &index->entities, 1));
    const size_t listed = index->entities.count;
    const orr_status status = kind->private_entries.put(
        index->entries, index->shared, entity, source, orr_map_put(&index->entities, entity));
    if (status != ORR_OK && index->entities.count > listed) {
        orr_map_remove(&index->entities, entity);
    }
    return status;
}

orr_status orr_private_index_hide(orr_heap *heap, orr_private_index *index, orr_entity entity)
{
    ORR_TRY(orr_map_reserve(heap, &index->entities, 1));
    const uint64_t note = *orr_map_put(&index->entities, entity);
    if (index->entries != NULL) {
        index->shared->kind->private_entries.remove(index->entries, entity, note);
    }
    return ORR_OK;
}

void orr_private_index_forget(orr_private_index *index, orr_entity entity)
{
    const uint64_t *note = orr_map_find(&index->entities, entity);
    if (note != NULL && index->entries != NULL) {
        index->shared->kind->private_entries.remove(index->entries, entity, *note);
    }
    if (note != NULL) {
        index->forgotten++;
        orr_map_remove(&index->entities, entity);
    }
}

void orr_private_index_free(orr_private_index *index)
{
    if (index->entries != NULL) {
        index->shared->kind->private_entries.destroy(index->entries);
        index->entries = NULL;
    }
    index->forgotten += index->entities.count;
    orr_map_free(&index->entities);
}
