#define KERNELS orr_grid_avx2_3d
#define VECTOR_WIDTH 8
#define DIMENSIONS 3
#include "spatial/grid/kernels/table.h"
