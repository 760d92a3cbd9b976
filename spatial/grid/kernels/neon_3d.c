#define KERNELS orr_grid_neon_3d
#define VECTOR_WIDTH 4
#define VECTOR_NEON
#define DIMENSIONS 3
#include "spatial/grid/kernels/table.h"
