/* Binds a component's spatial field to its one tree. */
#ifndef ORR_SPATIAL_SPATIAL_INDEX_H
#define ORR_SPATIAL_SPATIAL_INDEX_H

#include "spatial/tree/rtree.h"
#include "storage/rows/world.h"

typedef struct orr_spatial_index {
    orr_rtree *tree;
    orr_rtree_config config;
    const orr_component_data *component;
    const orr_column *matrices; /* LocalToWorld for a field in local space, or else NULL. */
    _Atomic uint64_t rebuilds;  /* Each may have moved what a static tree had left where it was. */
} orr_spatial_index;

/* Gives `component`, which no table has yet, the tree's side columns. */
orr_status orr_spatial_index_create(orr_world *world, orr_component_data *component,
                                    uint32_t vector_path, orr_pool *pool,
                                    orr_spatial_index **index);

/* NULL is harmless. */
void orr_spatial_index_destroy(orr_spatial_index *index);

/* Whether the tree follows each write at its commit, or in-place writes at the fence. A static tree
 * does neither. */
static inline bool orr_spatial_follows_commits(const orr_spatial_index *index)
{
    return index->config.is_dynamic && index->component->record->storage == ORR_VERSIONED;
}

static inline bool orr_spatial_follows_fences(const orr_spatial_index *index)
{
    return index->config.is_dynamic && index->component->record->storage != ORR_VERSIONED;
}

/* What the tree would answer by for a component's `value`. `matrix` carries a field in local space,
 * and is NULL for an entity that has none. */
void orr_spatial_place(const orr_spatial_index *index, const void *value, const orr_matrix *matrix,
                       orr_placed_shape *placed);

/* How finely the tree's coordinates are rounded, relative to their size. */
static inline double orr_spatial_rounding(const orr_spatial_index *index)
{
    return index->config.format.is_double && index->matrices == NULL ? 0x1p-50 : 0x1p-22;
}

/* Lists the rows whose bounds may have changed after `stamp`; for 0, all. */
orr_status orr_spatial_index_rows(orr_heap *heap, const orr_spatial_index *index, uint64_t stamp,
                                  orr_key_ranges *rows);

/* Packs the tree again from the stored values. */
orr_status orr_spatial_index_rebuild(orr_heap *heap, orr_spatial_index *index);

#endif
