/* Choosing a level's cells from a sample of its shapes. */
#ifndef ORR_SPATIAL_GRID_LAYOUT_H
#define ORR_SPATIAL_GRID_LAYOUT_H

#include "spatial/grid/ask.h"

/* Sets all of `level` but where its cells and places start, and its `largest`, for the `count`
 * shapes of `source`. Gives in `spacing` the width of strip that suits them. */
orr_status orr_grid_lay_out(orr_heap *heap, const orr_grid_kernels *kernels,
                            const orr_grid_source *source, size_t count, orr_grid_level *level,
                            float *spacing);

#endif
