/* The grids of one spatial index: sorted copies of what its tree answers by, made when many
 * questions are about to be asked, and shared by all who ask until the tree changes.
 *
 * Whoever may search the tree may call orr_spatial_grid(), on any number of threads. */
#ifndef ORR_SPATIAL_GRIDS_H
#define ORR_SPATIAL_GRIDS_H

#include "spatial/grid/ask.h"
#include "spatial/spatial_index.h"

/* A grid for questions that reach about so far. It lasts until the tree changes or a fence ends.
 * `pool` may be NULL. */
orr_status orr_spatial_grid(const orr_spatial_index *index, double reach, orr_pool *pool,
                            const orr_grid **grid);

/* The same if it is there already, or else NULL. */
const orr_grid *orr_spatial_grid_if_built(const orr_spatial_index *index, double reach);

/* What an orr_ask of a probe measures with. */
typedef struct orr_probe_gauge {
    const orr_rtree *tree;
    const orr_grid *grid;
    const orr_probe *probe;
} orr_probe_gauge;

orr_measure_fn orr_measure_probe;

/* Asks a grid for what a search of its tree would find. False if it cannot say. */
ORR_INLINE bool orr_grid_find_probe(const orr_rtree *tree, const orr_grid *grid,
                                    const orr_probe *probe, uint32_t categories, orr_found *found)
{
    const orr_probe_gauge gauge = {tree, grid, probe};
    orr_ask ask;
    ask.categories = categories;
    ask.measure = orr_measure_probe;
    ask.context = &gauge;
    return orr_ask_probe(&ask, probe) && grid->kernels->find(grid, &ask, found);
}

#endif
