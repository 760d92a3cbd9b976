#define KERNELS orr_grid_portable_2d
#define VECTOR_WIDTH 4
#define DIMENSIONS 2
#include "spatial/grid/kernels/table.h"
