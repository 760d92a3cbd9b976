#define KERNELS orr_grid_portable_3d
#define VECTOR_WIDTH 4
#define DIMENSIONS 3
#include "spatial/grid/kernels/table.h"
