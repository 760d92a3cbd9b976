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

/* The same, of the rows of both the index and its twin. */
orr_status orr_spatial_grid_of_twins(const orr_spatial_index *index, double reach, orr_pool *pool,
                                     const orr_grid **grid);

/* A grid of the index alone if there is one, or else NULL. */
const orr_grid *orr_spatial_grid_if_built(const orr_spatial_index *index, double reach);

/* Builds one on this thread, and pauses as it goes. The pause must fail if the tree's version has
 * changed. Statuses: those of the pause. */
orr_status orr_spatial_grid_in_slices(const orr_spatial_index *index, double reach, orr_pause pause,
                                      const orr_grid **grid);

/* As orr_spatial_grid(), for one that has no `entities`, and is found the other way round: `places`
 * has the place of each of its entities by slot, and anything at other slots. */
orr_status orr_spatial_grid_by_slot(const orr_spatial_index *index, double reach, orr_pool *pool,
                                    const orr_grid **grid, const orr_vec32 **places);

/* Where the shape in a place lies for a box, radius or around probe. */
orr_ring orr_measure_probe(const orr_rtree *tree, const orr_grid *grid, const orr_probe *probe,
                           uint32_t place);

typedef struct orr_probe_gauge {
    const orr_rtree *tree;
    const orr_grid *grid;
    const orr_probe *probe;
} orr_probe_gauge;

/* The same, with one of those as its context. */
orr_measure_fn orr_measure_gauged;

/* Asks a grid for what a search of its tree would find. False if it cannot say. */
ORR_INLINE bool orr_grid_find_probe(const orr_rtree *tree, const orr_grid *grid,
                                    const orr_probe *probe, uint32_t categories, orr_found *found)
{
    const orr_probe_gauge gauge = {tree, grid, probe};
    orr_ask ask = {.wants_entities = true,
                   .categories = categories,
                   .measure = orr_measure_gauged,
                   .context = &gauge};
    orr_aim aim;
    return orr_aim_probe(probe, &ask, &aim) && grid->kernels->find(grid, &ask, &aim, 1, found) > 0;
}

#endif
