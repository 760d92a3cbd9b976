#include "spatial/spatial_index.h"

_Static_assert((int)ORR_MAX_SIDE_COLUMNS <= (int)ORR_TREE_SIDE_COLUMNS, "a component has the room");

static orr_shape_rows read_rows(void *context, orr_key_range range, void *scratch)
{
    const orr_spatial_index *index = context;
    const orr_record *record = index->component->record;
    const uint8_t *values = orr_column_at(&index->component->values, range.first);
    orr_shape_rows rows = {.shapes = values + record->spatial->offset,
                           .stride = record->size,
                           .categories =
                               record->category ? values + record->category->offset : NULL,
                           .category_stride = record->size};
    /* An entity with no transform is at the origin, where local space is world space. */
    const float *matrices = index->matrices ? orr_column_find(index->matrices, range.first) : NULL;
    if (matrices != NULL) {
        orr_shape_transform_rows(index->config.format, rows.shapes, rows.stride, matrices,
                                 range.count, scratch);
        rows.shapes = scratch;
        rows.stride = index->config.format.size;
    }
    return rows;
}

static void read_turns(void *context, orr_key_range range, void *turns)
{
    const orr_spatial_index *index = context;
    const orr_record *record = index->component->record;
    const uint8_t *values = orr_column_at(&index->component->values, range.first);
    orr_turn_rows(index->config.format, values + record->spatial->offset, record->size,
                  orr_column_find(index->matrices, range.first), range.count, turns);
}

void orr_spatial_place(const orr_spatial_index *index, const void *value, const orr_matrix *matrix,
                       orr_placed_shape *placed)
{
    const orr_record *record = index->component->record;
    const orr_shape_format format = index->config.format;
    const uint8_t *shape = (const uint8_t *)value + record->spatial->offset;
    placed->category = UINT32_MAX;
    if (record->category != NULL) {
        memcpy(&placed->category, (const uint8_t *)value + record->category->offset,
               sizeof(uint32_t));
    }
    if (matrix != NULL) {
        orr_shape_transform(format, shape, matrix->m, placed->shape);
    } else {
        memcpy(placed->shape, shape, format.size);
    }
    if (index->config.has_turns) {
        orr_turn_rows(format, shape, 0, matrix != NULL ? matrix->m : NULL, 1, placed->turn);
    }
}

orr_status orr_spatial_index_create(orr_world *world, orr_component_data *component,
                                    uint32_t vector_path, orr_pool *pool, orr_spatial_index **index)
{
    const orr_field *field = component->record->spatial;
    orr_spatial_index *made = ORR_NEW(world->heap, orr_spatial_index);
    if (made == NULL) {
        return ORR_NO_MEMORY;
    }
    made->component = component;
    made->config = (orr_rtree_config){.format = orr_shape_format_of(field->type),
                                      .is_dynamic = field->spatial == ORR_SPATIAL_DYNAMIC,
                                      .has_categories = component->record->category != NULL,
                                      .margin = field->margin,
                                      .vector_path = vector_path,
                                      .pool = pool};
    if (field->space == ORR_SPACE_LOCAL) {
        made->matrices = &world->components[ORR_LOCAL_TO_WORLD]->values;
        made->config.has_turns = made->config.format.kind == ORR_SHAPE_BOX;
    }
    orr_rtree_table table = {.entities = &world->ids.pages,
                             .read = read_rows,
                             .read_turns = read_turns,
                             .context = made};
    uint32_t sizes[ORR_MAX_SIDE_COLUMNS];
    const uint32_t side_count = orr_rtree_side_columns(&made->config, sizes);
    for (uint32_t side = 0; side < side_count; side++) {
        table.sides[side] = &orr_component_add_side(component, sizes[side])->pages;
    }
    const orr_status status = orr_rtree_create(world->heap, &made->config, &table, &made->tree);
    if (status != ORR_OK) {
        orr_free(made);
        return status;
    }
    *index = made;
    return ORR_OK;
}

void orr_spatial_index_destroy(orr_spatial_index *index)
{
    if (index != NULL) {
        orr_rtree_destroy(index->tree);
        orr_free(index);
    }
}

orr_status orr_spatial_index_rows(orr_heap *heap, const orr_spatial_index *index, uint64_t stamp,
                                  orr_key_ranges *rows)
{
    return index->matrices != NULL
               ? orr_component_rows_with(heap, index->component, index->matrices, stamp, rows)
               : orr_component_rows(heap, index->component, stamp, rows);
}

orr_status orr_spatial_index_rebuild(orr_heap *heap, orr_spatial_index *index)
{
    orr_key_ranges rows = {0};
    orr_status status = orr_spatial_index_rows(heap, index, 0, &rows);
    if (status == ORR_OK) {
        status = orr_rtree_rebuild(index->tree, rows.items, rows.count);
        index->rebuilds++;
    }
    ORR_VEC_FREE(&rows);
    return status;
}
