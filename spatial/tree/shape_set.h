/* Shapes by entity id, with a tree and a table of their own: a transaction's private changes, or
 * the old versions that its snapshot sees.
 *
 * Any number of threads may search; a change needs exclusive access. */
#ifndef ORR_SPATIAL_TREE_SHAPE_SET_H
#define ORR_SPATIAL_TREE_SHAPE_SET_H

#include "spatial/tree/search.h"

typedef struct orr_shape_set orr_shape_set;

/* Takes the format, categories, OBBs and vector path of `config`. */
orr_status orr_shape_set_create(orr_heap *heap, const orr_rtree_config *config,
                                orr_shape_set **set);

/* NULL is harmless. */
void orr_shape_set_destroy(orr_shape_set *set);

/* Adds or replaces the shape of `entity`, which is not 0. A shape that is not valid is held but
 * never found. On failure nothing has changed. */
orr_status orr_shape_set_put(orr_shape_set *set, orr_entity entity,
                             const orr_world_shape *world_shape);

/* An entity that is not there is harmless. */
void orr_shape_set_remove(orr_shape_set *set, orr_entity entity);

/* As orr_search_tree(). The locations that `admit` gets are the set's own, and mean nothing
 * outside. */
void orr_search_set(orr_search *search, const orr_shape_set *set, orr_admit_fn *admit,
                    void *context);

#endif
