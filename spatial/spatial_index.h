/* The index on a component's spatial field: it binds the field to its one tree. */
#ifndef ORR_SPATIAL_SPATIAL_INDEX_H
#define ORR_SPATIAL_SPATIAL_INDEX_H

#include "spatial/grid_cache.h"
#include "spatial/tree/shape_set.h"
#include "storage/rows/private_index.h"
#include "storage/rows/world.h"

typedef struct orr_spatial_index {
    orr_index base; /* It has `matrices` if the field is in local space. */
    orr_rtree *tree;
    orr_rtree_config config;
    orr_heap *heap;
    const orr_component_data *component;
    const orr_column *ids;
    const orr_slots *slots;
    orr_grid_cache *grids; /* `own_grids`, which those with a const index add to. */
    orr_grid_cache own_grids;
    _Atomic uint64_t rebuilds; /* Each may have moved what a static tree had left where it was. */
} orr_spatial_index;

extern const orr_index_kind orr_spatial_index_kind;

/* Gives `component` the index on its spatial field. */
orr_status orr_spatial_index_add(orr_world *world, orr_component_data *component,
                                 uint32_t vector_path, orr_pool *pool, orr_spatial_index **index);

/* The entries of a private index of this kind, or NULL if it has never had one. */
static inline const orr_shape_set *orr_private_shapes(const orr_private_index *index)
{
    ORR_ASSERT(index->shared->kind == &orr_spatial_index_kind);
    return index->entries;
}

/* The location of an entity's row in the tree, or ORR_NO_LOCATION. It takes any id. */
static inline uint32_t orr_spatial_locate(const orr_spatial_index *index, orr_entity entity)
{
    const uint32_t location = orr_slots_find(index->slots, entity);
    return location != ORR_NO_LOCATION && orr_column_find(index->base.values, location) != NULL
               ? location
               : ORR_NO_LOCATION;
}

/* How finely the tree's coordinates are rounded, relative to their size. */
static inline double orr_spatial_rounding(const orr_spatial_index *index)
{
    return index->config.format.is_double && index->base.matrices == NULL ? 0x1p-50 : 0x1p-22;
}

#endif
