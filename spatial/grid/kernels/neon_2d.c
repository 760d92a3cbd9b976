#define KERNELS orr_grid_neon_2d
#define VECTOR_WIDTH 4
#define VECTOR_NEON
#define DIMENSIONS 2
#include "spatial/grid/kernels/table.h"
