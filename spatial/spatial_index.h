/* The index on a component's spatial field: it binds the field to a tree of the enabled rows.
 * Its twin has a tree of the disabled ones. */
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
    const orr_world *world;
    const orr_component_data *component;
    const orr_column *ids;
    const orr_slots *slots;
    orr_grid_cache *grids; /* `own_grids`, which those with a const index add to. */
    orr_grid_cache own_grids;
    _Atomic uint64_t rebuilds; /* Each may have moved what a static tree had left where it was. */
    /* The first twin's, for both. NULL if it keeps no past. */
    struct orr_past_recorder *recorder;
    uint64_t past_editions; /* Those of the pasts that it had before. */
} orr_spatial_index;

extern const orr_index_kind orr_spatial_index_kind;

/* Gives `component` the index on its spatial field, and that one's twin. */
orr_status orr_spatial_index_add(orr_world *world, orr_component_data *component,
                                 uint32_t vector_path, orr_pool *pool, orr_spatial_index **index);

/* With exclusive access, for the first twin: orr_keep_past(). */
orr_status orr_spatial_keep_past(orr_spatial_index *index, uint32_t ticks,
                                 double teleport_distance);

/* NULL if it keeps none. */
const struct orr_past *orr_spatial_past(const orr_spatial_index *index);

/* A counter that rises whenever its past changes, or is replaced. */
uint64_t orr_spatial_past_edition(const orr_spatial_index *index);

/* The entries of a private index of this kind, or NULL if it has never had one. */
static inline const orr_shape_set *orr_private_shapes(const orr_private_index *index)
{
    ORR_ASSERT(index->shared->kind == &orr_spatial_index_kind);
    return index->entries;
}

static inline orr_spatial_index *orr_spatial_twin(const orr_spatial_index *index)
{
    return (orr_spatial_index *)index->base.twin;
}

/* Whether the row at `location`, which may be ORR_NO_LOCATION, is the tree's. */
static inline bool orr_spatial_has_row(const orr_spatial_index *index, uint32_t location)
{
    return orr_column_find(index->base.values, location) != NULL &&
           orr_table_is_among(orr_world_table_at(index->world, location), index->base.rows);
}

/* The tree, of either twin, that has a row of the component. The two share their side columns, but
 * a static tree keeps some of a row in its own nodes. */
static inline const orr_rtree *orr_spatial_tree_at(const orr_spatial_index *index,
                                                   uint32_t location)
{
    return orr_table_is_among(orr_world_table_at(index->world, location), index->base.rows)
               ? index->tree
               : orr_spatial_twin(index)->tree;
}

/* The location of an entity's row in the tree, or ORR_NO_LOCATION. It takes any id. */
static inline uint32_t orr_spatial_locate(const orr_spatial_index *index, orr_entity entity)
{
    const uint32_t location = orr_slots_find(index->slots, entity);
    return orr_spatial_has_row(index, location) ? location : ORR_NO_LOCATION;
}

/* How finely the tree's coordinates are rounded, relative to their size. */
static inline double orr_spatial_rounding(const orr_spatial_index *index)
{
    return index->config.format.is_double && index->base.matrices == NULL ? 0x1p-50 : 0x1p-22;
}

#endif
